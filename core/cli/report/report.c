/* report.c: `bursar report`, GPU-hours by tenant and class over a period. */
#include <math.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "cli/report/costs.h"
#include "cli/shared/balance.h"
#include "cli/shared/command.h"
#include "cli/shared/known.h"

enum { MAX_DAYS = 1100 };

static const struct command_help HELP = {
    .about =
        "Shows the GPU-hours and costs of each tenant over a period, this month by default. A tenant's hours\n"
        "include those of all that was below it at the time. With TENANT, only its subtree. Exits with 1 if hours\n"
        "or prices are missing.",
    .operands = "[TENANT]",
    .most = 1,
    .examples = "bursar report\n"
                "bursar report research --since 2027-03-08 --until 2027-03-14 --daily\n"
                "bursar report --month last --price h100=2.50 --price a100=1.20 --currency EUR -o csv\n"
                "bursar report -o html > report.html\n",
};

struct options {
    const char *month, *since, *until, *output, *namespace, *by;
    struct strings prices;
    bool daily, resources, all;
};

static bool choose_days(struct sums *sums, const struct options *options, struct error *err) {
    int32_t today = day_at(sums->zone, sums->now_ms / SECOND_MS), within = today;
    if (options->month && (options->since || options->until))
        return error_set(err, "--month cannot be combined with --since or --until");
    if (str_eq(options->month, "last")) {
        within = period_first_day(PERIOD_MONTH, today) - 1;
    } else if (options->month && !month_parse(options->month, &within)) {
        return error_set(err, "--month: want a month such as 2027-03, or last, got \"%.40s\"", options->month);
    }
    if (!command_read_day("--until", options->until, &within, err))
        return false;
    sums->first = period_first_day(PERIOD_MONTH, within);
    sums->last = options->since || options->until ? within : period_next(PERIOD_MONTH, within) - 1;
    if (!command_read_day("--since", options->since, &sums->first, err))
        return false;
    if (sums->first > sums->last)
        return error_set(err, "--since %s is after the last day, %s", options->since, day_format(sums->last).text);
    return sums->last - sums->first < MAX_DAYS || error_set(err, "a report covers at most %d days", MAX_DAYS);
}

struct rows {
    const struct sums *sums;
    struct report_key **keys; /* Those that are shown. */
    size_t key_count;
    struct table table;
    bool marked; /* CSV has no other place to say that the report is incomplete than a last column. */
};

static void add_cost(struct table *table, __int128 hundredths) {
    table_cell(table,
               hundredths < 0 ? (struct cell){0} : (struct cell){money_format_cents(hundredths).text, .literal = true});
}

static const struct column RECORD_COLUMNS[] = {
    {NULL, "day", 0},
    {NULL, "tenant", 0},
    {NULL, "parent", 0},
    {NULL, "key", 0},
    {NULL, "hours", 0},
    {NULL, "ownHours", 0},
    {NULL, "seconds", 0},
    {NULL, "cost", 0},
    {NULL, "preemptibleHours", 0},
    {NULL, "preemptibleSeconds", 0},
    {NULL, "ownCost", 0},
    {NULL, "forecast", 0},
    {NULL, "incomplete", 0},
};

static const struct column TOTAL_COLUMNS[] = {
    {NULL, "key", 0},
    {NULL, "hours", 0},
    {NULL, "seconds", 0},
    {NULL, "cost", 0},
    {NULL, "preemptibleHours", 0},
    {NULL, "preemptibleSeconds", 0},
    {NULL, "forecast", 0},
    {0},
};

/* For programs: a row for each key with use. */
static void add_records(struct rows *list, const struct report_account *account, int32_t day) {
    struct table *table = &list->table;
    for (size_t i = 0; i < list->key_count; i++) {
        int64_t use = sums_use(list->sums, account, list->keys[i]->id.name, day);
        if (!use)
            continue;
        if (day != WHOLE_PERIOD)
            table_text(table, day_format(day).text);
        if (account->id.name) {
            table_text(table, account->id.name);
            table_text(table, account->parent       ? account->parent->id.name
                              : list->sums->by_user ? list->sums->root
                                                    : NULL);
        }
        table_text(table, list->keys[i]->id.name);
        table_amount(table, llround(use_in_hours(use) * MILLI));
        if (account->id.name)
            table_amount(table,
                         llround(use_in_hours(sums_own_use(list->sums, account, list->keys[i]->id.name, day)) * MILLI));
        table_amount(table, use);
        const struct report_key *priced = list->keys[i]->type == KEY_TOTAL ? NULL : list->keys[i];
        add_cost(table, costs_get(list->sums, account, COST_SUBTREE, priced, day));
        int64_t preemptible = sums_preemptible_use(list->sums, account, list->keys[i]->id.name, day);
        table_amount(table, llround(use_in_hours(preemptible) * MILLI));
        table_amount(table, preemptible);
        if (account->id.name)
            add_cost(table, costs_get(list->sums, account, COST_OWN, priced, day));
        add_cost(table, costs_get(list->sums, account, COST_FORECAST, priced, day));
        if (list->marked)
            table_bool(table, true);
    }
}

