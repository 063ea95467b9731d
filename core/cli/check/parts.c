/* parts.c: the objects that Kubernetes and its operators would create for a manifest. */
#include "cli/check/check.h"
#include "cli/shared/lists.h"
#include "cluster/pods.h"
#include "codec/pod.h"

bool check_pod_wants_devices(const struct check *check, const cJSON *object) {
    struct arena arena = {0};
    struct pod pod;
    bool wants = !pod_decode(object, &arena, &pod) || pod.flaw ||
                 pods_are_guarded(engine_cluster(offline_engine(check->cluster)), pod.facts.amounts);
    arena_free(&arena);
    return wants || (check->source->settings.dra && json_count(json_list(object, "spec.resourceClaims")));
}

bool check_wants_devices(const struct check *check, const struct item *item, const struct pod_group *group) {
    const struct workload *workload = &item->workload;
    bool sees_devices = pod_visible_devices(group->pod, NULL).variable &&
                        !settings_exempt(&check->source->settings, workload->namespace);
    return check_pod_wants_devices(check, group->pod) || sees_devices ||
           (item->gains && item->gains[group - workload->groups]) || workload->references.count ||
           workload->references.error || (item->kind != KIND_COUNT && item->kind != KIND_POD);
}

/* The launcher that stands for a VM has a container for each device, where the real one has them all in one. */
bool check_complete_pods(struct check *check, struct item *item, struct error *err) {
    const struct workload *workload = &item->workload;
    for (size_t i = 0; (workload->kind->read || item->kind == KIND_POD) && i < workload->group_count; i++) {
        struct pod_group *group = &workload->groups[i];
        if (!(workload->vmi && check_wants_devices(check, item, group)) &&
            !(group->pod = pod_defaults_apply(check->source, workload->namespace, group->pod, check->arena, err)))
            return false;
    }
    return true;
}

/* A name of more than 63 bytes would draw a warning. */
static int kept_of_name(const struct item *item) {
    return (int)min64((int64_t)strcspn(item->workload.name, "."), 32);
}

static const char *stem_of(const struct item *item, struct arena *arena) {
    return arena_printf(arena, "%.*s-trial%zu", kept_of_name(item), item->workload.name, item->place);
}

char *check_hide_parts(struct check *check, const struct item *item, const char *text) {
    char *copy = arena_strdup(check->arena, text);
    const char *stem = stem_of(item, check->arena);
    for (char *at = copy; at && stem && (at = strstr(at, stem));) {
        const char *rest = at + strlen(stem);
        rest += strspn(rest, "g-0123456789");
        at += kept_of_name(item) + 1;
        *at++ = '*';
        memmove(at, rest, strlen(rest) + 1);
    }
    return copy;
}

bool check_part_is_shared(struct check *check, const struct item *item, const cJSON *part) {
    return item->kind != KIND_RESOURCE_CLAIM && str_eq(json_text(part, "kind"), "ResourceClaim") &&
           !str_starts(decode_meta(part).name, str_or(stem_of(item, check->arena), ""));
}

struct maker {
    struct arena *arena;
    struct parts *parts;
    const char *namespace, *annotation;
    const char *preemptible; /* The label of the pod whose claims are being made; or NULL. */
};

static void put_members(struct buf *text, const cJSON *map) {
    const cJSON *member;
    cJSON_ArrayForEach (member, map)
        json_put_copy(text, member->string, member);
}

/* With the labels, annotations and spec of `model`. */
static void add_part(struct maker *maker, const char *api_version, const char *kind, const char *name,
                     const cJSON *model) {
    struct buf *text = &(struct buf){0};
    buf_putc(text, '{');
    json_put_member(text, "apiVersion", api_version);
    json_put_member(text, "kind", kind);
    buf_puts(text, ",\"metadata\":{");
    json_put_member(text, "name", name);
    json_put_member(text, "namespace", maker->namespace);
    buf_puts(text, ",\"labels\":{");
    json_put_member(text, PREEMPTIBLE_LABEL, maker->preemptible);
    put_members(text, json_map(model, "metadata.labels"));
    buf_puts(text, "},\"annotations\":{");
    json_put_member(text, CHECK_ANNOTATION, maker->annotation);
    put_members(text, json_map(model, "metadata.annotations"));
    buf_puts(text, "}},\"spec\":{");
    put_members(text, json_map(model, "spec"));
    buf_puts(text, "}}");
    const cJSON *part = output_parse(text, maker->arena);
    if (part)
        LIST_APPEND(maker->arena, maker->parts->items, maker->parts->count, part);
}

static bool find_template(struct check *check, const char *namespace, const char *name, const cJSON **template,
                          struct error *err) {
    const struct item *known = check_find(check, kind_info[KIND_CLAIM_TEMPLATE].name, namespace, name);
    struct resource resource = resource_of(KIND_CLAIM_TEMPLATE);
    *template = !known ? NULL : known->manifest ? known->manifest->object : known->old;
    return known || !check->source->remote ||
           remote_get(check->source->remote, &resource, namespace, name, check->arena, template, err);
}

