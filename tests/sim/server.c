/* What the API server does with a replica's call, at the moment when etcd serves it. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/sim/sim.h"

#define STATUS(reason) "{\"kind\":\"Status\",\"message\":\"" reason "\"}"

static int64_t number_in(const char *text) {
    return text ? strtoll(text, NULL, 10) : 0;
}

static const char *parameter(const struct call *call, const char *name) {
    const char *found = strstr(call->query, name);
    return found ? found + strlen(name) : NULL;
}

void server_route(struct call *call) {
    char *rest = arena_strdup(&sim.arena, call->request.path + 1), *query = strchr(rest, '?');
    if (query)
        *query++ = '\0';
    const char *group = str_eq(strsep(&rest, "/"), "apis") ? strsep(&rest, "/") : "", *version = strsep(&rest, "/");
    const char *resource = strsep(&rest, "/");
    if (rest && str_eq(resource, "namespaces")) {
        call->team = team_named(strsep(&rest, "/"));
        resource = strsep(&rest, "/");
    }
    call->kind = kind_of_resource(resource);
    if (call->kind == KIND_COUNT && !str_eq(resource, resource_of(KIND_LEDGER)))
        fail("api", "the model does not serve %s", call->request.path);
    call->name = strsep(&rest, "/");
    call->query = query;
    call->of_status = str_eq(rest, "status");
    call->evicts = str_eq(rest, "eviction");
    call->served = str_eq(group, "resource.k8s.io") ? str_eq(version, sim.dra_version)
                                                    : !(sim.lacks_kubevirt && str_eq(group, "kubevirt.io"));
    call->served &= call->kind != KIND_BALANCE; /* No decision reads one. */
    if (call->request.body)
        call->body = json_parse(&sim.arena, call->request.body, call->request.length, NULL);
    call->precondition = number_in(json_text(call->body, "metadata.resourceVersion"));
}

/* A token is the list's version and the index of the next slot. A page may be shorter than the limit. */
static void list(struct call *call) {
    const char *token = parameter(call, "continue=");
    int64_t rv = token ? number_in(token) : sim.revision, skip = token ? number_in(strchr(token, '.') + 1) : 0;
    if (token && (rv < sim.compacted || strikes(EVENT_TOKEN_EXPIRED, 6))) {
        call_answer(call, 410, STATUS("the continue parameter is too old"));
        return;
    }
    if (parameter(call, "resourceVersion=0"))
        rv = max64(1, rv - draw(0, 40));
    int64_t room = min64(number_in(parameter(call, "limit=")), sim.enabled[EVENT_TOKEN_EXPIRED] ? draw(1, 4) : NEVER);
    const struct slot *slot = sim.slots[call->kind];
    int64_t index = 0;
    buf_clear(&sim.text);
    buf_puts(&sim.text, "{\"items\":[");
    for (; slot && room; slot = slot->next, index++) {
        struct object *object = index >= skip ? object_at(slot, rv) : NULL;
        if (!object)
            continue;
        json_put_comma(&sim.text);
        buf_puts(&sim.text, object_json(object));
        room--;
    }
    buf_printf(&sim.text, "],\"metadata\":{\"resourceVersion\":\"%" PRId64 "\"", rv);
    if (slot)
        buf_printf(&sim.text, ",\"continue\":\"%" PRId64 ".%" PRId64 "\"", rv, index);
    buf_puts(&sim.text, "}}");
    if (!slot && !str_eq(call->query, "limit=1") && sim.slots[call->kind])
        TRACE("%s lists %s at %" PRId64, call->process->name, resource_of(call->kind), rv);
    call_answer(call, 200, arena_strdup(&sim.arena, buf_text(&sim.text)));
}

static void watch(struct call *call) {
    call->position = number_in(parameter(call, "resourceVersion="));
    call->ends_at_ms = sim.now.ms + number_in(parameter(call, "timeoutSeconds=")) * SECOND_MS;
    call->ends_at_ms -= call->ends_at_ms % (15 * SECOND_MS); /* A server may end it early, and together is cheaper. */
    call_answer(call, 200, "");
}

/* A ConfigMap's data, as JSON. */
static const char *data_of(const struct call *call) {
    buf_clear(&sim.text);
    json_put_tree(&sim.text, json_get(call->body, "data"));
    return arena_strdup(&sim.arena, buf_text(&sim.text));
}

static void create(struct call *call) {
    if (call->kind == KIND_USAGE) { /* Hours are no part of the model. */
        call_answer(call, 403, STATUS("forbidden"));
        return;
    }
    struct slot *slot = slot_get(call->kind, call->team, json_text(call->body, "metadata.name"));
    if (object_now(slot)) {
        call_answer(call, 409, STATUS("already exists"));
        return;
    }
    struct object object = object_new(slot);
    object.data = call->kind == KIND_LEDGER ? json_text(call->body, "data") : data_of(call);
    call_answer(call, 201, object_json(store_put(object)));
}

static struct object *put_ledger(const struct call *call, struct object *old) {
    struct object ledger = *old;
    ledger.data = json_text(call->body, "data");
    ledger.page = call->page;
    if (str_eq(ledger.data, old->data))
        return old;
    struct object *new = store_change(ledger);
    check_ledger_stored(call, old, new);
    return new;
}

