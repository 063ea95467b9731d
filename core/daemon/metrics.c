#include "daemon/metrics.h"

#include <inttypes.h>

#include "cluster/waiting.h"
#include "daemon/exposition.h"
#include "dra/dra.h"
#include "explain/report.h"
#include "metering/metering.h"

static void single(struct page *page, const char *name, const char *type, const char *help, uint64_t count) {
    page_family(page, name, type, help);
    COUNT(page, count, NULL);
}

static void write_reviews(struct page *page, const struct decisions *decisions) {
    page_family(page, "reviews_total", "counter", "Admission reviews answered.");
    for (size_t route = 0; routes[route].path; route++)
        for (enum result result = 0; result < RESULT_COUNT; result++)
            COUNT(page, decisions->counts[route][result], "route", routes[route].path, "verdict", result_name(result));
    page_family(page, "review_duration_seconds", "histogram", "Time from a review's arrival to its answer.");
    for (size_t i = 0; i < DURATION_BUCKETS; i++)
        buf_printf(page->out, "bursar_%s_bucket{le=\"%g\"} %" PRIu64 "\n", page->name,
                   (double)duration_bounds_us[i] / 1e6, decisions->within[i]);
    buf_printf(page->out, "bursar_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", page->name, decisions->total);
    buf_printf(page->out, "bursar_%s_sum %.6f\n", page->name, (double)decisions->took_us / 1e6);
    buf_printf(page->out, "bursar_%s_count %" PRIu64 "\n", page->name, decisions->total);
}

static void write_ledger(struct page *page, struct ledger_state ledger) {
    single(page, "ledger_sealed", "gauge", "Whether the ledger is open for reviews.", ledger.sealed);
    single(page, "ledger_holds", "gauge", "Holds in the stored ledger.", ledger.holds);
    single(page, "ledger_queue", "gauge", "Reviews that wait for an answer.", ledger.queued);
    page_family(page, "ledger_writes_total", "counter", "Writes of the ledger by this replica.");
    COUNT(page, ledger.writes, "result", "stored");
    COUNT(page, ledger.conflicts, "result", "conflict");
    COUNT(page, ledger.failures, "result", "unknown");
}

static void write_caches(struct page *page, const struct replica *replica, const struct engine_stats *stats) {
    static const struct {
        const char *name, *type, *help;
    } families[] = {
        {"cache_live", "gauge", "Whether the kind is listed and watched."},
        {"cache_served", "gauge", "Whether the API server has the kind."},
        {"cache_objects", "gauge", "Objects of the kind that matter and are kept."},
        {"cache_lists_total", "counter", "Times that the kind was listed."},
        {"cache_failures_total", "counter", "Times that its list or watch failed."},
    };
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        page_family(page, families[i].name, families[i].type, families[i].help);
        for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
            const struct watch *watch = replica_watch(replica, kind);
            if (!watch)
                continue;
            uint64_t values[] = {watch_live(watch), watch_served(watch), stats->objects[kind],
                                 watch_counts(watch).lists, watch_counts(watch).failures};
            COUNT(page, values[i], "kind", kind_info[kind].resource);
        }
    }
}

static void each_limit(void *page, const struct limit_use *use) {
    AMOUNT(page, use->limit, "tenant", use->tenant, "key", use->key);
}

static void each_use(void *page, const struct limit_use *use) {
    AMOUNT(page, use->used, "tenant", use->tenant, "key", use->key);
}

static void each_waiting(void *page, const struct limit_use *use) {
    if (use->waiting)
        AMOUNT(page, use->waiting, "tenant", use->tenant, "key", use->key);
}

static void each_length(void *page, const struct branch *tenant, size_t jobs, int64_t since_ms) {
    (void)since_ms;
    COUNT(page, jobs, "tenant", tenant->name);
}

static void each_oldest(void *page, const struct branch *tenant, size_t jobs, int64_t since_ms) {
    (void)jobs;
    COUNT(page, (uint64_t)max64(0, since_ms) / SECOND_MS, "tenant", tenant->name);
}

static void write_queue(struct page *page, struct engine *engine) {
    page_family(page, "budget_waiting", "gauge",
                "What the pods in the queue ask of a limit, over the tenant's subtree.");
    explain_each_limit(engine_explainer(engine), each_waiting, page);
    page_family(page, "queue_jobs", "gauge", "Jobs in the queue, in the tenant's own namespace.");
    queue_each_line(cluster_queue(engine_cluster(engine)), each_length, page);
    page_family(page, "queue_oldest_job_timestamp_seconds", "gauge", "When the oldest of those jobs joined the queue.");
    queue_each_line(cluster_queue(engine_cluster(engine)), each_oldest, page);
}

static void each_guaranteed(void *page, const struct guarantee_use *use) {
    AMOUNT(page, use->guaranteed, "tenant", use->tenant, "key", use->key);
}

static void each_borrowed(void *page, const struct guarantee_use *use) {
    AMOUNT(page, use->borrowed, "tenant", use->tenant, "key", use->key);
}

static void each_lent(void *page, const struct guarantee_use *use) {
    AMOUNT(page, use->lent, "tenant", use->tenant, "key", use->key);
}

