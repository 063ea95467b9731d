/* private.h: the pools of DRA devices, and the last status of each. pool_intake.c files slices, allocations and rules
 * under their pools, and pools.c calculates the pools that changed, one at a time and a little in each turn.
 * Invariants: (D1) a status shows its pool as it was at one moment, however many turns the calculation took: that keeps
 *                  its own list of slices and allocations, and none is freed until it ends;
 *             (D2) a calculation is dropped if a rule that it may read, a class or the policy changes;
 *             (D3) every pool whose usual status is out of date is in the queue, or `all_due` is set. */
#pragma once

#include "codec/pool_request.h"
#include "dra/dra.h"
#include "model/pools/pool.h"

/* What one turn of the loop may spend on pools in the background, and again on requests. */
enum { POOL_TURN_EFFORT = 1500 * EFFORT_PER_US };

/* A growing array. */
struct pointers {
    void **items;
    size_t count, room;
};

/* A count of changes, which orders them against calculations. */
typedef uint64_t tick_t;

struct pool_result {
    struct pool_status status;
    struct arena arena;
    const char *attribute; /* The default that it was calculated with. */
    tick_t as_of;          /* 0 if there is none yet. */
};

struct pool {
    const char *driver, *name;
    struct pointers slices; /* Sorted by name. */
    struct pointers allocations;
    tick_t changed_at, due_at; /* The second is 0 unless it is in the queue. */
    struct pool_result usual;  /* With the default attribute of the settings. */
    struct pool_result *asked; /* With the last other one that a request gave, or NULL. It lives in its own arena. */
    struct pool *prev, *next;
};

/* A slice, a claim, a rule or a request in the cache. It lives in its own arena, at the start of a larger struct. */
struct pool_record {
    struct arena arena;
    uint32_t listing;
    struct pool_record *next_retired;
    UT_hash_handle hh;
};

/* The answer to one request, worked out over as many turns of the loop as that takes. Each pool is shown as it was at
 * one moment since the survey began, and the totals add up what was seen. {0} has not begun. */
struct pool_survey {
    tick_t since;
    struct pool_cursor cursor;
    struct pool_listing listing;
};

/* Each is in the order of due_ms. They are apart so that adding to one seldom has to search it. */
enum request_queue { REQUESTS_NEW, REQUESTS_WAITING, REQUESTS_FAILED, REQUEST_QUEUES };

struct pool_requests {
    struct request_record *queues[REQUEST_QUEUES];
    struct request_record *surveyed; /* It stays in its queue meanwhile. */
    struct pool_survey survey;
    int64_t surveyed_ms, sweep_ms, log_ms;
    size_t calls;
    uint64_t random;
};

struct pools {
    const struct settings *settings;
    const struct pricing *pricing;
    struct cluster *cluster;
    struct pool_requests requests;

    struct pointers sorted; /* By driver and name. A pool is here while it has a slice or an allocation. */
    struct pool *due;
    tick_t now, all_changed_at;
    bool all_due;
    tick_t trusted_after; /* Reports wait for the pools that were due by then. 0 until it is known. */

    struct pool_record *records[KIND_COUNT], *retired;
    struct taint_rules rules;
    struct taint_answers answers;
    bool metered_by_slices; /* Only a slice could tell the size or the class of what some claim was given. */

    struct {
        struct pool_work *work; /* NULL if none is under way. */
        struct pool *pool;
        char *attribute;
        tick_t as_of;
    } running;

    /* The DRA classes whose selectors are understood, and their free units over all usual results since `built_at`. */
    struct {
        struct arena arena;
        struct pool_demand *items;
        struct demand_sum {
            int64_t units, unknown_pools;
        } * sums;
        size_t count;
        tick_t built_at; /* 0 if they must be built again. */
    } demands;
};

/* pool_intake.c */
void *pool_record_new(size_t size); /* Zeroed. NULL when out of memory. */
void *pool_record_find(const struct pools *pools, enum kind kind, const char *namespace, const char *name);
/* Takes the record, and discards it unless it is `filed`. */
enum intake pool_record_replace(struct pools *pools, const struct arrival *arrival, struct pool_record *record,
                                bool filed);
void pool_records_free(struct pools *pools);

/* pool_requests.c */
enum intake pool_requests_put(struct pools *pools, const struct arrival *arrival);
void pool_requests_dequeue(struct pool_requests *requests, struct request_record *record);

/* pool_survey.c */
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

/* pool_table.c */
bool pointers_insert(struct pointers *array, size_t position, void *item); /* False when out of memory. */
void pointers_remove(struct pointers *array, size_t position);
/* In a sorted array, the position of the first item that is not before the key. */
size_t pointers_search(const struct pointers *array, int (*compare)(const void *item, const void *key),
                       const void *key);
size_t pools_position(const struct pools *pools, const char *driver, const char *name); /* Of the first not before. */
struct pool *pools_find(const struct pools *pools, const char *driver, const char *name);
struct pool *pools_get(struct pools *pools, const char *driver, const char *name); /* NULL when out of memory. */
void pools_remove(struct pools *pools, struct pool *pool);

size_t pool_cursor_position(const struct pool_cursor *cursor, const struct pools *pools); /* Of the next pool. */
bool pool_cursor_pass(struct pool_cursor *cursor, const struct pool *pool);               /* False without memory. */

/* pools.c */
void pools_touch(struct pools *pools, struct pool *pool); /* After a change to it. Frees it if it is now empty. */
void pools_retire(struct pools *pools, struct pool_record *record);        /* Frees it as soon as (D1) allows. */
void pools_touch_rule(struct pools *pools, const struct taint_rule *rule); /* One was added or removed. */

/* Whether pools can be calculated. For POOLS_FAILING, `cause` names the kind and says why. It may be NULL. */
enum pools_state { POOLS_READABLE, POOLS_LOADING, POOLS_FAILING };
enum pools_state pools_state(const struct pools *pools, struct error *cause);

/* Whether every pool has been calculated since the caches were listed and the classes and the policy last changed. */
bool pools_trusted(const struct pools *pools);

struct pool_question {
    tick_t since; /* Later changes may be missing from the answer, so that a busy pool still gets one. */
    bool any_attribute;
    const char *attribute;
};

/* Only while pools are readable. *status is valid until the next call into this header. */
enum progress pools_ask(struct pools *pools, struct pool *pool, const struct pool_question *question, int64_t *effort,
                        const struct pool_status **status);

/* pool_demands.c. The first returns false when out of memory. */
bool pool_demands_build(struct pools *pools);
void pool_demands_drop(struct pools *pools);
void pool_demands_count(struct pools *pools, const struct pool_result *result, int sign);
