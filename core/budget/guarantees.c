#include "budget/guarantees.h"

#include "base/quantity.h"
#include "budget/decision.h"

int64_t own_guarantee(const struct branch *tenant, uint32_t counter) {
    int64_t milli = 0;
    for (size_t i = 0; i < tenant->guarantee_count; i++)
        if (tenant->guarantees[i].counter == counter)
            milli = max64(milli, tenant->guarantees[i].milli);
    return milli;
}

/* The part of its own guarantee that the share counts as idle, after `more` is added to the use. */
static int64_t own_idle(struct branch *tenant, uint32_t counter, enum share share, int64_t more) {
    int64_t guarantee = own_guarantee(tenant, counter), use = tally_get(&tenant->used, counter, SHARE_ALL);
    if (!guarantee || (share == SHARE_PREEMPTIBLE && when_full_of(tenant) == WHEN_FULL_WAIT))
        return 0;
    use -= share == SHARE_FIRM ? tally_get(&tenant->used, counter, SHARE_PREEMPTIBLE) : 0;
    return max64(0, guarantee - quantity_add(max64(0, use), more));
}

static bool set_above(struct branch *tenant, struct tally above) {
    bool ok = !tenant->parent || (tally_merge(&tenant->parent->below, &above, 1) &&
                                  tally_merge(&tenant->parent->below, &tenant->above, -1));
    tally_free(&tenant->above);
    tenant->above = above;
    return ok;
}

bool guarantees_pass_up(struct branch *tenant) {
    if (!tenant->guarantee_count && !tenant->below.count && !tenant->above.count)
        return true;
    struct tally above = {0}, own = {0};
    bool ok = tenant->in_cycle || tally_merge(&above, &tenant->below, 1);
    for (size_t i = 0; ok && !tenant->in_cycle && i < tenant->guarantee_count; i++) {
        uint32_t counter = tenant->guarantees[i].counter;
        own.count = 0;
        ok = tally_add(&own, counter, SHARE_ALL, tenant->guarantees[i].milli) &&
             tally_add(&own, counter, SHARE_FIRM, own_idle(tenant, counter, SHARE_FIRM, 0)) &&
             tally_add(&own, counter, SHARE_PREEMPTIBLE, own_idle(tenant, counter, SHARE_PREEMPTIBLE, 0)) &&
             tally_raise(&above, &own);
    }
    tally_free(&own);
    return set_above(tenant, above) && ok;
}

bool guarantees_refresh(struct branch *tenant) {
    bool ok = true;
    TREE_EACH_UP (at, tenant)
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

bool tenant_is_preemptible(struct branch *tenant) {
    TREE_EACH_UP (at, tenant)
        if (at->preemptible)
            return at->preemptible == CHOICE_YES;
    return false;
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
        if (guarantee && use > guarantee)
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
                              int64_t more) {
    int64_t taken = 0; /* Of what is idle below the branch that the walk has come to. */
    for (struct branch *each = tenant; each && each != at && !each->in_cycle; each = each->parent)
        taken = tally_get(&each->above, counter, share) -
                max64(own_idle(each, counter, share, more), tally_get(&each->below, counter, share) - taken);
    return tally_get(&at->below, counter, share) - taken;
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
