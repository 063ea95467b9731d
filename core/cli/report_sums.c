#include "cli/report_sums.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "engine/reports/report.h"
#include "model/tree.h"

/* The item of that scope and name, zeroed if it is new. NULL when out of memory, which the arena remembers. */
static void *intern(struct sums *sums, struct index *index, const void *scope, const char *name, size_t size) {
    struct index_key *item = index_find(index, scope, name);
    if (item)
        return item;
    item = arena_array(&sums->arena, 1, size);
    name = arena_strdup(&sums->arena, name);
    if (item && name) {
        *item = (struct index_key){scope, name};
        if (index_add(index, item))
            return item;
    }
    sums->arena.failed = true;
    return NULL;
}

static void note_key(struct sums *sums, const char *name) {
    if (index_find(&sums->key_index, NULL, name))
        return;
    struct report_key *key = intern(sums, &sums->key_index, NULL, name, sizeof *key);
    struct report_key **keys = ARENA_GROW(&sums->arena, sums->keys, sums->key_count);
    if (!key || !keys)
        return;
    key->type = str_eq(name, KEY_TOTAL_NAME) ? KEY_TOTAL : strchr(name, '/') ? KEY_RESOURCE : KEY_CLASS;
    key->price = -1;
    (sums->keys = keys)[sums->key_count++] = key;
}

static void add_use(struct sums *sums, const void *scope, const struct usage_row *row) {
    size_t days = (size_t)(sums->last - sums->first) + 1 + DAYS_BEFORE;
    struct series *series = intern(sums, &sums->series_index, scope, row->key, sizeof *series + days * sizeof(int64_t));
    if (!series)
        return;
    int64_t *day = &series->days[row->day - sums->first + DAYS_BEFORE];
    *day = quantity_add(*day, row->milli_seconds);
    if (row->day >= sums->first)
        series->sum = quantity_add(series->sum, row->milli_seconds);
}

static void activate(struct sums *sums, struct report_account *account) {
    if (account->active)
        return;
    struct report_account **accounts = ARENA_GROW(&sums->arena, sums->accounts, sums->account_count);
    if (accounts)
        (sums->accounts = accounts)[sums->account_count++] = account;
    account->active = true;
}

/* The stored lineages of namespaces that are gone may contradict each other, and must not make a cycle. */
static void set_parent(struct report_account *account, struct report_account *parent, int32_t day) {
    if (day < account->parent_day)
        return;
    for (const struct report_account *above = parent; above; above = above->parent)
        if (above == account)
            return;
    account->parent = parent;
    account->parent_day = day;
}

static void add_row(void *context, const struct usage_row *row) {
    struct sums *sums = context;
    if (sums->root && !str_eq(row->namespace, sums->root) && !strings_have(row->parents, sums->root))
        return;
    sums->root_seen = true;
    if (row->day < sums->first - DAYS_BEFORE || row->day > sums->last || row->milli_seconds <= 0)
        return;
    bool within = row->day >= sums->first;
    if (within)
        note_key(sums, row->key);
    add_use(sums, &sums->everyone, row);
    struct report_account *below = NULL;
    for (size_t i = 0; i <= row->parents.count && !(below && str_eq(below->id.name, sums->root)); i++) {
        const char *name = i ? row->parents.items[i - 1] : row->namespace;
        if (i && (str_eq(name, row->namespace) || strings_have((struct strings){row->parents.items, i - 1}, name)))
            continue;
        struct report_account *account = intern(sums, &sums->account_index, NULL, name, sizeof *account);
        if (!account)
            return;
        add_use(sums, account, row);
        if (i == 0)
            add_use(sums, &account->own, row);
        if (within)
            activate(sums, account);
        if (below && within)
            set_parent(below, account, row->day);
        below = account;
    }
    if (below && within)
        set_parent(below, NULL, row->day);
}

static void add_limit(struct sums *sums, const char *tenant, const char *spelling, struct report_limit limit) {
    struct key key;
    limit.account = index_find(&sums->account_index, NULL, tenant);
    if (!limit.account || !limit.account->active || !key_parse(spelling, &key, NULL))
        return;
    limit.key = arena_strdup(&sums->arena, key.name);
    struct report_limit *limits = ARENA_GROW(&sums->arena, sums->limits, sums->limit_count);
    if (limits)
        (sums->limits = limits)[sums->limit_count++] = limit;
}

static void add_unit_limit(void *sums, const struct limit_use *use) {
    add_limit(sums, use->tenant, use->key, (struct report_limit){.limit = (double)use->limit / MILLI});
}

static void add_hours_limit(void *sums, const struct hours_use *use) {
    add_limit(sums, use->tenant, use->key,
              (struct report_limit){.of_hours = true, .period = use->period, .limit = (double)use->limit / MILLI});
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
    if (!engine_each_usage(engine, add_row, sums))
        return error_no_memory(err);
    engine_each_hours(engine, add_hours_limit, sums);
    engine_each_limit(engine, add_unit_limit, sums);
    for (size_t i = 0; i < sums->account_count && !sums->arena.failed; i++) {
        struct report_account *account = sums->accounts[i];
        account->path = account->id.name;
        for (const struct report_account *above = account->parent;
             above && account->path && account->depth < TREE_MAX_DEPTH; above = above->parent, account->depth++)
            account->path = arena_printf(&sums->arena, "%s\001%s", above->id.name, account->path);
    }
    if (sums->arena.failed)
        return error_no_memory(err);
    if (sums->account_count) {
        qsort(sums->accounts, sums->account_count, sizeof *sums->accounts, by_path);
        qsort(sums->keys, sums->key_count, sizeof *sums->keys, by_type_and_name);
        sums->shown = sums->keys[0]->type == KEY_RESOURCE ? KEY_RESOURCE : KEY_CLASS;
    }
    return true;
}

void sums_free(struct sums *sums) {
    index_free(&sums->account_index);
    index_free(&sums->key_index);
    index_free(&sums->series_index);
    arena_free(&sums->arena);
}

static int64_t use_of(const struct sums *sums, const void *scope, const char *key, int32_t day) {
    const struct series *series = index_find(&sums->series_index, scope, key);
    return !series ? 0 : day == WHOLE_PERIOD ? series->sum : series->days[day - sums->first + DAYS_BEFORE];
}

int64_t sums_use(const struct sums *sums, const struct report_account *account, const char *key, int32_t day) {
    return use_of(sums, account, key, day);
}

int64_t sums_own_use(const struct sums *sums, const struct report_account *account, const char *key, int32_t day) {
    return use_of(sums, &account->own, key, day);
}

double sums_cost(const struct sums *sums, const struct report_account *account, const struct report_key *key,
                 int32_t day) {
    double cost = key ? -1 : 0;
    for (size_t i = 0; i < sums->key_count; i++) {
        const struct report_key *part = sums->keys[i];
        if (part->price >= 0 && (!key || part == key))
            cost = fmax(cost, 0) + round(use_in_hours(sums_use(sums, account, part->id.name, day)) * part->price * 100);
    }
    return cost;
}

struct figure figure_of(double number, int decimals) {
    struct figure figure = {""};
    char plain[40], *next = figure.text;
    snprintf(plain, sizeof plain, "%.*f", decimals, number);
    size_t whole = strcspn(plain, ".");
    for (size_t i = 0; plain[i]; i++) {
        if (i && i < whole && (whole - i) % 3 == 0)
            *next++ = ',';
        *next++ = plain[i];
    }
    return figure;
}
