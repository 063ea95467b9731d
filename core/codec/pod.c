#include "codec/pod.h"

#include "base/clock.h"
#include "codec/gate.h"
#include "model/accelerator.h"
#include "model/claim.h"
#include "model/key.h"

/* How KAI's and Run:ai's schedulers are asked for part of a GPU, in place of a resource. */
#define FRACTION_ANNOTATION "gpu-fraction"
#define FRACTION_MEMORY_ANNOTATION "gpu-memory"
#define FRACTION_DEVICES_ANNOTATION "gpu-fraction-num-devices"
#define DEFAULT_SCHEDULER "default-scheduler"

struct reckoning {
    struct arena *arena;
    struct pod *pod;
    bool shares; /* Some container names an amount of memory or cores. */
};

static void note_flaw(struct reckoning *reckoning, const char *name, const char *cause) {
    if (!reckoning->pod->flaw)
        reckoning->pod->flaw = arena_printf(reckoning->arena, "%.320s: %s", name, cause);
}

static struct amount *slot(struct reckoning *reckoning, struct amounts *amounts, const char *name) {
    if (amounts->count < AMOUNTS_MAX || amounts_find(*amounts, name))
        return amounts_slot(amounts, name, reckoning->arena);
    note_flaw(reckoning, name, "the pod asks for more than 256 kinds of device");
    return NULL;
}

/* Adds the devices of a resource list to `sum`, but for those that `unless` has. */
static void add_list(struct reckoning *reckoning, const cJSON *list, const cJSON *unless, struct amounts *sum) {
    const cJSON *item;
    size_t devices = 0;
    cJSON_ArrayForEach (item, list) {
        if (!resource_is_device(item->string))
            continue;
        if (++devices > AMOUNTS_MAX) {
            note_flaw(reckoning, item->string, "the pod asks for more than 256 kinds of device");
            return;
        }
        int64_t milli = 0;
        struct error err;
        if (json_get(unless, item->string))
            continue;
        if (!decode_quantity(item, ROUND_UP, &milli, &err)) {
            note_flaw(reckoning, item->string, err.text);
            milli = INT64_MAX;
        }
        struct amount *amount = milli ? slot(reckoning, sum, item->string) : NULL;
        if (amount)
            amount->milli = quantity_add(amount->milli, milli);
    }
}

static void set(struct reckoning *reckoning, struct amounts *amounts, const char *name, int64_t milli) {
    struct amount *amount = name && (milli || amounts_find(*amounts, name)) ? slot(reckoning, amounts, name) : NULL;
    if (amount)
        amount->milli = milli;
}

/* Turns what a container asks of each device into what it gets of all, with HAMi's defaults: one device, all of its
 * memory, and with that all of its cores. */
static void multiply_shares(struct reckoning *reckoning, struct amounts *own) {
    const int64_t all = (int64_t)100 * MILLI;
    for (size_t i = 0; i < own->count; i++) {
        const struct sharing *sharing = sharing_of(own->items[i].name);
        if (sharing && !amounts_find(*own, sharing->devices))
            set(reckoning, own, sharing->devices, MILLI);
        if (!sharing || !str_eq(own->items[i].name, sharing->devices))
            continue;
        int64_t devices = own->items[i].milli, memory = amounts_get(*own, sharing->memory);
        int64_t percent = amounts_get(*own, sharing->percentage), cores = amounts_get(*own, sharing->cores);
        percent = memory ? 0 : percent ? min64(percent, all) : all;
        set(reckoning, own, sharing->memory, quantity_multiply(devices, memory));
        set(reckoning, own, sharing->percentage, quantity_multiply(devices, percent));
        set(reckoning, own, sharing->cores, quantity_multiply(devices, !cores && percent == all ? all : cores));
    }
}

/* A missing request takes the limit. */
static void add_container(struct reckoning *reckoning, const cJSON *container, struct amounts *sum) {
    const cJSON *resources = json_get(container, "resources"), *requests = json_map(resources, "requests");
    struct amounts own = {0};
    add_list(reckoning, requests, NULL, reckoning->shares ? &own : sum);
    add_list(reckoning, json_map(resources, "limits"), requests, reckoning->shares ? &own : sum);
    multiply_shares(reckoning, &own);
    for (const struct amount *each = own.items; each != own.items + own.count; each++)
        set(reckoning, sum, each->name, quantity_add(amounts_get(*sum, each->name), each->milli));
}

/* Each of `more`, on top of what `base` has of it, is the least that `peak` must be. */
static void raise_peak(struct reckoning *reckoning, struct amounts *peak, struct amounts more, struct amounts base) {
    for (size_t i = 0; i < more.count; i++) {
        struct amount *amount = slot(reckoning, peak, more.items[i].name);
        if (amount)
            amount->milli = max64(amount->milli, quantity_add(more.items[i].milli, amounts_get(base, amount->name)));
    }
}

static bool is_sidecar(const cJSON *init_container) {
    return str_eq(json_text(init_container, "restartPolicy"), "Always");
}

