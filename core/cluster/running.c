/* What the queue must know to take room back: the preemptible jobs that run, and the nodes that a job could have. */
#include "budget/guarantees.h"
#include "cluster/gangs.h"
#include "cluster/offers.h"
#include "cluster/private.h"
#include "cluster/resource_claims.h"
#include "model/accelerator.h"

enum { STOPS_WITHIN_MS = 30 * SECOND_MS, CLAIMS_LEAVE_WITHIN_MS = 10 * SECOND_MS };

static bool is_evicted(const struct stored *pod) {
    return pod->eviction && pod->eviction->evicted;
}

static int64_t end_of_second(uint32_t at) {
    return at ? ((int64_t)at + 1) * SECOND_MS - 1 : NEVER;
}

/* Nothing can hurry a kubelet that has begun a long grace period. A pod is overdue after twice that period. */
static bool is_slow_to_leave(const struct cluster *cluster, const struct stored *pod) {
    int64_t left_ms = pod->overdue_ms - cluster->now.unix_ms;
    return pod->overdue_ms &&
           (left_ms < -STOPS_WITHIN_MS || left_ms / 2 > cluster->settings->eviction_deadline_ms + STOPS_WITHIN_MS);
}

static void add_pod(const struct cluster *cluster, const struct account *pod, struct arena *arena,
                    struct running_job *job) {
    const struct stored *object = pod->object;
    job->started_ms = min64(job->started_ms, min64(end_of_second(object->placed_at), cluster->now.unix_ms));
    job->priority = (int32_t)max64(job->priority, object->priority);
    job->had_kept_room |= object->eviction && object->eviction->had_kept_room;
    job->pending &= !object->placed_at;
    job->leaving &= (object->overdue_ms || is_evicted(object)) && !is_slow_to_leave(cluster, object);
    job->shielded |= object->overdue_ms ? is_slow_to_leave(cluster, object)
                                        : object->eviction && cluster->now.ms < object->eviction->shielded_until_ms;
    /* Other jobs wait while a node is being cleared, so that must not hang on a pod that may stay for days. */
    if (pod->node && !is_slow_to_leave(cluster, object))
        ARENA_APPEND(arena, job->pods, job->pod_count, pod->node, &pod->charge);
}

static bool runs(const struct account *account) {
    return account->object && account->object->charged;
}

/* A gang is known by its first member. False unless `first` is that, and no member is still being released. */
static bool add_gang(const struct cluster *cluster, const struct account *first, struct arena *arena,
                     struct running_job *job, struct tally *charge) {
    const struct gang *gang = first->gang;
    bool evicted = false, slow = false, met = false;
    for (const struct account *pod = gang->accounts; pod; pod = pod->group_next) {
        if (!account_is_in_gang(pod))
            continue;
        if (gang->firm || !runs(pod) || (!met && pod != first))
            return false;
        met = true;
        evicted |= is_evicted(pod->object);
        slow |= is_slow_to_leave(cluster, pod->object);
        add_pod(cluster, pod, arena, job);
    }
    job->leaving |= evicted && !slow;
    job->broken = gang->broken && cluster->now.ms < gang->evicted_until_ms;
    job->started_ms = min64(job->started_ms, end_of_second(gang->placed_at));
    struct tally sum = {0};
    bool ok = tally_merge(&sum, &gang->members, 1) && tally_merge(&sum, &gang->unfilled, 1) &&
              tally_merge(&sum, &gang->lent, 1);
    *charge = (struct tally){ARENA_NEW(arena, struct tally_item, sum.count), sum.count, sum.count};
    if (charge->items && sum.count)
        memcpy(charge->items, sum.items, sum.count * sizeof *sum.items);
    tally_free(&sum);
    arena->failed |= !ok;
    return !arena->failed;
}

void running_each(void *context, struct branch *tenant, int64_t since_ms, struct arena *arena,
                  void (*each)(void *of_queue, const struct running_job *job), void *of_queue) {
    const struct cluster *cluster = context;
    if (budget_firmest(cluster->budgets, tenant).enforcement != ENFORCE_DENY)
        return;
    for (struct account *pod = tenant_of(tenant)->accounts; pod; pod = pod->hh.next) {
        if (!runs(pod) || !charge_is_preemptible(&pod->charge))
            continue;
        struct running_job job = {pod, tenant, &pod->charge, INT32_MIN, NEVER, .leaving = true, .pending = true};
        struct tally *charge = pod->gang && account_is_in_gang(pod) ? ARENA_NEW(arena, struct tally, 1) : NULL;
        if (charge)
            job.charge = charge;
        else
            add_pod(cluster, pod, arena, &job);
        if ((!charge || add_gang(cluster, pod, arena, &job, charge)) && !arena->failed && job.started_ms >= since_ms)
            each(of_queue, &job);
    }
}

/* A launcher shares its charge with what outlasts it. */
static int64_t end_of(const struct cluster *cluster, const struct account *pod) {
    const struct stored *object = pod->object;
    if (!object || account_kind(pod) != KIND_POD || object->launcher)
        return NEVER;
    int64_t runtime_ms = pods_runtime_ms(cluster, pod);
    int64_t started_ms = object->placed_at ? (int64_t)object->placed_at * SECOND_MS : cluster->now.unix_ms;
    return runtime_ms ? started_ms + runtime_ms : NEVER;
}

