#include "cli/report/sums.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "budget/tree.h"
#include "cli/shared/lists.h"
#include "cluster/prices.h"
#include "explain/report.h"
#include "explain/usage.h"

/* The item of that scope and name, zeroed if it is new. NULL when out of memory, which the arena remembers. */
static void *intern(struct sums *sums, struct index *index, const void *scope, const char *name, size_t size) {
    void *item = index_get(index, scope, name, size);
    sums->arena.failed |= !item;
    return item;
}

static void note_key(struct sums *sums, const struct usage_row *row) {
    const char *name = row->key;
    bool known = index_find(&sums->key_index, NULL, name) != NULL;
    struct report_key *key = intern(sums, &sums->key_index, NULL, name, sizeof *key);
    if (key)
        key->classless |= row->classless > 0 && !row->before_classes;
    if (!key || known)
        return;
    key->type = str_eq(name, KEY_TOTAL_NAME) ? KEY_TOTAL : strchr(name, '/') ? KEY_RESOURCE : KEY_CLASS;
    LIST_APPEND(&sums->arena, sums->keys, sums->key_count, key);
}

static void add_use(struct sums *sums, const void *scope, const struct usage_row *row) {
    size_t days = (size_t)(sums->last - sums->first) + 1 + DAYS_BEFORE;
    struct series *series = intern(sums, &sums->series_index, scope, row->key, sizeof *series + days * sizeof(int64_t));
    if (!series)
        return;
    int64_t *day = &series->days[max64(0, row->day - sums->first + DAYS_BEFORE)];
    *day = quantity_add(*day, row->milli_seconds);
    if (row->day >= sums->first)
        series->sum = quantity_add(series->sum, row->milli_seconds);
}

static void add_parts(struct sums *sums, const struct report_parts *parts, const struct usage_row *row) {
    sums->has_preemptible |= row->preemptible > 0;
    if (row->preemptible)
        add_use(sums, &parts->preemptible,
                &(struct usage_row){.day = row->day, .key = row->key, .milli_seconds = row->preemptible});
    if (row->classless)
        add_use(sums, row->before_classes ? &parts->before_classes : &parts->classless,
                &(struct usage_row){.day = row->day, .key = row->key, .milli_seconds = row->classless});
}

static void add_to_account(struct sums *sums, struct report_account *account, const struct usage_row *row) {
    add_use(sums, account, row);
    add_parts(sums, &account->parts, row);
}

static bool is_under_root(const struct sums *sums, const char *namespace, struct strings parents) {
    return !sums->root || str_eq(namespace, sums->root) || strings_have(parents, sums->root);
}

/* The namespace for 0, and then its parents. */
static const char *tenant_at(const struct usage_row *row, size_t steps_up) {
    return steps_up ? row->parents.items[steps_up - 1] : row->namespace;
}

static void add_to_tree(struct sums *sums, const struct usage_row *row) {
    size_t top = 0;
    while (top < row->parents.count && !str_eq(tenant_at(row, top), sums->root))
        top++;
    struct report_account *above = NULL;
    for (size_t i = top + 1; i--;) {
        struct report_account *account = intern(sums, &sums->account_index, above, tenant_at(row, i), sizeof *account);
        struct report_account *whole = intern(sums, &sums->tenant_index, NULL, tenant_at(row, i), sizeof *whole);
        if (!account || !whole)
            return;
        sums->tenant_count += !whole->active;
        whole->active = true;
        account->parent = above;
        if (!account->active)
            LIST_APPEND(&sums->arena, sums->accounts, sums->account_count, account);
        account->active = true;
        add_to_account(sums, account, row);
        if (i == 0) {
            add_use(sums, &account->own, row);
            add_parts(sums, &account->own_parts, row);
        }
        above = account;
    }
}

static void note_zone(struct sums *sums, const char *zone) {
    if (!sums->stored_zone)
        sums->stored_zone = arena_strdup(&sums->arena, zone);
    else if (!str_eq(sums->stored_zone, zone))
        sums->stored_zone = "";
}

