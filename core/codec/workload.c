#include "codec/workload.h"

#include <stdlib.h>
#include <strings.h>

enum { MAX_GROUPS = 256, MAX_COMPARED_KEYS = 256 /* Finding a key takes a search. */ };

void workload_note_flaw(struct workload *workload, const char *flaw) {
    workload->flaw = str_or(workload->flaw, flaw);
}

/* A number or its digits. With a `whole` of 0 or more, also a percentage of that. */
static int64_t read_share(struct workload *workload, const cJSON *object, const char *path, int64_t fallback,
                          int64_t whole, enum rounding rounding, struct arena *arena) {
    const cJSON *value = json_at(object, path);
    if (!value || cJSON_IsNull(value))
        return fallback;
    const char *text = str_or(cJSON_GetStringValue(value), "");
    size_t digits = strspn(text, "0123456789");
    bool percent = whole >= 0 && str_eq(text + digits, "%");
    int64_t number = digits && (percent || !text[digits]) ? strtoll(text, NULL, 10) : json_integer(object, path, -1);
    if (number >= 0 && number <= INT32_MAX)
        return percent ? min64(INT32_MAX, (number * whole + (rounding == ROUND_UP ? 99 : 0)) / 100) : number;
    workload_note_flaw(workload, arena_printf(arena, "%s is not a whole number from 0 to %d", path, INT32_MAX));
    return fallback;
}

int64_t workload_read_count(struct workload *workload, const cJSON *object, const char *path, int64_t fallback,
                            struct arena *arena) {
    return read_share(workload, object, path, fallback, -1, ROUND_UP, arena);
}

struct pod_group *workload_add_group(struct workload *workload, const char *role, int64_t count, const cJSON *pod,
                                     struct arena *arena) {
    if (!json_map(pod, "spec") || workload->group_count == MAX_GROUPS) {
        workload_note_flaw(workload,
                           json_map(pod, "spec") ? "it has more than 256 kinds of pod" : "a pod template has no spec");
        return NULL;
    }
    struct pod_group *groups = ARENA_GROW(arena, workload->groups, workload->group_count);
    if (!groups)
        return NULL;
    workload->groups = groups;
    groups[workload->group_count] =
        (struct pod_group){str_or(role, ""), count, .pod = pod, .minimum = count, .maximum = count};
    return &groups[workload->group_count++];
}

static void read_replicas(struct workload *workload, const cJSON *object, struct arena *arena) {
    workload_add_group(workload, "", workload_read_count(workload, object, "spec.replicas", 1, arena),
                       json_map(object, "spec.template"), arena);
}

static void read_deployment(struct workload *workload, const cJSON *object, struct arena *arena) {
    read_replicas(workload, object, arena);
    workload->rolls = workload->group_count && !str_eq(json_text(object, "spec.strategy.type"), "Recreate");
    if (!workload->rolls)
        return;
    int64_t count = workload->groups->count;
    workload->surge =
        read_share(workload, object, "spec.strategy.rollingUpdate.maxSurge", (count + 3) / 4, count, ROUND_UP, arena);
    workload->unavailable =
        read_share(workload, object, "spec.strategy.rollingUpdate.maxUnavailable", count / 4, count, ROUND_DOWN, arena);
    if (!workload->surge && !workload->unavailable) /* As the controller does, so that it can move at all. */
        workload->unavailable = 1;
}

static void read_daemon_set(struct workload *workload, const cJSON *object, struct arena *arena) {
    workload->per_node = true;
    workload_add_group(workload, "", 1, json_map(object, "spec.template"), arena);
}

bool workload_has_ended(const cJSON *object) {
    static const char *const endings[] = {"Complete", "Completed", "Succeeded", "Failed"};
    for (size_t i = 0; i < ARRAY_LEN(endings); i++)
        if (str_eq(json_text(decode_condition(json_get(object, "status"), endings[i]), "status"), "True"))
            return true;
    return false;
}

static void read_job(struct workload *workload, const cJSON *job, struct arena *arena) {
    int64_t left = workload_read_count(workload, job, "spec.completions", INT32_MAX, arena) -
                   workload_read_count(workload, job, "status.succeeded", 0, arena);
    int64_t at_once = min64(workload_read_count(workload, job, "spec.parallelism", 1, arena), max64(0, left));
    struct pod_group *group = workload_add_group(workload, "", at_once, json_map(job, "spec.template"), arena);
    if (!group)
        return;
    group->indexed = str_eq(json_text(job, "spec.completionMode"), "Indexed");
    group->shared_claims = json_list(job, "spec.scheduling.resourceClaims");
}

