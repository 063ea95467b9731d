#include "tests/support/devices.h"

#include <stdlib.h>

#include "tests/support/claims.h"

#define CLAIM_PREFIX "training-"

struct statement {
    const char *verb;
    struct word {
        const char *key, *value; /* The value is NULL for a bare word. */
    } * words;
    size_t count;
};

static struct statement read_statement(char *text) {
    struct statement statement = {.verb = strtok_r(text, " ", &text)};
    for (char *word; (word = strtok_r(NULL, " ", &text));) {
        statement.words = ARENA_GROW(test_arena(), statement.words, statement.count);
        const char *key = strsep(&word, "=");
        statement.words[statement.count++] = (struct word){key, word};
    }
    return statement;
}

/* "" for a bare word. The last of a key wins. */
static const char *option(const struct statement *statement, const char *key, const char *fallback) {
    for (size_t i = statement->count; i-- > 0;)
        if (str_eq(statement->words[i].key, key))
            return str_or(statement->words[i].value, "");
    return fallback;
}

/* Each KEY=VALUE whose key has the prefix goes between the three pieces of `shape`. */
static const char *pairs(const struct statement *statement, const char *prefix, const char *const shape[3]) {
    struct buf out = {0};
    for (size_t i = 0; i < statement->count; i++) {
        struct word word = statement->words[i];
        if (word.value && str_starts(word.key, prefix))
            buf_printf(&out, "%s%s%s%s%s%s", out.length ? "," : "", shape[0], word.key + strlen(prefix), shape[1],
                       word.value, shape[2]);
    }
    return text_taken(&out);
}

static const char *const AS_VALUE[] = {"'", "':{'value':'", "'}"}, *const AS_TEXT[] = {"'", "':'", "'"};
static const char *const AS_STRING[] = {"'", "':{'string':'", "'}"}, *const AS_INT[] = {"'", "':{'int':", "}"};
static const char *const AS_TAINT[] = {"{'key':'", "','effect':'", "'}"};

static void put_unless_empty(struct buf *out, const char *before, const char *inside, const char *after) {
    if (!*inside)
        return;
    json_put_comma(out);
    buf_printf(out, "%s%s%s", before, inside, after);
}

/* The quoted items of a value that has commas between them. */
static const char *items(const char *value) {
    struct buf out = {0};
    for (char *rest = arena_strdup(test_arena(), value), *item; (item = strsep(&rest, ","));)
        if (*item)
            buf_printf(&out, "%s'%s'", out.length ? "," : "", item);
    return text_taken(&out);
}

static const char *attributes(const struct statement *device) {
    struct buf out = {0};
    buf_puts(&out, "{");
    put_unless_empty(&out, "", pairs(device, "@", AS_STRING), "");
    put_unless_empty(&out, "", pairs(device, "#", AS_INT), "");
    for (const struct word *word = device->words; word < device->words + device->count; word++)
        if (word->key[0] == '*')
            put_unless_empty(&out, text_of("'%s':{'strings':[", word->key + 1), items(word->value), "]}");
    return text_taken(&out) + 1;
}

static const char *capacities(const struct statement *device) {
    struct buf out = {0};
    for (const struct word *word = device->words; word < device->words + device->count; word++) {
        if (word->key[0] != '+')
            continue;
        const char *name = word->key + 1;
        buf_printf(&out, "%s'%s':{'value':'%s'", out.length ? "," : "", name, word->value);
        put_unless_empty(&out, "'requestPolicy':{'validRange':{'min':'", option(device, text_of("<%s", name), ""),
                         "'}}");
        put_unless_empty(&out, "'requestPolicy':{'validValues':[", items(option(device, text_of("^%s", name), "")),
                         "]}");
        buf_puts(&out, "}");
    }
    return text_taken(&out);
}

static const char *consumption(const struct statement *device) {
    struct buf out = {0};
    const char *last = "";
    for (size_t i = 0; i < device->count; i++) {
        const char *key = device->words[i].key;
        const char *set = text_of("%.*s", (int)strcspn(key, ":"), key);
        if (!strchr(key, ':') || str_eq(set, last))
            continue;
        const char *groups = option(device, text_of("~%s", set), NULL);
        buf_printf(&out, "%s{'counterSet':'%s','counters':{%s}%s}", *last ? "," : "", set,
                   pairs(device, text_of("%s:", set), AS_VALUE),
                   groups ? text_of(",'compatibilityGroups':[%s]", items(groups)) : "");
        last = set;
    }
    return text_taken(&out);
}

static void put_device(struct buf *out, const struct statement *device, bool under_basic) {
    json_put_comma(out);
    buf_printf(out, "{'name':'%s'%s", device->words[0].key, under_basic ? ",'basic':{" : "");
    put_unless_empty(out, "'attributes':{", attributes(device), "}");
    put_unless_empty(out, "'capacity':{", capacities(device), "}");
    put_unless_empty(out, "'taints':[", pairs(device, "!", AS_TAINT), "]");
    put_unless_empty(out, "'consumesCounters':[", consumption(device), "]");
    put_unless_empty(out, "'allowMultipleAllocations':", option(device, "shareable", NULL) ? "true" : "", "");
    buf_puts(out, under_basic ? "}}" : "}");
}

