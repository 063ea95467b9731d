#include "model/label_pool.h"

#include <stdlib.h>

#include "base/table.h"

struct pooled_text {
    UT_hash_handle hh;
    size_t users;
    char text[];
};

static const char *share(struct label_pool *pool, const char *text) {
    struct pooled_text *pooled = NULL;
    HASH_FIND_STR(pool->texts, text, pooled);
    if (!pooled)
        HASH_ADD_NEW(pool->texts, text, text, pooled);
    if (!pooled)
        return NULL;
    pooled->users++;
    return pooled->text;
}

static void release(struct label_pool *pool, const char *text) {
    struct pooled_text *pooled = text ? CONTAINER_OF(text, struct pooled_text, text) : NULL;
    if (!pooled || --pooled->users)
        return;
    HASH_DEL(pool->texts, pooled);
    free(pooled);
}

bool label_pool_share(struct label_pool *pool, struct labels *labels) {
    struct labels shared = {labels->count ? calloc(labels->count, sizeof *shared.items) : NULL, 0};
    bool ok = shared.items || !labels->count;
    for (; ok && shared.count < labels->count; shared.count++) {
        struct label *label = &shared.items[shared.count];
        *label = (struct label){share(pool, labels->items[shared.count].key),
                                share(pool, labels->items[shared.count].value)};
        ok = label->key && label->value;
    }
    if (ok)
        *labels = shared;
    else
        label_pool_release(pool, shared);
    return ok;
}

void label_pool_release(struct label_pool *pool, struct labels shared) {
    for (size_t i = 0; i < shared.count; i++) {
        release(pool, shared.items[i].key);
        release(pool, shared.items[i].value);
    }
    free(shared.items);
}
