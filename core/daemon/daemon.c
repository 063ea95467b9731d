#include "daemon/daemon.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "daemon/announcer.h"
#include "daemon/certificates.h"
#include "daemon/scrapers.h"
#include "metering/metering.h"
#include "net/client.h"
#include "sync/lease.h"
#include "sync/presence.h"

/* After SIGTERM, the Service needs a moment to stop sending reviews here. The whole must end within 15 s. */
enum { SERVE_ON_MS = 5 * SECOND_MS, ABANDON_AFTER_MS = 13 * SECOND_MS, EXIT_AFTER_MS = 14 * SECOND_MS };

enum { STORE_UNTIL_MS = 11 * SECOND_MS }; /* GPU-hours and the counts of Audit, from when it stops serving. */

enum { TRIM_EVERY_MS = 10 * SECOND_MS };

struct daemon {
    const struct daemon_options *options;
    uv_loop_t loop;
    uv_check_t check;
    uv_prepare_t prepare;
    uv_timer_t timer;
    uv_signal_t signals[2];
    int64_t timer_at_ms, trim_at_ms;

    struct client *client;
    struct replica *replica;
    struct lease *lease;
    struct presence *presence;
    const char *name;
    struct certificates *certificates;
    struct events *events;
    struct server *webhooks, *probes;
    struct router router;
    struct decisions decisions;
    struct announcer announcer;
    struct scrapes scrapes;
    struct scrapers scrapers;

    bool ready, closed;
    int64_t stopping_since_ms;
};

static const char *trouble(const struct daemon *daemon) {
    if (daemon->stopping_since_ms)
        return "shutting down";
    return str_or(replica_trouble(daemon->replica), certificates_trouble(daemon->certificates));
}

static uint32_t tenant_at(void *context, struct address peer) {
    struct daemon *daemon = context;
    for (size_t i = 0; i < daemon->options->api_server_cidr_count; i++)
        if (cidr_has(daemon->options->api_server_cidrs[i], peer))
            return 0;
    return pod_addresses_tenant(replica_pod_addresses(daemon->replica), peer);
}

static void handle_probe(void *context, struct server_call *call) {
    struct daemon *daemon = context;
    struct buf body = {0};
    int status = 200;
    if (str_eq(call->path, "/healthz")) {
        buf_puts(&body, "ok\n");
    } else if (str_eq(call->path, "/readyz")) {
        status = daemon->ready ? 200 : 503;
        const char *cause =
            call->group ? "not ready" : str_or(trouble(daemon), "starting"); /* It may name an object. */
        buf_printf(&body, "%s\n", daemon->ready ? "ok" : cause);
    } else if (str_eq(call->path, "/metrics")) {
        scrapers_check(&daemon->scrapers, call);
        return;
    } else {
        status = 404;
        buf_puts(&body, "want /healthz, /readyz or /metrics\n");
    }
    server_answer(call, body.failed ? 503 : status, PROBE_CONTENT_TYPE, buf_text(&body), body.length);
    buf_free(&body);
}

static void note_readiness(struct daemon *daemon) {
    const char *cause = trouble(daemon);
    if (daemon->ready == !cause)
        return;
    daemon->ready = !cause;
    log_info(cause ? "not ready" : "ready", "cause", cause);
    if (daemon->ready)
        server_listen(daemon->webhooks);
    else if (!daemon->stopping_since_ms)
        server_stand_back(daemon->webhooks);
}

/* The API server keeps its connections to a replica, whatever the Service does. A failed call is no reason to close
 * them: the server may only be overloaded, and about to use them. */
static void shed_if_unfit(struct daemon *daemon) {
    bool unready = replica_trouble(daemon->replica) != NULL;
    routes_set_unfit(&daemon->router, unready || client_is_cut_off(daemon->client));
    server_shed(daemon->webhooks, unready || daemon->router.handing_back);
}

static int64_t step_shutdown(struct daemon *daemon, struct instant now) {
    int64_t since_ms = daemon->stopping_since_ms;
    if (now.ms < since_ms + SERVE_ON_MS)
        return since_ms + SERVE_ON_MS;
    if (!daemon->closed)
        server_close(daemon->webhooks);
    daemon->closed = true;
    if (now.ms >= since_ms + ABANDON_AFTER_MS)
        engine_abandon(daemon->router.engine, now);
    int64_t wake = since_ms + (now.ms < since_ms + STORE_UNTIL_MS     ? STORE_UNTIL_MS
                               : now.ms < since_ms + ABANDON_AFTER_MS ? ABANDON_AFTER_MS
                                                                      : EXIT_AFTER_MS);
    /* It cannot know that another replica will outlive it, and stores without the Lease: no write can add twice. */
    bool stored =
        now.ms >= since_ms + STORE_UNTIL_MS || (meters_flush(engine_meters(daemon->router.engine), &wake, now) &&
                                                audit_store_is_done(&daemon->decisions.audit));
    bool left = lease_released(daemon->lease) && presence_left(daemon->presence);
    if ((server_finished(daemon->webhooks) && left && stored) || now.ms >= since_ms + EXIT_AFTER_MS)
        uv_stop(&daemon->loop);
    return wake;
}

