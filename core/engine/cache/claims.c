#include "engine/cache/claims.h"

#include "engine/cache/classes.h"
#include "engine/cache/guests.h"
#include "engine/cache/hosts.h"

enum { MAX_FENCES_AT_ONCE = 16 };

struct account *claims_find(const struct tenant *tenant, const char *name) {
    if (!name_is_subdomain(name))
        return NULL;
    struct account *account = accounts_find(tenant, KIND_CLAIM, name);
    if (!claim_of(account))
        account = accounts_find(tenant, KIND_DEVICE, name);
    return claim_of(account) ? account : NULL;
}

static void count(struct engine *engine, const struct claim_record *record, int sign) {
    struct class_record *class =
        record ? class_record_of(classes_find(engine->tariff.classes, record->claim.class)) : NULL;
    if (!class)
        return;
    class->charged_claims += sign * claim_is_charged(&record->claim);
    if (record->claim.status.phase == PHASE_LOST) {
        class->lost_claims += sign;
        chores_mark(&engine->chores, &class->chore);
    }
}

void claims_recount(struct engine *engine) {
    for (size_t i = 0; i < engine->tariff.classes.count; i++) {
        struct class_record *class = class_record_of(engine->tariff.classes.items[i]);
        class->charged_claims = class->lost_claims = 0;
    }
    for (const struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        for (const struct account *account = tenant->accounts; account; account = account->hh.next)
            count(engine, claim_of(account), 1);
}

void claims_wake(struct engine *engine, struct tenant *only) {
    for (struct tenant *tenant = only ? only : engine->tenants; tenant; tenant = only ? NULL : tenant->hh.next) {
        for (struct account *account = tenant->accounts; account; account = account->hh.next)
            tasks_mark(&engine->tasks, account->task);
        for (struct guest *guest = tenant->guests; guest; guest = guest->hh.next)
            tasks_mark(&engine->tasks, &guest->task);
    }
}

static void note_change(struct engine *engine, struct account *account, const struct claim_record *record) {
    count(engine, claim_of(account), -1);
    count(engine, record, 1);
    waiters_dismiss(&engine->tasks, &account->tenant->on_claims);
    guests_wake_siblings(engine, account);
}

static void drop_claim(struct engine *engine, struct account *account, struct instant now) {
    note_change(engine, account, NULL);
    account_set_object(engine, account, NULL, NULL, now);
}

static enum intake put_claim(struct engine *engine, const struct arrival *arrival) {
    struct claim_record *record = claim_decode(arrival->kind, arrival->object);
    if (!record)
        return INTAKE_NO_MEMORY;
    const struct claim *claim = &record->claim;
    const char *node = claim_is_charged(claim) ? claim->status.node : NULL;
    struct facts facts = {.class = claim->class, .count = claim->count * MILLI, .node = node};
    struct host *host = node ? hosts_get(engine, node) : NULL;
    struct stored *object = node && !host ? NULL : stored_new(arrival, &facts);
    struct account *account =
        object ? accounts_open(engine, arrival->kind, arrival->meta.namespace, record->name) : NULL;
    if (!account) {
        claim_free(record);
        free(object);
        return INTAKE_NO_MEMORY;
    }
    record->rv = arrival->meta.rv;
    record->claim.created_ms = arrival->meta.created_ms;
    object->claim = record;
    object->charged = claim_is_charged(claim);
    if (claim_takes_capacity(claim))
        stored_place(object, claim->status.bound_at_ms, arrival->now);
    note_change(engine, account, record);
    account_set_object(engine, account, object, host, arrival->now);
    return INTAKE_SAME;
}

static enum intake remove_claim(struct engine *engine, const struct arrival *arrival) {
    struct account *account =
        accounts_find(tenants_find(engine, arrival->meta.namespace), arrival->kind, arrival->meta.name);
    if (claim_of(account))
        drop_claim(engine, account, arrival->now);
    return INTAKE_SAME;
}

static void sweep_claims(struct engine *engine, const struct arrival *end) {
    accounts_sweep(engine, end, drop_claim);
}

const struct intake_ops claim_intake = {put_claim, remove_claim, sweep_claims};

bool claims_put_status(struct engine *engine, const char *namespace, const struct claim_record *record,
                       const struct claim_status *status, struct call_request request) {
    struct buf body = {0};
    status_put_envelope(&body, record->kind, record->name, record->rv);
    claim_put_status(&body, record, status);
    buf_putc(&body, '}');
    request.method = "PUT";
    request.kind = record->kind;
    request.namespace = namespace;
    request.name = record->name;
    request.subresource = "status";
    request.body = &body;
    return calls_send(engine, &request);
}

void claims_fence(void *engine, const struct hold *hold) {
    const struct hold_subject *subject = &hold->subject;
    calls_fence(engine, kind_of_resource(subject->resource), subject->namespace, subject->name, subject->base);
}

/* In every phase: a move or a rebind adds to no budget, but it takes units of a node. */
bool claims_fence_all(void *context) {
    struct engine *engine = context;
    bool done = true;
    for (const struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next) {
        for (const struct account *account = tenant->accounts; account; account = account->hh.next) {
            struct claim_record *record = claim_of(account);
            if (!record || record->rv > engine->caches[record->kind].changed)
                continue;
            done = false;
            if (engine->call_count >= MAX_FENCES_AT_ONCE)
                return false;
            if (engine->now.ms < record->busy_until_ms)
                continue;
            record->busy_until_ms = engine->now.ms + RETRY_WRITE_MS;
            calls_fence(engine, record->kind, tenant->name, record->name, record->rv);
        }
    }
    return done;
}
