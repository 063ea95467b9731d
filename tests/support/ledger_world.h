/* ledger_world.h: a model cluster around the real ledger. It has one counter, pods known by number, and a log of
 * changes that each replica reads at its own pace. Nothing happens unless the test makes it, and time is `world->now`.
 * Ownership: the world owns its replicas and their tickets. Errors: they fail the running test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
/* After the four above, which it needs. */
#include <cmocka.h>

#include "ledger/ledger.h"

enum { WORLD_PODS = 1200, WORLD_CHANGES = 8192, WORLD_REPLICAS = 3, WORLD_OBJECT_READS = 64, WORLD_DEADLINE_MS = 9000 };

enum topic { TOPIC_PODS, TOPIC_BUDGETS, TOPIC_LEDGER, TOPIC_COUNT };

struct change {
    enum topic topic;
    bool deleted;
    int pod, gpus;           /* For a budget, `gpus` is the limit. */
    struct ledger_copy copy; /* Its rv is the change's, whatever the topic. */
};

/* The cluster as of some place in the log. */
struct view {
    const struct change *pods[WORLD_PODS], *ledger; /* The last change of each, a deletion too. */
    int used, limit;
};

enum call { CALL_NONE, CALL_READ, CALL_CREATE, CALL_WRITE, CALL_ORIGIN };

struct sent {
    enum call call;
    char uid[32];
    rv_t rv;
    struct buf data;
};

struct outcome {
    enum reply reply;
    const struct change *ledger;
};

/* Pod N has the name pod-N and the uid uid-N. */
struct ask {
    int pod, gpus;
    const char *namespace; /* "vision" if NULL. */
    rv_t base;
    bool dry_run;
    int next_pods; /* The review also has a hold for this many following pods, 0 or 1. */
};

struct ticket {
    struct ledger_review review;
    struct hold *holds[2];
    struct ticket *next;
    struct ask ask;
    bool answered;
    enum answer answer;
    const char *cause;
    int64_t asked_at_ms, answered_at_ms;
};

struct replica {
    struct world *world;
    struct ledger *ledger;
    struct ledger_kind kinds[TOPIC_LEDGER];
    struct view cache;
    size_t cursors[TOPIC_COUNT];
    struct ticket *tickets;
    int held; /* The GPUs of the holds that are charged. */

    struct sent sent; /* The outstanding request. */
    struct {
        char hold_id[sizeof(struct hold_id)];
        int pod;
    } object_reads[WORLD_OBJECT_READS];
    size_t object_read_count;
    int calls[CALL_ORIGIN + 1], objects_read, relists, forgets, fences; /* So far. */
    rv_t fenced_base;                                                   /* Of the latest fence. */

    /* Faults for a test to set. */
    const char *unready, *judge_waits_for;
    bool cannot_send, cannot_charge, pods_stalled;
    bool unfenced; /* fence_all says that an object is left. */
};

struct world {
    struct instant now;
    struct change log[WORLD_CHANGES];
    size_t changes;
    struct view stored;
    char origin[32];
    int ledgers_created;
    uint64_t seed;
    struct replica replicas[WORLD_REPLICAS];
    bool ignores_preconditions; /* A fault that the protocol is not meant to survive. */
};

/* The budget is the first change, at resourceVersion 1, and each later change takes the next. */
struct world *world_new(int limit);
void world_free(struct world *world);

rv_t world_store_pod(struct world *world, int pod, int gpus);
rv_t world_delete_pod(struct world *world, int pod);
rv_t world_set_limit(struct world *world, int limit);
bool world_has_pod(const struct world *world, int pod);

/* Someone else's writes. The Nth ledger to be created has the uid ledger-N. */
void world_edit_ledger(struct world *world, const char *data); /* Creates it if need be. */
void world_seal_ledger(struct world *world, const char *body); /* The same, under a seal that fits. */
void world_label_ledger(struct world *world);                  /* A new resourceVersion of the same generation. */
void world_delete_ledger(struct world *world);
const char *world_ledger(const struct world *world); /* Its data; NULL if there is none. */
int world_holds(const struct world *world);

void world_restore(struct world *world, size_t changes); /* Keeps only the first so many changes. */
struct outcome world_apply(struct world *world, const struct sent *sent);
void view_apply(struct view *view, const struct change *change);

/* A new process in that place, with caches that are not live yet. */
struct replica *replica_start(struct world *world, size_t index);
void replica_stop(struct replica *replica);

struct ticket *replica_ask(struct replica *replica, struct ask ask);
int64_t replica_turn(struct replica *replica);

bool replica_watch_one(struct replica *replica, enum topic topic); /* False if there was no change to read. */
void replica_catch_up(struct replica *replica, enum topic topic);  /* Reads them all. The cache is then live. */

void replica_reply(struct replica *replica, struct outcome outcome);
void replica_serve(struct replica *replica); /* Applies the outstanding request, and replies. */
void replica_serve_object_read(struct replica *replica, bool fails);

/* Lets time pass with every watch and request served at once. It steps only when something happened or the ledger asked
 * for it, so a forgotten timer shows. */
void replica_run(struct replica *replica, int64_t ms);

/* cmocka fixtures: *state is replica 0 under a limit of 8, before its first step or after the first install. */
int fixture_fresh(void **state);
int fixture_open(void **state);
int fixture_free(void **state);
#define FRESH_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_fresh, fixture_free)
#define OPEN_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_open, fixture_free)

#define assert_answer(ticket, want) (assert_true((ticket)->answered), assert_int_equal((ticket)->answer, want))
#define assert_ledger_has(world, text) assert_non_null(strstr(world_ledger(world), text))
