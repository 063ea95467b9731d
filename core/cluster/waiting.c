#include "cluster/waiting.h"

#include "base/text.h"
#include "budget/room.h"
#include "cluster/gangs.h"
#include "cluster/private.h"
#include "cluster/resource_claims.h"
#include "cluster/vmis.h"
#include "model/key.h"
#include "model/room.h"

enum { KEEP_EVERY_MS = SECOND_MS, TELL_AFTER_MS = SECOND_MS, PODS_PER_TURN = 1024 };

struct queue *cluster_queue(const struct cluster *cluster) {
    return cluster->queue;
}

uint64_t cluster_changes(const struct cluster *cluster) {
    return cluster->changes + cluster->revision;
}

bool tenant_waits(const struct cluster *cluster, struct tenant *tenant) {
    return tenant && !settings_exempt(cluster->settings, tenant->name) &&
           budget_waits(cluster->budgets, &tenant->branch);
}

bool waiting_may_start(void *context, const struct job *job) {
    const struct cluster *cluster = context;
    return !job->gang || !cluster->unplaced.count || !tenant_waits(cluster, tenant_of(job_tenant(job))) ||
           gangs_allow(cluster, job_price(job), job->pods);
}

static void put_on(struct cluster *cluster, struct waiting_pod *waiting, enum waiting_list list) {
    if (waiting->list)
        DL_DELETE(cluster->waiting[waiting->list], waiting);
    waiting->list = list;
    if (list)
        DL_APPEND(cluster->waiting[list], waiting);
}

bool waiting_mark(struct cluster *cluster, struct account *account) {
    struct waiting_pod *waiting = waiting_of(account);
    if (waiting && (waiting->pod.gated || waiting->pod.unschedulable) && waiting->list != ON_DUE)
        put_on(cluster, waiting, ON_DUE);
    return waiting && waiting->pod.gated;
}

struct waiting_pod *waiting_new(const struct arrival *arrival) {
    struct arena arena = {0};
    struct waiting_pod *waiting = ARENA_NEW(&arena, struct waiting_pod, 1);
    if (waiting)
        gated_pod_decode(arrival->object, &arena, &waiting->pod);
    if (!waiting || arena.failed) {
        arena_free(&arena);
        return NULL;
    }
    waiting->arena = arena;
    waiting->job = (struct job){.since_ms = arrival->meta.created_ms, .serial = (uint64_t)arrival->meta.rv};
    waiting->release.seen_ms = arrival->now.ms;
    return waiting;
}

/* Room stays kept while a job is only taken out to be priced again, or smaller ones would get it in between. */
static void stop_keeping_if_out(const struct waiting_pod *waiting) {
    if (waiting && waiting->job.first_ms && !waiting->job.batch)
        room_stop_keeping(&waiting->account->tenant->branch, waiting->job.id);
}

/* A pod joins the queue when it loses its last other gate, so one that was kept back gains nothing by its age. A
 * replica that did not see that happen goes by the pod's creation. */
void waiting_replace(struct cluster *cluster, struct account *account, struct stored *old, struct stored *new) {
    struct waiting_pod *before = old ? old->waiting : NULL, *after = new ? new->waiting : NULL;
    if (before) {
        queue_remove(cluster->queue, &before->job);
        put_on(cluster, before, ON_NO_LIST);
        cluster->changes++;
    }
    if (before && !(after && after->pod.ready && str_eq(old->uid, new->uid)))
        stop_keeping_if_out(before);
    if (!after)
        return;
    after->account = account;
    if (before && str_eq(old->uid, new->uid) && before->pod.gated == after->pod.gated &&
        (before->pod.ready || !after->pod.ready)) {
        after->job = before->job;
        after->job.user = NULL;
        after->release = before->release;
    } else if (cluster->may_lag && cluster->caches[KIND_POD].live) {
        after->job.since_ms = cluster->now.unix_ms;
    }
}

void waiting_free(struct cluster *cluster, struct waiting_pod *waiting) {
    if (!waiting)
        return;
    queue_remove(cluster->queue, &waiting->job);
    arena_free(&waiting->arena);
}

bool waiting_facts(const struct account *account, struct arena *arena, struct facts *facts) {
    const struct waiting_pod *waiting = waiting_of(account);
    if (!waiting || !waiting->pod.ready || !account->tenant->namespace ||
        !facts_parse(account->object->facts, arena, facts, NULL))
        return false;
    for (const struct hold *hold = account->holds; hold; hold = hold->sibling)
        if (hold->fenced)
            return false;
    for (size_t i = 0; i < waiting->pod.claim_count; i++)
        if (!resource_claims_add_to_pod(account->tenant, waiting->pod.claims[i], arena, facts))
            return false;
    facts->gang = waiting->pod.gang;
    facts->fenced = true;
    return !arena->failed;
}

