/* The launcher of a VMI with references: it is gated until its claims are placed, and given their classes' tolerations.
 */
#include "admission/private.h"
#include "cluster/client.h"
#include "cluster/vmis.h"
#include "codec/launcher.h"
#include "explain/resolution.h"

/* KubeVirt abandons a migration's target that stays pending, so that is neither gated nor pinned. */
static void patch(struct admission *admission, struct review *review, const struct asked *asked,
                  struct references references) {
    const struct class *classes[MAX_REFERENCES];
    size_t count = resolution_classes(admission->explainer, asked->tenant, references, classes);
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
static void judge(struct admission *admission, struct review *review, const struct vmi *vmi) {
    struct asked asked = asked_in(admission, KIND_POD, review, NULL);
    const cJSON *owner = decode_vmi_owner(review->object);
    if (!vmi || !str_eq(vmi->uid, json_text(owner, "uid")))
        REFUSE(admission, &asked, review, "Forbidden", "owner_gone", VALUE_TEXT("vmi", json_text(owner, "name")));
    else if (vmi->references.error)
        REFUSE(admission, &asked, review, "InvalidReferences", "bad_annotation",
               VALUE_TEXT("cause", vmi->references.error));
    else
        patch(admission, review, &asked, vmi->references);
}

static void on_read(void *caller, const struct call_request *request, const struct call_result *result) {
    struct admission *admission = caller;
    struct review *review = request->context;
    struct vmi *vmi = result->object ? vmi_decode(result->object) : NULL;
    if (vmi || result->status == 404)
        judge(admission, review, vmi);
    else
        review_deny_busy(review, "the launcher's VMI could not be read");
    vmi_free(vmi);
    review->done(review, cluster_now(admission->cluster));
}

/* Whether the answer comes later. */
static bool start(struct admission *admission, struct review *review) {
    struct asked asked = asked_in(admission, KIND_POD, review, NULL);
    const cJSON *owner = decode_vmi_owner(review->object);
    const char *name = json_text(owner, "name");
    const struct vmi_group *group = vmi_groups_find(asked.tenant, name);
    const struct vmi *vmi = group ? group->vmi : NULL;
    if (!json_true(owner, "controller")) {
        const char *pod = *review->name ? review->name : str_or(json_text(review->object, "metadata.generateName"), "");
        REFUSE(admission, &asked, review, "Forbidden", "no_controller", VALUE_TEXT("pod", pod));
    } else if (!review_is_by_kubevirt(admission, review)) {
        REFUSE(admission, &asked, review, "Forbidden", "owner_forbidden", VALUE_NIL(NULL));
    } else if (!cluster_may_lag(admission->cluster) || !name_is_subdomain(name) ||
               (vmi && str_eq(vmi->uid, json_text(owner, "uid")))) {
        judge(admission, review, vmi);
    } else if (client_send(admission->cluster,
                           &(struct call_request){"GET", KIND_VMI, .namespace = review->namespace, .name = name,
                                                  .timeout_ms = review_time_left(admission, review), .done = on_read,
                                                  .caller = admission, .context = review})) {
        return true;
    } else {
        review_deny_busy(review, "the launcher's VMI could not be read");
    }
    return false;
}

bool review_launcher(struct admission *admission, struct review *review) {
    bool launcher = !review->old_object && str_eq(decode_label(review->object, REFERENCE_LABEL), "true") &&
                    str_eq(decode_label(review->object, LAUNCHER_LABEL), LAUNCHER_LABEL_VALUE);
    return launcher && start(admission, review);
}