static int64_t step_presence(struct daemon *daemon, bool leader, struct instant now) {
    struct engine_stats stats = engine_stats(daemon->router.engine);
    struct replica_report report = {daemon->name,       BURSAR_VERSION,  stats.policy_hash,
                                    stats.policy_error, trouble(daemon), .leader = leader};
    return presence_step(daemon->presence, daemon->stopping_since_ms ? NULL : &report, now);
}

/* What a burst or a relist has freed lies in the middle of the heap, where free() keeps it. */
static int64_t step_trim(struct daemon *daemon, struct instant now) {
    if (now.ms >= daemon->trim_at_ms) {
        daemon->trim_at_ms = now.ms + TRIM_EVERY_MS;
#ifdef __GLIBC__
        malloc_trim(0);
#endif
    }
    return daemon->trim_at_ms;
}

static void step(struct daemon *daemon);

/* The loop may sleep between its timers and its check handles, so a timer takes the step itself. What is due at once is
 * put off by a millisecond: a timer that re-arms itself with no delay would keep the loop from ever polling. */
static void on_timer(uv_timer_t *timer) {
    struct daemon *daemon = CONTAINER_OF(timer, struct daemon, timer);
    daemon->timer_at_ms = NEVER;
    step(daemon);
}

static void step(struct daemon *daemon) {
    struct instant now = clock_now();
    bool leader = lease_held(daemon->lease, now);
    shed_if_unfit(daemon);
    int64_t wake = replica_step(daemon->replica, leader, now);
    if (leader)
        wake = min64(wake, announcer_step(&daemon->announcer, daemon->router.engine, now));
    wake = min64(wake, lease_step(daemon->lease, now));
    wake = min64(wake, certificates_step(daemon->certificates, now));
    wake = min64(wake, events_step(daemon->events, now));
    wake = min64(wake, step_presence(daemon, leader, now));
    wake = min64(wake, step_trim(daemon, now));
    if (daemon->stopping_since_ms)
        wake = min64(wake, step_shutdown(daemon, now));
    wake = min64(wake, audit_store_step(&daemon->decisions.audit, daemon->closed, now));
    note_readiness(daemon);
    struct metrics_sources sources = {daemon->replica, &daemon->decisions, daemon->ready, leader,
                                      certificates_expiry(daemon->certificates)};
    if (scrapes_step(&daemon->scrapes, &sources))
        wake = now.ms;
    if (wake == daemon->timer_at_ms)
        return;
    daemon->timer_at_ms = wake;
    uv_update_time(&daemon->loop);
    uv_timer_start(&daemon->timer, on_timer, (uint64_t)max64(1, min64(wake - clock_now().ms, MINUTE_MS)), 0);
}

/* After the loop has read whatever was ready, so that a review is judged with every event that came before it. */
static void on_check(uv_check_t *check) {
    step(CONTAINER_OF(check, struct daemon, check));
}

/* Just before the loop sleeps, so that no answer waits for the log, and a busy turn writes it once. */
static void on_prepare(uv_prepare_t *prepare) {
    (void)prepare;
    fflush(stderr);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct daemon *daemon = handle->data;
    /* Whoever asks twice, or presses Ctrl-C, does not want to wait. Holds stay in the ledger, so this is safe. */
    if (daemon->stopping_since_ms || number == SIGINT) {
        daemon->stopping_since_ms = clock_now().ms - (daemon->stopping_since_ms ? EXIT_AFTER_MS : SERVE_ON_MS);
    } else {
        daemon->stopping_since_ms = clock_now().ms;
    }
    lease_release(daemon->lease);
    server_drain(daemon->webhooks);
}

static bool serve_certificate(void *context, const char *certificate, const char *key, struct error *err) {
    return server_set_certificate(((struct daemon *)context)->webhooks, certificate, key, err);
}

static void tell(void *events, const struct notice *notice, struct instant now) {
    const struct kind_info *info = &kind_info[notice->kind];
    events_record(events,
                  &(struct event){str_or(notice->api_version, info->versions[0]), str_or(notice->kind_name, info->name),
                                  notice->namespace, notice->name, notice->uid, notice->reason, notice->text,
                                  notice->of_queue},
                  now);
}

