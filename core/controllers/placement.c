#include "controllers/placement.h"

#include "cluster/offers.h"
#include "cluster/volumes.h"
#include "codec/launcher.h"
#include "controllers/private.h"

/* What a set needs, by class. */
struct set_demand {
    const struct set *set;
    const struct class *classes[SET_MAX];
    int64_t milli[SET_MAX];
    size_t count; /* 0 if a class is gone. */
};

static void demand_of(const struct binder *binder, const struct set *set, struct set_demand *demand) {
    demand->set = set;
    demand->count = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct class *class = classes_find(binder->pricing->classes, set_claim(set, i)->class);
        size_t slot = 0;
        while (slot < demand->count && demand->classes[slot] != class)
            slot++;
        if (!class) {
            demand->count = 0;
            return;
        }
        if (slot == demand->count) {
            demand->classes[demand->count] = class;
            demand->milli[demand->count++] = 0;
        }
        demand->milli[slot] += set_claim(set, i)->count * MILLI;
    }
}

static int64_t already_on(const struct set *set, const struct node_record *node, const struct class *class) {
    int64_t milli = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->members[i]->node == node && claim_takes_capacity(set_claim(set, i)) &&
            str_eq(set_claim(set, i)->class, class->name))
            milli += set_claim(set, i)->count * MILLI;
    return milli;
}

struct seat {
    bool has_room;
    int64_t already, coming, free;
};

/* With `cleared`, as if the node's plain pods and template claims were gone. */
static struct seat seat_on(const struct set_demand *demand, const struct node_record *node, bool cleared) {
    struct seat seat = {.has_room = demand->count > 0};
    for (size_t i = 0; seat.has_room && i < demand->count; i++) {
        const struct offer *offer = offers_find_class(node, demand->classes[i]);
        int64_t already = already_on(demand->set, node, demand->classes[i]), coming = demand->milli[i] - already;
        seat.has_room =
            offer && offer->eligible && coming <= offer->allocatable - (cleared ? offer->lasting : offer->used);
        seat.already += already;
        seat.coming += coming;
        seat.free += offer ? offer_free(offer) : 0;
    }
    return seat;
}

bool placement_has_room(struct binder *binder, const struct set *set, const struct node_record *node) {
    struct set_demand demand;
    demand_of(binder, set, &demand);
    return seat_on(&demand, node, false).has_room;
}

/* A rejection ends early if the node has changed since it was made. */
bool rejection_stands(const struct binder *binder, struct rejections rejections, const struct node_record *node) {
    for (size_t i = 0; i < rejections.count; i++)
        if (rejections.items[i].until_ms > cluster_now(binder->cluster).unix_ms &&
            str_eq(rejections.items[i].node, node->name) &&
            node->changed_ms <= rejections.items[i].until_ms - binder->settings->reject_for_ms)
            return true;
    return false;
}

static struct rejections rejections_of(const struct set *set, size_t index) {
    return index < set->count ? set_claim(set, index)->status.rejected
           : set->group       ? set->group->rejected
                              : (struct rejections){0};
}

int64_t rejections_end(const struct binder *binder, const struct set *set) {
    int64_t end_ms = NEVER;
    for (size_t i = 0; i <= set->count; i++) {
        struct rejections rejections = rejections_of(set, i);
        for (size_t j = 0; j < rejections.count; j++)
            if (rejections.items[j].until_ms > cluster_now(binder->cluster).unix_ms)
                end_ms = min64(end_ms, cluster_now(binder->cluster).ms + rejections.items[j].until_ms -
                                           cluster_now(binder->cluster).unix_ms);
    }
    return end_ms;
}

static bool is_rejected(const struct binder *binder, const struct set *set, const struct node_record *node) {
    for (size_t i = 0; i <= set->count; i++)
        if (rejection_stands(binder, rejections_of(set, i), node))
            return true;
    return false;
}

/* The scheduler knows nothing of taints.lua: the pod itself must tolerate the node's taints. */
static bool suits_launcher(const struct set_demand *demand, const struct node_record *node) {
    const struct launcher *launcher = demand->set->gated ? demand->set->gated->object->launcher : NULL;
    for (size_t i = 0; launcher && i < node->state.taint_count; i++) {
        bool tolerated = tolerations_match(launcher->tolerations, &node->state.taints[i]);
        for (size_t j = 0; j < demand->count; j++)
            tolerated |= tolerations_match(demand->classes[j]->tolerations, &node->state.taints[i]);
        if (!tolerated)
            return false;
    }
    return !launcher || (affinity_matches(&launcher->affinity, node->name, node->state.labels) &&
                         volumes_allow(demand->set->group->volumes, &node->state));
}

