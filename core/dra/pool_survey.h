/* pool_survey.h: works out the answer to one request, over as many turns of the loop as that takes. Each pool is shown
 * as it was at one moment since the survey began, and the totals add up what was seen. {0} has not begun. */
#pragma once

#include "codec/pool_request.h"
#include "dra/private.h"

struct pool_survey {
    tick_t since;
    struct pool_cursor cursor;
    struct pool_listing listing;
};

enum survey_outcome {
    SURVEY_PAUSED,   /* The effort is spent: call again with the same request. */
    SURVEY_WAIT,     /* There is no answer to give yet, or no memory. */
    SURVEY_ANSWERED, /* The status was appended to `out`. */
};

/* Unless it pauses, it leaves the survey as {0}. */
enum survey_outcome pool_survey_advance(struct pools *pools, struct pool_survey *survey,
                                        const struct pool_request *request, bool overdue, int64_t *effort,
                                        struct buf *out);
void pool_survey_free(struct pool_survey *survey); /* Leaves it as {0}. */
