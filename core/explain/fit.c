#include "explain/fit.h"

#include "cluster/offers.h"
#include "explain/private.h"
#include "policy/views.h"

enum { MAX_NODES_SEARCHED = 2048 };

/* How near the pod came, over the nodes searched so far. */
struct search {
    const struct pricing *pricing;
    struct facts facts; /* With only the amounts that nodes answer for. */
    struct tolerations tolerations;
    size_t searched;
    bool fits_without_claims, saw_idle_claim;
    enum obstacle obstacle;
    const struct amount *amount;
    const struct taint *taint;
    int64_t most; /* Of the nodes with that obstacle: the most allocatable, or for busy ones the most free. */
};

static bool fits_node(struct search *search, const struct node_record *node) {
    struct search here = {.obstacle = OBSTACLE_NONE};
    bool fits_without_claims = true, excluded = false;
    struct facts facts = search->facts;
    for (size_t i = 0; i < search->facts.amounts.count; i++) {
        const struct amount *amount = &search->facts.amounts.items[i];
        const struct offer *offer = offers_find(node, amount->name);
        if (!offer && price_backing(search->pricing, amount->name, &search->facts))
            continue;
        const struct taint *taint = NULL;
        enum obstacle obstacle =
            excluded ? OBSTACLE_SELECTOR : node_obstacle(&node->state, &facts, search->tolerations, amount, &taint);
        excluded = obstacle == OBSTACLE_SELECTOR;
        facts.affinity = (struct affinity){0}; /* It may be long, and is the same for every amount. */
        fits_without_claims &=
            obstacle == OBSTACLE_NONE && (!offer || offer->allocatable - offer->of_pods >= amount->milli);
        search->saw_idle_claim |= offer && offer->idle;
        if (obstacle == OBSTACLE_NONE && offer && offer_free(offer) < amount->milli)
            obstacle = OBSTACLE_BUSY;
        if (obstacle < here.obstacle) {
            here = (struct search){.obstacle = obstacle, .amount = amount, .taint = taint};
            here.most = offer && obstacle == OBSTACLE_BUSY ? offer_free(offer)
                                                           : amounts_get(node->state.allocatable, amount->name);
        }
    }
    search->fits_without_claims |= fits_without_claims;
    if (here.obstacle > search->obstacle || (here.obstacle == search->obstacle && here.most > search->most)) {
        search->obstacle = here.obstacle;
        search->amount = here.amount;
        search->taint = here.taint;
        search->most = here.most;
    }
    return here.obstacle == OBSTACLE_NONE;
}

/* Once a node was only busy, one that is no less busy changes nothing, whatever its labels and taints. */
static bool is_no_nearer(const struct search *search, const struct offer *offer) {
    return search->obstacle == OBSTACLE_BUSY && search->facts.amounts.count == 1 && !offer->idle &&
           offer_free(offer) <= search->most && offer->allocatable - offer->of_pods < search->amount->milli;
}

/* Whether the search is over. The node that fits goes first in its class, where the next search will likely end. */
static bool search_class(struct search *search, struct class_record *class) {
    search->searched += class->offer_count;
    if (search->searched > MAX_NODES_SEARCHED)
        return true;
    for (struct offer *offer = class->offers; offer; offer = offer->next) {
        if (!is_no_nearer(search, offer) && fits_node(search, offer->node)) {
            DL_DELETE(class->offers, offer);
            DL_PREPEND(class->offers, offer);
            return true;
        }
    }
    return false;
}

/* The class that an amount is charged to, if there is just one; *count is how many there are. */
static const struct class *class_of(const struct explainer *explainer, const struct facts *facts,
                                    const struct amount *amount, size_t *count) {
    const struct class *found = NULL;
    *count = 0;
    for (size_t i = 0; i < explainer->pricing->classes.count; i++)
        if (class_charges(explainer->pricing->classes.items[i], amount->name, facts,
                          nodes_labels(explainer->cluster, facts->node)))
            found = ++*count == 1 ? explainer->pricing->classes.items[i] : NULL;
    return found;
}