static void read_cron_job(struct workload *workload, const cJSON *object, struct arena *arena) {
    workload->suspended |= json_true(object, "spec.jobTemplate.spec.suspend");
    read_job(workload, json_at(object, "spec.jobTemplate"), arena);
}

/* A container for each device leaves the sum to pod_decode. A GPU that a reference brought is the reference's. */
static void put_devices(struct buf *out, const cJSON *list) {
    const cJSON *device;
    cJSON_ArrayForEach (device, list) {
        if (!json_text(device, "deviceName"))
            continue;
        buf_printf(out, ",{\"name\":\"device-%zu\",\"image\":\"none\",\"resources\":{\"limits\":{", out->length);
        json_put_member(out, json_text(device, "deviceName"), "1");
        buf_puts(out, "}}}");
    }
}

static void add_launcher(struct workload *workload, const cJSON *vmi, struct arena *arena) {
    workload->vmi = vmi;
    const cJSON *spec = json_map(vmi, "spec");
    if (!spec) {
        workload_note_flaw(workload, "it has no spec for its instance");
        return;
    }
    if (str_eq(decode_label(vmi, REFERENCE_LABEL), "true"))
        workload->references = references_parse(decode_annotation(vmi, REFERENCES_ANNOTATION), arena);
    struct buf text = {0};
    buf_puts(&text, "{\"spec\":{");
    static const char *const copied[] = {"nodeSelector", "affinity", "tolerations", "resourceClaims",
                                         "priorityClassName"};
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        json_put_copy(&text, copied[i], json_get(spec, copied[i]));
    json_put_key(&text, "containers");
    buf_puts(&text, "[{\"name\":\"compute\",\"image\":\"none\"");
    json_put_copy(&text, "resources", json_map(spec, "domain.resources"));
    buf_putc(&text, '}');
    put_devices(&text, workload->references.count ? NULL : json_list(spec, "domain.devices.gpus"));
    put_devices(&text, json_list(spec, "domain.devices.hostDevices"));
    buf_puts(&text, "]}}");
    arena->failed |= text.failed;
    workload_add_group(workload, "", 1, json_parse_pruned(arena, buf_text(&text), text.length, NULL), arena);
    buf_free(&text);
}

static void read_vmi(struct workload *workload, const cJSON *object, struct arena *arena) {
    const char *phase = json_text(object, "status.phase");
    workload->suspended |= str_eq(phase, "Succeeded") || str_eq(phase, "Failed");
    add_launcher(workload, object, arena);
}

/* Under Manual it runs only once it has been asked to start. */
static void read_vm(struct workload *workload, const cJSON *object, struct arena *arena) {
    const char *strategy = str_or(json_text(object, "spec.runStrategy"), "Halted");
    workload->suspended = str_eq(strategy, "Manual") ? !json_true(object, "status.created")
                                                     : str_eq(strategy, "Halted") && !json_true(object, "spec.running");
    add_launcher(workload, json_map(object, "spec.template"), arena);
}

static const struct workload_kind kinds[] = {
    {"Deployment", "deployments", {"apps/v1"}, read_deployment, .name_parts = 2},
    {"ReplicaSet", "replicasets", {"apps/v1"}, read_replicas, .name_parts = 1},
    {"StatefulSet", "statefulsets", {"apps/v1"}, read_replicas, .name_parts = 1},
    {"DaemonSet", "daemonsets", {"apps/v1"}, read_daemon_set, .name_parts = 1},
    {"ReplicationController", "replicationcontrollers", {"v1"}, read_replicas, .name_parts = 1},
    {"Job", "jobs", {"batch/v1"}, read_job, .name_parts = 1},
    {"CronJob", "cronjobs", {"batch/v1"}, read_cron_job, .name_parts = 2},
    {"VirtualMachine", "virtualmachines", {KUBEVIRT_API}, read_vm, .name_parts = 0},
    {"VirtualMachineInstance", "virtualmachineinstances", {KUBEVIRT_API}, read_vmi, .name_parts = 0},
};

size_t workload_kind_count(void) {
    return ARRAY_LEN(kinds);
}

const struct workload_kind *workload_kind_at(size_t index) {
    return &kinds[index];
}

const struct workload_kind *workload_kind_named(const char *name) {
    for (size_t i = 0; name && i < ARRAY_LEN(kinds); i++)
        if (strcasecmp(name, kinds[i].name) == 0 || strcasecmp(name, kinds[i].resource) == 0)
            return &kinds[i];
    return NULL;
}