bool placement_suits(struct binder *binder, const struct set *set, const struct node_record *node) {
    struct set_demand demand;
    demand_of(binder, set, &demand);
    return seat_on(&demand, node, false).has_room && !is_rejected(binder, set, node) && suits_launcher(&demand, node);
}

static const struct offer *offers_of(const struct set_demand *demand) {
    return demand->count ? class_record_of(demand->classes[0])->offers : NULL;
}

static bool wants(struct task *task, const struct class *class) {
    struct set set;
    set_gather(task, &set);
    for (size_t i = 0; i < set.count; i++)
        if (str_eq(set_claim(&set, i)->class, class->name))
            return true;
    return false;
}

/* A set of several classes waits in the list of only one of them, so all lists are searched. */
static struct task *first_starving(const struct binder *binder, const struct class *class, const struct task *later) {
    struct task *first = NULL;
    for (size_t i = 0; i < binder->pricing->classes.count; i++)
        for (struct task *task = class_record_of(binder->pricing->classes.items[i])->waiters.tasks;
             task && rank_precedes(&task->rank, first ? &first->rank : &later->rank); task = task->waiting.next)
            if (task->starving_at_ms && task->starving_at_ms <= cluster_now(binder->cluster).unix_ms &&
                wants(task, class))
                first = task;
    return first;
}

/* The node that the first starving set of a class keeps later sets off. It is worked out anew each time. */
static const struct node_record *reserved_node(struct binder *binder, const struct class *class,
                                               const struct task *later) {
    struct task *task = first_starving(binder, class, later);
    if (!task)
        return NULL;
    struct set set;
    struct set_demand demand;
    set_gather(task, &set);
    demand_of(binder, &set, &demand);
    const struct node_record *best = NULL;
    int64_t most_free = -1;
    for (const struct offer *offer = later->claim && set_has(&set, later->claim) ? NULL : offers_of(&demand); offer;
         offer = offer->next) {
        const struct node_record *node = offer->node;
        struct seat seat = seat_on(&demand, node, true);
        if (seat.has_room &&
            (seat.free > most_free || (seat.free == most_free && best && strcmp(node->name, best->name) < 0)) &&
            !is_rejected(binder, &set, node) && suits_launcher(&demand, node)) {
            best = node;
            most_free = seat.free;
        }
    }
    return best;
}

static bool is_better(struct seat seat, const struct node_record *node, struct seat best,
                      const struct node_record *best_node) {
    if (!best_node || seat.already != best.already)
        return !best_node || seat.already > best.already;
    return seat.free != best.free ? seat.free < best.free : strcmp(node->name, best_node->name) < 0;
}

struct placement placement_choose(struct binder *binder, const struct set *set) {
    struct set_demand demand;
    demand_of(binder, set, &demand);
    const struct node_record *reserved_nodes[SET_MAX];
    for (size_t i = 0; i < demand.count; i++)
        reserved_nodes[i] = reserved_node(binder, demand.classes[i], set->task);
    struct placement placement = {NULL, WAITING_CAPACITY};
    struct seat best = {0};
    for (const struct offer *offer = offers_of(&demand); offer; offer = offer->next) {
        struct node_record *node = offer->node;
        struct seat seat = seat_on(&demand, node, false);
        if (!seat.has_room || !is_better(seat, node, best, placement.node))
            continue;
        bool reserved = false, rejected = is_rejected(binder, set, node), unsuited = !suits_launcher(&demand, node);
        for (size_t i = 0; i < demand.count; i++)
            reserved |= seat.coming && reserved_nodes[i] == node;
        enum waiting obstacle = unsuited   ? WAITING_NODE_AFFINITY
                                : rejected ? WAITING_NODE_REJECTED
                                : reserved ? WAITING_QUEUED
                                           : WAITING_NOT;
        placement.waiting = obstacle < placement.waiting ? obstacle : placement.waiting;
        if (!obstacle) {
            placement.node = node;
            best = seat;
        }
    }
    return placement;
}

struct node_record *placement_current(const struct set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (!claim_takes_capacity(set_claim(set, i)) || set->members[i]->node != set->members[0]->node)
            return NULL;
    return set->count ? set->members[0]->node : NULL;
}

