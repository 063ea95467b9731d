#include "explain/people.h"

#include "explain/private.h"
#include "explain/sorting.h"
#include "explain/why.h"
#include "model/key.h"

struct listing {
    struct explainer *explainer;
    const char *root, *leaf;
    struct arena *arena;
    struct person_use *people;
    size_t count;
};

static bool is_wanted(const struct listing *listing, struct tenant *tenant) {
    if (str_eq(tenant->name, listing->root) || str_eq(tenant->name, listing->leaf))
        return tenant_counts_users(tenant);
    return tenant->branch.per_user.given &&
           (!listing->root || explain_is_within(listing->explainer, tenant->name, listing->root)) &&
           (!listing->leaf || explain_is_within(listing->explainer, listing->leaf, tenant->name));
}

static struct key_use use_of_limit(struct listing *listing, const struct bound *bound, int64_t used,
                                   enum enforcement enforcement) {
    struct key key;
    return (struct key_use){bound->key,
                            key_parse(bound->key, &key, NULL) ? arena_strdup(listing->arena, key.name) : NULL, used,
                            bound->milli, .enforcement = enforcement};
}

static void add_person(struct listing *listing, const struct tenant *tenant, const char *user) {
    const struct explainer *explainer = listing->explainer;
    const struct tally *used = &people_find(tenant->branch.people, user)->used;
    struct scope scope = scope_of(&tenant->branch, user);
    struct key_use *keys =
        ARENA_NEW(listing->arena, struct key_use, scope.bound_count + used->count + scope.hours->limits.count);
    size_t count = 0;
    if (!keys)
        return;
    for (const struct bound *bound = scope.bounds; count < scope.bound_count; bound++)
        keys[count++] =
            use_of_limit(listing, bound, tally_get(used, bound->counter, SHARE_ALL), tenant->branch.enforcement);
    for (uint32_t i = 0; i < used->count; i++) {
        uint32_t counter = used->items[i].counter;
        const char *name = counters_name(&explainer->pricing->counters, counter);
        bool listed = !usage_is_of_key(explainer, &used->items[i]);
        for (size_t j = 0; j < scope.bound_count; j++)
            listed |= scope.bounds[j].counter == counter;
        if (!listed)
            keys[count++] = (struct key_use){name, name, tally_get(used, counter, SHARE_ALL), NO_AMOUNT,
                                             .implied = usage_is_implied(explainer, used, counter)};
    }
    sort(keys, count, sizeof *keys, by_name);
    for (size_t i = 0; i < scope.hours->limits.count; i++) {
        const struct bound *bound = &scope.hours_bounds[i];
        keys[count] = use_of_limit(listing, bound,
                                   person_hours(explainer->cluster, tenant, user, scope.hours->period, bound->counter),
                                   scope.hours->enforcement);
        keys[count].dates = usage_dates(scope.hours->period, listing->arena);
        keys[count++].period = period_name(scope.hours->period);
    }
    ARENA_APPEND(listing->arena, listing->people, listing->count, tenant->name, arena_strdup(listing->arena, user),
                 keys, count);
}

static void add_if_idle(void *context, const char *name, const char *user) {
    struct listing *listing = context;
    struct tenant *tenant = tenants_find(listing->explainer->cluster, name);
    if (tenant && tenant->branch.per_user.hours.limits.count && !people_find(tenant->branch.people, user)->used.count &&
        is_wanted(listing, tenant))
        add_person(listing, tenant, user);
}

static int by_tenant_and_user(const void *first, const void *second) {
    const struct person_use *a = first, *b = second;
    int order = strcmp(a->tenant, b->tenant);
    return order ? order : strcmp(a->user, b->user);
}

void people_sort(struct person_use *people, size_t count) {
    sort(people, count, sizeof *people, by_tenant_and_user);
}

struct person_use *usage_of_people(struct explainer *explainer, const char *root, const char *leaf, struct arena *arena,
                                   size_t *count) {
    struct listing listing = {explainer, root, leaf, .arena = arena};
    for (struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next)
        for (const struct person *person = is_wanted(&listing, tenant) ? tenant->branch.people : NULL; person;
             person = person->hh.next)
            add_person(&listing, tenant, person->name);
    budgets_each_person(cluster_budgets(explainer->cluster), add_if_idle, &listing);
    *count = arena->failed ? 0 : listing.count;
    people_sort(listing.people, *count);
    return listing.people;
}

struct person_use *usage_of_person(struct explainer *explainer, struct tenant *namespace, const char *user,
                                   struct arena *arena, size_t *count) {
    struct listing listing = {explainer, .leaf = namespace->name, arena};
    TREE_EACH_UP (at, &namespace->branch)
        if (is_wanted(&listing, tenant_of(at)) &&
            (at->per_user.hours.limits.count || people_find(at->people, user)->used.count))
            add_person(&listing, tenant_of(at), user);
    *count = arena->failed ? 0 : listing.count;
    return listing.people;
}

struct roll {
    const struct cluster *cluster;
    struct tenant *namespace;
    struct arena *arena;
    struct member *members;
    size_t count;
};

static void add_member(struct roll *roll, const char *user, bool busy, bool recent) {
    int64_t left = INT64_MAX;
    TREE_EACH_UP (at, &roll->namespace->branch) {
        for (size_t i = 0; i < at->per_user.hours.limits.count; i++) {
            const struct bound *bound = &at->user_hours_bounds[i];
            int64_t used = person_hours(roll->cluster, tenant_of(at), user, at->per_user.hours.period, bound->counter);
            left = min64(left, max64(0, bound->milli - used));
            recent |= used > 0;
        }
    }
    if (recent)
        ARENA_APPEND(roll->arena, roll->members, roll->count, user, left, busy);
}

static void add_idle_member(void *context, const char *user, bool recent) {
    struct roll *roll = context;
    if (!people_find(roll->namespace->branch.people, user)->own.count)
        add_member(roll, user, false, recent);
}

static int by_hours_left(const void *first, const void *second) {
    const struct member *a = first, *b = second;
    if (a->hours_left != b->hours_left)
        return a->hours_left < b->hours_left ? -1 : 1;
    return a->busy != b->busy ? b->busy - a->busy : strcmp(a->user, b->user);
}

struct member *people_of_namespace(struct explainer *explainer, struct tenant *namespace, struct arena *arena,
                                   size_t *count) {
    struct roll roll = {explainer->cluster, namespace, .arena = arena};
    for (const struct person *person = namespace->branch.people; person; person = person->hh.next)
        if (person->own.count)
            add_member(&roll, person->name, true, true);
    meters_each_person(explainer->meters, namespace, add_idle_member, &roll);
    *count = arena->failed ? 0 : roll.count;
    sort(roll.members, *count, sizeof *roll.members, by_hours_left);
    return roll.members;
}
