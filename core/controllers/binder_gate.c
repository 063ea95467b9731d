/* A launcher at its gate: its VMI is given its claims, they are placed, and then the gate is lifted. */
#include "base/log.h"
#include "cluster/volumes.h"
#include "codec/launcher.h"
#include "codec/workload.h"
#include "controllers/binder.h"
#include "controllers/private.h"
#include "explain/resolution.h"

enum { LONGEST_RELEASE_BACKOFF_MS = 30 * SECOND_MS, RECHECK_REFERENCES_MS = 30 * SECOND_MS };

static void create_template(struct binder *binder, const struct set *set, size_t entry) {
    const struct vmi *vmi = set->group->vmi;
    struct claim_name name = template_claim_name(vmi->name, entry);
    struct buf body = {0};
    const char *user = tenant_counts_users(set->tenant) ? str_or(vmi->user, UNKNOWN_USER) : NULL;
    claim_put_template(&body, name.text, &vmi->references.items[entry], vmi->name, vmi->uid, user);
    client_send(binder->cluster, &(struct call_request){"POST", KIND_CLAIM, .namespace = set->tenant->name,
                                                        .name = name.text, .body = &body});
}

/* Makes and attaches what the VMI does not have yet. Returns whether it has everything. */
static bool acquire(struct binder *binder, const struct set *set, const struct resolution *resolution) {
    struct vmi_group *group = set->group;
    const struct vmi *vmi = group->vmi;
    bool complete = true, missing = false;
    for (size_t i = 0; i < resolution->count; i++)
        missing |= !resolution->entries[i].claim;
    bool may_create = missing && binder_may_send(binder, group, &group->busy_until_ms);
    for (size_t i = 0; i < resolution->count; i++) {
        const struct resolved *resolved = &resolution->entries[i];
        const struct claim_record *record = resolved->claim;
        struct account *account = record ? claims_find(set->tenant, record->name) : NULL;
        bool fitting =
            record && record->claim.count == resolved->count && str_eq(record->claim.class, resolved->class->name);
        if (fitting && set_has(set, account) && record->claim.status.attached.uid)
            continue;
        complete = false;
        if (!record && may_create)
            create_template(binder, set, i);
        if (!record || record->claim.deleting || claim_is_busy(binder, account, set->task))
            continue;
        struct claim_status status = record->claim.status;
        status.attached = (struct attachment){vmi->name, vmi->uid, cluster_now(binder->cluster).unix_ms};
        status.phase = status.phase == PHASE_BOUND ? PHASE_ATTACHED : status.phase;
        if (fitting)
            claim_write(binder, account, status);
        else if (binder_may_send(binder, group, &claim_of(account)->busy_until_ms))
            client_delete(binder->cluster, record->kind, set->tenant->name, record->name, record->uid, record->rv);
    }
    return complete;
}

static void on_released(void *caller, const struct call_request *request, const struct call_result *result) {
    struct binder *binder = caller;
    const struct tenant *tenant = tenants_find(binder->cluster, request->namespace);
    struct vmi_group *group = vmi_groups_find(tenant, request->about);
    const struct account *pod = accounts_find(tenant, KIND_POD, request->name);
    if (!group || result->object || !pod || !pod->object || !pod->object->launcher)
        return;
    pod->object->launcher->releasing = false;
    vmi_group_recharge(binder->cluster, group);
    if (result->status == 404 || result->status == 409)
        return;
    log_warn("a launcher could not be released", "namespace", request->namespace, "name", request->name, "error",
             result->error);
    if (result->status < 400 || result->status == 429)
        return;
    free(group->release_failure.cause);
    group->release_failure.cause = strdup(result->error);
    int64_t backoff_ms = (int64_t)SECOND_MS << min64(group->release_failure.count++, 5);
    pod->object->launcher->busy_until_ms =
        cluster_now(binder->cluster).ms + min64(backoff_ms, LONGEST_RELEASE_BACKOFF_MS);
}