static void reckon(struct reckoning *reckoning, const cJSON *spec) {
    struct amounts *peak = &reckoning->pod->facts.amounts, running = {0};
    const cJSON *container;
    cJSON_ArrayForEach (container, json_list(spec, "initContainers")) {
        struct amounts own = {0};
        add_container(reckoning, container, is_sidecar(container) ? &running : &own);
        raise_peak(reckoning, peak, own, running);
    }
    cJSON_ArrayForEach (container, json_list(spec, "containers"))
        add_container(reckoning, container, &running);
    raise_peak(reckoning, peak, running, (struct amounts){0});
    add_list(reckoning, json_map(spec, "overhead"), NULL, peak);
}

static bool names_shares(struct amounts amounts) {
    for (size_t i = 0; i < amounts.count; i++) {
        const struct sharing *sharing = sharing_of(amounts.items[i].name);
        if (sharing && !str_eq(sharing->devices, amounts.items[i].name))
            return true;
    }
    return false;
}

bool pod_asks_for_fraction(const cJSON *object) {
    return decode_annotation(object, FRACTION_ANNOTATION) || decode_annotation(object, FRACTION_MEMORY_ANNOTATION);
}

static int64_t read_annotation(const cJSON *object, const char *key) {
    int64_t milli = 0;
    quantity_parse(str_or(decode_annotation(object, key), "0"), ROUND_UP, &milli, NULL);
    return milli;
}

/* KAI refuses a value that it cannot read, and both annotations or a whole GPU together. Should it not, each part is
 * charged as a whole GPU. But on an ordinary GPU pod, an annotation with so plain a name is only someone's note. */
static void add_fraction(struct reckoning *reckoning, const cJSON *object) {
    struct facts *facts = &reckoning->pod->facts;
    int64_t whole = amounts_get(facts->amounts, NVIDIA_GPU), part = 0;
    if (whole && str_eq(str_or(json_text(object, "spec.schedulerName"), DEFAULT_SCHEDULER), DEFAULT_SCHEDULER))
        return;
    int64_t devices = max64(MILLI, read_annotation(object, FRACTION_DEVICES_ANNOTATION));
    if (!decode_annotation(object, FRACTION_MEMORY_ANNOTATION))
        part = min64(MILLI, read_annotation(object, FRACTION_ANNOTATION));
    else if (!whole && !decode_annotation(object, FRACTION_ANNOTATION))
        facts->fraction_memory = read_annotation(object, FRACTION_MEMORY_ANNOTATION);
    facts->fraction = !whole;
    set(reckoning, &facts->amounts, NVIDIA_GPU, quantity_add(whole, quantity_multiply(devices, part ? part : MILLI)));
}

const char *pod_changed_fraction(const cJSON *object, const cJSON *old) {
    static const char *const keys[] = {FRACTION_ANNOTATION, FRACTION_MEMORY_ANNOTATION, FRACTION_DEVICES_ANNOTATION};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!str_eq(decode_annotation(object, keys[i]), decode_annotation(old, keys[i])))
            return keys[i];
    return NULL;
}

static int64_t placed_ms(const cJSON *object) {
    const cJSON *status = json_get(object, "status"), *scheduled = decode_condition(status, "PodScheduled");
    int64_t at = str_eq(json_text(scheduled, "status"), "True") ? decode_time(scheduled, "lastTransitionTime") : 0;
    return at ? at : decode_time(status, "startTime");
}

static void decode_end(const cJSON *object, struct pod *pod) {
    static const char *const lists[] = {"status.containerStatuses", "status.initContainerStatuses"};
    int64_t first = NEVER;
    const cJSON *container;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        cJSON_ArrayForEach (container, json_list(object, lists[i])) {
            int64_t at = decode_time(container, "state.terminated.finishedAt");
            first = min64(first, at);
            pod->ended_ms = max64(pod->ended_ms, at);
        }
    }
    pod->all_ended = first > 0 && pod->ended_ms > 0;
}

bool pod_is_overconstrained(const cJSON *object) {
    static const char *const lists[] = {"matchExpressions", "matchFields"};
    const cJSON *spec = json_get(object, "spec"), *term, *requirement;
    size_t rules = json_count(json_map(spec, "nodeSelector")) + json_count(json_list(spec, "tolerations")), values = 0;
    cJSON_ArrayForEach (term, json_list(spec, POD_NODE_TERMS)) {
        rules++;
        for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
            cJSON_ArrayForEach (requirement, json_list(term, lists[i])) {
                rules++;
                values += json_count(json_list(requirement, "values"));
            }
        }
    }
    return rules > POD_MAX_NODE_RULES || values > POD_MAX_NODE_VALUES;
}

/* At most a second more than is quick. */
static int64_t seconds_to_stop(const cJSON *container, int64_t grace) {
    if (json_map(container, "lifecycle.postStart"))
        return POD_QUICK_STOP_S + 1;
    grace = max64(grace, json_integer(container, "livenessProbe.terminationGracePeriodSeconds", 0));
    grace = max64(grace, json_integer(container, "startupProbe.terminationGracePeriodSeconds", 0));
    return max64(0, min64(grace, POD_QUICK_STOP_S + 1));
}

