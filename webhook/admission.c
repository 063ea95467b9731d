#include "webhook/admission.h"

#include "base/json.h"
#include "model/names.h"
#include "net/base64.h"

#define ADMISSION_API "admission.k8s.io/v1"

enum { UID_MAX = 128 };

static bool check_names(const struct review *review, struct error *err) {
    if (*review->namespace && !name_is_label(review->namespace))
        return error_set(err, "request.namespace is not a namespace's name");
    if (strlen(review->name) > SUBDOMAIN_MAX)
        return error_set(err, "the object's name is longer than %d bytes", SUBDOMAIN_MAX);
    if (strlen(str_or(json_text(review->object, "metadata.uid"), "")) > UID_MAX)
        return error_set(err, "the object's uid is longer than %d bytes", UID_MAX);
    return true;
}

static bool is_by_force(const struct admission_review *admission, const cJSON *request) {
    bool evicts = str_eq(admission->subresource, "eviction");
    const cJSON *options = json_map(request, evicts ? "object.deleteOptions" : "options");
    return str_eq(admission->resource, "pods") && json_integer(options, "gracePeriodSeconds", -1) == 0 &&
           (evicts || json_map(request, "oldObject"));
}

bool admission_decode(const char *body, size_t length, struct arena *arena, struct admission_review *admission,
                      struct error *err) {
    *admission = (struct admission_review){0};
    const cJSON *root = json_parse(arena, body, length, err), *request = json_map(root, "request");
    if (!root)
        return false;
    if (!str_eq(json_text(root, "kind"), "AdmissionReview") || !str_eq(json_text(root, "apiVersion"), ADMISSION_API))
        return error_set(err, "want an AdmissionReview of " ADMISSION_API);
    const char *uid = json_text(request, "uid");
    if (!uid || !*uid || strlen(uid) > UID_MAX)
        return error_set(err, "%s is missing or malformed", request ? "request.uid" : "request");
    const cJSON *object = json_map(request, "object");
    *admission = (struct admission_review){
        .uid = uid,
        .operation = str_or(json_text(request, "operation"), ""),
        .resource = str_or(json_text(request, "resource.resource"), ""),
        .subresource = str_or(json_text(request, "subResource"), ""),
        .review = {.namespace = str_or(json_text(request, "namespace"), ""),
                   /* request.name is empty when the server generates the name; the object has it. */
                   .name = str_or(json_text(object, "metadata.name"), ""),
                   .object = object,
                   .user_info = json_map(request, "userInfo"),
                   .dry_run = json_true(request, "dryRun")},
    };
    if (is_by_force(admission, request)) {
        struct review *review = &admission->review;
        review->by_force = true;
        review->object = json_map(request, "oldObject");
        /* request.name is empty when a collection is deleted. */
        review->name = str_or(json_text(review->object, "metadata.name"), str_or(json_text(request, "name"), ""));
        return check_names(review, err);
    }
    if (str_eq(admission->operation, "DELETE") && str_eq(admission->resource, kind_info[KIND_BUDGET].resource)) {
        struct review *review = &admission->review;
        review->object = NULL;
        review->old_object = json_map(request, "oldObject");
        review->name = str_or(json_text(review->old_object, "metadata.name"), "");
        return check_names(review, err);
    }
    bool update = str_eq(admission->operation, "UPDATE");
    if (!update && !str_eq(admission->operation, "CREATE"))
        return str_eq(admission->operation, "DELETE") || str_eq(admission->operation, "CONNECT") ||
               error_set(err, "request.operation is missing or unknown");
    admission->review.old_object = update ? json_map(request, "oldObject") : NULL;
    if (!object || (update && !admission->review.old_object))
        return error_set(err, "request.%s is missing, or is not an object", object ? "oldObject" : "object");
    return check_names(&admission->review, err);
}

static const char *const STATUS_REASONS[] = {
    [OUTCOME_BUSY] = "TooManyRequests",
    [OUTCOME_REFUSED] = "Forbidden",
    [OUTCOME_EXISTS] = "AlreadyExists",
    [OUTCOME_MALFORMED] = "BadRequest",
};

void admission_encode(const char *uid, const struct verdict *verdict, struct buf *out) {
    buf_puts(out, "{\"apiVersion\":\"" ADMISSION_API "\",\"kind\":\"AdmissionReview\",\"response\":{");
    json_put_member(out, "uid", str_or(uid, ""));
    if (verdict->outcome == OUTCOME_ADMITTED) {
        buf_puts(out, ",\"allowed\":true");
        json_put_member(out, "patchType", verdict->patch ? "JSONPatch" : NULL);
        base64_put_member(out, "patch", verdict->patch);
    } else {
        buf_puts(out, ",\"allowed\":false,\"status\":{\"status\":\"Failure\"");
        json_put_integer(out, "code", verdict_code(verdict));
        json_put_member(out, "reason", STATUS_REASONS[verdict->outcome]);
        json_put_member(out, "message", verdict->message);
        if (verdict->reason) { /* The API server passes this on, and `bursar why` reads it. */
            buf_puts(out, ",\"details\":{\"causes\":[{");
            json_put_member(out, "reason", verdict->reason);
            json_put_member(out, "message", verdict->user);
            buf_puts(out, "}]}");
        }
        /* No details.retryAfterSeconds, not even with 429. It would become Retry-After, on which client-go repeats the
         * request ten times inside the call, and so keeps a worker of the controller that made it. */
        buf_putc(out, '}');
    }
    if (verdict->warning_count) {
        json_put_key(out, "warnings");
        json_put_texts(out, (struct strings){(const char **)verdict->warnings, verdict->warning_count});
    }
    buf_puts(out, "}}");
}
