/* Whom one job evicts. Candidates are added, the cheapest first, until the job fits its nodes and then its budgets.
 * Then each that turns out not to be needed is spared, the dearest first. */
#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "queue/private.h"

enum { MAX_TRIES_FOR_NODES = 16 };

/* See cost_of. docs/replay.md has what these were measured by. */
enum { SETBACK_GPU_MS = HOUR_MS, LONG_QUEUE = 10, USEFUL_GPUS = 16 };

struct candidate {
    struct running_job job;
    struct branch *meets; /* The nearest tenant that it shares with the job. */
    bool borrows;         /* It may go only while it is above its guarantees below that one. */
    bool last_resort;     /* The job's side is above its guarantee there, or this is within its namespace's. */
    bool chosen, barred;
    double cost;
};

struct node_change {
    UT_hash_handle hh;
    const void *node;
    int64_t milli; /* More that is free. */
    int64_t free;  /* For the job under way; negative if it cannot run there. */
};

struct taken {
    UT_hash_handle hh;
    void *job;
};

struct search {
    struct reclaim *reclaim;
    struct queue *queue;
    const struct job *job;
    struct candidate *candidates;
    size_t count;
    struct job_nodes nodes;
    int64_t places; /* For how many of its pods the nodes have room. */

    /* Of the namespace whose jobs are being looked at. */
    struct branch *meets;
    bool within;                    /* The job is within the guarantee of a tenant below that one. */
    bool limited;                   /* That one is under a limit at which the room can be owed to the job. */
    const struct branch *guarantor; /* The highest tenant whose guarantee the job is within; NULL for none. */
    bool entitled, last_resort;
    int64_t filled_since_ms;
};

void victims_end(struct reclaim *reclaim) {
    HASH_CLEAR(hh, reclaim->nodes);
    HASH_CLEAR(hh, reclaim->taken);
    arena_free(&reclaim->arena);
}

static bool is_above_its_own(const struct queue *queue, const struct running_job *job) {
    return guarantee_is_exceeded(job->tenant, true, job->charge, &queue_plan_of(queue, job->tenant)->own);
}

/* What a parent's guarantee leaves to its own namespace is not kept from firm work below it, so it gives way to a
 * guarantee that is. The rest of a broken gang goes too, or its replacements would be evicted without end. */
static bool is_borrowing(const struct queue *queue, const struct running_job *job, const struct branch *meets) {
    if (job->broken)
        return true;
    bool above = job->cause == EVICT_FOR_GUARANTEE || is_above_its_own(queue, job);
    for (const struct branch *at = job->tenant; above && at != meets; at = at->parent)
        above = guarantee_is_exceeded(at, false, job->charge, &queue_plan_of(queue, at)->below);
    return above;
}

/* The work that is lost for each GPU that is freed, which for most jobs is their age. An evicted job also goes to the
 * back of the queue, so where that is long, one job of several GPUs is a smaller loss than several jobs of one. What a
 * very large job frees beyond the need is no gain. */
static double cost_of(const struct search *search, const struct running_job *victim) {
    const struct queue *queue = search->queue;
    double gpus = fmax(1, (double)tally_get(victim->charge, queue->moment.total, SHARE_ALL) / MILLI);
    double needed = (double)tally_get(job_price(search->job), queue->moment.total, SHARE_ALL) / MILLI;
    double setback = SETBACK_GPU_MS * fmin(fmax(0, (double)queue->length - 1), LONG_QUEUE) / LONG_QUEUE;
    return ((double)(queue->moment.now_ms - victim->started_ms) * gpus + setback) /
           fmin(gpus, fmax(needed, USEFUL_GPUS));
}

/* Guaranteed units also count in other keys, such as `total`, so borrowers of those give way too. But a job that asks
 * for more of a key than of a guaranteed one has no right to it, or one GPU would take any amount of another class. */
