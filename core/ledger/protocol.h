/* protocol.h: the ledger's insides, shared by the files of this folder. A function's prefix names its file. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/page.h"
#include "ledger/room.h"

/* The API server gives a request up after 34 s. Two reads must miss after that, since a paused etcd may still commit.
 */
enum { EXPIRE_AFTER_MS = 35 * SECOND_MS, SECOND_READ_AFTER_MS = 5 * SECOND_MS };

enum { FENCE_AFTER_MS = 10 * SECOND_MS };

enum request { REQUEST_NONE, REQUEST_READ, REQUEST_CREATE, REQUEST_WRITE, REQUEST_ORIGIN };

enum opening { OPENING_WAIT, OPENING_READ, OPENING_PAUSE, OPENING_LIST };

enum { UID_SIZE = 128 };

struct voided {
    struct voided *prev, *next;
    int64_t forget_at_ms;
    struct hold_id id;
};

struct ledger {
    struct ledger_owner owner;
    struct ledger_store store;
    bool local;
    uint64_t random, id_prefix, id_count;

    /* The version with the highest RV so far. The RV outlasts a deletion, so that late events are ignored. */
    struct {
        bool known, exists, has_managed_fields;
        enum seal seal;
        char uid[UID_SIZE];
        int64_t generation, tidy_at_ms;
        uint64_t digest; /* Of the data: after a restore of etcd, a generation comes again with other data. */
        rv_t rv;
        struct floors floors;
    } copy;
    struct hold *holds; /* Those of the copy, by id. */
    struct room room;   /* Taken by those that are charged. */
    struct voided *voided;
    int object_reads;

    struct ledger_review *queue;
    struct stall obstructed, failing; /* Nothing can be judged; nothing can be written. */
    rv_t lagging_at;                  /* The position of the first cache that is behind, at the last step. */

    enum request request;
    rv_t request_rv; /* The copy's, on sending. */
    int64_t request_at_ms, retry_at_ms;
    int failures_in_a_row;
    bool must_read, wipe;
    struct barrier {
        const char *resource; /* NULL unless a floor is waited for. */
        rv_t rv;
    } barrier;
    struct buf written; /* The data of the last write. */

    struct {
        int64_t write_time_us, other_wrote_at_ms, wait_until_ms;
        int in_a_row;
    } turn;

    struct {
        enum opening stage;
        int64_t until_ms;
        char first_uid[UID_SIZE], origin_uid[UID_SIZE];
    } opening;

    uint64_t writes, conflicts, failures;
};

void copy_adopt(struct ledger *ledger, const struct ledger_copy *copy, struct instant now);
void copy_clear(struct ledger *ledger);
struct hold *copy_find_hold(const struct ledger *ledger, const char *id); /* NULL if the copy lacks it. */
bool copy_charge(struct ledger *ledger, struct hold *hold);
void copy_uncharge(struct ledger *ledger, struct hold *hold); /* Does nothing if it is not charged. */

/* Returns the next wake-up; *any is whether the copy has a hold that the next write may leave out. */
int64_t release_step(struct ledger *ledger, bool *any, struct instant now);
void release_void(struct ledger *ledger, const struct hold *proposal, struct instant now);
void release_forget_voided(struct ledger *ledger, int64_t before_ms);

int64_t queue_answer_due(struct ledger *ledger, const char *obstacle, struct instant now);
int64_t queue_judge(struct ledger *ledger, bool write_anyway, struct instant now);
void queue_on_written(struct ledger *ledger, bool stored, struct instant now);

int64_t opening_step(struct ledger *ledger, struct instant now);
void opening_on_read(struct ledger *ledger, struct instant now);

const struct ledger_kind *ledger_kind_of(const struct ledger *ledger, const char *resource); /* NULL if not watched. */
bool ledger_idle(const struct ledger *ledger, struct instant now);                 /* Whether a request may be sent. */
void ledger_send(struct ledger *ledger, enum request request, struct instant now); /* A write sends `written`. */