static void release(struct binder *binder, const struct set *set, const struct node_record *node) {
    struct vmi_group *group = set->group;
    struct buf text = {0};
    struct asked asked = set_asked(set);
    if (group->release_failure.cause)
        EXPLAIN(binder->explainer, &asked, "release_refused", &text, VALUE_TEXT("cause", group->release_failure.cause));
    bool wrote = set_wait(binder, set, text.length ? WAITING_RELEASE_REFUSED : WAITING_NOT, buf_text(&text), false);
    buf_free(&text);
    for (size_t i = 0; i < set->count; i++)
        wrote |= set_claim(set, i)->status.phase != PHASE_ATTACHED;
    const struct stored *pod = set->gated->object;
    if (wrote || !binder_may_send(binder, group, &pod->launcher->busy_until_ms))
        return;
    const struct class *classes[MAX_REFERENCES];
    size_t count = resolution_classes(binder->explainer, set->tenant, group->vmi->references, classes);
    struct buf patch = {0};
    buf_putc(&patch, '[');
    launcher_patch_release(&patch, pod->launcher, pod->rv, node->name);
    launcher_patch_tolerations(&patch, pod->launcher, classes, count);
    launcher_patch_selector(&patch, pod->launcher, classes, count);
    buf_putc(&patch, ']');
    pod->launcher->releasing =
        client_send(binder->cluster,
                    &(struct call_request){"PATCH", KIND_POD, .namespace = set->tenant->name,
                                           .name = account_name(set->gated), .content_type = JSON_PATCH, .body = &patch,
                                           .done = on_released, .caller = binder, .about = group->name});
}

/* Claims that are charged must not stay without a node for what their VMI lacks. */
static bool needs_a_node(struct binder *binder, const struct set *set) {
    bool lost = false;
    for (size_t i = 0; i < set->count; i++) {
        if (!claim_is_charged(set_claim(set, i)))
            return false;
        lost |= set_claim(set, i)->status.phase == PHASE_LOST;
    }
    return lost || problem_evicts(placement_problem(binder, set, &(const struct node_record *){0}));
}

static void wait_at_gate(struct binder *binder, const struct set *set, enum waiting waiting, const char *text,
                         bool may_bind) {
    bool may_move = binder->settings->claims && set->stage == STAGE_GATED;
    if (may_move && needs_a_node(binder, set)) {
        binder_place(binder, set, may_bind);
        return;
    }
    tasks_wait(cluster_tasks(binder->cluster), set->task, &set->tenant->on_claims);
    if (!set_is_busy(binder, set))
        set_wait(binder, set, waiting, text,
                 may_move && problem_evicts(placement_problem(binder, set, &(const struct node_record *){0})));
}

/* Whether the VMI has every claim that its references ask for, and they are still what it was admitted with. */
static bool prepare(struct binder *binder, const struct set *set, bool may_bind) {
    struct asked asked = set_asked(set);
    struct resolution resolution;
    struct buf text = {0};
    enum waiting waiting = WAITING_DISABLED;
    if (binder->settings->claims)
        waiting = resolve(binder->explainer, &asked, &(struct resolver){set->group->vmi, .releasing = true},
                          &resolution, &text);
    bool ready = !waiting && acquire(binder, set, &resolution);
    if (waiting)
        wait_at_gate(binder, set, waiting, text.length ? buf_text(&text) : NULL, may_bind);
    else if (!ready)
        tasks_wait(cluster_tasks(binder->cluster), set->task, &set->tenant->on_claims);
    if (waiting == WAITING_INVALID_REFERENCES) /* A larger node may come. */
        tasks_mark_at(cluster_tasks(binder->cluster), set->task,
                      cluster_now(binder->cluster).ms + RECHECK_REFERENCES_MS);
    buf_free(&text);
    return ready;
}

void binder_tend_gated(struct binder *binder, const struct set *set, bool may_bind) {
    if (!prepare(binder, set, may_bind))
        return;
    enum volumes_state volumes = volumes_look(binder->cluster, set->group, set->gated);
    if (volumes == VOLUMES_UNREADABLE)
        wait_at_gate(binder, set, WAITING_NODE_AFFINITY, NULL, may_bind);
    if (volumes != VOLUMES_KNOWN)
        return;
    /* Beside an earlier launcher, such as the one that binds volumes, the claims cannot move. */
    const struct node_record *node =
        set->stage == STAGE_GATED ? binder_place(binder, set, may_bind) : placement_current(set);
    if (node && !set_is_busy(binder, set))
        release(binder, set, node);
}
