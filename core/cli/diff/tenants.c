/* tenants.c: compares the parents, modes, limits and findings of the two sides. */
#include <stdlib.h>

#include "budget/guarantees.h"
#include "cli/diff/diff.h"
#include "cli/shared/lists.h"
#include "explain/report.h"
#include "explain/usage.h"

/* Something that holds on one side: a parent, a mode, a limit, or a finding. */
struct fact {
    const char *tenant, *field, *key, *period;
    enum side side;
    const char *text;
    int64_t limit, used;
    enum enforcement enforcement;
};

struct both_sides {
    struct diff *diff;
    struct fact *facts;
    size_t fact_count;
    enum side side; /* Whose facts are being gathered. */
    struct finder finder;
    struct table *tables;
    size_t worse;
};

static const struct column CHANGE_COLUMNS[] = {
    {"TENANT", "tenant", 0}, {"FIELD", "field", 0},     {"KEY", "key", 0},        {"BEFORE", "before", 0},
    {"AFTER", "after", 0},   {NULL, "periodBefore", 0}, {NULL, "periodAfter", 0}, {0},
};
static const struct column TENANT_COLUMNS[] = {
    {"TENANT", "tenant", 0},
    {"FIELD", "field", 0},
    {"KEY", "key", 0},
    {"USED", "used", COLUMN_RIGHT},
    {"LIMIT", "limit", COLUMN_RIGHT},
    {"MODE", "enforcement", 0},
    {"EFFECT", "effect", 0},
    {0},
};
static const struct column FINDING_COLUMNS[] = {
    {"NAME", "name", 0}, {"REASON", "reason", 0}, {"MESSAGE", "message", 0}, {0}};

static void add_fact(struct both_sides *all, struct fact fact) {
    fact.side = all->side;
    LIST_APPEND(all->diff->arena, all->facts, all->fact_count, fact);
}

static bool tenant_is_on_both_sides(const struct both_sides *all, const char *name) {
    return tenants_find(engine_cluster(offline_engine(all->diff->clusters[BEFORE])), name) &&
           tenants_find(engine_cluster(offline_engine(all->diff->clusters[AFTER])), name);
}

static void add_lending(struct both_sides *all, const char *name) {
    const struct cluster *cluster = engine_cluster(offline_engine(all->diff->clusters[all->side]));
    struct branch *tenant = &tenants_find(cluster, name)->branch;
    for (size_t i = 0; i < tenant->guarantee_count; i++) {
        uint32_t counter = tenant->guarantees[i].counter;
        add_fact(all, (struct fact){name, "guaranteed", counters_name(&cluster_pricing(cluster)->counters, counter),
                                    .limit = own_guarantee(tenant, counter)});
    }
    if (tenant_is_preemptible(tenant) || tenant_is_on_both_sides(all, name))
        add_fact(all, (struct fact){name, "preemptible", "", .text = tenant_is_preemptible(tenant) ? "true" : "false"});
}

static void add_tenant(struct both_sides *all, const struct tenant_use *tenant) {
    enum enforcement mode = ENFORCE_UNSET;
    if (tenant->parent)
        add_fact(all, (struct fact){tenant->name, "parent", "", .text = tenant->parent->name});
    for (const struct key_use *use = tenant->keys; use != tenant->keys + tenant->key_count; use++) {
        if (use->limit == NO_AMOUNT)
            continue;
        mode = mode ? mode : use->enforcement;
        add_fact(all, (struct fact){tenant->name,
                                    use->money    ? "spend"
                                    : use->period ? "hours"
                                                  : "limit",
                                    str_or(use->counter, use->key), use->period, .limit = use->limit, .used = use->used,
                                    .enforcement = use->enforcement});
    }
    if (tenant->when_full == WHEN_FULL_WAIT || tenant_is_on_both_sides(all, tenant->name))
        add_fact(all, (struct fact){tenant->name, "whenFull", "",
                                    .text = when_full_name(tenant->when_full ? tenant->when_full : WHEN_FULL_REFUSE)});
    add_lending(all, tenant->name);
    if (mode)
        add_fact(all, (struct fact){tenant->name, "enforcement", "", .text = enforcement_name(mode)});
}

static void add_finding(struct finder *finder, const struct finding *finding) {
    struct both_sides *all = CONTAINER_OF(finder, struct both_sides, finder);
    struct arena *arena = all->diff->arena;
    add_fact(all, (struct fact){arena_strdup(arena, finding->name), "finding", arena_strdup(arena, finding->text),
                                .text = finding_name(finding->reason)});
}

