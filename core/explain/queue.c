#include "explain/queue.h"

#include "base/index.h"
#include "cluster/gangs.h"
#include "explain/private.h"
#include "explain/sorting.h"
#include "model/key.h"

struct listing {
    struct explainer *explainer;
    const char *namespace;
    struct arena *arena;
    struct index roots, gangs; /* Of struct count, and of the gangs that wait whole. */
    struct forecast forecast;
    struct waiting_job *jobs;
    size_t count;
};

struct count {
    struct index_key key;
    int64_t jobs;
};

static const char *root_of(struct branch *tenant) {
    const char *name = NULL;
    TREE_EACH_UP (at, tenant)
        name = at->name;
    return name;
}

/* A class says more than a resource name, and that more than the total. */
static void name_request(const struct pricing *pricing, const struct tally *price, struct waiting_job *job) {
    int best = -1;
    for (uint32_t i = 0; i < price->count; i++) {
        const char *key = counters_name(&pricing->counters, price->items[i].counter);
        int rank = classes_find(pricing->classes, key) ? 2 : strchr(key, '/') != NULL;
        if (price->items[i].share != SHARE_ALL || rank <= best)
            continue;
        best = rank;
        job->key = key;
        job->requested = price->items[i].milli;
    }
}

static struct waiting_job job_of_pod(const struct listing *listing, const struct account *pod) {
    int64_t waited_ms = cluster_now(listing->explainer->cluster).unix_ms - waiting_of(pod)->job.since_ms;
    return (struct waiting_job){pod->tenant->name,
                                account_name(pod),
                                root_of(&pod->tenant->branch),
                                pod,
                                .pods = 1,
                                .waited_s = max64(0, waited_ms) / SECOND_MS};
}

static void append(struct listing *listing, struct waiting_job job) {
    size_t index = listing->count;
    ARENA_APPEND(listing->arena, listing->jobs, listing->count, 0);
    if (listing->count > index)
        listing->jobs[index] = job;
}

static void append_queued(struct listing *listing, const struct job *job, struct waiting_job row) {
    const struct account *pod = row.pod;
    struct objection cause = explain_wait_cause(listing->explainer, job);
    row.name = job->gang ? pod->gang->name : row.name;
    row.job = job;
    row.pods = job->pods;
    row.reason = cause.reason;
    row.key = cause.bound ? cause.bound->key : NULL;
    row.requested = cause.bound ? tally_get(job_price(job), cause.bound->counter, SHARE_ALL) : 0;
    if (!row.requested)
        name_request(listing->explainer->pricing, job_price(job), &row);
    append(listing, row);
}

static void add_queued(void *context, const struct job *job) {
    struct listing *listing = context;
    const struct account *pod = waiting_of_job(job)->account;
    struct waiting_job row = job_of_pod(listing, pod);
    struct count *count = index_get(&listing->roots, NULL, row.root, sizeof *count);
    listing->arena->failed |= !count || (job->gang && !index_get(&listing->gangs, pod->gang, "", sizeof *count));
    row.position = count ? ++count->jobs : 0;
    row.starts_by_ms = queue_forecast(cluster_queue(listing->explainer->cluster), &listing->forecast, job);
    if (listing->namespace && !str_eq(listing->namespace, row.namespace))
        return;
    append_queued(listing, job, row);
}

static bool is_unqueued(const struct listing *listing, const struct account *pod) {
    const struct waiting_pod *waiting = waiting_of(pod);
    return waiting && !waiting->job.batch && (waiting->pod.ready || waiting->pod.other_gate) &&
           !(pod->gang && index_find(&listing->gangs, pod->gang, ""));
}

static void add_unqueued(struct listing *listing, const struct account *pod) {
    const struct waiting_pod *waiting = waiting_of(pod);
    if (!is_unqueued(listing, pod))
        return;
    struct cluster *cluster = listing->explainer->cluster;
    struct waiting_job row = job_of_pod(listing, pod);
    struct tally price = {0};
    bool ok = accounts_price(cluster, pod->object->facts, &price);
    for (size_t i = 0; ok && i < waiting->pod.claim_count; i++) {
        const struct account *template =
            accounts_find(pod->tenant, KIND_CLAIM_TEMPLATE, waiting->pod.claims[i].template);
        ok = !template || accounts_price(cluster, template->object->facts, &price);
    }
    listing->arena->failed |= !ok;
    name_request(listing->explainer->pricing, &price, &row);
    tally_free(&price);
    row.reason = waiting->pod.other_gate    ? REASON_OTHER_GATE
                 : waiting->pod.claim_count ? REASON_CLAIMS
                                            : REASON_ITS_TURN;
    append(listing, row);
}

static int by_place(const void *first, const void *second) {
    const struct waiting_job *a = first, *b = second;
    int order = !a->position - !b->position;
    order = order ? order : strcmp(a->root, b->root);
    order = order ? order : (a->position > b->position) - (a->position < b->position);
    order = order ? order : strcmp(a->namespace, b->namespace);
    return order ? order : strcmp(a->name, b->name);
}

