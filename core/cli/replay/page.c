/* page.c: `bursar replay -o html`. Charts that stand side by side have the same axes. */
#include "cli/shared/page.h"

#include <math.h>
#include <stdlib.h>

#include "cli/replay/figures.h"

/* Only the tables grow with the number of tenants. Those that are not drawn share one more row of values. */
enum { MOST_STEPS = 200, MOST_DRAWN = 24, COLOURED = PAGE_COLOURS - 1 };

enum chart { USE, WAITING, DELAY, CHARTS, FINISHED = CHARTS };

static const char *const TITLES[CHARTS] = {"GPUs in use", "GPUs that jobs wait for", "Mean delay in hours"};

static const char STYLE[] =
    "<style>.row { display: grid; gap: .75rem; margin-bottom: .75rem; "
    "grid-template-columns: repeat(auto-fit, minmax(min(18rem, 100%), 1fr)); }\n"
    ".tall .plot { grid-template-rows: 10rem auto; } .legend { margin-bottom: .6rem; }\n"
    ".line { fill-opacity: .14; stroke: var(--c); stroke-width: 1.25; stroke-linejoin: round; }\n"
    ".was { color: var(--soft); font-weight: 400; } dd .was { display: block; font-size: 1rem; }\n"
    ".y { min-width: 2.3rem; }\n"
    "dl { grid-template-columns: repeat(auto-fit, minmax(11rem, 1fr)); } th, td { padding-inline: .6rem; }</style>\n";

struct page {
    struct buf *out;
    const struct trace *trace;
    const struct side *sides;
    size_t count, drawn;
    const struct summary **ranked; /* The first side's tenants, the largest first. */
    size_t *rows;                  /* Of each tenant of the trace. */
    int64_t from_ms, step_ms;
    int steps;
    double (*values)[MOST_DRAWN + 1][CHARTS + 1][MOST_STEPS]; /* For each side. */
};

static int by_hours(const void *first, const void *second) {
    const struct summary *a = *(const struct summary *const *)first, *b = *(const struct summary *const *)second;
    return a->gpu_hours != b->gpu_hours ? (a->gpu_hours < b->gpu_hours ? 1 : -1) : strcmp(a->name, b->name);
}

static void choose_steps(struct page *page) {
    static const int64_t minutes[] = {1, 5, 15, 30, 60, 120, 180, 360, 720, 1440};
    int64_t first_ms = page->trace->jobs[0].submit_ms, last_ms = page->trace->jobs[page->trace->count - 1].submit_ms;
    for (const struct side *side = page->sides; side != page->sides + page->count; side++)
        last_ms =
            max64(last_ms, side->history.run_count ? side->history.runs[side->history.run_count - 1].until_ms : 0);
    for (size_t i = 0; !page->step_ms || (last_ms - page->from_ms) / page->step_ms >= MOST_STEPS; i++) {
        page->step_ms = i < ARRAY_LEN(minutes) ? minutes[i] * MINUTE_MS : 2 * page->step_ms;
        page->from_ms = first_ms / page->step_ms * page->step_ms;
    }
    page->steps = (int)((last_ms - page->from_ms) / page->step_ms) + 1;
}

/* Adds GPUs to the average of each step that the span touches. */
static void add_span(const struct page *page, double *values, int64_t from_ms, int64_t until_ms, double gpus) {
    from_ms -= page->from_ms;
    until_ms -= page->from_ms;
    for (int64_t i = from_ms / page->step_ms; i < page->steps && i * page->step_ms < until_ms; i++)
        values[i] += gpus * (double)(min64(until_ms, (i + 1) * page->step_ms) - max64(from_ms, i * page->step_ms)) /
                     (double)page->step_ms;
}

/* A job waits whenever it is there and does not run. DELAY is a sum, over FINISHED jobs. */
static void measure_side(const struct page *page, size_t side) {
    const struct history *history = &page->sides[side].history;
    for (size_t i = 0; i < page->trace->count; i++) {
        const struct trace_job *job = &page->trace->jobs[i];
        double(*row)[MOST_STEPS] = page->values[side][page->rows[job->shape->tenant->number]];
        int64_t step = (job->submit_ms - page->from_ms) / page->step_ms;
        add_span(page, row[WAITING], job->submit_ms, history->jobs[i].end_ms, (double)job->shape->milli / MILLI);
        if (history->jobs[i].fate == FATE_FINISHED) {
            row[DELAY][step] += played_delay_hours(job, &history->jobs[i]);
            row[FINISHED][step]++;
        }
    }
    for (size_t i = 0; i < history->run_count; i++) {
        const struct run *run = &history->runs[i];
        const struct shape *shape = page->trace->jobs[run->job].shape;
        double(*row)[MOST_STEPS] = page->values[side][page->rows[shape->tenant->number]];
        add_span(page, row[USE], run->from_ms, run->until_ms, (double)shape->milli / MILLI);
        add_span(page, row[WAITING], run->from_ms, run->until_ms, (double)-shape->milli / MILLI);
    }
}

