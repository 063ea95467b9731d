/* A VMI with references: checks them, writes its GPUs and attaches its held claims. It creates, binds and waits for
 * nothing; a VMI that does not fit yet waits at its launcher's gate. */
#include "admission/private.h"
#include "cluster/claims.h"
#include "cluster/nodes.h"
#include "cluster/vmis.h"
#include "explain/resolution.h"

enum { MAX_TRIES = 5 };

/* It lives in its verdict's arena. The cache moves on between calls, so each round resolves the references anew. */
struct vmi_review {
    struct queued queued;
    struct review *review;
    struct vmi *vmi;
    struct claim_record *fresh[MAX_REFERENCES];
    struct {
        bool read, written;
        int tries;
    } entries[MAX_REFERENCES];
    size_t entry; /* That the call under way is about. */
};

static void proceed(struct admission *admission, struct vmi_review *waiting);

/* An attachment that cannot be undone is unconfirmed, and is cleared after the grace. */
static void finish(struct admission *admission, struct vmi_review *waiting) {
    struct review *review = waiting->review;
    for (size_t i = 0; i < MAX_REFERENCES; i++) {
        struct claim_record *record = waiting->fresh[i];
        if (record && waiting->entries[i].written && review->verdict.outcome != OUTCOME_ADMITTED) {
            record->claim.status.attached = (struct attachment){0};
            claims_put_status(admission->cluster, review->namespace, record, &record->claim.status,
                              (struct call_request){0});
        }
        claim_free(record);
    }
    vmi_free(waiting->vmi);
    review->done(review, cluster_now(admission->cluster));
}

/* Never a yes, whatever the chart says: the VM would boot without the GPUs that it asked for. */
static void give_up(struct admission *admission, struct vmi_review *waiting, const char *cause) {
    review_deny_busy(waiting->review, cause);
    finish(admission, waiting);
}

static bool keep_fresh(struct vmi_review *waiting, enum kind kind, const cJSON *object) {
    claim_free(waiting->fresh[waiting->entry]);
    waiting->fresh[waiting->entry] = claim_decode(kind, object);
    return waiting->fresh[waiting->entry] != NULL;
}

static void on_read(void *caller, const struct call_request *request, const struct call_result *result);

static void read_claim(struct admission *admission, struct vmi_review *waiting, enum kind kind) {
    waiting->entries[waiting->entry].read = true;
    if (!client_send(admission->cluster,
                     &(struct call_request){"GET", kind, .namespace = waiting->review->namespace,
                                            .name = waiting->vmi->references.items[waiting->entry].claim,
                                            .timeout_ms = review_time_left(admission, waiting->review), .done = on_read,
                                            .caller = admission, .context = waiting}))
        give_up(admission, waiting, "a claim could not be read");
}

static void refuse_missing(struct admission *admission, struct vmi_review *waiting, const char *name) {
    struct asked asked = asked_in(admission, KIND_VMI, waiting->review, NULL);
    REFUSE(admission, &asked, waiting->review, "ClaimMissing", "claim_missing", VALUE_TEXT("claim", name),
           VALUE_TEXT("claim_kind", kind_info[KIND_CLAIM].name));
    finish(admission, waiting);
}

static void on_read(void *caller, const struct call_request *request, const struct call_result *result) {
    struct admission *admission = caller;
    struct vmi_review *waiting = request->context;
    if (result->status == 404 && request->kind == KIND_CLAIM)
        read_claim(admission, waiting, KIND_DEVICE);
    else if (result->status == 404 && waiting->entries[waiting->entry].tries)
        refuse_missing(admission, waiting, request->name);
    else if (result->status == 404 || (result->object && keep_fresh(waiting, request->kind, result->object)))
        proceed(admission, waiting);
    else
        give_up(admission, waiting, "a claim could not be read");
}

static void on_written(void *caller, const struct call_request *request, const struct call_result *result) {
    struct admission *admission = caller;
    struct vmi_review *waiting = request->context;
    waiting->entries[waiting->entry].written = result->object && keep_fresh(waiting, request->kind, result->object);
    if (waiting->entries[waiting->entry].written)
        proceed(admission, waiting);
    else if ((result->status == 409 || result->status == 404) && waiting->entries[waiting->entry].tries < MAX_TRIES)
        read_claim(admission, waiting, KIND_CLAIM);
    else
        give_up(admission, waiting, "a claim could not be attached");
}

static void attach(struct admission *admission, struct vmi_review *waiting, const struct claim_record *record) {
    struct claim_status status = record->claim.status;
    status.attached =
        (struct attachment){.vmi = waiting->vmi->name, .since_ms = cluster_now(admission->cluster).unix_ms};
    status.phase = status.phase == PHASE_ATTACHED ? PHASE_BOUND : status.phase;
    waiting->entries[waiting->entry].tries++;
    if (!claims_put_status(admission->cluster, waiting->review->namespace, record, &status,
                           (struct call_request){.timeout_ms = review_time_left(admission, waiting->review),
                                                 .done = on_written,
                                                 .caller = admission,
                                                 .context = waiting}))
        give_up(admission, waiting, "a claim could not be attached");
}