/* At the stored prices, which are those that `spend` goes by. */
static void add_cost(struct sums *sums, const struct report_account *whole, const struct usage_row *row) {
    const struct dated_price *price = price_on(prices_of_class(sums->cluster, row->key), row->day);
    __int128 cost = money_cost(price, row->milli_seconds, row->preemptible) / NANO;
    const char *const keys[] = {row->key, KEY_TOTAL_NAME};
    for (size_t i = 0; cost && i < ARRAY_LEN(keys); i++) {
        char key[sizeof SPEND_PREFIX + SUBDOMAIN_MAX];
        snprintf(key, sizeof key, SPEND_PREFIX "%s", keys[i]);
        add_use(sums, whole,
                &(struct usage_row){
                    .day = row->day, .key = key, .milli_seconds = cost < INT64_MAX ? (int64_t)cost : INT64_MAX});
    }
}

static void add_row(void *context, const struct usage_row *row) {
    struct sums *sums = context;
    bool wanted = is_under_root(sums, row->namespace, row->parents);
    sums->root_seen |= wanted;
    if (row->day > sums->last || row->milli_seconds <= 0)
        return;
    for (size_t i = 0; sums->limit_count && i <= row->parents.count; i++) {
        struct report_account *whole = index_find(&sums->tenant_index, NULL, tenant_at(row, i));
        if (whole && whole->limited && row->day >= min64(sums->first, whole->hours_from))
            add_use(sums, whole, row);
        if (whole && whole->limited_in_money && row->day >= whole->spend_from)
            add_cost(sums, whole, row);
    }
    if (!wanted || row->day < sums->first)
        return;
    note_key(sums, row);
    note_zone(sums, str_or(row->time_zone, sums->zone));
    add_to_account(sums, &sums->everyone, row);
    if (!sums->by_user)
        add_to_tree(sums, row);
}

static void add_personal_row(void *context, const struct usage_row *row) {
    struct sums *sums = context;
    if (row->day < sums->first || row->day > sums->last || row->milli_seconds <= 0 ||
        !is_under_root(sums, row->namespace, row->parents))
        return;
    struct usage_row alone = *row;
    alone.namespace = row->user;
    alone.parents = (struct strings){0};
    note_key(sums, row);
    add_to_tree(sums, &alone);
}

void sums_add_gap(struct sums *sums, const char *text) {
    struct strings *gaps = &sums->gaps;
    if (!gaps->count || !str_eq(gaps->items[gaps->count - 1], text))
        strings_add(gaps, text, &sums->arena);
}

static void add_flaw(void *context, const struct usage_flaw *flaw) {
    struct sums *sums = context;
    if (!is_under_root(sums, flaw->namespace, flaw->parents) || (flaw->personal && !sums->by_user))
        return;
    sums->root_seen = true;
    if (flaw->month <= sums->last && period_next(PERIOD_MONTH, flaw->month) > sums->first)
        sums_add_gap(sums, arena_printf(&sums->arena, "GPUUsage %s may lack hours: %s", flaw->record, flaw->text));
}

static struct report_account *add_limit(struct sums *sums, const char *tenant, const char *prefix, const char *spelling,
                                        struct report_limit limit) {
    struct key key;
    struct report_account *whole = intern(sums, &sums->tenant_index, NULL, tenant, sizeof *whole);
    if (!whole || !key_parse(spelling, &key, NULL))
        return NULL;
    whole->limited = true;
    limit.account = whole;
    limit.key = arena_printf(&sums->arena, "%s%s", prefix, key.name);
    LIST_APPEND(&sums->arena, sums->limits, sums->limit_count, limit);
    return whole;
}

static void drop_idle_limits(struct sums *sums) {
    size_t kept = 0;
    for (size_t i = 0; i < sums->limit_count; i++)
        if (sums->limits[i].account->active)
            sums->limits[kept++] = sums->limits[i];
    sums->limit_count = kept;
}

static void add_unit_limit(void *sums, const struct limit_use *use) {
    add_limit(sums, use->tenant, "", use->key, (struct report_limit){.limit = (double)use->limit / MILLI});
}

/* Outside its dates a limit is 0. A report of days within them is measured against what the GPUBudget says. */
static void add_limit_over_period(struct sums *sums, const struct hours_use *use, bool money) {
    int64_t milli = use->limit;
    int32_t from = period_first_day(use->period, sums->first);
    if (from > sums->last || period_next(use->period, sums->first) <= sums->first)
        return;
    if (sums->now_ms < use->from_ms || sums->now_ms >= use->until_ms) {
        const struct budget_record *budget = tenants_find(sums->cluster, use->tenant)->budget;
        const struct hours *written = !budget ? NULL : money ? &budget->spec.spend : &budget->spec.hours;
        if (!written || written->period != use->period)
            return;
        milli = grant_amount(written->limits, use->key);
    }
    struct report_account *whole =
        add_limit(sums, use->tenant, money ? SPEND_PREFIX : "", use->key,
                  (struct report_limit){.of_hours = true, .period = use->period, .limit = (double)milli / MILLI});
    if (!whole)
        return;
    whole->limited_in_money |= money;
    *(money ? &whole->spend_from : &whole->hours_from) = from;
}