/* Rows of one side. A delay is their part of the mean over `of_all` rows, or else over themselves. */
struct series {
    size_t side, first, end;
    enum chart chart;
    bool of_all;
};

static double value_at(const struct page *page, struct series series, int step) {
    double sum = 0, finished = 0;
    for (size_t row = series.of_all ? 0 : series.first; row < (series.of_all ? MOST_DRAWN + 1 : series.end); row++) {
        sum += row >= series.first && row < series.end ? page->values[series.side][row][series.chart][step] : 0;
        finished += page->values[series.side][row][FINISHED][step];
    }
    return fmax(0, series.chart == DELAY ? sum / fmax(1, finished) : sum);
}

static double begin_chart(const struct page *page, struct series series) {
    double most = 0;
    for (series.side = 0; series.side < page->count; series.side++)
        for (int i = 0; i < page->steps; i++)
            most = fmax(most, value_at(page, series, i));
    return page_plot_begin(page->out, page->steps, most > 1e-6 ? most : 1, TITLES[series.chart]);
}

static struct timestamp_text time_of(const struct page *page, int step) {
    struct timestamp_text time = timestamp_format(page->from_ms + step * page->step_ms);
    time.text[strlen("2027-03-01")] = page->step_ms < INT64_C(12) * HOUR_MS ? ' ' : '\0';
    time.text[strlen("2027-03-01 09:00")] = '\0';
    return time;
}

static void end_chart(const struct page *page) {
    page_plot_end(page->out, time_of(page, 0).text, time_of(page, page->steps).text);
}

static void draw(const struct page *page, struct series series, double top, const char *style, size_t colour) {
    buf_printf(page->out, "<path class=\"%sk%zu\" d=\"M0 %d", style, colour, PAGE_HEIGHT);
    double before = PAGE_HEIGHT;
    for (int i = 0; i < page->steps; i++) {
        double height = page_height_of(value_at(page, series, i), top);
        if (height != before)
            buf_printf(page->out, "H%dV%.0f", i, height);
        before = height;
    }
    buf_printf(page->out, "H%dV%d\"/>", page->steps, PAGE_HEIGHT);
}

/* Each layer is drawn from the axis up, over the larger ones. */
static void write_stack(const struct page *page, size_t side, enum chart chart) {
    struct series all = {side, 0, MOST_DRAWN + 1, chart, true}, layer = all;
    page_put(page->out, "<figure><figcaption><b>%s</b> <span class=in>%s</span>", TITLES[chart],
             page->count > 1 ? page->sides[side].name : "");
    double top = begin_chart(page, all);
    if (page->drawn > COLOURED)
        draw(page, all, top, "", COLOURED);
    for (layer.end = page->drawn < COLOURED ? page->drawn : COLOURED; layer.end > 0; layer.end--)
        draw(page, layer, top, "", layer.end - 1);
    for (int i = 0; i < page->steps; i++) {
        buf_printf(page->out, "<rect x=%d width=1 height=%d>", i, PAGE_HEIGHT);
        page_put(page->out, "<title>%s: %s</title></rect>", time_of(page, i).text,
                 figure_of(value_at(page, all, i), chart == DELAY ? 2 : 1).text);
    }
    end_chart(page);
}

static void put_legend(const struct page *page, size_t colour, const char *name) {
    buf_printf(page->out, "<span class=k%zu>", colour);
    page_put(page->out, "%s</span>", name);
}

static void write_overview(const struct page *page) {
    page_put(page->out,
             "<h2>All tenants</h2><p>Each step is an average over %s hours. A job's delay is its end, less its "
             "submission and its run time, and is drawn where it was submitted.</p><div class=legend>",
             figure_brief((double)page->step_ms / HOUR_MS).text);
    for (size_t i = 0; i < page->drawn && i <= COLOURED; i++)
        put_legend(page, i, i < COLOURED ? page->ranked[i]->name : "others");
    page_put(page->out, "</div>");
    for (enum chart chart = 0; chart < CHARTS; chart++) {
        page_put(page->out, "<div class=\"row tall\">");
        for (size_t side = 0; side < page->count; side++)
            write_stack(page, side, chart);
        page_put(page->out, "</div>\n");
    }
}

static void write_tenants(const struct page *page) {
    page_put(page->out, "<h2>Each tenant</h2><p>%s, each on its own scale.</p><div class=legend>",
             page->drawn < page->trace->tenant_count ? "Only the largest" : "The largest first");
    for (size_t side = 0; page->count > 1 && side < page->count; side++)
        put_legend(page, page->count - 1 - side, page->sides[side].name);
    page_put(page->out, "</div>");
    for (size_t row = 0; row < page->drawn; row++) {
        page_put(page->out, "<div class=row>");
        for (enum chart chart = 0; chart < CHARTS; chart++) {
            struct series series = {0, row, row + 1, chart, false};
            page_put(page->out, "<figure><figcaption><b>%s</b> <span class=in>%s</span>", page->ranked[row]->name,
                     TITLES[chart]);
            for (double top = begin_chart(page, series); series.side < page->count; series.side++)
                draw(page, series, top, "line ", page->count - 1 - series.side);
            end_chart(page);
        }
        page_put(page->out, "</div>\n");
    }
}