static bool holds_what_is_guaranteed(const struct search *search, const struct tally *charge) {
    const struct tally *price = job_price(search->job);
    uint32_t total = search->queue->moment.total;
    int64_t guaranteed = 0, most_units = 0;
    for (uint32_t i = 0; i < price->count; i++) {
        uint32_t counter = price->items[i].counter;
        if (guaranteed_to(search->guarantor, search->guarantor == search->meets, counter))
            guaranteed = max64(guaranteed, tally_get(price, counter, SHARE_ALL));
        if (counter != total)
            most_units = max64(most_units, tally_get(price, counter, SHARE_ALL));
    }
    for (uint32_t i = 0; guaranteed && i < price->count; i++) {
        uint32_t counter = price->items[i].counter;
        int64_t asked = tally_get(price, counter, SHARE_ALL);
        if ((counter == total ? min64(asked, most_units) : asked) <= guaranteed &&
            tally_get(charge, counter, SHARE_ALL) > 0)
            return true;
    }
    return false;
}

static void consider(void *context, const struct running_job *running) {
    struct search *search = context;
    const struct queue *queue = search->queue;
    struct taken *taken = NULL;
    HASH_FIND_PTR(search->reclaim->taken, &running->job, taken);
    bool outranked = running->tenant == job_tenant(search->job) && running->priority < search->job->pod_priority;
    bool outranks = running->tenant == job_tenant(search->job) && running->priority > search->job->pod_priority;
    /* One with no node would always seem to have just started, and two such jobs would evict each other in turn. */
    bool fills_in =
        !running->pending && !running->had_kept_room && running->started_ms >= search->filled_since_ms && !outranks;
    bool young =
        !running->leaving && !running->pending && queue->moment.now_ms - running->started_ms < queue->min_runtime_ms;
    struct running_job job = *running;
    bool entitled = search->entitled && holds_what_is_guaranteed(search, running->charge);
    job.cause = outranked ? EVICT_FOR_PRIORITY : entitled ? EVICT_FOR_GUARANTEE : EVICT_FOR_KEPT_ROOM;
    if (!taken && !young && (outranked || ((entitled || fills_in) && is_borrowing(queue, &job, search->meets))))
        ARENA_APPEND(&search->reclaim->arena, search->candidates, search->count, job, search->meets,
                     .borrows = !outranked, .cost = cost_of(search, running),
                     .last_resort = !outranked && (search->last_resort || !is_above_its_own(queue, &job)));
}

static bool has_preemptible(const struct tally *use, const struct tally *price) {
    for (uint32_t i = 0; i < price->count; i++)
        if (tally_get(use, price->items[i].counter, SHARE_PREEMPTIBLE) > 0)
            return true;
    return false;
}

static bool keeps_room_at(const struct search *search, const struct branch *at) {
    for (size_t i = 0; job_keeps_room(search->queue, search->job) && i < at->bound_count; i++)
        if (at->bounds[i].kept.milli && at->bounds[i].kept.job == search->job->id)
            return true;
    return false;
}

/* The namespaces under `at`, but for those under `child`, which have been looked at. */
static void gather_under(struct search *search, struct branch *at, const struct branch *child) {
    struct queue *queue = search->queue;
    const struct tally *price = job_price(search->job);
    const struct plan *plan = queue_plan_of(queue, child ? child : at);
    bool entitled = guarantee_covers(child ? child : at, !child, price, child ? &plan->below : &plan->own);
    search->within |= child && entitled;
    search->last_resort = search->within && !entitled;
    if (entitled)
        search->guarantor = child ? child : at;
    entitled = (entitled || search->within) && search->limited;
    search->meets = at;
    for (struct branch *each = at; each;) {
        bool skip = each == child || !has_preemptible(&each->used, price);
        bool own = each == job_tenant(search->job);
        search->entitled = entitled && !own;
        int64_t since_ms = search->entitled || (own && each->lowest_priority < search->job->pod_priority)
                               ? 0
                               : search->filled_since_ms;
        if (!skip && since_ms != NEVER && has_preemptible(&each->own, price))
            queue->owner.each_running(queue->owner.context, each, since_ms, &search->reclaim->arena, consider, search);
        each = (skip ? tree_next_past : tree_next_down)(at, each);
    }
}

