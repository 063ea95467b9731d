#include "cluster/claims.h"
#include "cluster/nodes.h"
#include "cluster/private.h"

struct occupant {
    struct facts facts;
    uint64_t vmi_hash;
    bool template;
};

struct occupants {
    struct occupant *items;
    size_t count;
};

static bool add(struct occupants *occupants, const struct account *account, const struct facts *facts,
                struct arena *arena) {
    struct occupant *items = ARENA_GROW(arena, occupants->items, occupants->count);
    if (!items)
        return false;
    items[occupants->count++] = (struct occupant){*facts, account ? account->vmi_hash : 0,
                                                  claim_of(account) && claim_of(account)->claim.marked};
    occupants->items = items;
    return true;
}

static bool is_seated(const struct account *account, const struct node_record *node) {
    return account->node == node && (!claim_of(account) || claim_takes_capacity(&claim_of(account)->claim));
}

/* NULL unless its claim is cached. An earlier claim of that name may be of another size, class or VMI. */
static const struct account *account_of_same_claim(const struct hold *hold) {
    const struct account *account = hold->account;
    return account->object && str_eq(account->object->uid, hold->subject.uid) ? account : NULL;
}

static bool gather(const struct cluster *cluster, const struct node_record *node, struct occupants *occupants,
                   struct arena *arena) {
    struct facts facts;
    for (const struct account *account = node->accounts; account; account = account->node_next)
        if (is_seated(account, node) &&
            !(facts_parse(account->object->facts, arena, &facts, NULL) && add(occupants, account, &facts, arena)))
            return false;
    for (const struct hold *hold = ledger_holds(cluster->ledger); hold; hold = hold->hh.next) {
        if (!hold->account || !kind_is_claim(account_kind(hold->account)))
            continue;
        const struct account *cached = account_of_same_claim(hold);
        if (cached && is_seated(cached, node))
            continue;
        if (!facts_parse(hold->facts, arena, &facts, NULL) ||
            (str_eq(facts.node, node->name) && !add(occupants, cached, &facts, arena)))
            return false;
    }
    return true;
}

/* Of one VMI, or of everything that belongs to none. */
struct sums {
    int64_t pods, held, templates;
};

static struct sums sum_of(const struct cluster *cluster, struct occupants occupants, uint64_t vmi_hash,
                          const char *resource) {
    struct sums sums = {0};
    for (const struct occupant *each = occupants.items; each != occupants.items + occupants.count; each++) {
        const struct class *class =
            each->facts.class ? classes_find(cluster->pricing.classes, each->facts.class) : NULL;
        int64_t *sum = !each->facts.class ? &sums.pods : each->template ? &sums.templates : &sums.held;
        if (each->vmi_hash == vmi_hash && !each->facts.fraction) /* KAI's reservation pod has its GPU. */
            *sum = quantity_add(*sum, class && str_eq(class->resource, resource)
                                          ? each->facts.count
                                          : amounts_get(each->facts.amounts, resource));
    }
    return sums;
}

static void count_offer(const struct cluster *cluster, struct occupants occupants, struct offer *offer) {
    const char *resource = offer->class->class.resource;
    struct sums loose = sum_of(cluster, occupants, 0, resource);
    offer->idle = offer->lasting = loose.held;
    offer->of_pods = loose.pods;
    offer->used = quantity_add(loose.pods, loose.held + loose.templates);
    for (size_t i = 0; i < occupants.count; i++) {
        size_t first = 0;
        while (occupants.items[first].vmi_hash != occupants.items[i].vmi_hash)
            first++;
        if (first != i || !occupants.items[i].vmi_hash)
            continue;
        struct sums vmi = sum_of(cluster, occupants, occupants.items[i].vmi_hash, resource);
        offer->used = quantity_add(offer->used, max64(vmi.pods, vmi.held + vmi.templates));
        offer->of_pods = quantity_add(offer->of_pods, vmi.pods);
        offer->lasting = quantity_add(offer->lasting, max64(vmi.held, vmi.pods - vmi.templates));
    }
}

bool occupancy_count(const struct cluster *cluster, struct node_record *node) {
    struct arena arena = {0};
    struct occupants occupants = {ARENA_GROW(&arena, (struct occupant *)NULL, 0), 0};
    bool ok = occupants.items && gather(cluster, node, &occupants, &arena);
    for (size_t i = 0; ok && i < node->offer_count; i++)
        count_offer(cluster, occupants, &node->offers[i]);
    arena_free(&arena);
    return ok;
}
