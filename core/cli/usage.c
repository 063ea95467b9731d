/* usage.c: `bursar usage`, the tenant tree with use against limits, or the objects behind that use. */
#include <stdlib.h>

#include "budget/tree.h"
#include "cli/shared/balance.h"
#include "cli/shared/budgets.h"
#include "cli/shared/command.h"
#include "cli/shared/known.h"
#include "explain/people.h"
#include "explain/report.h"
#include "explain/sorting.h"
#include "explain/usage.h"
#include "model/key.h"

enum { BAR_CELLS = 20, NEARLY_FULL_PERCENT = 80 };

static const struct command_help HELP = {
    "Shows the tenant tree, and each tenant's use against its limits and its hours. A tenant's use includes that of\n"
    "all below it. With TENANT, only that subtree.",
    "[TENANT]",
    .most = 1,
    .examples = "bursar usage\n"
                "bursar usage research -o wide\n"
                "bursar usage -n vision               # every limit that binds this namespace\n"
                "bursar usage --active --depth 2      # the top of a large tree\n"
                "bursar usage --key h100 --holders    # who has the H100s, and since when?\n"
                "bursar usage --unbudgeted            # which namespaces does no budget limit?\n"
                "bursar usage --from snapshot.json -o csv\n",
};

static const struct column TREE[] = {
    {"TENANT", "tenant", 0},
    {NULL, "parent", 0},
    {"KEY", "key", 0},
    {NULL, "period", 0},
    {"USED", "used", COLUMN_RIGHT},
    {"LIMIT", "limit", COLUMN_RIGHT},
    {"", NULL, 0},
    {"", NULL, COLUMN_RIGHT},
    {"OWN", "own", COLUMN_RIGHT | COLUMN_WIDE},
    {"ON NODES", "onNodes", COLUMN_RIGHT | COLUMN_WIDE},
    {"MODE", "enforcement", 0},
    {"GUARANTEED", NULL, COLUMN_RIGHT | COLUMN_WIDE},
    {"BORROWED", NULL, COLUMN_RIGHT | COLUMN_WIDE},
    {"LENT", NULL, COLUMN_RIGHT | COLUMN_WIDE},
    {"", "problem", 0},
    {"", "waiting", 0},
    {NULL, "guaranteed", 0},
    {NULL, "borrowed", 0},
    {NULL, "lent", 0},
    {NULL, "granted", 0},
    {"", "grants", 0},
    {0},
};

static const struct column HOLDERS[] = {
    {"NAMESPACE", "namespace", 0},
    {"KIND", "kind", 0},
    {"NAME", "name", 0},
    {"KEY", "key", 0},
    {"USED", "used", COLUMN_RIGHT},
    {"STATE", "state", 0},
    {"NODE", "node", 0},
    {"THROUGH", "through", COLUMN_WIDE},
    {"PREEMPTIBLE", "preemptible", COLUMN_WIDE},
    {"AGE", "ageSeconds", COLUMN_RIGHT},
    {0},
};

static const struct column UNBUDGETED[] = {
    {"NAMESPACE", "namespace", 0},
    {"KEY", "key", 0},
    {"USED", "used", COLUMN_RIGHT},
    {0},
};

static const struct column PEOPLE[] = {
    {"TENANT", "tenant", 0},
    {"USER", "user", 0},
    {"KEY", "key", 0},
    {NULL, "period", 0},
    {"USED", "used", COLUMN_RIGHT},
    {"LIMIT", "limit", COLUMN_RIGHT},
    {"", NULL, 0},
    {"", NULL, COLUMN_RIGHT},
    {"MODE", "enforcement", 0},
    {0},
};

/* The pieces that the tree and the bars are drawn with. */
struct drawing {
    const char *fork, *corner, *trunk, *full, *empty;
};
static const struct drawing UNICODE = {"├─ ", "└─ ", "│  ", "█", "░"}, ASCII = {"|- ", "`- ", "|  ", "#", "."};

struct holder {
    const char *namespace;
    struct object_use use;
    size_t order; /* Decides between those of one age. */
};

