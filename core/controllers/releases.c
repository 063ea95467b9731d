#include "controllers/releases.h"

#include "base/log.h"
#include "budget/guarantees.h"
#include "cluster/gangs.h"
#include "cluster/pods.h"
#include "cluster/queued.h"
#include "controllers/private.h"
#include "explain/waiting.h"

/* Few enough that each is written long before its hold is fenced. */
enum { MAX_UNDER_WAY = 128, DEADLINE_MS = 9 * SECOND_MS };

/* In a burst, more start only when this few are left, so that many share a write of the ledger. */
enum { REFILL_AT = MAX_UNDER_WAY / 4 };

/* A pod that changes under every attempt, or that another webhook will not let go, must not keep the ledger busy. */
enum { QUICK_ATTEMPTS = 3, FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 30 * SECOND_MS, FORGET_AFTER_MS = MINUTE_MS };

/* So that the scheduler gives nodes to the job that they were cleared for. */
enum { HEAD_START_MS = 500 };

/* One pod on its way through the ledger. The cache moves on meanwhile, so it knows its pod only by its hold. */
struct pod_release {
    struct queued queued;
    struct hold *hold;
    struct charges charges; /* Its job's, with no tallies, and with `user`. */
    struct user_name user;
    int64_t gang_pods;    /* 0 unless it starts a gang. */
    struct tally planned; /* The job's price, for its first pod. */
    struct pod_release *prev, *next;
};

struct releases *releases_new(struct cluster *cluster, struct explainer *explainer) {
    struct releases *releases = calloc(1, sizeof *releases);
    if (releases)
        *releases = (struct releases){cluster, .explainer = explainer};
    return releases;
}

uint64_t releases_evictions(const struct releases *releases) {
    return releases->evicted;
}

uint64_t releases_count(const struct releases *releases) {
    return releases->released;
}

static struct account *find_pod(const struct releases *releases, const struct hold *hold) {
    const struct hold_subject *subject = &hold->subject;
    struct account *pod = accounts_find(tenants_find(releases->cluster, subject->namespace), KIND_POD, subject->name);
    return waiting_of(pod) && str_eq(pod->object->uid, subject->uid) ? pod : NULL;
}

/* A deletion raises no floor, so the members whose room it takes may be gone, and that room given away. */
static bool awaits_cover(struct cluster *cluster, const struct account *pod) {
    struct gang *gang = pod->gang;
    return gang && cluster_may_lag(cluster) && budget_is_over(&pod->tenant->branch, gang->user, &gang->room) &&
           !cover_is_confirmed(cluster, &gang->cover, gang->accounts, gang_shares_charge);
}

/* A member that its gang has room for starts whatever has changed since. */
static bool is_allowed(struct releases *releases, const struct pod_release *release, struct account *pod,
                       const struct tally *raise, const struct tally *user_raise) {
    struct cluster *cluster = releases->cluster;
    struct charges charges = release->charges;
    charges.add = *raise;
    charges.user_add = user_raise;
    struct decision decision = tenant_decide(cluster, &pod->tenant->branch, charges);
    bool starts_gang = release->gang_pods && !(pod->gang && pod->gang->started) && tenant_waits(cluster, pod->tenant);
    return (!charge_raises_use(raise) && !charge_raises_use(user_raise)) ||
           (!decision_refusal(&decision) && (!starts_gang || gangs_allow(cluster, raise, release->gang_pods)));
}

static bool would_take_held_units(struct releases *releases, const struct account *pod) {
    struct buf text = {0};
    bool held = cluster_settings(releases->cluster)->enforcement == ENFORCE_DENY &&
                explain_only_on_held(releases->explainer, pod, &text);
    if (held)
        releases_tell(releases, pod, "HeldByClaims", buf_text(&text));
    buf_free(&text);
    return held;
}

/* By another leader. Either patch could win, and a pod counts for the room of only one hold. */
static bool is_being_released(const struct account *pod) {
    for (const struct hold *hold = pod->holds; hold; hold = hold->sibling)
        if (hold->fenced && hold->subject.base == pod->object->rv)
            return true;
    return false;
}

