#include "codec/claim.h"

#include "base/clock.h"
#include "codec/status.h"

static struct rejections decode_rejections(const cJSON *list, struct arena *arena) {
    struct rejections rejections = {ARENA_NEW(arena, struct rejection, json_count(list)), 0};
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (rejections.items)
            rejections.items[rejections.count++] =
                (struct rejection){decode_text(item, "nodeName", "", arena), decode_text(item, "reason", "", arena),
                                   decode_time(item, "until")};
    return rejections;
}

static struct claim_status decode_status(const cJSON *json, struct arena *arena) {
    struct claim_status status = {
        .node = decode_text(json, "nodeName", NULL, arena),
        .bound_at_ms = decode_time(json, "boundAt"),
        .attached = {decode_text(json, "attachedTo.vmi", NULL, arena), decode_text(json, "attachedTo.uid", NULL, arena),
                     decode_time(json, "attachedTo.since")},
        .rejected = decode_rejections(json_list(json, "rejectedNodes"), arena),
    };
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (str_eq(json_text(json, "phase"), phase_name(phase)))
            status.phase = phase;
    const cJSON *condition = decode_condition(json, "Waiting");
    for (enum waiting waiting = WAITING_NOT + 1; waiting < WAITING_COUNT; waiting++)
        if (str_eq(json_text(condition, "reason"), waiting_name(waiting)))
            status.waiting = waiting;
    status.waiting_text = decode_text(condition, "message", "", arena);
    status.waiting_since_ms = decode_time(condition, "lastTransitionTime");
    return status;
}

const char *claim_mark(const cJSON *object, const cJSON *old) {
    static const char *const keys[] = {TEMPLATE_CLAIM_LABEL, TEMPLATE_DEVICE_LABEL};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!str_eq(decode_label(object, keys[i]), decode_label(old, keys[i])))
            return keys[i];
    return NULL;
}

struct claim_record *claim_decode(enum kind kind, const cJSON *object) {
    struct arena arena = {0};
    arena_reserve(&arena, sizeof(struct claim_record) + 256);
    struct claim_record *record = ARENA_NEW(&arena, struct claim_record, 1);
    if (!record) {
        arena_free(&arena);
        return NULL;
    }
    struct meta meta = decode_meta(object);
    const cJSON *owner = decode_vmi_owner(object);
    *record = (struct claim_record){
        .claim = {.class = decode_text(object, "spec.className", "", &arena),
                  .user = decode_user(object, &arena),
                  .count = max64(0, min64(json_integer(object, "spec.count", 0), INT32_MAX)),
                  .created_ms = meta.created_ms,
                  .marked = claim_mark(object, NULL) != NULL,
                  .deleting = json_text(object, "metadata.deletionTimestamp") != NULL,
                  .finalizers = decode_strings(json_list(object, "metadata.finalizers"), &arena),
                  .owner = decode_text(owner, "name", NULL, &arena),
                  .owner_uid = decode_text(owner, "uid", NULL, &arena),
                  .status = decode_status(json_get(object, "status"), &arena)},
        .kind = kind,
        .name = arena_strdup(&arena, meta.name),
        .uid = arena_strdup(&arena, meta.uid),
        .rv = meta.rv,
        .generation = meta.generation,
    };
    record->arena = arena;
    if (!arena.failed)
        return record;
    claim_free(record);
    return NULL;
}

void claim_free(struct claim_record *record) {
    if (record)
        arena_free(&record->arena);
}

static void put_time(struct buf *out, const char *key, int64_t unix_ms) {
    json_put_member(out, key, unix_ms ? timestamp_format(unix_ms).text : NULL);
}

void claim_put_status(struct buf *out, const struct claim_record *record, const struct claim_status *status) {
    buf_putc(out, '{');
    json_put_member(out, "phase", phase_name(status->phase));
    json_put_member(out, "nodeName", status->node);
    put_time(out, "boundAt", status->bound_at_ms);
    if (status->attached.vmi) {
        buf_puts(out, ",\"attachedTo\":{");
        json_put_member(out, "vmi", status->attached.vmi);
        json_put_member(out, "uid", status->attached.uid);
        put_time(out, "since", status->attached.since_ms);
        buf_putc(out, '}');
    }
    for (size_t i = 0; i < status->rejected.count; i++) {
        buf_puts(out, i ? ",{" : ",\"rejectedNodes\":[{");
        json_put_member(out, "nodeName", status->rejected.items[i].node);
        json_put_member(out, "reason", status->rejected.items[i].reason);
        put_time(out, "until", status->rejected.items[i].until_ms);
        buf_puts(out, i + 1 < status->rejected.count ? "}" : "}]");
    }
    if (status->waiting)
        status_put_conditions(out,
                              &(struct condition){"Waiting", true, waiting_name(status->waiting), status->waiting_text},
                              1, &(struct published){0}, record->generation, status->waiting_since_ms);
    buf_putc(out, '}');
}

/* The owner is no controller and does not block deletion: either would need rights over VMIs' finalizers. */
void claim_put_template(struct buf *out, const char *name, const struct reference *reference, const char *vmi,
                        const char *vmi_uid, const char *user) {
    buf_printf(out,
               "{\"apiVersion\":\"" GPU_API "\",\"kind\":\"GPUClaim\",\"metadata\":{\"finalizers\":[\"%s\"],"
               "\"labels\":{\"" TEMPLATE_CLAIM_LABEL "\":\"true\"}",
               kind_info[KIND_CLAIM].finalizer);
    json_put_member(out, "name", name);
    if (user) {
        buf_puts(out, ",\"annotations\":{");
        json_put_member(out, USER_ANNOTATION, user);
        buf_putc(out, '}');
    }
    buf_puts(out, ",\"ownerReferences\":[{\"apiVersion\":\"" KUBEVIRT_API "\",\"kind\":\"VirtualMachineInstance\"");
    json_put_member(out, "name", vmi);
    json_put_member(out, "uid", vmi_uid);
    buf_puts(out, "}]},\"spec\":{");
    json_put_member(out, "className", reference->class);
    json_put_integer(out, "count", reference->count);
    buf_puts(out, "}}");
}
