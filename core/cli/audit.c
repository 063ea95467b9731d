/* audit.c: `bursar audit`, the requests that Deny would have refused and Audit let through. */
#include "codec/audit.h"

#include <stdlib.h>

#include "base/calendar.h"
#include "cli/shared/command.h"
#include "cli/shared/known.h"

enum { DAYS_BACK = 7 };

static const struct command_help HELP = {
    "Counts the requests that Audit let through and Deny would have refused, by tenant, key, reason and namespace.\n"
    "It covers today and the 7 days before, and can go back 30. With TENANT, only that tenant's limits and its own\n"
    "requests. Exits with 1 if the counts of some days are missing.",
    "[TENANT]",
    .most = 1,
    .examples = "bursar audit\n"
                "bursar audit vision --since 2027-03-01 --until 2027-03-07 -o csv\n",
};

static const struct column COLUMNS[] = {
    {"TENANT", "tenant", 0},
    {"KEY", "key", 0},
    {"REASON", "reason", 0},
    {"NAMESPACE", "namespace", 0},
    {"REQUESTS", "requests", COLUMN_RIGHT},
    {"LIMIT", "limit", COLUMN_RIGHT},
    {"PEAK", "peak", COLUMN_RIGHT},
    {"LAST", "lastDay", 0},
    {0},
};

/* The sums of a span of days, whose rows are all filed under day 0. */
struct span {
    int32_t first, last;
    const char *tenant;
    struct audit sums;
    bool incomplete, tenant_seen;
};

static bool choose_days(struct span *span, const char *since, const char *until, int32_t today, struct error *err) {
    span->last = today;
    if (!command_read_day("--until", until, &span->last, err))
        return false;
    span->first = span->last - DAYS_BACK;
    if (!command_read_day("--since", since, &span->first, err))
        return false;
    if (span->first > span->last)
        return error_set(err, "--since %s is after the last day, %s", since, day_format(span->last).text);
    span->incomplete = span->first <= today - AUDIT_DAYS;
    if (span->incomplete)
        output_print(stderr, COLOUR_YELLOW, "Warning: the counts of days before %s are not kept\n",
                     day_format(today - AUDIT_DAYS + 1).text);
    return true;
}

/* A sum's `day` becomes the last one that added to it. */
static void add_day(struct span *span, int32_t day, const char *text) {
    struct audit counts = {0};
    if (!audit_read(&counts, day, text)) {
        output_print(stderr, COLOUR_YELLOW, "Warning: ConfigMap " AUDIT_CONFIGMAP ": %s has unreadable lines\n",
                     day_format(day).text);
        span->incomplete = true;
    }
    for (const struct audit_row *row = counts.first; row; row = row->next) {
        bool own =
            !span->tenant || str_eq(row->count.tenant, span->tenant) || str_eq(row->count.namespace, span->tenant);
        span->tenant_seen |= own;
        /* Requests that had no row of their own may be anyone's, so they are always shown. */
        struct audit_row *sum = own || !row->count.namespace ? audit_add(&span->sums, 0, row->count) : NULL;
        if (sum && day > sum->day)
            sum->day = day;
    }
    span->sums.index.arena.failed |= counts.index.arena.failed;
    audit_free(&counts);
}

/* Reading the counts takes only the right to one ConfigMap, so the cluster may be closed to this user. */
static bool check_tenant(struct source *source, const char *name, struct error *err) {
    struct source_query query = {.without =
                                     ~(KIND_BIT(KIND_NAMESPACE) | KIND_BIT(KIND_BUDGET) | KIND_BIT(KIND_RELEASE) |
                                       KIND_BIT(KIND_CLASS) | KIND_BIT(KIND_NODE) | KIND_BIT(KIND_DEVICE_CLASS))};
    struct offline *cluster = source_load(source, &query, err);
    if (cluster)
        return known_check(engine_cluster(offline_engine(cluster)), KNOWN_TENANT, name, err);
    if (source->forbidden)
        output_print(stderr, COLOUR_YELLOW, "You may not read the whole cluster, so %.253s may be no tenant's name.\n",
                     name);
    return source->forbidden;
}

static int most_first(const void *first, const void *second) {
    const struct audit_row *a = first, *b = second;
    if (a->count.requests != b->count.requests)
        return a->count.requests > b->count.requests ? -1 : 1;
    return strcmp(a->id.name, b->id.name);
}

static void add_row(struct table *table, const struct audit_row *row) {
    table_text(table, row->count.tenant);
    table_text(table, row->count.key);
    table_text(table, row->count.reason);
    table_text(table, row->count.namespace);
    table_integer(table, row->count.requests);
    table_known(table, row->count.peak ? row->count.limit : -1, "-");
    table_known(table, row->count.peak ? row->count.peak : -1, "-");
    table_text(table, day_format(row->day).text);
}

static bool show(struct invocation *call, const struct span *span, struct error *err) {
    struct audit_row *rows = ARENA_NEW(&call->arena, struct audit_row, span->sums.index.count);
    struct table table = {COLUMNS,
                          .if_empty = arena_printf(&call->arena, "From %s to %s, Audit let nothing through%s%s.",
                                                   day_format(span->first).text, day_format(span->last).text,
                                                   span->tenant ? " for " : "", str_or(span->tenant, ""))};
    if (call->arena.failed || span->sums.index.arena.failed)
        return error_no_memory(err);
    size_t count = 0;
    for (const struct audit_row *row = span->sums.first; row; row = row->next)
        rows[count++] = *row;
    qsort(rows, count, sizeof *rows, most_first);
    for (size_t i = 0; i < count; i++)
        add_row(&table, &rows[i]);
    bool ok = table_print(&table, call->format, err);
    table_free(&table);
    return ok;
}

int command_audit(struct invocation *call, struct error *err) {
    struct source *source = &call->source;
    const char *since = NULL, *until = NULL;
    const struct flag flags[] = {
        {"since", FLAG_TEXT, &since, "DAY", "The first day, such as 2027-03-08. By default, 7 days before the last."},
        {"until", FLAG_TEXT, &until, "DAY", "The last day. By default, today."},
        OUTPUT_FLAG(&call->output),
        FLAGS_OF(source_flags(source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    struct span span = {.tenant = call->operand};
    struct resource maps = resource_of(KIND_CONFIGMAP);
    const cJSON *map, *entry;
    if (!source_open(source, err) ||
        !choose_days(&span, since, until, day_at(source->settings.time_zone, source->now_ms / SECOND_MS), err) ||
        !source_get(source, &maps, source->settings.namespace, AUDIT_CONFIGMAP, &call->arena, &map, err))
        return EXIT_USAGE;
    if (!map && !source->settings_map) {
        error_set(err, "found none of bursar's ConfigMaps in the namespace %s", source->settings.namespace);
        return EXIT_USAGE;
    }
    cJSON_ArrayForEach (entry, json_map(map, "data")) {
        int32_t day;
        if (day_parse(entry->string, &day) && day >= span.first && day <= span.last)
            add_day(&span, day, cJSON_GetStringValue(entry));
    }
    bool ok = (!span.tenant || span.tenant_seen || check_tenant(source, span.tenant, err)) && show(call, &span, err);
    audit_free(&span.sums);
    return !ok ? EXIT_USAGE : span.incomplete ? EXIT_NO : EXIT_YES;
}
