/* capacity.c: `bursar capacity`, what is free by class or by node. */
#include "base/quantity.h"
#include "base/text.h"
#include "cli/shared/balance.h"
#include "cli/shared/command.h"
#include "cli/shared/known.h"
#include "explain/usage.h"

static const struct command_help HELP = {
    "Shows the units that are free in each GPUClass, with ? where that cannot be known. With CLASS or --nodes, it\n"
    "shows each node, and why one does not count.",
    "[CLASS]",
    .most = 1,
    .examples = "bursar capacity\n"
                "bursar capacity h100\n"
                "bursar capacity --nodes -o csv\n",
};

static const struct column CLASSES[] = {
    {"CLASS", "class", 0},
    {"FREE", "free", COLUMN_RIGHT},
    {"ON ONE NODE", "maxFreePerNode", COLUMN_RIGHT},
    {"USED", "used", COLUMN_RIGHT},
    {"ALLOCATABLE", "allocatable", COLUMN_RIGHT},
    {"NODES", "nodes", COLUMN_RIGHT},
    {NULL, "excludedNodes", 0},
    {"SHORT", "shortfall", COLUMN_RIGHT | COLUMN_WIDE},
    {"SOURCE", "source", COLUMN_WIDE},
    {"", "note", 0},
    {0},
};

static const struct column NODES[] = {
    {"CLASS", "class", 0},
    {"NODE", "node", 0},
    {"FREE", "free", COLUMN_RIGHT},
    {"USED", "used", COLUMN_RIGHT},
    {"ALLOCATABLE", "allocatable", COLUMN_RIGHT},
    {"SOURCE", "source", COLUMN_WIDE},
    {"POOL", "pool", COLUMN_WIDE},
    {NULL, "reason", 0},
    {"NOT COUNTED BECAUSE", "message", 0},
    {0},
};

static void add_class(struct table *table, const struct class_capacity *class, const struct node_capacity *stocks,
                      size_t count) {
    int64_t used = 0, allocatable = 0, nodes = 0, excluded = 0;
    for (size_t i = 0; i < count; i++) {
        if (!str_eq(stocks[i].class, class->class))
            continue;
        used = quantity_add(used, max64(0, stocks[i].used));
        allocatable = quantity_add(allocatable, max64(0, stocks[i].allocatable));
        nodes++;
        excluded += stocks[i].reason != NULL;
    }
    bool counted = !class->dra && class->free != NO_AMOUNT;
    const char *otherwise = class->dra ? "-" : "?";
    struct error note = {""};
    if (class->conflict)
        error_set(&note, "out of service: it clashes with GPUClass %s", class->conflict);
    else if (class->free == NO_AMOUNT)
        error_set(&note, "%s",
                  class->dra ? "its pools or its DeviceClass cannot be read: see bursar pools" : "no nodes were read");
    else if (excluded)
        error_set(&note, "%d not counted: see bursar capacity %s", (int)excluded, class->class);
    table_text(table, class->class);
    table_known(table, class->free, "?");
    table_known(table, class->max_free, otherwise);
    table_known(table, counted ? used : NO_AMOUNT, otherwise);
    table_known(table, counted ? allocatable : NO_AMOUNT, otherwise);
    table_known(table, counted ? nodes * MILLI : NO_AMOUNT, otherwise);
    table_known(table, counted ? excluded * MILLI : NO_AMOUNT, otherwise);
    table_known(table, class->shortfall, otherwise);
    table_text(table, class->source);
    table_note(table, *note.text ? note.text : NULL, COLOUR_YELLOW);
}

static void add_stock(struct table *table, const struct node_capacity *stock) {
    table_text(table, stock->class);
    table_text(table, stock->node);
    table_known(table, stock->free, "?");
    table_known(table, stock->used, "-");
    table_known(table, stock->allocatable, "-");
    table_text(table, stock->source);
    table_text(table, stock->pool);
    table_text(table, stock->reason);
    table_note(table, stock->text, COLOUR_YELLOW);
}

