#include "cluster/claims.h"

#include "cluster/classes.h"
#include "cluster/nodes.h"
#include "cluster/private.h"
#include "cluster/vmis.h"

enum { MAX_FENCES_AT_ONCE = 16 };

struct account *claims_find(const struct tenant *tenant, const char *name) {
    if (!name_is_subdomain(name))
        return NULL;
    struct account *account = accounts_find(tenant, KIND_CLAIM, name);
    if (!claim_of(account))
        account = accounts_find(tenant, KIND_DEVICE, name);
    return claim_of(account) ? account : NULL;
}

static void count(struct cluster *cluster, const struct claim_record *record, int sign) {
    struct class_record *class =
        record ? class_record_of(classes_find(cluster->pricing.classes, record->claim.class)) : NULL;
    if (!class)
        return;
    class->charged_claims += sign * claim_is_charged(&record->claim);
    if (record->claim.status.phase == PHASE_LOST) {
        class->lost_claims += sign;
        status_updates_mark(&cluster->status_updates, &class->status_update);
    }
}

void claims_recount(struct cluster *cluster) {
    for (size_t i = 0; i < cluster->pricing.classes.count; i++) {
        struct class_record *class = class_record_of(cluster->pricing.classes.items[i]);
        class->charged_claims = class->lost_claims = 0;
    }
    for (const struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        for (const struct account *account = tenant->accounts; account; account = account->hh.next)
            count(cluster, claim_of(account), 1);
}

void claims_wake(struct cluster *cluster, struct tenant *only) {
    for (struct tenant *tenant = only ? only : cluster->tenants; tenant; tenant = only ? NULL : tenant->hh.next) {
        for (struct account *account = tenant->accounts; account; account = account->hh.next)
            tasks_mark(&cluster->tasks, account->task);
        for (struct vmi_group *group = tenant->vmi_groups; group; group = group->hh.next)
            tasks_mark(&cluster->tasks, &group->task);
    }
}

static void note_change(struct cluster *cluster, struct account *account, const struct claim_record *record) {
    count(cluster, claim_of(account), -1);
    count(cluster, record, 1);
    waiters_dismiss(&cluster->tasks, &account->tenant->on_claims);
    vmi_groups_wake_siblings(cluster, account);
}

static void drop_claim(struct cluster *cluster, struct account *account) {
    note_change(cluster, account, NULL);
    account_set_object(cluster, account, NULL, NULL);
}

static enum intake put_claim(struct cluster *cluster, const struct arrival *arrival) {
    struct claim_record *record = claim_decode(arrival->kind, arrival->object);
    if (!record)
        return INTAKE_NO_MEMORY;
    const struct claim *claim = &record->claim;
    const char *name = claim_is_charged(claim) ? claim->status.node : NULL;
    struct facts facts = {.class = claim->class, .count = claim->count * MILLI, .node = name, .user = claim->user};
    struct node_record *node = name ? nodes_get(cluster, name) : NULL;
    struct stored *object = name && !node ? NULL : stored_new(arrival, &facts);
    struct account *account =
        object ? accounts_open(cluster, arrival->kind, arrival->meta.namespace, record->name) : NULL;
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
    note_change(cluster, account, record);
    account_set_object(cluster, account, object, node);
    return INTAKE_SAME;
}

static enum intake remove_claim(struct cluster *cluster, const struct arrival *arrival) {
    struct account *account =
        accounts_find(tenants_find(cluster, arrival->meta.namespace), arrival->kind, arrival->meta.name);
    if (claim_of(account))
        drop_claim(cluster, account);
    return INTAKE_SAME;
}

static void sweep_claims(struct cluster *cluster, const struct arrival *end) {
    accounts_sweep(cluster, end, drop_claim);
}

const struct intake_ops claim_intake = {put_claim, remove_claim, sweep_claims};

bool claims_put_status(struct cluster *cluster, const char *namespace, const struct claim_record *record,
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
    return client_send(cluster, &request);
}

void claims_fence(void *cluster, const struct hold *hold) {
    const struct hold_subject *subject = &hold->subject;
    client_fence(cluster, kind_of_resource(subject->resource), subject->namespace, subject->name, subject->base);
}

/* Pods that could have been released, too. Claims in every phase: a move or a rebind adds to no budget, but it takes
 * units of a node. */
bool claims_fence_all(void *context) {
    struct cluster *cluster = context;
    bool done = true;
    for (const struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next) {
        for (const struct account *account = tenant->accounts; account; account = account->hh.next) {
            int64_t *busy_until_ms = claim_of(account) ? &claim_of(account)->busy_until_ms
                                     : waiting_of(account) && waiting_of(account)->pod.ready
                                         ? &waiting_of(account)->release.busy_until_ms
                                         : NULL;
            if (!busy_until_ms || account->object->rv > cluster->caches[account_kind(account)].changed)
                continue;
            done = false;
            if (cluster->call_count >= MAX_FENCES_AT_ONCE)
                return false;
            if (cluster->now.ms < *busy_until_ms)
                continue;
            *busy_until_ms = cluster->now.ms + RETRY_WRITE_MS;
            client_fence(cluster, account_kind(account), tenant->name, account_name(account), account->object->rv);
        }
    }
    return done;
}