struct usage {
    struct engine *engine;
    struct arena *arena;
    enum format format;
    const struct drawing *drawing;
    const char *counter;           /* From --key. */
    const struct tenant_use *leaf; /* From -n. */
    int64_t depth;                 /* From --depth: how many more levels are shown. */
    bool active, unbudgeted;       /* Likewise from their flags. */
    int64_t now_ms;
    struct holder *holders;
    size_t holder_count;
    struct table table;
    bool lends; /* A row has a guarantee, or borrows. */
};

static const struct drawing *drawing_for_locale(void) {
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *locale = str_or(getenv(names[i]), "");
        if (*locale)
            return strcasestr(locale, "utf") ? &UNICODE : &ASCII;
    }
    return &ASCII;
}

/* The next of the subtree, parents first; with a NULL root, of all trees. */
static const struct tenant_use *next_below(const struct tenant_use *root, const struct tenant_use *at) {
    if (at->children)
        return at->children;
    while (at && at != root && !at->next)
        at = at->parent;
    return at && at != root ? at->next : NULL;
}

static bool is_wanted(const struct usage *usage, const char *counter, bool implied) {
    return usage->counter ? str_eq(counter, usage->counter) : !implied || usage->format != FORMAT_TABLE;
}

static bool is_active(const struct key_use *use) {
    return !use->period && (use->used > 0 || use->waiting > 0);
}

static bool is_shown(const struct usage *usage, const struct tenant_use *tenant) {
    for (const struct tenant_use *at = usage->leaf; at; at = at->parent)
        if (at == tenant)
            return true;
    for (const struct tenant_use *at = tenant; at && !usage->leaf; at = next_below(tenant, at)) {
        for (size_t i = 0; i < at->key_count; i++)
            if (is_wanted(usage, at->keys[i].counter, at->keys[i].implied) &&
                (!usage->active || is_active(&at->keys[i])))
                return true;
        if (at->fault || at->in_cycle)
            return true;
    }
    return false;
}

static const struct tenant_use *next_shown(const struct usage *usage, const struct tenant_use *tenant) {
    while (tenant && !is_shown(usage, tenant))
        tenant = tenant->next;
    return tenant;
}

static void add_amount(struct table *table, int64_t milli, bool hours) {
    struct quantity_text exact = quantity_format(milli);
    char shown[sizeof exact.text + 1];
    snprintf(shown, sizeof shown, "%sh", quantity_format(milli - milli % 100).text);
    table_cell(table, milli == NO_AMOUNT ? (struct cell){0}
                                         : (struct cell){exact.text, hours ? shown : NULL, .literal = true});
}

static void add_money(struct table *table, int64_t milli) {
    table_cell(table, (struct cell){quantity_format(milli).text, money_format_cents(milli / 10).text, .literal = true});
}

/* Any use shows, and only a limit that is reached fills the bar. */
static void add_bar(struct usage *usage, const struct key_use *use) {
    bool drawn = use->limit != NO_AMOUNT, full = use->used >= use->limit && use->used;
    int64_t percent = 0;
    if (use->limit > 0)
        percent = use->used / 100 >= use->limit ? 9999 : (int64_t)((__int128)use->used * 100 / use->limit);
    int64_t cells = full ? BAR_CELLS : max64(use->used > 0, percent * BAR_CELLS / 100);
    struct buf bar = {0};
    for (int i = 0; drawn && i < BAR_CELLS; i++)
        buf_puts(&bar, i < cells ? usage->drawing->full : usage->drawing->empty);
    enum colour colour = full ? COLOUR_RED : percent >= NEARLY_FULL_PERCENT ? COLOUR_YELLOW : COLOUR_GREEN;
    table_cell(&usage->table, (struct cell){buf_text(&bar), .colour = colour});
    table_text(&usage->table, use->limit > 0 ? arena_printf(usage->arena, "%d%%", (int)percent) : "");
    usage->arena->failed |= bar.failed;
    buf_free(&bar);
}

static bool has_details(const struct key_use *use) {
    return use->own != NO_AMOUNT || use->of_status;
}

