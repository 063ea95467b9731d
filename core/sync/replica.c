#include "sync/replica.h"

#include "sync/ledger_link.h"
#include "sync/writer.h"

/* A replica that lags for less than this keeps its place, since the others may lag too. */
enum { UNREADY_AFTER_MS = 10 * SECOND_MS };

struct feed {
    struct replica *replica;
    enum kind kind;
    struct watch *watch;
};

struct replica {
    struct engine *engine;
    struct ledger_link *link;
    struct pod_addresses *pod_addresses;
    struct feed feeds[KIND_COUNT];
    struct writer writer;
    int64_t sound_at_ms; /* When it last lacked nothing; 0 before the first time. */
    bool lagging;
    struct error trouble;
};

static bool on_put(void *context, const cJSON *object, struct instant now, struct error *err) {
    const struct feed *feed = context;
    return engine_put(feed->replica->engine, feed->kind, object, now, err) &&
           (pod_addresses_put(feed->replica->pod_addresses, feed->kind, object, false) || error_no_memory(err));
}

static bool on_remove(void *context, const cJSON *object, struct instant now, struct error *err) {
    const struct feed *feed = context;
    engine_remove(feed->replica->engine, feed->kind, object, now);
    return pod_addresses_put(feed->replica->pod_addresses, feed->kind, object, true) || error_no_memory(err);
}

static void on_list_begin(void *context) {
    const struct feed *feed = context;
    cluster_list_begin(engine_cluster(feed->replica->engine), feed->kind);
    pod_addresses_list_begin(feed->replica->pod_addresses, feed->kind);
}

static bool on_list_end(void *context, struct instant now, struct error *err) {
    const struct feed *feed = context;
    (void)err;
    engine_list_end(feed->replica->engine, feed->kind, now);
    pod_addresses_list_end(feed->replica->pod_addresses, feed->kind);
    return true;
}

static rv_t floor_of(void *context) {
    const struct feed *feed = context;
    const struct kind_info *info = &kind_info[feed->kind];
    return ledger_floor(engine_ledger(feed->replica->engine), info->resource,
                        info->optional && info->role == ROLE_CHARGED);
}

static void on_restored(void *context, struct instant now) {
    (void)now;
    ledger_on_restored(engine_ledger(((struct feed *)context)->replica->engine));
}

static void on_foreign(void *context, struct instant now) {
    (void)now;
    ledger_on_foreign(engine_ledger(((struct feed *)context)->replica->engine));
}

static void tell_engine(const struct feed *feed) {
    cluster_set_cache(engine_cluster(feed->replica->engine), feed->kind, watch_live(feed->watch),
                      watch_position(feed->watch));
    cluster_set_source(engine_cluster(feed->replica->engine), feed->kind, watch_served(feed->watch),
                       watch_failure(feed->watch));
}

static void relist(void *context, bool forget) {
    struct replica *replica = context;
    for (struct feed *feed = replica->feeds; feed < replica->feeds + KIND_COUNT; feed++) {
        if (!feed->watch)
            continue;
        (forget ? watch_reset : watch_relist)(feed->watch);
        tell_engine(feed);
    }
}

static const char *version_of(void *context, enum kind kind) {
    const struct watch *watch = ((const struct replica *)context)->feeds[kind].watch;
    return kind_info[kind].versions[watch ? watch_path(watch) : 0];
}

static bool start_feed(struct feed *feed, struct api *api, const struct settings *settings, uint64_t seed) {
    const struct kind_info *info = &kind_info[feed->kind];
    struct buf paths[KIND_MAX_VERSIONS] = {0};
    const char *texts[KIND_MAX_VERSIONS];
    struct watch_options options = {info->resource, {texts, 0}, .optional = info->optional, .seed = seed};
    bool ok = true;
    for (size_t i = 0; i < KIND_MAX_VERSIONS && info->versions[i]; i++) {
        kind_path(&paths[i], info->versions[i], info->resource,
                  feed->kind == KIND_CONFIGMAP ? settings->namespace : NULL, NULL);
        texts[options.paths.count++] = buf_text(&paths[i]);
        ok &= !paths[i].failed;
    }
    struct watch_sink sink = {feed, on_put, on_remove, on_list_begin, on_list_end, floor_of, on_restored, on_foreign};
    feed->watch = ok ? watch_new(api, &options, &sink) : NULL;
    for (size_t i = 0; i < KIND_MAX_VERSIONS; i++)
        buf_free(&paths[i]);
    return feed->watch != NULL;
}

