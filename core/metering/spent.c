/* What each meter adds to the hours that its namespace and that one's ancestors have spent (M3). */
#include "metering/private.h"

/* A meter's use under one list of ancestors: some of a record's months, or one lineage of its timeline. */
struct part {
    struct strings parents;
    const struct month_use *months;
    size_t month_count;
    const struct lineage *lineage;
};

struct drawing {
    struct meters *meters;
    const struct meter *meter;
    int64_t now_s;
    struct posting *postings;
    struct strings parents;
    struct tally line;     /* Of the periods that repeat, for those parents. It is not posted yet. */
    struct timeline costs; /* Of the meter's timeline. */
};

/* A budget counts every hour alike. */
static bool post(struct drawing *drawing, const char *tenant, struct strings parents, struct tally *line) {
    for (uint32_t i = line->count; i-- > 0;)
        if (line->items[i].counter & PREEMPTIBLE_PART)
            line->items[i] = line->items[--line->count];
    return budgets_post(cluster_budgets(drawing->meters->cluster), &drawing->postings, tenant,
                        meter_user(drawing->meter), parents, line);
}

static bool draw_months(const struct drawing *drawing, const struct part *part, enum period period, struct tally *line,
                        int32_t first, int32_t next) {
    bool ok = true;
    for (size_t i = 0; ok && i < part->month_count; i++) {
        const struct month_use *use = &part->months[i];
        __int128 milli = 0;
        for (int64_t day = max64(0, first - use->month); day < min64(MONTH_DAYS, next - use->month); day++)
            milli += use->milli[day];
        ok = !milli ||
             (tally_add(line, use->counter, period_share(period), milli) &&
              tally_add_cost(line, use->counter, period_share(period),
                             costs_of_month(drawing->meters, part->months, part->month_count, i, first, next)));
    }
    return ok;
}

/* What runs goes on adding to the last lineage. */
static bool draw_timeline(const struct timeline *use, const struct lineage *lineage, enum period period,
                          struct span_of_days span, int64_t now_s, struct tally *line) {
    bool runs = !lineage->next && now_s >= span.from && now_s < span.until;
    const struct tally *rate = runs ? &use->rate : &(struct tally){0};
    bool ok = timeline_sum(use, max64(lineage->from, span.from),
                           min64(min64(lineage_until(lineage), span.until), now_s), period_share(period), line);
    for (uint32_t i = 0; ok && i < rate->count; i++)
        ok = tally_add(line, rate->items[i].counter, period_share(period), -rate->items[i].milli * now_s);
    bool has_own_rate = period == PERIOD_DAY || period_has_dates(period); /* The others share the day's. */
    return ok && (!has_own_rate || tally_add_share(line, period_rate_share(period), rate, SHARE_RATE, 1));
}

static bool draw(const struct drawing *drawing, const struct part *part, enum period period, struct tally *line) {
    const struct lineage *lineage = part->lineage;
    if (!lineage && period_has_dates(period))
        return draw_months(drawing, part, period, line, period_first_day(period, 0), period_next(period, 0));
    struct span_of_days span = cluster_period(drawing->meters->cluster, period);
    if (!lineage)
        return draw_months(drawing, part, period, line, span.first, span.next);
    return draw_timeline(&drawing->meter->line, lineage, period, span, drawing->now_s, line) &&
           draw_timeline(&drawing->costs, lineage, period, span, drawing->now_s, line);
}

/* The namespace for 0, and then its ancestors. NULL for one that is gone. */
static const struct tenant *tenant_at(const struct meters *meters, const struct meter *meter, struct strings parents,
                                      size_t steps_up) {
    return steps_up ? tenants_find(meters->cluster, parents.items[steps_up - 1]) : meter->tenant;
}