/* The scheduler takes a backed name from DRA on a node that does not advertise it, which is none of a class's nodes. */
static bool may_get_from_driver(const struct explainer *explainer, const struct facts *facts, const char *resource) {
    for (size_t i = 0; i < explainer->pricing->classes.count; i++) {
        const struct class *class = explainer->pricing->classes.items[i];
        if (class->node_selector.count && str_eq(class->resource, resource) &&
            labels_contain(facts->affinity.selector, class->node_selector))
            return false;
    }
    return price_backing(explainer->pricing, resource, facts) &&
           (cluster_count(explainer->cluster, KIND_SLICE) || !cluster_is_live(explainer->cluster, KIND_SLICE));
}

/* A name that no class has and no node advertises may be a scheduler extender's, as HAMi's nvidia.com/gpumem is. */
static struct amounts amounts_of_nodes(const struct explainer *explainer, struct amounts asked, struct arena *arena) {
    if (asked.count == 1)
        return asked;
    struct amounts kept = {ARENA_NEW(arena, struct amount, asked.count), 0};
    for (size_t i = 0; kept.items && i < asked.count; i++)
        if (classes_have_resource(explainer->pricing->classes, asked.items[i].name) ||
            nodes_advertise(explainer->cluster, asked.items[i].name))
            kept.items[kept.count++] = asked.items[i];
    return kept;
}

/* Whether every node of the pod's classes was looked at, and none fits. */
static bool finds_none(struct explainer *explainer, const struct asked *asked, struct search *search,
                       struct arena *arena) {
    const struct pricing *pricing = explainer->pricing;
    const struct facts *facts = asked->facts;
    size_t classes = 0;
    *search = (struct search){pricing, .facts = *facts};
    for (size_t i = 0; i < facts->amounts.count && !classes; i++) {
        search->amount = &facts->amounts.items[i];
        class_of(explainer, facts, search->amount, &classes);
    }
    if (!classes || may_get_from_driver(explainer, facts, search->amount->name) ||
        !cluster_all_live(explainer->cluster) || !nodes_catch_up(explainer->cluster))
        return false;
    search->facts.amounts = amounts_of_nodes(explainer, facts->amounts, arena);
    search->tolerations = asked->tolerations ? *asked->tolerations
                                             : decode_tolerations(json_list(asked->object, "spec.tolerations"), arena);
    const char *resource = search->amount->name;
    bool over = arena->failed;
    for (size_t i = 0; i < pricing->classes.count && !over; i++)
        if (class_charges(pricing->classes.items[i], resource, facts, nodes_labels(explainer->cluster, facts->node)))
            over = search_class(search, class_record_of(pricing->classes.items[i]));
    return !over;
}

static void word(struct explainer *explainer, const struct asked *asked, const char *reason,
                 const struct search *search, struct arena *arena, struct buf *text) {
    const struct class *class = class_of(explainer, asked->facts, search->amount, &(size_t){0});
    EXPLAIN(explainer, asked, reason, text, VALUE_TEXT("cause", obstacle_name(search->obstacle)),
            VALUE_TEXT("class", class ? class->name : NULL), VALUE_TEXT("resource", search->amount->name),
            VALUE_AMOUNT("count", search->amount->milli), VALUE_AMOUNT("most", search->most),
            view_taint(search->taint, arena));
}

enum obstacle fit_explain(struct explainer *explainer, const struct asked *asked, struct buf *text) {
    struct arena arena = {0};
    struct search search;
    bool none = finds_none(explainer, asked, &search, &arena);
    if (none)
        word(explainer, asked, "no_node_fits", &search, &arena, text);
    arena_free(&arena);
    return none ? search.obstacle : OBSTACLE_NONE;
}

bool fit_only_on_held(struct explainer *explainer, const struct asked *asked, struct buf *text) {
    struct arena arena = {0};
    struct search search;
    bool held = (cluster_count(explainer->cluster, KIND_CLAIM) || cluster_count(explainer->cluster, KIND_DEVICE)) &&
                finds_none(explainer, asked, &search, &arena) && search.fits_without_claims && search.saw_idle_claim;
    if (held)
        word(explainer, asked, "held_by_claims", &search, &arena, text);
    arena_free(&arena);
    return held;
}
