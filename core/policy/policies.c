#include "policy/policies.h"

#include "base/log.h"
#include "policy/private.h"
#include "policy/views.h"

/* A virtual machine's stall can count as CPU time, and a failed load is remembered until the source changes. */
struct policy *policies_load(const struct policies *policies, struct labels files, struct error *err) {
    const struct policy_source source = {files, policies->settings->policy_settings, policies->settings->cozystack};
    struct error cause;
    struct policy *policy = policy_load(&source, &cause);
    if (!policy && policy_ran_out_of_time(&cause))
        return policy_load(&source, err);
    if (!policy && err)
        *err = cause;
    return policy;
}

struct policies *policies_new(struct cluster *cluster, struct error *err) {
    struct policies *policies = calloc(1, sizeof *policies);
    if (!policies) {
        error_no_memory(err);
        return NULL;
    }
    *policies = (struct policies){cluster_settings(cluster), cluster_pricing(cluster), .cluster = cluster};
    policies->shipped = policies_load(policies, (struct labels){0}, err);
    if (policies->shipped)
        return policies;
    free(policies);
    return NULL;
}

void policies_free(struct policies *policies) {
    if (!policies)
        return;
    policy_free(policies->policy);
    policy_free(policies->shipped);
    arena_free(&policies->gaps.arena);
    arena_free(&policies->wanted.arena);
    arena_free(&policies->last_good.arena);
    arena_free(&policies->arena);
    free(policies);
}

struct policy *policies_running(const struct policies *policies) {
    return policies->policy;
}

bool policies_read_files(const cJSON *configmap, struct arena *arena, struct labels *files, struct error *err) {
    *files = decode_labels(json_map(configmap, "data"), arena);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_map(configmap, "binaryData")) /* Where kubectl puts a file in another encoding. */
        if (str_ends(item->string, ".lua"))
            return error_set(err, "%.253s:1: it is not UTF-8 text; save it as UTF-8", item->string);
    return !arena->failed || error_no_memory(err);
}

static struct labels copy_files(struct labels files, struct arena *arena) {
    struct labels copy = {ARENA_NEW(arena, struct label, files.count), files.count};
    for (size_t i = 0; copy.items && i < files.count; i++)
        copy.items[i] =
            (struct label){arena_strdup(arena, files.items[i].key), arena_strdup(arena, files.items[i].value)};
    return copy;
}

bool policies_run(struct policies *policies, struct labels files, struct error *err) {
    struct arena arena = {0};
    files = copy_files(files, &arena);
    struct policy *policy = arena.failed ? NULL : policies_load(policies, files, err);
    if (!policy) {
        if (arena.failed)
            error_no_memory(err);
        arena_free(&arena);
        return false;
    }
    policy_free(policies->policy);
    arena_free(&policies->arena);
    policies->policy = policy;
    policies->arena = arena;
    policies->files = files;
    policies->hash = policy_hash_files(files);
    cluster_note_policy(policies->cluster);
    log_info("policy loaded", "hash", policies->hash.text);
    return true;
}

static bool runs(const struct policies *policies, const struct policy_map *map) {
    return policies->policy && map->present && !*map->error.text && str_eq(map->hash.text, policies->hash.text);
}

/* Whether the map's policy runs afterwards. */
static bool try_map(struct policies *policies, struct policy_map *map, const char *name) {
    if (runs(policies, map) || !map->present || map->tried)
        return runs(policies, map);
    map->tried = true;
    struct error err;
    if (!*map->error.text && policies_run(policies, map->files, &err))
        return true;
    if (!*map->error.text && error_is_shortage(&err)) {
        policies->starved = true;
        map->tried = false;
        return false;
    }
    if (!*map->error.text)
        map->error = err;
    policies->load_failures++;
    log_error("policy ignored", "configmap", name, "error", map->error.text);
    return false;
}

static void choose(struct policies *policies) {
    cluster_revise(policies->cluster);
    if (!policies->listed)
        return;
    policies->starved = false;
    if (try_map(policies, &policies->wanted, policies->settings->policy_configmap))
        policies->origin = FROM_WANTED;
    else if (!policies->starved && policies->origin != FROM_WANTED &&
             try_map(policies, &policies->last_good, POLICY_LAST_GOOD_CONFIGMAP))
        policies->origin = FROM_LAST_GOOD;
    else if (!policies->starved && !policies->policy)
        policies->starved = !policies_run(policies, (struct labels){0}, NULL);
}

bool policies_are_current(const struct policies *policies) {
    return policies->policy && !policies->starved;
}

bool policies_catch_up(struct policies *policies) {
    if (policies->starved)
        choose(policies);
    return !policies->starved;
}

static struct policy_map *map_named(struct policies *policies, const char *name) {
    if (str_eq(name, policies->settings->policy_configmap))
        return &policies->wanted;
    return str_eq(name, POLICY_LAST_GOOD_CONFIGMAP) ? &policies->last_good : NULL;
}

static enum intake set_map(struct policies *policies, struct policy_map *map, const struct policy_map *new) {
    bool changed = map == &policies->wanted && !str_eq(map->hash.text, new->hash.text);
    cluster_add_count(policies->cluster, KIND_CONFIGMAP, new->present - map->present);
    arena_free(&map->arena);
    *map = *new;
    choose(policies);
    return changed ? INTAKE_CONFIG_CHANGED : INTAKE_SAME;
}

