/* replay.c: `bursar replay`, what a set of budgets and a policy would have done to past jobs. */
#include <unistd.h>

#include "cli/replay/print.h"
#include "cli/shared/command.h"
#include "cli/shared/page.h"
#include "cli/shared/schema.h"

static const struct command_help HELP = {
    "Runs past jobs through the operator's own queue, on a simulated clock, and says how long they would have waited.\n"
    "A trace is the operator's log, or CSV with the columns submit, tenant, gpus and seconds, and optionally pods,\n"
    "class, priority and preemptible. With no nodes, only budgets count. --at moves the trace to start at that time.",
    .examples = "bursar replay --trace jobs.csv --from budgets.yaml\n"
                "bursar replay --trace jobs.csv --from fixed.yaml --versus shared.yaml -o html > replay.html\n"
                "bursar replay --trace bursar.log --versus-policy policy/ --evicted resume\n",
};

enum { NAMES_IN_NOTE = 5 };

/* What runs today plays no part. */
static const uint32_t KINDS = KIND_BIT(KIND_NAMESPACE) | KIND_BIT(KIND_NODE) | KIND_BIT(KIND_CLASS) |
                              KIND_BIT(KIND_BUDGET) | KIND_BIT(KIND_RELEASE) | KIND_BIT(KIND_DEVICE_CLASS) |
                              KIND_BIT(KIND_SLICE);

struct replay {
    struct invocation *call;
    const char *path, *evicted, *versus_policy;
    struct strings versus;
    bool by_job;

    struct trace trace;
    struct side sides[2];
    size_t count, played;
    struct offline *cluster; /* Of the side under way. */
    size_t versus_budgets;
    struct strings notes;
    bool on_terminal;
    int percent;
};

static void show_progress(void *context, size_t jobs_over) {
    struct replay *replay = context;
    int percent =
        (int)((replay->played * replay->trace.count + jobs_over) * 100 / (replay->count * replay->trace.count));
    if (replay->on_terminal && percent != replay->percent)
        fprintf(stderr, "\rReplaying: %d%%", percent);
    replay->percent = percent;
}

static bool put_versus(void *context, const struct manifest *manifest, struct error *err) {
    struct replay *replay = context;
    enum kind kind = source_kind_of(&replay->call->source, manifest);
    replay->versus_budgets += kind == KIND_BUDGET;
    return kind == KIND_COUNT || !(KINDS & KIND_BIT(kind)) ||
           (schema_check(manifest, err) && offline_put(replay->cluster, manifest->object, err));
}

static bool load_side(struct replay *replay, struct strings budgets, const char *policy, struct error *err) {
    struct source *source = &replay->call->source;
    struct source_query query = {.without = ~KINDS | (budgets.count ? KIND_BIT(KIND_BUDGET) : 0)};
    offline_free(replay->cluster);
    replay->cluster = source_new_cluster(source, policy, err);
    bool ok = replay->cluster && source_fill(source, &query, &replay->cluster, 1, err);
    for (size_t i = 0; ok && i < budgets.count; i++)
        ok = manifests_read(budgets.items[i], put_versus, replay, err);
    if (ok && budgets.count && !replay->versus_budgets)
        return error_set(err, "--versus: the files have no GPUBudget");
    const char *fault = ok ? engine_stats(offline_engine(replay->cluster)).policy_error : NULL;
    return fault ? error_set(err, "the operator's policy does not load: %s", fault) : ok;
}

static const char *short_name(const char *path) {
    return *basename(path) ? basename(path) : path;
}

/* By what sets it apart from the other. */
static const char *name_side(const struct replay *replay, struct strings budgets, const char *policy) {
    const char *files = budgets.count ? short_name(budgets.items[budgets.count - 1]) : "the cluster's budgets";
    const char *rules = policy ? short_name(policy) : "today's policy";
    return !replay->versus_policy  ? files
           : !replay->versus.count ? rules
                                   : str_or(arena_printf(&replay->call->arena, "%s with %s", files, rules), files);
}

static void PRINTF_LIKE(3) note(struct replay *replay, const struct side *side, const char *format, ...) {
    struct buf text = {0};
    va_list arguments;
    if (side && replay->count > 1)
        buf_printf(&text, "%s: ", side->name);
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    strings_add(&replay->notes, arena_strdup(&replay->call->arena, buf_text(&text)), &replay->call->arena);
    buf_free(&text);
}

