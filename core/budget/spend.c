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
