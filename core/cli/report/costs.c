/* costs.c: what the sums cost, and what they will have cost by the report's last day. */
#include "cli/report/costs.h"

#include "base/quantity.h"
#include "cli/shared/known.h"
#include "cluster/prices.h"

enum { PACE_DAYS = 7 };
#define COST_OF_A_CENT ((__int128)HOUR_MS * NANO / 100)
#define MOST_COST ((__int128)1 << 124)

static bool give_price(struct sums *sums, struct report_key *key, int64_t nano) {
    struct price_list *list = ARENA_NEW(&sums->arena, struct price_list, 1);
    struct dated_price *price = ARENA_NEW(&sums->arena, struct dated_price, 1);
    if (!list || !price)
        return false;
    *price = (struct dated_price){INT32_MIN, nano, .preemptible_per_hour = nano};
    *list = (struct price_list){key->id.name, .items = price, .count = 1};
    key->prices = list;
    return true;
}

static bool read_flag(struct sums *sums, struct offline *cluster, const char *text, bool alone, struct error *err) {
    size_t length = strcspn(text, "=");
    const char *amount = text + length + (text[length] != 0), *name = arena_strndup(&sums->arena, text, length);
    int64_t nano;
    if (!name)
        return error_no_memory(err);
    if (!length || !money_parse(amount, &nano) || nano > NANO * NANO)
        return error_set(err, "want CLASS=AMOUNT, such as h100=2.50");
    bool total = str_eq(name, KEY_TOTAL_NAME);
    if (total && !alone)
        return error_set(err, "a price for total covers every class, so it must be the only one");
    struct report_key *key = index_find(&sums->key_index, NULL, name);
    if (key)
        return key->prices ? error_set(err, "it has a price already")
                           : give_price(sums, key, nano) || error_no_memory(err);
    return total || known_check(engine_cluster(offline_engine(cluster)),
                                strchr(name, '/') ? KNOWN_RESOURCE : KNOWN_CLASS, name, err);
}

static const struct price_list *prices_of_total(const struct sums *sums) {
    const struct report_key *total = index_find(&sums->key_index, NULL, KEY_TOTAL_NAME);
    return total ? total->prices : NULL;
}

static void take_stored_prices(struct sums *sums, const struct cluster *cluster) {
    const struct price_list *named = NULL;
    for (size_t i = 0; i < sums->key_count; i++) {
        struct report_key *key = sums->keys[i];
        const struct price_list *list = key->prices ? NULL : prices_of_class(cluster, key->id.name);
        if (list && list->flaw)
            sums_add_gap(sums, arena_printf(&sums->arena, "GPUClass %s: %s", list->class, list->flaw));
        if (!list || !price_on(list, sums->last))
            continue;
        key->prices = list;
        sums->has_stored_prices = true;
        if (named && list->currency && !str_eq(named->currency, list->currency))
            sums_add_gap(sums, arena_printf(&sums->arena, "class %s has prices in %s, but class %s in %s", named->class,
                                            named->currency, list->class, list->currency));
        named = named || !list->currency ? named : list;
    }
    sums->currency = str_or(sums->currency, named ? named->currency : NULL);
}

/* The use that a key's price is for. That of a resource name is for what had no class. */
struct priced_use {
    int64_t milli, preemptible;
};

static struct priced_use priced_use(const struct sums *sums, const struct report_account *account, bool own,
                                    const struct report_key *key, int32_t day) {
    const struct report_parts *parts = own ? &account->own_parts : &account->parts;
    const char *name = key->id.name;
    if (key->type == KEY_RESOURCE)
        return (struct priced_use){.milli = quantity_add(sums_series(sums, &parts->classless, name, day),
                                                         sums_series(sums, &parts->before_classes, name, day))};
    return (struct priced_use){(own ? sums_own_use : sums_use)(sums, account, name, day),
                               sums_series(sums, &parts->preemptible, name, day)};
}

/* Only a flag can price what had no class, so without flags that is free. */
static bool lacks_price(const struct sums *sums, const struct report_account *account, bool own,
                        const struct report_key *key, int32_t day) {
    if (key->type == KEY_RESOURCE)
        return sums->has_given_prices && !key->prices &&
               sums_series(sums, &(own ? &account->own_parts : &account->parts)->classless, key->id.name, day) &&
               !(prices_of_total(sums) && (own ? sums_own_use : sums_use)(sums, account, KEY_TOTAL_NAME, day));
    if (key->type == KEY_TOTAL || prices_of_total(sums))
        return false;
    if (!key->prices || day != WHOLE_PERIOD)
        return !price_on(key->prices, day) && priced_use(sums, account, own, key, day).milli;
    for (int32_t each = sums->first; each <= sums->last && !price_on(key->prices, each); each++)
        if (priced_use(sums, account, own, key, each).milli)
            return true;
    return false;
}