/* A published size may count pods without GPUs. If they are why the gang is too large, they will never come. */
static int64_t size_is_doubted_at(const struct cluster *cluster, const struct gang *gang) {
    int64_t newest_ms = 0;
    for (const struct account *account = gang->accounts; account; account = account->group_next)
        newest_ms = max64(newest_ms, waiting_of(account) ? waiting_of(account)->release.seen_ms : 0);
    return newest_ms + cluster->settings->gang_timeout_ms;
}

static bool is_too_large(const struct cluster *cluster, const struct gang *gang, const struct gang_room *room) {
    struct tally price = {0};
    bool large = room_price(&cluster->pricing, room, &price) &&
                 budget_too_small(&gang->tenant->branch, gang->user, &price).tenant;
    tally_free(&price);
    return large;
}

/* The pods that are there are priced as they are, and the rest as their roles say, or else like the first. */
struct gang_start waiting_gang_start(const struct cluster *cluster, struct account *first, struct arena *arena) {
    const struct gated_pod *pod = &waiting_of(first)->pod;
    struct gang_room roles = room_parse(pod->roles, arena), room = {0};
    int64_t size = roles.pods ? roles.pods : pod->size, present = 0;
    struct gang_start start = {0};
    struct facts facts, of_first;
    if (!waiting_facts(first, arena, &of_first))
        return start;
    ARENA_APPEND(arena, start.members, start.count, first);
    room_add(&room, &of_first, 1, arena);
    for (struct account *account = first->gang->accounts; account; account = account->group_next) {
        present += waiting_of(account) && waiting_of(account)->pod.gated;
        if (account == first || (int64_t)start.count >= size || !waiting_facts(account, arena, &facts))
            continue;
        ARENA_APPEND(arena, start.members, start.count, account);
        room_add(&room, &facts, 1, arena);
    }
    int64_t absent = size - (int64_t)start.count;
    struct gang_room whole = room_parse(room_format(&room, arena), arena);
    room_add(&whole, &of_first, absent, arena);
    if (roles.pods && (absent || present > size))
        whole = roles;
    if (pod->at_most && present == (int64_t)start.count && is_too_large(cluster, first->gang, &whole) &&
        cluster->now.ms >= size_is_doubted_at(cluster, first->gang))
        whole = room;
    start.room = room_format(&whole, arena);
    start.pods = max64(1, whole.pods);
    return start;
}

static void pause_until(struct cluster *cluster, struct waiting_pod *waiting, int64_t ms) {
    put_on(cluster, waiting, ON_PAUSED);
    cluster->next_resume_ms = min64(cluster->next_resume_ms, ms);
}

/* Takes it out of the queue, and returns whether it may go back in. */
static bool take_out(struct cluster *cluster, struct waiting_pod *waiting) {
    queue_remove(cluster->queue, &waiting->job);
    put_on(cluster, waiting, ON_NO_LIST);
    if (waiting->pod.ready && cluster->now.ms < waiting->release.busy_until_ms)
        pause_until(cluster, waiting, waiting->release.busy_until_ms);
    return !waiting->release.under_way && !waiting->list;
}

static int32_t pod_priority(const struct waiting_pod *waiting) {
    return waiting->pod.never_preempts ? INT32_MIN : waiting->account->object->priority;
}

static bool put_unschedulable(struct cluster *cluster, struct waiting_pod *waiting) {
    struct account *account = waiting->account;
    struct tally units = {0};
    take_out(cluster, waiting);
    waiting->job.id = uid_hash(account->object->uid);
    waiting->job.pods = 1;
    waiting->job.pod_priority = pod_priority(waiting);
    bool ok = !account_stays(account) || account->node ||
              (tally_add_share(&units, SHARE_ALL, &account->charge, SHARE_ALL, 1) &&
               queue_put_unschedulable(cluster->queue, &waiting->job, &account->tenant->branch, &units));
    tally_free(&units);
    return ok;
}

/* That of its longest member. One that has yet to come is bound only by the tenant's maxRuntime. */
static int64_t gang_runtime_ms(const struct cluster *cluster, const struct account *first, int64_t pods) {
    int64_t longest_ms = 0, most_s = first->tenant->max_runtime.seconds;
    for (const struct account *pod = first->gang->accounts; pod; pod = pod->group_next) {
        if (!waiting_of(pod) || !waiting_of(pod)->pod.ready)
            continue;
        int64_t runtime_ms = pods_runtime_ms(cluster, pod);
        if (!runtime_ms)
            return 0;
        longest_ms = max64(longest_ms, runtime_ms);
        pods--;
    }
    return pods <= 0 ? longest_ms : most_s ? max64(longest_ms, (most_s + first->object->grace_s) * SECOND_MS) : 0;
}

