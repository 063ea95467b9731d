/* queue.c: `bursar queue`, the jobs that wait for their budget. */
#include "explain/queue.h"

#include "cli/shared/balance.h"
#include "cli/shared/command.h"
#include "cli/shared/known.h"

static const struct command_help HELP = {
    "Lists the jobs that wait for their budget, in the order of their turns, and what each waits for. A job is a pod,\n"
    "or a gang that has not started. Its position counts all jobs under the same top tenant.",
    .examples = "bursar queue -n vision\n"
                "bursar queue -A -o wide\n"
                "bursar queue --from snapshot.json -o csv\n",
};

static const struct column COLUMNS[] = {
    {"NAMESPACE", "namespace", 0},
    {"NAME", "name", 0},
    {"PODS", "pods", COLUMN_RIGHT},
    {"KEY", "key", 0},
    {"REQUESTED", "requested", COLUMN_RIGHT},
    {"POSITION", "position", COLUMN_RIGHT},
    {"WAITED", "waitedSeconds", COLUMN_RIGHT},
    {"REASON", "reason", 0},
    {"STARTS BY", "startsBy", COLUMN_WIDE},
    {"MESSAGE", "message", COLUMN_WIDE},
    {0},
};

static void add_row(struct table *table, const struct waiting_job *job, const char *message) {
    table_text(table, job->namespace);
    table_text(table, job->name);
    table_integer(table, job->pods);
    table_text(table, job->key);
    table_amount(table, job->requested);
    table_known(table, job->position ? job->position * MILLI : -1, "-");
    table_age(table, job->waited_s);
    table_cell(table, (struct cell){job->reason, .colour = str_eq(job->reason, REASON_TOO_LARGE) ? COLOUR_RED : 0});
    table_text(table, job->starts_by_ms ? timestamp_format(job->starts_by_ms).text : NULL);
    table_text(table, message);
}

static bool show(struct invocation *call, struct engine *engine, const char *namespace, struct error *err) {
    if (!known_check(engine_cluster(engine), KNOWN_NAMESPACE, namespace, err))
        return false;
    struct table table = {COLUMNS, .if_empty = "No job waits."};
    size_t count;
    const struct waiting_job *jobs = waiting_jobs(engine_explainer(engine), namespace, &call->arena, &count);
    for (size_t i = 0; i < count; i++)
        add_row(&table, &jobs[i],
                call->format == FORMAT_TABLE ? NULL
                                             : waiting_job_message(engine_explainer(engine), &jobs[i], &call->arena));
    bool ok = call->arena.failed ? error_no_memory(err) : table_print(&table, call->format, err);
    table_free(&table);
    return ok;
}

static bool show_balance(struct invocation *call, const char *namespace, const cJSON *balance, struct error *err) {
    struct table table = {COLUMNS, .if_empty = "No job waits."};
    const cJSON *item;
    cJSON_ArrayForEach (item, json_list(balance, "queue.jobs")) {
        struct waiting_job job = balance_job(&call->source, namespace, item);
        add_row(&table, &job, NULL);
    }
    bool ok = table_print(&table, call->format, err);
    long long more = json_integer(balance, "queue.more", 0);
    if (ok && more)
        output_print(stderr, COLOUR_YELLOW, "%lld more wait, which the GPUBalance has no room to list.\n", more);
    table_free(&table);
    return ok;
}

int command_queue(struct invocation *call, struct error *err) {
    const char *namespace = NULL;
    bool all = false;
    const struct flag flags[] = {
        {"namespace,n", FLAG_TEXT, &namespace, "NAME", "Only the jobs of this namespace."},
        {"all-namespaces,A", FLAG_BOOL, &all, NULL, "Every namespace, which is the default."},
        OUTPUT_FLAG(&call->output),
        FLAGS_OF(source_flags(&call->source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    struct source_query query = {.without = KIND_BIT(KIND_POOL_REQUEST)};
    struct offline *cluster = source_open(&call->source, err) ? source_load(&call->source, &query, err) : NULL;
    const cJSON *balance = cluster || all ? NULL : balance_instead(&call->source, &namespace, err);
    if (balance)
        return show_balance(call, namespace, balance, err) ? EXIT_YES : EXIT_USAGE;
    if (call->source.forbidden)
        error_wrap(err, "queue needs to read the whole cluster, or the GPUBalance of the namespace that -n names");
    return cluster && show(call, offline_engine(cluster), all ? NULL : namespace, err) ? EXIT_YES : EXIT_USAGE;
}
