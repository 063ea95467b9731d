#include "codec/launcher.h"

#include <stdio.h>

#include "codec/gate.h"
#include "codec/pod.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

int pod_gate_index(const cJSON *object) {
    return gate_index(object, CLAIMS_GATE);
}

static void decode_demands(const cJSON *spec, struct arena *arena, struct launcher *launcher) {
    launcher->affinity = decode_affinity(spec, arena);
    launcher->affinity_depth = (json_map(spec, "affinity") != NULL) +
                               (json_map(spec, "affinity.nodeAffinity") != NULL) +
                               (json_map(spec, "affinity.nodeAffinity." REQUIRED) != NULL);
    launcher->tolerations = decode_tolerations(json_list(spec, "tolerations"), arena);
    const cJSON *volume, *volumes = json_list(spec, "volumes");
    struct strings *claims = &launcher->volume_claims;
    claims->items = ARENA_NEW(arena, const char *, json_count(volumes));
    cJSON_ArrayForEach (volume, volumes) {
        const char *name = decode_text(volume, "persistentVolumeClaim.claimName", NULL, arena);
        if (name && claims->items)
            claims->items[claims->count++] = name;
    }
}

struct launcher *launcher_decode(const cJSON *object, bool whole) {
    struct arena arena = {0};
    struct launcher *launcher = ARENA_NEW(&arena, struct launcher, 1);
    if (!launcher)
        return NULL;
    const cJSON *owner = decode_vmi_owner(object), *status = json_get(object, "status");
    const cJSON *scheduled = decode_condition(status, "PodScheduled");
    const char *phase = json_text(status, "phase");
    *launcher = (struct launcher){
        .vmi = decode_text(owner, "name", NULL, &arena),
        .vmi_uid = decode_text(owner, "uid", "", &arena),
        .controlled = json_true(owner, "controller"),
        .referring = str_eq(decode_label(object, REFERENCE_LABEL), "true"),
        .migration_target = decode_label(object, MIGRATION_LABEL) != NULL,
        .deleting = json_text(object, "metadata.deletionTimestamp") != NULL,
        .finished = str_eq(phase, "Succeeded") || str_eq(phase, "Failed"),
        .created_ms = decode_meta(object).created_ms,
        .node = decode_text(object, "spec.nodeName", NULL, &arena),
        .gate = pod_gate_index(object),
        .gate_count = json_count(json_list(object, "spec.schedulingGates")),
    };
    if (str_eq(json_text(scheduled, "status"), "False") && str_eq(json_text(scheduled, "reason"), "Unschedulable") &&
        !*str_or(json_text(status, "nominatedNodeName"), ""))
        launcher->refusal = decode_text(scheduled, "message", "Unschedulable", &arena);
    /* A gated pod's terms can be added to with no review. One empty term matches no node. */
    if (!whole && launcher->gate >= 0 && pod_is_overconstrained(object))
        launcher->affinity = (struct affinity){.terms = ARENA_NEW(&arena, struct term, 1), .term_count = 1};
    else if (whole || launcher->gate >= 0)
        decode_demands(json_get(object, "spec"), &arena, launcher);
    launcher->arena = arena;
    if (!arena.failed)
        return launcher;
    launcher_free(launcher);
    return NULL;
}

void launcher_free(struct launcher *launcher) {
    if (launcher)
        arena_free(&launcher->arena);
}

static bool has_toleration(struct tolerations list, size_t count, const struct toleration *wanted) {
    for (const struct toleration *each = list.items; count--; each++)
        if (str_eq(each->key, wanted->key) && str_eq(each->value, wanted->value) &&
            str_eq(each->effect, wanted->effect) && each->exists == wanted->exists &&
            each->comparison == wanted->comparison && each->has_seconds == wanted->has_seconds &&
            each->seconds == wanted->seconds)
            return true;
    return false;
}

static void put_toleration(struct buf *out, const struct toleration *toleration) {
    buf_putc(out, '{');
    json_put_member(out, "key", *toleration->key ? toleration->key : NULL);
    json_put_member(out, "operator", toleration->exists ? "Exists" : "Equal");
    json_put_member(out, "value", *toleration->value ? toleration->value : NULL);
    json_put_member(out, "effect", *toleration->effect ? toleration->effect : NULL);
    if (toleration->has_seconds)
        json_put_integer(out, "tolerationSeconds", toleration->seconds);
    buf_putc(out, '}');
}

