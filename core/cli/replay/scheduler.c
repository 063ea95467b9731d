#include "cli/replay/scheduler.h"

#include "cli/shared/lists.h"
#include "cluster/offers.h"

static bool is_eligible(const struct node_record *node, const struct class *class) {
    const struct offer *offer = class ? offers_find_class(node, class) : NULL;
    return class ? offer && offer->eligible : node->state.ready && !node->state.unschedulable;
}

const struct slots *scheduler_slots(struct scheduler *scheduler, const struct class *class, const char *resource) {
    size_t known = scheduler->index.count;
    struct slots *slots = index_get(&scheduler->index, class, resource, sizeof *slots);
    if (!slots || scheduler->index.count == known)
        return slots;
    slots->counter = counters_find(&cluster_pricing(scheduler->cluster)->counters, resource);
    for (const struct node_record *node = cluster_nodes(scheduler->cluster); node; node = node->hh.next) {
        int64_t milli = amounts_get(node->state.allocatable, resource);
        if (!milli || !is_eligible(node, class))
            continue;
        struct slot *slot = index_get(&scheduler->index, node, resource, sizeof *slot);
        if (!slot || !LIST_APPEND(&scheduler->index.arena, slots->items, slots->count, slot))
            return NULL;
        *slot = (struct slot){slot->key, node, milli, milli};
    }
    return slots;
}

bool slots_have_room(const struct slots *slots, int64_t pods, int64_t each, bool when_empty) {
    for (size_t i = 0; i < slots->count && pods > 0; i++)
        pods -= (when_empty ? slots->items[i]->allocatable : slots->items[i]->free) / each;
    return pods <= 0;
}

struct slot *slots_take(const struct slots *slots, int64_t milli) {
    struct slot *best = NULL;
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i]->free >= milli && (!best || slots->items[i]->free < best->free))
            best = slots->items[i];
    if (best)
        best->free -= milli;
    return best;
}

struct job_nodes slots_for_queue(const struct slots *slots, int64_t each, struct arena *arena) {
    struct job_nodes nodes = {slots->counter, each, .nodes = ARENA_NEW(arena, struct free_node, slots->count)};
    for (; nodes.nodes && nodes.count < slots->count; nodes.count++)
        nodes.nodes[nodes.count] = (struct free_node){slots->items[nodes.count], slots->items[nodes.count]->free};
    return nodes;
}
