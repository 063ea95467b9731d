#include "daemon/decisions.h"

#include "base/log.h"
#include "codec/fields.h"

const int64_t duration_bounds_us[DURATION_BUCKETS] = {250,   1000,   2500,   5000,    10000,
                                                      25000, 100000, 500000, 2500000, 10000000};

const char *result_name(enum result result) {
    static const char *const names[RESULT_COUNT] = {"admitted", "warned", "audited", "refused", "busy", "malformed"};
    return names[result];
}

static enum result result_of(const struct verdict *verdict) {
    switch (verdict->outcome) {
    case OUTCOME_ADMITTED:
        return !verdict->reason ? RESULT_ADMITTED : verdict->audited ? RESULT_AUDITED : RESULT_WARNED;
    case OUTCOME_REFUSED:
    case OUTCOME_EXISTS:
        return RESULT_REFUSED;
    case OUTCOME_MALFORMED:
        return RESULT_MALFORMED;
    case OUTCOME_BUSY:
        break;
    }
    return RESULT_BUSY;
}

/* A warning goes to whoever creates the object, and a controller drops it; so the owner is told. */
static void tell_owner(struct events *events, enum kind kind, const struct review *review, const char *reason,
                       const char *message, struct instant now) {
    struct event event = {str_or(json_text(review->object, "apiVersion"), kind_info[kind].versions[0]),
                          kind_info[kind].name,
                          review->namespace,
                          review->name,
                          decode_meta(review->object).uid,
                          reason,
                          .message = message};
    const cJSON *owner = decode_owner(review->object);
    if (owner) {
        event.api_version = str_or(json_text(owner, "apiVersion"), "");
        event.kind = json_text(owner, "kind");
        event.name = json_text(owner, "name");
        event.uid = json_text(owner, "uid");
    }
    events_record(events, &event, now);
}

void decisions_record(void *context, const struct answered *decision, struct instant now) {
    struct decisions *decisions = context;
    const struct review *review = &decision->admission->review;
    const struct verdict *verdict = &review->verdict;
    enum result result = result_of(verdict);
    decisions->counts[decision->route - routes][result]++;
    if (decision->route->mutating && decision->route->advisory) /* The check that follows has the decision. */
        return;
    decisions->total++;
    decisions->took_us += decision->took_us;
    for (size_t i = 0; i < DURATION_BUCKETS; i++)
        decisions->within[i] += decision->took_us <= duration_bounds_us[i];
    log_info("decision", "route", decision->route->path, "verdict", result_name(result), "operation",
             decision->admission->operation, "namespace", review->namespace, "name", review->name, "user",
             json_text(review->user_info, "username"), "dryRun", review->dry_run ? "true" : NULL, "charge",
             verdict->charge, "reason", verdict->reason, "detail", verdict->detail, "durationMs",
             quantity_format(decision->took_us).text, "uid", decision->admission->uid);
    if (verdict->audit.reason && verdict->outcome == OUTCOME_ADMITTED && !review->dry_run &&
        !decision->route->advisory) {
        struct audit_count count = verdict->audit;
        count.namespace = review->namespace;
        count.requests = 1;
        audit_store_count(&decisions->audit, count, now);
    }
    enum kind kind = decision->route->kind;
    if ((kind != KIND_POD && kind != KIND_RESOURCE_CLAIM) || review->dry_run)
        return;
    if (verdict->outcome == OUTCOME_REFUSED)
        tell_owner(decisions->events, kind, review, verdict->reason, verdict->message, now);
    for (size_t i = 0; verdict->outcome == OUTCOME_ADMITTED && i < verdict->warning_count; i++)
        tell_owner(decisions->events, kind, review, verdict->warning_reasons[i], verdict->warnings[i], now);
}