static void add_lending(struct usage *usage, const struct key_use *use) {
    int64_t amounts[] = {use->guaranteed, use->borrowed, use->lent};
    usage->lends |= use->guaranteed || use->borrowed;
    for (size_t i = 0; i < ARRAY_LEN(amounts); i++)
        table_cell(&usage->table,
                   (struct cell){!has_details(use) || amounts[i] == NO_AMOUNT ? NULL : quantity_format(amounts[i]).text,
                                 amounts[i] > 0 ? NULL : "-", .literal = true});
}

static void add_key(struct usage *usage, const struct key_use *use) {
    struct table *table = &usage->table;
    const char *shown = use->dates    ? arena_printf(usage->arena, "%s %s", use->key, use->dates)
                        : use->period ? arena_printf(usage->arena, "%s per %s", use->key, use->period)
                                      : NULL;
    table_cell(table, (struct cell){use->key, .shown = shown});
    table_text(table, use->period);
    if (use->money) {
        add_money(table, use->used);
        add_money(table, use->limit);
    } else {
        add_amount(table, use->used, use->period);
        add_amount(table, use->limit, use->period);
    }
    add_bar(usage, use);
}

static void add_row(struct usage *usage, const struct tenant_use *tenant, const struct key_use *use,
                    const char *label) {
    struct table *table = &usage->table;
    bool limited = use->limit != NO_AMOUNT;
    const char *problem = tenant->fault               ? tenant->fault
                          : tenant->in_cycle          ? "its parents form a cycle"
                          : use->dates && !use->limit ? "none today"
                          : limited && use->period && hours_are_spent(use->used, use->limit) ? "spent"
                          : limited && use->used > use->limit                                ? "over the limit"
                                                                                             : NULL;
    table_cell(table, (struct cell){tenant->name, .shown = label});
    table_text(table, tenant->parent ? tenant->parent->name : NULL);
    add_key(usage, use);
    add_amount(table, use->own, false);
    add_amount(table, use->placed, false);
    table_cell(table, (struct cell){enforcement_name(use->enforcement), .shown = limited ? NULL : ""});
    add_lending(usage, use);
    table_note(table, problem, COLOUR_RED);
    struct quantity_text waiting = quantity_format(use->waiting);
    table_cell(table, (struct cell){has_details(use) ? waiting.text : NULL,
                                    use->waiting ? arena_printf(usage->arena, "%s waiting", waiting.text) : "",
                                    .literal = true, COLOUR_YELLOW});
    add_lending(usage, use);
    add_amount(table, use->granted, false);
    table_note(table, use->grants, COLOUR_GREEN);
}

/* `lead` is drawn before its name, and `indent` before all that is under it. */
static void add_tenant(struct usage *usage, const struct tenant_use *tenant, const char *lead, const char *indent) {
    static const struct key_use nothing = {
        .used = NO_AMOUNT, .limit = NO_AMOUNT, .own = NO_AMOUNT, .placed = NO_AMOUNT};
    const struct drawing *drawing = usage->drawing;
    const struct tenant_use *child = next_shown(usage, tenant->children);
    size_t hidden = 0;
    for (; child && usage->depth == 1; child = next_shown(usage, child->next))
        hidden++;
    const char *first = hidden ? arena_printf(usage->arena, "%s%s (+%zu)", lead, tenant->name, hidden)
                               : arena_printf(usage->arena, "%s%s", lead, tenant->name);
    const char *label = first;
    for (size_t i = 0; i < tenant->key_count; i++) {
        if (!is_wanted(usage, tenant->keys[i].counter, tenant->keys[i].implied))
            continue;
        add_row(usage, tenant, &tenant->keys[i], label);
        label = arena_printf(usage->arena, "%s%s", indent, child ? drawing->trunk : "");
    }
    if (label == first)
        add_row(usage, tenant, &nothing, label);
    while (child && !usage->arena->failed) {
        const struct tenant_use *next = next_shown(usage, child->next);
        bool room = strlen(indent) < TREE_MAX_DEPTH * strlen(drawing->trunk);
        const char *own = arena_printf(usage->arena, "%s%s", indent, next ? drawing->fork : drawing->corner);
        const char *below = room ? arena_printf(usage->arena, "%s%s", indent, next ? drawing->trunk : "   ") : indent;
        usage->depth--;
        add_tenant(usage, child, str_or(own, ""), str_or(below, ""));
        usage->depth++;
        child = next;
    }
}

