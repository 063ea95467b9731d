#include "model/slice.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "model/names.h"

enum { IDENTIFIER_MAX = 32 };

static const struct attribute *find_attribute(const struct device *device, const char *name) {
    for (size_t i = 0; i < device->attribute_count; i++)
        if (strcmp(device->attributes[i].name, name) == 0)
            return &device->attributes[i];
    return NULL;
}

const char *device_attribute(const struct device *device, const char *driver, const char *full_name) {
    const struct attribute *found = find_attribute(device, full_name);
    if (!found && str_starts(full_name, driver) && full_name[strlen(driver)] == '/')
        found = find_attribute(device, full_name + strlen(driver) + 1);
    return found ? found->text : NULL;
}

size_t identifier_length(const char *text) {
    size_t length = 0;
    while (text[length] == '_' || (length ? isalnum : isalpha)((unsigned char)text[length]))
        length++;
    return length;
}

bool attribute_name_is_valid(const char *full_name) {
    const char *slash = strchr(full_name, '/');
    char domain[LABEL_MAX + 1] = "";
    if (!slash || slash - full_name > LABEL_MAX)
        return false;
    for (const char *at = full_name; at < slash; at++)
        domain[at - full_name] = (char)tolower((unsigned char)*at);
    size_t length = identifier_length(slash + 1);
    return name_is_subdomain(domain) && length && length <= IDENTIFIER_MAX && !slash[1 + length];
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct measure *)a)->name, ((const struct measure *)b)->name);
}

void measures_sort(struct measures measures) {
    if (measures.count)
        qsort(measures.items, measures.count, sizeof *measures.items, by_name);
}

const struct measure *measures_find(struct measures sorted, const char *name) {
    const struct measure wanted = {.name = name};
    return sorted.count ? bsearch(&wanted, sorted.items, sorted.count, sizeof wanted, by_name) : NULL;
}

int64_t device_share(const struct device *device, struct measures consumed) {
    int64_t largest = 1;
    for (const struct measure *used = consumed.items; used != consumed.items + consumed.count; used++) {
        const struct measure *all = measures_find(device->capacity, used->name);
        if (!all || all->milli == AMOUNT_INVALID || used->milli > all->milli)
            return MILLI;
        if (used->milli)
            largest = max64(largest, (int64_t)(((__int128)used->milli * MILLI + all->milli - 1) / all->milli));
    }
    return largest;
}
