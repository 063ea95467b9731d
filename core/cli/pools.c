/* pools.c: `bursar pools`, the pools of DRA devices. */
#include "cli/shared/command.h"
#include "dra/dra.h"
#include "explain/report.h"

static const struct command_help HELP = {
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
            buf_printf(&view->json, ",\"total\":%s,\"consumed\":%s}", quantity_format(each->total).text,
                       quantity_format(each->consumed).text);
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
        table_known(table, pool->complete || !pool->slice_count ? numbers[i] * MILLI : -1, "?");
    add_partitions(view, pool);
    add_shares(view, pool->shareable);
    table_note(table, pool->slice_count ? pool->error : "claims have devices of this pool, but it has no slices",
               COLOUR_RED);
    json_put_texts(&view->json, pool->warnings);
    for (size_t i = 0; i < pool->warnings.count; i++)
        buf_printf(&view->shown, "%s%s", i ? "; " : "", pool->warnings.items[i]);
    add_summary(view, "");
}

int command_pools(struct invocation *call, struct error *err) {
    struct pools_view view = {.table = {.columns = POOLS}};
    const struct flag flags[] = {
        {"driver", FLAG_TEXT, &view.driver, "NAME", "Only this driver's pools."},
        OUTPUT_FLAG(&call->output),
        FLAGS_OF(source_flags(&call->source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    view.name = call->operand;
    struct source_query query = {.without = ~(KIND_BIT(KIND_SLICE) | KIND_BIT(KIND_RESOURCE_CLAIM) |
                                              KIND_BIT(KIND_TAINT_RULE) | KIND_BIT(KIND_DEVICE_CLASS) |
                                              KIND_BIT(KIND_CLASS) | KIND_BIT(KIND_NODE))};
    bool ok = source_open(&call->source, err) &&
              (call->source.settings.dra || error_set(err, "the operator runs with dra.enabled=false"));
    struct offline *cluster = ok ? source_load(&call->source, &query, err) : NULL;
    struct pool_cursor cursor = {0};
    ok = cluster &&
         (pools_each(engine_pools(offline_engine(cluster)), &cursor, SIZE_MAX, add_pool, &view) == VISIT_DONE ||
          error_no_memory(err));
    buf_free(&cursor.passed);
    view.table.if_empty = view.driver || view.name ? "No pool matches." : "There are no pools.";
    ok = ok && table_print(&view.table, call->format, err);
    table_free(&view.table);
    return ok ? EXIT_YES : EXIT_USAGE;
}
