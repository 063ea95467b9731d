/* queue.c: what would leave pods behind the gate of the queue. */
#include "cli/doctor/doctor.h"
#include "codec/gate.h"

static bool count_gated(void *count, const struct manifest *manifest, struct error *err) {
    (void)err;
    *(size_t *)count += gate_index(manifest->object, BUDGET_GATE) >= 0;
    return true;
}

void doctor_check_gated_pods(struct doctor *doctor) {
    struct resource pods = resource_of(KIND_POD);
    struct error err;
    size_t count = 0;
    struct listing listing = {.fields = "status.phase=Pending", .each = count_gated, .context = &count};
    doctor->check = "Queue";
    if (!source_list(doctor->source, &pods, listing, &err))
        doctor_tell(doctor, RESULT_SKIPPED, NULL, "%s", err.text);
    else if (count)
        doctor_tell(doctor, RESULT_PROBLEM,
                    DOCTOR_TEXT(doctor, "start a replica; or if bursar is uninstalled, run: %s",
                                doctor_program(doctor, "bursar cleanup")),
                    "no replica leads, so nothing releases the %zu pod%s behind the gate " BUDGET_GATE, count,
                    count == 1 ? "" : "s");
}

/* Whether the operator is known to have the right. */
static bool may_act_on_pods(struct doctor *doctor, const char *verb, const char *subresource, const char *purpose) {
    struct source *source = doctor->source;
    struct buf body = {0};
    struct error err;
    buf_puts(&body, "{\"apiVersion\":\"authorization.k8s.io/v1\",\"kind\":\"SubjectAccessReview\",\"spec\":{");
    json_put_member(&body, "user", source->settings.operator_user);
    buf_puts(&body, ",\"resourceAttributes\":{\"resource\":\"pods\"");
    json_put_member(&body, "verb", verb);
    json_put_member(&body, "subresource", subresource);
    buf_puts(&body, "}}}");
    struct api_request request = {"POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                                  .body = buf_text(&body)};
    const cJSON *answer = remote_json(source->remote, request, &source->arena, &err);
    buf_free(&body);
    if (!answer)
        doctor_tell(doctor, RESULT_SKIPPED, NULL, "%s", err.text);
    else if (!json_true(answer, "status.allowed"))
        doctor_tell(doctor, RESULT_PROBLEM, doctor_upgrade(doctor, NULL), "%s may not %s pods%s%s, so it cannot %s",
                    source->settings.operator_user, verb, subresource ? "/" : "", str_or(subresource, ""), purpose);
    return json_true(answer, "status.allowed");
}

void doctor_check_queue_rights(struct doctor *doctor) {
    if (may_act_on_pods(doctor, "patch", NULL, "release a pod that waits") &&
        may_act_on_pods(doctor, "patch", "status", "fail a gated pod that can never start") &&
        may_act_on_pods(doctor, "create", "eviction", "take back what is borrowed") &&
        may_act_on_pods(doctor, "delete", NULL, "remove a pod that outstays queue.evictionDeadline"))
        doctor_tell(doctor, RESULT_OK, NULL, "bursar may release pods, and evict them");
}