static bool has_preemptible(const struct sums *sums, const struct report_key *key) {
    return sums_preemptible_use(sums, &sums->everyone, key->id.name, WHOLE_PERIOD) > 0;
}

static void add_hours(struct table *table, int64_t use, enum colour colour) {
    table_cell(table, (struct cell){.text = use ? figure_of_hours(use_in_hours(use)).text : NULL, .colour = colour});
}

/* For people: one row, with a column for each key, and another for its preemptible part if it has any. */
static void add_line(struct rows *list, const struct report_account *account, int32_t day) {
    const struct sums *sums = list->sums;
    struct table *table = &list->table;
    bool used = false;
    for (size_t i = 0; i < list->key_count; i++)
        used |= sums_use(sums, account, list->keys[i]->id.name, day) > 0;
    if (!used)
        return;
    enum colour colour = account->id.name ? COLOUR_NONE : COLOUR_BOLD;
    if (day != WHOLE_PERIOD)
        table_text(table, day_format(day).text);
    const char *name = arena_printf(&table->arena, "%*s%s", 2 * account->depth, "", str_or(account->id.name, "(all)"));
    table_cell(table, (struct cell){.text = name, .colour = colour});
    for (size_t i = 0; i < list->key_count; i++) {
        add_hours(table, sums_use(sums, account, list->keys[i]->id.name, day), colour);
        if (has_preemptible(sums, list->keys[i]))
            add_hours(table, sums_preemptible_use(sums, account, list->keys[i]->id.name, day), colour);
    }
    for (enum cost_kind kind = 0; kind < costs_shown(sums, day != WHOLE_PERIOD); kind++)
        table_cell(table, (struct cell){kind == COST_OWN && !account->id.name
                                            ? NULL
                                            : figure_of_cost(costs_get(sums, account, kind, NULL, day)).text,
                                        .colour = colour});
}

static const struct column *line_columns(const struct rows *list, struct arena *arena, bool daily) {
    struct column *columns = ARENA_NEW(arena, struct column, 2 * list->key_count + COST_KINDS + 3), *next = columns;
    if (!columns)
        return NULL;
    if (daily)
        next++->header = "DAY";
    next++->header = list->sums->by_user ? "USER" : "TENANT";
    for (size_t i = 0; i < list->key_count; i++) {
        *next++ =
            (struct column){list->keys[i]->type == KEY_TOTAL ? "TOTAL" : list->keys[i]->id.name, NULL, COLUMN_RIGHT};
        if (has_preemptible(list->sums, list->keys[i]))
            *next++ = (struct column){"(PREEMPTIBLE)", NULL, COLUMN_RIGHT};
    }
    const char *currency = list->sums->currency;
    const char *const headers[COST_KINDS] = {currency ? arena_printf(arena, "COST (%s)", currency) : "COST", "OWN COST",
                                             "FORECAST"};
    for (enum cost_kind kind = 0; kind < costs_shown(list->sums, daily); kind++)
        *next++ = (struct column){headers[kind], NULL,
                                  COLUMN_RIGHT | (kind == COST_SUBTREE || (list->sums->has_stored_prices &&
                                                                           !(kind == COST_OWN && list->sums->by_user))
                                                      ? 0
                                                      : COLUMN_WIDE)};
    return columns;
}

static const struct column *record_columns(const struct rows *list, struct arena *arena, bool daily) {
    size_t count = ARRAY_LEN(RECORD_COLUMNS) - !daily - !list->marked;
    struct column *columns = ARENA_NEW(arena, struct column, count + 1);
    if (!columns)
        return NULL;
    memcpy(columns, RECORD_COLUMNS + !daily, count * sizeof *columns);
    if (list->sums->by_user) {
        columns[daily].key = "user";
        columns[daily + 1].key = "tenant";
    }
    return columns;
}

