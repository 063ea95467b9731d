/* What each meter adds to the hours that its namespace and that one's ancestors have spent (M3). */
#include "metering/private.h"

/* A budget counts every hour alike. */
static bool post(struct meters *meters, const struct meter *meter, struct strings parents, struct posting **postings,
                 struct tally *line) {
    for (uint32_t i = line->count; i-- > 0;)
        if (line->items[i].counter & PREEMPTIBLE_PART)
            line->items[i] = line->items[--line->count];
    return budgets_post(cluster_budgets(meters->cluster), postings, meter->tenant->name, meter_user(meter), parents,
                        line);
}

static bool draw_record(struct meters *meters, const struct meter *meter, const struct usage_record *record,
                        struct posting **postings, struct tally *line) {
    bool ok = true;
    for (size_t i = 0; ok && i < record->count; i++) {
        const struct day_use *use = &record->days[i];
        for (enum period period = 0; ok && period < PERIOD_COUNT; period++)
            if (use->day >= cluster_period(meters->cluster, period).first &&
                use->day < cluster_period(meters->cluster, period).next)
                ok = tally_add(line, use->counter, period_share(period), use->milli);
        if (ok && (i + 1 == record->count || use[1].moves_before != use->moves_before))
            ok = post(meters, meter, usages_parents(meter, record, use->moves_before), postings, line);
    }
    return ok;
}

/* What runs goes on adding to the last lineage. */
static bool draw_timeline(struct meters *meters, const struct meter *meter, const struct lineage *lineage,
                          int64_t now_s, struct posting **postings, struct tally *line) {
    const struct tally *rate = lineage->next ? &(struct tally){0} : &meter->line.rate;
    bool ok = tally_merge(line, rate, 1);
    for (enum period period = 0; ok && period < PERIOD_COUNT; period++) {
        ok = timeline_sum(&meter->line, max64(lineage->from, cluster_period(meters->cluster, period).from),
                          min64(lineage_until(lineage), now_s), period_share(period), line);
        for (uint32_t i = 0; ok && i < rate->count; i++)
            ok = tally_add(line, rate->items[i].counter, period_share(period), -rate->items[i].milli * now_s);
    }
    return ok && post(meters, meter, lineage->parents, postings, line);
}

static void mark_limits(void *context, const char *name) {
    struct meters *meters = context;
    struct tenant *tenant = tenants_find(meters->cluster, name);
    if (tenant)
        tenant_mark(meters->cluster, tenant, DUE_LIMITS);
}

bool spent_post(struct meters *meters, struct meter *meter, int64_t now_s) {
    int32_t first = (int32_t)min64(cluster_period(meters->cluster, PERIOD_WEEK).first,
                                   cluster_period(meters->cluster, PERIOD_MONTH).first);
    struct posting *postings = NULL;
    struct tally line = {0};
    bool ok = true;
    for (const struct usage_record *record = meter->records; ok && record && record->usage.month + 31 > first;
         record = record->next)
        ok = draw_record(meters, meter, record, &postings, &line);
    for (const struct lineage *lineage = meter->lineages; ok && lineage; lineage = lineage->next)
        ok = draw_timeline(meters, meter, lineage, now_s, &postings, &line);
    tally_free(&line);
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