static void gather_facts(struct both_sides *all, enum side side) {
    struct engine *engine = offline_engine(all->diff->clusters[side]);
    all->side = side;
    all->finder = (struct finder){add_finding, .suggestions = 0};
    explain_each_finding(engine_explainer(engine), &all->finder);
    for (const struct tenant_use *at = usage_of_tenants(engine_explainer(engine), all->diff->arena); at;) {
        add_tenant(all, at);
        const struct tenant_use *next = at->children;
        for (; !next && at; at = at->parent)
            next = at->next;
        at = next;
    }
}

static int by_subject(const struct fact *a, const struct fact *b) {
    int order = strcmp(a->tenant, b->tenant);
    order = order ? order : strcmp(a->field, b->field);
    return order ? order : strcmp(a->key, b->key);
}

static int by_subject_and_side(const void *a, const void *b) {
    int order = by_subject(a, b);
    return order ? order : (int)((const struct fact *)a)->side - (int)((const struct fact *)b)->side;
}

static void add_value(struct table *table, const struct fact *fact) {
    if (!fact || fact->text) {
        table_text(table, fact ? fact->text : NULL);
        return;
    }
    char shown[64];
    snprintf(shown, sizeof shown, "%s/%s", quantity_format(fact->limit).text, str_or(fact->period, ""));
    table_cell(table, (struct cell){quantity_format(fact->limit).text, fact->period ? shown : NULL, .literal = true});
}

/* Hours are spent once they are reached, but units may be used to the last. */
static bool is_over(const struct fact *fact) {
    return fact && !fact->text && (fact->period ? hours_are_spent(fact->used, fact->limit) : fact->used > fact->limit);
}

static const char *effect_on(const struct fact *before, const struct fact *after) {
    if (!after || !is_over(after))
        return is_over(before) ? "BroughtBack" : NULL;
    if (!before || !is_over(before))
        return "PushedOver";
    if (after->enforcement == ENFORCE_DENY && before->enforcement != ENFORCE_DENY)
        return "NowDenied";
    return after->used - after->limit > before->used - before->limit ? "FurtherOver" : NULL;
}

static void add_subject(struct table *table, const struct fact *fact) {
    table_text(table, fact->tenant);
    table_text(table, fact->field);
    table_text(table, *fact->key ? fact->key : NULL);
}

/* The first and the last fact about one subject, which are the same if only one side has it. */
static void compare_fact(struct both_sides *all, const struct fact *first, const struct fact *last) {
    const struct fact *before = first->side == BEFORE ? first : NULL, *after = last->side == AFTER ? last : NULL;
    struct table *table = &all->tables[PART_FINDINGS];
    if (str_eq(last->field, "finding")) {
        if (before)
            return;
        all->worse += str_eq(last->text, finding_name(FINDING_POLICY_ERROR));
        table_text(table, last->tenant);
        table_text(table, last->text);
        table_text(table, last->key);
        return;
    }
    if (!before || !after || before->limit != after->limit || !str_eq(before->text, after->text) ||
        !str_eq(before->period, after->period)) {
        add_subject(table = &all->tables[PART_CHANGES], last);
        add_value(table, before);
        add_value(table, after);
        table_text(table, before ? before->period : NULL);
        table_text(table, after ? after->period : NULL);
    }
    const char *effect = effect_on(before, after);
    if (!effect)
        return;
    all->worse += is_over(after);
    add_subject(table = &all->tables[PART_TENANTS], last);
    table_amount(table, last->used);
    add_value(table, after);
    table_text(table, after ? enforcement_name(after->enforcement) : NULL);
    table_cell(table, (struct cell){effect, .colour = is_over(after) ? COLOUR_RED : COLOUR_GREEN});
}

bool diff_compare_tenants(struct diff *diff, struct table tables[PARTS], size_t *worse, struct error *err) {
    struct both_sides *all = &(struct both_sides){diff, .tables = tables};
    tables[PART_CHANGES].columns = CHANGE_COLUMNS;
    tables[PART_TENANTS].columns = TENANT_COLUMNS;
    tables[PART_FINDINGS].columns = FINDING_COLUMNS;
    while (offline_step(diff->clusters[BEFORE]) || offline_step(diff->clusters[AFTER])) {
    }
    gather_facts(all, BEFORE);
    gather_facts(all, AFTER);
    if (all->diff->arena->failed)
        return error_no_memory(err);
    if (all->fact_count)
        qsort(all->facts, all->fact_count, sizeof *all->facts, by_subject_and_side);
    for (size_t first = 0, end = 0; first < all->fact_count; first = end) {
        while (end < all->fact_count && !by_subject(&all->facts[first], &all->facts[end]))
            end++;
        compare_fact(all, &all->facts[first], &all->facts[end - 1]);
    }
    *worse += all->worse;
    return true;
}
