#include "lua/busted/cluster.h"

#include <lauxlib.h>

#include "base/json.h"
#include "engine/offline.h"
#include "explain/queue.h"
#include "lua/workloads.h"
#include "policy/policies.h"

#define CLUSTER "bursar.cluster"

struct handle {
    struct offline *offline;
    struct settings settings;
    struct arena arena; /* What the settings borrow. */

    /* Of the latest method call. */
    struct arena scratch;
    struct buf answer;
    struct error err;
};

static struct handle *begin(lua_State *L) {
    struct handle *cluster = luaL_checkudata(L, 1, CLUSTER);
    luaL_argcheck(L, cluster->offline, 1, "the cluster is closed");
    arena_free(&cluster->scratch);
    buf_clear(&cluster->answer);
    return cluster;
}

static int finish(lua_State *L, struct handle *cluster, bool ok) {
    if (ok && (!cluster->answer.failed || error_no_memory(&cluster->err))) {
        lua_pushstring(L, buf_text(&cluster->answer));
        return 1;
    }
    lua_pushnil(L);
    lua_pushstring(L, cluster->err.text);
    return 2;
}

static const cJSON *check_json(lua_State *L, int index, struct arena *arena) {
    struct error err;
    size_t length;
    const char *text = luaL_checklstring(L, index, &length);
    const cJSON *json = json_parse(arena, text, length, &err);
    luaL_argcheck(L, json, index, err.text);
    return json;
}

static bool read_time(const char *text, int64_t *unix_ms, struct error *err) {
    return timestamp_parse(text, unix_ms) ||
           error_set(err, "want a time such as 2027-03-01T20:00:00Z, got \"%s\"", str_or(text, ""));
}

static int cluster_at(lua_State *L) {
    struct handle *cluster = begin(L);
    int64_t unix_ms;
    bool ok = read_time(luaL_checkstring(L, 2), &unix_ms, &cluster->err);
    if (ok)
        offline_set_time(cluster->offline, unix_ms);
    return finish(L, cluster, ok);
}

static int cluster_put(lua_State *L) {
    struct handle *cluster = begin(L);
    return finish(L, cluster, offline_put(cluster->offline, check_json(L, 2, &cluster->scratch), &cluster->err));
}

static int cluster_remove(lua_State *L) {
    struct handle *cluster = begin(L);
    return finish(L, cluster, offline_remove(cluster->offline, check_json(L, 2, &cluster->scratch), &cluster->err));
}

static void put_job(struct handle *cluster, const struct waiting_job *job) {
    struct buf *out = &cluster->answer;
    buf_printf(out, "{\"requested\":%s", quantity_format(job->requested).text);
    json_put_member(out, "namespace", job->namespace);
    json_put_member(out, "name", job->name);
    json_put_integer(out, "pods", job->pods);
    json_put_member(out, "key", job->key);
    if (job->position)
        json_put_integer(out, "position", job->position);
    json_put_integer(out, "waitedSeconds", job->waited_s);
    json_put_member(out, "reason", job->reason);
    json_put_member(out, "message",
                    waiting_job_message(engine_explainer(offline_engine(cluster->offline)), job, &cluster->scratch));
    buf_putc(out, '}');
}

static int cluster_jobs(lua_State *L) {
    struct handle *cluster = begin(L);
    const char *namespace = luaL_optstring(L, 2, NULL);
    if (!offline_settle(cluster->offline, &cluster->err))
        return finish(L, cluster, false);
    size_t count;
    const struct waiting_job *jobs =
        waiting_jobs(engine_explainer(offline_engine(cluster->offline)), namespace, &cluster->scratch, &count);
    buf_putc(&cluster->answer, '[');
    for (size_t i = 0; i < count; i++) {
        json_put_comma(&cluster->answer);
        put_job(cluster, &jobs[i]);
    }
    buf_putc(&cluster->answer, ']');
    return finish(L, cluster, !cluster->scratch.failed || error_no_memory(&cluster->err));
}

static int cluster_evictions(lua_State *L) {
    struct handle *cluster = begin(L);
    bool ok = offline_settle(cluster->offline, &cluster->err);
    const char *evictions = offline_evictions(cluster->offline);
    buf_printf(&cluster->answer, "[%s]", str_or(evictions, ""));
    return finish(L, cluster, ok && (evictions || error_no_memory(&cluster->err)));
}

/* The job of a pod that was stored, if the queue does not release it at once. */
static const struct waiting_job *job_after(struct handle *cluster, const struct submission *submission) {
    struct meta meta = decode_meta(submission->object);
    if (!str_eq(json_text(submission->object, "kind"), "Pod") || submission->dry_run || submission->mutating)
        return NULL;
    while (offline_step(cluster->offline)) {
    }
    return waiting_job_of(engine_explainer(offline_engine(cluster->offline)), meta.namespace, meta.name,
                          &cluster->scratch);
}

