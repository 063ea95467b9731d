#include "engine/volumes.h"

#include "base/log.h"
#include "engine/calls.h"

struct volumes {
    struct arena arena;
    uint64_t pod;
    int64_t read_at_ms;
    size_t unanswered;
    bool failed;
    struct affinity *affinities;
    size_t count;
};

void volumes_free(struct volumes *volumes) {
    if (volumes)
        arena_free(&volumes->arena);
}

bool volumes_allow(const struct volumes *volumes, const struct node *node) {
    for (size_t i = 0; volumes && i < volumes->count; i++)
        if (!affinity_matches(&volumes->affinities[i], node->name, node->labels))
            return false;
    return true;
}

static void on_read(struct engine *engine, const struct call_request *request, const struct call_result *result);

/* `about` is NAMESPACE/GUEST: the guest may be gone by the answer. */
static void read_object(struct engine *engine, struct volumes *volumes, const char *about, const char *namespace,
                        const char *name) {
    bool sent = calls_send(
        engine, &(struct call_request){"GET", .resource = namespace ? "persistentvolumeclaims" : "persistentvolumes",
                                       .namespace = namespace, .name = name, .done = on_read, .context = volumes,
                                       .about = about});
    volumes->unanswered += sent;
    volumes->failed |= !sent;
}

static void on_read(struct engine *engine, const struct call_request *request, const struct call_result *result) {
    char namespace[LABEL_MAX + 1] = "";
    const char *slash = strchrnul(request->about, '/');
    memcpy(namespace, request->about, (size_t)min64(slash - request->about, LABEL_MAX));
    struct guest *guest = guests_find(tenants_find(engine, namespace), slash + 1);
    struct volumes *volumes = guest ? guest->volumes : NULL;
    if (!volumes || volumes != request->context || !volumes->unanswered)
        return;
    const char *bound_to = request->namespace ? json_text(result->object, "spec.volumeName") : NULL;
    const cJSON *terms = json_list(result->object, "spec.nodeAffinity.required.nodeSelectorTerms");
    if (bound_to && *bound_to) {
        read_object(engine, volumes, request->about, NULL, bound_to);
    } else if (terms) {
        volumes->affinities[volumes->count++] = decode_terms(terms, &volumes->arena);
    } else if (!result->object && result->status != 404) {
        volumes->failed = true;
        log_warn("a volume cannot be read", "name", request->name, "error", result->error);
    }
    volumes->failed |= volumes->arena.failed;
    if (--volumes->unanswered == 0)
        tasks_mark(&engine->tasks, &guest->task);
}

static void read_all(struct engine *engine, struct guest *guest, const struct account *pod) {
    struct strings claims = pod->object->launcher->volume_claims;
    struct arena arena = {0};
    struct volumes *volumes = ARENA_NEW(&arena, struct volumes, 1);
    struct affinity *affinities = ARENA_NEW(&arena, struct affinity, claims.count);
    const char *about = arena_printf(&arena, "%s/%s", guest->tenant->name, guest->name);
    volumes_free(guest->volumes);
    guest->volumes = arena.failed ? NULL : volumes;
    if (!guest->volumes) {
        arena_free(&arena);
        return;
    }
    *volumes = (struct volumes){arena, incarnation_of(pod->object->uid), engine->now.ms, .affinities = affinities};
    for (size_t i = 0; i < claims.count; i++)
        read_object(engine, volumes, about, guest->tenant->name, claims.items[i]);
}

bool volumes_ready(struct engine *engine, struct guest *guest, const struct account *pod) {
    const struct volumes *volumes = guest->volumes;
    if (volumes && volumes->unanswered)
        return false;
    if (!volumes || volumes->pod != incarnation_of(pod->object->uid) ||
        engine->now.ms >= volumes->read_at_ms + (volumes->failed ? RETRY_WRITE_MS : VOLUMES_FRESH_MS))
        read_all(engine, guest, pod);
    volumes = guest->volumes;
    if (!volumes || volumes->failed)
        tasks_mark_at(&engine->tasks, &guest->task, engine->now.ms + RETRY_WRITE_MS);
    return volumes && !volumes->failed && !volumes->unanswered;
}
