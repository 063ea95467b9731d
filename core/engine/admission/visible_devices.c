#include "engine/admission/visible_devices.h"

#include "codec/pod.h"
#include "engine/admission/pod_guards.h"
#include "engine/admission/reviews.h"

void visible_devices_check(struct engine *engine, struct review *review) {
    struct visible_devices found = pod_visible_devices(review->object, review->old_object);
    if (!found.variable || review_is_exempt(engine, review) || pod_is_mirror(review))
        return;
    struct asked asked = asked_in(engine, KIND_POD, review, NULL);
    struct firmest_budget budget = pod_firmest_budget(engine, asked.tenant);
    if (budget.tenant)
        OBJECT(engine, &asked, review, budget.enforcement, "VisibleDevices", "visible_devices",
               VALUE_TEXT("container", found.container), VALUE_TEXT("variable", found.variable),
               VALUE_TEXT("resource", found.resource), VALUE_TEXT("tenant", budget.tenant->name));
}
