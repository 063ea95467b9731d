#include "policy/views.h"

#include "model/key.h"
#include "policy/private.h"

struct value view_keep(struct value table, struct arena *arena) {
    struct value *items = arena_alloc(arena, table.table.count * sizeof *items);
    if (!items)
        return VALUE_NIL(table.key);
    table.table.items = memcpy(items, table.table.items, table.table.count * sizeof *items);
    return table;
}

struct value view_named(const char *key, struct value value) {
    value.key = key;
    return value;
}

void view_append(struct value *table, struct value item, struct arena *arena) {
    struct value *items = ARENA_GROW(arena, (struct value *)table->table.items, table->table.count);
    if (!items)
        return;
    items[table->table.count++] = item;
    table->table.items = items;
}

/* Of two releases that limit one tenant by the same key, the lower holds. */
static struct value view_releases(const struct release_record *releases, struct arena *arena) {
    struct value table = VALUE_ITEMS("release", NULL, 0);
    for (const struct release_record *release = releases; release; release = release->sibling) {
        for (size_t i = 0; i < release->quotas.limits.count; i++) {
            struct limit limit = release->quotas.limits.items[i];
            for (size_t j = 0; release != releases && j < table.table.count; j++)
                if (str_eq(table.table.items[j].key, limit.key))
                    limit.milli = min64(limit.milli, table.table.items[j].number);
            view_append(&table, VALUE_AMOUNT(limit.key, limit.milli), arena);
        }
    }
    return releases ? table : VALUE_NIL("release");
}

/* The day of a period between two dates, as it is written. */
static const char *date_text(enum period period, int32_t day, struct arena *arena) {
    return period_has_dates(period) ? arena_strdup(arena, day_format(day).text) : NULL;
}

#define VIEW_PERIOD(period, arena)                                                 \
    VALUE_TEXT("period", period_has_dates(period) ? NULL : period_name(period)),   \
        VALUE_TEXT("from", date_text(period, period_first_day(period, 0), arena)), \
        VALUE_TEXT("until", date_text(period, period_next(period, 0) - 1, arena))

static struct value view_hours(const struct hours *hours, bool may_evict, struct arena *arena) {
    if (!hours->given)
        return VALUE_NIL("hours");
    return view_keep(VALUE_TABLE("hours", VIEW_PERIOD(hours->period, arena),
                                 VALUE_TEXT("enforcement", enforcement_name(hours->enforcement)),
                                 VALUE_TEXT("whenSpent", may_evict ? when_spent_name(hours->evicts) : NULL),
                                 VALUE_LIMITS("limits", hours->limits)),
                     arena);
}

static struct value view_per_user(const struct per_user *per_user, struct arena *arena) {
    if (!per_user->given)
        return VALUE_NIL("perUser");
    return view_keep(
        VALUE_TABLE("perUser", VALUE_LIMITS("limits", per_user->limits), view_hours(&per_user->hours, false, arena)),
        arena);
}

static struct value view_budget(const struct budget_record *budget, struct arena *arena) {
    if (!budget)
        return VALUE_NIL("budget");
    return view_keep(
        VALUE_TABLE("budget", VALUE_TEXT("parent", budget->spec.parent),
                    VALUE_TEXT("enforcement", enforcement_name(budget->spec.enforcement)),
                    VALUE_TEXT("whenFull", when_full_name(budget->spec.when_full)),
                    budget->spec.preemptible ? VALUE_FLAG("preemptible", budget->spec.preemptible == CHOICE_YES)
                                             : VALUE_NIL("preemptible"),
                    budget->spec.max_runtime_s ? VALUE_INTEGER("maxRuntime", budget->spec.max_runtime_s)
                                               : VALUE_NIL("maxRuntime"),
                    VALUE_LIMITS("guaranteed", budget->spec.guaranteed), VALUE_LIMITS("limits", budget->spec.limits),
                    view_hours(&budget->spec.hours, true, arena),
                    view_named("spend", view_hours(&budget->spec.spend, false, arena)),
                    view_per_user(&budget->spec.per_user, arena), VALUE_LABELS("labels", budget->record.labels),
                    VALUE_LABELS("annotations", budget->record.annotations)),
        arena);
}

