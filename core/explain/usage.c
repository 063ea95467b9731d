/* What each tenant uses, and through which objects. */
#include "explain/usage.h"

#include "base/index.h"
#include "budget/guarantees.h"
#include "cluster/claims.h"
#include "cluster/gangs.h"
#include "cluster/nodes.h"
#include "cluster/vmis.h"
#include "explain/private.h"
#include "explain/report.h"
#include "explain/sorting.h"
#include "model/key.h"
#include "policy/rules.h"

static bool is_class(const struct explainer *explainer, uint32_t counter) {
    return classes_find(explainer->pricing->classes, counters_name(&explainer->pricing->counters, counter)) != NULL;
}

bool usage_is_implied(const struct explainer *explainer, const struct tally *tally, uint32_t counter) {
    const struct pricing *pricing = explainer->pricing;
    const char *name = counters_name(&pricing->counters, counter);
    for (size_t i = 0; !is_class(explainer, counter) && i < pricing->classes.count; i++) {
        const struct class *class = pricing->classes.items[i];
        uint32_t of_class = counters_find(&pricing->counters, class->name);
        if ((tally_get(tally, of_class, SHARE_ALL) || tally_get(tally, of_class, SHARE_WAITING)) &&
            (str_eq(name, KEY_TOTAL_NAME) ||
             str_eq(name, class->resource ? class->resource : key_of_device_class(class->device_class).name)))
            return true;
    }
    return false;
}

bool usage_is_of_key(const struct explainer *explainer, const struct tally_item *item) {
    return item->share == SHARE_ALL && item->counter != counters_find(&explainer->pricing->counters, UNCLASSED_COUNTER);
}

static struct key_use use_of(const struct explainer *explainer, const struct branch *branch, uint32_t counter,
                             const struct bound *bound) {
    const char *name = counters_name(&explainer->pricing->counters, counter);
    return (struct key_use){
        bound ? bound->key : name,
        name,
        tally_get(&branch->used, counter, SHARE_ALL),
        bound ? bound->milli : NO_AMOUNT,
        tally_get(&branch->own, counter, SHARE_ALL),
        tally_get(&branch->used, counter, SHARE_PLACED),
        .enforcement = bound ? branch->enforcement : ENFORCE_UNSET,
        .implied =
            !bound && !guaranteed_to(branch, false, counter) && usage_is_implied(explainer, &branch->used, counter),
        .waiting = tally_get(&branch->used, counter, SHARE_WAITING),
        .guaranteed = guaranteed_to(branch, false, counter),
        .borrowed = tenant_borrowed(branch, counter),
    };
}

static struct key_use *find_key(const struct tenant_use *use, const char *counter) {
    for (size_t i = 0; i < use->key_count; i++)
        if (str_eq(use->keys[i].counter, counter))
            return &use->keys[i];
    return NULL;
}

static void describe(struct explainer *explainer, struct tenant *tenant, struct tenant_use *use, struct arena *arena) {
    const struct branch *branch = &tenant->branch;
    arena->failed |= tenant_exists(tenant) && !rules_prepare(explainer->policies, tenant);
    use->fault = arena_strdup(arena, budget_own_fault(branch));
    use->in_cycle = branch->in_cycle;
    use->unbudgeted = !budget_firmest(cluster_budgets(explainer->cluster), &tenant->branch).tenant;
    use->when_full = when_full_of(&tenant->branch);
    use->keys = ARENA_NEW(arena, struct key_use,
                          branch->bound_count + branch->used.count + branch->above.count + branch->hours.limits.count +
                              branch->spend.limits.count);
    if (!use->keys)
        return;
    for (size_t i = 0; i < branch->bound_count; i++)
        use->keys[use->key_count++] = use_of(explainer, branch, branch->bounds[i].counter, &branch->bounds[i]);
    for (uint32_t i = 0; i < branch->used.count; i++) {
        const struct tally_item *item = &branch->used.items[i];
        struct tally_item as_use = {.counter = item->counter, .share = SHARE_ALL};
        bool only_waits = item->share == SHARE_WAITING && !tally_get(&branch->used, item->counter, SHARE_ALL);
        bool listed = !usage_is_of_key(explainer, only_waits ? &as_use : item);
        for (size_t j = 0; !listed && j < branch->bound_count; j++)
            listed = branch->bounds[j].counter == item->counter;
        if (!listed)
            use->keys[use->key_count++] = use_of(explainer, branch, item->counter, NULL);
    }
    for (uint32_t i = 0; i < branch->above.count; i++) {
        uint32_t counter = branch->above.items[i].counter;
        if (branch->above.items[i].share == SHARE_ALL &&
            !find_key(use, counters_name(&explainer->pricing->counters, counter)))
            use->keys[use->key_count++] = use_of(explainer, branch, counter, NULL);
    }
    sort(use->keys, use->key_count, sizeof *use->keys, by_name);
}

struct tenant_use usage_of_tenant(struct explainer *explainer, struct tenant *tenant, struct arena *arena) {
    struct tenant_use use = {.name = tenant->name};
    describe(explainer, tenant, &use, arena);
    return use;
}