static bool start_servers(struct daemon *daemon, const struct daemon_options *options, struct error *err) {
    struct server_options webhooks = {
        .address = options->listen,
        .reuse_port = options->reuse_port,
        .tls = true,
        .client_ca = options->client_ca,
        .groups = {options->client_ca ? NULL : tenant_at, daemon, 0,
                   "a tenant's pod may not call the webhooks; if this is the API server, add it to apiServerCIDRs"},
        .context = &daemon->router,
        .handle = routes_handle};
    struct server_options probes = {.address = options->metrics_listen,
                                    .limits = {.body_bytes = 1024, .connections = PROBE_CONNECTIONS},
                                    .groups = {tenant_at, daemon, PROBE_CONNECTIONS_OF_NAMESPACE,
                                               "too many pods are connected to the metrics port"},
                                    .context = daemon,
                                    .handle = handle_probe};
    daemon->webhooks = server_new(&daemon->loop, &webhooks, err);
    if (!daemon->webhooks)
        return error_wrap(err, "--listen");
    daemon->probes = server_new(&daemon->loop, &probes, err);
    if (!daemon->probes)
        return error_wrap(err, "--metrics-listen");
    server_listen(daemon->probes);
    return true;
}

static bool start(struct daemon *daemon, const struct daemon_options *options, struct error *err) {
    uint64_t seed = 0;
    int cause = uv_random(NULL, NULL, &seed, sizeof seed, 0, NULL);
    if (cause)
        return error_set(err, "no randomness: %s", uv_strerror(cause));
    daemon->client = client_new(&daemon->loop, options->kubeconfig, err);
    if (!daemon->client || !start_servers(daemon, options, err))
        return false;
    struct api *api = client_api(daemon->client);
    const char *namespace = options->settings.namespace;
    daemon->replica = replica_new(api, &options->settings, random_next(&seed), err);
    if (!daemon->replica)
        return false;
    char identity[256];
    snprintf(identity, sizeof identity, "%.200s_%016" PRIx64, options->identity, random_next(&seed));
    daemon->lease = lease_new(api, &(struct lease_options){namespace, "bursar", identity, .seed = random_next(&seed)});
    daemon->name = options->identity;
    daemon->presence = presence_new(api, namespace, options->identity);
    daemon->events = events_new(api, &(struct events_options){options->identity, random_next(&seed)});
    daemon->certificates = certificates_new(api, &(struct certificates_options){
                                                     .namespace = namespace,
                                                     .service = options->service,
                                                     .configuration = options->webhook_configuration,
                                                     .external = options->external_certificates,
                                                     .lifetime_ms = options->certificate_lifetime_ms,
                                                     .seed = random_next(&seed),
                                                     .context = daemon,
                                                     .serve = serve_certificate,
                                                 });
    if (!daemon->lease || !daemon->presence || !daemon->events || !daemon->certificates)
        return error_no_memory(err);
    daemon->scrapers = (struct scrapers){.api = api, .scrapes = &daemon->scrapes};
    daemon->decisions.events = daemon->announcer.events = daemon->events;
    daemon->decisions.audit =
        (struct audit_store){api, namespace, options->settings.time_zone, .random = random_next(&seed)};
    daemon->router =
        (struct router){replica_engine(daemon->replica), .context = &daemon->decisions, .decided = decisions_record};
    client_connect(engine_cluster(daemon->router.engine), &(struct client){api, daemon->events, tell});
    log_info("starting", "version", BURSAR_VERSION, "identity", identity, "namespace", namespace);
    return true;
}

static void run(struct daemon *daemon) {
    static const int numbers[] = {SIGTERM, SIGINT};
    uv_check_init(&daemon->loop, &daemon->check);
    uv_timer_init(&daemon->loop, &daemon->timer);
    uv_check_start(&daemon->check, on_check);
    uv_prepare_init(&daemon->loop, &daemon->prepare);
    uv_prepare_start(&daemon->prepare, on_prepare);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, numbers[i]);
    }
    step(daemon);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    engine_abandon(daemon->router.engine, clock_now());
    uv_close((uv_handle_t *)&daemon->check, NULL);
    uv_close((uv_handle_t *)&daemon->prepare, NULL);
    uv_close((uv_handle_t *)&daemon->timer, NULL);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
    log_info("stopped");
    fflush(stderr);
}

bool daemon_run(const struct daemon_options *options, struct error *err) {
    struct daemon daemon = {.options = options};
    static char unwritten_log[16 << 10];
    setvbuf(stderr, unwritten_log, _IOFBF, sizeof unwritten_log);
    signal(SIGPIPE, SIG_IGN);
    int cause = uv_loop_init(&daemon.loop);
    if (cause)
        return error_set(err, "no event loop: %s", uv_strerror(cause));
    bool ok = start(&daemon, options, err);
    if (ok)
        run(&daemon);
    server_free(daemon.webhooks);
    server_free(daemon.probes);
    scrapers_free(&daemon.scrapers);
    scrapes_free(&daemon.scrapes);
    announcer_free(&daemon.announcer);
    certificates_free(daemon.certificates);
    events_free(daemon.events);
    audit_store_free(&daemon.decisions.audit);
    lease_free(daemon.lease);
    presence_free(daemon.presence);
    replica_free(daemon.replica);
    client_close(daemon.client);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon.loop);
    return ok;
}