/* A firm member makes all of its gang firm. */
static bool add_turning_firm(const struct gang *gang, struct tally *price) {
    return !gang || (tally_add_share(price, SHARE_PREEMPTIBLE, &gang->members, SHARE_PREEMPTIBLE, -1) &&
                     tally_add_share(price, SHARE_PREEMPTIBLE, &gang->lent, SHARE_PREEMPTIBLE, -1));
}

static bool put_job(struct cluster *cluster, struct waiting_pod *waiting, const struct tally *price, int64_t pods,
                    bool gang, bool preemptible) {
    const struct account *account = waiting->account;
    struct job *job = &waiting->job;
    struct tally units = {0};
    job->id = uid_hash(account->object->uid);
    job->pods = pods;
    job->gang = gang;
    job->user = waiting->pod.user;
    job->runtime_ms = gang ? gang_runtime_ms(cluster, account, pods) : pods_runtime_ms(cluster, account);
    job->pod_priority = pod_priority(waiting);
    job->priority = cluster->questions.priority(cluster->questions.context, waiting, price);
    bool ok = tally_add_share(&units, SHARE_ALL, price, SHARE_ALL, 1) &&
              (preemptible ? price_mark_preemptible(&units) : add_turning_firm(account->gang, &units)) &&
              queue_put(cluster->queue, job, &account->tenant->branch, &units);
    if (ok && !waiting->release.told)
        put_on(cluster, waiting, ON_UNTOLD);
    tally_free(&units);
    return ok;
}

/* Its price is lowered by what is left of `covered`, and so is that. */
static bool put_pod(struct cluster *cluster, struct waiting_pod *waiting, bool in_queue, struct tally *covered) {
    struct arena arena = {0};
    struct tally price = {0};
    struct facts facts;
    bool ready = waiting_facts(waiting->account, &arena, &facts);
    bool ok = !arena.failed && (!ready || accounts_price_facts(cluster, &facts, &price));
    for (uint32_t i = covered->count; ok && i-- > 0;) {
        struct tally_item item = covered->items[i];
        int64_t both = min64(tally_get(&price, item.counter, SHARE_ALL), tally_get(covered, item.counter, SHARE_ALL));
        ok = tally_add(&price, item.counter, SHARE_ALL, -both) && tally_add(covered, item.counter, SHARE_ALL, -both);
    }
    const struct gang *gang = waiting->account->gang;
    ok = ok && (!ready || !in_queue ||
                put_job(cluster, waiting, &price, 1, false,
                        !(gang && gang->firm) && pod_is_preemptible(cluster, waiting->account->tenant, &facts)));
    stop_keeping_if_out(waiting);
    tally_free(&price);
    arena_free(&arena);
    return ok;
}

/* The unfilled room goes first to the members that are being released. */
static bool put_members(struct cluster *cluster, const struct gang *gang) {
    struct tally covered = {0};
    bool ok = tally_merge(&covered, &gang->unfilled, 1);
    for (int under_way = 1; under_way >= 0; under_way--) {
        for (struct account *account = gang->accounts; ok && account; account = account->group_next) {
            struct waiting_pod *waiting = waiting_of(account);
            if (!waiting || !waiting->pod.gated || waiting->release.under_way != under_way)
                continue;
            bool evicted = cluster->now.ms < gang->evicted_until_ms;
            ok = put_pod(cluster, waiting, take_out(cluster, waiting) && !evicted, &covered);
            if (evicted)
                pause_until(cluster, waiting, gang->evicted_until_ms);
        }
    }
    tally_free(&covered);
    return ok;
}

