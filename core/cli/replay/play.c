/* play.c: the clock, and the queue's owner. Time jumps to the next moment at which an answer can change. */
#include "budget/guarantees.h"
#include "cli/replay/private.h"
#include "model/key.h"
#include "policy/rules.h"

static struct live *live_of(const struct job *job) {
    return CONTAINER_OF((struct job *)job, struct live, job);
}

/* As gangs_allow, on the nodes of the replay. */
static bool may_start(void *context, const struct job *job) {
    const struct play *play = context;
    const struct cost *cost = live_of(job)->cost;
    return !job->gang || !play->pending_gangs || !cost->slots ||
           slots_have_room(cost->slots, job->pods, cost->each, false);
}

static void each_running(void *context, struct branch *tenant, int64_t since_ms, struct arena *arena,
                         void (*each)(void *of_queue, const struct running_job *job), void *of_queue) {
    (void)arena;
    const struct play *play = context;
    const struct namespace *namespace = index_find(&play->index, tenant, "");
    if (!namespace || !namespace->charged || budget_firmest(play->budgets, tenant).enforcement != ENFORCE_DENY)
        return;
    struct live *live = namespace->charged;
    do {
        live = live->prev;
        int64_t started_ms = live->state == LIVE_RUNNING ? live->started_ms : play->now_ms;
        if (started_ms < since_ms && !play->pending)
            return;
        if (charge_is_preemptible(&live->charge))
            each(of_queue,
                 &(struct running_job){live, tenant, &live->charge, live->job.pod_priority, started_ms,
                                       .had_kept_room = live->had_kept_room, .pending = live->state == LIVE_PENDING,
                                       .pods = live->pods, .pod_count = live->pods ? (size_t)live->job.pods : 0});
    } while (live != namespace->charged);
}

static void each_end(void *context, const struct branch *tenant,
                     void (*each)(void *of_queue, int64_t ends_ms, const struct tally *charge), void *of_queue) {
    const struct play *play = context;
    const struct namespace *namespace = index_find(&play->index, tenant, "");
    for (const struct live *live = namespace && play->has_time_limits ? namespace->charged : NULL; live;
         live = live->next)
        if (live->job.runtime_ms)
            each(of_queue, (live->state == LIVE_RUNNING ? live->started_ms : play->now_ms) + live->job.runtime_ms,
                 &live->charge);
}

static struct job_nodes nodes_for(void *context, const struct job *job, struct arena *arena) {
    (void)context;
    const struct cost *cost = live_of(job)->cost;
    return cost->slots ? slots_for_queue(cost->slots, cost->each, arena) : (struct job_nodes){.counter = NO_COUNTER};
}

static void note_victims(void *context, const struct job *job, const struct running_job *victims, size_t count) {
    (void)job;
    struct play *play = context;
    for (size_t i = 0; i < count; i++)
        play->victims[play->victim_count++] = victims[i].job;
}

static void begin(struct play *play) {
    const struct pricing *pricing = cluster_pricing(play->cluster);
    queue_begin(play->queue, (struct queue_moment){max64(1, play->now_ms), cluster_revision(play->cluster),
                                                   counters_find(&pricing->counters, KEY_TOTAL_NAME),
                                                   play->preemptible > 0, pricing});
}

/* What the leader does, until nothing is left to do. Returns when the next job starves. */
static int64_t lead(struct play *play) {
    int64_t starves_ms = NEVER;
    for (bool changed = true; changed && !play->failed;) {
        lives_place(play);
        begin(play);
        starves_ms = queue_keep_room(play->queue);
        play->victim_count = 0;
        play->failed |= !queue_reclaim(play->queue, note_victims, play);
        for (size_t i = 0; i < play->victim_count; i++)
            live_evict(play, play->victims[i]);
        begin(play);
        changed = play->victim_count > 0;
        for (struct job *job; !play->victim_count && !play->failed && (job = queue_next(play->queue)); changed = true) {
            live_of(job)->had_kept_room = job_keeps_room(play->queue, job);
            live_release(play, live_of(job));
        }
    }
    return starves_ms;
}

static bool check_faults(const struct play *play, struct error *err) {
    for (size_t i = 0; i < play->trace->tenant_count; i++) {
        const struct branch *faulty = budget_faulty(&play->namespaces[i]->tenant->branch);
        if (faulty)
            return error_set(err, "at %s, the limits of tenant %s cannot be worked out: %s",
                             timestamp_format(play->now_ms).text, faulty->name, budget_own_fault(faulty));
    }
    return true;
}

static bool limits_vary(const struct play *play) {
    return policy_has_budgets(policies_running(play->policies));
}

/* When a grant, or a period between two dates, next starts or ends. No tenant may be due. */
static int64_t next_change_of_limits(const struct play *play) {
    int64_t next_ms = rules_follow_grants(play->policies);
    for (const struct tenant *tenant = cluster_tenants(play->cluster); tenant; tenant = tenant->hh.next) {
        struct periods periods = branch_periods(&tenant->branch);
        for (size_t i = 0; i < periods.count; i++) {
            struct span_of_days span = budgets_period(play->budgets, periods.items[i]);
            int64_t edge_ms = (play->now_ms < span.from * SECOND_MS ? span.from : span.until) * SECOND_MS;
            if (period_has_dates(periods.items[i]) && edge_ms > play->now_ms)
                next_ms = min64(next_ms, edge_ms);
        }
    }
    return next_ms;
}

