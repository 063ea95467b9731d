#include "engine/binder/volumes.h"

#include "base/log.h"
#include "engine/calls.h"

enum { FRESH_MS = 30 * SECOND_MS, TURN_KEPT_MS = SECOND_MS };

struct volumes {
    struct arena arena;
    struct guest *guest; /* NULL once it has let go; the last answer then frees this. */
    uint64_t pod;
    int64_t read_at_ms;
    size_t unanswered;
    bool failed;
    struct affinity *affinities;
    size_t count;
};

void volumes_free(struct volumes *volumes) {
    if (volumes && volumes->unanswered)
        volumes->guest = NULL;
    else if (volumes)
        arena_free(&volumes->arena);
}

bool volumes_allow(const struct volumes *volumes, const struct node *node) {
    for (size_t i = 0; volumes && i < volumes->count; i++)
        if (!affinity_matches(&volumes->affinities[i], node->name, node->labels))
            return false;
    return true;
}

static void on_read(struct engine *engine, const struct call_request *request, const struct call_result *result);

static void read_object(struct engine *engine, struct volumes *volumes, const char *namespace, const char *name) {
    bool sent = calls_send(
        engine, &(struct call_request){"GET", .resource = namespace ? "persistentvolumeclaims" : "persistentvolumes",
                                       .namespace = namespace, .name = name, .done = on_read, .context = volumes});
    engine->volume_reads += sent;
    volumes->unanswered += sent;
    volumes->failed |= !sent;
}

static void on_read(struct engine *engine, const struct call_request *request, const struct call_result *result) {
    engine->volume_reads--;
    struct volumes *volumes = request->context;
    volumes->unanswered--;
    if (!volumes->guest) {
        volumes_free(volumes);
        return;
    }
    const char *bound_to = request->namespace ? json_text(result->object, "spec.volumeName") : NULL;
    const cJSON *terms = json_list(result->object, "spec.nodeAffinity.required.nodeSelectorTerms");
    if (bound_to && *bound_to) {
        read_object(engine, volumes, NULL, bound_to);
    } else if (terms) {
        volumes->affinities[volumes->count++] = decode_terms(terms, &volumes->arena);
    } else if (!result->object && result->status != 404) {
        volumes->failed = true;
        log_warn("a volume cannot be read", "name", request->name, "error", result->error);
    }
    volumes->failed |= volumes->arena.failed;
    if (!volumes->unanswered)
        tasks_mark(&engine->tasks, &volumes->guest->task);
}

static void read_all(struct engine *engine, struct guest *guest, const struct account *pod) {
    struct strings claims = pod->object->launcher->volume_claims;
    struct arena arena = {0};
    struct volumes *volumes = ARENA_NEW(&arena, struct volumes, 1);
    struct affinity *affinities = ARENA_NEW(&arena, struct affinity, claims.count);
    volumes_free(guest->next_volumes);
    guest->next_volumes = arena.failed ? NULL : volumes;
    if (!guest->next_volumes) {
        arena_free(&arena);
        return;
    }
    *volumes =
        (struct volumes){arena, guest, incarnation_of(pod->object->uid), engine->now.ms, .affinities = affinities};
    for (size_t i = 0; i < claims.count; i++)
        read_object(engine, volumes, guest->tenant->name, claims.items[i]);
}

static void keep_answer(struct guest *guest, uint64_t pod) {
    struct volumes *next = guest->next_volumes;
    bool whole = next && !next->unanswered && !next->failed;
    if (whole || (guest->volumes && guest->volumes->pod != pod)) {
        volumes_free(guest->volumes);
        guest->volumes = whole ? next : NULL;
    }
    if (whole)
        guest->next_volumes = NULL;
}

static int64_t due_at(const struct guest *guest, uint64_t pod) {
    if (guest->next_volumes)
        return guest->next_volumes->unanswered ? NEVER : guest->next_volumes->read_at_ms + RETRY_WRITE_MS;
    return guest->volumes && guest->volumes->pod == pod ? guest->volumes->read_at_ms + FRESH_MS : 0;
}

enum volumes_state volumes_look(struct engine *engine, struct guest *guest, const struct account *pod) {
    uint64_t uid = incarnation_of(pod->object->uid);
    keep_answer(guest, uid);
    bool failed = guest->next_volumes && guest->next_volumes->failed;
    if (engine->now.ms >= due_at(guest, uid)) {
        if (!guest->volumes && !failed)
            engine->turns_wait_until_ms = engine->now.ms + TURN_KEPT_MS;
        read_all(engine, guest, pod);
    }
    keep_answer(guest, uid);
    if (pod->object->launcher->volume_claims.count && due_at(guest, uid) != NEVER)
        tasks_mark_at(&engine->tasks, &guest->task, max64(due_at(guest, uid), engine->now.ms + RETRY_WRITE_MS));
    return guest->volumes ? VOLUMES_KNOWN : failed ? VOLUMES_UNREADABLE : VOLUMES_BEING_READ;
}
