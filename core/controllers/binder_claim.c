/* One claim: its finalizer, its attachment to a VMI, and the deletion of a template claim. */
#include "controllers/binder.h"
#include "controllers/private.h"
#include "explain/resolution.h"

static void note_request(struct binder *binder, struct account *account) {
    claim_of(account)->busy_until_ms = cluster_now(binder->cluster).ms + RETRY_WRITE_MS;
    tasks_mark_at(cluster_tasks(binder->cluster), account->task, claim_of(account)->busy_until_ms);
}

static void delete_claim(struct binder *binder, struct account *account) {
    const struct claim_record *record = claim_of(account);
    client_delete(binder->cluster, record->kind, account->tenant->name, record->name, record->uid, record->rv);
    note_request(binder, account);
}

/* Whether the grace that began at a wall-clock time is over; if not, the task is marked when it is. */
static bool outlasted(struct binder *binder, struct account *account, int64_t since_ms) {
    /* A stored time is cut to the second, so the grace may have begun up to a second later. */
    int64_t left_ms = since_ms + SECOND_MS + binder->settings->attach_grace_ms - cluster_now(binder->cluster).unix_ms;
    if (left_ms > 0)
        tasks_mark_at(cluster_tasks(binder->cluster), account->task, cluster_now(binder->cluster).ms + left_ms);
    return left_ms <= 0;
}

static void attach_as(struct binder *binder, struct account *account, struct attachment attached) {
    struct claim_status status = claim_of(account)->claim.status;
    status.attached = attached;
    if (status.phase == PHASE_BOUND || status.phase == PHASE_ATTACHED)
        status.phase = attached.uid ? PHASE_ATTACHED : PHASE_BOUND;
    claim_write(binder, account, status);
}

/* The annotation can be edited, but the list of GPUs that the webhook wrote cannot. A VMI that is past its gate takes
 * no more claims: they would follow it onto a node that has no room for them. */
static bool is_meant_for(const struct binder *binder, const struct vmi_group *group,
                         const struct claim_record *record) {
    const struct vmi *vmi = group->vmi;
    uint64_t vmi_hash = uid_hash(vmi->uid);
    size_t entry = references_find(vmi->references, record->name);
    const struct class *class = classes_find(binder->pricing->classes, record->claim.class);
    bool meant = entry < vmi->references.count && vmi_group_stage(group, vmi_hash) < STAGE_PINNED;
    for (int64_t unit = 0; meant && class && unit < record->claim.count; unit++)
        meant = resolution_listed(vmi, entry, unit, class->resource);
    for (const struct account *other = group->accounts; meant && other; other = other->group_next)
        if (other->vmi_hash == vmi_hash && claim_of(other) && !claim_of(other)->claim.marked)
            meant = references_find(vmi->references, account_name(other)) < vmi->references.count;
    return meant;
}

static void confirm(struct binder *binder, struct account *account) {
    const struct claim_record *record = claim_of(account);
    struct attachment attached = record->claim.status.attached;
    const struct vmi *vmi = vmi_group_live_vmi(account->group);
    if (vmi && (!attached.since_ms || is_meant_for(binder, account->group, record)))
        attach_as(binder, account, (struct attachment){attached.vmi, vmi->uid, attached.since_ms});
    else if (!attached.since_ms)
        attach_as(binder, account, (struct attachment){attached.vmi, NULL, cluster_now(binder->cluster).unix_ms});
    else if (outlasted(binder, account, attached.since_ms))
        attach_as(binder, account, (struct attachment){0});
}

static void on_vmi_read(void *caller, const struct call_request *request, const struct call_result *result) {
    struct binder *binder = caller;
    const struct tenant *tenant = tenants_find(binder->cluster, request->namespace);
    const struct vmi_group *group = vmi_groups_find(tenant, request->name);
    if (!group ||
        (result->status != 404 && (!result->object || str_eq(decode_meta(result->object).uid, request->about))))
        return;
    for (struct account *account = group->accounts; account; account = account->group_next) {
        struct claim_record *record = claim_of(account);
        if (record && !record->vmi_is_gone && str_eq(record->claim.status.attached.uid, request->about)) {
            record->vmi_is_gone = true;
            record->busy_until_ms = 0;
            tasks_mark(cluster_tasks(binder->cluster), account->task);
        }
    }
}

/* Its VMI is final, or is not in the cache; which may only mean that the cache lags another binder's. */
static void detach(struct binder *binder, struct account *account) {
    struct claim_record *record = claim_of(account);
    const struct attachment *attached = &record->claim.status.attached;
    const struct vmi *vmi = account->group ? account->group->vmi : NULL;
    if (vmi_group_stage(account->group, account->vmi_hash) == STAGE_RUNNING)
        return;
    if (!record->vmi_is_gone && name_is_subdomain(attached->vmi) && !(vmi && str_eq(vmi->uid, attached->uid))) {
        client_send(binder->cluster,
                    &(struct call_request){"GET", KIND_VMI, .namespace = account->tenant->name, .name = attached->vmi,
                                           .done = on_vmi_read, .caller = binder, .about = attached->uid});
        note_request(binder, account);
    } else if (record->claim.marked) {
        delete_claim(binder, account);
    } else {
        attach_as(binder, account, (struct attachment){0});
    }
}

/* An unattached template claim is its VMI's to attach, and no one's if that is gone. */
static void tend_template(struct binder *binder, struct account *account) {
    const struct claim *claim = &claim_of(account)->claim;
    const struct vmi_group *group = vmi_groups_find(account->tenant, claim->owner);
    const struct vmi *owner = group && group->vmi && str_eq(group->vmi->uid, claim->owner_uid) ? group->vmi : NULL;
    if (owner ? owner->final : outlasted(binder, account, claim->created_ms))
        delete_claim(binder, account);
}

/* Returns whether that is all there is to do for now. */
static bool tend_finalizer(struct binder *binder, struct account *account) {
    const struct claim_record *record = claim_of(account);
    const struct claim *claim = &record->claim;
    bool has = strings_have(claim->finalizers, kind_info[record->kind].finalizer);
    bool wanted = !claim->deleting || (has && vmi_group_stage(account->group, account->vmi_hash) >= STAGE_PINNED);
    if (has != wanted) {
        client_set_finalizer(binder->cluster, record->kind, account->tenant->name, record->name, record->rv,
                             claim->finalizers, wanted);
        note_request(binder, account);
    }
    return has != wanted || claim->deleting;
}

void binder_tend_claim(struct binder *binder, struct account *account, bool may_bind) {
    const struct claim *claim = &claim_of(account)->claim;
    const struct attachment *attached = &claim->status.attached;
    if (claim->deleting || claim->marked || attached->vmi)
        tasks_wait(cluster_tasks(binder->cluster), account->task, NULL);
    if (claim_is_busy(binder, account, account->task) || tend_finalizer(binder, account))
        return;
    const struct vmi *vmi = vmi_group_live_vmi(account->group);
    if (attached->vmi && !attached->uid) {
        confirm(binder, account);
    } else if (attached->vmi && !(vmi && str_eq(vmi->uid, attached->uid))) {
        detach(binder, account);
    } else if (claim->status.phase == (attached->vmi ? PHASE_BOUND : PHASE_ATTACHED)) {
        attach_as(binder, account, *attached);
    } else if (attached->vmi) {
        tasks_mark(cluster_tasks(binder->cluster), &account->group->task);
    } else if (claim->marked) {
        tend_template(binder, account);
    } else {
        struct set set;
        set_gather(account->task, &set);
        binder_place(binder, &set, may_bind);
    }
}
