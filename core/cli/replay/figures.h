/* figures.h: what a history comes to, for each tenant, for each size of job, and in all. */
#pragma once

#include "cli/replay/play.h"
#include "cli/shared/output.h"

struct summary {
    const char *name;
    int64_t jobs, fates[FATES], evictions, used, peak;   /* The last two are milli-units. */
    double mean_delay, p95_delay, gpu_hours, lost_hours; /* Hours. Delays are those of the jobs that finished. */
    double *delays;
};

enum { SIZES = 8 }; /* Up to 1 GPU, up to 2, up to 4, and so on; and more. */

/* One set of budgets and policy, and what it did to the trace. */
struct side {
    const char *name;
    struct history history;
    struct summary *tenants, sizes[SIZES], totals; /* The first is as the trace's. */
};

bool side_sum_up(struct side *side, const struct trace *trace); /* False when out of memory. */
double played_delay_hours(const struct trace_job *job, const struct played_job *played);

/* A summary's figures, as cells that follow its name. */
enum { SUMMARY_CELLS = 12 };
extern const struct column SUMMARY_COLUMNS[SUMMARY_CELLS];
void summary_add_cells(struct table *table, const struct summary *summary);

/* In page.c. Appends one HTML page that needs nothing else. */
void replay_page_write(const struct trace *trace, const struct side *sides, size_t count, struct strings notes,
                       struct buf *out);