static void add_hours_limit(void *sums, const struct hours_use *use) {
    add_limit_over_period(sums, use, false);
}

static void add_spend_limit(void *sums, const struct hours_use *use) {
    add_limit_over_period(sums, use, true);
}

static int by_path(const void *a, const void *b) {
    return strcmp((*(struct report_account *const *)a)->path, (*(struct report_account *const *)b)->path);
}

static int by_type_and_name(const void *a, const void *b) {
    const struct report_key *x = *(struct report_key *const *)a, *y = *(struct report_key *const *)b;
    int order = (x->type == KEY_TOTAL ? KEY_RESOURCE + 1 : (int)x->type) -
                (y->type == KEY_TOTAL ? KEY_RESOURCE + 1 : (int)y->type);
    return order ? order : strcmp(x->id.name, y->id.name);
}

bool sums_gather(struct sums *sums, struct engine *engine, struct error *err) {
    sums->cluster = engine_cluster(engine);
    explain_each_hours(engine_explainer(engine), add_hours_limit, sums);
    explain_each_spend(engine_explainer(engine), add_spend_limit, sums);
    explain_each_limit(engine_explainer(engine), add_unit_limit, sums);
    if (!meters_each_usage(engine_meters(engine), add_row, sums) ||
        (sums->by_user && !meters_each_personal_usage(engine_meters(engine), add_personal_row, sums)))
        return error_no_memory(err);
    drop_idle_limits(sums);
    meters_each_flaw(engine_meters(engine), add_flaw, sums);
    int32_t kept_from = meters_kept_from(engine_meters(engine));
    if (sums->first < kept_from)
        sums_add_gap(sums, arena_printf(&sums->arena, "records from before %s are past usage.retentionMonths",
                                        month_format(kept_from).text));
    if (sums->stored_zone && *sums->stored_zone && time_zone_check(sums->stored_zone, NULL))
        sums->zone = sums->stored_zone;
    for (size_t i = 0; i < sums->account_count && !sums->arena.failed; i++) {
        struct report_account *account = sums->accounts[i];
        account->path = account->id.name;
        for (const struct report_account *above = account->parent;
             above && account->path && account->depth < TREE_MAX_DEPTH; above = above->parent, account->depth++)
            account->path = arena_printf(&sums->arena, "%s\001%s", above->id.name, account->path);
    }
    if (sums->arena.failed)
        return error_no_memory(err);
    if (sums->account_count)
        qsort(sums->accounts, sums->account_count, sizeof *sums->accounts, by_path);
    if (sums->key_count) {
        qsort(sums->keys, sums->key_count, sizeof *sums->keys, by_type_and_name);
        sums->shown = sums->keys[0]->type == KEY_RESOURCE ? KEY_RESOURCE : KEY_CLASS;
    }
    return true;
}

void sums_free(struct sums *sums) {
    index_free(&sums->account_index);
    index_free(&sums->tenant_index);
    index_free(&sums->key_index);
    index_free(&sums->series_index);
    arena_free(&sums->arena);
}

int64_t sums_series(const struct sums *sums, const void *scope, const char *key, int32_t day) {
    const struct series *series = index_find(&sums->series_index, scope, key);
    return !series ? 0 : day == WHOLE_PERIOD ? series->sum : series->days[day - sums->first + DAYS_BEFORE];
}

int64_t sums_use(const struct sums *sums, const struct report_account *account, const char *key, int32_t day) {
    return sums_series(sums, account, key, day);
}

int64_t sums_own_use(const struct sums *sums, const struct report_account *account, const char *key, int32_t day) {
    return sums_series(sums, &account->own, key, day);
}

int64_t sums_preemptible_use(const struct sums *sums, const struct report_account *account, const char *key,
                             int32_t day) {
    return sums_series(sums, &account->parts.preemptible, key, day);
}
