#include "codec/slice.h"

#include "codec/fields.h"
#include "codec/kinds.h"

static int64_t decode_amount(const cJSON *value) {
    int64_t milli;
    return decode_quantity(value, ROUND_UP, &milli, NULL) ? milli : AMOUNT_INVALID;
}

/* A map of quantities. Unless `member` is NULL, each is that member of an object. */
static struct measures decode_measures(const cJSON *map, const char *member, struct arena *arena) {
    struct measures measures = {map && map->child ? ARENA_NEW(arena, struct measure, json_count(map)) : NULL, 0};
    for (const cJSON *item = measures.items ? map->child : NULL; item; item = item->next) {
        const cJSON *value = member ? json_get(item, member) : item;
        struct measure *measure = &measures.items[measures.count++];
        measure->name = str_or(arena_strdup(arena, item->string), "");
        measure->binary = quantity_is_binary(cJSON_GetStringValue(value));
        measure->milli = decode_amount(value);
    }
    measures_sort(measures);
    return measures;
}

static struct counter_sets decode_sets(const cJSON *list, const char *name_key, struct arena *arena) {
    struct counter_sets sets = {list ? ARENA_NEW(arena, struct counter_set, json_count(list)) : NULL, 0};
    for (const cJSON *item = sets.items ? list->child : NULL; item; item = item->next) {
        const cJSON *groups = json_list(item, "compatibilityGroups");
        sets.items[sets.count++] = (struct counter_set){
            .name = decode_text(item, name_key, "", arena),
            .counters = decode_measures(json_map(item, "counters"), "value", arena),
            .groups = groups ? decode_strings(groups, arena) : (struct strings){0},
        };
    }
    return sets;
}

static struct taint decode_taint(const cJSON *taint, struct arena *arena) {
    return (struct taint){decode_text(taint, "key", "", arena), decode_text(taint, "value", "", arena),
                          decode_text(taint, "effect", "", arena)};
}

/* The scheduler rounds a request up to what the policy allows. The API server keeps validValues in rising order. */
static void decode_capacity(const cJSON *map, struct arena *arena, struct device *device) {
    device->capacity = decode_measures(map, "value", arena);
    device->least = ARENA_NEW(arena, int64_t, device->capacity.count);
    for (size_t i = 0; device->least && i < device->capacity.count; i++) {
        const cJSON *policy = json_get(json_get(map, device->capacity.items[i].name), "requestPolicy");
        const cJSON *values = json_list(policy, "validValues");
        const cJSON *least = json_count(values) ? values->child : json_at(policy, "validRange.min");
        device->least[i] = least ? decode_amount(least) : 0;
    }
}

static void decode_device(const cJSON *fields, struct arena *arena, struct device *device) {
    const cJSON *attributes = json_map(fields, "attributes"), *taints = json_list(fields, "taints");
    device->attributes = attributes ? ARENA_NEW(arena, struct attribute, json_count(attributes)) : NULL;
    for (const cJSON *item = device->attributes ? attributes->child : NULL; item; item = item->next)
        device->attributes[device->attribute_count++] =
            (struct attribute){arena_strdup(arena, item->string), arena_strdup(arena, json_text(item, "string"))};
    device->taints = taints ? ARENA_NEW(arena, struct taint, json_count(taints)) : NULL;
    for (const cJSON *item = device->taints ? taints->child : NULL; item; item = item->next)
        device->taints[device->taint_count++] = decode_taint(item, arena);
    device->consumes = decode_sets(json_list(fields, "consumesCounters"), "counterSet", arena);
    device->shareable = json_true(fields, "allowMultipleAllocations");
    if (device->shareable)
        decode_capacity(json_map(fields, "capacity"), arena, device);
}

/* v1beta1 has all but the name under `basic`. The items of a list have no apiVersion, so there the shape decides. */
static const cJSON *fields_of(const cJSON *device, const char *api_version) {
    const cJSON *basic = json_map(device, "basic");
    return (api_version ? str_eq(api_version, DRA_GROUP "v1beta1") : basic != NULL) ? basic : device;
}

bool slice_decode(const cJSON *object, struct arena *arena, struct slice *slice) {
    const cJSON *spec = json_get(object, "spec"), *devices = json_list(spec, "devices");
    const char *api_version = json_text(object, "apiVersion");
    *slice = (struct slice){
        .name = decode_text(object, "metadata.name", "", arena),
        .driver = decode_text(spec, "driver", "", arena),
        .pool = decode_text(spec, "pool.name", "", arena),
        .node = decode_text(spec, "nodeName", NULL, arena),
        .partition_attribute = decode_text(spec, "partitionTypeAttribute", NULL, arena),
        .generation = json_integer(spec, "pool.generation", 0),
        .expected_slices = json_integer(spec, "pool.resourceSliceCount", 0),
        .counter_sets = decode_sets(json_list(spec, "sharedCounters"), "name", arena),
        .devices = devices ? ARENA_NEW(arena, struct device, json_count(devices)) : NULL,
    };
    for (const cJSON *item = devices && slice->devices ? devices->child : NULL; item; item = item->next) {
        struct device *device = &slice->devices[slice->device_count++];
        device->name = decode_text(item, "name", "", arena);
        decode_device(fields_of(item, api_version), arena, device);
    }
    return !arena->failed;
}

const cJSON *allocation_results(const cJSON *claim) {
    return json_list(claim, "status.allocation.devices.results");
}

bool allocation_holds(const cJSON *result) {
    return !json_true(result, "adminAccess");
}

bool allocation_decode(const cJSON *result, struct arena *arena, struct allocation *allocation) {
    *allocation = (struct allocation){
        .driver = decode_text(result, "driver", "", arena),
        .pool = decode_text(result, "pool", "", arena),
        .device = decode_text(result, "device", "", arena),
        .consumed = decode_measures(json_map(result, "consumedCapacity"), NULL, arena),
    };
    allocation->whole = !json_text(result, "shareID") && !allocation->consumed.count;
    return !arena->failed;
}

bool taint_rule_selects(const cJSON *object) {
    return json_map(object, "spec.deviceSelector") != NULL;
}

bool taint_rule_decode(const cJSON *object, struct arena *arena, struct taint_rule *rule) {
    static const char *const keys[SELECT_LEVELS] = {"driver", "pool", "device"};
    const cJSON *selector = json_map(object, "spec.deviceSelector");
    *rule = (struct taint_rule){
        .name = decode_text(object, "metadata.name", "", arena),
        .skipped = json_text(selector, "deviceClassName") || json_count(json_list(selector, "selectors")),
        .taint = decode_taint(json_at(object, "spec.taint"), arena),
    };
    for (size_t level = 0; level < SELECT_LEVELS; level++)
        rule->selects[level] = arena_strdup(arena, json_text(selector, keys[level]));
    return !arena->failed;
}
