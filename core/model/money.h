/* money.h: what an hour of a GPUClass costs on each day. Pure, and exact: a price is a whole number of billionths, and
 * a cost is a price times milli-unit-seconds. Lists live in the arena, which remembers a lack of memory. */
#pragma once

#include "base/error.h"
#include "model/limit.h"

#define NANO INT64_C(1000000000)
#define MAX_CLASS_PRICE (10 * 1000 * 1000 * NANO)

/* In the lines of budget/budgets.h, a class's counter with this bit has what that class cost. The bit alone has what
 * all classes cost. */
#define MONEY_COUNTER (UINT32_C(1) << 30)

/* It holds from its day until the next one's. */
struct dated_price {
    int32_t from;
    int64_t per_hour, preemptible_per_hour;
    int64_t from_s; /* When that day starts. Only the cache fills it in. */
};

struct price_list {
    const char *class;
    const char *currency;      /* May be NULL. */
    const char *flaw;          /* Why the class's own prices cannot be read; or NULL. */
    struct dated_price *items; /* The earliest first. */
    size_t count;
};

bool money_parse(const char *text, int64_t *nano); /* Digits and a point. Places past the ninth are dropped. */

struct money_text {
    char text[48];
};
struct money_text money_format(int64_t nano);              /* With two places or more: 2.50, 0.125. */
struct money_text money_format_cents(__int128 hundredths); /* Not negative. */

const struct dated_price *price_on(const struct price_list *list, int32_t day); /* NULL for none. Accepts NULL. */
bool prices_agree(const struct dated_price *a, const struct dated_price *b);    /* Accepts NULL, which is no price. */

/* Of a use, of which a part was preemptible. 0 for no price. */
__int128 money_cost(const struct dated_price *price, int64_t milli, int64_t preemptible);

/* The same for a sum that runs on, where one absurd request must not overflow the others' share. */
__int128 money_rate(const struct dated_price *price, int64_t milli, int64_t preemptible);

/* Up to `today`, each day that `kept` prices keeps that price. All other days have that of `wanted`. */
struct price_list prices_merge(const struct price_list *kept, const struct price_list *wanted, int32_t today,
                               struct arena *arena);

bool spend_check_keys(struct limits limits, struct error *err); /* Only classes have prices. */
