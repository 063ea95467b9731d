/* One claim: its finalizer, its attachment to a VMI, and the deletion of a template claim. */
#include "engine/admission/resolution.h"
#include "engine/binder/binder.h"

static void note_request(struct engine *engine, struct account *account) {
    claim_of(account)->busy_until_ms = engine->now.ms + RETRY_WRITE_MS;
    tasks_mark_at(&engine->tasks, account->task, claim_of(account)->busy_until_ms);
}

static void delete_claim(struct engine *engine, struct account *account) {
    const struct claim_record *record = claim_of(account);
    calls_delete(engine, record->kind, account->tenant->name, record->name, record->uid, record->rv);
    note_request(engine, account);
}

/* Whether the grace that began at a wall-clock time is over; if not, the task is marked when it is. */
static bool outlasted(struct engine *engine, struct account *account, int64_t since_ms) {
    /* A stored time is cut to the second, so the grace may have begun up to a second later. */
    int64_t left_ms = since_ms + SECOND_MS + engine->settings->attach_grace_ms - engine->now.unix_ms;
    if (left_ms > 0)
        tasks_mark_at(&engine->tasks, account->task, engine->now.ms + left_ms);
    return left_ms <= 0;
}

static void attach_as(struct engine *engine, struct account *account, struct attachment attached) {
    struct claim_status status = claim_of(account)->claim.status;
    status.attached = attached;
    if (status.phase == PHASE_BOUND || status.phase == PHASE_ATTACHED)
        status.phase = attached.uid ? PHASE_ATTACHED : PHASE_BOUND;
    claim_write(engine, account, status);
}

/* The annotation can be edited, but the list of GPUs that the webhook wrote cannot. A VMI that is past its gate takes
 * no more claims: they would follow it onto a node that has no room for them. */
static bool is_meant_for(const struct engine *engine, const struct guest *guest, const struct claim_record *record) {
    const struct vmi *vmi = guest->vmi;
    uint64_t incarnation = incarnation_of(vmi->uid);
    size_t entry = references_find(vmi->references, record->name);
    const struct class *class = classes_find(engine->tariff.classes, record->claim.class);
    bool meant = entry < vmi->references.count && guest_stage(guest, incarnation) < STAGE_PINNED;
    for (int64_t unit = 0; meant && class && unit < record->claim.count; unit++)
        meant = resolution_listed(vmi, entry, unit, class->resource);
    for (const struct account *other = guest->accounts; meant && other; other = other->guest_next)
        if (other->incarnation == incarnation && claim_of(other) && !claim_of(other)->claim.marked)
            meant = references_find(vmi->references, account_name(other)) < vmi->references.count;
    return meant;
}

static void confirm(struct engine *engine, struct account *account) {
    const struct claim_record *record = claim_of(account);
    struct attachment attached = record->claim.status.attached;
    const struct vmi *vmi = guest_live_vmi(account->guest);
    if (vmi && (!attached.since_ms || is_meant_for(engine, account->guest, record)))
        attach_as(engine, account, (struct attachment){attached.vmi, vmi->uid, attached.since_ms});
    else if (!attached.since_ms)
        attach_as(engine, account, (struct attachment){attached.vmi, NULL, engine->now.unix_ms});
    else if (outlasted(engine, account, attached.since_ms))
        attach_as(engine, account, (struct attachment){0});
}

static void on_vmi_read(struct engine *engine, const struct call_request *request, const struct call_result *result) {
    const struct tenant *tenant = tenants_find(engine, request->namespace);
    const struct guest *guest = guests_find(tenant, request->name);
    if (!guest ||
        (result->status != 404 && (!result->object || str_eq(decode_meta(result->object).uid, request->about))))
        return;
    for (struct account *account = guest->accounts; account; account = account->guest_next) {
        struct claim_record *record = claim_of(account);
        if (record && !record->vmi_is_gone && str_eq(record->claim.status.attached.uid, request->about)) {
            record->vmi_is_gone = true;
            record->busy_until_ms = 0;
            tasks_mark(&engine->tasks, account->task);
        }
    }
}

/* Its VMI is final, or is not in the cache; which may only mean that the cache lags another binder's. */
static void detach(struct engine *engine, struct account *account) {
    struct claim_record *record = claim_of(account);
    const struct attachment *attached = &record->claim.status.attached;
    const struct vmi *vmi = account->guest ? account->guest->vmi : NULL;
    if (guest_stage(account->guest, account->incarnation) == STAGE_RUNNING)
        return;
    if (!record->vmi_is_gone && name_is_subdomain(attached->vmi) && !(vmi && str_eq(vmi->uid, attached->uid))) {
        calls_send(engine, &(struct call_request){"GET", KIND_VMI, .namespace = account->tenant->name,
                                                  .name = attached->vmi, .done = on_vmi_read, .about = attached->uid});
        note_request(engine, account);
    } else if (record->claim.marked) {
        delete_claim(engine, account);
    } else {
        attach_as(engine, account, (struct attachment){0});
    }
}

/* An unattached template claim is its VMI's to attach, and no one's if that is gone. */
static void tend_template(struct engine *engine, struct account *account) {
    const struct claim *claim = &claim_of(account)->claim;
    const struct guest *guest = guests_find(account->tenant, claim->owner);
    const struct vmi *owner = guest && guest->vmi && str_eq(guest->vmi->uid, claim->owner_uid) ? guest->vmi : NULL;
    if (owner ? owner->final : outlasted(engine, account, claim->created_ms))
        delete_claim(engine, account);
}

/* Returns whether that is all there is to do for now. */
static bool tend_finalizer(struct engine *engine, struct account *account) {
    const struct claim_record *record = claim_of(account);
    const struct claim *claim = &record->claim;
    bool has = strings_have(claim->finalizers, kind_info[record->kind].finalizer);
    bool wanted = !claim->deleting || (has && guest_stage(account->guest, account->incarnation) >= STAGE_PINNED);
    if (has != wanted) {
        calls_set_finalizer(engine, record->kind, account->tenant->name, record->name, record->rv, claim->finalizers,
                            wanted);
        note_request(engine, account);
    }
    return has != wanted || claim->deleting;
}

void binder_tend_claim(struct engine *engine, struct account *account, bool may_bind) {
    const struct claim *claim = &claim_of(account)->claim;
    const struct attachment *attached = &claim->status.attached;
    if (claim->deleting || claim->marked || attached->vmi)
        tasks_wait(&engine->tasks, account->task, NULL);
    if (claim_is_busy(engine, account, account->task) || tend_finalizer(engine, account))
        return;
    const struct vmi *vmi = guest_live_vmi(account->guest);
    if (attached->vmi && !attached->uid) {
        confirm(engine, account);
    } else if (attached->vmi && !(vmi && str_eq(vmi->uid, attached->uid))) {
        detach(engine, account);
    } else if (claim->status.phase == (attached->vmi ? PHASE_BOUND : PHASE_ATTACHED)) {
        attach_as(engine, account, *attached);
    } else if (attached->vmi) {
        tasks_mark(&engine->tasks, &account->guest->task);
    } else if (claim->marked) {
        tend_template(engine, account);
    } else {
        struct set set;
        set_gather(account->task, &set);
        binder_place(engine, &set, may_bind);
    }
}