static bool post_dates(struct drawing *drawing, const struct part *part, const struct tenant *tenant) {
    struct periods periods = tenant ? branch_periods(&tenant->branch) : (struct periods){0};
    struct tally line = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < periods.count; i++)
        ok = !period_has_dates(periods.items[i]) || draw(drawing, part, periods.items[i], &line);
    ok = ok && (!tenant || post(drawing, tenant->name, (struct strings){0}, &line));
    tally_free(&line);
    return ok;
}

static bool add_part(struct drawing *drawing, const struct part *part) {
    bool ok = parents_equal(drawing->parents, part->parents) ||
              post(drawing, drawing->meter->tenant->name, drawing->parents, &drawing->line);
    drawing->parents = part->parents;
    for (enum period period = 0; ok && period < PERIOD_COUNT; period++)
        ok = draw(drawing, part, period, &drawing->line);
    for (size_t i = 0; ok && i <= part->parents.count; i++)
        ok = post_dates(drawing, part, tenant_at(drawing->meters, drawing->meter, part->parents, i));
    return ok;
}

static bool add_record(struct drawing *drawing, const struct usage_record *record) {
    bool ok = true;
    for (size_t first = 0, i = 1; ok && i <= record->month_count; i++) {
        uint16_t moves = record->months[first].moves_before;
        if (i < record->month_count && record->months[i].moves_before == moves)
            continue;
        ok = add_part(drawing, &(struct part){usages_parents(drawing->meter, record, moves), &record->months[first],
                                              .month_count = i - first});
        first = i;
    }
    return ok;
}

/* One whose limits are not known may have any period. */
static bool counts_month(const struct meters *meters, const struct tenant *tenant, int32_t month) {
    if (!tenant_exists(tenant))
        return false;
    int32_t today = cluster_period(meters->cluster, PERIOD_DAY).first;
    struct periods periods = branch_periods(&tenant->branch);
    bool counts = tenant->branch.enforcement == ENFORCE_UNSET || tenant->branch.fault;
    for (size_t i = 0; i < periods.count; i++)
        counts |= period_has_day(periods.items[i], today) &&
                  period_first_day(periods.items[i], today) < period_next(PERIOD_MONTH, month);
    return counts;
}

bool spent_needs(const struct meters *meters, const struct meter *meter, const struct usage_record *record) {
    for (size_t moves = 0; moves <= record->usage.move_count; moves++) {
        struct strings parents = usages_parents(meter, record, moves);
        for (size_t i = 0; i <= parents.count; i++)
            if (counts_month(meters, tenant_at(meters, meter, parents, i), record->usage.month))
                return true;
    }
    return false;
}

static void mark_limits(void *context, const char *name) {
    struct meters *meters = context;
    struct tenant *tenant = tenants_find(meters->cluster, name);
    if (tenant)
        tenant_mark(meters->cluster, tenant, DUE_LIMITS);
}

bool spent_post(struct meters *meters, struct meter *meter, int64_t now_s) {
    struct drawing drawing = {meters, meter, .now_s = now_s};
    bool ok = costs_of_timeline(meters, &meter->line, now_s, &drawing.costs);
    for (const struct usage_record *record = meter->records; ok && record; record = record->next)
        ok = add_record(&drawing, record);
    for (const struct lineage *lineage = meter->lineages; ok && lineage; lineage = lineage->next)
        ok = add_part(&drawing, &(struct part){lineage->parents, .lineage = lineage});
    ok = ok && post(&drawing, meter->tenant->name, drawing.parents, &drawing.line);
    tally_free(&drawing.line);
    timeline_free(&drawing.costs);
    struct posting *postings = drawing.postings;
    if (ok && meter->news) {
        postings_each_tenant(meter->postings, mark_limits, meters);
        postings_each_tenant(postings, mark_limits, meters);
    }
    meter->news &= !ok;
    if (!budgets_withdraw(cluster_budgets(meters->cluster), ok ? meter->postings : postings) || !ok)
        cluster_doubt_sums(meters->cluster);
    meter->postings = ok ? postings : meter->postings;
    return ok;
}
