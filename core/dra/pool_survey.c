/* Works out the answer to one ResourcePoolStatusRequest. */
#include "dra/private.h"

enum { EFFORT_PER_SURVEY = 10, BYTES_PER_EFFORT = 12 };

void pool_survey_free(struct pool_survey *survey) {
    buf_free(&survey->cursor.passed);
    buf_free(&survey->listing.pools);
    *survey = (struct pool_survey){0};
}

static bool matches(const struct pool_request *request, const struct pool *pool) {
    return str_eq(pool->driver, request->driver) && (!request->pool || str_eq(pool->name, request->pool));
}

static enum progress add_pool(struct pools *pools, struct pool_survey *survey, const struct pool_request *request,
                              struct pool *pool, int64_t *effort) {
    struct pool_listing *listing = &survey->listing;
    struct pool_question question = {survey->since, !pool_listing_has_room(listing, request),
                                     request->default_attribute};
    const struct pool_status *status = NULL;
    enum progress progress = *effort > 0 ? pools_ask(pools, pool, &question, effort, &status) : PROGRESS_PAUSED;
    if (progress != PROGRESS_DONE)
        return progress;
    size_t before = listing->pools.length;
    pool_listing_add(listing, request, status);
    *effort -= 2 + (int64_t)(listing->pools.length - before) / BYTES_PER_EFFORT;
    return pool_cursor_pass(&survey->cursor, pool) ? PROGRESS_DONE : PROGRESS_NO_MEMORY;
}

static enum survey_outcome walk(struct pools *pools, struct pool_survey *survey, const struct pool_request *request,
                                bool overdue, int64_t *effort) {
    if (!survey->since)
        survey->since = ++pools->now;
    size_t position = survey->cursor.passed.length ? pool_cursor_position(&survey->cursor, pools)
                                                   : pools_position(pools, request->driver, str_or(request->pool, ""));
    for (; position < pools->sorted.count && matches(request, pools->sorted.items[position]); position++) {
        enum progress progress = add_pool(pools, survey, request, pools->sorted.items[position], effort);
        if (progress == PROGRESS_PAUSED)
            return SURVEY_PAUSED;
        if (progress == PROGRESS_NO_MEMORY || (survey->listing.incomplete && !overdue))
            return SURVEY_WAIT;
    }
    return SURVEY_ANSWERED;
}

enum survey_outcome pool_survey_advance(struct pools *pools, struct pool_survey *survey,
                                        const struct pool_request *request, bool overdue, int64_t *effort,
                                        struct buf *out) {
    struct error cause;
    enum pools_state state = pools_state(pools, &cause);
    enum survey_outcome outcome = SURVEY_WAIT;
    if (state == POOLS_READABLE) {
        outcome = walk(pools, survey, request, overdue, effort);
        if (outcome == SURVEY_PAUSED)
            return outcome;
        if (outcome == SURVEY_ANSWERED)
            pool_request_put_complete(out, request, &survey->listing, cluster_now(pools->cluster).unix_ms);
    } else if (state == POOLS_FAILING && overdue) {
        pool_request_put_failed(out, request, cause.text, cluster_now(pools->cluster).unix_ms);
        outcome = SURVEY_ANSWERED;
    }
    *effort -= EFFORT_PER_SURVEY;
    pool_survey_free(survey);
    return out->failed ? SURVEY_WAIT : outcome;
}

bool pools_answer_now(struct pools *pools, const cJSON *request, struct buf *out) {
    struct arena arena = {0};
    struct pool_request decoded;
    enum survey_outcome outcome = pool_request_decode(request, &arena, &decoded) ? SURVEY_PAUSED : SURVEY_WAIT;
    for (struct pool_survey survey = {0}; outcome == SURVEY_PAUSED;)
        outcome = pool_survey_advance(pools, &survey, &decoded, true, &(int64_t){POOL_TURN_EFFORT}, out);
    arena_free(&arena);
    return outcome == SURVEY_ANSWERED;
}
