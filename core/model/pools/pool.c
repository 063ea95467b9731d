#include <inttypes.h>

#include "base/strings.h"
#include "model/pools/pool_work.h"

/* What a pool costs before its first device, and what filing a device under its name does. */
enum { EFFORT_PER_POOL = 16, EFFORT_PER_DEVICE = 2 };

/* Claims lie scattered over the heap, so they are fetched into the processor's cache this far ahead. */
enum { FETCH_AHEAD = 8 };

static void fetch_allocation(const struct pool_input *input, size_t position) {
    if (position >= input->allocation_count)
        return;
    __builtin_prefetch(input->allocations[position]);
    __builtin_prefetch(input->allocations[position] + 2); /* Where its strings usually are. */
}

static void *copy_pointers(struct arena *arena, const void *items, size_t count) {
    void *copy = arena_alloc(arena, count * sizeof(void *));
    return copy && count ? memcpy(copy, items, count * sizeof(void *)) : copy;
}

struct pool_work *pool_begin(const struct pool_input *input) {
    enum { USUAL_SCRATCH = 4000 };
    for (size_t i = 0; i < FETCH_AHEAD; i++)
        fetch_allocation(input, i);
    struct arena scratch = {0};
    arena_reserve(&scratch, USUAL_SCRATCH);
    struct pool_work *work = ARENA_NEW(&scratch, struct pool_work, 1);
    const struct slice **slices = copy_pointers(&scratch, input->slices, input->slice_count);
    const struct allocation **allocations = copy_pointers(&scratch, input->allocations, input->allocation_count);
    const char *attribute = arena_strdup(&scratch, input->default_attribute);
    if (!work || scratch.failed) {
        arena_free(&scratch);
        return NULL;
    }
    work->scratch = scratch;
    work->input = *input;
    work->input.slices = work->slices = slices;
    work->input.allocations = allocations;
    work->input.default_attribute = attribute;
    work->status = (struct pool_status){.driver = input->driver, .name = input->name};
    work->rules = taint_rules_of_pool(input->rules, input->driver, input->name);
    return work;
}

void pool_work_free(struct pool_work *work) {
    if (!work)
        return;
    index_free(&work->index);
    arena_free(&work->kept);
    arena_free(&work->scratch);
}

/* The chosen slices gather at the front of the array, and a higher generation starts them again. */
static bool choose_slice(struct pool_work *work, size_t position) {
    const struct slice *slice = work->slices[position];
    struct pool_status *status = &work->status;
    if (!position || slice->generation > status->generation) {
        status->generation = slice->generation;
        status->node = slice->node;
        status->slice_count = work->device_count = 0;
        work->expected_slices = 0;
    }
    if (slice->generation < status->generation)
        return true;
    work->slices[status->slice_count++] = slice;
    work->device_count += slice->device_count;
    work->expected_slices = max64(work->expected_slices, slice->expected_slices);
    if (!str_eq(status->node, slice->node))
        status->node = NULL;
    return true;
}

static void check_completeness(struct pool_work *work) {
    struct pool_status *status = &work->status;
    work->effort -= EFFORT_PER_POOL;
    status->node = arena_strdup(&work->kept, status->node);
    if ((int64_t)status->slice_count < work->expected_slices) {
        POOL_NOTE(work, POOL_INCOMPLETE, "%zu/%" PRId64 " slices of generation %" PRId64 " are published",
                  status->slice_count, work->expected_slices, status->generation);
        return;
    }
    status->complete = status->slice_count > 0;
    if (status->complete && work->input.demand_count)
        status->free = ARENA_NEW(&work->kept, int64_t, work->input.demand_count);
    work->devices = arena_alloc(&work->scratch, work->device_count * sizeof *work->devices);
}

