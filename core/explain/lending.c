/* How much of each idle guarantee is lent. No borrower uses the GPUs of one lender in particular. So under each tenant,
 * what its children could not have without an eviction is divided among them by what each leaves idle. */
#include "base/quantity.h"
#include "budget/guarantees.h"
#include "explain/private.h"
#include "explain/report.h"

struct walk {
    uint32_t counter;
    const char *key;
    int64_t preemptible; /* In the whole tree. Firm work borrows nothing, even where it has taken a guarantee. */
    void (*each)(void *context, const struct guarantee_use *use);
    void *context;
};

static int64_t idle_guarantee(const struct branch *tenant, uint32_t counter) {
    return max64(0, guaranteed_to(tenant, false, counter) - tally_get(&tenant->used, counter, SHARE_ALL));
}

static int64_t lendable(const struct branch *tenant, uint32_t counter) {
    return max64(0, idle_guarantee(tenant, counter) - tally_get(&tenant->above, counter, SHARE_PREEMPTIBLE));
}

/* `free` is what the tenants above leave to this one. */
// NOLINTNEXTLINE(misc-no-recursion): it stops at TREE_MAX_DEPTH.
static void visit(const struct walk *walk, const struct branch *tenant, int64_t lent, int64_t free) {
    uint32_t counter = walk->counter;
    struct guarantee_use use = {tenant->name, walk->key, guaranteed_to(tenant, false, counter),
                                tenant_borrowed(tenant, counter), lent};
    if (use.guaranteed || use.borrowed)
        walk->each(walk->context, &use);
    for (size_t i = 0; i < tenant->bound_count; i++)
        if (tenant->bounds[i].counter == counter)
            free = min64(free, max64(0, tenant->bounds[i].milli - bound_use(tenant, &tenant->bounds[i])));
    int64_t idle = 0, to_lend = 0;
    for (const struct branch *child = tenant->children; child; child = child->next) {
        idle = quantity_add(idle, idle_guarantee(child, counter));
        to_lend = quantity_add(to_lend, lendable(child, counter));
    }
    int64_t taken = min64(min64(max64(0, idle - free), to_lend), walk->preemptible);
    for (const struct branch *child = tenant->depth < TREE_MAX_DEPTH ? tenant->children : NULL; child;
         child = child->next) {
        int64_t its = taken ? (int64_t)((__int128)taken * lendable(child, counter) / to_lend) : 0;
        visit(walk, child, its, quantity_add(idle_guarantee(child, counter) - its, max64(0, free - idle)));
    }
}

void explain_each_guarantee(struct explainer *explainer, void (*each)(void *context, const struct guarantee_use *use),
                            void *context) {
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next) {
        const struct branch *root = &tenant->branch;
        for (uint32_t i = 0; !root->parent && i < root->above.count; i++) {
            uint32_t counter = root->above.items[i].counter;
            struct walk walk = {counter, counters_name(&explainer->pricing->counters, counter),
                                tally_get(&root->used, counter, SHARE_PREEMPTIBLE), each, context};
            if (root->above.items[i].share == SHARE_ALL)
                visit(&walk, root, 0, INT64_MAX);
        }
    }
}
