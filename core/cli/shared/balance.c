#include "cli/shared/balance.h"

#include "cli/shared/output.h"
#include "codec/balance.h"
#include "codec/usage.h"
#include "model/names.h"

bool statuses_can_answer(const struct source *source) {
    return source->forbidden && !source->at && !source->policy_dir && !source->overrides.count;
}

const cJSON *balance_instead(struct source *source, const char **namespace, struct error *err) {
    if (!statuses_can_answer(source))
        return NULL;
    const char *name = str_or(*namespace, source->namespace);
    struct resource resource = resource_of(KIND_BALANCE);
    struct error cause = {""};
    const cJSON *balance = NULL;
    if (!remote_get(source->remote, &resource, name, BALANCE_NAME, &source->arena, &balance, &cause)) {
        error_set(err, "%s", cause.text);
        return NULL;
    }
    const cJSON *status = json_map(balance, "status");
    if (!status) {
        error_set(err, "bursar has written no GPUBalance in namespace %.63s", name);
        return NULL;
    }
    output_print(stderr, COLOUR_DIM,
                 "You may not read the whole cluster, so this is from the GPUBalance of %s, written at %s.%s\n", name,
                 timestamp_format(decode_time(status, "updated")).text,
                 json_text(status, "note") ? " It may have changed since." : "");
    source->forbidden = false;
    *err->text = '\0';
    *namespace = name;
    return status;
}

static int64_t amount_of(const cJSON *item, const char *field) {
    int64_t milli = 0;
    return decode_quantity(json_get(item, field), ROUND_UP, &milli, NULL) ? milli : 0;
}

static struct key_use *key_for(struct tenant_use *tenant, const cJSON *item) {
    const char *key = str_or(json_text(item, "key"), ""), *period = json_text(item, "period");
    for (size_t i = 0; !period && i < tenant->key_count; i++)
        if (!tenant->keys[i].period && str_eq(tenant->keys[i].counter, key))
            return &tenant->keys[i];
    int64_t own = period || tenant->children ? NO_AMOUNT : 0;
    tenant->keys[tenant->key_count] =
        (struct key_use){key, key, .limit = NO_AMOUNT, own, own, period, .lent = NO_AMOUNT};
    return &tenant->keys[tenant->key_count++];
}

static void add_keys(struct tenant_use *tenant, const cJSON *status) {
    const cJSON *uses = tenant->children ? NULL : json_list(status, "use"), *item;
    cJSON_ArrayForEach (item, uses) {
        struct key_use *use = key_for(tenant, item);
        use->used = amount_of(item, "used");
        use->own = amount_of(item, "own");
        use->placed = amount_of(item, "onNodes");
        use->waiting = amount_of(item, "waiting");
        use->guaranteed = amount_of(item, "guaranteed");
        use->borrowed = amount_of(item, "borrowed");
        use->implied = json_true(item, "implied");
    }
    cJSON_ArrayForEach (item, json_list(status, "limits")) {
        if (!str_eq(json_text(item, "tenant"), tenant->name))
            continue;
        struct key_use *use = key_for(tenant, item);
        use->used = amount_of(item, "used");
        use->limit = amount_of(item, "limit");
        use->money = str_starts(use->key, SPEND_PREFIX) && use->period;
        use->dates = json_text(item, "dates");
        use->granted = amount_of(item, "granted");
        use->grants = json_text(item, "grants");
        enforcement_parse(json_text(item, "enforcement"), &use->enforcement);
    }
}

const struct tenant_use *balance_lineage(struct source *source, const char *namespace, const cJSON *status) {
    struct arena *arena = &source->arena;
    struct strings parents = decode_strings(json_list(status, "parents"), arena);
    size_t count = 1 + (size_t)min64((int64_t)parents.count, TREE_MAX_DEPTH);
    size_t most = json_count(json_list(status, "use")) + json_count(json_list(status, "limits"));
    struct tenant_use *tenants = ARENA_NEW(arena, struct tenant_use, count);
    for (size_t i = 0; !arena->failed && i < count; i++) {
        tenants[i] = (struct tenant_use){.name = i ? parents.items[i - 1] : namespace,
                                         .fault = i ? NULL : json_text(status, "problem"),
                                         .parent = i + 1 < count ? &tenants[i + 1] : NULL,
                                         .children = i ? &tenants[i - 1] : NULL,
                                         .keys = ARENA_NEW(arena, struct key_use, most)};
        if (tenants[i].keys)
            add_keys(&tenants[i], status);
    }
    return arena->failed ? NULL : tenants;
}

