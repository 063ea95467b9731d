#include "admission/other_devices.h"

#include "admission/private.h"
#include "cluster/device_classes.h"
#include "cluster/pods.h"
#include "codec/gate.h"
#include "codec/launcher.h"
#include "codec/pod.h"
#include "codec/resource_claim.h"
#include "model/accelerator.h"
#include "model/key.h"

static bool of_pod(const struct admission *admission, const struct review *review, struct arena *arena) {
    struct pod pod;
    if (!pod_decode(review->object, arena, &pod) || pod.flaw || pod.queued ||
        gate_index(review->old_object, BUDGET_GATE) >= 0 || decode_annotation(review->old_object, ROOM_ANNOTATION) ||
        pod.facts.fraction || pod_asks_for_fraction(review->old_object) || pod_gate_index(review->old_object) >= 0)
        return false;
    return pods_are_guarded(admission->cluster, pod.facts.amounts) &&
           !pods_have_accelerators(admission->cluster, pod.facts.amounts);
}

static bool of_claim(const struct admission *admission, const struct review *review, struct arena *arena) {
    struct resource_claim claim;
    if (!resource_claim_decode(review->object, arena, &claim))
        return false;
    for (size_t i = 0; i < claim.classes.count; i++)
        if (device_class_is_guarded_accelerator(claim.classes.items[i], admission->settings->device_class_suffixes))
            return false;
    return device_classes_guard_any(admission->cluster, claim.classes);
}

bool other_devices_only(const struct admission *admission, const struct review *review) {
    struct arena arena = {0};
    enum kind kind = kind_named(json_text(review->object, "kind"));
    bool only = kind == KIND_POD ? of_pod(admission, review, &arena)
                                 : kind == KIND_RESOURCE_CLAIM && of_claim(admission, review, &arena);
    arena_free(&arena);
    return only;
}
