#include "model/tombstones.h"

#include "base/clock.h"

enum { GENERATION_MS = MINUTE_MS / (TOMBSTONE_GENERATIONS - 1) };

void tombstones_add(struct tombstones *tombstones, const char *uid, int64_t now_ms) {
    tombstones_age(tombstones, now_ms);
    struct generation *youngest = tombstones->generations;
    struct index_key *key = ARENA_NEW(&youngest->arena, struct index_key, 1);
    if (key && (key->name = arena_strdup(&youngest->arena, uid)))
        index_add(&youngest->uids, key);
}

bool tombstones_have(const struct tombstones *tombstones, const char *uid) {
    for (size_t i = 0; i < TOMBSTONE_GENERATIONS; i++)
        if (index_find(&tombstones->generations[i].uids, NULL, uid))
            return true;
    return false;
}

static void drop_oldest(struct tombstones *tombstones) {
    struct generation *all = tombstones->generations, *oldest = &all[TOMBSTONE_GENERATIONS - 1];
    arena_free(&oldest->arena);
    index_free(&oldest->uids);
    memmove(all + 1, all, (size_t)(oldest - all) * sizeof *all);
    *all = (struct generation){0};
}

void tombstones_age(struct tombstones *tombstones, int64_t now_ms) {
    for (size_t i = 0; i < TOMBSTONE_GENERATIONS && now_ms >= tombstones->ages_at_ms; i++) {
        drop_oldest(tombstones);
        tombstones->ages_at_ms += GENERATION_MS;
    }
    if (now_ms >= tombstones->ages_at_ms)
        tombstones->ages_at_ms = now_ms + GENERATION_MS;
}

void tombstones_free(struct tombstones *tombstones) {
    for (size_t i = 0; i < TOMBSTONE_GENERATIONS; i++)
        drop_oldest(tombstones);
    tombstones->ages_at_ms = 0;
}