/* By an earlier VMI of this name, or by a pod that outlives it. The binder hands such a claim over once it is free:
 * otherwise one claim would pay for both pods. */
static bool is_still_used(const struct vmi_group *group, const char *vmi_uid) {
    return group && vmi_uid &&
           ((group->vmi && str_eq(group->vmi->uid, vmi_uid)) ||
            vmi_group_stage(group, uid_hash(vmi_uid)) >= STAGE_PINNED);
}

/* In name order, so that of two VMIs that race for the same claims, one gets them all. */
static const struct claim_record *next_to_attach(struct vmi_review *waiting, const struct resolution *resolution,
                                                 const struct vmi_group *group) {
    const struct claim_record *next = NULL;
    for (size_t i = 0; i < resolution->count; i++) {
        const struct claim_record *record = resolution->entries[i].claim;
        if (!record || waiting->entries[i].written || (next && strcmp(next->name, record->name) < 0) ||
            is_still_used(group, record->claim.status.attached.uid))
            continue;
        next = record;
        waiting->entry = i;
    }
    return next;
}

/* The cache may lag a claim that was just made or freed, so the API server is asked before a refusal. */
static bool next_to_read(struct vmi_review *waiting, const struct resolution *resolution) {
    for (waiting->entry = 0; waiting->entry < resolution->count; waiting->entry++)
        if (resolution->entries[waiting->entry].refused && !waiting->entries[waiting->entry].read &&
            name_is_subdomain(waiting->vmi->references.items[waiting->entry].claim))
            return true;
    return false;
}

static bool write_patch(struct vmi_review *waiting, const struct resolution *resolution) {
    struct buf patch = {0};
    buf_putc(&patch, '[');
    vmi_patch_parents(&patch, waiting->review->object);
    for (size_t i = 0; i < resolution->count; i++)
        for (int64_t unit = 0; unit < resolution->entries[i].count; unit++)
            if (!resolution_listed(waiting->vmi, i, unit, resolution->entries[i].class->resource))
                vmi_patch_gpu(&patch, reference_gpu_name(i, unit).text, resolution->entries[i].class->resource);
    return verdict_take_patch(&waiting->review->verdict, &patch);
}

static void proceed(struct admission *admission, struct vmi_review *waiting) {
    struct review *review = waiting->review;
    struct asked asked = asked_in(admission, KIND_VMI, review, NULL);
    struct resolution resolution;
    struct buf text = {0};
    nodes_catch_up(admission->cluster);
    enum waiting problem = resolve(admission->explainer, &asked,
                                   &(struct resolver){waiting->vmi, false, waiting->fresh}, &resolution, &text);
    const struct claim_record *record = NULL;
    if (problem && cluster_may_lag(admission->cluster) && next_to_read(waiting, &resolution)) {
        read_claim(admission, waiting, KIND_CLAIM);
    } else if (problem) {
        verdict_deny(&review->verdict, OUTCOME_REFUSED, waiting_name(problem), buf_text(&text));
        finish(admission, waiting);
    } else if (cluster_may_lag(admission->cluster) && !review->dry_run &&
               (record = next_to_attach(waiting, &resolution, vmi_groups_find(asked.tenant, review->name)))) {
        attach(admission, waiting, record);
    } else if (write_patch(waiting, &resolution)) {
        finish(admission, waiting);
    } else {
        give_up(admission, waiting, "out of memory");
    }
    buf_free(&text);
}

static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    struct admission *admission = caller;
    const struct tenant *tenant =
        tenants_find(admission->cluster, CONTAINER_OF(queued, struct vmi_review, queued)->review->namespace);
    if (!tenant || !tenant->namespace)
        return queued_wait(cause, NAMESPACE_NOT_SEEN);
    return nodes_catch_up(admission->cluster) ? JUDGED_FIT : queued_wait(cause, "the nodes are being looked at");
}

static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    struct admission *admission = caller;
    struct vmi_review *waiting = CONTAINER_OF(queued, struct vmi_review, queued);
    if (answer == ANSWER_YES)
        proceed(admission, waiting);
    else
        give_up(admission, waiting, cause);
}

bool review_vmi(struct admission *admission, struct review *review) {
    struct asked asked = asked_in(admission, KIND_VMI, review, NULL);
    bool referring = !review->old_object && str_eq(decode_label(review->object, REFERENCE_LABEL), "true");
    if (referring && !admission->settings->claims) {
        REFUSE(admission, &asked, review, "Disabled", "claims_off", VALUE_NIL(NULL));
    } else if (referring && !*review->name) {
        REFUSE(admission, &asked, review, "InvalidReferences", "vmi_unnamed", VALUE_NIL(NULL));
    } else if (referring) {
        struct vmi_review *waiting = ARENA_NEW(&review->verdict.arena, struct vmi_review, 1);
        struct vmi *vmi = waiting ? vmi_decode(review->object) : NULL;
        if (vmi) {
            waiting->queued =
                (struct queued){{.deadline_ms = review->deadline_ms, .dry_run = true}, admission, judge, answer};
            waiting->review = review;
            waiting->vmi = vmi;
            queued_submit(admission->cluster, &waiting->queued);
            return true;
        }
        review_deny_busy(review, "out of memory");
    }
    return false;
}
