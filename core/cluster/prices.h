/* prices.h: the prices in force, by the name of a class, as of the last step. docs/money.md has the rules.
 * Invariant: a day that has begun keeps the price that the ConfigMap of prices has for it, whatever becomes of the
 *            class. Every replica and command works the same lists out, and the leader stores them.
 * Ownership: a list is good until the next step. */
#pragma once

#include "cluster/client.h"
#include "model/money.h"

struct price_lists {
    struct price_list *items;
    size_t count;
};

/* Also of classes that are gone. A list may have no price, but then it has a flaw. */
struct price_lists cluster_prices(const struct cluster *cluster);
const struct price_list *prices_of_class(const struct cluster *cluster, const char *class); /* NULL for none. */
const struct price_list *prices_of_counter(const struct cluster *cluster, uint32_t counter);
const char *prices_currency(const struct cluster *cluster); /* That of today's classes; or NULL. */

bool prices_take_change(struct cluster *cluster); /* For the metering. */

bool prices_are_stored(const struct cluster *cluster, const char *class); /* So the class may go. */
bool prices_next_write(struct cluster *cluster, struct write *write, int64_t *wake);
