#include "budget/budgets.h"

#include <stdio.h>

#include "base/table.h"
#include "model/money.h"

struct spender {
    UT_hash_handle hh;
    struct tally line;
    size_t postings;
    char name[];
};

struct posting {
    struct posting *sibling, *prev, *next;
    struct tally line;
    size_t count;
    struct spender *spenders[];
};

struct budgets {
    enum enforcement cap;
    uint64_t rounds[ROUND_OF_OWED + 1];
    struct span_of_days periods[PERIOD_COUNT];
    const char *time_zone;
    struct tally prices;
    struct spender *spenders;
    struct posting *postings;
};

struct budgets *budgets_new(enum enforcement cap) {
    struct budgets *budgets = calloc(1, sizeof *budgets);
    if (budgets)
        budgets->cap = cap;
    return budgets;
}

void budgets_free(struct budgets *budgets) {
    if (budgets)
        tally_free(&budgets->prices);
    free(budgets);
}

enum enforcement budgets_cap(const struct budgets *budgets) {
    return budgets->cap;
}

uint64_t budgets_round(const struct budgets *budgets, enum round round) {
    return budgets->rounds[round] + 1;
}

void budgets_end_round(struct budgets *budgets, enum round round) {
    budgets->rounds[round]++;
}

static struct span_of_days span_of(const char *time_zone, enum period period, int32_t day) {
    int32_t first = period_first_day(period, day), next = period_next(period, day);
    return (struct span_of_days){first, next, day_start(time_zone, first), day_start(time_zone, next)};
}

struct span_of_days budgets_period(const struct budgets *budgets, enum period period) {
    return period_has_dates(period) ? span_of(str_or(budgets->time_zone, "UTC"), period, 0) : budgets->periods[period];
}

void budgets_set_day(struct budgets *budgets, const char *time_zone, int64_t now_s) {
    int32_t today = day_at(time_zone, now_s);
    budgets->time_zone = time_zone;
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        budgets->periods[period] = span_of(time_zone, period, today);
}

void budgets_set_prices(struct budgets *budgets, struct tally *prices) {
    struct tally old = budgets->prices;
    budgets->prices = *prices;
    *prices = old;
}

__int128 budgets_cost_rate(const struct budgets *budgets, const struct tally *use, uint32_t class) {
    struct dated_price price = {.per_hour = tally_get(&budgets->prices, class, SHARE_FIRM),
                                .preemptible_per_hour = tally_get(&budgets->prices, class, SHARE_PREEMPTIBLE)};
    return money_rate(&price, tally_get(use, class, SHARE_ALL), tally_get(use, class, SHARE_PREEMPTIBLE));
}

struct spender_name spender_name(const char *tenant, const char *user) {
    struct spender_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", tenant, user ? "/" : "", str_or(user, ""));
    return name;
}

static struct spender *find_spender(const struct budgets *budgets, const char *name) {
    struct spender *spender = NULL;
    HASH_FIND_STR(budgets->spenders, name, spender);
    return spender;
}

const struct tally *budgets_line(const struct budgets *budgets, const char *tenant) {
    static const struct tally nothing;
    const struct spender *spender = find_spender(budgets, tenant);
    return spender ? &spender->line : &nothing;
}

int64_t budgets_spent(const struct budgets *budgets, const char *tenant, enum period period, uint32_t counter,
                      int64_t now_s) {
    const struct tally *line = budgets_line(budgets, tenant);
    __int128 milli = tally_exact(line, counter, period_share(period)) +
                     tally_exact(line, counter, period_rate_share(period)) * now_s;
    if (counter & MONEY_COUNTER)
        milli /= NANO;
    return milli < 0 ? 0 : milli > INT64_MAX ? INT64_MAX : (int64_t)milli;
}

static bool add_up(const struct posting *posting, int sign) {
    bool ok = true;
    for (size_t i = 0; i < posting->count; i++)
        ok &= tally_merge(&posting->spenders[i]->line, &posting->line, sign);
    return ok;
}

bool budgets_post(struct budgets *budgets, struct posting **list, const char *namespace, const char *user,
                  struct strings parents, struct tally *line) {
    if (!line->count)
        return true;
    struct posting *posting = calloc(1, sizeof *posting + (parents.count + 1) * sizeof *posting->spenders);
    if (!posting)
        return false;
    posting->line = *line;
    *line = (struct tally){0};
    LL_PREPEND2(*list, posting, sibling);
    DL_APPEND(budgets->postings, posting);
    for (size_t i = 0; i <= parents.count; i++) {
        struct spender_name whose = spender_name(i ? parents.items[i - 1] : namespace, user);
        struct spender *spender = find_spender(budgets, whose.text);
        if (!spender)
            HASH_ADD_NEW(budgets->spenders, name, whose.text, spender);
        if (!spender)
            return false;
        spender->postings++;
        posting->spenders[posting->count++] = spender;
    }
    return add_up(posting, 1);
}

bool budgets_withdraw(struct budgets *budgets, struct posting *list) {
    bool ok = true;
    for (struct posting *posting = list; posting; posting = list) {
        list = posting->sibling;
        ok &= add_up(posting, -1);
        for (size_t i = 0; i < posting->count; i++) {
            struct spender *spender = posting->spenders[i];
            if (--spender->postings)
                continue;
            HASH_DEL(budgets->spenders, spender);
            tally_free(&spender->line);
            free(spender);
        }
        DL_DELETE(budgets->postings, posting);
        tally_free(&posting->line);
        free(posting);
    }
    return ok;
}

void postings_each_tenant(const struct posting *list, void (*each)(void *context, const char *name), void *context) {
    for (; list; list = list->sibling)
        for (size_t i = 0; i < list->count; i++)
            each(context, list->spenders[i]->name);
}

void budgets_each_person(const struct budgets *budgets,
                         void (*each)(void *context, const char *tenant, const char *user), void *context) {
    for (const struct spender *spender = budgets->spenders; spender; spender = spender->hh.next) {
        struct spender_name name = spender_name(spender->name, NULL);
        char *user = name.text, *tenant = strsep(&user, "/");
        if (user)
            each(context, tenant, user);
    }
}

bool budgets_recount(struct budgets *budgets) {
    for (struct spender *spender = budgets->spenders; spender; spender = spender->hh.next)
        tally_free(&spender->line);
    bool ok = true;
    for (const struct posting *posting = budgets->postings; posting; posting = posting->next)
        ok &= add_up(posting, 1);
    return ok;
}
