#include "budget/spend.h"

bool tally_add_cost(struct tally *line, uint32_t class, enum share share, __int128 cost) {
    return tally_add(line, class | MONEY_COUNTER, share, cost) && tally_add(line, MONEY_COUNTER, share, cost);
}

bool spend_applies(const struct budgets *budgets, const struct bound *bound, const struct tally *price) {
    for (const struct tally_item *item = price->items; item && item != price->items + price->count; item++)
        if (item->share == SHARE_ALL &&
            (bound->counter == MONEY_COUNTER || bound->counter == (item->counter | MONEY_COUNTER)) &&
            budgets_cost_rate(budgets, price, item->counter) > 0)
            return true;
    return false;
}

struct money_left spend_left(const struct budgets *budgets, struct branch *tenant, int64_t now_s) {
    struct money_left least = {0};
    TREE_EACH_UP (at, tenant) {
        for (size_t i = 0; i < at->spend.limits.count; i++) {
            const struct bound *bound = &at->spend_bounds[i];
            int64_t used = budgets_spent(budgets, at->name, at->spend.period, bound->counter, now_s) / HOUR_S;
            int64_t left = max64(0, bound->milli - used);
            if (!least.tenant || left < least.milli)
                least = (struct money_left){at, bound, left};
        }
    }
    return least;
}
