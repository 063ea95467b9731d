/* The check of a ResourceClaim. */
#include "codec/owners.h"
#include "codec/resource_claim.h"
#include "engine/admission/budget_check.h"
#include "engine/cache/device_classes.h"

static const char *uid_of(const cJSON *owner, struct arena *arena) {
    (void)arena;
    return str_or(json_text(owner, "uid"), "");
}

/* Kubernetes lets a pod use a claim that it owns, so a new owner would keep the devices after the paying pod ends. */
static void guard_schedulers_claim(struct engine *engine, const struct asked *asked, struct review *review) {
    if (strings_have(engine->settings->scheduler_users, json_text(review->user_info, "username")))
        return;
    if (!review->old_object) {
        OBJECT(engine, asked, review, engine->settings->enforcement, "ReservedRequestNames", "reserved_request_names",
               VALUE_NIL(NULL));
        return;
    }
    bool gains_owner = owners_gained(review->object, review->old_object, uid_of, &review->verdict.arena);
    if (review->verdict.arena.failed)
        review_busy(engine, review, "out of memory");
    else if (gains_owner)
        OBJECT(engine, asked, review, engine->settings->enforcement, "SchedulersClaim", "schedulers_claim",
               VALUE_TEXT("claim", asked->name));
}

/* Whether it was queued. */
static bool start(struct engine *engine, struct review *review) {
    struct arena *arena = &review->verdict.arena;
    struct resource_claim claim;
    if (!resource_claim_decode(review->object, arena, &claim)) {
        review_busy(engine, review, "out of memory");
        return false;
    }
    if (!device_classes_guard_any(engine, claim.classes))
        return false;
    struct asked asked = asked_in(engine, KIND_RESOURCE_CLAIM, review, &claim.facts);
    if (claim.schedulers)
        guard_schedulers_claim(engine, &asked, review);
    if (review->old_object) /* Its spec cannot change, so only its creation raises a price. */
        return false;
    if (claim.unknown)
        OBJECT(engine, &asked, review, ENFORCE_WARN, "UnknownRequest", "unknown_request",
               VALUE_TEXT("request", claim.unknown));
    if (!claim.facts.request_count)
        return false;
    struct buf note = {0};
    if (claim.unbounded)
        EXPLAIN(engine, &asked, "counts_as_most", &note, VALUE_TEXT("request", claim.unbounded),
                VALUE_INTEGER("count", RESOURCE_CLAIM_MAX_DEVICES));
    struct charge_request request = {KIND_RESOURCE_CLAIM, claim.facts, .note = arena_strdup(arena, note.data)};
    buf_free(&note);
    return budget_check_start(engine, review, &request);
}

void review_resource_claim(struct engine *engine, struct review *review) {
    if (review_is_exempt(engine, review) || !start(engine, review))
        review->done(review, engine->now);
}
