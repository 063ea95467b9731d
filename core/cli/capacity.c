/* capacity.c: what is free, by class or by node, and the pools of DRA. */
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/source.h"
#include "engine/census.h"
#include "engine/report.h"

static const struct command_help CAPACITY_HELP = {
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

static void add_known(struct table *table, int64_t milli, const char *otherwise) {
    if (milli < 0)
        table_cell(table, (struct cell){.shown = otherwise});
    else
        table_amount(table, milli);
}

static void add_note(struct table *table, const char *text, enum colour colour) {
    table_cell(table, (struct cell){text, str_or(text, ""), .colour = colour});
}

static void add_class(struct table *table, const struct class_stock *class, const struct stock *stocks, size_t count) {
    int64_t used = 0, allocatable = 0, nodes = 0, excluded = 0;
    for (size_t i = 0; i < count; i++) {
        if (!str_eq(stocks[i].class, class->class))
            continue;
        used = quantity_add(used, max64(0, stocks[i].used));
        allocatable = quantity_add(allocatable, max64(0, stocks[i].allocatable));
        nodes++;
        excluded += stocks[i].reason != NULL;
    }
    bool counted = !class->dra && class->free != CENSUS_NONE;
    const char *otherwise = class->dra ? "-" : "?";
    struct error note = {""};
    if (class->conflict)
        error_set(&note, "out of service: it clashes with GPUClass %s", class->conflict);
    else if (class->free == CENSUS_NONE)
        error_set(&note, "%s",
                  class->dra ? "its pools or its DeviceClass cannot be read: see bursar pools" : "no nodes were read");
    else if (excluded)
        error_set(&note, "%d not counted: see bursar capacity %s", (int)excluded, class->class);
    table_text(table, class->class);
    add_known(table, class->free, "?");
    add_known(table, class->max_free, otherwise);
    add_known(table, counted ? used : CENSUS_NONE, otherwise);
    add_known(table, counted ? allocatable : CENSUS_NONE, otherwise);
    add_known(table, counted ? nodes * MILLI : CENSUS_NONE, otherwise);
    add_known(table, counted ? excluded * MILLI : CENSUS_NONE, otherwise);
    add_known(table, class->shortfall, otherwise);
    table_text(table, class->source);
    add_note(table, *note.text ? note.text : NULL, COLOUR_YELLOW);
}

static void add_stock(struct table *table, const struct stock *stock) {
    table_text(table, stock->class);
    table_text(table, stock->node);
    add_known(table, stock->free, "?");
    add_known(table, stock->used, "-");
    add_known(table, stock->allocatable, "-");
    table_text(table, stock->source);
    table_text(table, stock->pool);
    table_text(table, stock->reason);
    add_note(table, stock->text, COLOUR_YELLOW);
}

static bool fill_capacity(struct table *table, struct engine *engine, const char *name, struct arena *arena,
                          struct error *err) {
    size_t class_count, count, unclassed = 0;
    const struct class_stock *classes = census_classes(engine, arena, &class_count), *named = NULL;
    const struct stock *stocks = census_stocks(engine, arena, &count);
    struct nearest nearest = {.wanted = name};
    if (arena->failed)
        return error_no_memory(err);
    for (size_t i = 0; i < class_count; i++) {
        if (table->columns == CLASSES)
            add_class(table, &classes[i], stocks, count);
        else if (str_eq(classes[i].class, name))
            named = &classes[i];
        else if (name)
            nearest_offer(&nearest, classes[i].class);
    }
    if (name && !named)
        return output_unknown(err, "GPUClass", &nearest);
    for (const struct stock *stock = stocks; count && stock < stocks + count; stock++) {
        unclassed += !stock->class;
        if (table->columns == NODES &&
            (!named || (stock->class ? str_eq(stock->class, name) : str_eq(stock->source, named->source))))
            add_stock(table, stock);
    }
    if (unclassed && table->columns == CLASSES)
        fputs("Some nodes have devices that no GPUClass serves: see bursar capacity --nodes.\n", stderr);
    return true;
}

static int finish(bool ok, struct table *table, const char *format, const char *if_empty, struct error *err) {
    if (ok && !table->count && format_is_for_people(format_named(format)))
        fprintf(stderr, "%s\n", if_empty);
    ok = ok && table_print(table, format_named(format), err);
    table_free(table);
    return ok ? EXIT_YES : EXIT_USAGE;
}

int command_capacity(struct invocation *call, struct error *err) {
    struct source source = {0};
    const char *format = NULL;
    bool nodes = false;
    const struct flag flags[] = {
        {"nodes", FLAG_BOOL, &nodes, NULL, "One row for each node and class."},
        OUTPUT_FLAG(&format),
        FLAGS_OF(source_flags(&source)),
        {0},
    };
    if (!command_parse(call, &CAPACITY_HELP, flags, err))
        return call->status;
    const char *name = call->operands.count ? call->operands.items[0] : NULL;
    struct source_query query = {.without = KIND_BIT(KIND_BUDGET) | KIND_BIT(KIND_USAGE) | KIND_BIT(KIND_POOL_REQUEST)};
    struct offline *cluster = source_open(&source, err) ? source_load(&source, &query, err) : NULL;
    struct table table = {.columns = nodes || name ? NODES : CLASSES};
    bool ok = cluster && fill_capacity(&table, offline_engine(cluster), name, &call->arena, err);
    offline_free(cluster);
    source_close(&source);
    return finish(ok, &table, format,
                  nodes || name ? "No node has any units." : "There is no GPUClass: bursar init proposes some.", err);
}

static const struct command_help POOLS_HELP = {
    "Shows the pools of DRA devices, with the numbers that a ResourcePoolStatusRequest would get. Those of a pool\n"
    "whose slices are not all there yet are ?.",
    "[POOL]",
    .most = 1,
    .examples = "bursar pools\n"
                "bursar pools --driver gpu.nvidia.com -o wide\n"
                "bursar pools node-7 -o yaml\n",
};

static const struct column POOLS[] = {
    {"DRIVER", "driver", 0},
    {"POOL", "pool", 0},
    {"NODE", "node", COLUMN_WIDE},
    {"GENERATION", "generation", COLUMN_RIGHT | COLUMN_WIDE},
    {"SLICES", "slices", COLUMN_RIGHT | COLUMN_WIDE},
    {"TOTAL", "total", COLUMN_RIGHT},
    {"ALLOCATED", "allocated", COLUMN_RIGHT},
    {"UNAVAILABLE", "unavailable", COLUMN_RIGHT},
    {"AVAILABLE", "available", COLUMN_RIGHT},
    {"ORPHANED", "orphaned", COLUMN_RIGHT | COLUMN_WIDE},
    {"PARTITIONS", "partitions", 0},
    {"SHARES", "shares", 0},
    {"", "error", 0},
    {"", "warnings", 0},
    {0},
};

struct pools_view {
    const char *driver, *name;
    struct table table;
    struct buf json, shown;
};

static void add_summary(struct pools_view *view, const char *if_empty) {
    view->table.arena.failed |= view->json.failed || view->shown.failed;
    table_cell(&view->table,
               (struct cell){view->json.data, view->shown.length ? view->shown.data : if_empty, .literal = true});
    buf_free(&view->json);
    buf_free(&view->shown);
}

static void add_partitions(struct pools_view *view, const struct pool_status *pool) {
    buf_putc(&view->json, '[');
    for (size_t i = 0; i < pool->partition_count; i++) {
        const struct partition_summary *part = &pool->partitions[i];
        buf_puts(&view->json, i ? ",{" : "{");
        json_put_member(&view->json, "attribute", part->attribute);
        json_put_member(&view->json, "type", part->type);
        json_put_integer(&view->json, "total", part->total);
        json_put_integer(&view->json, "allocatable", part->allocatable);
        buf_putc(&view->json, '}');
        buf_printf(&view->shown, "%s%s %lld/%lld free", i ? ", " : "", part->type, (long long)part->allocatable,
                   (long long)part->total);
    }
    buf_putc(&view->json, ']');
    add_summary(view, "-");
}

static void add_shares(struct pools_view *view, const struct shareable_summary *shares) {
    if (shares) {
        buf_putc(&view->json, '{');
        json_put_integer(&view->json, "fullyAvailable", shares->fully_available);
        json_put_integer(&view->json, "partiallyAvailable", shares->partially_available);
        buf_puts(&view->json, ",\"capacity\":[");
        for (size_t i = 0; i < shares->capacity_count; i++) {
            const struct capacity_summary *each = &shares->capacities[i];
            buf_puts(&view->json, i ? ",{" : "{");
            json_put_member(&view->json, "name", each->name);
            buf_printf(&view->json, ",\"total\":%s,\"consumed\":%s}", amount_text(each->total).text,
                       amount_text(each->consumed).text);
            buf_printf(&view->shown, "%s%s %s/%s used", i ? ", " : "", each->name,
                       quantity_format_suffixed(each->consumed, each->binary).text,
                       quantity_format_suffixed(each->total, each->binary).text);
        }
        buf_puts(&view->json, "]}");
    }
    add_summary(view, "-");
}

static void add_pool(void *context, const struct pool_status *pool) {
    struct pools_view *view = context;
    struct table *table = &view->table;
    if ((view->driver && !str_eq(view->driver, pool->driver)) || (view->name && !str_eq(view->name, pool->name)))
        return;
    table_text(table, pool->driver);
    table_text(table, pool->name);
    table_text(table, pool->node);
    table_integer(table, pool->generation);
    table_integer(table, (int64_t)pool->slice_count);
    const struct device_counts *counts = &pool->counts;
    const int64_t numbers[] = {counts->total, counts->allocated, counts->unavailable, counts->available,
                               counts->orphaned};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        add_known(table, pool->complete || !pool->slice_count ? numbers[i] * MILLI : CENSUS_NONE, "?");
    add_partitions(view, pool);
    add_shares(view, pool->shareable);
    add_note(table, pool->slice_count ? pool->error : "claims have devices of this pool, but it has no slices",
             COLOUR_RED);
    buf_putc(&view->json, '[');
    for (size_t i = 0; i < pool->warnings.count; i++) {
        json_put_comma(&view->json);
        json_put_text(&view->json, pool->warnings.items[i]);
        buf_printf(&view->shown, "%s%s", i ? "; " : "", pool->warnings.items[i]);
    }
    buf_putc(&view->json, ']');
    add_summary(view, "");
}

int command_pools(struct invocation *call, struct error *err) {
    struct source source = {0};
    struct pools_view view = {.table = {.columns = POOLS}};
    const char *format = NULL;
    const struct flag flags[] = {
        {"driver", FLAG_TEXT, &view.driver, "NAME", "Only this driver's pools."},
        OUTPUT_FLAG(&format),
        FLAGS_OF(source_flags(&source)),
        {0},
    };
    if (!command_parse(call, &POOLS_HELP, flags, err))
        return call->status;
    view.name = call->operands.count ? call->operands.items[0] : NULL;
    struct source_query query = {.without = ~(KIND_BIT(KIND_SLICE) | KIND_BIT(KIND_RESOURCE_CLAIM) |
                                              KIND_BIT(KIND_TAINT_RULE) | KIND_BIT(KIND_DEVICE_CLASS) |
                                              KIND_BIT(KIND_CLASS) | KIND_BIT(KIND_NODE))};
    bool ok = source_open(&source, err) &&
              (source.settings.dra || error_set(err, "the operator runs with dra.enabled=false"));
    struct offline *cluster = ok ? source_load(&source, &query, err) : NULL;
    struct pool_cursor cursor = {0};
    ok = cluster && (engine_each_pool(offline_engine(cluster), &cursor, SIZE_MAX, add_pool, &view) == VISIT_DONE ||
                     error_no_memory(err));
    buf_free(&cursor.passed);
    offline_free(cluster);
    source_close(&source);
    return finish(ok, &view.table, format, view.driver || view.name ? "No pool matches." : "There are no pools.", err);
}
