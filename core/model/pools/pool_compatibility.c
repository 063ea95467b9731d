/* Devices may consume from one counter set together only while some compatibility group has all of them. As in the
 * scheduler, the groups of an allocated device are those that its slice has now. */
#include "model/pools/pool_work.h"

/* How many devices are on a counter set, or in a group that has had each device of its set so far. */
struct members {
    struct index_key key;
    size_t allocated;
    size_t packing; /* The one that `packed` belongs to. */
    size_t packed;
};

static struct members *members_of(struct pool_work *work, const void *scope, const char *name) {
    struct members *members = scope ? pool_item(work, scope, name, sizeof *members) : NULL;
    if (members && members->packing != work->counters.packing) {
        members->packing = work->counters.packing;
        members->packed = 0;
    }
    return members;
}

static struct members *set_members(struct pool_work *work, const struct pool_device *device, const char *name) {
    const struct counter_set *set = pool_counters_find(work, device, name);
    return members_of(work, set ? &set->groups : NULL, "");
}

/* Devices with no group go only with each other, as if they had a group of their own. */
static struct strings groups_of(const struct counter_set *consumed) {
    static const char *none[] = {""};
    return consumed->groups.count ? consumed->groups : (struct strings){none, 1};
}

/* NULL unless the group has every device that is on the set. */
static struct members *common_group(struct pool_work *work, const struct members *set, const char *name) {
    struct members *group = members_of(work, set, name);
    return group && group->allocated + group->packed == set->allocated + set->packed ? group : NULL;
}

bool pool_compatibility_admits(struct pool_work *work, const struct pool_device *device) {
    struct counter_sets consumes = device->device->consumes;
    bool admitted = true;
    for (size_t i = 0; work->counters.grouped && admitted && i < consumes.count; i++) {
        const struct members *set = set_members(work, device, consumes.items[i].name);
        struct strings groups = groups_of(&consumes.items[i]);
        admitted = false;
        for (size_t j = 0; set && !admitted && j < groups.count; j++)
            admitted = common_group(work, set, groups.items[j]) != NULL;
    }
    return admitted;
}

static void count_in(struct members *members, const struct pool_device *device) {
    if (members)
        ++*(device->holders ? &members->allocated : &members->packed);
}

void pool_compatibility_join(struct pool_work *work, const struct pool_device *device) {
    struct counter_sets consumes = device->device->consumes;
    for (size_t i = 0; work->counters.grouped && i < consumes.count; i++) {
        struct members *set = set_members(work, device, consumes.items[i].name);
        struct strings groups = groups_of(&consumes.items[i]);
        for (size_t j = 0; set && j < groups.count; j++)
            count_in(common_group(work, set, groups.items[j]), device);
        count_in(set, device);
    }
}