static void note_oddities(struct replay *replay, const struct side *side) {
    static const char *const causes[FATES] = {
        [FATE_WAITING] = "still waiting at the end, being too large for a limit or for the hours",
        [FATE_REFUSED] = "refused, since the budget was full and does not have whenFull: Wait",
        [FATE_TIMED_OUT] = "ended by maxRuntime",
        [FATE_NO_NODE] = "left out, since no ready node has the GPUs for such a pod",
    };
    for (enum fate fate = 0; fate < FATES; fate++) {
        int64_t count = side->totals.fates[fate];
        size_t first = 0;
        while (count && side->history.jobs[first].fate != fate)
            first++;
        if (count && causes[fate])
            note(replay, side, "%s %s %s (the first is on line %zu).", figure_of((double)count, 0).text,
                 count == 1 ? "job was" : "jobs were", causes[fate], replay->trace.jobs[first].line);
    }
    struct strings unlimited = side->history.unlimited;
    struct buf names = {0};
    for (size_t i = 0; i < unlimited.count && i < NAMES_IN_NOTE; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", unlimited.items[i]);
    if (unlimited.count > NAMES_IN_NOTE)
        buf_printf(&names, " and %zu more", unlimited.count - NAMES_IN_NOTE);
    if (unlimited.count)
        note(replay, side, "No limit applies to jobs of %s.", buf_text(&names));
    buf_free(&names);
}

static bool play_side(struct replay *replay, struct error *err) {
    const struct source *source = &replay->call->source;
    struct side *side = &replay->sides[replay->played];
    struct strings versus = replay->played ? replay->versus : (struct strings){0};
    const char *policy = str_or(replay->played ? replay->versus_policy : NULL, source->policy_dir);
    side->name = name_side(replay, versus.count ? versus : source->from, policy);
    if (!load_side(replay, versus, policy, err))
        return false;
    struct play_options options = {str_eq(replay->evicted, "resume"), show_progress, replay};
    if (!play_trace(&replay->trace, replay->cluster, options, &side->history, err))
        return false;
    if (!side_sum_up(side, &replay->trace))
        return error_no_memory(err);
    note_oddities(replay, side);
    uint64_t errors = engine_stats(offline_engine(replay->cluster)).policy_errors;
    if (errors)
        note(replay, side, "The policy failed %s times, and the shipped rule stood in; see bursar policy check.",
             figure_of((double)errors, 0).text);
    return true;
}

static bool read_trace(struct replay *replay, struct error *err) {
    struct source *source = &replay->call->source;
    struct trace *trace = &replay->trace;
    if (!trace_read(trace, replay->path, source->settings.time_zone, str_eq(replay->evicted, "resume"), err))
        return false;
    int64_t later_ms = source->at ? max64(0, source->now_ms) - trace->jobs[0].submit_ms : 0;
    for (size_t i = 0; i < trace->count; i++)
        trace->jobs[i].submit_ms += later_ms;
    source->now_ms = trace->jobs[0].submit_ms;
    if (trace->without_gpus)
        note(replay, NULL, "Jobs with no GPUs were left out: %s.", figure_of((double)trace->without_gpus, 0).text);
    return true;
}

static bool run(struct replay *replay, struct error *err) {
    struct invocation *call = replay->call;
    bool page = str_eq(call->output, "html");
    replay->count = replay->versus.count || replay->versus_policy ? 2 : 1;
    if (!replay->path)
        return error_set(err, "give the jobs with --trace FILE");
    if (replay->by_job && (page || replay->count > 1))
        return error_set(err, "--jobs goes with neither -o html, --versus nor --versus-policy");
    bool ok = source_open(&call->source, err) && read_trace(replay, err);
    for (; ok && replay->played < replay->count; replay->played++)
        ok = play_side(replay, err);
    if (replay->on_terminal)
        fputs("\r\033[K", stderr);
    if (!ok || call->arena.failed)
        return ok && error_no_memory(err);
    struct buf out = {0};
    if (page)
        replay_page_write(&replay->trace, replay->sides, replay->count, replay->notes, &out);
    ok = page             ? output_write(&out, err)
         : replay->by_job ? replay_print_jobs(&replay->trace, replay->sides, call->format, err)
                          : replay_print(&replay->trace, replay->sides, replay->count, call->format, err);
    for (size_t i = 0; i < replay->notes.count; i++)
        output_print(stderr, COLOUR_YELLOW, "Warning: %s\n", replay->notes.items[i]);
    return ok;
}

int command_replay(struct invocation *call, struct error *err) {
    struct replay replay = {call, .on_terminal = isatty(STDERR_FILENO), .percent = -1};
    const struct flag flags[] = {
        {"trace", FLAG_TEXT, &replay.path, "FILE|-", "The jobs: CSV, or the operator's log."},
        {"evicted", FLAG_CHOICE, &replay.evicted, "restart|resume",
         "Whether an evicted job starts again, or goes on where it was. Default restart."},
        {"versus", FLAG_LIST, &replay.versus, "FILE|DIR",
         "Compare with these budgets, in place of all the others. May be repeated."},
        {"versus-policy", FLAG_TEXT, &replay.versus_policy, "DIR", "Compare with this folder of Lua."},
        {"jobs", FLAG_BOOL, &replay.by_job, NULL, "A row for each job, with its start and end."},
        {"output,o", FLAG_CHOICE, &call->output, "table|wide|json|yaml|csv|html", "Default table."},
        {"queue-starve-after", FLAG_FORWARD, &call->source.overrides, "DURATION",
         "In place of the operator's setting: see `bursar help serve`."},
        {"min-runtime", FLAG_FORWARD, &call->source.overrides, "DURATION",
         "In place of the operator's setting: see `bursar help serve`."},
        FLAGS_OF(source_flags(&call->source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    bool ok = run(&replay, err);
    offline_free(replay.cluster);
    for (size_t i = 0; i < ARRAY_LEN(replay.sides); i++)
        arena_free(&replay.sides[i].history.arena);
    trace_free(&replay.trace);
    return ok ? EXIT_YES : EXIT_USAGE;
}