/* Adds an empty container the first time that something is to go into one that the pod lacks. */
static void ensure(struct buf *patch, bool *present, const char *path, const char *empty) {
    if (*present)
        return;
    patch_begin(patch, "add", path);
    buf_printf(patch, "%s}", empty);
    *present = true;
}

void launcher_patch_tolerations(struct buf *patch, const struct launcher *launcher, const struct class *const *classes,
                                size_t count) {
    bool present = launcher->tolerations.count > 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < classes[i]->tolerations.count; j++) {
            const struct toleration *toleration = &classes[i]->tolerations.items[j];
            bool known = has_toleration(launcher->tolerations, launcher->tolerations.count, toleration);
            for (size_t k = 0; k <= i; k++)
                known |= has_toleration(classes[k]->tolerations, k < i ? classes[k]->tolerations.count : j, toleration);
            if (known)
                continue;
            ensure(patch, &present, "/spec/tolerations", "[]");
            patch_begin(patch, "add", "/spec/tolerations/-");
            put_toleration(patch, toleration);
            buf_putc(patch, '}');
        }
    }
}

void launcher_patch_selector(struct buf *patch, const struct launcher *launcher, const struct class *const *classes,
                             size_t count) {
    bool present = launcher->affinity.selector.count > 0;
    struct buf path = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < classes[i]->node_selector.count; j++) {
            struct label label = classes[i]->node_selector.items[j];
            if (labels_get(launcher->affinity.selector, label.key))
                continue;
            buf_truncate(&path, 0);
            buf_puts(&path, "/spec/nodeSelector/");
            for (const char *at = label.key; *at; at++)
                buf_puts(&path, *at == '/' ? "~1" : *at == '~' ? "~0" : (const char[]){*at, '\0'});
            ensure(patch, &present, "/spec/nodeSelector", "{}");
            patch_begin(patch, "add", buf_text(&path));
            json_put_text(patch, label.value);
            buf_putc(patch, '}');
        }
    }
    patch->failed |= path.failed;
    buf_free(&path);
}

void launcher_patch_gate(struct buf *patch, const struct launcher *launcher) {
    if (launcher->gate >= 0)
        return;
    ensure(patch, &(bool){launcher->gate_count > 0}, "/spec/schedulingGates", "[]");
    patch_begin(patch, "add", "/spec/schedulingGates/-");
    buf_puts(patch, "{\"name\":\"" CLAIMS_GATE "\"}}");
}

#define TERMS "/spec/affinity/nodeAffinity/" REQUIRED "/nodeSelectorTerms"

static void pin_term(struct buf *patch, size_t index, bool has_fields, const char *node) {
    char path[sizeof TERMS + 64];
    int length = snprintf(path, sizeof path, TERMS "/%zu/matchFields", index);
    ensure(patch, &has_fields, path, "[]");
    memcpy(path + length, "/-", sizeof "/-");
    patch_begin(patch, "add", path);
    buf_puts(patch, "{\"key\":\"metadata.name\",\"operator\":\"In\",\"values\":[");
    json_put_text(patch, node);
    buf_puts(patch, "]}}");
}

/* spec.nodeName would bypass the scheduler, which knows of CPU, memory and volumes. */
void launcher_patch_release(struct buf *patch, const struct launcher *launcher, rv_t rv, const char *node) {
    static const char *const parents[] = {"/spec/affinity", "/spec/affinity/nodeAffinity",
                                          "/spec/affinity/nodeAffinity/" REQUIRED};
    patch_begin(patch, "replace", "/metadata/resourceVersion");
    buf_printf(patch, "\"%s\"},{\"op\":\"remove\",\"path\":\"/spec/schedulingGates/%d\"}", rv_format(rv).text,
               launcher->gate);
    const struct affinity *affinity = &launcher->affinity;
    for (size_t i = 0; i < affinity->term_count; i++) {
        const struct term *term = &affinity->terms[i];
        if (term->count) /* Its fields come last. */
            pin_term(patch, i, term->items[term->count - 1].on_name, node);
    }
    if (affinity->term_count)
        return;
    for (size_t depth = (size_t)launcher->affinity_depth; depth < ARRAY_LEN(parents); depth++)
        ensure(patch, &(bool){false}, parents[depth], "{}");
    ensure(patch, &(bool){false}, TERMS, "[{}]");
    pin_term(patch, 0, false, node);
}
