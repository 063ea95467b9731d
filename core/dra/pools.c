#include "dra/private.h"

static bool ask_policy(void *context, const struct taint_question *question, bool *tolerated, int64_t *effort,
                       struct error *err) {
    struct pools *pools = context;
    int64_t took_us = 0;
    const struct cluster_questions *ask = cluster_questions(pools->cluster);
    bool ok = ask->tolerates(ask->context, question->class, question->taint,
                             &(struct taint_place){"device", .name = question->device}, tolerated, &took_us, err);
    *effort -= (took_us + 1) * EFFORT_PER_US;
    return ok;
}

struct pools *pools_new(struct cluster *cluster, uint64_t seed) {
    struct pools *pools = calloc(1, sizeof *pools);
    if (pools)
        *pools = (struct pools){cluster_settings(cluster), cluster_pricing(cluster), cluster, .requests.random = seed,
                                .answers = {.tolerates = ask_policy, .context = pools}};
    return pools;
}

static void stop_running(struct pools *pools) {
    pool_work_free(pools->running.work);
    free(pools->running.attribute);
    memset(&pools->running, 0, sizeof pools->running);
    while (pools->retired) {
        struct pool_record *record = pools->retired;
        pools->retired = record->next_retired;
        arena_free(&record->arena);
    }
}

void pools_free(struct pools *pools) {
    if (!pools)
        return;
    pools_reconsider(pools);
    pool_records_free(pools);
    free(pools->sorted.items);
    free(pools);
}

void pools_retire(struct pools *pools, struct pool_record *record) {
    if (pools->running.work)
        LL_PREPEND2(pools->retired, record, next_retired);
    else
        arena_free(&record->arena);
}

static void enqueue(struct pools *pools, struct pool *pool) {
    if (pool->due_at)
        return;
    pool->due_at = ++pools->now;
    DL_APPEND(pools->due, pool);
}

static void dequeue(struct pools *pools, struct pool *pool) {
    if (pool->due_at)
        DL_DELETE(pools->due, pool);
    pool->due_at = 0;
}

void pools_touch(struct pools *pools, struct pool *pool) {
    if (pool->slices.count || pool->allocations.count) {
        pool->changed_at = ++pools->now;
        enqueue(pools, pool);
        return;
    }
    if (pools->running.pool == pool)
        stop_running(pools);
    dequeue(pools, pool);
    pool_demands_count(pools, &pool->usual, -1);
    pools_remove(pools, pool);
}

static void touch_all(struct pools *pools) {
    stop_running(pools);
    pools->all_changed_at = ++pools->now;
    pools->all_due = true;
}

void pools_touch_rule(struct pools *pools, const struct taint_rule *rule) {
    const char *driver = rule->selects[SELECT_DRIVER], *name = rule->selects[SELECT_POOL];
    if (!driver || !name) {
        touch_all(pools);
        return;
    }
    struct pool *pool = pools_find(pools, driver, name);
    if (!pool)
        return;
    if (pools->running.pool == pool)
        stop_running(pools);
    pools_touch(pools, pool);
}

void pools_reconsider(struct pools *pools) {
    touch_all(pools);
    taint_answers_forget(&pools->answers);
    pool_demands_drop(pools);
    pools->trusted_after = 0;
}

enum pools_state pools_state(const struct pools *pools, struct error *cause) {
    static const enum kind kinds[] = {KIND_TAINT_RULE, KIND_RESOURCE_CLAIM, KIND_SLICE};
    if (!pools->settings->dra) {
        error_set(cause, "ResourceSlices are not read, because dra.enabled is false");
        return POOLS_FAILING;
    }
    enum pools_state state = cluster_has_policy(pools->cluster) ? POOLS_READABLE : POOLS_LOADING;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        const char *failure = cluster_failure(pools->cluster, kinds[i]);
        if (cluster_is_live(pools->cluster, kinds[i]))
            continue;
        if (!*failure)
            return POOLS_LOADING;
        error_set(cause, "%ss cannot be read: %s", kind_info[kinds[i]].name, failure);
        state = POOLS_FAILING;
    }
    if (!cluster_is_live(pools->cluster, KIND_SLICE) || !cluster_lacks_kind(pools->cluster, KIND_SLICE))
        return state;
    error_set(cause, "ResourceSlices are not served by this cluster");
    return POOLS_FAILING;
}

bool pools_are_loading(const struct pools *pools) {
    return pools_state(pools, NULL) == POOLS_LOADING;
}

bool allocations_await_slices(const struct pools *pools) {
    return pools->metered_by_slices && pools_are_loading(pools);
}

bool pools_trusted(const struct pools *pools) {
    return pools->trusted_after && (!pools->due || pools->due->due_at > pools->trusted_after) &&
           pools_state(pools, NULL) == POOLS_READABLE;
}

static bool is_fresh(const struct pools *pools, const struct pool *pool, const struct pool_result *result,
                     tick_t since) {
    return result && result->as_of &&
           (result->as_of >= since || (result->as_of >= pool->changed_at && result->as_of >= pools->all_changed_at));
}