bool workload_kind_is(const struct workload_kind *kind, const cJSON *object) {
    const char *version = json_text(object, "apiVersion");
    return str_eq(kind->name, json_text(object, "kind")) &&
           (!version || strncmp(version, kind->versions[0], strcspn(kind->versions[0], "/") + 1) == 0);
}

void workload_begin(const struct workload_kind *kind, const cJSON *object, struct workload *workload) {
    struct meta meta = decode_meta(object);
    *workload = (struct workload){kind, meta.namespace, meta.name, .stored = *meta.uid};
    workload->suspended = kind && (json_true(object, "spec.suspend") || workload_has_ended(object));
}

bool workload_decode(const cJSON *object, struct arena *arena, struct workload *workload) {
    const struct workload_kind *kind = workload_kind_named(json_text(object, "kind"));
    workload_begin(kind && workload_kind_is(kind, object) ? kind : NULL, object, workload);
    if (!workload->kind)
        return true;
    workload->kind->read(workload, object, arena);
    if (!workload->group_count && !workload->suspended)
        workload_note_flaw(workload, "it has no pod template");
    workload->user = decode_user(object, arena);
    return !arena->failed;
}

/* 1 and "1" are the same quantity. The depth is that of parsed JSON, which is limited. */
bool workload_spec_within(const cJSON *part, const cJSON *whole) { // NOLINT(misc-no-recursion)
    int64_t ours = 0, theirs = 0;
    if (!part || cJSON_IsNull(part))
        return true;
    if (!cJSON_IsObject(part) && !cJSON_IsArray(part))
        return cJSON_Compare(part, whole, true) || (decode_quantity(part, ROUND_UP, &ours, NULL) &&
                                                    decode_quantity(whole, ROUND_UP, &theirs, NULL) && ours == theirs);
    if (cJSON_IsArray(part) ? json_count(part) != json_count(whole) : json_count(part) > MAX_COMPARED_KEYS)
        return false;
    const cJSON *item, *other = whole ? whole->child : NULL;
    cJSON_ArrayForEach (item, part) {
        if (!workload_spec_within(item, cJSON_IsObject(part) ? json_get(whole, item->string) : other))
            return false;
        other = other ? other->next : NULL;
    }
    return true;
}

bool workload_keeps_pods(const struct workload *now, const struct workload *old) {
    bool keeps = now->group_count == old->group_count;
    for (size_t i = 0; keeps && i < now->group_count; i++) {
        const cJSON *ours = now->vmi ? now->vmi : now->groups[i].pod,
                    *theirs = old->vmi ? old->vmi : old->groups[i].pod;
        keeps = workload_spec_within(ours, theirs) && (!now->stored || workload_spec_within(theirs, ours));
    }
    return keeps;
}

bool workload_is_midway(const cJSON *deployment) {
    return json_integer(deployment, "status.replicas", 0) > json_integer(deployment, "status.updatedReplicas", 0) ||
           json_integer(deployment, "status.observedGeneration", INT64_MAX) < decode_meta(deployment).generation;
}

/* The controller adds one label to a Deployment's template. */
bool workload_returns_to(const struct workload *deployment, const cJSON *replica_set) {
    const cJSON *ours = deployment->groups->pod, *theirs = json_map(replica_set, "spec.template");
    const cJSON *owner = decode_owner(replica_set);
    return json_integer(replica_set, "spec.replicas", 1) && str_eq(json_text(owner, "kind"), deployment->kind->name) &&
           str_eq(json_text(owner, "name"), deployment->name) &&
           json_count(json_map(theirs, "metadata.labels")) == json_count(json_map(ours, "metadata.labels")) + 1 &&
           workload_spec_within(json_map(theirs, "metadata.annotations"), json_map(ours, "metadata.annotations")) &&
           workload_spec_within(ours, theirs) &&
           (!deployment->stored || workload_spec_within(json_get(theirs, "spec"), json_get(ours, "spec")));
}

bool pod_group_lists_claim(const cJSON *claims, const cJSON *entry) {
    const cJSON *claim;
    cJSON_ArrayForEach (claim, claims)
        if (str_eq(json_text(claim, "name"), json_text(entry, "name")) &&
            str_eq(json_text(claim, "resourceClaimTemplateName"), json_text(entry, "resourceClaimTemplateName")))
            return true;
    return false;
}