/* NVIDIA's driver makes that template, for a channel between nodes. */
static bool is_of_compute_domain(const struct check *check, const char *template) {
    for (const struct item *item = check->items; item; item = item->hh.next)
        if (item->manifest && manifest_is(item->manifest, "ComputeDomain", "resource.nvidia.com/") &&
            str_eq(json_text(item->manifest->object, "spec.channel.resourceClaimTemplate.name"), template))
            return true;
    return false;
}

/* The name of the one claim that the pods of a PodGroup share for this entry, or NULL if each has its own. */
static const char *name_shared_claim(const struct check *check, const struct item *item, const struct pod_group *group,
                                     const cJSON *entry, struct arena *arena) {
    const char *named = json_text(group->pod, POD_GROUP_NAME);
    const char *owner =
        pod_group_lists_claim(group->shared_claims, entry) && !*group->role ? item->workload.name : NULL;
    for (const struct item *each = check->items; named && each; each = each->hh.next)
        if (each->manifest && manifest_is(each->manifest, "PodGroup", "scheduling.k8s.io/") &&
            str_eq(each->workload.name, named) && str_eq(each->workload.namespace, item->workload.namespace) &&
            pod_group_lists_claim(json_list(each->manifest->object, "spec.resourceClaims"), entry))
            owner = named;
    return owner ? arena_printf(arena, "%.180s-%.63s", owner, str_or(json_text(entry, "name"), "")) : NULL;
}

static bool add_claims(struct check *check, struct item *item, const struct pod_group *group, const char *stem,
                       struct maker *maker, struct error *err) {
    const struct tenant *tenant = tenants_find(engine_cluster(offline_engine(check->cluster)), maker->namespace);
    const cJSON *entry, *template;
    maker->preemptible = decode_label(group->pod, PREEMPTIBLE_LABEL);
    cJSON_ArrayForEach (entry, json_list(group->pod, "spec.resourceClaims")) {
        const char *name = check->source->settings.dra ? json_text(entry, "resourceClaimTemplateName") : NULL;
        if (!name || (tenant && advice_shared_claim(tenant, group->pod, entry)) ||
            (!item->renews && pod_group_lists_claim(group->shared_claims, entry)))
            continue;
        if (!find_template(check, maker->namespace, name, &template, err))
            return false;
        const char *shared = name_shared_claim(check, item, group, entry, maker->arena);
        if (template)
            add_part(maker, str_or(json_text(template, "apiVersion"), DRA_GROUP "v1"), "ResourceClaim",
                     shared ? shared : arena_printf(maker->arena, "%s-%zu", stem, maker->parts->count),
                     json_get(template, "spec"));
        else if (!is_of_compute_domain(check, name))
            check_grade(check, item, GRADE_UNKNOWN, "TemplateMissing",
                        arena_printf(maker->arena, "ResourceClaimTemplate %.253s does not exist", name));
    }
    return true;
}

static void add_gpu_claims(const struct workload *workload, const char *stem, struct maker *maker) {
    for (size_t i = 0; i < workload->references.count; i++) {
        const struct reference *reference = &workload->references.items[i];
        if (reference->claim)
            continue;
        struct buf claim = {0};
        buf_puts(&claim, "{\"spec\":{");
        json_put_member(&claim, "className", reference->class);
        json_put_integer(&claim, "count", reference->count);
        buf_puts(&claim, "}}");
        add_part(maker, GPU_API, "GPUClaim", arena_printf(maker->arena, "%s-%zu", stem, maker->parts->count),
                 output_parse(&claim, maker->arena));
    }
}

bool check_parts(struct check *check, struct item *item, const struct pod_group *group, int64_t index,
                 const char *annotation, struct arena *arena, struct parts *parts, struct error *err) {
    const struct workload *workload = &item->workload;
    const char *kind = workload->kind->read ? "Pod" : workload->kind->name;
    struct maker maker = {.arena = arena, parts, workload->namespace, annotation};
    *parts = (struct parts){0};
    const char *stem = arena_printf(arena, "%sg%td-%lld", str_or(stem_of(item, arena), ""), group - workload->groups,
                                    (long long)index);
    const char *name = workload->kind->read || (annotation && item->old) ? stem : workload->name;
    if (workload->references.count || workload->references.error)
        add_part(&maker, KUBEVIRT_API, kind_info[KIND_VMI].name, workload->name, workload->vmi);
    const char *version = workload->kind->read ? "v1" : str_or(json_text(group->pod, "apiVersion"), "v1");
    add_part(&maker, version, kind, name, group->pod);
    add_gpu_claims(workload, str_or(stem, ""), &maker);
    bool ok = add_claims(check, item, group, str_or(stem, ""), &maker, err);
    for (size_t i = 0; !index && i < parts->count; i++)
        if (str_eq(json_text(parts->items[i], "kind"), "ResourceClaim"))
            check_claim_mistakes(check, item, parts->items[i]);
    return ok && (!arena->failed || error_no_memory(err));
}
