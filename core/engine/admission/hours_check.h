/* hours_check.h: whether a request meets a budget of GPU-hours that is spent, or nearly so. */
#pragma once

#include "engine/admission/explain.h"

struct hours_objection {
    enum enforcement enforcement; /* ENFORCE_UNSET if there is none. */
    const char *reason;           /* HoursSpent or HoursLow. */
    struct tenant *tenant;
};

/* The gravest of the lineage, among the keys that `raise` adds to. Appends its words. Needs rules_prepare. */
struct hours_objection hours_object(struct engine *engine, const struct asked *asked, const struct tally *raise,
                                    struct buf *text);