/* A gang's room lasts until its last member ends. */
void running_each_end(void *context, const struct branch *tenant,
                      void (*each)(void *of_queue, int64_t ends_ms, const struct tally *charge), void *of_queue) {
    const struct cluster *cluster = context;
    for (const struct account *pod = tenant_of(tenant)->accounts; pod; pod = pod->hh.next) {
        int64_t ends_ms = pod->gang && account_is_in_gang(pod) ? NEVER : end_of(cluster, pod);
        if (ends_ms != NEVER)
            each(of_queue, ends_ms, &pod->charge);
    }
    for (const struct gang *gang = tenant_of(tenant)->gangs; gang; gang = gang->hh.next) {
        int64_t ends_ms = 0;
        for (const struct account *pod = gang->accounts; pod; pod = pod->group_next)
            ends_ms = max64(ends_ms, account_is_in_gang(pod) ? end_of(cluster, pod) : 0);
        struct tally charge = {0};
        if (ends_ms && ends_ms != NEVER && tally_merge(&charge, &gang->members, 1) &&
            tally_merge(&charge, &gang->unfilled, 1) && tally_merge(&charge, &gang->lent, 1))
            each(of_queue, ends_ms, &charge);
        tally_free(&charge);
    }
}

void running_note_end(struct cluster *cluster, struct tenant *tenant, const struct stored *pod) {
    if (pod->eviction && pod->eviction->asked_rv && strstr(pod->facts, "@claims="))
        cluster->claims_leave_by_ms = tenant->claims_leave_by_ms = cluster->now.ms + CLAIMS_LEAVE_WITHIN_MS;
}

static bool has_unpaid_claim(const struct tenant *tenant) {
    for (const struct account *claim = tenant->accounts; claim; claim = claim->hh.next)
        if (runs(claim) && claim->object->waits_with_pod && !resource_claims_is_paid(claim))
            return true;
    return false;
}

bool running_awaits_claims(struct cluster *cluster) {
    if (cluster->now.ms >= cluster->claims_leave_by_ms)
        return false;
    for (const struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        if (cluster->now.ms < tenant->claims_leave_by_ms && has_unpaid_claim(tenant))
            return true;
    cluster->claims_leave_by_ms = 0;
    return false;
}

int64_t node_free(const struct node_record *node, const char *resource, uint32_t counter) {
    const struct offer *offer = offers_find(node, resource);
    if (offer)
        return offer_free(offer);
    int64_t free = amounts_get(node->state.allocatable, resource);
    for (const struct account *account = node->accounts; account && free > 0; account = account->node_next)
        free -= tally_get(&account->charge, counter, SHARE_ALL);
    return max64(0, free);
}

/* A pod that has stopped is charged no more, and so is no victim, but counts on its node until it has been removed. */
static int64_t about_to_go(const struct cluster *cluster, const struct node_record *node, const char *resource,
                           struct arena *arena) {
    int64_t milli = 0;
    struct facts facts;
    for (const struct account *pod = offers_find(node, resource) ? node->accounts : NULL; pod; pod = pod->node_next)
        if (!pod->object->charged && pod->object->overdue_ms > cluster->now.unix_ms - STOPS_WITHIN_MS &&
            facts_parse(pod->object->facts, arena, &facts, NULL))
            milli += amounts_get(facts.amounts, resource);
    return milli;
}

/* The scheduler alone knows where a claim of DRA can go, so only a device plugin's units count here. */
struct job_nodes running_nodes_for(void *context, const struct job *job, struct arena *arena) {
    const struct cluster *cluster = context;
    const struct waiting_pod *waiting = waiting_of_job(job);
    struct job_nodes nodes = {.counter = NO_COUNTER};
    struct facts facts;
    if (!facts_parse(waiting->account->object->facts, arena, &facts, NULL))
        return nodes;
    struct amount wanted = {0};
    for (size_t i = 0; i < facts.amounts.count && !nodes.each; i++) {
        wanted.name = facts.amounts.items[i].name;
        nodes.counter = counters_find(&cluster->pricing.counters, wanted.name);
        if (resource_counts_accelerators(wanted.name) && !facts.fraction &&
            !price_backing(&cluster->pricing, wanted.name, &facts))
            wanted.milli = nodes.each = tally_get(job_price(job), nodes.counter, SHARE_ALL) / job->pods;
    }
    const struct taint *taint;
    for (const struct node_record *node = nodes.each ? cluster->nodes : NULL; node; node = node->hh.next)
        if (node_obstacle(&node->state, &facts, waiting->pod.tolerations, &wanted, &taint) == OBSTACLE_NONE)
            ARENA_APPEND(arena, nodes.nodes, nodes.count, node,
                         node_free(node, wanted.name, nodes.counter) + about_to_go(cluster, node, wanted.name, arena));
    return nodes;
}