static bool put_gang(struct cluster *cluster, const struct gang *gang) {
    struct arena arena = {0};
    struct waiting_pod *first = NULL;
    bool held_back = false, preemptible = true;
    for (struct account *account = gang->accounts; account; account = account->group_next) {
        struct waiting_pod *waiting = waiting_of(account);
        if (!waiting || !waiting->pod.gated)
            continue;
        held_back |= !take_out(cluster, waiting);
        struct facts facts;
        if (!waiting_facts(account, &arena, &facts))
            continue;
        preemptible &= pod_is_preemptible(cluster, account->tenant, &facts);
        if (!first || waiting->job.serial < first->job.serial)
            first = waiting;
    }
    struct tally price = {0};
    bool ok = true;
    if (first && !held_back) {
        struct gang_start start = waiting_gang_start(cluster, first->account, &arena);
        struct gang_room room = room_parse(start.room, &arena);
        ok = room_price(&cluster->pricing, &room, &price) &&
             put_job(cluster, first, &price, start.pods, true, preemptible);
        int64_t doubted_ms = size_is_doubted_at(cluster, gang);
        if (first->pod.at_most && doubted_ms > cluster->now.ms)
            cluster->next_resume_ms = min64(cluster->next_resume_ms, doubted_ms);
    }
    for (const struct account *account = gang->accounts; account; account = account->group_next)
        stop_keeping_if_out(waiting_of(account));
    ok &= !arena.failed;
    tally_free(&price);
    arena_free(&arena);
    return ok;
}

static void resume(struct cluster *cluster) {
    cluster->next_resume_ms = NEVER;
    while (cluster->waiting[ON_PAUSED])
        put_on(cluster, cluster->waiting[ON_PAUSED], ON_DUE);
    for (const struct gang *gang = cluster->gangs; gang; gang = gang->next)
        if (!gang->started && waiting_of(gang->accounts) && waiting_of(gang->accounts)->pod.at_most)
            waiting_mark(cluster, gang->accounts);
}

void waiting_begin(struct cluster *cluster) {
    queue_begin(cluster->queue, (struct queue_moment){cluster->now.unix_ms, cluster->revision,
                                                      counters_find(&cluster->pricing.counters, KEY_TOTAL_NAME),
                                                      cluster->preemptible > 0, &cluster->pricing});
}

bool waiting_reclaim(struct cluster *cluster, queue_evict *evict, void *context) {
    bool ok = running_awaits_claims(cluster) || queue_reclaim(cluster->queue, evict, context);
    waiting_begin(cluster);
    return ok;
}

/* Kept room is worked out anew only once a second, since that looks at every namespace that waits; and when a limit
 * changes, since a new one has none kept. */
int64_t waiting_step(struct cluster *cluster) {
    struct instant now = cluster->now;
    if (now.ms >= cluster->next_resume_ms)
        resume(cluster);
    if (cluster->waiting[ON_DUE] &&
        (cluster_add_counter(cluster, KEY_TOTAL_NAME, true) == NO_COUNTER || !accounts_recount(cluster)))
        return now.ms + RETRY_SHORTAGE_MS;
    for (int done = 0; cluster->waiting[ON_DUE]; done++) {
        struct waiting_pod *waiting = cluster->waiting[ON_DUE];
        const struct gang *gang = waiting->account->gang;
        if (done == PODS_PER_TURN)
            return now.ms;
        cluster->changes++;
        if (!(!waiting->pod.gated ? put_unschedulable(cluster, waiting)
              : !gang             ? put_pod(cluster, waiting, take_out(cluster, waiting), &(struct tally){0})
              : gang->started     ? put_members(cluster, gang)
                                  : put_gang(cluster, gang))) {
            put_on(cluster, waiting, ON_DUE);
            return now.ms + RETRY_SHORTAGE_MS;
        }
    }
    waiting_begin(cluster);
    if (!queue_length(cluster->queue) && !queue_may_reclaim(cluster->queue))
        return cluster->next_resume_ms;
    if (now.ms >= cluster->keep_at_ms || cluster->kept_revision != cluster->revision || !cluster->may_lag) {
        cluster->kept_revision = cluster->revision;
        queue_keep_room(cluster->queue);
        cluster->keep_at_ms = now.ms + KEEP_EVERY_MS;
        cluster->changes++;
    }
    if (cluster->reclaimed_changes != cluster_changes(cluster) && waiting_reclaim(cluster, NULL, NULL))
        cluster->reclaimed_changes = cluster_changes(cluster);
    return min64(cluster->next_resume_ms, cluster->keep_at_ms);
}

bool waiting_is_current(const struct cluster *cluster) {
    return !cluster->waiting[ON_DUE];
}

struct waiting_pod *waiting_take_untold(struct cluster *cluster, int64_t *wake) {
    for (struct waiting_pod *waiting; (waiting = cluster->waiting[ON_UNTOLD]);) {
        if (cluster->now.ms < waiting->release.seen_ms + TELL_AFTER_MS) {
            *wake = min64(*wake, waiting->release.seen_ms + TELL_AFTER_MS);
            return NULL;
        }
        put_on(cluster, waiting, ON_NO_LIST);
        waiting->release.told = waiting->job.batch != NULL;
        if (waiting->release.told)
            return waiting;
    }
    return NULL;
}
