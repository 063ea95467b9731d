/* orders.h: whether a tenant may order units of a class. The order's webhook, the VMI's webhook and the binder all ask
 * here. Each check returns WAITING_NOT, or the reason, and then appends its words to `text`. */
#pragma once

#include "engine/admission/explain.h"
#include "engine/admission/hours_check.h"
#include "model/claim.h"

/* The class exists and has a device plugin source. *class is set if so. */
enum waiting order_check_source(struct engine *engine, const struct asked *asked, const char *name,
                                const struct class **class, struct buf *text);

/* The same; and it is not being deleted or in conflict. */
enum waiting order_check_class(struct engine *engine, const struct asked *asked, const char *name,
                               const struct class **class, struct buf *text);

enum waiting order_check_count(struct engine *engine, const struct asked *asked, const struct class *class,
                               int64_t count, struct buf *text);
enum waiting order_check_entitlement(struct engine *engine, const struct asked *asked, const struct class *class,
                                     int64_t count, struct buf *text);

/* What orders_check found. Starts as {0}. */
struct order_verdict {
    struct buf text;
    struct tally price;   /* Of all the orders together. */
    struct excess excess; /* Even one that only warns, whose words are then in `text`. Good until the next step. */
    bool faulty;          /* The budgets cannot be read, but the chart's cap admits; the words are in `text`. */
    struct hours_objection hours; /* The words of one that refuses are in `text`, and of any other in `hours_text`. */
    struct buf hours_text;
    bool no_memory;
    struct amount amount; /* The last order, as a pod would ask for it. */
    struct facts facts;
};

/* All of the above and the budgets, for several orders together. */
enum waiting orders_check(struct engine *engine, const struct asked *asked, const struct claim *const *orders,
                          size_t count, struct order_verdict *verdict);
void order_verdict_free(struct order_verdict *verdict);
