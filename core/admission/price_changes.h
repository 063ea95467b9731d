/* price_changes.h: refuses a GPUClass whose prices would not be the ones in force. */
#pragma once

#include "admission/admission.h"
#include "model/class.h"

bool price_changes_check(struct admission *admission, struct review *review,
                         const struct class *class); /* False if refused. */
