#include "codec/node.h"

#include "model/key.h"

static void decode_taints(const cJSON *list, struct arena *arena, struct node *node) {
    node->taints = ARENA_NEW(arena, struct taint, json_count(list));
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        struct taint taint = {decode_text(item, "key", "", arena), decode_text(item, "value", "", arena),
                              decode_text(item, "effect", "", arena)};
        if (node->taints && taint_repels(&taint))
            node->taints[node->taint_count++] = taint;
    }
}

static void decode_allocatable(const cJSON *map, struct arena *arena, struct node *node) {
    const cJSON *item;
    cJSON_ArrayForEach (item, map) {
        if (!resource_is_device(item->string) || node->allocatable.count == AMOUNTS_MAX)
            continue;
        const char *name = arena_strdup(arena, item->string);
        struct amount *amount = name ? amounts_slot(&node->allocatable, name, arena) : NULL;
        if (amount)
            decode_quantity(item, ROUND_DOWN, &amount->milli, NULL);
    }
}

bool node_decode(const cJSON *object, struct arena *arena, struct arena *for_labels, struct node *node) {
    *node = (struct node){
        .name = decode_text(object, "metadata.name", "", arena),
        .unschedulable = json_true(object, "spec.unschedulable"),
    };
    decode_taints(json_list(object, "spec.taints"), arena, node);
    decode_allocatable(json_map(object, "status.allocatable"), arena, node);
    node->labels = decode_labels(json_map(object, "metadata.labels"), for_labels);
    const cJSON *ready = decode_condition(json_get(object, "status"), "Ready");
    node->ready = str_eq(json_text(ready, "status"), "True");
    node->unready_since_ms = node->ready ? 0 : decode_time(ready, "lastTransitionTime");
    return !arena->failed && !for_labels->failed;
}