bool pod_is_slow_to_stop(const cJSON *object) {
    int64_t grace = json_integer(object, "spec.terminationGracePeriodSeconds", 0), seconds = 0;
    const cJSON *container;
    cJSON_ArrayForEach (container, json_list(object, "spec.initContainers"))
        seconds += is_sidecar(container) ? seconds_to_stop(container, grace) : 0;
    cJSON_ArrayForEach (container, json_list(object, "spec.containers"))
        seconds += seconds_to_stop(container, grace);
    return seconds > POD_QUICK_STOP_S;
}

bool pod_is_finished(const cJSON *object) {
    const char *phase = json_text(object, "status.phase");
    return str_eq(phase, "Succeeded") || str_eq(phase, "Failed");
}

bool pod_is_gated(const cJSON *object) {
    return json_count(json_list(object, "spec.schedulingGates")) > 0;
}

static int32_t seconds_at(const cJSON *object, const char *path) {
    return (int32_t)max64(0, min64(json_integer(object, path, 0), INT32_MAX));
}

int32_t pod_deadline_s(const cJSON *object) {
    return seconds_at(object, "spec.activeDeadlineSeconds");
}

void pod_put_claim_names(const cJSON *object, struct buf *out) {
    static const char *const lists[] = {"spec.resourceClaims", "status.resourceClaimStatuses"};
    const cJSON *entry;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        cJSON_ArrayForEach (entry, json_list(object, lists[i])) {
            const char *name = json_text(entry, "resourceClaimName");
            if (name && *name) {
                buf_puts(out, name);
                buf_putc(out, '\0');
            }
        }
    }
}

bool pod_decode(const cJSON *object, struct arena *arena, struct pod *pod) {
    *pod = (struct pod){0};
    const cJSON *spec = json_get(object, "spec");
    struct reckoning reckoning = {arena, pod, false};
    reckon(&reckoning, spec);
    reckoning.shares = names_shares(pod->facts.amounts);
    if (reckoning.shares) {
        pod->facts.amounts = (struct amounts){0};
        reckon(&reckoning, spec);
    }
    if (pod_asks_for_fraction(object))
        add_fraction(&reckoning, object);
    pod->queued = gate_index(object, BUDGET_GATE) >= 0 || decode_annotation(object, ROOM_ANNOTATION);
    pod->matters = pod->facts.amounts.count || pod->queued || str_eq(decode_label(object, REFERENCE_LABEL), "true");
    pod->runs_on_claims =
        json_list(spec, "resourceClaims") && *str_or(json_text(spec, "nodeName"), "") && !pod_is_finished(object);
    if (!pod->matters && !pod->runs_on_claims)
        return !arena->failed;
    const cJSON *owner = decode_vmi_owner(object);
    if (json_true(owner, "controller")) {
        pod->facts.vmi = json_text(owner, "uid");
        pod->facts.vmi_name = json_text(owner, "name");
    }
    pod->mirror = decode_annotation(object, "kubernetes.io/config.mirror") != NULL; /* No eviction stops it. */
    pod->facts.preemptible = pod->mirror ? CHOICE_NO : decode_preemptible(object);
    pod->facts.user = decode_user(object, arena);
    pod->priority = (int32_t)max64(INT32_MIN, min64(json_integer(spec, "priority", 0), INT32_MAX));
    pod->facts.node = decode_text(spec, "nodeName", NULL, arena);
    pod->facts.through_dra = pod->facts.node && json_map(object, "status.extendedResourceClaimStatus");
    pod->facts.affinity = decode_affinity(spec, arena);
    pod->deadline_s = pod_deadline_s(object);
    pod->grace_s = seconds_at(spec, "terminationGracePeriodSeconds");
    pod->gated = pod_is_gated(object);
    pod->finished = pod_is_finished(object);
    int64_t deleted_ms = decode_time(object, "metadata.deletionTimestamp");
    int64_t grace = seconds_at(object, "metadata.deletionGracePeriodSeconds");
    pod->overdue_ms = deleted_ms ? deleted_ms + grace * SECOND_MS : 0;
    pod->awaits_kubelet = deleted_ms && grace;
    pod->placed_ms = pod->facts.node ? placed_ms(object) : 0;
    if (pod->finished)
        decode_end(object, pod);
    else
        pod->ended_ms = pod->overdue_ms;
    return !arena->failed;
}

bool pod_is_charged(const struct pod *pod) {
    return !pod->gated && !pod->finished;
}

bool pod_is_disrupted(const cJSON *object) {
    return str_eq(json_text(decode_condition(json_get(object, "status"), "DisruptionTarget"), "status"), "True");
}

bool pod_is_unschedulable(const cJSON *object) {
    return str_eq(json_text(decode_condition(json_get(object, "status"), "PodScheduled"), "reason"), "Unschedulable");
}

enum choice decode_preemptible(const cJSON *object) {
    const char *label = decode_label(object, PREEMPTIBLE_LABEL);
    return !label ? CHOICE_UNSET : str_eq(label, "true") ? CHOICE_YES : CHOICE_NO;
}