static bool start_running(struct pools *pools, struct pool *pool, const char *attribute) {
    if (!pool_demands_build(pools))
        return false;
    bool usual = str_eq(attribute, settings_partition_attribute(pools->settings, pool->driver));
    pools->running.pool = pool;
    pools->running.as_of = pools->now;
    pools->running.attribute = attribute ? strdup(attribute) : NULL;
    pools->running.work = pool_begin(&(struct pool_input){
        .driver = pool->driver,
        .name = pool->name,
        .slices = (const struct slice *const *)pool->slices.items,
        .slice_count = pool->slices.count,
        .allocations = (const struct allocation *const *)pool->allocations.items,
        .allocation_count = pool->allocations.count,
        .rules = &pools->rules,
        .answers = &pools->answers,
        .default_attribute = attribute,
        .demands = pools->demands.items,
        .demand_count = usual ? pools->demands.count : 0,
    });
    if (pools->running.work && (!attribute || pools->running.attribute))
        return true;
    stop_running(pools);
    return false;
}

static void keep_usual(struct pools *pools, struct pool *pool, const struct pool_result *result) {
    pool_demands_count(pools, &pool->usual, -1);
    arena_free(&pool->usual.arena);
    pool->usual = *result;
    pool_demands_count(pools, &pool->usual, +1);
    dequeue(pools, pool);
    if (result->as_of < pool->changed_at)
        enqueue(pools, pool);
}

/* Takes the result's arena, even on failure. */
static bool keep_asked(struct pool *pool, struct pool_result *result, const char *attribute) {
    result->attribute = arena_strdup(&result->arena, attribute);
    struct pool_result *kept = ARENA_NEW(&result->arena, struct pool_result, 1);
    if (!kept || result->arena.failed) {
        arena_free(&result->arena);
        return false;
    }
    if (pool->asked)
        arena_free(&pool->asked->arena);
    *kept = *result;
    pool->asked = kept;
    return true;
}

static enum progress keep_running(struct pools *pools, int64_t *effort) {
    struct pool *pool = pools->running.pool;
    struct pool_result result = {.attribute = settings_partition_attribute(pools->settings, pool->driver),
                                 .as_of = pools->running.as_of};
    enum progress progress = pool_advance(pools->running.work, effort, &result.status, &result.arena);
    if (progress == PROGRESS_PAUSED)
        return progress;
    if (progress == PROGRESS_DONE && str_eq(result.attribute, pools->running.attribute))
        keep_usual(pools, pool, &result);
    else if (progress == PROGRESS_DONE && !keep_asked(pool, &result, pools->running.attribute))
        progress = PROGRESS_NO_MEMORY;
    stop_running(pools);
    return progress;
}

/* Finishes the calculation that is under way, whichever pool it is of. With none, makes the one that is wanted. */
static enum progress calculate(struct pools *pools, struct pool *pool, const char *attribute, int64_t *effort) {
    if (!pools->running.work && !start_running(pools, pool, attribute))
        return PROGRESS_NO_MEMORY;
    return keep_running(pools, effort);
}

static bool answers(const struct pools *pools, const struct pool *pool, const struct pool_result *result,
                    const struct pool_question *question) {
    return is_fresh(pools, pool, result, question->since) &&
           (question->any_attribute || !result->status.takes_default || str_eq(result->attribute, question->attribute));
}

enum progress pools_ask(struct pools *pools, struct pool *pool, const struct pool_question *question, int64_t *effort,
                        const struct pool_status **status) {
    enum progress progress = PROGRESS_DONE;
    while (progress == PROGRESS_DONE) {
        const struct pool_result *result = answers(pools, pool, &pool->usual, question) ? &pool->usual : pool->asked;
        if (answers(pools, pool, result, question)) {
            *status = &result->status;
            break;
        }
        bool usual_is_fresh = is_fresh(pools, pool, &pool->usual, question->since);
        progress = calculate(
            pools, pool,
            usual_is_fresh ? question->attribute : settings_partition_attribute(pools->settings, pool->driver), effort);
    }
    return progress;
}

int64_t pools_step(struct pools *pools, struct instant now) {
    if (pools_state(pools, NULL) != POOLS_READABLE) {
        stop_running(pools);
        pools->trusted_after = 0;
        return NEVER;
    }
    if (!pool_demands_build(pools))
        return now.ms + RETRY_SHORTAGE_MS;
    for (size_t i = 0; pools->all_due && i < pools->sorted.count; i++)
        enqueue(pools, pools->sorted.items[i]);
    pools->all_due = false;
    if (!pools->trusted_after)
        pools->trusted_after = ++pools->now;
    int64_t effort = POOL_TURN_EFFORT;
    enum progress progress = PROGRESS_DONE;
    while (progress == PROGRESS_DONE && (pools->due || pools->running.work)) {
        struct pool *pool = pools->due ? pools->due : pools->running.pool;
        progress = calculate(pools, pool, settings_partition_attribute(pools->settings, pool->driver), &effort);
    }
    return progress == PROGRESS_DONE ? NEVER : progress == PROGRESS_PAUSED ? now.ms : now.ms + RETRY_SHORTAGE_MS;
}

enum pool_visit pools_each(struct pools *pools, struct pool_cursor *cursor, size_t most,
                           void (*each)(void *context, const struct pool_status *pool), void *context) {
    const struct pointers *sorted = &pools->sorted;
    if (!pools_trusted(pools))
        return VISIT_UNKNOWN;
    const struct pool *pool = NULL;
    size_t position = pool_cursor_position(cursor, pools);
    for (; most && position < sorted->count; most--) {
        pool = sorted->items[position++];
        if (pool->usual.as_of)
            each(context, &pool->usual.status);
    }
    if (pool && !pool_cursor_pass(cursor, pool))
        return VISIT_UNKNOWN;
    return position < sorted->count ? VISIT_MORE : VISIT_DONE;
}
