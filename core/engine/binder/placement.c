#include "engine/binder/placement.h"

#include "codec/launcher.h"
#include "engine/binder/volumes.h"
#include "engine/cache/offers.h"

/* What a set needs, by class. */
struct set_demand {
    const struct set *set;
    const struct class *classes[SET_MAX];
    int64_t milli[SET_MAX];
    size_t count; /* 0 if a class is gone. */
};

static void demand_of(const struct engine *engine, const struct set *set, struct set_demand *demand) {
    demand->set = set;
    demand->count = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct class *class = classes_find(engine->tariff.classes, set_claim(set, i)->class);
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

static int64_t already_on(const struct set *set, const struct host *host, const struct class *class) {
    int64_t milli = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->members[i]->host == host && claim_takes_capacity(set_claim(set, i)) &&
            str_eq(set_claim(set, i)->class, class->name))
            milli += set_claim(set, i)->count * MILLI;
    return milli;
}

struct seat {
    bool has_room;
    int64_t already, coming, free;
};

/* With `cleared`, as if the node's plain pods and template claims were gone. */
static struct seat seat_on(const struct set_demand *demand, const struct host *host, bool cleared) {
    struct seat seat = {.has_room = demand->count > 0};
    for (size_t i = 0; seat.has_room && i < demand->count; i++) {
        const struct offer *offer = offers_find_class(host, demand->classes[i]);
        int64_t already = already_on(demand->set, host, demand->classes[i]), coming = demand->milli[i] - already;
        seat.has_room =
            offer && offer->eligible && coming <= offer->allocatable - (cleared ? offer->lasting : offer->used);
        seat.already += already;
        seat.coming += coming;
        seat.free += offer ? offer_free(offer) : 0;
    }
    return seat;
}

bool placement_has_room(struct engine *engine, const struct set *set, const struct host *host) {
    struct set_demand demand;
    demand_of(engine, set, &demand);
    return seat_on(&demand, host, false).has_room;
}

/* A rejection ends early if the node has changed since it was made. */
bool rejection_stands(const struct engine *engine, struct rejections rejections, const struct host *host) {
    for (size_t i = 0; i < rejections.count; i++)
        if (rejections.items[i].until_ms > engine->now.unix_ms && str_eq(rejections.items[i].node, host->name) &&
            host->changed_ms <= rejections.items[i].until_ms - engine->settings->reject_for_ms)
            return true;
    return false;
}

static struct rejections rejections_of(const struct set *set, size_t index) {
    return index < set->count ? set_claim(set, index)->status.rejected
           : set->guest       ? set->guest->rejected
                              : (struct rejections){0};
}

int64_t rejections_end(const struct engine *engine, const struct set *set) {
    int64_t end_ms = NEVER;
    for (size_t i = 0; i <= set->count; i++) {
        struct rejections rejections = rejections_of(set, i);
        for (size_t j = 0; j < rejections.count; j++)
            if (rejections.items[j].until_ms > engine->now.unix_ms)
                end_ms = min64(end_ms, engine->now.ms + rejections.items[j].until_ms - engine->now.unix_ms);
    }
    return end_ms;
}

static bool is_rejected(const struct engine *engine, const struct set *set, const struct host *host) {
    for (size_t i = 0; i <= set->count; i++)
        if (rejection_stands(engine, rejections_of(set, i), host))
            return true;
    return false;
}

/* The scheduler knows nothing of taints.lua: the pod itself must tolerate the node's taints. */
static bool suits_launcher(const struct set_demand *demand, const struct host *host) {
    const struct launcher *launcher = demand->set->gated ? demand->set->gated->object->launcher : NULL;
    for (size_t i = 0; launcher && i < host->node.taint_count; i++) {
        bool tolerated = tolerations_match(launcher->tolerations, &host->node.taints[i]);
        for (size_t j = 0; j < demand->count; j++)
            tolerated |= tolerations_match(demand->classes[j]->tolerations, &host->node.taints[i]);
        if (!tolerated)
            return false;
    }
    return !launcher || (affinity_matches(&launcher->affinity, host->name, host->node.labels) &&
                         volumes_allow(demand->set->guest->volumes, &host->node));
}