static struct object *put_status(const struct call *call, struct object *old) {
    const cJSON *status = json_get(call->body, "status");
    struct object object = *old;
    buf_clear(&sim.text);
    json_put_tree(&sim.text, status);
    object.status = arena_strdup(&sim.arena, buf_text(&sim.text));
    if (str_eq(object.status, old->status))
        return old;
    if (call->kind == KIND_BUDGET && json_integer(status, "observedGeneration", 0) == old->generation)
        sim.in_force[KIND_BUDGET] = max64(sim.in_force[KIND_BUDGET], old->changed_at);
    if (!kind_is_claim(call->kind))
        return store_put(object);
    object.charged = !str_eq(json_text(status, "phase"), "Pending");
    object.placed = object.charged && !str_eq(json_text(status, "phase"), "Lost");
    object.node = number_of(json_text(status, "nodeName"));
    object.vmi = number_of(json_text(status, "attachedTo.uid"));
    struct object *new = store_put(object);
    check_claim_stored(call, old, new);
    return new;
}

/* The binder patches finalizers, and fences. */
static struct object *patch_metadata(const struct call *call, const struct object *old) {
    const cJSON *finalizers = json_list(call->body, "metadata.finalizers");
    struct object object = *old;
    if (finalizers)
        object.finalizer = finalizers->child != NULL;
    else
        note(EVENT_FENCED);
    object.deleted = object.deleting && !object.finalizer;
    return store_put(object);
}

/* The patch begins with its precondition, and ends with the node. It goes through admission like any update. */
static void release_launcher(struct call *call, struct object *old) {
    const char *pin = strstr(call->request.body, "[\"n");
    if (number_in(json_text(call->body->child, "value")) != old->rv) {
        call_answer(call, 409, STATUS("the object has been modified"));
        return;
    }
    struct object pod = *old;
    pod.gated = false;
    pod.pin = number_of(pin ? pin + 2 : NULL);
    call->stage = CALL_ADMITTING;
    request_start(pod, old)->call = call;
}

/* A release, a fence, the giving up of room, or a status. The webhook leaves out these writes of the operator's. */
static struct object *patch_pod(const struct call *call, const struct object *old) {
    const cJSON *annotations = json_map(call->body, "metadata.annotations"),
                *room = json_get(annotations, "bursar.dev/room");
    struct object pod = *old;
    if (json_get(annotations, "bursar.dev/fence"))
        note(EVENT_POD_FENCED);
    if (room) {
        pod.job.annotation = cJSON_GetStringValue(room);
        pod.job.record = record_read(pod.job.annotation);
    }
    if (json_at(call->body, "spec.schedulingGates"))
        pod.gated = pod.job.gated = false;
    if (call->of_status && str_eq(json_text(call->body, "status.phase"), "Failed"))
        pod.finished = pod.job.failed = true;
    pod.end.marked |= call->of_status && strstr(call->request.body, "DisruptionTarget");
    struct object *new = store_put(pod);
    check_patch_stored(call, old, new);
    return new;
}

static bool meets_preconditions(const struct call *call, const struct object *object) {
    const cJSON *wanted = json_at(call->body, call->evicts ? "deleteOptions.preconditions" : "preconditions");
    int uid = number_of(str_or(json_text(call->body, "metadata.uid"), json_text(wanted, "uid")));
    int64_t rv = max64(call->precondition, number_in(json_text(wanted, "resourceVersion")));
    return (!uid || uid == object->uid) && (!rv || rv == object->rv);
}

static void note_conflict(const struct call *call) {
    if (call->bind)
        note(EVENT_BIND_DEFEATED);
    if (call->kind != KIND_LEDGER)
        return;
    note(EVENT_CONFLICT);
    enum { MOST_LOSSES = 12 }; /* A winner yields after 8 writes. */
    if (sim.contest && ++call->process->losses > MOST_LOSSES)
        fail("turns", "%s has lost %d writes in a row", call->process->name, call->process->losses);
}

static void serve_object(struct call *call) {
    const char *method = call->request.method;
    struct object *object = object_now(slot_find(call->kind, call->team, call->name));
    if (str_eq(method, "GET") && (call->kind == KIND_POD || call->kind == KIND_RESOURCE_CLAIM))
        note(EVENT_EXPIRY_READ);
    if (!object) {
        call_answer(call, 404, STATUS("not found"));
    } else if (str_eq(method, "GET")) {
        call_answer(call, 200, object_json(object));
    } else if (!meets_preconditions(call, object)) {
        note_conflict(call);
        call_answer(call, 409, STATUS("the object has been modified"));
    } else if (sim.lends && call->kind == KIND_POD && (call->evicts || str_eq(method, "DELETE"))) {
        borrowers_serve(call, object);
    } else if (str_eq(method, "DELETE") && (call->kind == KIND_POD || call->kind == KIND_VMI)) {
        actions_stop_vm(call->team);
        call_answer(call, 200, "{}");
    } else if (str_eq(method, "PATCH") && cJSON_IsArray(call->body)) {
        release_launcher(call, object);
    } else if (str_eq(method, "PATCH") && call->kind == KIND_POD) {
        call_answer(call, 200, object_json(patch_pod(call, object)));
    } else if (str_eq(method, "PATCH")) {
        call_answer(call, 200, object_json(patch_metadata(call, object)));
    } else if (call->of_status || call->kind == KIND_LEDGER) {
        call_answer(call, 200, object_json((call->of_status ? put_status : put_ledger)(call, object)));
    } else if (call->kind == KIND_CONFIGMAP) {
        struct object map = *object;
        map.data = data_of(call);
        call_answer(call, 200, object_json(store_put(map)));
    } else {
        fail("api", "the model does not serve %s %s", method, call->request.path);
    }
}

void server_apply(struct call *call) {
    if (!call->served)
        call_answer(call, 404, "404 page not found");
    else if (str_eq(call->request.method, "POST") && !call->evicts)
        create(call);
    else if (call->name)
        serve_object(call);
    else
        (parameter(call, "watch=true") ? watch : list)(call);
}