static bool limits(const struct branch *at, const struct tally *price) {
    for (size_t i = 0; at->enforcement == ENFORCE_DENY && i < at->bound_count; i++)
        if (tally_get(price, at->bounds[i].counter, SHARE_ALL))
            return true;
    return false;
}

/* Beyond the job's highest limit, nothing would keep a victim's replacement off the cleared node. */
static void gather(struct search *search) {
    const struct job *job = search->job;
    const struct branch *child = NULL, *keeps_up_to = NULL, *limited_up_to = NULL;
    TREE_EACH_UP (at, job_tenant(job)) {
        keeps_up_to = keeps_room_at(search, at) ? at : keeps_up_to;
        limited_up_to = limits(at, job_price(job)) ? at : limited_up_to;
    }
    search->limited = limited_up_to != NULL;
    search->filled_since_ms = keeps_up_to ? job->first_ms + search->queue->starve_after_ms : NEVER;
    for (struct branch *at = job_tenant(job); at && !at->in_cycle; child = at, at = at->parent) {
        gather_under(search, at, child);
        if (at == keeps_up_to)
            search->filled_since_ms = NEVER;
        search->limited &= at != limited_up_to;
    }
}

/* Siblings have the first claim on their parent's guarantee, so cousins go before them. */
static int by_cost(const void *first, const void *second) {
    const struct candidate *a = first, *b = second;
    if (a->job.leaving != b->job.leaving)
        return a->job.leaving ? -1 : 1;
    if (a->job.shielded != b->job.shielded)
        return a->job.shielded ? 1 : -1;
    if (a->borrows != b->borrows)
        return a->borrows ? -1 : 1;
    if (a->last_resort != b->last_resort)
        return a->last_resort ? 1 : -1;
    if (a->meets != b->meets)
        return a->meets->depth < b->meets->depth ? -1 : 1;
    if (a->job.priority != b->job.priority)
        return a->job.priority < b->job.priority ? -1 : 1;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return (a->job.started_ms < b->job.started_ms) - (a->job.started_ms > b->job.started_ms);
}

static struct node_change *change_of(struct reclaim *reclaim, const void *node) {
    struct node_change *change = NULL;
    HASH_FIND_PTR(reclaim->nodes, &node, change);
    if (change || !(change = ARENA_NEW(&reclaim->arena, struct node_change, 1)))
        return change;
    *change = (struct node_change){.node = node, .free = -1};
    HASH_ADD_PTR(reclaim->nodes, node, change);
    reclaim->arena.failed |= !HASH_ADDED(change);
    return change;
}

static int64_t places_on(const struct search *search, const struct node_change *change) {
    return change->free < 0 ? 0 : max64(0, change->free + change->milli) / search->nodes.each;
}

static void look_at_nodes(struct search *search) {
    struct queue *queue = search->queue;
    if (queue->owner.nodes_for)
        search->nodes = queue->owner.nodes_for(queue->owner.context, search->job, &search->reclaim->arena);
    for (struct node_change *change = search->reclaim->nodes; change; change = change->hh.next)
        change->free = -1;
    for (size_t i = 0; i < search->nodes.count; i++) {
        struct node_change *change = change_of(search->reclaim, search->nodes.nodes[i].node);
        if (change) {
            change->free = search->nodes.nodes[i].milli;
            search->places += places_on(search, change);
        }
    }
}

static bool fits_nodes(const struct search *search) {
    return !search->nodes.count || search->places >= search->job->pods;
}

static bool fits_budgets(const struct search *search) {
    struct charges charges = job_charges(search->queue, search->job);
    charges.reclaims = true;
    return search->job->unschedulable || !job_lacks_room(search->queue, search->job, charges).tenant;
}

static void set_chosen(struct search *search, struct candidate *candidate, bool chosen) {
    if (candidate->chosen == chosen)
        return;
    int sign = chosen ? 1 : -1;
    candidate->chosen = chosen;
    search->reclaim->arena.failed |= !plan_change(search->queue, candidate->job.tenant, candidate->job.charge, -sign);
    for (size_t i = 0; search->nodes.count && i < candidate->job.pod_count; i++) {
        struct node_change *change = change_of(search->reclaim, candidate->job.pods[i].node);
        if (!change)
            continue;
        search->places -= places_on(search, change);
        change->milli += sign * tally_get(candidate->job.pods[i].charge, search->nodes.counter, SHARE_ALL);
        search->places += places_on(search, change);
    }
}