struct waiting_job *waiting_jobs(struct explainer *explainer, const char *namespace, struct arena *arena,
                                 size_t *count) {
    struct listing listing = {explainer, namespace, .arena = arena};
    arena->failed |= !queue_each_in_order(cluster_queue(explainer->cluster), add_queued, &listing);
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next)
        if (!namespace || str_eq(namespace, tenant->name))
            for (const struct account *account = tenant->accounts; account; account = account->hh.next)
                add_unqueued(&listing, account);
    sort(listing.jobs, listing.count, sizeof *listing.jobs, by_place);
    forecast_free(&listing.forecast);
    index_free(&listing.roots);
    index_free(&listing.gangs);
    *count = listing.count;
    return listing.jobs;
}

/* The order of n jobs takes up to n * n steps. */
enum { MAX_ORDERED = 200 };

struct numbering {
    struct index *jobs, roots; /* Of struct count. */
    bool failed;
};

static void number_job(void *context, const struct job *job) {
    struct numbering *numbering = context;
    struct count *root = index_get(&numbering->roots, NULL, root_of(job_tenant(job)), sizeof *root);
    struct count *own = index_get(numbering->jobs, job, "", sizeof *own);
    if (root && own)
        own->jobs = ++root->jobs;
    else
        numbering->failed = true;
}

static int64_t position_of(struct listing *listing, struct positions *positions, const struct job *job) {
    const struct queue *queue = cluster_queue(listing->explainer->cluster);
    if (!positions->known && queue_length(queue) <= MAX_ORDERED && !listing->arena->failed) {
        struct numbering numbering = {.jobs = &positions->jobs};
        positions->known = queue_each_in_order(queue, number_job, &numbering) && !numbering.failed;
        listing->arena->failed |= !positions->known;
        index_free(&numbering.roots);
    }
    const struct count *position = index_find(&positions->jobs, job, "");
    return position ? position->jobs : 0;
}

struct placed_job {
    const struct job *job;
    int64_t position;
};

static bool goes_before(struct placed_job a, struct placed_job b) {
    return a.position != b.position ? a.position < b.position : job_precedes(a.job, b.job);
}

struct waiting_job *waiting_jobs_first(struct explainer *explainer, const struct tenant *tenant,
                                       struct positions *positions, size_t most, struct arena *arena, size_t *count,
                                       size_t *more) {
    struct listing listing = {explainer, tenant->name, .arena = arena};
    struct placed_job *first = ARENA_NEW(arena, struct placed_job, most + 1);
    size_t all = 0;
    for (const struct account *pod = first ? tenant->accounts : NULL; pod; pod = pod->hh.next) {
        const struct job *job = waiting_of(pod) ? &waiting_of(pod)->job : NULL;
        if (!job || !job->batch || job->unschedulable)
            continue;
        arena->failed |= job->gang && !index_get(&listing.gangs, pod->gang, "", sizeof(struct count));
        struct placed_job placed = {job, position_of(&listing, positions, job)};
        size_t at = all < most ? all : most;
        for (all++; at && goes_before(placed, first[at - 1]); at--)
            first[at] = first[at - 1];
        first[at] = placed;
    }
    for (size_t i = 0; i < all && i < most; i++) {
        struct waiting_job row = job_of_pod(&listing, waiting_of_job(first[i].job)->account);
        row.position = first[i].position;
        append_queued(&listing, first[i].job, row);
    }
    for (const struct account *pod = tenant->accounts; pod; pod = pod->hh.next)
        if (is_unqueued(&listing, pod) && all++ < most)
            add_unqueued(&listing, pod);
    index_free(&listing.gangs);
    *count = listing.count;
    *more = all - listing.count;
    return listing.jobs;
}

const struct waiting_job *waiting_job_of(struct explainer *explainer, const char *namespace, const char *pod,
                                         struct arena *arena) {
    const struct account *account = accounts_find(tenants_find(explainer->cluster, namespace), KIND_POD, pod);
    size_t count = 0;
    const struct waiting_job *jobs = waiting_of(account) && waiting_of(account)->pod.gated
                                         ? waiting_jobs(explainer, namespace, arena, &count)
                                         : NULL;
    for (size_t i = 0; i < count; i++)
        if (jobs[i].pod == account || (jobs[i].job && jobs[i].job->gang && jobs[i].pod->gang == account->gang))
            return &jobs[i];
    return NULL;
}

const char *waiting_job_message(struct explainer *explainer, const struct waiting_job *job, struct arena *arena) {
    struct buf text = {0};
    struct asked asked = {KIND_POD, job->namespace, job->name, .tenant = job->pod->tenant};
    if (job->job)
        explain_job(explainer, job->job, &text);
    else
        explain_wait(explainer, &asked, &(struct objection){.reason = job->reason}, NULL, 1, &text);
    arena->failed |= text.failed;
    const char *message = arena_strdup(arena, buf_text(&text));
    buf_free(&text);
    return str_or(message, "");
}
