#include "engine/offline_leader.h"

#include <stdio.h>

#include "base/json_patch.h"
#include "engine/private.h"

struct kept_pod {
    UT_hash_handle hh;
    struct buf text;
    char path[];
};

struct api_call {
    struct api_request request;
    struct api_call *prev, *next;
};

struct offline_leader {
    struct api api;
    struct offline *offline;
    struct kept_pod *pods;
    struct api_call *calls;
    struct arena arena; /* Of the step under way. */
    struct buf evictions;
    bool evicted; /* Since the time last moved. */
};

static struct api_call *take_request(struct api *api, const struct api_request *request) {
    struct offline_leader *leader = CONTAINER_OF(api, struct offline_leader, api);
    struct api_call *call = ARENA_NEW(&leader->arena, struct api_call, 1);
    if (!call)
        return NULL;
    call->request = *request;
    call->request.path = arena_strdup(&leader->arena, request->path);
    call->request.body = arena_strdup(&leader->arena, request->body);
    if (leader->arena.failed)
        return NULL;
    DL_APPEND(leader->calls, call);
    return call;
}

struct offline_leader *offline_leader_new(struct offline *offline) {
    struct offline_leader *leader = calloc(1, sizeof *leader);
    if (leader)
        *leader = (struct offline_leader){{.send = take_request}, .offline = offline};
    return leader;
}

static void free_pod(struct kept_pod *pod) {
    buf_free(&pod->text);
    free(pod);
}

void offline_leader_free(struct offline_leader *leader) {
    if (!leader)
        return;
    HASH_FREE_ALL(leader->pods, free_pod);
    buf_free(&leader->evictions);
    free(leader);
}

bool offline_leader_see(struct offline_leader *leader, const cJSON *pod, bool removed) {
    char path[sizeof "/api/v1/namespaces//pods/" + 2 * 253];
    snprintf(path, sizeof path, "/api/v1/namespaces/%.253s/pods/%s", decode_meta(pod).namespace, decode_meta(pod).name);
    struct kept_pod *kept = NULL;
    HASH_FIND_STR(leader->pods, path, kept);
    if (kept) {
        HASH_DEL(leader->pods, kept);
        free_pod(kept);
    }
    if (removed || (gate_index(pod, BUDGET_GATE) < 0 && !decode_annotation(pod, ROOM_ANNOTATION)))
        return true;
    HASH_ADD_NEW(leader->pods, path, path, kept);
    if (kept)
        json_put_tree(&kept->text, pod);
    return kept && !kept->text.failed;
}

static bool patch_pod(struct offline_leader *leader, const struct api_request *request) {
    const char *name = strstr(request->path + strlen("/api/v1/namespaces/"), "/pods/");
    struct kept_pod *kept = NULL;
    if (name && request->body)
        HASH_FIND(hh, leader->pods, request->path, (size_t)(strchrnul(name + strlen("/pods/"), '/') - request->path),
                  kept);
    const cJSON *pod = kept ? json_parse_pruned(&leader->arena, buf_text(&kept->text), kept->text.length, NULL) : NULL;
    pod = pod ? json_apply_merge(pod, request->body, &leader->arena) : NULL;
    return pod && offline_put(leader->offline, pod, &(struct error){""});
}

/* The leader tells of each pod that it has evicted, and then of its owner. */
static void note_eviction(void *context, const struct notice *notice, struct instant now) {
    (void)now;
    struct offline_leader *leader = context;
    if (!str_eq(notice->reason, "Evicted") || notice->kind_name)
        return;
    buf_puts(&leader->evictions, leader->evictions.length ? ",{" : "{");
    json_put_member(&leader->evictions, "namespace", notice->namespace);
    json_put_member(&leader->evictions, "name", notice->name);
    json_put_member(&leader->evictions, "message", notice->text);
    buf_putc(&leader->evictions, '}');
}

const char *offline_leader_evictions(const struct offline_leader *leader) {
    return leader->evictions.failed ? NULL : buf_text(&leader->evictions);
}

/* No disruption budget refuses it. */
static bool evict_pod(struct offline_leader *leader, const struct api_request *request) {
    const cJSON *eviction = json_parse(&leader->arena, request->body, strlen(request->body), NULL);
    if (!eviction || json_list(eviction, "deleteOptions.dryRun"))
        return eviction != NULL;
    const char *namespace = request->path + strlen("/api/v1/namespaces/");
    struct buf text = {0};
    buf_puts(&text, "{\"kind\":\"Pod\",\"metadata\":{");
    json_put_member(&text, "namespace", arena_strndup(&leader->arena, namespace, strcspn(namespace, "/")));
    json_put_member(&text, "name", decode_meta(eviction).name);
    buf_puts(&text, "}}");
    const cJSON *pod = json_parse(&leader->arena, buf_text(&text), text.length, NULL);
    buf_free(&text);
    leader->evicted = true;
    return pod && offline_remove(leader->offline, pod, &(struct error){""});
}

bool offline_leader_step(struct offline_leader *leader, int64_t *now_ms) {
    struct engine *engine = offline_engine(leader->offline);
    bool changed = false;
    client_connect(engine->cluster, &(struct client){&leader->api, leader, note_eviction});
    releases_step(engine->releases, &(bool){false});
    for (const struct api_call *call = leader->calls; call; call = call->next) {
        bool done = (strstr(call->request.path, "/eviction") && str_eq(call->request.method, "POST")
                         ? evict_pod
                         : patch_pod)(leader, &call->request);
        changed |= done;
        call->request.done(call->request.context, &(struct api_response){done ? 200 : 404, .body = ""},
                           cluster_now(engine->cluster));
    }
    client_connect(engine->cluster, &(struct client){0});
    leader->calls = NULL;
    arena_free(&leader->arena);
    if (changed || !leader->evicted)
        return changed;
    leader->evicted = false;
    *now_ms += SECOND_MS;
    return true;
}