struct waiters *placement_waiters(const struct binder *binder, const struct set *set, int64_t *milli) {
    struct set_demand demand;
    demand_of(binder, set, &demand);
    *milli = demand.count ? demand.milli[0] : 0;
    for (size_t i = 0; i < set->count; i++)
        if (claim_takes_capacity(set_claim(set, i)))
            *milli = 0;
    return demand.count ? &class_record_of(demand.classes[0])->waiters : NULL;
}

static bool grace_is_over(struct binder *binder, struct task *task, int64_t since_ms) {
    int64_t over_at_ms = since_ms + binder->settings->lost_grace_ms;
    if (cluster_now(binder->cluster).ms < over_at_ms)
        tasks_mark_at(cluster_tasks(binder->cluster), task, over_at_ms);
    return cluster_now(binder->cluster).ms >= over_at_ms;
}

bool placement_node_lost(struct binder *binder, struct task *task, const struct node_record *node) {
    return !node || !node->known ||
           (!node->state.ready &&
            grace_is_over(binder, task,
                          cluster_now(binder->cluster).ms -
                              (cluster_now(binder->cluster).unix_ms - node->state.unready_since_ms)));
}

static bool leaves_before(const struct account *a, const struct account *b) {
    enum stage a_stage = vmi_group_stage(a->group, a->vmi_hash), b_stage = vmi_group_stage(b->group, b->vmi_hash);
    int64_t a_ms = claim_of(a)->claim.status.bound_at_ms, b_ms = claim_of(b)->claim.status.bound_at_ms;
    if (a_stage != b_stage)
        return a_stage < b_stage;
    return a_ms != b_ms ? a_ms > b_ms
                        : rank_precedes(&(struct rank){.namespace = b->tenant->name, .name = account_name(b)},
                                        &(struct rank){.namespace = a->tenant->name, .name = account_name(a)});
}

/* Victims leave one at a time, and the node is counted again after each, so that no more leave than must. */
static const struct account *next_victim(const struct node_record *node, const struct class *class) {
    const struct account *victim = NULL;
    for (const struct account *account = node->accounts; account; account = account->node_next) {
        const struct claim *claim = claim_of(account) ? &claim_of(account)->claim : NULL;
        if (claim && claim_takes_capacity(claim) && str_eq(claim->class, class->name) && !claim->deleting &&
            !attachment_unconfirmed(&claim->status.attached) &&
            vmi_group_stage(account->group, account->vmi_hash) != STAGE_RUNNING &&
            (!victim || leaves_before(account, victim)))
            victim = account;
    }
    return victim;
}

static enum node_problem problem_of(struct binder *binder, const struct set *set, const struct account *member) {
    const struct node_record *node = member->node;
    if (placement_node_lost(binder, set->task, node))
        return PROBLEM_NODE_LOST;
    const struct class *class = classes_find(binder->pricing->classes, claim_of(member)->claim.class);
    if (!class) /* It was removed by force, and its claims keep their status. */
        return PROBLEM_NONE;
    const struct offer *offer = offers_find_class(node, class);
    if (!offer)
        return PROBLEM_UNSERVED;
    if (offer->short_since_ms && (node->displacer || grace_is_over(binder, set->task, offer->short_since_ms)) &&
        next_victim(node, class) == member)
        return node->displacer ? PROBLEM_DISPLACED : PROBLEM_VICTIM;
    if (node->state.unschedulable)
        return class->stays_on_cordon ? PROBLEM_CORDONED_TO_STAY : PROBLEM_CORDONED;
    return offer->eligible ? PROBLEM_NONE : PROBLEM_UNWELL;
}

enum node_problem placement_problem(struct binder *binder, const struct set *set, const struct node_record **node) {
    enum node_problem gravest = PROBLEM_NONE;
    *node = NULL;
    for (size_t i = 0; i < set->count; i++) {
        enum node_problem problem =
            claim_takes_capacity(set_claim(set, i)) ? problem_of(binder, set, set->members[i]) : PROBLEM_NONE;
        if (problem < gravest) {
            gravest = problem;
            *node = set->members[i]->node;
        }
    }
    return gravest;
}

const char *binder_choose_node(struct binder *binder, const struct account *claim) {
    struct set set;
    set_gather(claim->task, &set);
    const struct node_record *node = placement_choose(binder, &set).node;
    return node ? node->name : NULL;
}