static bool fill_capacity(struct table *table, struct engine *engine, const char *name, struct arena *arena,
                          struct error *err) {
    size_t class_count, count, unclassed = 0;
    const struct class_capacity *classes = capacity_of_classes(engine_explainer(engine), arena, &class_count),
                                *named = NULL;
    const struct node_capacity *stocks = capacity_of_nodes(engine_explainer(engine), arena, &count);
    if (arena->failed)
        return error_no_memory(err);
    for (size_t i = 0; i < class_count; i++) {
        if (table->columns == CLASSES)
            add_class(table, &classes[i], stocks, count);
        else if (str_eq(classes[i].class, name))
            named = &classes[i];
    }
    if (!known_check(engine_cluster(engine), KNOWN_CLASS, name, err))
        return false;
    for (const struct node_capacity *stock = stocks; count && stock < stocks + count; stock++) {
        unclassed += !stock->class;
        if (table->columns == NODES &&
            (!named || (stock->class ? str_eq(stock->class, name) : str_eq(stock->source, named->source))))
            add_stock(table, stock);
    }
    if (unclassed && table->columns == CLASSES)
        fputs("Some nodes have devices that no GPUClass serves: see bursar capacity --nodes.\n", stderr);
    return true;
}

struct statuses {
    struct table *table;
    struct arena *arena;
    struct nearest nearest; /* `wanted` is NULL for every class. */
};

static int64_t units_in(const cJSON *class, const char *path) {
    int64_t units = json_integer(class, path, -1);
    return units < 0 ? NO_AMOUNT : min64(units, INT32_MAX) * MILLI;
}

static bool add_status(void *context, const struct manifest *manifest, struct error *err) {
    struct statuses *statuses = context;
    struct table *table = statuses->table;
    const cJSON *class = manifest->object, *condition;
    const char *name = arena_strdup(statuses->arena, str_or(json_text(class, "metadata.name"), ""));
    if (!name)
        return error_no_memory(err);
    if (statuses->nearest.wanted && !str_eq(name, statuses->nearest.wanted)) {
        nearest_offer(&statuses->nearest, name);
        return true;
    }
    const char *note =
        json_text(class, "spec.source.dra.deviceClassName") ? "the status of a DRA class does not say" : NULL;
    cJSON_ArrayForEach (condition, json_list(class, "status.conditions"))
        if (!note && str_eq(json_text(condition, "status"), "True"))
            note = json_text(condition, "message");
    table_text(table, name);
    table_known(table, units_in(class, "status.free"), "?");
    table_known(table, units_in(class, "status.maxFreePerNode"), "?");
    for (const struct column *column = CLASSES + 3; column[1].key; column++)
        table_text(table, NULL);
    table_note(table, note, COLOUR_YELLOW);
    return true;
}

/* Everyone may read the classes. */
static bool fill_from_statuses(struct table *table, struct invocation *call, struct error *err) {
    struct statuses statuses = {table, &call->arena, {.wanted = call->operand}};
    struct resource classes = resource_of(KIND_CLASS);
    *err->text = '\0';
    table->columns = CLASSES;
    if (!source_list(&call->source, &classes, (struct listing){.each = add_status, .context = &statuses}, err))
        return false;
    if (call->operand && !table->count)
        return output_unknown(err, "GPUClass", &statuses.nearest);
    output_print(stderr, COLOUR_DIM,
                 "You may not read the whole cluster, so this is from the GPUClasses. "
                 "bursar usage shows what your budget allows.\n");
    return true;
}

int command_capacity(struct invocation *call, struct error *err) {
    bool nodes = false;
    const struct flag flags[] = {
        {"nodes", FLAG_BOOL, &nodes, NULL, "One row for each node and class."},
        OUTPUT_FLAG(&call->output),
        FLAGS_OF(source_flags(&call->source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    const char *name = call->operand;
    struct source_query query = {.without = KIND_BIT(KIND_BUDGET) | KIND_BIT(KIND_USAGE) | KIND_BIT(KIND_POOL_REQUEST)};
    struct offline *cluster = source_open(&call->source, err) ? source_load(&call->source, &query, err) : NULL;
    struct table table = {.columns = nodes || name ? NODES : CLASSES};
    bool ok = cluster && fill_capacity(&table, offline_engine(cluster), name, &call->arena, err);
    if (!cluster && !nodes && statuses_can_answer(&call->source))
        ok = fill_from_statuses(&table, call, err);
    table.if_empty =
        table.columns == NODES ? "No node has any units." : "There is no GPUClass: bursar init proposes some.";
    ok = ok && table_print(&table, call->format, err);
    table_free(&table);
    return ok ? EXIT_YES : EXIT_USAGE;
}