static int oldest_first(const void *first, const void *second) {
    const struct holder *a = first, *b = second;
    if (a->use.since != b->use.since)
        return !b->use.since || (a->use.since && a->use.since < b->use.since) ? -1 : 1;
    return a->order < b->order ? -1 : a->order > b->order;
}

static void gather_holders(struct usage *usage, const char *namespace) {
    struct arena arena = {0};
    size_t count;
    const struct object_use *uses = usage_of_objects(engine_explainer(usage->engine), namespace, &arena, &count);
    for (size_t i = 0; i < count; i++) {
        struct holder holder = {namespace, uses[i], usage->holder_count};
        if (!is_wanted(usage, holder.use.key, holder.use.implied))
            continue;
        holder.use.through = arena_strdup(usage->arena, holder.use.through);
        ARENA_APPEND(usage->arena, usage->holders, usage->holder_count, holder.namespace, holder.use, holder.order);
    }
    usage->arena->failed |= arena.failed;
    arena_free(&arena);
}

static void add_holders(struct usage *usage) {
    struct table *table = &usage->table;
    sort(usage->holders, usage->holder_count, sizeof *usage->holders, oldest_first);
    for (size_t i = 0; i < usage->holder_count; i++) {
        const struct object_use *holding = &usage->holders[i].use;
        int64_t since_ms = (int64_t)holding->since * SECOND_MS;
        table_text(table, usage->holders[i].namespace);
        table_text(table, holding->kind);
        table_text(table, holding->name);
        table_text(table, holding->key);
        table_amount(table, holding->milli);
        table_text(table, holding->state);
        table_text(table, holding->node);
        table_text(table, holding->through);
        table_bool(table, holding->preemptible);
        table_age(table, since_ms ? max64(0, usage->now_ms - since_ms) / SECOND_MS : -1);
    }
}

static void add_own_use(struct usage *usage, const struct tenant_use *tenant) {
    for (const struct key_use *use = tenant->keys; use != tenant->keys + tenant->key_count; use++) {
        if (use->own <= 0 || !is_wanted(usage, use->counter, use->implied))
            continue;
        table_text(&usage->table, tenant->name);
        table_text(&usage->table, use->key);
        table_amount(&usage->table, use->own);
    }
}

/* The tables that have rows for each namespace, and no tree. */
static void add_namespaces(struct usage *usage, const struct tenant_use *first, const struct tenant_use *root) {
    for (const struct tenant_use *at = usage->leaf ? usage->leaf : first; at;
         at = usage->leaf ? NULL : next_below(root, at)) {
        if (usage->unbudgeted && !at->unbudgeted)
            continue;
        if (usage->table.columns == HOLDERS)
            gather_holders(usage, at->name);
        else
            add_own_use(usage, at);
    }
    add_holders(usage);
}

static void add_people(struct usage *usage, const struct person_use *people, size_t count) {
    struct table *table = &usage->table;
    for (size_t i = 0; i < count; i++) {
        for (const struct key_use *use = people[i].keys; use != people[i].keys + people[i].key_count; use++) {
            if (!is_wanted(usage, use->counter, use->implied))
                continue;
            table_text(table, people[i].tenant);
            table_text(table, people[i].user);
            add_key(usage, use);
            table_cell(table, (struct cell){enforcement_name(use->enforcement), .shown = use->enforcement ? NULL : ""});
        }
    }
}

static const struct tenant_use *find(const struct tenant_use *roots, const char *name) {
    const struct tenant_use *at = name ? roots : NULL;
    while (at && !str_eq(at->name, name))
        at = next_below(NULL, at);
    return at;
}

static void warn_of_policy(struct finder *finder, const struct finding *finding) {
    (void)finder;
    if (finding->reason == FINDING_POLICY_NOT_LOADED)
        output_print(stderr, COLOUR_YELLOW, "Warning: %s\n", finding->text);
}

