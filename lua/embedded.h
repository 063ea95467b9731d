/* embedded.h: the files of policies/default, built into the binary. */
#pragma once

#include "model/labels.h"

struct labels embedded_shipped_files(void); /* Static. These four names are the files that bursar calls. */