static bool print_lines(struct rows *list, enum format format, bool daily, struct error *err) {
    const struct sums *sums = list->sums;
    for (int32_t day = sums->first; day <= (daily ? sums->last : sums->first); day++) {
        for (size_t i = 0; i < sums->account_count; i++)
            add_line(list, sums->accounts[i], daily ? day : WHOLE_PERIOD);
        if (!sums->root || sums->by_user)
            add_line(list, &sums->everyone, daily ? day : WHOLE_PERIOD);
    }
    output_print(stdout, COLOUR_DIM, "%sGPU-hours%s%s from %s to %s (%s)%s\n", sums->key_count ? "" : "No ",
                 sums->root ? " of " : "", str_or(sums->root, ""), day_format(sums->first).text,
                 day_format(sums->last).text, sums->zone, sums->gaps.count ? ", incomplete" : "");
    return table_print(&list->table, format, err);
}

static bool print_head(const struct sums *sums, struct long_document *document, struct error *err) {
    struct buf json = {0};
    buf_putc(&json, '{');
    json_put_member(&json, "since", day_format(sums->first).text);
    json_put_member(&json, "until", day_format(sums->last).text);
    json_put_member(&json, "timeZone", sums->zone);
    json_put_member(&json, "currency", sums->currency);
    if (sums->gaps.count) {
        json_put_key(&json, "incomplete");
        json_put_texts(&json, sums->gaps);
    }
    buf_putc(&json, '}');
    return long_document_begin(document, &json, err);
}

static bool print_totals(struct rows *list, struct long_document *document, struct error *err) {
    struct buf json = {0};
    list->table.columns = TOTAL_COLUMNS;
    add_records(list, &list->sums->everyone, WHOLE_PERIOD);
    buf_puts(&json, "{\"totals\":");
    table_put_json(&json, &list->table);
    buf_putc(&json, '}');
    return long_document_end(document, &json, err);
}

/* A day at a time, as a year of days can be a million rows. */
static bool print_records(struct rows *list, enum format format, bool daily, struct error *err) {
    const struct sums *sums = list->sums;
    struct long_document document = {.format = format};
    bool csv = format == FORMAT_CSV, ok = csv || print_head(sums, &document, err);
    for (int32_t day = sums->first; ok && day <= (daily ? sums->last : sums->first); day++) {
        for (size_t i = 0; i < sums->account_count; i++)
            add_records(list, sums->accounts[i], daily ? day : WHOLE_PERIOD);
        ok = csv ? table_print(&list->table, format, err) : long_document_add(&document, &list->table, err);
        table_free(&list->table);
        list->table.continued = true;
    }
    return ok && (csv || print_totals(list, &document, err));
}

static bool print_rows(struct sums *sums, const struct options *options, struct error *err) {
    enum format format = format_named(options->output);
    bool people = format_is_for_people(format);
    struct rows list = {.sums = sums, .keys = ARENA_NEW(&sums->arena, struct report_key *, sums->key_count)};
    for (size_t i = 0; list.keys && i < sums->key_count; i++)
        if (sums->keys[i]->type != KEY_RESOURCE || options->resources || format == FORMAT_WIDE ||
            sums->shown == KEY_RESOURCE || sums->keys[i]->classless || sums->keys[i]->prices)
            list.keys[list.key_count++] = sums->keys[i];
    list.marked = format == FORMAT_CSV && sums->gaps.count;
    list.table.columns = (people ? line_columns : record_columns)(&list, &sums->arena, options->daily);
    if (sums->arena.failed)
        return error_no_memory(err);
    bool ok = (people ? print_lines : print_records)(&list, format, options->daily, err);
    table_free(&list.table);
    return ok;
}

static bool print_page(struct sums *sums, struct error *err) {
    struct buf page = {0};
    report_page_write(sums, &page);
    page.failed |= sums->arena.failed;
    return output_write(&page, err);
}

