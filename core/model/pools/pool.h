/* pool.h: calculates the status of one pool. Pure, linear in its input, and able to pause after any slice, allocation
 * or device, so that no pool is too large for one turn of the loop.
 * Ownership: the input and its two arrays are copied. What they point to must not change until the work is freed. */
#pragma once

#include "model/device_selector.h"
#include "model/pools/pool_status.h"
#include "model/pools/taint_answers.h"

/* A class whose free units are wanted. */
struct pool_demand {
    const struct class *class;
    struct device_selector selector;
};

struct pool_input {
    const char *driver, *name;
    const struct slice *const *slices; /* Of every generation, sorted by name. */
    size_t slice_count;
    const struct allocation *const *allocations; /* In any order. */
    size_t allocation_count;
    const struct taint_rules *rules;
    struct taint_answers *answers;
    const char *default_attribute; /* NULL for none. */
    const struct pool_demand *demands;
    size_t demand_count;
};

struct pool_work;
struct pool_work *pool_begin(const struct pool_input *input); /* NULL when out of memory. */
void pool_work_free(struct pool_work *work);                  /* Accepts NULL. */

/* Works until it is done or *effort is spent. When it is done, *arena is overwritten with one that the caller frees,
 * and that holds all of *status but `driver` and `name`, which are the input's. Unless it paused, the work is then
 * over. */
enum progress pool_advance(struct pool_work *work, int64_t *effort, struct pool_status *status, struct arena *arena);