static enum intake put_configmap(struct policies *policies, const struct arrival *arrival) {
    struct policy_map *map = map_named(policies, arrival->meta.name);
    if (!map)
        return INTAKE_SAME;
    struct policy_map new = {.present = true, .listing = arrival->listing, .rv = arrival->meta.rv};
    new.uid = arena_strdup(&new.arena, arrival->meta.uid);
    policies_read_files(arrival->object, &new.arena, &new.files, &new.error);
    if (new.arena.failed) {
        arena_free(&new.arena);
        return INTAKE_NO_MEMORY;
    }
    new.hash = policy_hash_files(new.files);
    return set_map(policies, map, &new);
}

static enum intake remove_configmap(struct policies *policies, const struct arrival *arrival) {
    struct policy_map *map = map_named(policies, arrival->meta.name);
    return map ? set_map(policies, map, &(struct policy_map){0}) : INTAKE_SAME;
}

static void sweep_configmaps(struct policies *policies, const struct arrival *end) {
    struct policy_map *maps[] = {&policies->wanted, &policies->last_good};
    for (size_t i = 0; i < ARRAY_LEN(maps); i++)
        if (maps[i]->present && maps[i]->listing != end->listing)
            set_map(policies, maps[i], &(struct policy_map){0});
    policies->listed = true;
    choose(policies);
}

enum intake policies_take(struct policies *policies, const struct arrival *arrival) {
    enum intake intake = INTAKE_SAME;
    if (arrival->event == EVENT_SWEEP)
        sweep_configmaps(policies, arrival);
    else
        intake = (arrival->event == EVENT_PUT ? put_configmap : remove_configmap)(policies, arrival);
    enum intake of_gaps = gaps_take(policies, arrival);
    return intake == INTAKE_SAME ? of_gaps : intake;
}

void policies_message(struct policies *policies, const char *name, struct value details, struct buf *text) {
    struct error err;
    if (policy_message(policies->policy, name, &details, text, &err))
        return;
    policies->errors++;
    log_warn("a message failed, so the shipped one is used", "reason", name, "error", err.text);
    if (!policy_message(policies->shipped, name, &details, text, &err))
        buf_printf(text, "%s (%s)", name, err.text);
}

bool policies_review(struct policies *policies, struct value request, enum policy_result *result, struct buf *text,
                     struct error *err) {
    bool ok = policy_review(policies->policy, &request, result, text, err);
    policies->errors += !ok;
    return ok;
}

bool policies_requester(struct policies *policies, struct value request, struct buf *name, bool *is_controller,
                        struct error *err) {
    bool ok = policy_user(policies->policy, &request, name, err) &&
              (*is_controller || policy_is_controller(policies->policy, &request, is_controller, err));
    policies->errors += !ok;
    return ok;
}

bool policies_tolerate(struct policies *policies, const struct class *class, const struct taint *taint,
                       const struct taint_place *place, bool *tolerated, int64_t *took_us, struct error *err) {
    struct arena arena = {0};
    struct value of_class = class ? view_class(class, &arena) : VALUE_NIL(NULL), of_taint = view_taint(taint, &arena);
    struct value where = VALUE_TABLE(NULL, VALUE_TEXT("kind", place->kind), VALUE_TEXT("name", place->name),
                                     place->labels ? VALUE_LABELS("labels", *place->labels) : VALUE_NIL("labels"));
    int64_t before_us = policy_spent_us(policies->policy);
    bool ok = arena.failed ? error_no_memory(err)
                           : policy_tolerates(policies->policy, &of_class, &of_taint, &where, tolerated, err);
    *took_us = policy_spent_us(policies->policy) - before_us;
    policies->errors += !ok && !error_is_shortage(err);
    arena_free(&arena);
    return ok;
}

struct policies_state policies_state(const struct policies *policies) {
    const struct policy_map *map = &policies->wanted;
    return (struct policies_state){policies->policy ? policies->hash.text : NULL,
                                   *map->error.text ? map->error.text : NULL,
                                   map->present ? map->uid : NULL,
                                   policies->origin == FROM_SHIPPED,
                                   policies->load_failures,
                                   policies->errors};
}

bool policies_next_write(struct policies *policies, struct write *write, int64_t *wake, struct instant now) {
    bool create = !policies->wanted.present && str_eq(policies->settings->policy_configmap, POLICY_CONFIGMAP);
    bool keep = policies->origin == FROM_WANTED && !runs(policies, &policies->last_good);
    if (!policies_are_current(policies) || !cluster_is_live(policies->cluster, KIND_CONFIGMAP) || !(create || keep))
        return false;
    if (now.ms < policies->write_at_ms) {
        *wake = min64(*wake, policies->write_at_ms);
        return false;
    }
    policies->write_at_ms = now.ms + SECOND_MS / 4;
    /* A deletion is ignored, so the ConfigMap comes back with the policy in force. */
    if (create)
        client_write_map(policies->cluster, POLICY_CONFIGMAP, NULL,
                         policies->origin == FROM_SHIPPED ? policy_starter_files() : policies->files, write);
    else
        client_write_map(policies->cluster, POLICY_LAST_GOOD_CONFIGMAP,
                         policies->last_good.present ? &policies->last_good.rv : NULL, policies->files, write);
    return true;
}