static bool start(struct replica *replica, struct api *api, const struct settings *settings, uint64_t seed,
                  struct error *err) {
    replica->writer = (struct writer){.api = api, .random = random_next(&seed)};
    replica->link = ledger_link_new(
        api, &(struct ledger_link_options){settings->namespace, random_next(&seed), replica, relist, version_of});
    replica->pod_addresses = pod_addresses_new(settings->namespace);
    if (!replica->link || !replica->pod_addresses)
        return error_no_memory(err);
    struct ledger_store store = ledger_link_store(replica->link);
    replica->engine = engine_new(settings, &store, random_next(&seed), err);
    if (!replica->engine)
        return false;
    ledger_link_attach(replica->link, engine_ledger(replica->engine));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        replica->feeds[kind] = (struct feed){replica, kind, NULL};
        if (settings_watch(settings, kind) && !start_feed(&replica->feeds[kind], api, settings, random_next(&seed)))
            return error_no_memory(err);
    }
    error_set(&replica->trouble, "starting");
    return true;
}

struct replica *replica_new(struct api *api, const struct settings *settings, uint64_t seed, struct error *err) {
    struct replica *replica = calloc(1, sizeof *replica);
    if (replica ? start(replica, api, settings, seed, err) : error_no_memory(err))
        return replica;
    replica_free(replica);
    return NULL;
}

void replica_free(struct replica *replica) {
    if (!replica)
        return;
    writer_free(&replica->writer);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        watch_free(replica->feeds[kind].watch);
    ledger_link_free(replica->link);
    engine_free(replica->engine);
    pod_addresses_free(replica->pod_addresses);
    free(replica);
}

struct engine *replica_engine(struct replica *replica) {
    return replica->engine;
}

struct pod_addresses *replica_pod_addresses(struct replica *replica) {
    return replica->pod_addresses;
}

const struct watch *replica_watch(const struct replica *replica, enum kind kind) {
    return replica->feeds[kind].watch;
}

static void describe_lag(const struct replica *replica, const struct ledger_state *ledger, struct error *trouble) {
    error_set(trouble, "%s", !ledger->read ? "the ledger has not been read" : "a cache is behind the ledger's floor");
    for (enum kind kind = KIND_COUNT; kind-- > 0;)
        if (replica->feeds[kind].watch && kind_info[kind].role != ROLE_REPORTED &&
            watch_trouble(replica->feeds[kind].watch))
            error_set(trouble, "%s: %s", kind_info[kind].resource, watch_trouble(replica->feeds[kind].watch));
}

/* An unsealed or full ledger affects all replicas alike, and leaves them ready. */
static int64_t judge_readiness(struct replica *replica, struct instant now) {
    struct ledger_state ledger = ledger_state(engine_ledger(replica->engine));
    bool lagged = replica->lagging;
    replica->lagging = !ledger.read || ledger.behind;
    if (!replica->lagging || (!lagged && replica->sound_at_ms))
        replica->sound_at_ms = now.ms;
    int64_t unready_at_ms = replica->sound_at_ms ? replica->sound_at_ms + UNREADY_AFTER_MS : 0;
    *replica->trouble.text = '\0';
    if (ledger.later_format)
        error_set(&replica->trouble, "the ledger was written by a later release of bursar");
    else if (now.ms >= unready_at_ms)
        describe_lag(replica, &ledger, &replica->trouble);
    return replica->lagging && now.ms < unready_at_ms ? unready_at_ms : NEVER;
}

int64_t replica_step(struct replica *replica, bool leader, struct instant now) {
    int64_t wake = ledger_link_step(replica->link, now);
    for (struct feed *feed = replica->feeds; feed < replica->feeds + KIND_COUNT; feed++) {
        if (!feed->watch)
            continue;
        wake = min64(wake, watch_step(feed->watch, now));
        tell_engine(feed);
    }
    wake = min64(wake, engine_step(replica->engine, now));
    if (leader) {
        wake = min64(wake, engine_lead(replica->engine, now));
        wake = min64(wake, writer_step(&replica->writer, replica->engine, now));
    }
    return min64(wake, judge_readiness(replica, now));
}

const char *replica_trouble(const struct replica *replica) {
    return *replica->trouble.text ? replica->trouble.text : NULL;
}