static void add_personal_key(struct person_use *person, const cJSON *item) {
    const char *key = str_or(json_text(item, "key"), "");
    struct key_use *use = &person->keys[person->key_count++];
    *use = (struct key_use){key,
                            key,
                            amount_of(item, "used"),
                            json_get(item, "limit") ? amount_of(item, "limit") : NO_AMOUNT,
                            .period = json_text(item, "period"),
                            .implied = json_true(item, "implied"),
                            .dates = json_text(item, "dates")};
    enforcement_parse(json_text(item, "enforcement"), &use->enforcement);
}

const struct person_use *balance_people(struct source *source, const cJSON *status, size_t *count) {
    struct arena *arena = &source->arena;
    struct person_use *people = NULL;
    const cJSON *person, *item;
    *count = 0;
    cJSON_ArrayForEach (person, json_list(status, "people.items")) {
        const char *user = str_or(json_text(person, "user"), ""), *last = NULL;
        const cJSON *uses = json_list(person, "use");
        cJSON_ArrayForEach (item, uses) {
            const char *tenant = str_or(json_text(item, "tenant"), "");
            if (!str_eq(tenant, last))
                ARENA_APPEND(arena, people, *count, tenant, user,
                             .keys = ARENA_NEW(arena, struct key_use, json_count(uses)));
            if (arena->failed || !people) {
                *count = 0;
                return NULL;
            }
            add_personal_key(&people[*count - 1], item);
            last = tenant;
        }
    }
    people_sort(people, *count);
    return people;
}

struct waiting_job balance_job(const struct source *source, const char *namespace, const cJSON *job) {
    return (struct waiting_job){.namespace = namespace,
                                .name = json_text(job, "name"),
                                .pods = json_integer(job, "pods", 1),
                                .key = json_text(job, "key"),
                                .requested = amount_of(job, "requested"),
                                .position = max64(0, min64(json_integer(job, "position", 0), INT32_MAX)),
                                .waited_s = max64(0, source->now_ms - decode_time(job, "since")) / SECOND_MS,
                                .reason = json_text(job, "reason")};
}

static bool put_month(struct source *source, const char *namespace, const char *user, const cJSON *month,
                      struct error *err) {
    int32_t first;
    if (!month_parse(json_text(month, "month"), &first))
        return error_set(err, "the GPUBalance has hours without their month");
    struct buf text = {0};
    buf_puts(&text, "{\"kind\":\"GPUUsage\",\"metadata\":{");
    json_put_member(&text, "name", usage_name(first, namespace, user).text);
    buf_puts(&text, "},\"spec\":{");
    json_put_member(&text, "namespace", namespace);
    json_put_member(&text, "user", user);
    for (const cJSON *member = month->child; member; member = member->next)
        json_put_copy(&text, member->string, member);
    buf_puts(&text, "}}");
    const cJSON *record = text.failed ? NULL : json_parse(&source->arena, buf_text(&text), text.length, NULL);
    buf_free(&text);
    return record ? offline_put(source->cluster, record, err) : error_no_memory(err);
}

struct offline *balance_load(struct source *source, const char *namespace, const cJSON *status, struct error *err) {
    const char *zone = json_text(status, "timeZone");
    if (zone && !time_zone_check(zone, err))
        return NULL;
    source->settings.time_zone = str_or(zone, source->settings.time_zone);
    struct buf map = {0};
    buf_puts(&map, "{\"metadata\":{\"name\":\"" PRICES_CONFIGMAP "\"}");
    json_put_copy(&map, "data", json_map(status, "history.prices"));
    buf_putc(&map, '}');
    source->prices_map = map.failed ? NULL : json_parse(&source->arena, buf_text(&map), map.length, NULL);
    buf_free(&map);
    if (!source->prices_map) {
        error_no_memory(err);
        return NULL;
    }
    struct offline *cluster = source_load(source, &(struct source_query){.without = ~KIND_BIT(KIND_CLASS)}, err);
    bool ok = cluster && source_put_namespace(cluster, namespace, err);
    const cJSON *record, *person;
    cJSON_ArrayForEach (record, json_list(status, "history.records"))
        ok = ok && put_month(source, namespace, NULL, record, err);
    cJSON_ArrayForEach (person, json_list(status, "people.items"))
        cJSON_ArrayForEach (record, json_list(person, "months"))
            ok = ok && put_month(source, namespace, str_or(json_text(person, "user"), ""), record, err);
    return ok && offline_settle(cluster, err) ? cluster : NULL;
}