/* Its sets and devices are the statements up to `end`. */
static void put_slice(struct buf *out, const struct statement *slice, const struct statement *end,
                      const char *version) {
    buf_printf(out, "},'spec':{'driver':'%s','pool':{'name':'%s','generation':%s,'resourceSliceCount':%s}",
               option(slice, "driver", DRIVER), option(slice, "pool", "alpha"), option(slice, "generation", "1"),
               option(slice, "of", "1"));
    put_unless_empty(out, "'nodeName':'", option(slice, "node", "n1"), "'");
    put_unless_empty(out, "'partitionTypeAttribute':'" DRIVER "/", option(slice, "declares", ""), "'");
    struct buf sets = {0}, devices = {0};
    buf_puts(&sets, "[");
    buf_puts(&devices, "[");
    for (long i = 0; i < strtol(option(slice, "devices", "0"), NULL, 10); i++)
        buf_printf(&devices, "%s{'name':'d%ld'}", i ? "," : "", i);
    for (const struct statement *part = slice + 1; part < end; part++) {
        if (str_eq(part->verb, "device")) {
            put_device(&devices, part, str_eq(version, "v1beta1"));
        } else {
            json_put_comma(&sets);
            buf_printf(&sets, "{'name':'%s','counters':{%s}}", part->words[0].key, pairs(part, "", AS_VALUE));
        }
    }
    put_unless_empty(out, "'sharedCounters':[", text_taken(&sets) + 1, "]");
    put_unless_empty(out, "'devices':[", text_taken(&devices) + 1, "]");
    buf_puts(out, "}");
}

static void put_claim(struct buf *out, const struct statement *claim) {
    buf_printf(out, ",'namespace':'%s'%s},'spec':{},'status':{'allocation':{'devices':{'results':[",
               option(claim, "namespace", "vision"),
               option(claim, "terminating", NULL) ? ",'deletionTimestamp':'2027-03-01T11:00:00Z'" : "");
    for (size_t i = 0; i < claim->count; i++) {
        struct word word = claim->words[i];
        if (word.value || str_eq(word.key, "admin") || str_eq(word.key, "terminating") ||
            str_eq(word.key, "no-share-id"))
            continue;
        json_put_comma(out);
        buf_printf(out, "{'request':'r','driver':'%s','pool':'%s','device':'%s'%s", option(claim, "driver", DRIVER),
                   option(claim, "pool", "alpha"), word.key, option(claim, "admin", NULL) ? ",'adminAccess':true" : "");
        put_unless_empty(out, "'shareID':'", option(claim, "no-share-id", NULL) ? "" : "id", "'");
        put_unless_empty(out, "'consumedCapacity':{", pairs(claim, "+", AS_TEXT), "}");
        buf_puts(out, "}");
    }
    buf_puts(out, "]}}}");
}

static void put_rule(struct buf *out, const struct statement *rule) {
    static const char *const fields[] = {"driver", "pool", "device", "deviceClassName"};
    buf_printf(out, "},'spec':{'taint':{'key':'%s','effect':'%s'}", option(rule, "key", "k"),
               option(rule, "effect", "NoSchedule"));
    if (!option(rule, "no-selector", NULL)) {
        buf_puts(out, ",'deviceSelector':{");
        for (size_t i = 0; i < ARRAY_LEN(fields); i++)
            json_put_member(out, fields[i], option(rule, fields[i], NULL));
        put_unless_empty(out, "'selectors':", option(rule, "cel", NULL) ? "[{'cel':{'expression':'true'}}]" : "", "");
        put_unless_empty(out, "'selectors':", option(rule, "no-cel", NULL) ? "[]" : "", "");
        buf_puts(out, "}");
    }
    buf_puts(out, "}");
}

static const cJSON *object_of(const struct statement *first, const struct statement *end, size_t index, int version) {
    bool slice = str_eq(first->verb, "slice"), claim = str_eq(first->verb, "claim");
    assert_true(slice || claim || str_eq(first->verb, "rule"));
    const char *versions[DEVICE_VERSIONS] = {"v1", "v1beta2", slice || claim ? "v1beta1" : "v1alpha3"};
    const char *chosen = option(first, "version", versions[version]);
    const char *name = option(first, "name", text_of("o%06zu", index));
    struct buf out = {0};
    buf_printf(&out, "{'apiVersion':'resource.k8s.io/%s','kind':'%s','metadata':{'name':'%s%s','uid':'uid-%s%s'",
               chosen,
               slice   ? "ResourceSlice"
               : claim ? "ResourceClaim"
                       : "DeviceTaintRule",
               claim ? CLAIM_PREFIX : "", name, option(first, "namespace", ""), name);
    if (slice)
        put_slice(&out, first, end, chosen);
    else
        (claim ? put_claim : put_rule)(&out, first);
    return json_of("%s}", text_taken(&out));
}