static const struct {
    const char *title;
    size_t cell;
} FIGURES[] = {{"Jobs finished", 1}, {"Mean delay", 2},     {"95th percentile", 3},
               {"Evictions", 4},     {"GPU-hours lost", 6}, {"Most GPUs in use", 7}};

/* `other` is NULL with one side. */
static void write_figures(const struct page *page, const struct summary *first, const struct summary *other,
                          bool cards) {
    struct table table = {0};
    summary_add_cells(&table, first);
    summary_add_cells(&table, other ? other : first);
    for (size_t i = 0; i < ARRAY_LEN(FIGURES) && !(page->out->failed |= table.arena.failed); i++) {
        if (cards)
            page_put(page->out, "<div><dt>%s", FIGURES[i].title);
        buf_puts(page->out, cards ? "<dd>" : "<td>");
        if (other)
            page_put(page->out, "<span class=was>%s →</span> ", str_or(table.cells[FIGURES[i].cell].shown, "–"));
        page_put(page->out, "<span>%s</span>", str_or(table.cells[SUMMARY_CELLS + FIGURES[i].cell].shown, "–"));
        buf_puts(page->out, cards ? "</div>" : "");
    }
    table_free(&table);
}

static void write_table(const struct page *page, const char *title, const char *name, const struct summary *rows,
                        const struct summary *others, size_t count) {
    page_put(page->out, "<h2>%s</h2><div class=sheet tabindex=0><table><thead><tr><th>%s<th>Jobs", title, name);
    for (size_t i = 0; i < ARRAY_LEN(FIGURES); i++)
        page_put(page->out, "<th>%s", FIGURES[i].title);
    page_put(page->out, "<tbody>");
    for (size_t i = 0; i < count; i++) {
        if (!rows[i].jobs)
            continue;
        page_put(page->out, "\n<tr><th scope=row>%s<td>%s", rows[i].name, figure_of((double)rows[i].jobs, 0).text);
        write_figures(page, &rows[i], page->count > 1 ? &others[i] : NULL, false);
    }
    page_put(page->out, "</table></div>\n");
}

static void write_page(const struct page *page, struct strings notes) {
    const struct side *first = page->sides, *last = page->sides + page->count - 1;
    const char *name = basename(page->trace->path);
    buf_puts(page->out, PAGE_HEAD);
    buf_puts(page->out, STYLE);
    page_put(page->out, "<title>Replay of %s</title>\n<h1>Replay of %s</h1><p>%s jobs under <b>%s</b>", name, name,
             figure_of((double)page->trace->count, 0).text, first->name);
    if (page->count > 1)
        page_put(page->out, " → <b>%s</b>", last->name);
    page_put(page->out, ". %s Times are in UTC.</p>\n",
             last->history.has_nodes ? "Budgets and nodes count." : "Only budgets count, and no nodes.");
    for (size_t i = 0; i < notes.count; i++)
        page_put(page->out, "<p class=near>%s</p>\n", notes.items[i]);
    page_put(page->out, "<dl>");
    write_figures(page, &first->totals, page->count > 1 ? &last->totals : NULL, true);
    page_put(page->out, "</dl>\n");
    write_overview(page);
    write_table(page, "By tenant", "Tenant", first->tenants, last->tenants, page->trace->tenant_count);
    write_table(page, "By size of job", "GPUs", first->sizes, last->sizes, SIZES);
    write_tenants(page);
    page_put(page->out, "<footer><p>Made by bursar " BURSAR_VERSION ".</p></footer>\n");
}

void replay_page_write(const struct trace *trace, const struct side *sides, size_t count, struct strings notes,
                       struct buf *out) {
    struct arena arena = {0};
    size_t tenants = trace->tenant_count;
    struct page page = {out, trace, sides, count, .drawn = tenants < MOST_DRAWN ? tenants : MOST_DRAWN};
    page.ranked = ARENA_NEW(&arena, const struct summary *, tenants);
    page.rows = ARENA_NEW(&arena, size_t, tenants);
    page.values = arena_array(&arena, count, sizeof *page.values);
    if (page.ranked && page.rows && page.values) {
        for (size_t i = 0; i < tenants; i++)
            page.ranked[i] = &sides->tenants[i];
        qsort(page.ranked, tenants, sizeof(struct summary *), by_hours);
        for (size_t i = 0; i < tenants; i++)
            page.rows[page.ranked[i] - sides->tenants] = i < MOST_DRAWN ? i : MOST_DRAWN;
        choose_steps(&page);
        for (size_t side = 0; side < count; side++)
            measure_side(&page, side);
        write_page(&page, notes);
    }
    out->failed |= arena.failed;
    arena_free(&arena);
}