static void write_guarantees(struct page *page, struct engine *engine) {
    page_family(page, "budget_guaranteed", "gauge", "A tenant's guarantee, or its children's if they add up to more.");
    explain_each_guarantee(engine_explainer(engine), each_guaranteed, page);
    page_family(page, "budget_borrowed", "gauge", "Preemptible use of the tenant's subtree beyond its guarantee.");
    explain_each_guarantee(engine_explainer(engine), each_borrowed, page);
    page_family(page, "budget_lent", "gauge", "The part of the tenant's guarantee that others use.");
    explain_each_guarantee(engine_explainer(engine), each_lent, page);
}

static void each_hours_limit(void *page, const struct hours_use *use) {
    AMOUNT(page, use->limit, "tenant", use->tenant, "key", use->key, "period", period_name(use->period));
}

static void each_hours_use(void *page, const struct hours_use *use) {
    AMOUNT(page, use->used, "tenant", use->tenant, "key", use->key, "period", period_name(use->period));
}

static void each_free(void *page, const struct capacity *capacity) {
    AMOUNT(page, capacity->free, "class", capacity->class);
}

static void each_shortfall(void *page, const struct capacity *capacity) {
    AMOUNT(page, capacity->shortfall, "class", capacity->class);
}

struct finding_counts {
    struct finder finder;
    uint64_t counts[FINDING_COUNT];
};

static void count_finding(struct finder *finder, const struct finding *finding) {
    CONTAINER_OF(finder, struct finding_counts, finder)->counts[finding->reason]++;
}

static void write_cluster(struct page *page, struct engine *engine) {
    page_family(page, "budget_limit", "gauge", "A limit in force, after Lua.");
    explain_each_limit(engine_explainer(engine), each_limit, page);
    page_family(page, "budget_used", "gauge", "Use of a limit over the tenant's subtree, holds included.");
    explain_each_limit(engine_explainer(engine), each_use, page);
    write_queue(page, engine);
    write_guarantees(page, engine);
    page_family(page, "budget_hours_limit", "gauge", "A limit of GPU-hours in force, after Lua.");
    explain_each_hours(engine_explainer(engine), each_hours_limit, page);
    page_family(page, "budget_hours_used", "gauge", "GPU-hours of the tenant's subtree in the present period.");
    explain_each_hours(engine_explainer(engine), each_hours_use, page);
    page_family(page, "budget_spend_limit", "gauge", "A limit of money in force, after Lua.");
    explain_each_spend(engine_explainer(engine), each_hours_limit, page);
    page_family(page, "budget_spend_used", "gauge", "What the tenant's subtree has cost in the present period.");
    explain_each_spend(engine_explainer(engine), each_hours_use, page);
    single(page, "usage_lag_seconds", "gauge", "The age of the oldest use that is not stored yet.",
           (uint64_t)meters_lag_s(engine_meters(engine)));
    page_family(page, "class_free_units", "gauge", "Free units on the class's eligible nodes, or in its DRA pools.");
    explain_each_capacity(engine_explainer(engine), each_free, page);
    pools_each_capacity(engine_pools(engine), each_free, page);
    page_family(page, "class_short_units", "gauge", "Units in use beyond what the class's nodes advertise.");
    explain_each_capacity(engine_explainer(engine), each_shortfall, page);
    struct finding_counts found = {.finder = {.found = count_finding}};
    explain_each_finding(engine_explainer(engine), &found.finder);
    page_family(page, "findings", "gauge", "Things that limit less, or refuse more, than their author meant.");
    for (enum finding_reason reason = 0; reason < FINDING_COUNT; reason++)
        COUNT(page, found.counts[reason], "reason", finding_name(reason));
}

void metrics_write(const struct metrics_sources *sources, struct buf *out) {
    struct page *page = &(struct page){.out = out};
    struct engine *engine = replica_engine(sources->replica);
    struct engine_stats stats = engine_stats(engine);
    page_family(page, "build_info", "gauge", "The version that runs.");
    COUNT(page, 1, "version", BURSAR_VERSION);
    single(page, "ready", "gauge", "Whether this replica is ready.", sources->ready);
    single(page, "leader", "gauge", "Whether this replica writes statuses.", sources->leader);
    single(page, "certificate_expiry_timestamp_seconds", "gauge", "When the served certificate expires.",
           (uint64_t)sources->certificate_expiry_ms / SECOND_MS);
    page_family(page, "policy_info", "gauge", "The policy that this replica runs.");
    if (stats.policy_hash)
        COUNT(page, 1, "hash", stats.policy_hash);
    single(page, "policy_load_failures_total", "counter", "Policies that did not load.", stats.policy_load_failures);
    single(page, "policy_errors_total", "counter", "Calls of the policy that failed.", stats.policy_errors);
    single(page, "binder_tasks_total", "counter", "Times that the binder looked at a claim or a VMI.",
           stats.binder_tasks);
    single(page, "queue_releases_total", "counter", "Pods that this replica has released from the queue.",
           stats.releases);
    single(page, "queue_evictions_total", "counter", "Pods that this replica has evicted.", stats.evictions);
    write_reviews(page, sources->decisions);
    write_ledger(page, ledger_state(engine_ledger(engine)));
    write_caches(page, sources->replica, &stats);
    if (stats.settled) /* An absent series is unknown; one from half a list would be wrong. */
        write_cluster(page, engine);
    single(page, "series_dropped", "gauge", "Series of budgets and classes that this page has no room for.",
           page->dropped);
}
