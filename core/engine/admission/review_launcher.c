/* The launcher of a VMI with references: it is gated until its claims are placed, and given their classes' tolerations.
 */
#include "codec/launcher.h"
#include "engine/admission/resolution.h"
#include "engine/admission/reviews.h"
#include "engine/cache/guests.h"
#include "engine/calls.h"

/* KubeVirt abandons a migration's target that stays pending, so that is neither gated nor pinned. */
static void patch(struct engine *engine, struct review *review, const struct asked *asked,
                  struct references references) {
    const struct class *classes[MAX_REFERENCES];
    size_t count = resolution_classes(engine, asked->tenant, references, classes);
    struct launcher *launcher = launcher_decode(review->object, true);
    struct buf patch = {.failed = !launcher};
    buf_putc(&patch, '[');
    if (launcher && launcher->migration_target)
        launcher_patch_selector(&patch, launcher, classes, count);
    else if (launcher)
        launcher_patch_gate(&patch, launcher);
    if (launcher)
        launcher_patch_tolerations(&patch, launcher, classes, count);
    if (!verdict_take_patch(&review->verdict, &patch))
        review_deny_busy(review, "out of memory");
    launcher_free(launcher);
}

/* `vmi` is NULL if there is none of the owner's name. */
static void judge(struct engine *engine, struct review *review, const struct vmi *vmi) {
    struct asked asked = asked_in(engine, KIND_POD, review, NULL);
    const cJSON *owner = decode_vmi_owner(review->object);
    if (!vmi || !str_eq(vmi->uid, json_text(owner, "uid")))
        REFUSE(engine, &asked, review, "Forbidden", "owner_gone", VALUE_TEXT("vmi", json_text(owner, "name")));
    else if (vmi->references.error)
        REFUSE(engine, &asked, review, "InvalidReferences", "bad_annotation",
               VALUE_TEXT("cause", vmi->references.error));
    else
        patch(engine, review, &asked, vmi->references);
}

static void on_read(struct engine *engine, const struct call_request *request, const struct call_result *result) {
    struct review *review = request->context;
    struct vmi *vmi = result->object ? vmi_decode(result->object) : NULL;
    if (vmi || result->status == 404)
        judge(engine, review, vmi);
    else
        review_deny_busy(review, "the launcher's VMI could not be read");
    vmi_free(vmi);
    review->done(review, engine->now);
}

/* Whether the answer comes later. */
static bool start(struct engine *engine, struct review *review) {
    struct asked asked = asked_in(engine, KIND_POD, review, NULL);
    const cJSON *owner = decode_vmi_owner(review->object);
    const char *name = json_text(owner, "name");
    const struct guest *guest = guests_find(asked.tenant, name);
    const struct vmi *vmi = guest ? guest->vmi : NULL;
    if (!json_true(owner, "controller")) {
        const char *pod = *review->name ? review->name : str_or(json_text(review->object, "metadata.generateName"), "");
        REFUSE(engine, &asked, review, "Forbidden", "no_controller", VALUE_TEXT("pod", pod));
    } else if (!review_is_by_kubevirt(engine, review)) {
        REFUSE(engine, &asked, review, "Forbidden", "owner_forbidden", VALUE_NIL(NULL));
    } else if (!engine->ledger || !name_is_subdomain(name) || (vmi && str_eq(vmi->uid, json_text(owner, "uid")))) {
        judge(engine, review, vmi);
    } else if (calls_send(engine, &(struct call_request){"GET", KIND_VMI, .namespace = review->namespace, .name = name,
                                                         .timeout_ms = review_time_left(engine, review),
                                                         .done = on_read, .context = review})) {
        return true;
    } else {
        review_deny_busy(review, "the launcher's VMI could not be read");
    }
    return false;
}

void review_launcher(struct engine *engine, struct review *review) {
    bool launcher = !review->old_object && str_eq(decode_label(review->object, REFERENCE_LABEL), "true") &&
                    str_eq(decode_label(review->object, LAUNCHER_LABEL), LAUNCHER_LABEL_VALUE);
    if (!launcher || !start(engine, review))
        review->done(review, engine->now);
}