bool placement_suits(struct engine *engine, const struct set *set, const struct host *host) {
    struct set_demand demand;
    demand_of(engine, set, &demand);
    return seat_on(&demand, host, false).has_room && !is_rejected(engine, set, host) && suits_launcher(&demand, host);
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
static struct task *first_starving(const struct engine *engine, const struct class *class, const struct task *later) {
    struct task *first = NULL;
    for (size_t i = 0; i < engine->tariff.classes.count; i++)
        for (struct task *task = class_record_of(engine->tariff.classes.items[i])->waiters.tasks;
             task && rank_precedes(&task->rank, first ? &first->rank : &later->rank); task = task->waiting.next)
            if (task->starving_at_ms && task->starving_at_ms <= engine->now.unix_ms && wants(task, class))
                first = task;
    return first;
}

/* The node that the first starving set of a class keeps later sets off. It is worked out anew each time. */
static const struct host *earmark(struct engine *engine, const struct class *class, const struct task *later) {
    struct task *task = first_starving(engine, class, later);
    if (!task)
        return NULL;
    struct set set;
    struct set_demand demand;
    set_gather(task, &set);
    demand_of(engine, &set, &demand);
    const struct host *best = NULL;
    int64_t most_free = -1;
    for (const struct offer *offer = later->claim && set_has(&set, later->claim) ? NULL : offers_of(&demand); offer;
         offer = offer->next) {
        const struct host *host = offer->host;
        struct seat seat = seat_on(&demand, host, true);
        if (seat.has_room &&
            (seat.free > most_free || (seat.free == most_free && best && strcmp(host->name, best->name) < 0)) &&
            !is_rejected(engine, &set, host) && suits_launcher(&demand, host)) {
            best = host;
            most_free = seat.free;
        }
    }
    return best;
}

static bool is_better(struct seat seat, const struct host *host, struct seat best, const struct host *best_host) {
    if (!best_host || seat.already != best.already)
        return !best_host || seat.already > best.already;
    return seat.free != best.free ? seat.free < best.free : strcmp(host->name, best_host->name) < 0;
}

struct placement placement_choose(struct engine *engine, const struct set *set) {
    struct set_demand demand;
    demand_of(engine, set, &demand);
    const struct host *earmarks[SET_MAX];
    for (size_t i = 0; i < demand.count; i++)
        earmarks[i] = earmark(engine, demand.classes[i], set->task);
    struct placement placement = {NULL, WAITING_CAPACITY};
    struct seat best = {0};
    for (const struct offer *offer = offers_of(&demand); offer; offer = offer->next) {
        struct host *host = offer->host;
        struct seat seat = seat_on(&demand, host, false);
        if (!seat.has_room || !is_better(seat, host, best, placement.host))
            continue;
        bool earmarked = false, rejected = is_rejected(engine, set, host), unsuited = !suits_launcher(&demand, host);
        for (size_t i = 0; i < demand.count; i++)
            earmarked |= seat.coming && earmarks[i] == host;
        enum waiting obstacle = unsuited    ? WAITING_NODE_AFFINITY
                                : rejected  ? WAITING_NODE_REJECTED
                                : earmarked ? WAITING_QUEUED
                                            : WAITING_NOT;
        placement.waiting = obstacle < placement.waiting ? obstacle : placement.waiting;
        if (!obstacle) {
            placement.host = host;
            best = seat;
        }
    }
    return placement;
}

struct host *placement_current(const struct set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (!claim_takes_capacity(set_claim(set, i)) || set->members[i]->host != set->members[0]->host)
            return NULL;
    return set->count ? set->members[0]->host : NULL;
}

struct waiters *placement_waiters(const struct engine *engine, const struct set *set, int64_t *milli) {
    struct set_demand demand;
    demand_of(engine, set, &demand);
    *milli = demand.count ? demand.milli[0] : 0;
    for (size_t i = 0; i < set->count; i++)
        if (claim_takes_capacity(set_claim(set, i)))
            *milli = 0;
    return demand.count ? &class_record_of(demand.classes[0])->waiters : NULL;
}

static bool grace_is_over(struct engine *engine, struct task *task, int64_t since_ms) {
    int64_t over_at_ms = since_ms + engine->settings->lost_grace_ms;
    if (engine->now.ms < over_at_ms)
        tasks_mark_at(&engine->tasks, task, over_at_ms);
    return engine->now.ms >= over_at_ms;
}

bool placement_node_lost(struct engine *engine, struct task *task, const struct host *host) {
    return !host || !host->known ||
           (!host->node.ready &&
            grace_is_over(engine, task, engine->now.ms - (engine->now.unix_ms - host->node.unready_since_ms)));
}

static bool leaves_before(const struct account *a, const struct account *b) {
    enum stage a_stage = guest_stage(a->guest, a->incarnation), b_stage = guest_stage(b->guest, b->incarnation);
    int64_t a_ms = claim_of(a)->claim.status.bound_at_ms, b_ms = claim_of(b)->claim.status.bound_at_ms;
    if (a_stage != b_stage)
        return a_stage < b_stage;
    return a_ms != b_ms ? a_ms > b_ms
                        : rank_precedes(&(struct rank){.namespace = b->tenant->name, .name = account_name(b)},
                                        &(struct rank){.namespace = a->tenant->name, .name = account_name(a)});
}

/* Victims leave one at a time, and the node is counted again after each, so that no more leave than must. */
static const struct account *next_victim(const struct host *host, const struct class *class) {
    const struct account *victim = NULL;
    for (const struct account *account = host->accounts; account; account = account->host_next) {
        const struct claim *claim = claim_of(account) ? &claim_of(account)->claim : NULL;
        if (claim && claim_takes_capacity(claim) && str_eq(claim->class, class->name) && !claim->deleting &&
            !attachment_unconfirmed(&claim->status.attached) &&
            guest_stage(account->guest, account->incarnation) != STAGE_RUNNING &&
            (!victim || leaves_before(account, victim)))
            victim = account;
    }
    return victim;
}

static enum plight plight_of(struct engine *engine, const struct set *set, const struct account *member) {
    const struct host *host = member->host;
    if (placement_node_lost(engine, set->task, host))
        return PLIGHT_NODE_LOST;
    const struct class *class = classes_find(engine->tariff.classes, claim_of(member)->claim.class);
    if (!class) /* It was removed by force, and its claims keep their status. */
        return PLIGHT_NONE;
    const struct offer *offer = offers_find_class(host, class);
    if (!offer)
        return PLIGHT_UNSERVED;
    if (offer->short_since_ms && (host->displacer || grace_is_over(engine, set->task, offer->short_since_ms)) &&
        next_victim(host, class) == member)
        return host->displacer ? PLIGHT_DISPLACED : PLIGHT_VICTIM;
    if (host->node.unschedulable)
        return class->stays_on_cordon ? PLIGHT_CORDONED_TO_STAY : PLIGHT_CORDONED;
    return offer->eligible ? PLIGHT_NONE : PLIGHT_UNWELL;
}

enum plight placement_plight(struct engine *engine, const struct set *set, const struct host **host) {
    enum plight gravest = PLIGHT_NONE;
    *host = NULL;
    for (size_t i = 0; i < set->count; i++) {
        enum plight plight =
            claim_takes_capacity(set_claim(set, i)) ? plight_of(engine, set, set->members[i]) : PLIGHT_NONE;
        if (plight < gravest) {
            gravest = plight;
            *host = set->members[i]->host;
        }
    }
    return gravest;
}