static bool read_slice(struct pool_work *work, size_t position) {
    const struct slice *slice = work->slices[position];
    if (slice->expected_slices != (int64_t)work->status.slice_count)
        POOL_NOTE(work, POOL_SLICE_COUNT_MISMATCH, "slice %.63s expects %" PRId64 " slices and there are %zu",
                  slice->name, slice->expected_slices, work->status.slice_count);
    work->partitions.declared |= slice->device_count && slice->partition_attribute;
    pool_counters_add(work, slice);
    for (size_t i = 0; i < slice->device_count; i++) {
        struct pool_device *device = &work->devices[work->status.counts.total++];
        *device = (struct pool_device){{&work->devices, slice->devices[i].name}, &slice->devices[i], .slice = slice};
        for (size_t j = 0; j < device->device->consumes.count; j++)
            work->counters.grouped |= device->device->consumes.items[j].groups.count > 0;
        const void *first = index_add(&work->index, &device->key);
        work->scratch.failed |= !first;
        if (first != device)
            POOL_NOTE(work, POOL_DUPLICATE_DEVICE, "device %.63s is published more than once", device->key.name);
    }
    work->effort -= (int64_t)slice->device_count * EFFORT_PER_DEVICE;
    return true;
}

static bool hold_device(struct pool_work *work, size_t position) {
    const struct allocation *allocation = work->input.allocations[position];
    fetch_allocation(&work->input, position + FETCH_AHEAD);
    struct pool_device *device = index_find(&work->index, &work->devices, allocation->device);
    if (device) {
        device->holders++;
        pool_shares_hold(work, device, allocation);
        return true;
    }
    size_t known = work->index.count;
    pool_item(work, &work->first_orphan, allocation->device, sizeof(struct index_key));
    work->status.counts.orphaned += work->index.count > known;
    if (!work->first_orphan || strcmp(allocation->device, work->first_orphan) < 0)
        work->first_orphan = allocation->device;
    return true;
}

static void note_orphans(struct pool_work *work) {
    if (work->first_orphan && work->status.complete)
        POOL_NOTE(work, POOL_ORPHANED_ALLOCATION, "device %.63s is allocated but not published", work->first_orphan);
}

static void note_skipped_rules(struct pool_work *work, const struct rule_nodes *rules, const char *device) {
    const char *first = NULL;
    for (size_t i = 0; i < rules->count; i++) {
        const struct taint_rule *rule = rules->items[i]->skipped;
        if (rule && (!first || strcmp(rule->name, first) < 0))
            first = rule->name;
    }
    if (first)
        POOL_NOTE(work, POOL_RULE_SKIPPED, "rule %.63s selects by class or CEL, so it is not applied to device %.63s",
                  first, device);
}

/* False if there is no answer yet. */
static bool judge(struct pool_work *work, const struct class *class, const struct device *device,
                  struct blockage *blockage) {
    struct rule_nodes rules = taint_rules_of_device(&work->rules, device->name);
    note_skipped_rules(work, &rules, device->name);
    enum progress progress = taint_answers_judge(work->input.answers, class, device, &rules, &work->effort, blockage);
    work->scratch.failed |= progress == PROGRESS_NO_MEMORY;
    return progress == PROGRESS_DONE;
}

static bool count_device(struct pool_work *work, size_t position) {
    struct pool_device *device = &work->devices[position];
    struct device_counts *counts = &work->status.counts;
    struct blockage blockage;
    if (!judge(work, NULL, device->device, &blockage))
        return false;
    if (blockage.failure)
        POOL_NOTE(work, POOL_POLICY_FAILED, "%.128s, for device %.63s", blockage.failure, device->key.name);
    if (device->holders > 1 && !device->device->shareable)
        POOL_NOTE(work, POOL_DOUBLE_ALLOCATION, "device %.63s is not shareable and is allocated %" PRIu32 " times",
                  device->key.name, device->holders);
    device->blocked = blockage.blocked;
    ++*(device->holders ? &counts->allocated : device->blocked ? &counts->unavailable : &counts->available);
    if (device->device->consumes.count) {
        pool_counters_draw(work, device);
        pool_partitions_add(work, device);
    }
    if (device->device->shareable)
        pool_shares_add(work, device);
    return true;
}

