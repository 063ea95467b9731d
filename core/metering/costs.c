/* What a meter's use has cost, under the counters of model/money.h. */
#include "cluster/prices.h"
#include "metering/private.h"

#define MAX_PRICED_MILLI_SECONDS (INT64_C(1) << 51)

__int128 costs_of_month(const struct meters *meters, const struct month_use *months, size_t count, size_t index,
                        int32_t first, int32_t next) {
    const struct month_use *use = &months[index], *preemptible = NULL;
    const struct price_list *list = prices_of_counter(meters->cluster, use->counter);
    for (size_t i = 0; list && i < count; i++)
        if (months[i].counter == (use->counter | PREEMPTIBLE_PART) && months[i].month == use->month)
            preemptible = &months[i];
    __int128 cost = 0;
    for (int64_t day = max64(0, first - use->month); list && day < min64(MONTH_DAYS, next - use->month); day++)
        cost += money_cost(price_on(list, use->month + (int32_t)day), min64(use->milli[day], MAX_PRICED_MILLI_SECONDS),
                           preemptible ? preemptible->milli[day] : 0);
    return cost;
}

/* Sets what a use costs from `at` on, and lowers *next to when one of its prices next changes. */
static bool set_cost(const struct meters *meters, const struct tally *use, int64_t at, int64_t *next,
                     struct timeline *costs) {
    struct tally rate = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < use->count; i++) {
        uint32_t counter = use->items[i].counter;
        const struct price_list *list = prices_of_counter(meters->cluster, counter);
        size_t begun = 0;
        while (list && begun < list->count && list->items[begun].from_s <= at)
            begun++;
        if (list && begun < list->count)
            *next = min64(*next, list->items[begun].from_s);
        ok = !begun || tally_add_cost(&rate, counter, SHARE_RATE,
                                      money_rate(&list->items[begun - 1], tally_get(use, counter, SHARE_RATE),
                                                 tally_get(use, counter | PREEMPTIBLE_PART, SHARE_RATE)));
    }
    ok = ok && timeline_set(costs, at, &rate, SHARE_RATE);
    tally_free(&rate);
    return ok;
}

bool costs_of_timeline(const struct meters *meters, const struct timeline *line, int64_t now_s,
                       struct timeline *costs) {
    *costs = (struct timeline){.from = line->from};
    if (!cluster_prices(meters->cluster).count)
        return true;
    struct tally use = {0};
    bool ok = tally_merge(&use, &line->rate, 1);
    for (size_t i = 0; ok && i < line->count; i++)
        ok = tally_add(&use, line->steps[i].counter, SHARE_RATE, -line->steps[i].change);
    size_t done = 0;
    for (int64_t at = line->from; ok && at != NEVER;) {
        for (; ok && done < line->count && line->steps[done].at <= at; done++)
            ok = tally_add(&use, line->steps[done].counter, SHARE_RATE, line->steps[done].change);
        int64_t repriced = NEVER;
        ok = ok && set_cost(meters, &use, at, &repriced, costs);
        at = min64(repriced <= now_s ? repriced : NEVER, done < line->count ? line->steps[done].at : NEVER);
    }
    tally_free(&use);
    return ok;
}
