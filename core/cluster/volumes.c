#include "cluster/volumes.h"

#include "base/log.h"
#include "cluster/client.h"
#include "cluster/private.h"

enum { FRESH_MS = 30 * SECOND_MS, TURN_KEPT_MS = SECOND_MS };

struct volumes {
    struct arena arena;
    struct vmi_group *group; /* NULL once it has let go; the last answer then frees this. */
    uint64_t pod;
    int64_t read_at_ms;
    size_t unanswered;
    bool failed;
    struct affinity *affinities;
    size_t count;
};

void volumes_free(struct volumes *volumes) {
    if (volumes && volumes->unanswered)
        volumes->group = NULL;
    else if (volumes)
        arena_free(&volumes->arena);
}

bool volumes_allow(const struct volumes *volumes, const struct node *node) {
    for (size_t i = 0; volumes && i < volumes->count; i++)
        if (!affinity_matches(&volumes->affinities[i], node->name, node->labels))
            return false;
    return true;
}

static void on_read(void *caller, const struct call_request *request, const struct call_result *result);

static void read_object(struct cluster *cluster, struct volumes *volumes, const char *namespace, const char *name) {
    bool sent = client_send(
        cluster, &(struct call_request){"GET", .resource = namespace ? "persistentvolumeclaims" : "persistentvolumes",
                                        .namespace = namespace, .name = name, .done = on_read, .caller = cluster,
                                        .context = volumes});
    cluster->volume_reads += sent;
    volumes->unanswered += sent;
    volumes->failed |= !sent;
}

static void on_read(void *caller, const struct call_request *request, const struct call_result *result) {
    struct cluster *cluster = caller;
    cluster->volume_reads--;
    struct volumes *volumes = request->context;
    volumes->unanswered--;
    if (!volumes->group) {
        volumes_free(volumes);
        return;
    }
    const char *bound_to = request->namespace ? json_text(result->object, "spec.volumeName") : NULL;
    const cJSON *terms = json_list(result->object, "spec.nodeAffinity.required.nodeSelectorTerms");
    if (bound_to && *bound_to) {
        read_object(cluster, volumes, NULL, bound_to);
    } else if (terms) {
        volumes->affinities[volumes->count++] = decode_terms(terms, &volumes->arena);
    } else if (!result->object && result->status != 404) {
        volumes->failed = true;
        log_warn("a volume cannot be read", "name", request->name, "error", result->error);
    }
    volumes->failed |= volumes->arena.failed;
    if (!volumes->unanswered)
        tasks_mark(&cluster->tasks, &volumes->group->task);
}

static void read_all(struct cluster *cluster, struct vmi_group *group, const struct account *pod) {
    struct strings claims = pod->object->launcher->volume_claims;
    struct arena arena = {0};
    struct volumes *volumes = ARENA_NEW(&arena, struct volumes, 1);
    struct affinity *affinities = ARENA_NEW(&arena, struct affinity, claims.count);
    volumes_free(group->next_volumes);
    group->next_volumes = arena.failed ? NULL : volumes;
    if (!group->next_volumes) {
        arena_free(&arena);
        return;
    }
    *volumes = (struct volumes){arena, group, uid_hash(pod->object->uid), cluster->now.ms, .affinities = affinities};
    for (size_t i = 0; i < claims.count; i++)
        read_object(cluster, volumes, group->tenant->name, claims.items[i]);
}

static void keep_answer(struct vmi_group *group, uint64_t pod) {
    struct volumes *next = group->next_volumes;
    bool whole = next && !next->unanswered && !next->failed;
    if (whole || (group->volumes && group->volumes->pod != pod)) {
        volumes_free(group->volumes);
        group->volumes = whole ? next : NULL;
    }
    if (whole)
        group->next_volumes = NULL;
}

static int64_t due_at(const struct vmi_group *group, uint64_t pod) {
    if (group->next_volumes)
        return group->next_volumes->unanswered ? NEVER : group->next_volumes->read_at_ms + RETRY_WRITE_MS;
    return group->volumes && group->volumes->pod == pod ? group->volumes->read_at_ms + FRESH_MS : 0;
}

enum volumes_state volumes_look(struct cluster *cluster, struct vmi_group *group, const struct account *pod) {
    uint64_t uid = uid_hash(pod->object->uid);
    keep_answer(group, uid);
    bool failed = group->next_volumes && group->next_volumes->failed;
    if (cluster->now.ms >= due_at(group, uid)) {
        if (!group->volumes && !failed)
            cluster->turns_wait_until_ms = cluster->now.ms + TURN_KEPT_MS;
        read_all(cluster, group, pod);
    }
    keep_answer(group, uid);
    if (pod->object->launcher->volume_claims.count && due_at(group, uid) != NEVER)
        tasks_mark_at(&cluster->tasks, &group->task, max64(due_at(group, uid), cluster->now.ms + RETRY_WRITE_MS));
    return group->volumes ? VOLUMES_KNOWN : failed ? VOLUMES_UNREADABLE : VOLUMES_BEING_READ;
}

int64_t volumes_awaited_until(const struct cluster *cluster) {
    return cluster->volume_reads ? cluster->turns_wait_until_ms : 0;
}