/* Every device is offered to the first demand, then to the second, and so on. */
static bool offer_device(struct pool_work *work, size_t position) {
    const struct pool_demand *demand = &work->input.demands[position / work->device_count];
    int64_t *units = &work->status.free[position / work->device_count];
    const struct pool_device *device = &work->devices[position % work->device_count];
    struct blockage blockage;
    if (device == work->devices)
        pool_packing_begin(work);
    if (!device_selector_matches(&demand->selector, work->input.driver, device->device))
        return true;
    if (work->counters.invalid) {
        *units = FREE_UNKNOWN;
    } else if (!device->holders) {
        if (!judge(work, demand->class, device->device, &blockage))
            return false;
        *units += !blockage.blocked && pool_packing_take(work, device);
    }
    return true;
}

struct pass {
    size_t count;
    bool (*visit)(struct pool_work *work, size_t position); /* False to be called again with new effort. */
    void (*end)(struct pool_work *work);
};

/* A pass's count is known once those before it have ended. After the last comes one with no `visit`. */
static struct pass present_pass(const struct pool_work *work) {
    const struct pass passes[] = {
        {work->input.slice_count, choose_slice, check_completeness},
        {work->status.slice_count, read_slice, NULL},
        {work->input.allocation_count, hold_device, note_orphans},
        {work->device_count, count_device, pool_partitions_check},
        {work->partitions.member_count, pool_partitions_pack_next, pool_partitions_summarize},
        {work->shares.exist ? work->device_count : 0, pool_shares_count, pool_shares_summarize},
        {work->device_count * work->input.demand_count, offer_device, NULL},
        {0},
    };
    return passes[work->pass];
}

static const char *first_overcommitted(const struct pool_work *work) {
    const char *counter = work->counters.invalid ? NULL : work->counters.overcommitted;
    const char *share = work->shares.invalid ? NULL : work->shares.overcommitted;
    return !counter || (share && work->shares.overcommitted_at < work->counters.overcommitted_at) ? share : counter;
}

static void report_flaws(struct pool_work *work) {
    struct pool_status *status = &work->status;
    struct strings *warnings = &status->warnings;
    work->flaws[POOL_OVERCOMMITTED] = first_overcommitted(work);
    for (enum pool_flaw flaw = 0; flaw < POOL_FIRST_WARNING && !status->error; flaw++) {
        status->error = work->flaws[flaw];
        status->error_reason = flaw;
    }
    for (enum pool_flaw flaw = POOL_FIRST_WARNING; flaw < POOL_FLAW_COUNT; flaw++)
        if (work->flaws[flaw])
            strings_add(warnings, work->flaws[flaw], &work->kept);
}

static bool failed(const struct pool_work *work) {
    return work->kept.failed || work->scratch.failed;
}

static enum progress run_passes(struct pool_work *work) {
    for (struct pass pass; (pass = present_pass(work)).visit && !work->flaws[POOL_INCOMPLETE];
         work->pass++, work->position = 0) {
        for (; work->position < pass.count; work->position++, work->effort--) {
            bool visited = work->effort > 0 && pass.visit(work, work->position);
            if (!visited || failed(work))
                return failed(work) ? PROGRESS_NO_MEMORY : PROGRESS_PAUSED;
        }
        if (pass.end)
            pass.end(work);
        if (failed(work))
            return PROGRESS_NO_MEMORY;
    }
    report_flaws(work);
    return failed(work) ? PROGRESS_NO_MEMORY : PROGRESS_DONE;
}

enum progress pool_advance(struct pool_work *work, int64_t *effort, struct pool_status *status, struct arena *arena) {
    work->effort = *effort;
    enum progress progress = run_passes(work);
    *effort = work->effort;
    if (progress == PROGRESS_DONE) {
        *status = work->status;
        *arena = work->kept;
        work->kept = (struct arena){0};
    }
    return progress;
}
