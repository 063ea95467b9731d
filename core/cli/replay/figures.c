#include "cli/replay/figures.h"

#include <stdlib.h>

#include "cli/shared/page.h"

enum { GROUPS = 3 };

const struct column SUMMARY_COLUMNS[SUMMARY_CELLS] = {
    {"JOBS", "jobs", COLUMN_RIGHT},
    {"FINISHED", "finished", COLUMN_RIGHT},
    {"MEAN DELAY", "meanDelayHours", COLUMN_RIGHT},
    {"P95 DELAY", "p95DelayHours", COLUMN_RIGHT},
    {"EVICTIONS", "evictions", COLUMN_RIGHT},
    {"GPU-HOURS", "gpuHours", COLUMN_RIGHT | COLUMN_WIDE},
    {"LOST GPU-HOURS", "lostGpuHours", COLUMN_RIGHT},
    {"PEAK", "peakUsed", COLUMN_RIGHT},
    {"REFUSED", "refused", COLUMN_RIGHT | COLUMN_WIDE},
    {"TIMED OUT", "timedOut", COLUMN_RIGHT | COLUMN_WIDE},
    {"NO NODE", "noNode", COLUMN_RIGHT | COLUMN_WIDE},
    {"WAITING", "waiting", COLUMN_RIGHT | COLUMN_WIDE},
};

static void add_count(struct table *table, double number) {
    table_cell(table, (struct cell){quantity_format((int64_t)(number * MILLI + 0.5)).text, figure_brief(number).text,
                                    .literal = true});
}

static void add_delay(struct table *table, const struct summary *summary, double hours) {
    const char *text = arena_printf(&table->arena, "%.10g", (double)(int64_t)(hours * 1e6 + 0.5) / 1e6);
    const char *shown = arena_printf(&table->arena, "%s h", figure_of(hours, 2).text);
    table_cell(table, summary->fates[FATE_FINISHED] ? (struct cell){text, shown, .literal = true} : (struct cell){0});
}

void summary_add_cells(struct table *table, const struct summary *summary) {
    add_count(table, (double)summary->jobs);
    add_count(table, (double)summary->fates[FATE_FINISHED]);
    add_delay(table, summary, summary->mean_delay);
    add_delay(table, summary, summary->p95_delay);
    add_count(table, (double)summary->evictions);
    add_count(table, summary->gpu_hours);
    add_count(table, summary->lost_hours);
    add_count(table, (double)summary->peak / MILLI);
    add_count(table, (double)summary->fates[FATE_REFUSED]);
    add_count(table, (double)summary->fates[FATE_TIMED_OUT]);
    add_count(table, (double)summary->fates[FATE_NO_NODE]);
    add_count(table, (double)summary->fates[FATE_WAITING]);
}

double played_delay_hours(const struct trace_job *job, const struct played_job *played) {
    return (double)(played->end_ms - job->submit_ms - job->runtime_ms) / HOUR_MS;
}

struct groups {
    struct summary *items[GROUPS];
};

static struct groups groups_of(struct side *side, const struct shape *shape) {
    size_t size = 0;
    while (size + 1 < SIZES && shape->milli > (int64_t)MILLI << size)
        size++;
    return (struct groups){{&side->tenants[shape->tenant->number], &side->sizes[size], &side->totals}};
}

static void count_job(struct summary *summary, const struct trace_job *job, const struct played_job *played,
                      struct arena *arena) {
    summary->jobs++;
    summary->evictions += played->evictions;
    size_t finished = (size_t)summary->fates[played->fate]++;
    if (played->fate == FATE_FINISHED && !arena->failed)
        ARENA_APPEND(arena, summary->delays, finished, played_delay_hours(job, played));
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void sum_delays(struct summary *summary) {
    size_t count = (size_t)summary->fates[FATE_FINISHED];
    if (!count)
        return;
    qsort(summary->delays, count, sizeof *summary->delays, by_value);
    for (size_t i = 0; i < count; i++)
        summary->mean_delay += summary->delays[i] / (double)count;
    summary->p95_delay = summary->delays[(count * 95 + 99) / 100 - 1];
}

struct change {
    int64_t at_ms, milli;
    const struct shape *shape;
};

/* What ends makes room for what starts at the same moment. */
static int by_time(const void *first, const void *second) {
    const struct change *a = first, *b = second;
    return a->at_ms != b->at_ms ? (a->at_ms < b->at_ms ? -1 : 1) : (a->milli > b->milli) - (a->milli < b->milli);
}

static bool sum_runs(struct side *side, const struct trace *trace) {
    size_t count = side->history.run_count;
    struct change *changes = calloc(2 * count + 1, sizeof *changes);
    if (!changes)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct run *run = &side->history.runs[i];
        const struct shape *shape = trace->jobs[run->job].shape;
        struct groups groups = groups_of(side, shape);
        for (size_t n = 0; n < GROUPS; n++)
            *(run->lost ? &groups.items[n]->lost_hours : &groups.items[n]->gpu_hours) +=
                (double)shape->milli / MILLI * (double)(run->until_ms - run->from_ms) / HOUR_MS;
        changes[2 * i] = (struct change){run->from_ms, shape->milli, shape};
        changes[2 * i + 1] = (struct change){run->until_ms, -shape->milli, shape};
    }
    qsort(changes, 2 * count, sizeof *changes, by_time);
    for (size_t i = 0; i < 2 * count; i++) {
        struct groups groups = groups_of(side, changes[i].shape);
        for (size_t n = 0; n < GROUPS; n++)
            groups.items[n]->peak = max64(groups.items[n]->peak, groups.items[n]->used += changes[i].milli);
    }
    free(changes);
    return true;
}

bool side_sum_up(struct side *side, const struct trace *trace) {
    static const char *const sizes[SIZES] = {"1", "2", "3-4", "5-8", "9-16", "17-32", "33-64", "65+"};
    struct arena *arena = &side->history.arena;
    if (!(side->tenants = ARENA_NEW(arena, struct summary, trace->tenant_count)))
        return false;
    for (size_t i = 0; i < trace->count; i++) {
        struct groups groups = groups_of(side, trace->jobs[i].shape);
        for (size_t n = 0; n < GROUPS; n++)
            count_job(groups.items[n], &trace->jobs[i], &side->history.jobs[i], arena);
    }
    if (arena->failed)
        return false;
    for (size_t i = 0; i < trace->tenant_count; i++) {
        side->tenants[i].name = trace->tenants[i]->key.name;
        sum_delays(&side->tenants[i]);
    }
    for (size_t i = 0; i < SIZES; i++) {
        side->sizes[i].name = sizes[i];
        sum_delays(&side->sizes[i]);
    }
    side->totals.name = "All";
    sum_delays(&side->totals);
    return sum_runs(side, trace);
}