static struct value view_one_tenant(const struct tenant *tenant, struct value parent, struct arena *arena) {
    static const struct record none;
    const struct record *below = tenant->namespace ? tenant->namespace : &none;
    const struct record *above = tenant->budget ? &tenant->budget->record : &none;
    return view_keep(VALUE_TABLE("parent", VALUE_TEXT("name", tenant->name),
                                 VALUE_OVERLAY("labels", below->labels, above->labels),
                                 VALUE_OVERLAY("annotations", below->annotations, above->annotations),
                                 view_budget(tenant->budget, arena), view_releases(tenant->releases, arena), parent),
                     arena);
}

static bool listed(const struct tenant *const *tenants, size_t count, const struct tenant *tenant) {
    while (count--)
        if (str_eq(tenants[count]->name, tenant->name))
            return true;
    return false;
}

struct value view_tenant(const struct tenant *tenant, enum view_parents parents, struct arena *arena) {
    const struct tenant *lineage[TREE_MAX_DEPTH];
    size_t count = 0;
    do {
        lineage[count++] = tenant;
        tenant = parents == VIEW_TRIAL_LINEAGE ? tenant->trial_parent : tenant_of(tenant->branch.parent);
    } while (parents != VIEW_ALONE && count < TREE_MAX_DEPTH && tenant_exists(tenant) &&
             !listed(lineage, count, tenant));
    struct value view = VALUE_NIL("parent");
    while (count--)
        view = view_one_tenant(lineage[count], view, arena);
    return view_named("tenant", view);
}

static struct value view_hours_used(const struct policies *policies, const struct tenant *tenant, enum period period,
                                    const char *name, bool money, struct arena *arena) {
    const struct tally *used = budgets_line(cluster_budgets(policies->cluster), tenant->name);
    struct value table = VALUE_ITEMS(name, NULL, 0);
    for (uint32_t i = 0; i < used->count; i++) {
        uint32_t counter = used->items[i].counter;
        int64_t milli = used->items[i].share == period_share(period) && money == !!(counter & MONEY_COUNTER)
                            ? tenant_hours(policies->cluster, tenant, period, counter)
                            : 0;
        if (milli)
            view_append(&table,
                        VALUE_AMOUNT(counter == MONEY_COUNTER
                                         ? KEY_TOTAL_NAME
                                         : counters_name(&policies->pricing->counters, counter & ~MONEY_COUNTER),
                                     milli),
                        arena);
    }
    return table;
}

static struct value view_grants(const struct policies *policies, const struct tenant *tenant, struct arena *arena) {
    const char *zone = policies->settings->time_zone;
    struct value list = VALUE_ITEMS("grants", NULL, 0);
    for (size_t i = 0; tenant->budget && i < tenant->budget->spec.grants.count; i++) {
        const struct grant *grant = &tenant->budget->spec.grants.items[i];
        if (grant_phase(grant, zone, cluster_now(policies->cluster).unix_ms / SECOND_MS) == GRANT_IN_FORCE)
            view_append(
                &list,
                view_keep(VALUE_TABLE(NULL, VALUE_TEXT("reason", grant->reason), VALUE_TEXT("from", grant->from.text),
                                      VALUE_TEXT("until", grant->until.text), VALUE_LIMITS("limits", grant->limits),
                                      VALUE_LIMITS("hours", grant->hours)),
                          arena),
                arena);
    }
    return list;
}