/* The operator asks once a minute. This does too, in the minutes in which the answer can matter. */
static bool ask_policy(struct play *play, struct error *err) {
    bool shares_matter = queue_length(play->queue) > 1 && policy_has_queue(policies_running(play->policies));
    if (play->now_ms < play->limits_change_ms &&
        (play->minute == play->now_ms / MINUTE_MS || !(limits_vary(play) || shares_matter)))
        return true;
    play->minute = play->now_ms / MINUTE_MS;
    uint64_t revision = cluster_revision(play->cluster);
    rules_follow_grants(play->policies);
    tenants_mark_all(play->cluster, DUE_LIMITS);
    while (rules_work(play->policies)) {
    }
    play->limits_change_ms = next_change_of_limits(play);
    if (revision == cluster_revision(play->cluster))
        return true;
    cluster_doubt_sums(play->cluster);
    play->failed |= !accounts_recount(play->cluster);
    lives_charge_anew(play);
    return check_faults(play, err);
}

static int64_t next_to_come_of_age(const struct play *play) {
    int64_t age_ms = cluster_settings(play->cluster)->min_runtime_ms, next_ms = NEVER;
    for (size_t i = 1; age_ms && i <= play->heap_count; i++)
        if (play->heap[i]->started_ms + age_ms > play->now_ms)
            next_ms = min64(next_ms, play->heap[i]->started_ms + age_ms);
    return next_ms;
}

/* When time alone may next let a waiting job start. */
static int64_t next_chance(const struct play *play, int64_t starves_ms) {
    if (!queue_length(play->queue) && !play->pending)
        return NEVER;
    int64_t next_ms = limits_vary(play) ? (play->now_ms / MINUTE_MS + 1) * MINUTE_MS
                                        : budgets_period(play->budgets, PERIOD_DAY).until * SECOND_MS;
    return min64(min64(next_ms, starves_ms), next_to_come_of_age(play));
}

static int64_t next_event(const struct play *play) {
    return min64(play->heap_count ? play->heap[1]->due_ms : NEVER,
                 play->arrived < play->trace->count ? play->trace->jobs[play->arrived].submit_ms : NEVER);
}

static bool run(struct play *play, struct error *err) {
    const struct trace *trace = play->trace;
    for (int64_t next_ms = next_event(play); next_ms != NEVER && !play->failed;) {
        play->now_ms = next_ms;
        cluster_set_time(play->cluster, (struct instant){1 + next_ms - trace->jobs[0].submit_ms, next_ms});
        hours_turn_day(play);
        if (!ask_policy(play, err))
            return false;
        while (play->heap_count && play->heap[1]->due_ms <= play->now_ms)
            live_fall_due(play, play->heap[1]);
        hours_evict(play);
        lives_place(play);
        while (!play->failed && play->arrived < trace->count && trace->jobs[play->arrived].submit_ms <= play->now_ms)
            live_arrive(play);
        if (!ask_policy(play, err))
            return false;
        bool goes_on = play->now_ms <= play->horizon_ms || play->arrived < trace->count;
        next_ms = goes_on ? next_chance(play, lead(play)) : NEVER;
        next_ms = min64(next_ms, hours_evict(play));
        next_ms = min64(next_ms, next_event(play));
        next_ms = next_ms == NEVER ? NEVER : min64(next_ms, play->limits_change_ms);
        play->options.progress(play->options.context, play->over);
    }
    return !play->failed || error_no_memory(err);
}

static void clean_up(struct play *play) {
    while (play->all)
        live_end(play, play->all, FATE_WAITING);
    for (size_t i = 0; play->namespaces && i < play->trace->tenant_count && play->namespaces[i]; i++) {
        budgets_withdraw(play->budgets, play->namespaces[i]->postings);
        tally_free(&play->namespaces[i]->hours);
    }
    for (size_t i = 0; play->costs && i < play->trace->shape_count; i++)
        tally_free(&play->costs[i].on_node);
    queue_free(play->queue);
    index_free(&play->scheduler.index);
    index_free(&play->index);
}

bool play_trace(const struct trace *trace, struct offline *cluster, struct play_options options,
                struct history *history, struct error *err) {
    struct engine *engine = offline_engine(cluster);
    struct play play = {
        trace, options, history, engine_cluster(engine), engine_policies(engine), .now_ms = trace->jobs[0].submit_ms};
    const struct settings *settings = cluster_settings(play.cluster);
    struct arena *arena = &play.index.arena;
    play.minute = -1;
    play.scheduler.cluster = play.cluster;
    play.budgets = cluster_budgets(play.cluster);
    play.queue = queue_new(play.budgets, (struct queue_owner){&play, may_start, each_running, nodes_for, each_end},
                           settings->queue_starve_after_ms, settings->min_runtime_ms);
    play.namespaces = ARENA_NEW(arena, struct namespace *, trace->tenant_count);
    play.costs = ARENA_NEW(arena, struct cost, trace->shape_count);
    play.heap = ARENA_NEW(arena, struct live *, trace->count + 1);
    play.victims = ARENA_NEW(arena, struct live *, trace->count);
    history->jobs = ARENA_NEW(&history->arena, struct played_job, trace->count);
    history->has_nodes = cluster_count(play.cluster, KIND_NODE) > 0;
    bool ok = play.queue && history->jobs && !arena->failed &&
                      cluster_add_counter(play.cluster, KEY_TOTAL_NAME, false) != NO_COUNTER
                  ? costs_make(&play, cluster, err) && check_faults(&play, err) && run(&play, err)
                  : error_no_memory(err);
    clean_up(&play);
    return ok;
}