/* For someone who may not read the cluster. */
static struct offline *load_balance(struct source *source, struct sums *sums, const struct options *options,
                                    struct error *err) {
    const char *beyond = options->all ? " for -A"
                         : sums->by_user && (options->daily || options->since || options->until)
                             ? " for --by user with --daily, --since or --until"
                             : NULL;
    const cJSON *balance = beyond ? NULL : balance_instead(source, &sums->root, err);
    if (source->forbidden)
        error_wrap(err, "report needs to read the whole cluster%s",
                   str_or(beyond, ", or the GPUBalance of the namespace that -n names"));
    struct offline *cluster = balance ? balance_load(source, sums->root, balance, err) : NULL;
    sums->zone = source->settings.time_zone;
    if (!cluster || !choose_days(sums, options, err))
        return NULL;
    int32_t month = period_first_day(PERIOD_MONTH, day_at(sums->zone, sums->now_ms / SECOND_MS));
    if (sums->first < period_first_day(PERIOD_MONTH, month - 1))
        sums_add_gap(sums, "a GPUBalance has only this month and the last");
    if (json_true(balance, "history.incomplete") || (sums->by_user && json_true(balance, "people.incomplete")))
        sums_add_gap(sums, "the GPUBalance lacks some hours");
    long long more = sums->by_user ? json_integer(balance, "people.more", 0) : 0;
    if (more)
        sums_add_gap(sums, arena_printf(&sums->arena, "the GPUBalance has no room to list %lld more people", more));
    if (json_true(balance, "history.approximate"))
        output_print(stderr, COLOUR_DIM, "The pods that run count up to that time.\n");
    sums->lacks_days = sums->by_user;
    return cluster;
}

int command_report(struct invocation *call, struct error *err) {
    struct options options = {0};
    struct sums sums = {0};
    const struct flag flags[] = {
        {"namespace,n", FLAG_TEXT, &options.namespace, "NAME", "The same as TENANT."},
        {"all-namespaces,A", FLAG_BOOL, &options.all, NULL, "Every tenant, which is the default."},
        {"month", FLAG_TEXT, &options.month, "YYYY-MM", "That month, or with `last` the one before this."},
        {"since", FLAG_TEXT, &options.since, "YYYY-MM-DD", "The first day. Default: the first of --until's month."},
        {"until", FLAG_TEXT, &options.until, "YYYY-MM-DD", "The last day, which is included. Default: today."},
        {"by", FLAG_CHOICE, &options.by, "tenant|user", "With user, a row for each person. Default tenant."},
        {"daily", FLAG_BOOL, &options.daily, NULL, "Rows for each day."},
        {"resources", FLAG_BOOL, &options.resources, NULL, "Also resource names and DeviceClasses, as -o wide does."},
        {"price", FLAG_LIST, &options.prices, "CLASS=AMOUNT",
         "The price of an hour of a class, or of `total`, in place of the stored ones. Repeatable."},
        {"currency", FLAG_TEXT, &sums.currency, "NAME", "What to call the prices' unit, such as EUR."},
        {"title", FLAG_TEXT, &sums.title, "TEXT", "The heading of the page."},
        {"output,o", FLAG_CHOICE, &options.output, "table|wide|json|yaml|csv|html", "Default table."},
        FLAGS_OF(source_flags(&call->source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    sums.by_user = str_eq(options.by, "user");
    bool ok = (!sums.by_user || !str_eq(options.output, "html") ||
               error_set(err, "--by user cannot be combined with -o html")) &&
              (!call->operands.count || !options.namespace || error_set(err, "give TENANT or --namespace, not both")) &&
              source_open(&call->source, err);
    call->source.settings.keeps_history = true;
    sums.root = str_or(call->operand, options.all ? NULL : options.namespace);
    sums.zone = call->source.settings.time_zone;
    sums.now_ms = call->source.now_ms;
    struct offline *cluster = ok && choose_days(&sums, &options, err) ? source_load(&call->source, NULL, err) : NULL;
    if (!cluster && call->source.forbidden)
        cluster = load_balance(&call->source, &sums, &options, err);
    ok = cluster && sums_gather(&sums, offline_engine(cluster), err) &&
         (sums.root_seen || known_check(engine_cluster(offline_engine(cluster)), KNOWN_TENANT, sums.root, err)) &&
         costs_prepare(&sums, cluster, options.prices, err) &&
         (str_eq(options.output, "html") ? print_page(&sums, err) : print_rows(&sums, &options, err));
    int status = !ok ? EXIT_USAGE : sums.gaps.count ? EXIT_NO : EXIT_YES;
    for (size_t i = 0; ok && i < sums.gaps.count; i++)
        output_print(stderr, COLOUR_YELLOW, "bursar: the report is incomplete: %s\n", sums.gaps.items[i]);
    sums_free(&sums);
    return status;
}
