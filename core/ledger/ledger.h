/* ledger.h: the hold protocol, by which any number of replicas admit without overshooting. No I/O and no clock.
 * docs/architecture.md explains it and numbers its invariants, L1 to L12, which the comments here cite.
 *
 * The ledger talks to two parties. Its owner knows the caches and the budgets. Its store carries requests to the API
 * server and brings their outcomes back through the ledger_on_* functions, never from inside the call that asked. */
#pragma once

#include "base/clock.h"
#include "ledger/hold.h"
#include "ledger/stall.h"

/* What the owner knows of one kind's cache. It keeps these up to date. */
struct ledger_kind {
    const char *resource; /* NULL for a kind that is not watched. */
    bool config;          /* It shapes prices or limits. */
    bool advisory;        /* It gets no floor. */
    bool ignored;         /* Nor need it be live. */
    bool binds;           /* Its holds are the binder's, and so all fenced. */
    bool live;
    rv_t position;
    rv_t highest; /* Of any object or event, never of a bookmark or a list (L7). */
    rv_t changed; /* Of the last event that changed the config. */
};

/* The owner's part of a review that waits for a hold. */
struct ledger_review {
    struct hold **holds; /* Stored all or none. They stay the owner's. */
    size_t hold_count;
    int64_t deadline_ms;
    int64_t room_wait_ms; /* Unless 0: if its holds find no room, the deadline comes forward to this long after. */
    bool dry_run;

    /* The ledger's. */
    struct ledger_review *prev, *next;
    int64_t grace_until_ms;
    const char *waiting_for;
    struct stall unjudged;
    bool fitted, in_flight, proposed;
};

enum judgement {
    JUDGED_FIT,
    JUDGED_WAIT,    /* It cannot be judged yet, for a cause that should end in a moment. */
    JUDGED_BUSY,    /* The same, for a cause that lasts. */
    JUDGED_NO_SOON, /* It would fit but for what is terminating or held. */
    JUDGED_NO,
};

enum answer { ANSWER_YES, ANSWER_NO, ANSWER_BUSY };

enum sighting { SIGHTED_NOTHING, SIGHTED_OBJECT, SIGHTED_DELETION };

struct ledger_owner {
    void *context;
    const struct ledger_kind *kinds;
    size_t kind_count;
    /* Why nothing can be judged just now although the caches are live; NULL if it can. */
    const char *(*unready)(void *context);
    /* A hold counts as use from `charge` until `uncharge`. False when out of memory. */
    bool (*charge)(void *context, struct hold *hold);
    void (*uncharge)(void *context, struct hold *hold);
    /* What the cache knows of the uid of a charged hold; with SIGHTED_OBJECT, *rv is its version. */
    enum sighting (*look)(void *context, const struct hold *hold, rv_t *rv);
    /* Judges against what is charged now. With JUDGED_WAIT or JUDGED_BUSY, *cause says why; it is static. */
    enum judgement (*judge)(void *context, struct ledger_review *review, struct instant now, const char **cause);
    /* The review has left the queue. ANSWER_NO follows its `judge` directly, with nothing changed in between. */
    void (*answer)(void *context, struct ledger_review *review, enum answer answer, const char *cause,
                   struct instant now);
    /* For holds that are fenced. The first writes on top of a hold's base, so that either that or the bind wins. The
     * second does so for every object that a lost hold may have been for, and returns whether none is left. */
    void (*fence)(void *context, const struct hold *hold);
    bool (*fence_all)(void *context);
    void *unready_context; /* `unready` gets this in place of `context`. */
};

/* A version of the stored object. */
struct ledger_copy {
    const char *uid;
    int64_t generation;
    rv_t rv;
    const char *data;
    bool has_managed_fields;
};

/* Each returns false if the request could not even be sent. Of the first four, at most one is outstanding (L4). */
struct ledger_store {
    void *context;
    bool (*read)(void *context);                                  /* Then ledger_on_reply. */
    bool (*create)(void *context);                                /* Then ledger_on_reply. */
    bool (*write)(void *context, const struct ledger_copy *next); /* On top of next->rv. Then ledger_on_reply. */
    bool (*claim_origin)(void *context, const char *uid);         /* Unless there is one. Then ledger_on_origin. */
    bool (*read_object)(void *context, const struct hold *hold);  /* Then ledger_on_object. */
    /* Every cache stops being live at once, and is listed afresh. With `forget`, its position is dropped too. */
    void (*relist)(void *context, bool forget);
};

struct ledger;
struct ledger *ledger_new(const struct ledger_owner *owner, const struct ledger_store *store, uint64_t seed);
/* For a process that is the only writer of a cache that cannot lag. No hold need be stored, so ledger_submit judges and
 * answers at once. */
struct ledger *ledger_new_local(const struct ledger_owner *owner);
void ledger_free(struct ledger *ledger); /* Accepts NULL. The queue must be empty: see ledger_abandon. */

struct hold_id {
    char text[40];
};
struct hold_id ledger_next_id(struct ledger *ledger);

/* The review is answered exactly once, by its deadline (L12), and never from inside this call. It is answered as busy
 * sooner if what it waits for lasts: see stall.h. */
void ledger_submit(struct ledger *ledger, struct ledger_review *review, struct instant now);
void ledger_abandon(struct ledger *ledger, const char *cause, struct instant now); /* Answers them all as busy. */

/* Call once every readable watch has been drained. Returns when (instant.ms) to be called at the latest. */
int64_t ledger_step(struct ledger *ledger, struct instant now);

enum reply { REPLY_OK, REPLY_CONFLICT, REPLY_NOT_FOUND, REPLY_UNKNOWN };

void ledger_on_reply(struct ledger *ledger, enum reply reply, const struct ledger_copy *copy, struct instant now);
void ledger_on_origin(struct ledger *ledger, const char *uid, struct instant now); /* NULL if it could not be read. */
void ledger_on_object(struct ledger *ledger, const char *hold_id, enum reply reply, const char *uid, rv_t rv,
                      struct instant now);
void ledger_on_event(struct ledger *ledger, const struct ledger_copy *copy, bool deleted, struct instant now);
void ledger_on_doubt(struct ledger *ledger);    /* Its watch may have missed a deletion: read it again. */
void ledger_on_restored(struct ledger *ledger); /* etcd went back in time: start again. */
void ledger_on_foreign(struct ledger *ledger);  /* A floor is ahead of the cluster itself. */

/* The position that a kind's cache needs to reach: its floor, and with `bases` those of its holds too. */
rv_t ledger_floor(const struct ledger *ledger, const char *resource, bool bases);

/* Whether every later yes, of any replica, knows this change of a config kind. If not, a write is due: ask again.
 * `resource` must last as long as the ledger. */
bool ledger_in_force(struct ledger *ledger, const char *resource, rv_t rv);

/* The holds of the stored ledger, linked by hh.next. */
struct hold *ledger_holds(const struct ledger *ledger);

struct ledger_state {
    bool read, sealed, later_format;
    bool behind; /* A cache is not live, or is behind its floor. */
    rv_t version;
    size_t holds, queued;
    uint64_t writes, conflicts, failures;
};
struct ledger_state ledger_state(const struct ledger *ledger);
