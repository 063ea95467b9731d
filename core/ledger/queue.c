/* Judges the reviews that wait, and writes their holds in batches. */
#include "ledger/protocol.h"

/* Long enough for the event of a delete that came just before the review. */
enum { GRACE_MS = 10 };

/* Failures that no request has followed for this long say nothing of the next write. */
enum { FORGET_FAILURES_AFTER_MS = SECOND_MS };

/* When a CRD changes, as in any upgrade of the chart, the API server ends its watches and asks for a second's pause,
 * perhaps twice. No tenant can bring that about, so caches get more time than the rest. */
enum { PATIENCE_MS = SECOND_MS, PATIENCE_WITH_CACHES_MS = 4 * SECOND_MS };

#define NO_ROOM "too many recent requests are not settled yet"
#define NOT_WRITTEN "the ledger could not be written in time"

static void answer(struct ledger *ledger, struct ledger_review *review, enum answer answer, const char *cause,
                   struct instant now) {
    DL_DELETE(ledger->queue, review);
    for (size_t i = 0; answer != ANSWER_YES && review->proposed && i < review->hold_count; i++)
        release_void(ledger, review->holds[i], now);
    ledger->owner.answer(ledger->owner.context, review, answer, cause, now);
}

void ledger_abandon(struct ledger *ledger, const char *cause, struct instant now) {
    while (ledger->queue)
        answer(ledger, ledger->queue, ANSWER_BUSY, cause, now);
}

static bool is_stored(const struct ledger *ledger, const struct ledger_review *review) {
    return review->proposed && copy_find_hold(ledger, review->holds[0]->id);
}

int64_t queue_answer_due(struct ledger *ledger, const char *obstacle, struct instant now) {
    int64_t wake = NEVER;
    bool lasts = obstacle && ledger->queue && stall_lasts(&ledger->obstructed, PATIENCE_WITH_CACHES_MS, now, &wake);
    struct ledger_review *review, *next;
    DL_FOREACH_SAFE (ledger->queue, review, next) {
        const char *cause = str_or(obstacle, str_or(review->waiting_for, NOT_WRITTEN));
        if (is_stored(ledger, review))
            answer(ledger, review, ANSWER_YES, NULL, now);
        else if (now.ms >= review->deadline_ms || (lasts && !review->in_flight))
            answer(ledger, review, ANSWER_BUSY, cause, now);
        else
            wake = min64(wake, review->deadline_ms);
    }
    return wake;
}

void queue_on_written(struct ledger *ledger, bool stored, struct instant now) {
    struct ledger_review *review, *next;
    DL_FOREACH_SAFE (ledger->queue, review, next) {
        bool granted = stored && review->in_flight;
        review->in_flight = false;
        if (granted)
            answer(ledger, review, ANSWER_YES, NULL, now);
    }
}

static enum judgement judge(struct ledger *ledger, struct ledger_review *review, struct instant now) {
    review->waiting_for = NULL;
    return ledger->owner.judge(ledger->owner.context, review, now, &review->waiting_for);
}

void ledger_submit(struct ledger *ledger, struct ledger_review *review, struct instant now) {
    review->grace_until_ms = 0;
    review->waiting_for = NULL;
    review->unjudged = (struct stall){0};
    review->fitted = review->in_flight = review->proposed = false;
    DL_APPEND(ledger->queue, review);
    if (!ledger->local)
        return;
    enum judgement judgement = judge(ledger, review, now);
    bool busy = judgement == JUDGED_WAIT || judgement == JUDGED_BUSY;
    answer(ledger, review,
           judgement == JUDGED_FIT ? ANSWER_YES
           : busy                  ? ANSWER_BUSY
                                   : ANSWER_NO,
           review->waiting_for, now);
}

/* Judged without the next batch, which may never be stored: a refusal must not rest on it. */
static int64_t judge_alone(struct ledger *ledger, struct ledger_review *review, struct instant now) {
    enum judgement judgement = judge(ledger, review, now);
    review->fitted = judgement == JUDGED_FIT;
    if (judgement == JUDGED_NO_SOON && !review->grace_until_ms)
        review->grace_until_ms = now.ms + GRACE_MS;
    if (judgement == JUDGED_NO_SOON && now.ms < review->grace_until_ms)
        return review->grace_until_ms;
    if (judgement == JUDGED_NO || judgement == JUDGED_NO_SOON)
        answer(ledger, review, ANSWER_NO, NULL, now);
    else if (judgement == JUDGED_BUSY)
        answer(ledger, review, ANSWER_BUSY, review->waiting_for, now);
    else if (review->fitted && review->dry_run)
        answer(ledger, review, ANSWER_YES, NULL, now);
    return NEVER;
}

