/* Sums the capacities of a pool's shareable devices, and what is consumed of them. */
#include <stdlib.h>

#include "base/quantity.h"
#include "model/pools/pool_work.h"

struct capacity_sum {
    struct index_key key;
    struct capacity_summary summary;
};

void pool_shares_hold(struct pool_work *work, struct pool_device *device, const struct allocation *allocation) {
    struct measures capacity = device->device->capacity, consumed = allocation->consumed;
    device->held_whole |= allocation->whole;
    if (!device->uses && capacity.count)
        device->uses = ARENA_NEW(&work->scratch, int64_t, capacity.count);
    for (size_t i = 0; device->uses && i < capacity.count; i++) {
        const struct measure *amount =
            allocation->whole ? &capacity.items[i] : measures_find(consumed, capacity.items[i].name);
        if (amount)
            device->uses[i] = quantity_add(device->uses[i], amount->milli);
    }
    work->effort -= (int64_t)capacity.count;
}

static void add_capacity(struct pool_work *work, const struct pool_device *device, const struct measure *capacity,
                         int64_t use) {
    struct capacity_sum *sum = pool_item(work, &work->shares, capacity->name, sizeof *sum);
    if (!sum)
        return;
    struct capacity_summary *summary = &sum->summary;
    if (!summary->name && work->shares.sum_count < POOL_SUMMARY_MAX)
        work->shares.sums[work->shares.sum_count++] = sum;
    else if (!summary->name)
        POOL_NOTE(work, POOL_SHAREABLE_OVER_CAP, "device %.63s brings the names of capacities to more than %d",
                  device->key.name, POOL_SUMMARY_MAX);
    summary->name = capacity->name;
    if (!summary->total)
        summary->binary = capacity->milli && capacity->binary;
    summary->total = quantity_add(summary->total, capacity->milli);
    summary->consumed = quantity_add(summary->consumed, use);
    if (summary->total == AMOUNT_INVALID || summary->consumed == AMOUNT_INVALID) {
        work->shares.invalid = true;
        POOL_NOTE(work, POOL_QUANTITY_INVALID, "%scapacity %.63s of device %.63s is unreadable, negative or too large",
                  summary->total == AMOUNT_INVALID ? "" : "what is consumed of ", capacity->name, device->key.name);
    }
    if (use > capacity->milli && !work->shares.overcommitted) {
        work->shares.overcommitted_at = (size_t)(device - work->devices);
        work->shares.overcommitted =
            pool_text(work, POOL_OVERCOMMITTED, "device %.63s has less %.63s than is consumed of it", device->key.name,
                      capacity->name);
    }
}

void pool_shares_add(struct pool_work *work, const struct pool_device *device) {
    struct measures capacity = device->device->capacity;
    for (size_t i = 0; i < capacity.count; i++)
        add_capacity(work, device, &capacity.items[i], device->uses ? device->uses[i] : 0);
    work->shares.exist = true;
}

static bool has_room(const struct pool_device *device) {
    struct measures capacity = device->device->capacity;
    for (size_t i = 0; device->uses && i < capacity.count; i++)
        if (capacity.items[i].milli && capacity.items[i].milli - device->uses[i] < max64(1, device->device->least[i]))
            return false;
    return !device->held_whole;
}

/* A partition draws its counters with its first share. Each is tried alone. */
bool pool_shares_count(struct pool_work *work, size_t position) {
    const struct pool_device *device = &work->devices[position];
    if (!device->device->shareable || device->blocked)
        return true;
    if (device->holders) {
        work->shares.partially += has_room(device);
    } else {
        pool_packing_begin(work);
        work->shares.fully += work->counters.invalid || pool_packing_take(work, device);
    }
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct capacity_summary *)a)->name, ((const struct capacity_summary *)b)->name);
}

void pool_shares_summarize(struct pool_work *work) {
    if (!work->shares.exist || work->shares.invalid || work->flaws[POOL_SHAREABLE_OVER_CAP])
        return;
    size_t count = work->shares.sum_count;
    struct shareable_summary *summary = ARENA_NEW(&work->kept, struct shareable_summary, 1);
    struct capacity_summary *capacities = ARENA_NEW(&work->kept, struct capacity_summary, count);
    if (!summary || !capacities)
        return;
    for (size_t i = 0; i < count; i++)
        capacities[i] = work->shares.sums[i]->summary;
    qsort(capacities, count, sizeof *capacities, by_name);
    for (size_t i = 0; i < count; i++)
        capacities[i].name = arena_strdup(&work->kept, capacities[i].name);
    *summary = (struct shareable_summary){work->shares.fully, work->shares.partially, capacities, count};
    work->status.shareable = summary;
}