struct objects objects_of(const char *script, int version) {
    struct statement *all = NULL;
    size_t count = 0;
    for (char *rest = arena_strdup(test_arena(), script), *text; (text = strsep(&rest, ";"));) {
        all = ARENA_GROW(test_arena(), all, count);
        all[count] = read_statement(text);
        count += all[count].verb != NULL;
    }
    struct objects objects = {ARENA_NEW(test_arena(), const cJSON *, count), 0};
    for (size_t first = 0, end; first < count; first = end, objects.count++) {
        for (end = first + 1; end < count && (str_eq(all[end].verb, "set") || str_eq(all[end].verb, "device"));)
            end++;
        objects.items[objects.count] = object_of(all + first, all + end, objects.count, version);
    }
    return objects;
}

void cluster_put_all(struct offline *cluster, struct objects objects) {
    for (size_t i = 0; i < objects.count; i++)
        cluster_put(cluster, objects.items[i]);
}

struct offline *cluster_of(const char *script) {
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put_all(cluster, objects_of(script, 0));
    return cluster;
}

const cJSON *a_pool_request(const char *name, const char *spec) {
    return merged(json_of("{'apiVersion':'bursar.dev/v1alpha1','kind':'ResourcePoolStatusRequest',"
                          "'metadata':{'name':'%s','uid':'uid-%s','generation':1},'spec':{'driver':'" DRIVER "'}}",
                          name, name),
                  "{'spec':{%s}}", str_or(spec, ""));
}

const char *pool_status_text(struct offline *cluster, const char *spec) {
    struct buf out = {0};
    struct error err;
    if (!offline_pool_status(cluster, a_pool_request("r", spec), &out, &err))
        fail_msg("%s", err.text);
    return text_taken(&out);
}

const cJSON *pool_status(struct offline *cluster, const char *spec) {
    const char *text = pool_status_text(cluster, spec);
    const cJSON *status = json_parse(test_arena(), text, strlen(text), NULL);
    assert_non_null(status);
    return status;
}

static int number_of(const cJSON *object, const char *key) {
    return (int)json_integer(object, key, -1);
}

const char *counts_shown(const cJSON *counted) {
    int total = number_of(counted, "totalDevices"), allocated = number_of(counted, "allocatedDevices");
    int unavailable = number_of(counted, "unavailableDevices"), available = number_of(counted, "availableDevices");
    int orphans = number_of(counted, "orphanedDevices");
    if (total < 0 && allocated < 0 && unavailable < 0 && available < 0 && orphans < 0)
        return "uncounted";
    return text_of("%d/%d/%d/%d%s", total, allocated, unavailable, available,
                   orphans ? text_of(" orphans=%d", orphans) : "");
}

static const cJSON *filled_list(const cJSON *object, const char *key) {
    if (json_get(object, key) && !json_count(json_list(object, key)))
        fail_msg("%s is there but empty", key);
    return json_list(object, key);
}

static const char *prefix_of(const char *text, const cJSON *pool) {
    assert_non_null(text);
    size_t length = strcspn(text, " ");
    if (strlen(text) > 256 || !text[length] || text[length - 1] != ':' || strstr(text, CLAIM_PREFIX) ||
        strstr(text, "vision") || !strstr(text, text_of("%.60s", json_text(pool, "poolName"))))
        fail_msg("a bad text: %s", text);
    return text_of("%.*s", (int)length - 1, text);
}

static void put_pool(struct buf *out, const cJSON *pool) {
    const cJSON *item, *shares = json_get(pool, "shareableSummary");
    const cJSON *warnings = filled_list(pool, "warnings"), *groups = filled_list(pool, "partitionSummary");
    const cJSON *capacities = json_list(shares, "capacity");
    buf_puts(out, counts_shown(pool));
    if (json_get(pool, "validationError"))
        buf_printf(out, " error=%s", prefix_of(json_text(pool, "validationError"), pool));
    cJSON_ArrayForEach (item, warnings)
        buf_printf(out, " %s", prefix_of(item->valuestring, pool));
    cJSON_ArrayForEach (item, groups) {
        const char *attribute = json_text(item, "attribute");
        buf_printf(out, " %s%s=%d/%d", str_eq(attribute, DRIVER "/profile") ? "" : text_of("%s:", attribute),
                   json_text(item, "type"), number_of(item, "total"), number_of(item, "allocatable"));
    }
    if (shares)
        buf_printf(out, " shares=%d/%d", number_of(shares, "fullyAvailableDevices"),
                   number_of(shares, "partiallyAvailableDevices"));
    cJSON_ArrayForEach (item, capacities)
        buf_printf(out, " %s=%s,%s,%s", json_text(item, "name"), json_text(item, "total"), json_text(item, "consumed"),
                   json_text(item, "available"));
}

const char *pools_shown(const cJSON *status) {
    struct buf out = {0};
    const cJSON *pool, *pools = filled_list(status, "pools");
    cJSON_ArrayForEach (pool, pools) {
        buf_puts(&out, out.length ? "; " : "");
        put_pool(&out, pool);
    }
    return text_taken(&out);
}