/* The wide columns that are only for people are those of lending. */
static void show_lending(struct usage *usage) {
    struct column *columns = ARENA_NEW(usage->arena, struct column, ARRAY_LEN(TREE));
    for (size_t i = 0; columns && i < ARRAY_LEN(TREE); i++) {
        columns[i] = TREE[i];
        if (!columns[i].key)
            columns[i].traits &= ~(unsigned)COLUMN_WIDE;
    }
    usage->table.columns = columns ? columns : TREE;
}

static bool show(struct usage *usage, const char *name, const char *namespace, struct error *err) {
    const struct tenant_use *roots = usage_of_tenants(engine_explainer(usage->engine), usage->arena);
    const struct tenant_use *root = find(roots, name);
    const struct cluster *cluster = engine_cluster(usage->engine);
    usage->leaf = find(roots, namespace);
    if (usage->arena->failed)
        return error_no_memory(err);
    if (!known_check(cluster, KNOWN_TENANT, name, err) ||
        !known_check(cluster, usage->table.columns == TREE ? KNOWN_TENANT : KNOWN_NAMESPACE, namespace, err) ||
        !known_check(cluster, KNOWN_KEY, usage->counter, err))
        return false;
    explain_each_finding(engine_explainer(usage->engine), &(struct finder){.found = warn_of_policy});
    size_t count = 0;
    const struct person_use *people =
        usage->table.columns == PEOPLE
            ? usage_of_people(engine_explainer(usage->engine), name, namespace, usage->arena, &count)
            : NULL;
    if (usage->table.columns == PEOPLE)
        add_people(usage, people, count);
    else if (usage->table.columns != TREE)
        add_namespaces(usage, root ? root : roots, root);
    else if (root)
        add_tenant(usage, root, "", "");
    else
        for (const struct tenant_use *at = next_shown(usage, roots); at; at = next_shown(usage, at->next))
            add_tenant(usage, at, "", "");
    if (usage->lends)
        show_lending(usage);
    if (usage->arena->failed)
        return error_no_memory(err);
    usage->table.if_empty = usage->table.columns == PEOPLE ? "Nobody has any use under a budget with perUser."
                            : usage->unbudgeted            ? "No namespace uses GPUs without a budget."
                                                           : "Nothing that a GPUClass or a budget counts is in use.";
    return table_print(&usage->table, usage->format, err);
}

static bool read_depth(const char *text, int64_t *depth, struct error *err) {
    char *end;
    *depth = strtoll(text, &end, 10);
    return (*depth > 0 && !*end) || error_set(err, "--depth: want a whole number from 1, got \"%.40s\"", text);
}

/* A balance does not tell a mistyped key from an unused one. */
static const char NOTHING_OF_KEY[] = "The GPUBalance has no use of that key, and no limit on it.";

static bool show_balance(struct usage *usage, const struct tenant_use *leaf, struct error *err) {
    const struct tenant_use *top = usage->leaf = leaf;
    while (top && top->parent)
        top = top->parent;
    if (top && usage->counter && !is_shown(&(struct usage){.counter = usage->counter}, top))
        usage->table.if_empty = NOTHING_OF_KEY;
    else if (top)
        add_tenant(usage, top, "", "");
    if (usage->lends)
        show_lending(usage);
    return top && !usage->arena->failed ? table_print(&usage->table, usage->format, err) : error_no_memory(err);
}

static bool show_balances_people(struct usage *usage, struct source *source, const cJSON *balance, struct error *err) {
    size_t count;
    const struct person_use *people = balance_people(source, balance, &count);
    add_people(usage, people, count);
    usage->table.if_empty =
        usage->counter && count ? NOTHING_OF_KEY : "Nobody in this namespace has any use under a budget with perUser.";
    if (source->arena.failed || usage->arena->failed)
        return error_no_memory(err);
    bool ok = table_print(&usage->table, usage->format, err);
    long long more = json_integer(balance, "people.more", 0);
    const char *left = json_text(balance, "people.othersHoursLeft");
    if (ok && more)
        output_print(stderr, COLOUR_YELLOW, "The GPUBalance has no room to list %lld more people.\n", more);
    if (ok && left)
        output_print(stderr, COLOUR_YELLOW, "Each of them has at least %.32s hours left.\n", left);
    return ok;
}