static void put_verdict(struct handle *cluster, const struct verdict *verdict, const struct waiting_job *job) {
    struct buf *out = &cluster->answer;
    buf_printf(out, "{\"admitted\":%s", verdict->outcome == OUTCOME_ADMITTED ? "true" : "false");
    json_put_integer(out, "code", verdict_code(verdict));
    json_put_member(out, "message", verdict->message);
    json_put_member(out, "reason", verdict->reason);
    json_put_member(out, "detail", verdict->detail);
    json_put_member(out, "charge", verdict->charge);
    json_put_member(out, "user", verdict->user);
    if (verdict->patch)
        buf_printf(out, ",\"patch\":%s", verdict->patch);
    if (job) {
        json_put_key(out, "waiting");
        put_job(cluster, job);
    }
    json_put_key(out, "warnings");
    json_put_texts(out, (struct strings){(const char **)verdict->warnings, verdict->warning_count});
    buf_putc(out, '}');
}

/* The argument has the fields of an AdmissionReview's request, and `mutating`. */
static int cluster_submit(lua_State *L) {
    struct handle *cluster = begin(L);
    const cJSON *request = check_json(L, 2, &cluster->scratch);
    struct submission submission = {
        .object = json_get(request, "object"),
        .old_object = json_get(request, "oldObject"),
        .user_info = json_get(request, "userInfo"),
        .dry_run = json_true(request, "dryRun"),
        .mutating = json_true(request, "mutating"),
    };
    struct verdict verdict = {0};
    bool ok = offline_submit(cluster->offline, &submission, &verdict, &cluster->err);
    if (ok)
        put_verdict(cluster, &verdict, verdict.outcome == OUTCOME_ADMITTED ? job_after(cluster, &submission) : NULL);
    verdict_free(&verdict);
    return finish(L, cluster, ok);
}

static int cluster_status(lua_State *L) {
    struct handle *cluster = begin(L);
    const char *kind = luaL_checkstring(L, 2), *name = luaL_checkstring(L, 3);
    return finish(L, cluster, offline_status(cluster->offline, kind, name, &cluster->answer, &cluster->err));
}

static int cluster_pool_status(lua_State *L) {
    struct handle *cluster = begin(L);
    const cJSON *request = check_json(L, 2, &cluster->scratch);
    return finish(L, cluster, offline_pool_status(cluster->offline, request, &cluster->answer, &cluster->err));
}

/* The answer is empty if the number is unknown. */
static int cluster_free_devices(lua_State *L) {
    struct handle *cluster = begin(L);
    bool known = false;
    int64_t units = 0;
    bool ok = offline_free_units(cluster->offline, luaL_checkstring(L, 2), &known, &units, &cluster->err);
    if (ok && known)
        buf_printf(&cluster->answer, "%lld", (long long)units);
    return finish(L, cluster, ok);
}

static void put_workload(struct buf *out, const struct workload *workload, const char *gang) {
    buf_printf(out, "{\"suspended\":%s", workload->suspended ? "true" : "false");
    json_put_member(out, "gang", gang);
    json_put_member(out, "warning", str_or(workload->unknown, workload->warning));
    json_put_integer(out, "size", workload->size);
    json_put_copy(out, "resources", workload->resources);
    buf_puts(out, ",\"roles\":[");
    for (size_t i = 0; i < workload->group_count; i++) {
        buf_puts(out, i ? ",{" : "{");
        json_put_member(out, "name", workload->groups[i].role);
        json_put_integer(out, "count", workload->groups[i].count);
        json_put_integer(out, "minimum", workload->groups[i].minimum);
        json_put_integer(out, "maximum", workload->groups[i].maximum);
        json_put_copy(out, "template", workload->groups[i].pod);
        buf_putc(out, '}');
    }
    buf_puts(out, "]}");
}

/* The argument has an `object` or a `pod`, and the `others` that the script may read. */
static int cluster_workload(lua_State *L) {
    struct handle *cluster = begin(L);
    const cJSON *request = check_json(L, 2, &cluster->scratch), *other;
    struct workloads *workloads = policy_workloads(policies_running(engine_policies(offline_engine(cluster->offline))));
    struct workload_question question = {json_get(request, "object"), .pod = json_get(request, "pod")};
    struct gang_source found = {0};
    do {
        if (!(question.pod ? workloads_gang(workloads, &question, &cluster->scratch, &found)
                           : workloads_decode(workloads, &question, &cluster->scratch, &found.owner)))
            return finish(L, cluster, error_no_memory(&cluster->err));
        struct related *wanted = question.wanted ? &question.related[question.related_count - 1] : NULL;
        cJSON_ArrayForEach (other, json_list(request, "others"))
            if (wanted && workload_kind_is(question.wanted, other) && str_eq(decode_meta(other).name, wanted->name))
                wanted->object = other;
    } while (question.wanted);
    if (found.owner.flaw || !(question.pod || found.owner.kind))
        return finish(
            L, cluster,
            error_set(&cluster->err, "%s", str_or(found.owner.flaw, "no kind of that name and group runs pods")));
    put_workload(&cluster->answer, &found.owner, found.name);
    return finish(L, cluster, true);
}

