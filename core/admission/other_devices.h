/* other_devices.h: requests for NICs and the like, which share a domain with accelerators. They are judged while that
 * is possible, so that a limit on one holds, but are admitted when it is not. */
#pragma once

#include "admission/private.h"

/* Whether a pod or a ResourceClaim has such devices and nothing else that is guarded. The chart sends exactly those to
 * webhooks that fail open. False when out of memory. */
bool other_devices_only(const struct admission *admission, const struct review *review);
