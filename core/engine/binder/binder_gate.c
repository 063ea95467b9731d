/* A launcher at its gate: its VMI is given its claims, they are placed, and then the gate is lifted. */
#include "base/log.h"
#include "codec/launcher.h"
#include "engine/admission/resolution.h"
#include "engine/binder/binder.h"
#include "engine/binder/volumes.h"

enum { LONGEST_RELEASE_BACKOFF_MS = 30 * SECOND_MS, RECHECK_REFERENCES_MS = 30 * SECOND_MS };

static void create_template(struct engine *engine, const struct set *set, size_t entry) {
    const struct vmi *vmi = set->guest->vmi;
    struct claim_name name = template_claim_name(vmi->name, entry);
    struct buf body = {0};
    claim_put_template(&body, name.text, &vmi->references.items[entry], vmi->name, vmi->uid);
    calls_send(engine, &(struct call_request){"POST", KIND_CLAIM, .namespace = set->tenant->name, .name = name.text,
                                              .body = &body});
}

/* Makes and attaches what the VMI does not have yet. Returns whether it has everything. */
static bool acquire(struct engine *engine, const struct set *set, const struct resolution *resolution) {
    struct guest *guest = set->guest;
    const struct vmi *vmi = guest->vmi;
    bool complete = true, missing = false;
    for (size_t i = 0; i < resolution->count; i++)
        missing |= !resolution->entries[i].claim;
    bool may_create = missing && binder_may_send(engine, guest, &guest->busy_until_ms);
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
            create_template(engine, set, i);
        if (!record || record->claim.deleting || claim_is_busy(engine, account, set->task))
            continue;
        struct claim_status status = record->claim.status;
        status.attached = (struct attachment){vmi->name, vmi->uid, engine->now.unix_ms};
        status.phase = status.phase == PHASE_BOUND ? PHASE_ATTACHED : status.phase;
        if (fitting)
            claim_write(engine, account, status);
        else if (binder_may_send(engine, guest, &claim_of(account)->busy_until_ms))
            calls_delete(engine, record->kind, set->tenant->name, record->name, record->uid, record->rv);
    }
    return complete;
}

static void on_released(struct engine *engine, const struct call_request *request, const struct call_result *result) {
    const struct tenant *tenant = tenants_find(engine, request->namespace);
    struct guest *guest = guests_find(tenant, request->about);
    const struct account *pod = accounts_find(tenant, KIND_POD, request->name);
    if (!guest || result->object || !pod || !pod->object || !pod->object->launcher)
        return;
    pod->object->launcher->releasing = false;
    guest_recharge(engine, guest);
    if (result->status == 404 || result->status == 409)
        return;
    log_warn("a launcher could not be released", "namespace", request->namespace, "name", request->name, "error",
             result->error);
    if (result->status < 400 || result->status == 429)
        return;
    free(guest->release_failure.cause);
    guest->release_failure.cause = strdup(result->error);
    int64_t backoff_ms = (int64_t)SECOND_MS << min64(guest->release_failure.count++, 5);
    pod->object->launcher->busy_until_ms = engine->now.ms + min64(backoff_ms, LONGEST_RELEASE_BACKOFF_MS);
}

static void release(struct engine *engine, const struct set *set, const struct host *host) {
    struct guest *guest = set->guest;
    struct buf text = {0};
    struct asked asked = set_asked(set);
    if (guest->release_failure.cause)
        EXPLAIN(engine, &asked, "release_refused", &text, VALUE_TEXT("cause", guest->release_failure.cause));
    bool wrote = set_wait(engine, set, text.length ? WAITING_RELEASE_REFUSED : WAITING_NOT, buf_text(&text), false);
    buf_free(&text);
    for (size_t i = 0; i < set->count; i++)
        wrote |= set_claim(set, i)->status.phase != PHASE_ATTACHED;
    const struct stored *pod = set->gated->object;
    if (wrote || !binder_may_send(engine, guest, &pod->launcher->busy_until_ms))
        return;
    const struct class *classes[MAX_REFERENCES];
    size_t count = resolution_classes(engine, set->tenant, guest->vmi->references, classes);
    struct buf patch = {0};
    buf_putc(&patch, '[');
    launcher_patch_release(&patch, pod->launcher, pod->rv, host->name);
    launcher_patch_tolerations(&patch, pod->launcher, classes, count);
    launcher_patch_selector(&patch, pod->launcher, classes, count);
    buf_putc(&patch, ']');
    pod->launcher->releasing =
        calls_send(engine, &(struct call_request){"PATCH", KIND_POD, .namespace = set->tenant->name,
                                                  .name = account_name(set->gated), .content_type = JSON_PATCH,
                                                  .body = &patch, .done = on_released, .about = guest->name});
}

/* Claims that are charged must not stay without a node for what their VMI lacks. */
static bool needs_a_node(struct engine *engine, const struct set *set) {
    bool lost = false;
    for (size_t i = 0; i < set->count; i++) {
        if (!claim_is_charged(set_claim(set, i)))
            return false;
        lost |= set_claim(set, i)->status.phase == PHASE_LOST;
    }
    return lost || plight_evicts(placement_plight(engine, set, &(const struct host *){0}));
}

static void wait_at_gate(struct engine *engine, const struct set *set, enum waiting waiting, const char *text,
                         bool may_bind) {
    bool may_move = engine->settings->claims && set->stage == STAGE_GATED;
    if (may_move && needs_a_node(engine, set)) {
        binder_place(engine, set, may_bind);
        return;
    }
    tasks_wait(&engine->tasks, set->task, &set->tenant->on_claims);
    if (!set_is_busy(engine, set))
        set_wait(engine, set, waiting, text,
                 may_move && plight_evicts(placement_plight(engine, set, &(const struct host *){0})));
}

/* Whether the VMI has every claim that its references ask for, and they are still what it was admitted with. */
static bool prepare(struct engine *engine, const struct set *set, bool may_bind) {
    struct asked asked = set_asked(set);
    struct resolution resolution;
    struct buf text = {0};
    enum waiting waiting = WAITING_DISABLED;
    if (engine->settings->claims)
        waiting = resolve(engine, &asked, &(struct resolver){set->guest->vmi, .releasing = true}, &resolution, &text);
    bool ready = !waiting && acquire(engine, set, &resolution);
    if (waiting)
        wait_at_gate(engine, set, waiting, text.length ? buf_text(&text) : NULL, may_bind);
    else if (!ready)
        tasks_wait(&engine->tasks, set->task, &set->tenant->on_claims);
    if (waiting == WAITING_INVALID_REFERENCES) /* A larger node may come. */
        tasks_mark_at(&engine->tasks, set->task, engine->now.ms + RECHECK_REFERENCES_MS);
    buf_free(&text);
    return ready;
}

void binder_tend_gated(struct engine *engine, const struct set *set, bool may_bind) {
    if (!prepare(engine, set, may_bind))
        return;
    enum volumes_state volumes = volumes_look(engine, set->guest, set->gated);
    if (volumes == VOLUMES_UNREADABLE)
        wait_at_gate(engine, set, WAITING_NODE_AFFINITY, NULL, may_bind);
    if (volumes != VOLUMES_KNOWN)
        return;
    /* Beside an earlier launcher, such as the one that binds volumes, the claims cannot move. */
    const struct host *host = set->stage == STAGE_GATED ? binder_place(engine, set, may_bind) : placement_current(set);
    if (host && !set_is_busy(engine, set))
        release(engine, set, host);
}