static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    struct releases *releases = caller;
    const struct pod_release *release = CONTAINER_OF(queued, struct pod_release, queued);
    struct account *pod = find_pod(releases, release->hold);
    if (!pod || pod->object->rv != release->hold->subject.base || is_being_released(pod))
        return JUDGED_NO;
    if (!explain_knows_use(releases->explainer, pod->tenant))
        return queued_wait(cause, "the tenant's use is not known yet");
    struct tally raise = {0}, user_raise = {0};
    const char *user = release->charges.user;
    bool priced = accounts_raise(releases->cluster, pod->tenant, release->hold, NULL, &raise) &&
                  (!user || accounts_raise(releases->cluster, pod->tenant, release->hold, user, &user_raise));
    bool allowed =
        priced && is_allowed(releases, release, pod, &raise, &user_raise) && !would_take_held_units(releases, pod);
    tally_free(&raise);
    tally_free(&user_raise);
    if (!priced)
        return queued_wait(cause, "out of memory");
    if (allowed && awaits_cover(releases->cluster, pod))
        return queued_wait(cause, "use is over a limit, and the members of its gang are being read");
    return allowed ? JUDGED_FIT : JUDGED_NO;
}

static void on_patched(void *caller, const struct call_request *request, const struct call_result *result) {
    struct releases *releases = caller;
    releases->under_way--;
    releases->seen_changes = 0;
    releases->released += result->status / 100 == 2;
    if (result->status / 100 == 2 || result->status == 404 || result->status == 409 ||
        !client_is_connected(releases->cluster))
        return;
    log_warn("a pod could not be released", "namespace", request->namespace, "name", request->name, "error",
             result->error);
    const struct account *pod =
        accounts_find(tenants_find(releases->cluster, request->namespace), KIND_POD, request->name);
    if (waiting_of(pod) && result->status / 100 == 4)
        releases_tell(releases, pod, "ReleaseRefused", result->error);
}

static bool lift_gate(struct releases *releases, const struct hold *hold) {
    const struct hold_subject *subject = &hold->subject;
    struct arena arena = {0};
    struct facts facts = {0};
    struct buf body = {.failed = !facts_parse(hold->facts, &arena, &facts, NULL)};
    const struct account *pod = find_pod(releases, hold);
    gate_put_patch(&body, subject->base, &facts, true, pod ? pods_deadline_due(releases->cluster, pod) : 0);
    log_info("released", "namespace", subject->namespace, "name", subject->name, "gang", facts.gang);
    arena_free(&arena);
    return client_send(releases->cluster,
                       &(struct call_request){"PATCH", KIND_POD, .namespace = subject->namespace, .name = subject->name,
                                              .content_type = MERGE_PATCH, .body = &body, .done = on_patched,
                                              .caller = releases, .in_bulk = true});
}

static void end_attempt(struct cluster *cluster, struct account *pod) {
    struct release_state *state = &waiting_of(pod)->release;
    int64_t now_ms = cluster_now(cluster).ms;
    state->attempts = now_ms - state->attempt_ms > FORGET_AFTER_MS ? 1 : state->attempts + 1;
    state->attempt_ms = now_ms;
    state->under_way = false;
    if (state->attempts >= QUICK_ATTEMPTS)
        state->busy_until_ms =
            now_ms + min64(LONGEST_PAUSE_MS, (int64_t)FIRST_PAUSE_MS << min64(state->attempts - QUICK_ATTEMPTS, 16));
    waiting_mark(cluster, pod);
}

static void free_release(struct pod_release *release) {
    tally_free(&release->planned);
    free(release->hold);
    free(release);
}

static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    (void)cause;
    struct releases *releases = caller;
    struct pod_release *release = CONTAINER_OF(queued, struct pod_release, queued);
    struct account *pod = find_pod(releases, release->hold);
    if (answer != ANSWER_YES || !lift_gate(releases, release->hold))
        releases->under_way--;
    if (pod)
        end_attempt(releases->cluster, pod);
    releases->seen_changes = 0;
    DL_DELETE(releases->unanswered, release);
    free_release(release);
}

/* `price` is NULL for the pods that start beside the job's own. */
static void start_pod(struct releases *releases, struct account *pod, const struct job *job, const char *room,
                      const struct tally *price) {
    struct cluster *cluster = releases->cluster;
    struct arena arena = {0};
    struct facts facts = {0};
    struct error err;
    bool no_memory = true;
    struct pod_release *release = calloc(1, sizeof *release);
    if (release && waiting_facts(pod, &arena, &facts) && (!price || tally_merge(&release->planned, price, 1))) {
        facts.room = room;
        struct hold_subject subject = {kind_info[KIND_POD].resource, pod->tenant->name, account_name(pod),
                                       pod->object->uid, pod->object->rv};
        release->hold = hold_new(ledger_next_id(cluster_ledger(cluster)).text, &subject, &facts, &no_memory, &err);
    }
    arena_free(&arena);
    if (!release || !release->hold) {
        if (!no_memory)
            releases_tell(releases, pod, "Uncountable", err.text);
        if (release)
            free_release(release);
        end_attempt(cluster, pod);
        return;
    }
    release->queued = (struct queued){
        {&release->hold, 1, .deadline_ms = cluster_now(cluster).ms + DEADLINE_MS}, releases, judge, answer};
    release->charges = job_charges(cluster_queue(cluster), job);
    release->charges.add = (struct tally){0};
    release->user = facts_user(release->hold->facts);
    release->charges.user = *release->user.text ? release->user.text : NULL;
    release->gang_pods = job->gang ? job->pods : 0;
    waiting_of(pod)->release.under_way = true;
    releases->under_way++;
    DL_APPEND(releases->unanswered, release);
    queued_submit(cluster, &release->queued);
}

