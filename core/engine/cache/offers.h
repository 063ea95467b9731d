/* offers.h: what one host offers to each class that it serves, and who is woken when that changes. */
#pragma once

#include "engine/cache/hosts.h"

/* NULL if there is none, or it is withdrawn. Classes that share a resource name never serve one node. */
const struct offer *offers_find(const struct host *host, const char *resource);
const struct offer *offers_find_class(const struct host *host, const struct class *class);

void offers_withdraw(struct engine *engine, struct host *host); /* From their classes. The host is then due. */

/* Makes them anew if need be, and counts their use. False when out of memory. */
bool offers_update(struct engine *engine, struct host *host, struct instant now);