static void uncharge_all(struct ledger *ledger, struct ledger_review *review) {
    for (size_t i = 0; i < review->hold_count; i++)
        copy_uncharge(ledger, review->holds[i]);
}

static bool join_batch(struct ledger *ledger, struct ledger_review *review, bool first, struct instant now) {
    if (!review->fitted || (!first && judge(ledger, review, now) != JUDGED_FIT))
        return false;
    for (size_t i = 0; i < review->hold_count; i++) {
        if (room_stall(&ledger->room, review->holds[i]) || !copy_charge(ledger, review->holds[i])) {
            review->waiting_for = NO_ROOM;
            if (review->room_wait_ms)
                review->deadline_ms = min64(review->deadline_ms, now.ms + review->room_wait_ms);
            uncharge_all(ledger, review);
            return false;
        }
    }
    review->in_flight = review->proposed = true;
    return true;
}

/* L6: the write that drops a settled hold raises its floor, and every write raises the config floors. */
static void write_next(struct ledger *ledger, struct instant now) {
    struct floors floors = ledger->copy.floors;
    for (size_t i = 0; i < ledger->owner.kind_count; i++)
        if (ledger->owner.kinds[i].resource && ledger->owner.kinds[i].config)
            floors_raise(&floors, ledger->owner.kinds[i].resource, ledger->owner.kinds[i].changed);
    for (const struct hold *hold = ledger->holds; hold; hold = hold->hh.next)
        if (hold->settled_at)
            floors_raise(&floors, hold->subject.resource, hold->settled_at);
    buf_clear(&ledger->written);
    page_write_head(&ledger->written, ledger->copy.uid, ledger->copy.generation + 1, &floors);
    for (const struct hold *hold = ledger->holds; hold; hold = hold->hh.next)
        if (!hold->released)
            page_write_hold(&ledger->written, hold);
    for (const struct ledger_review *review = ledger->queue; review; review = review->next)
        for (size_t i = 0; review->in_flight && i < review->hold_count; i++)
            page_write_hold(&ledger->written, review->holds[i]);
    ledger_send(ledger, REQUEST_WRITE, now);
}

static int64_t judge_and_write(struct ledger *ledger, bool write_anyway, struct instant now) {
    bool may_write = ledger_idle(ledger, now) && now.ms >= ledger->turn.wait_until_ms, batched = false;
    int64_t wake = ledger->turn.wait_until_ms > now.ms ? ledger->turn.wait_until_ms : NEVER;
    struct ledger_review *review, *next;
    /* One that fitted is judged again only when it can be written: until then nothing could come of it. */
    DL_FOREACH_SAFE (ledger->queue, review, next)
        if (!review->in_flight && (may_write || !review->fitted))
            wake = min64(wake, judge_alone(ledger, review, now));
    if (!may_write)
        return wake;
    DL_FOREACH (ledger->queue, review) {
        batched |= join_batch(ledger, review, !batched, now);
        wake = min64(wake, review->deadline_ms);
    }
    DL_FOREACH (ledger->queue, review)
        uncharge_all(ledger, review);
    if (batched || write_anyway)
        write_next(ledger, now);
    return wake;
}

/* NULL if the review waits only for its grace, its turn or a write, each of which ends by itself. */
static struct stall *stall_of(struct ledger *ledger, struct ledger_review *review) {
    if (review->in_flight)
        return NULL;
    if (!review->fitted)
        return review->waiting_for ? &review->unjudged : NULL;
    struct stall *full = room_stall(&ledger->room, review->holds[0]);
    /* A busy API server may let one write time out, so the first retry is waited for like any write. */
    bool first_retry = ledger->failures_in_a_row == 1 && ledger->request != REQUEST_NONE;
    if (!full && (!ledger->failures_in_a_row || first_retry))
        return NULL;
    review->waiting_for = full ? NO_ROOM : NOT_WRITTEN;
    return full ? full : &ledger->failing;
}

int64_t queue_judge(struct ledger *ledger, bool write_anyway, struct instant now) {
    if (ledger_idle(ledger, now) && now.ms >= ledger->retry_at_ms + FORGET_FAILURES_AFTER_MS) {
        ledger->failures_in_a_row = 0;
        ledger->failing = (struct stall){0};
    }
    int64_t wake = judge_and_write(ledger, write_anyway, now);
    struct ledger_review *review, *next;
    DL_FOREACH_SAFE (ledger->queue, review, next) {
        struct stall *stall = stall_of(ledger, review);
        if (stall && stall_lasts(stall, PATIENCE_MS, now, &wake))
            answer(ledger, review, ANSWER_BUSY, review->waiting_for, now);
    }
    return wake;
}
