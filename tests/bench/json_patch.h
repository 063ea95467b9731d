/* json_patch.h: the operations test, add, replace and remove of RFC 6902. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>

bool json_patch(cJSON *tree, const cJSON *patch); /* After false, the tree may be changed in part. */
