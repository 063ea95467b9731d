#include "admission/price_changes.h"

#include "admission/private.h"
#include "cluster/prices.h"
#include "codec/prices.h"

struct change {
    const struct price_list *kept, *old, *new; /* `kept` may be NULL, and may not know `old` yet. */
    int32_t today;
};

/* A class that is made again need not repeat the prices of the one before. */
static bool check_day(const struct change *change, int32_t day, struct error *err) {
    const struct dated_price *old = price_on(change->old, day), *new = price_on(change->new, day);
    const struct dated_price *kept = price_on(change->kept, day) ? price_on(change->kept, day) : old;
    if (day > change->today || !kept || prices_agree(kept, new) || prices_agree(old, new))
        return true;
    return error_set(err,
                     "spec.prices would change the past: on %s an hour of %s cost %s, or %s if preemptible. "
                     "Keep that price, and give a new one from %s or later",
                     day_format(day).text, change->new->class, money_format(kept->per_hour).text,
                     money_format(kept->preemptible_per_hour).text, day_format(change->today + 1).text);
}

static bool check_days(const struct change *change, struct error *err) {
    const struct price_list *lists[] = {change->kept, change->old, change->new};
    for (size_t n = 0; n < ARRAY_LEN(lists); n++)
        for (size_t i = 0; lists[n] && i < lists[n]->count; i++)
            if (!check_day(change, lists[n]->items[i].from, err))
                return false;
    return true;
}

static bool check_currency(const struct admission *admission, const struct change *change, struct error *err) {
    const char *currency = change->new->currency;
    if (!currency || str_eq(currency, change->old->currency))
        return true;
    struct classes classes = admission->pricing->classes;
    for (size_t i = 0; i <= classes.count; i++) {
        const struct price_list *other =
            i < classes.count ? prices_of_class(admission->cluster, classes.items[i]->name) : change->kept;
        if (!other || !other->currency || str_eq(other->currency, currency))
            continue;
        if (other != change->kept)
            return error_set(err, "spec.currency: GPUClass %s has prices in %.64s, and costs are added up",
                             other->class, other->currency);
        if (price_on(other, change->today))
            return error_set(
                err,
                "spec.currency: GPUClass %s has had prices in %.64s, and another currency would relabel past bills",
                other->class, other->currency);
    }
    return true;
}

bool price_changes_check(struct admission *admission, struct review *review, const struct class *class) {
    struct price_list old = prices_decode(class->name, json_get(review->old_object, "spec"), &review->verdict.arena);
    struct change change = {
        prices_of_class(admission->cluster, class->name), &old, &class->prices,
        day_at(admission->settings->time_zone, cluster_now(admission->cluster).unix_ms / SECOND_MS)};
    struct error err;
    if (!check_days(&change, &err) || !check_currency(admission, &change, &err)) {
        verdict_deny(&review->verdict, OUTCOME_REFUSED, "PriceInForce", err.text);
        return false;
    }
    if (!review->old_object && !class->prices.count && price_on(change.kept, change.today))
        verdict_inform(&review->verdict,
                       "an earlier GPUClass of this name had prices, and its last one stays in force");
    return true;
}