/* A gang's members that find no place now follow once it has started. False when out of memory. */
static bool start_job(struct releases *releases, struct job *job) {
    struct queue *queue = cluster_queue(releases->cluster);
    struct account *first = waiting_of_job(job)->account;
    struct arena arena = {0};
    struct gang_start start = {first->gang ? gang_room_text(first->gang, &arena) : NULL, .members = &first, 1};
    if (job->gang)
        start = waiting_gang_start(releases->cluster, first, &arena);
    bool ok = !arena.failed && start.count && queue_plan_for(queue, job_tenant(job), job->user, job_price(job));
    for (size_t i = 0; ok && i < start.count && releases->under_way < MAX_UNDER_WAY; i++)
        start_pod(releases, start.members[i], job, start.room, i ? NULL : job_price(job));
    struct eviction_state *state = job_keeps_room(queue, job) ? evictions_state(first->object) : NULL;
    if (state)
        state->had_kept_room = true;
    if (job->cleared_nodes)
        releases->head_start_until_ms = cluster_now(releases->cluster).ms + HEAD_START_MS;
    if (ok)
        queue_remove(queue, job);
    arena_free(&arena);
    return ok;
}

/* Another leader may have got there first. To count the job twice would evict others in vain. */
static bool is_charged(const struct pod_release *release, const struct account *pod) {
    return !waiting_of(pod)->pod.gated || is_being_released(pod) ||
           (release->gang_pods && pod->gang && pod->gang->started);
}

static bool plan_unanswered(struct releases *releases) {
    waiting_begin(releases->cluster);
    for (const struct pod_release *release = releases->unanswered; release; release = release->next) {
        struct account *pod = find_pod(releases, release->hold);
        if (pod && !is_charged(release, pod) &&
            !queue_plan_for(cluster_queue(releases->cluster), &pod->tenant->branch, release->charges.user,
                            &release->planned))
            return false;
    }
    return true;
}

/* Evicting a gang takes its waiting pods out of the queue, which must happen before any starts. */
static bool start_jobs(struct releases *releases, bool *submitted) {
    struct cluster *cluster = releases->cluster;
    struct queue *queue = cluster_queue(cluster);
    if (queue_may_reclaim(queue) &&
        !(plan_unanswered(releases) && waiting_reclaim(cluster, evictions_make_way, releases)))
        return false;
    if (!waiting_is_current(cluster))
        return true;
    if (!plan_unanswered(releases))
        return false;
    for (struct job *job; releases->under_way < MAX_UNDER_WAY && (job = queue_next(queue)); *submitted = true) {
        if (releases->head_start_until_ms && !job->reclaiming_ms && job_price(job)->count)
            break;
        if (!start_job(releases, job))
            return false;
    }
    return true;
}

int64_t releases_step(struct releases *releases, bool *submitted) {
    struct cluster *cluster = releases->cluster;
    int64_t now_ms = cluster_now(cluster).ms, wake = waiting_step(cluster);
    /* Limits that are about to change would give the wrong order. */
    if (!waiting_is_current(cluster) || tenants_due(cluster, DUE_LIMITS))
        return wake;
    if (releases->head_start_until_ms && now_ms >= releases->head_start_until_ms)
        releases->head_start_until_ms = releases->seen_changes = 0;
    if (releases->seen_changes != cluster_changes(cluster) && releases->under_way <= REFILL_AT &&
        (queue_length(cluster_queue(cluster)) || queue_may_reclaim(cluster_queue(cluster)))) {
        if (!start_jobs(releases, submitted))
            return now_ms + RETRY_SHORTAGE_MS;
        releases->seen_changes = cluster_changes(cluster);
    }
    wake = releases->head_start_until_ms ? min64(wake, releases->head_start_until_ms) : wake;
    return min64(waiting_is_current(cluster) ? wake : now_ms, releases_tend(releases));
}
