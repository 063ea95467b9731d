#include "admission/private.h"

#include "admission/other_devices.h"
#include "cluster/kubevirt.h"
#include "policy/rules.h"

struct asked asked_in(const struct admission *admission, enum kind kind, const struct review *review,
                      const struct facts *facts) {
    struct asked asked =
        asked_about(admission->explainer, kind, review->namespace, review->name, review->object, facts);
    asked.user_info = review->user_info;
    asked.update = review->old_object != NULL;
    asked.dry_run = review->dry_run;
    return asked;
}

enum judgement review_await_tenant(struct admission *admission, const struct review *review, const char **cause) {
    struct tenant *tenant = tenants_find(admission->cluster, review->namespace);
    if (!tenant || !tenant->namespace)
        return queued_wait(cause, NAMESPACE_NOT_SEEN);
    return rules_prepare(admission->policies, tenant) ? JUDGED_FIT : queued_wait(cause, "out of memory");
}

int64_t review_time_left(const struct admission *admission, const struct review *review) {
    return max64(1, review->deadline_ms - cluster_now(admission->cluster).ms);
}

bool review_is_exempt(const struct admission *admission, const struct review *review) {
    return settings_exempt(admission->settings, review->namespace);
}

bool review_is_trusted(const struct admission *admission, const struct review *review) {
    const cJSON *group;
    cJSON_ArrayForEach (group, json_list(review->user_info, "groups"))
        if (strings_have(admission->settings->admin_groups, cJSON_GetStringValue(group)))
            return true;
    return str_eq(json_text(review->user_info, "username"), admission->settings->operator_user);
}

bool review_is_by_kubevirt(const struct admission *admission, const struct review *review) {
    const char *user = json_text(review->user_info, "username");
    return strings_have(admission->settings->launcher_creators, user) ||
           kubevirt_is_controller(admission->cluster, user);
}

void review_deny_busy(struct review *review, const char *cause) {
    struct error text;
    error_set(&text, "bursar cannot check GPU budgets just now: %s; try again", cause);
    verdict_deny(&review->verdict, OUTCOME_BUSY, "Busy", text.text);
}

void review_busy(const struct admission *admission, struct review *review, const char *cause) {
    if (review->route->advisory)
        return;
    struct error text;
    error_set(&text, "bursar admitted this without checking its GPU budget: %s", cause);
    if (!review->route->mutating && !review->route->of_managers &&
        (admission->settings->fail_open || admission->settings->enforcement != ENFORCE_DENY ||
         other_devices_only(admission, review)))
        verdict_object(&review->verdict, ENFORCE_WARN, "Busy", text.text);
    else
        review_deny_busy(review, cause);
}

void review_object(struct admission *admission, const struct asked *asked, struct review *review,
                   enum enforcement enforcement, const char *reason, const char *message, struct value details) {
    struct buf text = {0};
    explain(admission->explainer, asked, message, details, &text);
    verdict_object(&review->verdict, enforcement, reason, buf_text(&text));
    buf_free(&text);
}
