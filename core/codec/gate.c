#include "codec/gate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/text.h"
#include "codec/pod.h"
#include "model/room.h"

enum { LONGEST_GANG_NAME = 100 };

int gate_index(const cJSON *pod, const char *gate) {
    int index = 0;
    const cJSON *each;
    cJSON_ArrayForEach (each, json_list(pod, "spec.schedulingGates")) {
        if (str_eq(json_text(each, "name"), gate))
            return index;
        index++;
    }
    return -1;
}

int64_t gang_size(const cJSON *pod) {
    char *end;
    int64_t size = strtoll(str_or(decode_annotation(pod, GANG_SIZE_ANNOTATION), ""), &end, 10);
    return end[strspn(end, " \t\r\n")] || size < 1 || size > ROOM_MAX_PODS ? 0 : size;
}

const char *gang_flaw(const cJSON *pod) {
    bool named = *str_or(decode_annotation(pod, GANG_ANNOTATION), "");
    if (!named && decode_annotation(pod, GANG_SIZE_ANNOTATION))
        return "the annotation " GANG_SIZE_ANNOTATION " needs the annotation " GANG_ANNOTATION ", with the gang's name";
    return named && !gang_size(pod) ? "the annotation " GANG_ANNOTATION " needs the annotation " GANG_SIZE_ANNOTATION
                                      ", with a whole number from 1 to 1000000"
                                    : NULL;
}

/* A hold has little room for it. */
static const char *gang_name(const char *name, struct arena *arena) {
    struct buf escaped = {0};
    facts_escape(&escaped, name);
    bool fits = escaped.length <= LONGEST_GANG_NAME;
    arena->failed |= escaped.failed;
    buf_free(&escaped);
    int kept = (int)min64(LONGEST_GANG_NAME - 20, (int64_t)strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-."));
    return fits ? arena_strdup(arena, name)
                : arena_printf(arena, "%.*s-%016" PRIx64, kept, name, text_digest(name, strlen(name)));
}

static void decode_claims(const cJSON *object, struct arena *arena, struct gated_pod *pod) {
    const cJSON *entry, *status;
    size_t tried = 0;
    cJSON_ArrayForEach (entry, json_list(object, "spec.resourceClaims")) {
        const char *template = json_text(entry, "resourceClaimTemplateName");
        if (!template || tried++ >= POD_MAX_TEMPLATES)
            continue;
        cJSON_ArrayForEach (status, json_list(object, "status.resourceClaimStatuses"))
            if (str_eq(json_text(status, "name"), json_text(entry, "name")))
                break;
        const char *name = json_text(status, "resourceClaimName");
        if (name || !status) /* An entry with no name needs no claim. */
            ARENA_APPEND(arena, pod->claims, pod->claim_count, arena_strdup(arena, template),
                         arena_strdup(arena, name));
    }
}

void gated_pod_decode(const cJSON *object, struct arena *arena, struct gated_pod *pod) {
    *pod = (struct gated_pod){
        .gated = gate_index(object, BUDGET_GATE) >= 0,
        .succeeded = str_eq(json_text(object, "status.phase"), "Succeeded"),
        .unschedulable = pod_is_unschedulable(object),
        .never_preempts = str_eq(json_text(object, "spec.preemptionPolicy"), "Never"),
        .priority = json_integer(object, "spec.priority", 0),
        .user = decode_user(object, arena),
    };
    decode_claims(object, arena, pod);
    if (pod->gated || pod->unschedulable)
        pod->tolerations = decode_tolerations(json_list(object, "spec.tolerations"), arena);
    if (!pod->gated)
        return;
    bool stays = !pod_is_finished(object) && !json_text(object, "metadata.deletionTimestamp");
    pod->other_gate = stays && json_count(json_list(object, "spec.schedulingGates")) > 1;
    pod->ready = stays && !pod->other_gate;
    pod->size = gang_flaw(object) || decode_vmi_owner(object) ? 0 : gang_size(object);
    if (!pod->size)
        return;
    pod->gang = gang_name(decode_annotation(object, GANG_ANNOTATION), arena);
    pod->roles = arena_strdup(arena, decode_annotation(object, GANG_ROLES_ANNOTATION));
    pod->at_most = str_eq(decode_annotation(object, GANG_AT_MOST_ANNOTATION), "true");
}

static void copy_recorded(const struct facts *from, struct facts *to) {
    to->requests = from->requests;
    to->request_count = from->request_count;
    to->paid_claims = from->paid_claims;
    to->gang = from->gang;
    to->room = from->room;
}

void gate_add_recorded(const cJSON *pod, struct arena *arena, struct facts *facts) {
    const char *text = decode_annotation(pod, ROOM_ANNOTATION);
    struct facts recorded;
    if (text && !pod_is_gated(pod) && facts_parse(text, arena, &recorded, NULL))
        copy_recorded(&recorded, facts);
}

void gate_put_patch(struct buf *out, rv_t rv, const struct facts *facts, bool lifts, int64_t deadline_s) {
    struct facts recorded = {0};
    struct buf text = {0};
    copy_recorded(facts, &recorded);
    facts_format(&recorded, SIZE_MAX, &text);
    buf_printf(
        out, "{\"metadata\":{\"resourceVersion\":\"%s\",\"annotations\":{\"" ROOM_ANNOTATION "\":", rv_format(rv).text);
    if (text.length)
        json_put_text(out, buf_text(&text) + (*buf_text(&text) == ' '));
    else
        buf_puts(out, "null");
    buf_puts(out, lifts ? "}},\"spec\":{\"schedulingGates\":null" : "}");
    if (lifts && deadline_s)
        json_put_integer(out, "activeDeadlineSeconds", deadline_s);
    buf_puts(out, "}}");
    out->failed |= text.failed;
    buf_free(&text);
}

void gate_patch_add(struct buf *patch, const cJSON *pod) {
    bool others = pod_is_gated(pod);
    patch_begin(patch, "add", others ? "/spec/schedulingGates/-" : "/spec/schedulingGates");
    buf_puts(patch, others ? "{\"name\":\"" BUDGET_GATE "\"}}" : "[{\"name\":\"" BUDGET_GATE "\"}]}");
}

/* Each of our keys has one slash, which a path writes as ~1. */
void patch_annotation(struct buf *patch, bool *has_map, const char *key, const char *value) {
    if (!*has_map) {
        patch_begin(patch, "add", "/metadata/annotations");
        buf_puts(patch, "{}}");
    }
    *has_map = true;
    int domain = (int)strcspn(key, "/");
    json_put_comma(patch);
    buf_printf(patch, "{\"op\":\"%s\",\"path\":\"/metadata/annotations/%.*s~1%s\"", value ? "add" : "remove", domain,
               key, key + domain + 1);
    json_put_member(patch, "value", value);
    buf_putc(patch, '}');
}