static void note_missing_prices(struct sums *sums) {
    for (size_t i = 0; i < sums->key_count; i++) {
        const struct report_key *key = sums->keys[i];
        bool lacking = sums->by_user && lacks_price(sums, &sums->everyone, false, key, WHOLE_PERIOD);
        for (size_t j = 0; !lacking && j < sums->account_count; j++)
            lacking = lacks_price(sums, sums->accounts[j], false, key, WHOLE_PERIOD);
        if (lacking && key->prices)
            sums_add_gap(sums, arena_printf(&sums->arena, "class %s has no price before %s", key->id.name,
                                            day_format(key->prices->items[0].from).text));
        else if (lacking)
            sums_add_gap(sums, arena_printf(&sums->arena,
                                            key->type == KEY_CLASS ? "class %s has no price"
                                                                   : "%s was used without a class, and has no price",
                                            key->id.name));
    }
}

static void plan_forecast(struct sums *sums) {
    int64_t now_s = sums->now_ms / SECOND_MS;
    sums->today = day_at(sums->zone, now_s);
    if (sums->lacks_days || sums->today < sums->first || sums->today > sums->last)
        return;
    sums->pace_first = (int32_t)max64(sums->first, sums->today - PACE_DAYS);
    sums->pace_s = max64(1, now_s - day_start(sums->zone, sums->pace_first));
    sums->seconds_left = ARENA_NEW(&sums->arena, int64_t, (size_t)(sums->last - sums->today) + 1);
    for (int32_t day = sums->today; sums->seconds_left && day <= sums->last; day++) {
        int64_t until_s = day_start(sums->zone, day + 1);
        sums->seconds_left[day - sums->today] = until_s - now_s;
        now_s = until_s;
    }
}

bool costs_prepare(struct sums *sums, struct offline *cluster, struct strings flags, struct error *err) {
    for (size_t i = 0; i < flags.count; i++)
        if (!read_flag(sums, cluster, flags.items[i], flags.count == 1, err))
            return error_wrap(err, "--price %.80s", flags.items[i]);
    sums->has_given_prices = flags.count;
    if (!prices_of_total(sums))
        take_stored_prices(sums, engine_cluster(offline_engine(cluster)));
    sums->priced = sums->has_given_prices || sums->has_stored_prices;
    if (sums->priced) {
        note_missing_prices(sums);
        plan_forecast(sums);
    }
    return !sums->arena.failed || error_no_memory(err);
}

static __int128 at_most(__int128 cost, __int128 most) {
    return cost < most ? cost : most;
}

static __int128 cost_so_far(const struct sums *sums, const struct report_account *account, bool own,
                            const struct report_key *key, int32_t day) {
    const struct dated_price *price = price_on(key->prices, day == WHOLE_PERIOD ? sums->last : day);
    if (day != WHOLE_PERIOD || price == price_on(key->prices, sums->first)) {
        struct priced_use use = priced_use(sums, account, own, key, day);
        return money_cost(price, use.milli, use.preemptible);
    }
    __int128 cost = 0;
    for (int32_t each = sums->first; each <= sums->last; each++)
        cost = at_most(cost + cost_so_far(sums, account, own, key, each), MOST_COST);
    return cost;
}

static __int128 cost_to_come(const struct sums *sums, const struct report_account *account,
                             const struct report_key *key) {
    struct priced_use pace = {0};
    for (int32_t day = sums->pace_first; day <= sums->today; day++) {
        struct priced_use use = priced_use(sums, account, false, key, day);
        pace =
            (struct priced_use){quantity_add(pace.milli, use.milli), quantity_add(pace.preemptible, use.preemptible)};
    }
    __int128 cost = 0;
    for (int32_t day = sums->today; pace.milli && day <= sums->last; day++) {
        __int128 each_second = money_cost(price_on(key->prices, day), pace.milli, pace.preemptible) / sums->pace_s;
        cost =
            at_most(cost + at_most(each_second, MOST_COST / DAY_S) * sums->seconds_left[day - sums->today], MOST_COST);
    }
    return cost;
}

__int128 costs_get(const struct sums *sums, const struct report_account *account, enum cost_kind kind,
                   const struct report_key *key, int32_t day) {
    bool own = kind == COST_OWN;
    if (!sums->priced || (key && !key->prices) ||
        (kind == COST_FORECAST && (!sums->seconds_left || day != WHOLE_PERIOD)))
        return NO_COST;
    __int128 hundredths = 0;
    for (size_t i = 0; i < sums->key_count; i++) {
        const struct report_key *part = sums->keys[i];
        if (key && part != key)
            continue;
        if (lacks_price(sums, account, own, part, day))
            return NO_COST;
        if (part->prices)
            hundredths += (cost_so_far(sums, account, own, part, day) +
                           (kind == COST_FORECAST ? cost_to_come(sums, account, part) : 0) + COST_OF_A_CENT / 2) /
                          COST_OF_A_CENT;
    }
    return hundredths;
}

struct figure figure_of_cost(__int128 hundredths) {
    return hundredths < 0 ? (struct figure){"unknown"} : figure_of_digits(money_format_cents(hundredths).text);
}