int command_usage(struct invocation *call, struct error *err) {
    const char *namespace = NULL, *spelling = NULL, *by = NULL;
    const char *levels = NULL;
    int64_t depth = INT64_MAX;
    bool holders = false, all = false, active = false, unbudgeted = false;
    const struct flag flags[] = {
        {"namespace,n", FLAG_TEXT, &namespace, "NAME", "Only this namespace and the tenants above it."},
        {"all-namespaces,A", FLAG_BOOL, &all, NULL, "Every tenant, which is the default."},
        {"key", FLAG_TEXT, &spelling, "KEY", "Only this GPUClass, resource name or `total`."},
        {"holders", FLAG_BOOL, &holders, NULL, "List the pods, claims and VMs that are charged, the oldest first."},
        {"unbudgeted", FLAG_BOOL, &unbudgeted, NULL, "List the use of namespaces that no budget limits."},
        {"depth", FLAG_TEXT, &levels, "N", "Only the top N levels of the tree."},
        {"active", FLAG_BOOL, &active, NULL, "Only tenants that use GPUs or wait for some."},
        {"by", FLAG_CHOICE, &by, "tenant|user", "With user, each person under a budget with perUser. Default tenant."},
        OUTPUT_FLAG(&call->output),
        FLAGS_OF(source_flags(&call->source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    struct key key;
    bool ok =
        (!call->operand || !namespace || error_set(err, "give TENANT or --namespace, not both")) &&
        (!holders || !str_eq(by, "user") || error_set(err, "give --holders or --by user, not both")) &&
        (!unbudgeted || !str_eq(by, "user") || error_set(err, "give --unbudgeted or --by user, not both")) &&
        (!(levels || active) || !(holders || unbudgeted || namespace || str_eq(by, "user")) ||
         error_set(err, "--depth and --active do not go with --holders, --unbudgeted, --by user or --namespace")) &&
        (!levels || read_depth(levels, &depth, err)) &&
        (!spelling || key_parse(spelling, &key, err) || error_wrap(err, "--key")) && source_open(&call->source, err);
    struct source_query query = {.without =
                                     KIND_BIT(KIND_SLICE) | KIND_BIT(KIND_TAINT_RULE) | KIND_BIT(KIND_POOL_REQUEST)};
    struct offline *cluster = ok ? source_load(&call->source, &query, err) : NULL;
    struct usage usage = {cluster ? offline_engine(cluster) : NULL,
                          &call->arena,
                          call->format,
                          drawing_for_locale(),
                          spelling ? key.name : NULL,
                          .depth = depth,
                          .active = active,
                          .unbudgeted = unbudgeted,
                          .now_ms = call->source.now_ms,
                          .table = {.columns = holders              ? HOLDERS
                                               : unbudgeted         ? UNBUDGETED
                                               : str_eq(by, "user") ? PEOPLE
                                                                    : TREE}};
    ok = cluster && show(&usage, call->operand, all ? NULL : namespace, err);
    const char *own = str_or(call->operand, namespace);
    bool narrow = !all && !levels && !active && !holders && !unbudgeted;
    const cJSON *balance = !cluster && narrow ? balance_instead(&call->source, &own, err) : NULL;
    if (balance)
        ok = usage.table.columns == PEOPLE ? show_balances_people(&usage, &call->source, balance, err)
                                           : show_balance(&usage, balance_lineage(&call->source, own, balance), err);
    const struct tenant_use *managed = !cluster && call->operand && usage.table.columns == TREE
                                           ? budgets_instead(&call->source, call->operand, err)
                                           : NULL;
    if (managed) {
        add_tenant(&usage, managed, "", "");
        ok = call->arena.failed ? error_no_memory(err) : table_print(&usage.table, usage.format, err);
    }
    if (call->source.forbidden)
        error_wrap(err, "usage needs to read the whole cluster%s",
                   !narrow ? " for these flags"
                   : usage.table.columns == PEOPLE
                       ? ", or the GPUBalance of the namespace that -n names"
                       : ", the GPUBalance of the namespace that -n names, or the GPUBudget of TENANT");
    table_free(&usage.table);
    return ok ? EXIT_YES : EXIT_USAGE;
}
