#include "budget/guarantees.h"

#include "base/quantity.h"

static const struct tally nothing;

int64_t own_guarantee(const struct branch *tenant, uint32_t counter) {
    int64_t milli = 0;
    for (size_t i = 0; i < tenant->guarantee_count; i++)
        if (tenant->guarantees[i].counter == counter)
            milli = max64(milli, tenant->guarantees[i].milli);
    return milli;
}

/* The part of its own guarantee that the share counts as idle, with `remove` gone and `more` added to the use. */
static int64_t own_idle(struct branch *tenant, const struct tally *remove, uint32_t counter, enum share share,
                        int64_t more) {
    int64_t guarantee = own_guarantee(tenant, counter);
    if (!guarantee || (share == SHARE_PREEMPTIBLE && when_full_of(tenant) == WHEN_FULL_WAIT))
        return 0;
    __int128 use = share == SHARE_ALL ? 0 : budget_use(&tenant->used, remove, counter, SHARE_ALL);
    use -= share == SHARE_FIRM ? budget_use(&tenant->used, remove, counter, SHARE_PREEMPTIBLE) : 0;
    use += more;
    return use <= 0 ? guarantee : use >= guarantee ? 0 : guarantee - (int64_t)use;
}

static enum share planned_share(enum share share) {
    return share == SHARE_FIRM ? SHARE_IDLE_FIRM : SHARE_IDLE_UNLENT;
}

static int64_t idle_below(const struct branch *tenant, const struct tally *remove, uint32_t counter, enum share share) {
    return tally_get(&tenant->below, counter, share) - tally_get(remove, counter, planned_share(share));
}

static const struct tally *plan_of(struct plans plans, const struct branch *tenant) {
    const struct tally *remove = plans.of ? plans.of(plans.context, tenant) : NULL;
    return remove ? remove : &nothing;
}

static bool set_above(struct branch *tenant, struct tally above) {
    bool ok = !tenant->parent || (tally_merge(&tenant->parent->below, &above, 1) &&
                                  tally_merge(&tenant->parent->below, &tenant->above, -1));
    tally_free(&tenant->above);
    tenant->above = above;
    return ok;
}

static bool has_any(const struct branch *tenant) {
    return tenant->guarantee_count || tenant->below.count || tenant->above.count;
}

bool guarantees_pass_up(struct branch *tenant) {
    if (!has_any(tenant))
        return true;
    struct tally above = {0}, own = {0};
    bool ok = tenant->in_cycle || tally_merge(&above, &tenant->below, 1);
    for (size_t i = 0; ok && !tenant->in_cycle && i < tenant->guarantee_count; i++) {
        uint32_t counter = tenant->guarantees[i].counter;
        own.count = 0;
        ok = tally_add(&own, counter, SHARE_ALL, tenant->guarantees[i].milli) &&
             tally_add(&own, counter, SHARE_FIRM, own_idle(tenant, &nothing, counter, SHARE_FIRM, 0)) &&
             tally_add(&own, counter, SHARE_PREEMPTIBLE, own_idle(tenant, &nothing, counter, SHARE_PREEMPTIBLE, 0)) &&
             tally_raise(&above, &own);
    }
    tally_free(&own);
    return set_above(tenant, above) && ok;
}

bool guarantees_refresh(struct branch *tenant) {
    bool ok = true;
    TREE_EACH_UP (at, tenant && has_any(tenant) ? tenant : NULL)
        ok &= guarantees_pass_up(at);
    return ok;
}

bool guarantees_refresh_below(struct branch *root) {
    bool ok = guarantees_refresh(root);
    TREE_EACH_DOWN (at, root)
        ok &= !at->guarantee_count || guarantees_refresh(at);
    return ok;
}

bool guarantees_withdraw(struct branch *tenant) {
    return set_above(tenant, (struct tally){0}) && (tenant->in_cycle || guarantees_refresh(tenant->parent));
}

enum choice preemptible_of(struct branch *tenant) {
    TREE_EACH_UP (at, tenant)
        if (at->preemptible)
            return at->preemptible;
    return CHOICE_UNSET;
}

bool tenant_is_preemptible(struct branch *tenant) {
    return preemptible_of(tenant) == CHOICE_YES;
}

int64_t guaranteed_to(const struct branch *tenant, bool own, uint32_t counter) {
    int64_t all = tally_get(&tenant->above, counter, SHARE_ALL);
    return own ? max64(0, all - tally_get(&tenant->below, counter, SHARE_ALL)) : all;
}

