/* The pools in order of driver and name, and cursors into that order. */
#include "dra/private.h"

bool pointers_insert(struct pointers *array, size_t position, void *item) {
    if (array->count == array->room) {
        size_t room = array->room ? array->room * 2 : 2;
        void **items = reallocarray(array->items, room, sizeof *items);
        if (!items)
            return false;
        array->items = items;
        array->room = room;
    }
    memmove(array->items + position + 1, array->items + position, (array->count++ - position) * sizeof(void *));
    array->items[position] = item;
    return true;
}

void pointers_remove(struct pointers *array, size_t position) {
    memmove(array->items + position, array->items + position + 1, (--array->count - position) * sizeof(void *));
}

size_t pointers_search(const struct pointers *array, int (*compare)(const void *item, const void *key),
                       const void *key) {
    size_t low = 0;
    for (size_t high = array->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare(array->items[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int by_driver_and_name(const void *item, const void *key) {
    const struct pool *pool = item;
    const char *const *names = key;
    int order = strcmp(pool->driver, names[0]);
    return order ? order : strcmp(pool->name, names[1]);
}

size_t pools_position(const struct pools *pools, const char *driver, const char *name) {
    return pointers_search(&pools->sorted, by_driver_and_name, (const char *[]){driver, name});
}

static struct pool *pool_at(const struct pools *pools, size_t position, const char *driver, const char *name) {
    struct pool *pool = position < pools->sorted.count ? pools->sorted.items[position] : NULL;
    return pool && str_eq(pool->name, name) && str_eq(pool->driver, driver) ? pool : NULL;
}

struct pool *pools_find(const struct pools *pools, const char *driver, const char *name) {
    return pool_at(pools, pools_position(pools, driver, name), driver, name);
}

struct pool *pools_get(struct pools *pools, const char *driver, const char *name) {
    size_t position = pools_position(pools, driver, name);
    struct pool *pool = pool_at(pools, position, driver, name);
    if (pool)
        return pool;
    size_t driver_size = strlen(driver) + 1, name_size = strlen(name) + 1;
    pool = calloc(1, sizeof *pool + driver_size + name_size);
    if (!pool || !pointers_insert(&pools->sorted, position, pool)) {
        free(pool);
        return NULL;
    }
    pool->driver = memcpy(pool + 1, driver, driver_size);
    pool->name = memcpy((char *)(pool + 1) + driver_size, name, name_size);
    return pool;
}

void pools_remove(struct pools *pools, struct pool *pool) {
    pointers_remove(&pools->sorted, pools_position(pools, pool->driver, pool->name));
    if (pool->asked)
        arena_free(&pool->asked->arena);
    arena_free(&pool->usual.arena);
    free(pool->slices.items);
    free(pool->allocations.items);
    free(pool);
}

size_t pool_cursor_position(const struct pool_cursor *cursor, const struct pools *pools) {
    if (!cursor->passed.length)
        return 0;
    const char *driver = cursor->passed.data, *name = driver + strlen(driver) + 1;
    size_t position = pools_position(pools, driver, name);
    return position + (pool_at(pools, position, driver, name) != NULL);
}

bool pool_cursor_pass(struct pool_cursor *cursor, const struct pool *pool) {
    buf_clear(&cursor->passed);
    buf_add(&cursor->passed, pool->driver, strlen(pool->driver) + 1);
    buf_puts(&cursor->passed, pool->name);
    return !cursor->passed.failed;
}

void pools_each_driver(const struct pools *pools, void (*each)(void *context, const char *driver, const char *slice),
                       void *context) {
    const char *told = NULL;
    for (size_t i = 0; i < pools->sorted.count; i++) {
        const struct pool *pool = pools->sorted.items[i];
        if (pool->slices.count && !str_eq(pool->driver, told))
            each(context, told = pool->driver, ((const struct slice *)pool->slices.items[0])->name);
    }
}
