/* check_parts.c: the objects that Kubernetes and its operators would create for a manifest. */
#include "cli/check.h"
#include "codec/pod.h"
#include "engine/cache/pods.h"

bool check_wants_devices(const struct check *check, const struct item *item, const struct pod_group *group) {
    struct arena arena = {0};
    struct pod pod;
    bool wants = !pod_decode(group->pod, &arena, &pod) || pod.flaw ||
                 pods_are_guarded(offline_engine(check->cluster), pod.facts.amounts);
    arena_free(&arena);
    return wants || item->workload.references.count || item->workload.references.error ||
           (item->kind != KIND_COUNT && item->kind != KIND_POD) ||
           (check->source.settings.dra && json_count(json_list(group->pod, "spec.resourceClaims")));
}

struct maker {
    struct buf text;
    struct arena *arena;
    struct parts *parts;
    const char *namespace, *annotation;
};

static void put_members(struct buf *text, const cJSON *map) {
    const cJSON *member;
    cJSON_ArrayForEach (member, map)
        json_put_copy(text, member->string, member);
}

/* With the labels, annotations and spec of `model`. */
static void add_part(struct maker *maker, const char *api_version, const char *kind, const char *name,
                     const cJSON *model) {
    struct buf *text = &maker->text;
    buf_clear(text);
    buf_putc(text, '{');
    json_put_member(text, "apiVersion", api_version);
    json_put_member(text, "kind", kind);
    buf_puts(text, ",\"metadata\":{");
    json_put_member(text, "name", name);
    json_put_member(text, "namespace", maker->namespace);
    buf_puts(text, ",\"labels\":{");
    put_members(text, json_map(model, "metadata.labels"));
    buf_puts(text, "},\"annotations\":{");
    json_put_member(text, CHECK_ANNOTATION, maker->annotation);
    put_members(text, json_map(model, "metadata.annotations"));
    buf_puts(text, "}},\"spec\":{");
    put_members(text, json_map(model, "spec"));
    buf_puts(text, "}}");
    const cJSON *part = text->failed ? NULL : json_parse_pruned(maker->arena, text->data, text->length, NULL);
    const cJSON **items = part ? ARENA_GROW(maker->arena, maker->parts->items, maker->parts->count) : NULL;
    maker->arena->failed |= !items;
    if (!items)
        return;
    items[maker->parts->count++] = part;
    maker->parts->items = items;
}

static bool find_template(struct check *check, const char *namespace, const char *name, const cJSON **template,
                          struct error *err) {
    const struct item *known = check_find(check, kind_info[KIND_CLAIM_TEMPLATE].name, namespace, name);
    struct resource resource = resource_of(KIND_CLAIM_TEMPLATE);
    *template = !known ? NULL : known->manifest ? known->manifest->object : known->old;
    return known || !check->source.remote ||
           remote_get(check->source.remote, &resource, namespace, name, check->arena, template, err);
}

static bool add_claims(struct check *check, struct item *item, const cJSON *pod, const char *stem, struct maker *maker,
                       struct error *err) {
    const cJSON *entry, *template, *entries = check->source.settings.dra ? json_list(pod, "spec.resourceClaims") : NULL;
    cJSON_ArrayForEach (entry, entries) {
        const char *name = json_text(entry, "resourceClaimTemplateName");
        if (!name)
            continue;
        if (!find_template(check, maker->namespace, name, &template, err))
            return false;
        if (template)
            add_part(maker, str_or(json_text(template, "apiVersion"), DRA_GROUP "v1"), "ResourceClaim",
                     arena_printf(maker->arena, "%s-%zu", stem, maker->parts->count), json_get(template, "spec"));
        else
            check_grade(check, item, GRADE_UNKNOWN, "TemplateMissing",
                        arena_printf(maker->arena, "ResourceClaimTemplate %.253s does not exist", name));
    }
    return true;
}

static void add_orders(const struct workload *workload, const char *stem, struct maker *maker) {
    for (size_t i = 0; i < workload->references.count; i++) {
        const struct reference *reference = &workload->references.items[i];
        if (reference->claim)
            continue;
        struct buf order = {0};
        buf_puts(&order, "{\"spec\":{");
        json_put_member(&order, "className", reference->class);
        json_put_integer(&order, "count", reference->count);
        buf_puts(&order, "}}");
        add_part(maker, GPU_API, "GPUClaim", arena_printf(maker->arena, "%s-%zu", stem, maker->parts->count),
                 json_parse(maker->arena, buf_text(&order), order.length, NULL));
        buf_free(&order);
    }
}

bool check_parts(struct check *check, struct item *item, const struct pod_group *group, int64_t index,
                 const char *annotation, struct arena *arena, struct parts *parts, struct error *err) {
    const struct workload *workload = &item->workload;
    const char *kind = workload->kind->read ? "Pod" : workload->kind->name;
    struct maker maker = {.arena = arena, parts, workload->namespace, annotation};
    *parts = (struct parts){0};
    /* By the manifest's place, the group and the index. A name of more than 63 bytes would draw a warning. */
    const char *stem = arena_printf(
        arena, "%.*s-trial%zu%s-%lld", (int)min64((int64_t)strcspn(workload->name, "."), 32), workload->name,
        item->place, group == workload->groups ? "" : str_or(arena_printf(arena, "g%td", group - workload->groups), ""),
        (long long)index);
    const char *name = workload->kind->read || (annotation && item->old) ? stem : workload->name;
    if (workload->references.count || workload->references.error)
        add_part(&maker, KUBEVIRT_API, kind_info[KIND_VMI].name, workload->name, workload->vmi);
    const char *version = workload->kind->read ? "v1" : str_or(json_text(group->pod, "apiVersion"), "v1");
    add_part(&maker, version, kind, name, group->pod);
    add_orders(workload, str_or(stem, ""), &maker);
    bool ok = add_claims(check, item, group->pod, str_or(stem, ""), &maker, err);
    buf_free(&maker.text);
    return ok && (!arena->failed || error_no_memory(err));
}
