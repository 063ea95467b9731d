#include "codec/pod.h"

#include "base/clock.h"
#include "model/claim.h"
#include "model/key.h"

struct reckoning {
    struct arena *arena;
    struct pod *pod;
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

/* A missing request takes the limit. */
static void add_container(struct reckoning *reckoning, const cJSON *container, struct amounts *sum) {
    const cJSON *resources = json_get(container, "resources"), *requests = json_map(resources, "requests");
    add_list(reckoning, requests, NULL, sum);
    add_list(reckoning, json_map(resources, "limits"), requests, sum);
}

/* Each of `more`, on top of what `base` has of it, is the least that `peak` must be. */
static void raise_peak(struct reckoning *reckoning, struct amounts *peak, struct amounts more, struct amounts base) {
    for (size_t i = 0; i < more.count; i++) {
        struct amount *amount = slot(reckoning, peak, more.items[i].name);
        if (amount)
            amount->milli = max64(amount->milli, quantity_add(more.items[i].milli, amounts_get(base, amount->name)));
    }
}

static void reckon(struct reckoning *reckoning, const cJSON *spec) {
    struct amounts *peak = &reckoning->pod->facts.amounts, running = {0};
    const cJSON *container;
    cJSON_ArrayForEach (container, json_list(spec, "initContainers")) {
        struct amounts own = {0};
        bool sidecar = str_eq(json_text(container, "restartPolicy"), "Always");
        add_container(reckoning, container, sidecar ? &running : &own);
        raise_peak(reckoning, peak, own, running);
    }
    cJSON_ArrayForEach (container, json_list(spec, "containers"))
        add_container(reckoning, container, &running);
    raise_peak(reckoning, peak, running, (struct amounts){0});
    add_list(reckoning, json_map(spec, "overhead"), NULL, peak);
}

static int64_t placed_ms(const cJSON *object) {
    const cJSON *status = json_get(object, "status"), *scheduled = decode_condition(status, "PodScheduled");
    int64_t at = str_eq(json_text(scheduled, "status"), "True") ? decode_time(scheduled, "lastTransitionTime") : 0;
    return at ? at : decode_time(status, "startTime");
}

static int64_t finished_ms(const cJSON *object) {
    static const char *const lists[] = {"status.containerStatuses", "status.initContainerStatuses"};
    int64_t last = 0;
    const cJSON *container;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        cJSON_ArrayForEach (container, json_list(object, lists[i]))
            last = max64(last, decode_time(container, "state.terminated.finishedAt"));
    return last;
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

bool pod_is_gated(const cJSON *object) {
    return json_count(json_list(object, "spec.schedulingGates")) > 0;
}

bool pod_decode(const cJSON *object, struct arena *arena, struct pod *pod) {
    *pod = (struct pod){0};
    const cJSON *spec = json_get(object, "spec");
    reckon(&(struct reckoning){arena, pod}, spec);
    pod->matters = pod->facts.amounts.count || str_eq(decode_label(object, REFERENCE_LABEL), "true");
    if (!pod->matters)
        return !arena->failed;
    const cJSON *owner = decode_vmi_owner(object);
    if (json_true(owner, "controller")) {
        pod->facts.vmi = json_text(owner, "uid");
        pod->facts.vmi_name = json_text(owner, "name");
    }
    pod->facts.node = decode_text(spec, "nodeName", NULL, arena);
    pod->facts.through_dra = pod->facts.node && json_map(object, "status.extendedResourceClaimStatus");
    pod->facts.affinity = decode_affinity(spec, arena);
    pod->gated = pod_is_gated(object);
    const char *phase = json_text(object, "status.phase");
    pod->finished = str_eq(phase, "Succeeded") || str_eq(phase, "Failed");
    int64_t deleted_ms = decode_time(object, "metadata.deletionTimestamp");
    int64_t grace = max64(0, min64(json_integer(object, "metadata.deletionGracePeriodSeconds", 0), INT32_MAX));
    pod->overdue_ms = deleted_ms ? deleted_ms + grace * SECOND_MS : 0;
    pod->placed_ms = pod->facts.node ? placed_ms(object) : 0;
    pod->ended_ms = pod->finished ? finished_ms(object) : pod->overdue_ms;
    return !arena->failed;
}

bool pod_is_charged(const struct pod *pod, int64_t unix_ms) {
    return !pod->gated && !pod->finished && (!pod->overdue_ms || unix_ms <= pod->overdue_ms);
}
