#include "engine/admission/reviews.h"

#include "engine/admission/other_devices.h"
#include "engine/cache/permission.h"

void engine_review(struct engine *engine, enum kind kind, struct review *review, struct instant now) {
    engine->now = now;
    review->verdict = (struct verdict){.outcome = OUTCOME_ADMITTED};
    if (kind == KIND_COUNT) {
        review_workload(engine, review);
        return;
    }
    if (review->advisory) {
        if (engine->policy && !review->of_status)
            review_pod_claims(engine, review);
    } else if (!engine->policy) {
        const char *cause = "the policy has not been read yet";
        if (kind_is_claim(kind)) /* Who may write a claim's status is no matter of enforcement. */
            review_deny_busy(review, cause);
        else
            review_busy(engine, review, cause);
    } else if (kind_is_claim(kind)) {
        review_claim(engine, kind, review);
        return;
    } else if (review->of_status && kind != KIND_RESOURCE_CLAIM) {
        /* No other status raises a charge. */
    } else if (kind == KIND_POD || kind == KIND_VMI) {
        (kind == KIND_VMI ? review_vmi : review->mutating ? review_launcher : review_pod)(engine, review);
        return;
    } else if (kind == KIND_RESOURCE_CLAIM) {
        review_resource_claim(engine, review);
        return;
    } else if (kind == KIND_BUDGET) {
        review_budget(engine, review);
    } else if (kind == KIND_CLASS) {
        review_class(engine, review);
    } else if (kind == KIND_CONFIGMAP) {
        review_policy(engine, review);
    }
    review->done(review, now);
}

void engine_submit(struct engine *engine, struct queued *queued) {
    if (engine->ledger) {
        ledger_submit(engine->ledger, &queued->review);
        return;
    }
    const char *cause = NULL;
    enum judgement judgement = queued->judge(engine, queued, &cause);
    queued->answer(engine, queued,
                   judgement == JUDGED_FIT                                ? ANSWER_YES
                   : judgement == JUDGED_WAIT || judgement == JUDGED_BUSY ? ANSWER_BUSY
                                                                          : ANSWER_NO,
                   cause);
}

enum judgement queued_judge(void *engine, struct ledger_review *review, struct instant now, const char **cause) {
    struct queued *queued = CONTAINER_OF(review, struct queued, review);
    ((struct engine *)engine)->now = now;
    return queued->judge(engine, queued, cause);
}

void queued_answer(void *engine, struct ledger_review *review, enum answer answer, const char *cause,
                   struct instant now) {
    struct queued *queued = CONTAINER_OF(review, struct queued, review);
    ((struct engine *)engine)->now = now;
    queued->answer(engine, queued, answer, cause);
}

enum judgement review_wait(const char **cause, const char *text) {
    *cause = text;
    return JUDGED_WAIT;
}

enum judgement review_give_up(const char **cause, const char *text) {
    *cause = text;
    return JUDGED_BUSY;
}

int64_t review_time_left(const struct engine *engine, const struct review *review) {
    return max64(1, review->deadline_ms - engine->now.ms);
}

bool review_is_exempt(const struct engine *engine, const struct review *review) {
    return settings_exempt(engine->settings, review->namespace);
}

bool review_is_trusted(const struct engine *engine, const struct review *review) {
    const cJSON *group;
    cJSON_ArrayForEach (group, json_list(review->user_info, "groups"))
        if (strings_have(engine->settings->admin_groups, cJSON_GetStringValue(group)))
            return true;
    return str_eq(json_text(review->user_info, "username"), engine->settings->operator_user);
}

bool review_is_by_kubevirt(const struct engine *engine, const struct review *review) {
    const char *user = json_text(review->user_info, "username");
    return strings_have(engine->settings->launcher_creators, user) || permission_is_controller(engine, user);
}

void review_deny_busy(struct review *review, const char *cause) {
    struct error text;
    error_set(&text, "bursar cannot check GPU budgets just now: %s; try again", cause);
    verdict_deny(&review->verdict, OUTCOME_BUSY, "Busy", text.text);
}

void review_busy(const struct engine *engine, struct review *review, const char *cause) {
    if (review->advisory)
        return;
    struct error text;
    error_set(&text, "bursar admitted this without checking its GPU budget: %s", cause);
    if (!review->mutating && (engine->settings->fail_open || engine->settings->enforcement != ENFORCE_DENY ||
                              other_devices_only(engine, review)))
        verdict_object(&review->verdict, ENFORCE_WARN, "Busy", text.text);
    else
        review_deny_busy(review, cause);
}

void review_object(struct engine *engine, const struct asked *asked, struct review *review,
                   enum enforcement enforcement, const char *reason, const char *message, struct value details) {
    struct buf text = {0};
    explain(engine, asked, message, details, &text);
    verdict_object(&review->verdict, enforcement, reason, buf_text(&text));
    buf_free(&text);
}