static bool may_go(const struct search *search, const struct candidate *candidate) {
    return !candidate->borrows || is_borrowing(search->queue, &candidate->job, candidate->meets);
}

static void spare(struct search *search, bool (*fits)(const struct search *)) {
    for (size_t i = search->count; i-- > 0;) {
        if (!search->candidates[i].chosen)
            continue;
        set_chosen(search, &search->candidates[i], false);
        set_chosen(search, &search->candidates[i], !fits(search));
    }
}

/* Clearing a node may take candidates from all over the list, so whether each still borrows is checked only afterwards.
 * Returns one that does not, or NULL. */
static struct candidate *clear_nodes(struct search *search) {
    for (size_t i = 0; i < search->count && !fits_nodes(search); i++)
        set_chosen(search, &search->candidates[i],
                   !search->candidates[i].barred && search->candidates[i].job.pod_count);
    if (fits_nodes(search))
        spare(search, fits_nodes);
    for (size_t i = search->count; fits_nodes(search) && i-- > 0;) {
        struct candidate *each = &search->candidates[i];
        if (!each->chosen)
            continue;
        set_chosen(search, each, false);
        bool borrows = may_go(search, each);
        set_chosen(search, each, true);
        if (!borrows)
            return each;
    }
    return NULL;
}

static void choose_none(struct search *search) {
    for (size_t i = 0; i < search->count; i++)
        set_chosen(search, &search->candidates[i], false);
}

static bool fits(const struct search *search) {
    return fits_nodes(search) && fits_budgets(search);
}

static bool choose(struct search *search) {
    gather(search);
    if (search->count)
        qsort(search->candidates, search->count, sizeof *search->candidates, by_cost);
    struct candidate *wrong = NULL;
    for (int tries = 0; tries < MAX_TRIES_FOR_NODES && (wrong = clear_nodes(search)); tries++) {
        wrong->barred = true;
        choose_none(search);
    }
    for (size_t i = 0; i < search->count && fits_nodes(search) && !fits_budgets(search); i++)
        if (may_go(search, &search->candidates[i]))
            set_chosen(search, &search->candidates[i], true);
    if (!fits(search) || search->reclaim->arena.failed) {
        choose_none(search);
        return false;
    }
    spare(search, fits);
    return true;
}

static void take_places(struct search *search) {
    int64_t left = search->job->pods;
    for (struct node_change *change = search->nodes.count ? search->reclaim->nodes : NULL; change;
         change = change->hh.next) {
        int64_t here = min64(left, places_on(search, change));
        change->milli -= here * search->nodes.each;
        left -= here;
    }
}

struct victims victims_choose(struct reclaim *reclaim, const struct job *job) {
    struct search search = {reclaim, reclaim->queue, .job = job};
    look_at_nodes(&search);
    bool short_of_nodes = !fits_nodes(&search);
    struct victims victims = {.suffice = fits(&search) || choose(&search)};
    if (!victims.suffice)
        return victims;
    for (size_t i = 0; i < search.count; i++) {
        struct taken *taken = search.candidates[i].chosen ? ARENA_NEW(&reclaim->arena, struct taken, 1) : NULL;
        if (!taken)
            continue;
        taken->job = search.candidates[i].job.job;
        HASH_ADD_PTR(reclaim->taken, job, taken);
        reclaim->arena.failed |= !HASH_ADDED(taken);
        struct running_job *items = ARENA_GROW(&reclaim->arena, victims.items, victims.count);
        if (items)
            (victims.items = items)[victims.count++] = search.candidates[i].job;
    }
    victims.for_nodes = short_of_nodes;
    take_places(&search);
    reclaim->arena.failed |= !queue_plan_for(reclaim->queue, job_tenant(job), job->user, job_price(job));
    return reclaim->arena.failed ? (struct victims){0} : victims;
}