struct entry {
    struct index_key key;
    struct tenant_use use;
};

static void add_hours(void *context, const struct hours_use *hours) {
    struct entry *entry = index_find(context, NULL, hours->tenant);
    if (entry)
        entry->use.keys[entry->use.key_count++] = (struct key_use){hours->key,
                                                                   hours->key,
                                                                   hours->used,
                                                                   hours->limit,
                                                                   NO_AMOUNT,
                                                                   NO_AMOUNT,
                                                                   period_name(hours->period),
                                                                   .enforcement = hours->enforcement};
}

const char *usage_dates(enum period period, struct arena *arena) {
    if (!period_has_dates(period))
        return NULL;
    return arena_printf(arena, "%s to %s", day_format(period_first_day(period, 0)).text,
                        day_format(period_next(period, 0) - 1).text);
}

/* What grants of `written` in all add to the limit. The policy may cap them, and hours outside their dates are 0. */
static int64_t granted_in_force(const struct explainer *explainer, struct tenant *tenant, const struct key_use *use,
                                int64_t written) {
    struct arena arena = {0};
    struct allowance plain;
    int64_t added = min64(written, use->limit);
    if (added && rules_bound_grants(tenant) && rules_without_grants(explainer->policies, tenant, &arena, &plain))
        added = max64(0, use->limit - grant_amount(use->period ? plain.hours.limits : plain.limits, use->key));
    arena_free(&arena);
    return added;
}

void usage_put_grant(struct buf *text, const struct key_use *use, int64_t milli, const char *from, const char *until,
                     const char *reason) {
    buf_printf(text, "%s+%s%s", text->length ? "; " : "", quantity_format(milli).text, use->period ? "h" : "");
    if (from)
        buf_printf(text, " from %s", from);
    buf_printf(text, " until %s", until);
    if (reason)
        buf_printf(text, " (%s)", reason);
}

void usage_add_grants(const struct explainer *explainer, struct tenant *tenant, struct key_use *use,
                      struct arena *arena) {
    struct buf text = {0};
    int64_t written = 0;
    for (size_t i = 0; tenant->budget && use->limit != NO_AMOUNT && i < tenant->budget->spec.grants.count; i++) {
        const struct grant *grant = &tenant->budget->spec.grants.items[i];
        int64_t milli = grant_amount(use->period ? grant->hours : grant->limits, use->key);
        enum grant_phase phase =
            grant_phase(grant, explainer->settings->time_zone, cluster_now(explainer->cluster).unix_ms / SECOND_MS);
        if (!milli || phase == GRANT_LAPSED)
            continue;
        usage_put_grant(&text, use, milli, phase == GRANT_TO_COME ? grant->from.text : NULL, grant->until.text,
                        grant->reason);
        if (phase != GRANT_TO_COME)
            written = quantity_add(written, milli);
    }
    use->granted = written ? granted_in_force(explainer, tenant, use, written) : 0;
    if (use->granted != written)
        buf_printf(&text, "; +%s%s in force", quantity_format(use->granted).text, use->period ? "h" : "");
    use->grants = text.length ? arena_strdup(arena, buf_text(&text)) : NULL;
    arena->failed |= text.failed;
    buf_free(&text);
}

struct spending {
    struct index *index;
    struct arena *arena;
};

/* No class has a dot in its name, so the key cannot be taken for one of hours. */
static void add_spend(void *context, const struct hours_use *spend) {
    struct spending *spending = context;
    struct entry *entry = index_find(spending->index, NULL, spend->tenant);
    struct hours_use use = *spend;
    use.key = arena_printf(spending->arena, SPEND_PREFIX "%s", spend->key);
    if (!entry || !use.key)
        return;
    add_hours(spending->index, &use);
    entry->use.keys[entry->use.key_count - 1].money = true;
}

static void add_lent(void *context, const struct guarantee_use *use) {
    const struct entry *entry = index_find(context, NULL, use->tenant);
    for (size_t i = 0; entry && i < entry->use.key_count; i++)
        if (str_eq(entry->use.keys[i].counter, use->key))
            entry->use.keys[i].lent = use->lent;
}

static int entries_by_name(const void *a, const void *b) {
    return strcmp(((const struct entry *)a)->key.name, ((const struct entry *)b)->key.name);
}

