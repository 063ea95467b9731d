/* Groups a pool's partitions by type, and counts how many of each could be allocated. */
#include <stdlib.h>

#include "model/pools/pool_work.h"

struct partition_group {
    struct index_key key;
    struct partition_summary summary;
    struct pool_device *first, *last;
};

static int by_falling_amount(const void *a, const void *b) {
    int64_t left = ((const struct draw *)a)->milli, right = ((const struct draw *)b)->milli;
    return (left < right) - (left > right);
}

/* The draws are sorted, so any zeros are at the end. */
static bool same_cost(const struct pool_device *a, const struct pool_device *b) {
    for (size_t i = 0; i < a->draw_count || i < b->draw_count; i++)
        if ((i < a->draw_count ? a->draws[i].milli : 0) != (i < b->draw_count ? b->draws[i].milli : 0))
            return false;
    return true;
}

static void join_group(struct pool_work *work, struct pool_device *device, const char *attribute, const char *type) {
    const void *scope = pool_item(work, &work->partitions, attribute, sizeof(struct index_key));
    struct partition_group *group = scope ? pool_item(work, scope, type, sizeof *group) : NULL;
    if (!group || !device->draws)
        return;
    qsort(device->draws, device->draw_count, sizeof *device->draws, by_falling_amount);
    work->effort -= device->draw_count;
    if (group->first) {
        group->last->next_of_type = device;
    } else {
        group->first = device;
        group->summary = (struct partition_summary){.attribute = attribute, .type = type};
        if (work->partitions.group_count < POOL_SUMMARY_MAX)
            work->partitions.groups[work->partitions.group_count++] = group;
        else
            POOL_NOTE(work, POOL_PARTITIONS_OVER_CAP, "device %.63s brings the partition types to more than %d",
                      device->key.name, POOL_SUMMARY_MAX);
    }
    group->last = device;
    group->summary.total++;
    work->partitions.member_count++;
    if (!same_cost(group->first, device))
        POOL_NOTE(work, POOL_COST_MISMATCH, "device %.63s of type %.63s does not cost the same as device %.63s",
                  device->key.name, type, group->first->key.name);
}

void pool_partitions_add(struct pool_work *work, struct pool_device *device) {
    work->status.takes_default = !work->partitions.declared;
    const char *attribute =
        work->partitions.declared ? device->slice->partition_attribute : work->input.default_attribute;
    if (!attribute)
        return;
    const char *type = device_attribute(device->device, work->input.driver, attribute);
    if (type && *type)
        join_group(work, device, attribute, type);
    else if (!work->partitions.untyped)
        work->partitions.untyped = device;
}

void pool_partitions_check(struct pool_work *work) {
    const struct pool_device *untyped = work->partitions.untyped;
    bool declared = work->partitions.declared;
    if (declared && !work->counters.exist)
        POOL_NOTE(work, POOL_TYPE_MISSING, "partitionTypeAttribute is set, but there are no sharedCounters");
    if (untyped) {
        enum pool_flaw flaw = declared || !work->partitions.group_count ? POOL_TYPE_MISSING : POOL_PARTITION_UNTYPED;
        POOL_NOTE(work, flaw, "device %.63s consumes counters and has no string attribute %s", untyped->key.name,
                  declared ? untyped->slice->partition_attribute : work->input.default_attribute);
    }
    if (work->counters.invalid || work->flaws[POOL_TYPE_MISSING] || work->flaws[POOL_COST_MISMATCH] ||
        work->flaws[POOL_PARTITIONS_OVER_CAP])
        work->partitions.group_count = work->partitions.member_count = 0;
}

bool pool_partitions_pack_next(struct pool_work *work, size_t position) {
    (void)position;
    const struct pool_device *device = work->partitions.next_to_pack;
    if (!device) {
        device = work->partitions.groups[work->partitions.packed_groups++]->first;
        pool_packing_begin(work);
    }
    struct partition_group *group = work->partitions.groups[work->partitions.packed_groups - 1];
    group->summary.allocatable += !device->holders && !device->blocked && pool_packing_take(work, device);
    work->partitions.next_to_pack = device->next_of_type;
    return true;
}

static int by_attribute_and_type(const void *a, const void *b) {
    const struct partition_summary *left = a, *right = b;
    int order = strcmp(left->attribute, right->attribute);
    return order ? order : strcmp(left->type, right->type);
}

void pool_partitions_summarize(struct pool_work *work) {
    size_t count = work->partitions.group_count;
    struct partition_summary *summaries = count ? ARENA_NEW(&work->kept, struct partition_summary, count) : NULL;
    if (!summaries)
        return;
    for (size_t i = 0; i < count; i++)
        summaries[i] = work->partitions.groups[i]->summary;
    qsort(summaries, count, sizeof *summaries, by_attribute_and_type);
    for (size_t i = 0; i < count; i++) {
        summaries[i].attribute = arena_strdup(&work->kept, summaries[i].attribute);
        summaries[i].type = arena_strdup(&work->kept, summaries[i].type);
    }
    work->status.partitions = summaries;
    work->status.partition_count = count;
}
