#include "model/counters.h"

#include "base/table.h"

struct counter {
    UT_hash_handle hh;
    uint32_t number;
    char name[];
};

uint32_t counters_find(const struct counters *counters, const char *name) {
    struct counter *counter = NULL;
    HASH_FIND_STR(counters->by_name, name, counter);
    return counter ? counter->number : NO_COUNTER;
}

uint32_t counters_add(struct counters *counters, const char *name) {
    uint32_t known = counters_find(counters, name);
    const char **names = known ? NULL : reallocarray(counters->names, counters->count + 2, sizeof *names);
    if (!names)
        return known;
    counters->names = names;
    struct counter *counter;
    HASH_ADD_NEW(counters->by_name, name, name, counter);
    if (!counter)
        return NO_COUNTER;
    counter->number = ++counters->count;
    names[counter->number] = counter->name;
    return counter->number;
}

const char *counters_name(const struct counters *counters, uint32_t counter) {
    return counters->names[counter];
}

void counters_free(struct counters *counters) {
    HASH_FREE_ALL(counters->by_name, free);
    free(counters->names);
    *counters = (struct counters){0};
}
