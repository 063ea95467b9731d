/* yaml_scalar.h: what a plain YAML scalar means to kubectl. */
#pragma once

#include <cJSON.h>

/* One of cJSON_NULL, cJSON_True, cJSON_False, cJSON_Number and cJSON_String. A number may be infinite or NaN. */
int yaml_scalar_type(const char *text, double *number);