/* 0 if no counter of the tally has a guarantee, 1 if use with `times` the tally stays within each, and else -1. */
static int compare(const struct branch *tenant, bool own, const struct tally *tally, int times,
                   const struct tally *remove) {
    int found = 0;
    for (uint32_t i = 0; tenant->above.count && i < tally->count; i++) {
        uint32_t counter = tally->items[i].counter;
        int64_t guarantee = tally->items[i].share == SHARE_ALL ? guaranteed_to(tenant, own, counter) : 0;
        __int128 use = tally_exact(own ? &tenant->own : &tenant->used, counter, SHARE_ALL) -
                       tally_exact(remove, counter, SHARE_ALL) + tally->items[i].milli * times;
        if (guarantee && use + (own ? 0 : idle_below(tenant, remove, counter, SHARE_PREEMPTIBLE)) > guarantee)
            return -1;
        found |= guarantee != 0;
    }
    return found;
}

bool guarantee_covers(const struct branch *tenant, bool own, const struct tally *price, const struct tally *remove) {
    return compare(tenant, own, price, 1, remove) > 0;
}

bool guarantee_is_exceeded(const struct branch *tenant, bool own, const struct tally *charge,
                           const struct tally *remove) {
    return compare(tenant, own, charge, 0, remove) <= 0;
}

int64_t guarantees_idle_after(struct branch *tenant, const struct branch *at, uint32_t counter, enum share share,
                              int64_t more, struct plans plans) {
    int64_t taken = 0; /* Of what is idle below the branch that the walk has come to. */
    for (struct branch *each = tenant; each && each != at && !each->in_cycle; each = each->parent) {
        const struct tally *remove = plan_of(plans, each);
        int64_t below = idle_below(each, remove, counter, share);
        taken = max64(own_idle(each, remove, counter, share, 0), below) -
                max64(own_idle(each, remove, counter, share, more), below - taken);
    }
    return idle_below(at, plan_of(plans, at), counter, share) - taken;
}

static bool plan_idle(struct branch *tenant, uint32_t counter, enum share share, int64_t more, struct plans plans) {
    int64_t taken = 0;
    TREE_EACH_UP (at, more ? tenant : NULL) {
        if (!taken && !at->guarantee_count)
            continue;
        struct tally *remove = plans.of(plans.context, at);
        int64_t below = idle_below(at, remove, counter, share);
        if (!tally_add(remove, counter, planned_share(share), taken))
            return false;
        taken = at->in_cycle ? 0
                             : max64(own_idle(at, remove, counter, share, -more), below) -
                                   max64(own_idle(at, remove, counter, share, 0), below - taken);
    }
    return true;
}

bool guarantees_plan(struct branch *tenant, const struct tally *price, int times, struct plans plans) {
    bool ok = true;
    for (uint32_t i = 0; ok && i < price->count; i++) {
        uint32_t counter = price->items[i].counter;
        int64_t all = price->items[i].share == SHARE_ALL ? tally_get(price, counter, SHARE_ALL) : 0;
        ok = !all || (plan_idle(tenant, counter, SHARE_PREEMPTIBLE, times * all, plans) &&
                      plan_idle(tenant, counter, SHARE_FIRM,
                                times * (all - tally_get(price, counter, SHARE_PREEMPTIBLE)), plans));
    }
    return ok;
}

/* With nothing running, SHARE_FIRM would be what SHARE_ALL is, and SHARE_PREEMPTIBLE no less than it is now. */
bool guarantees_leave_room(struct branch *tenant, const struct tally *price) {
    enum share share = charge_is_preemptible(price) ? SHARE_PREEMPTIBLE : SHARE_ALL;
    TREE_EACH_UP (at, tenant) {
        for (size_t i = 0; at->enforcement == ENFORCE_DENY && at->below.count && i < at->bound_count; i++) {
            uint32_t counter = at->bounds[i].counter;
            int64_t more = tally_get(price, counter, SHARE_ALL);
            int64_t then =
                quantity_add(more, guarantees_idle_after(tenant, at, counter, share, more, (struct plans){0}));
            if (then > max64(tally_get(&at->below, counter, share), at->bounds[i].milli))
                return false;
        }
    }
    return true;
}

bool charge_is_preemptible(const struct tally *charge) {
    bool any = false;
    for (uint32_t i = 0; i < charge->count; i++) {
        const struct tally_item *item = &charge->items[i];
        if (item->share == SHARE_ALL && item->milli != tally_exact(charge, item->counter, SHARE_PREEMPTIBLE))
            return false;
        any |= item->share == SHARE_ALL;
    }
    return any;
}

bool charge_raises_use(const struct tally *raise) {
    for (uint32_t i = 0; i < raise->count; i++) {
        __int128 all = tally_exact(raise, raise->items[i].counter, SHARE_ALL);
        if (all > 0 || all > tally_exact(raise, raise->items[i].counter, SHARE_PREEMPTIBLE))
            return true;
    }
    return false;
}

int64_t tenant_borrowed(const struct branch *tenant, uint32_t counter) {
    return max64(0, min64(tally_get(&tenant->used, counter, SHARE_PREEMPTIBLE),
                          tally_get(&tenant->used, counter, SHARE_ALL) - guaranteed_to(tenant, false, counter)));
}
