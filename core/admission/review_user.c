/* Writes the person of a workload or a GPUClaim, and corrects one that any object brings. New pods and ResourceClaims
 * get theirs in review_gate.c, which saves them a call. */
#include "admission/private.h"
#include "admission/users.h"

/* It lives in its verdict's arena. */
struct user_review {
    struct queued queued;
    struct review *review;
};

static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    return review_await_tenant(caller, CONTAINER_OF(queued, struct user_review, queued)->review, cause);
}

static void patch(struct admission *admission, struct review *review) {
    struct buf operations = {0};
    buf_putc(&operations, '[');
    user_patch(review, false, &operations);
    if (!verdict_take_patch(&review->verdict, &operations))
        review_busy(admission, review, "out of memory");
    review->done(review, cluster_now(admission->cluster));
}

/* Where the webhook fails open, a replica that is busy goes by what it last knew. */
static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    struct review *review = CONTAINER_OF(queued, struct user_review, queued)->review;
    users_find(caller, review, answer == ANSWER_BUSY && !review->route->advisory ? cause : NULL, patch);
}

bool review_user(struct admission *admission, struct review *review) {
    if (review_is_exempt(admission, review))
        return false;
    if (user_is_settled(admission, review)) {
        patch(admission, review);
        return true;
    }
    struct user_review *pending = ARENA_NEW(&review->verdict.arena, struct user_review, 1);
    if (!pending) {
        review_busy(admission, review, "out of memory");
        return false;
    }
    *pending =
        (struct user_review){{{.deadline_ms = review->deadline_ms, .dry_run = true}, admission, judge, answer}, review};
    queued_submit(admission->cluster, &pending->queued);
    return true;
}