static int cluster_close(lua_State *L) {
    struct handle *cluster = luaL_checkudata(L, 1, CLUSTER);
    offline_free(cluster->offline);
    cluster->offline = NULL;
    arena_free(&cluster->arena);
    arena_free(&cluster->scratch);
    buf_free(&cluster->answer);
    return 0;
}

/* An absent option leaves *out as it is. */
static bool read_strings(struct handle *cluster, const cJSON *options, const char *name, struct strings *out) {
    const cJSON *list = json_get(options, name);
    if (!list)
        return true;
    struct strings strings = {.items = ARENA_NEW(&cluster->arena, const char *, json_count(list))};
    if (!strings.items)
        return error_no_memory(&cluster->err);
    for (const cJSON *item = list->child; item; item = item->next) {
        if (!cJSON_IsString(item))
            return error_set(&cluster->err, "%s must be a list of strings", name);
        strings.items[strings.count++] = item->valuestring;
    }
    *out = strings;
    return true;
}

static bool read_settings(struct handle *cluster, const cJSON *options) {
    struct settings *settings = &cluster->settings;
    *settings = settings_default();
    settings->policy_settings = json_map(options, "settings");
    settings->cozystack = json_true(options, "cozystack");
    settings->claims = !cJSON_IsFalse(json_get(options, "claims"));
    settings->dra = !cJSON_IsFalse(json_get(options, "dra"));
    settings->time_zone = str_or(json_text(options, "time_zone"), settings->time_zone);

    const char *enforcement = json_text(options, "enforcement");
    if (enforcement && !enforcement_parse(enforcement, &settings->enforcement))
        return error_set(&cluster->err, "enforcement must be Deny, Warn or Audit, not \"%s\"", enforcement);
    return time_zone_check(settings->time_zone, &cluster->err) &&
           read_strings(cluster, options, "resource_prefixes", &settings->resource_prefixes) &&
           read_strings(cluster, options, "device_class_suffixes", &settings->device_class_suffixes) &&
           read_strings(cluster, options, "scheduler_users", &settings->scheduler_users);
}

/* The texts are borrowed from the table. */
static bool read_files(lua_State *L, int table, struct handle *cluster, struct labels *files) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
        count++;
    *files = (struct labels){.items = ARENA_NEW(&cluster->scratch, struct label, count)};
    if (!files->items)
        return error_no_memory(&cluster->err);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING || lua_type(L, -1) != LUA_TSTRING)
            return error_set(&cluster->err, "files must map names to texts");
        struct label file = {lua_tostring(L, -2), lua_tostring(L, -1)};
        if (strlen(file.value) != lua_rawlen(L, -1))
            return error_set(&cluster->err, "%s:1: the file has a NUL byte; save it as UTF-8", file.key);
        files->items[files->count++] = file;
    }
    labels_sort(files);
    return true;
}

int cluster_open(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"at", cluster_at},
        {"put", cluster_put},
        {"remove", cluster_remove},
        {"submit", cluster_submit},
        {"status", cluster_status},
        {"queue", cluster_jobs},
        {"evictions", cluster_evictions},
        {"pool_status", cluster_pool_status},
        {"free_devices", cluster_free_devices},
        {"workload", cluster_workload},
        {"__gc", cluster_close},
        {0},
    };
    luaL_checktype(L, 2, LUA_TTABLE);
    struct handle *cluster = lua_newuserdatauv(L, sizeof *cluster, 0);
    *cluster = (struct handle){0};
    if (luaL_newmetatable(L, CLUSTER)) {
        luaL_setfuncs(L, methods, 0);
        lua_pushvalue(L, -1);
        lua_setfield(L, -2, "__index");
    }
    lua_setmetatable(L, -2);

    const cJSON *options = check_json(L, 1, &cluster->arena);
    struct labels files;
    int64_t unix_ms;
    if (read_settings(cluster, options) && read_time(json_text(options, "at"), &unix_ms, &cluster->err) &&
        read_files(L, 2, cluster, &files))
        cluster->offline = offline_new(&cluster->settings, files, unix_ms, &cluster->err);
    return cluster->offline && offline_lead(cluster->offline, &cluster->err) ? 1 : finish(L, cluster, false);
}