struct tenant_use *usage_of_tenants(struct explainer *explainer, struct arena *arena) {
    struct entry *entries = ARENA_NEW(arena, struct entry, HASH_COUNT(cluster_tenants(explainer->cluster)));
    struct index index = {0};
    struct tenant_use *roots = NULL;
    size_t count = 0;
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); entries && tenant; tenant = tenant->hh.next)
        entries[count++] = (struct entry){{NULL, tenant->name}, {.name = tenant->name}};
    sort(entries, count, sizeof *entries, entries_by_name);
    for (size_t i = 0; i < count; i++) {
        describe(explainer, tenants_find(explainer->cluster, entries[i].key.name), &entries[i].use, arena);
        arena->failed |= !index_add(&index, &entries[i].key);
    }
    if (!arena->failed) {
        explain_each_guarantee(explainer, add_lent, &index);
        explain_each_hours(explainer, add_hours, &index);
        explain_each_spend(explainer, add_spend, &(struct spending){&index, arena});
    }
    for (size_t i = count; !arena->failed && i-- > 0;) {
        struct tenant_use *use = &entries[i].use;
        struct tenant *tenant = tenants_find(explainer->cluster, use->name);
        const struct branch *above = tenant->branch.parent;
        struct entry *parent = above && !use->in_cycle ? index_find(&index, NULL, above->name) : NULL;
        use->parent = parent ? &parent->use : NULL;
        struct tenant_use **first = parent ? &parent->use.children : &roots;
        use->next = *first;
        *first = use;
        for (size_t j = 0; j < use->key_count; j++) {
            struct key key;
            if (use->keys[j].limit != NO_AMOUNT && key_parse(use->keys[j].key, &key, NULL))
                use->keys[j].counter = arena_strdup(arena, key.name);
            use->keys[j].dates =
                use->keys[j].period
                    ? usage_dates((use->keys[j].money ? tenant->branch.spend : tenant->branch.hours).period, arena)
                    : NULL;
            usage_add_grants(explainer, tenant, &use->keys[j], arena);
        }
    }
    index_free(&index);
    return roots;
}

static const char *state_of(const struct account *account) {
    const struct stored *object = account->object;
    if (!object)
        return "Admitted";
    if (object->claim)
        return phase_name(object->claim->claim.status.phase);
    if (account_kind(account) == KIND_RESOURCE_CLAIM)
        return object->placed_at ? "Allocated" : "Pending";
    return object->overdue_ms ? "Terminating" : object->placed_at ? "Scheduled" : "Pending";
}

static struct object_use object_use_of(const struct account *account) {
    return (struct object_use){kind_info[account_kind(account)].name,
                               account_name(account),
                               .node = account->node ? account->node->name : NULL,
                               .state = state_of(account),
                               .since = account->object ? account->object->placed_at : 0,
                               .preemptible =
                                   charge_is_preemptible(&account->charge) && !(account->gang && account->gang->firm)};
}

struct object_uses {
    const struct explainer *explainer;
    struct arena *arena;
    struct object_use *items;
    size_t count;
};

static void add_charge(struct object_uses *all, struct object_use use, const struct tally *charge) {
    for (uint32_t i = 0; i < charge->count; i++) {
        uint32_t counter = charge->items[i].counter;
        if (usage_is_of_key(all->explainer, &charge->items[i]))
            ARENA_APPEND(all->arena, all->items, all->count, use.kind, use.name,
                         counters_name(&all->explainer->pricing->counters, counter), use.node, use.state, use.through,
                         tally_get(charge, counter, SHARE_ALL), usage_is_implied(all->explainer, charge, counter),
                         use.preemptible, use.since);
    }
}

static void add_group(struct object_uses *all, const struct vmi_group *group) {
    struct object_use use = {"VirtualMachine", group->name, .state = "Pending"};
    struct tally charge = {0};
    size_t count = 0;
    for (const struct account *account = group->accounts; account; account = account->group_next)
        count++;
    const char **parts = ARENA_NEW(all->arena, const char *, count);
    uint32_t since = 0;
    bool ok = parts && tally_merge(&charge, &group->shared, -1);
    count = 0;
    for (const struct account *account = group->accounts; ok && account; account = account->group_next) {
        struct object_use part = object_use_of(account);
        ok = tally_merge(&charge, &account->charge, 1);
        if (account->charge.count)
            parts[count++] = str_or(arena_printf(all->arena, "%s/%s", part.kind, part.name), "");
        if (account->charge.count && part.since && (!since || part.since < since))
            since = part.since;
        if (account->charge.count && part.node && (!use.node || strcmp(part.node, use.node) < 0))
            use = (struct object_use){use.kind, use.name, .node = part.node, .state = "Scheduled"};
    }
    sort(parts, count, sizeof *parts, by_name);
    for (size_t i = 0; i < count; i++)
        use.through = i ? arena_printf(all->arena, "%s %s", str_or(use.through, ""), parts[i]) : parts[i];
    use.since = since;
    add_charge(all, use, &charge);
    all->arena->failed |= !ok;
    tally_free(&charge);
}

static int by_holder(const void *first, const void *second) {
    const struct object_use *a = first, *b = second;
    int order = strcmp(a->kind, b->kind);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->key, b->key);
}

struct object_use *usage_of_objects(struct explainer *explainer, const char *namespace, struct arena *arena,
                                    size_t *count) {
    const struct tenant *tenant = tenants_find(explainer->cluster, namespace);
    struct object_uses all = {explainer, .arena = arena};
    for (const struct account *account = tenant ? tenant->accounts : NULL; account; account = account->hh.next)
        if (!account->group)
            add_charge(&all, object_use_of(account), &account->charge);
    for (const struct vmi_group *group = tenant ? tenant->vmi_groups : NULL; group; group = group->hh.next)
        add_group(&all, group);
    sort(all.items, all.count, sizeof *all.items, by_holder);
    *count = all.count;
    return all.items;
}