struct value view_tenant_with_hours(const struct policies *policies, const struct tenant *tenant,
                                    enum view_parents parents, struct arena *arena) {
    struct value plain = view_tenant(tenant, parents, arena), view = VALUE_ITEMS("tenant", NULL, 0);
    for (size_t i = 0; !arena->failed && i < plain.table.count; i++)
        view_append(&view, plain.table.items[i], arena);
    view_append(&view, view_grants(policies, tenant, arena), arena);
    for (int money = 0; money < 2; money++)
        view_append(&view,
                    view_keep(VALUE_TABLE(money ? "spend_used" : "hours_used",
                                          view_hours_used(policies, tenant, PERIOD_DAY, "day", money, arena),
                                          view_hours_used(policies, tenant, PERIOD_WEEK, "week", money, arena),
                                          view_hours_used(policies, tenant, PERIOD_MONTH, "month", money, arena)),
                              arena),
                    arena);
    return view;
}

struct value view_time(const struct policies *policies, struct arena *arena) {
    struct instant now = cluster_now(policies->cluster);
    struct civil_time time = civil_time_in(policies->settings->time_zone, now.unix_ms);
    return view_keep(VALUE_TABLE("now", VALUE_INTEGER("unix", now.unix_ms / SECOND_MS),
                                 VALUE_INTEGER("year", time.year), VALUE_INTEGER("month", time.month),
                                 VALUE_INTEGER("day", time.day), VALUE_INTEGER("weekday", time.weekday),
                                 VALUE_INTEGER("hour", time.hour), VALUE_INTEGER("minute", time.minute)),
                     arena);
}

struct value view_class(const struct class *class, struct arena *arena) {
    struct value tolerations = VALUE_ITEMS("tolerations", NULL, 0);
    for (size_t i = 0; i < class->tolerations.count; i++) {
        const struct toleration *each = &class->tolerations.items[i];
        view_append(&tolerations,
                    view_keep(VALUE_TABLE(NULL, VALUE_TEXT("key", each->key), VALUE_TEXT("value", each->value),
                                          VALUE_TEXT("effect", each->effect),
                                          VALUE_TEXT("operator", each->exists ? "Exists" : "Equal")),
                              arena),
                    arena);
    }
    return view_keep(VALUE_TABLE("class", VALUE_TEXT("name", class->name), VALUE_TEXT("vendor", class->vendor),
                                 VALUE_TEXT("model", class->model), VALUE_TEXT("profile", class->profile),
                                 VALUE_TEXT("mode", class->vgpu ? "vgpu" : "passthrough"),
                                 VALUE_TEXT("resource", class->resource),
                                 VALUE_TEXT("deviceClass", class->device_class), VALUE_AMOUNT("weight", class->weight),
                                 VALUE_LABELS("nodeSelector", class->node_selector), tolerations),
                     arena);
}

struct value view_taint(const struct taint *taint, struct arena *arena) {
    if (!taint)
        return VALUE_NIL("taint");
    return view_keep(VALUE_TABLE("taint", VALUE_TEXT("key", taint->key), VALUE_TEXT("value", taint->value),
                                 VALUE_TEXT("effect", taint->effect)),
                     arena);
}

static void append_key(const struct policies *policies, const struct tally *tally, const char *key, struct value *table,
                       struct arena *arena) {
    int64_t milli = tally_get(tally, counters_find(&policies->pricing->counters, key), SHARE_ALL);
    if (milli)
        view_append(table, VALUE_AMOUNT(key, milli), arena);
}

struct value view_tally(const struct policies *policies, const struct tally *tally, struct amounts resources,
                        struct arena *arena) {
    const struct pricing *pricing = policies->pricing;
    struct value table = VALUE_ITEMS(NULL, NULL, 0);
    for (size_t i = 0; i < pricing->classes.count; i++)
        append_key(policies, tally, pricing->classes.items[i]->name, &table, arena);
    append_key(policies, tally, KEY_TOTAL_NAME, &table, arena);
    for (size_t i = 0; i < pricing->device_classes.count; i++) {
        struct key key = key_of_device_class(pricing->device_classes.items[i]->name);
        append_key(policies, tally, str_or(arena_strdup(arena, key.name), ""), &table, arena);
    }
    for (size_t i = 0; i < resources.count; i++)
        append_key(policies, tally, resources.items[i].name, &table, arena);
    return table;
}
