#include "daemon/certificates.h"

#include <stdlib.h>

#include "base/log.h"
#include "daemon/ca_bundles.h"
#include "daemon/tls_secret.h"
#include "daemon/tracked.h"
#include "model/names.h"

#define SECRET_NAME "bursar-tls"
#define ADMISSION "/apis/admissionregistration.k8s.io/v1/"

enum {
    LONGEST_NOTICE_MS = 5 * SECOND_MS,
    OVERLAP_NOTICES = 3, /* How many times as long the replicas get to switch, before the old CA is dropped. */
    MOST_CAS = 32,
    SERVE_RETRY_MS = 5 * SECOND_MS,
    CONFIGURATIONS = 2,
};

struct configuration {
    struct tracked tracked;
    struct certificates *owner;
    struct ca_bundles bundles;
    bool secret_checked; /* The Secret was asked for after this version was seen. */
};

struct certificates {
    struct arena strings;
    const char *dns_name;
    struct certificates_options options; /* Its strings are not kept. */
    int64_t notice_ms;                   /* What API servers are given to notice a new caBundle. */

    struct tracked tracked;
    struct tls_secret secret;
    struct configuration configurations[CONFIGURATIONS];

    char *served;
    int64_t served_until_ms; /* Unix. */
    int64_t serve_retry_at;

    /* A step runs after every review, so what takes comparing or verifying is worked out only after a change. */
    bool changed;
    bool serving_current, trusted, old_ca_left;
    int64_t agreed_since;  /* Every caBundle has been the Secret's since then; 0 if not. */
    int64_t current_since; /* When the Secret's certificate was first seen. */

    int64_t wake_at;
    struct error trouble; /* Empty for none. */
};

static bool on_secret(struct tracked *tracked, const cJSON *object, struct instant now, struct error *err) {
    struct certificates *self = CONTAINER_OF(tracked, struct certificates, tracked);
    struct tls_secret secret = {0};
    if (object && !tls_secret_read(&secret, object, self->options.external ? NULL : self->dns_name, err))
        return false;
    if (!str_eq(secret.bundle, self->secret.bundle))
        self->agreed_since = 0;
    if (!str_eq(secret.current.certificate, self->secret.current.certificate))
        self->current_since = now.ms;
    if (self->options.external && secret.current.flaw)
        log_warn("certificate ignored", "secret", tracked->name, "error", secret.current.flaw);
    arena_free(&self->secret.arena);
    self->secret = secret;
    self->serve_retry_at = 0;
    self->changed = true;
    return true;
}

static bool on_configuration(struct tracked *tracked, const cJSON *object, struct instant now, struct error *err) {
    (void)now;
    struct configuration *configuration = CONTAINER_OF(tracked, struct configuration, tracked);
    struct ca_bundles bundles = {0};
    if (object && !ca_bundles_read(&bundles, object, err))
        return false;
    arena_free(&configuration->bundles.arena);
    configuration->bundles = bundles;
    configuration->secret_checked = false;
    configuration->owner->changed = true;
    return true;
}

static bool start_configurations(struct certificates *self, const char *name, uint64_t *random) {
    static const char *const collections[CONFIGURATIONS] = {ADMISSION "validatingwebhookconfigurations",
                                                            ADMISSION "mutatingwebhookconfigurations"};
    for (size_t i = 0; i < CONFIGURATIONS; i++) {
        self->configurations[i].owner = self;
        self->configurations[i].tracked = (struct tracked){.api = self->tracked.api,
                                                           .kind = collections[i] + strlen(ADMISSION),
                                                           .collection = collections[i],
                                                           .name = name,
                                                           .random = random_next(random),
                                                           .changed = on_configuration};
        if (!tracked_start(&self->configurations[i].tracked))
            return false;
    }
    return true;
}

struct certificates *certificates_new(struct api *api, const struct certificates_options *options) {
    struct certificates *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    struct arena *strings = &self->strings;
    uint64_t random = options->seed;
    self->dns_name = arena_printf(strings, "%s.%s.svc", options->service, options->namespace);
    self->options = *options;
    self->options.lifetime_ms =
        options->lifetime_ms ? max64(options->lifetime_ms, CERTIFICATE_SHORTEST_MS) : CERTIFICATE_DEFAULT_MS;
    self->notice_ms = min64(self->options.lifetime_ms / 20, LONGEST_NOTICE_MS);
    error_set(&self->trouble, "there is no certificate yet");
    self->tracked =
        (struct tracked){.api = api,
                         .kind = "secrets",
                         .collection = arena_printf(strings, "/api/v1/namespaces/%s/secrets", options->namespace),
                         .name = SECRET_NAME,
                         .random = random_next(&random),
                         .changed = on_secret};
    const char *configuration = arena_strdup(strings, options->configuration);
    if (!strings->failed && tracked_start(&self->tracked) &&
        (self->options.external || start_configurations(self, configuration, &random)))
        return self;
    certificates_free(self);
    return NULL;
}

void certificates_free(struct certificates *self) {
    if (!self)
        return;
    for (size_t i = 0; i < CONFIGURATIONS; i++) {
        tracked_stop(&self->configurations[i].tracked);
        arena_free(&self->configurations[i].bundles.arena);
    }
    tracked_stop(&self->tracked);
    arena_free(&self->secret.arena);
    arena_free(&self->strings);
    free(self->served);
    free(self);
}

/* Whether a time has come. If not, the next step is no later than it. */
static bool reached(struct certificates *self, int64_t at_ms, struct instant now) {
    if (now.ms >= at_ms)
        return true;
    self->wake_at = min64(self->wake_at, at_ms);
    return false;
}

/* The same by the wall clock, which may jump, and is therefore looked at every minute. */
static bool reached_date(struct certificates *self, int64_t unix_ms, struct instant now) {
    return reached(self, now.ms + min64(unix_ms - now.unix_ms, MINUTE_MS), now);
}

static bool is_sound(struct certificates *self, const struct tls_pair *pair, struct instant now) {
    return pair->certificate && !pair->flaw && !reached_date(self, pair->facts.not_after_ms, now);
}

static void take_stock(struct certificates *self, struct instant now) {
    bool listed = self->configurations[0].tracked.listed && self->configurations[1].tracked.listed;
    if (!self->changed || (!self->options.external && !listed))
        return;
    self->changed = false;
    self->serving_current = str_eq(self->served, self->secret.current.certificate);
    self->old_ca_left = !str_eq(self->secret.bundle, self->secret.current.ca);
    self->trusted = self->served != NULL;
    bool agreed = true;
    for (size_t i = 0; i < CONFIGURATIONS; i++) {
        const struct ca_bundles *bundles = &self->configurations[i].bundles;
        agreed = agreed && ca_bundles_equal(bundles, self->secret.bundle);
        self->trusted = self->trusted && ca_bundles_trust(bundles, self->served);
    }
    if (!agreed)
        self->agreed_since = 0;
    else if (!self->agreed_since)
        self->agreed_since = now.ms;
}

static bool bundle_is_noticed(struct certificates *self, struct instant now) {
    return self->agreed_since && reached(self, self->agreed_since + self->notice_ms, now);
}

static void switch_certificate(struct certificates *self, struct instant now) {
    const struct tls_pair *pair = &self->secret.current;
    if (self->changed || self->serving_current || !is_sound(self, pair, now) ||
        !reached(self, self->serve_retry_at, now))
        return;
    bool served_works = self->trusted && now.unix_ms < self->served_until_ms;
    if (!self->options.external && served_works && !bundle_is_noticed(self, now)) /* (C1) */
        return;
    struct error err;
    char *copy = strdup(pair->certificate);
    if (!(copy ? self->options.serve(self->options.context, pair->certificate, pair->key, &err)
               : error_no_memory(&err))) {
        log_error("certificate not served", "secret", self->tracked.name, "error", err.text);
        self->serve_retry_at = now.ms + SERVE_RETRY_MS;
        reached(self, self->serve_retry_at, now);
        free(copy);
        return;
    }
    log_info("serving a new certificate", "expires", timestamp_format(pair->facts.not_after_ms).text);
    free(self->served);
    self->served = copy;
    self->served_until_ms = pair->facts.not_after_ms;
    self->changed = true;
}

enum move { STAY, REPLACE, PUBLISH, SWITCH, FINISH };

/* After two thirds of its own lifetime, or of the configured one if that is shorter. */
static int64_t rotation_date(const struct certificates *self, const struct x509_facts *facts) {
    int64_t made_ms = min64(facts->not_before_ms + X509_BACKDATE_MS, facts->not_after_ms);
    return made_ms + min64(facts->not_after_ms - made_ms, self->options.lifetime_ms) * 2 / 3;
}

static enum move choose_move(struct certificates *self, struct instant now) {
    const struct tls_secret *secret = &self->secret;
    if (!is_sound(self, &secret->current, now))
        return REPLACE;
    if (*secret->next.certificate || *secret->next.key) {
        if (!is_sound(self, &secret->next, now))
            return PUBLISH;
        return bundle_is_noticed(self, now) ? SWITCH : STAY;
    }
    if (self->old_ca_left || secret->serving_request) {
        int64_t drop_at = max64(self->agreed_since, self->current_since) + OVERLAP_NOTICES * self->notice_ms;
        return self->agreed_since && self->serving_current && reached(self, drop_at, now) ? FINISH : STAY;
    }
    return secret->request || reached_date(self, rotation_date(self, &secret->current.facts), now) ? PUBLISH : STAY;
}

/* Puts a new pair into the draft, and its CA before those that some replica may still depend on. */
static bool draft_new_pair(const struct certificates *self, struct tls_secret *draft, enum move move,
                           struct instant now, struct error *err) {
    /* While a rollout renames the Service, its old and new replicas would otherwise replace each other's for ever. */
    const char *other = draft->current.facts.has_name ? NULL : draft->current.facts.first_name;
    struct strings names = {(const char *[]){self->dns_name, other}, name_is_subdomain(other) ? 2 : 1};
    struct x509_issued issued;
    if (!x509_issue(&draft->arena, names, now.unix_ms, self->options.lifetime_ms, &issued, err))
        return false;
    struct buf bundle = {0};
    buf_puts(&bundle, issued.ca);
    if (move == PUBLISH)
        buf_puts(&bundle, draft->current.ca);
    for (size_t i = 0; i < CONFIGURATIONS; i++) {
        struct strings entries = self->configurations[i].bundles.entries;
        for (size_t j = 0; j < entries.count; j++)
            x509_merge(&bundle, entries.items[j], now.unix_ms, MOST_CAS);
    }
    draft->bundle = bundle.failed ? NULL : arena_strdup(&draft->arena, bundle.data);
    buf_free(&bundle);
    draft->next = (struct tls_pair){0};
    *(move == PUBLISH ? &draft->next : &draft->current) =
        (struct tls_pair){.certificate = issued.certificate, .key = issued.key};
    draft->serving_request = draft->request != NULL;
    return draft->bundle || error_no_memory(err);
}

static void make_move(struct certificates *self, enum move move, struct instant now) {
    static const char *const steps[] = {[REPLACE] = "make a certificate",
                                        [PUBLISH] = "publish the next CA",
                                        [SWITCH] = "switch to the next certificate",
                                        [FINISH] = "drop the old CA"};
    struct tls_secret draft = self->secret;
    draft.arena = (struct arena){0};
    const char *cause = draft.rv ? str_or(draft.current.flaw, "the certificate has expired") : "there is no Secret";
    log_info("writing the certificate's Secret", "step", steps[move], "cause", move == REPLACE ? cause : NULL);
    struct buf body = {0};
    struct error err;
    if (move == SWITCH) {
        draft.current = draft.next;
        draft.next = (struct tls_pair){0};
    } else if (move == FINISH) {
        draft.bundle = draft.current.ca;
        draft.request = draft.serving_request ? NULL : draft.request;
        draft.serving_request = false;
    } else if (!draft_new_pair(self, &draft, move, now, &err)) {
        log_error("no new certificate", "error", err.text);
        body.failed = true;
    }
    tls_secret_put(&body, &draft, self->tracked.name);
    tracked_write(&self->tracked, draft.rv ? "PUT" : "POST", &body, now);
    arena_free(&draft.arena);
}

static void fill_configuration(struct certificates *self, struct configuration *configuration, struct instant now) {
    if (!watch_live(self->tracked.watch) || ca_bundles_equal(&configuration->bundles, self->secret.bundle) ||
        !reached(self, tracked_writable_at(&configuration->tracked), now))
        return;
    /* The precondition covers the configuration alone. If our Secret were the stale one of the two, the patch would
     * take back a CA that another replica has just published; so read the Secret again first. */
    if (!configuration->secret_checked) {
        for (size_t i = 0; i < CONFIGURATIONS; i++)
            self->configurations[i].secret_checked = true;
        watch_relist(self->tracked.watch);
        self->wake_at = min64(self->wake_at, watch_step(self->tracked.watch, now));
        return;
    }
    struct buf patch = {0};
    ca_bundles_put_patch(&patch, &configuration->bundles, self->secret.bundle);
    tracked_write(&configuration->tracked, "PATCH", &patch, now);
    reached(self, tracked_writable_at(&configuration->tracked), now);
}

static void maintain(struct certificates *self, struct instant now) {
    if (!watch_live(self->tracked.watch) || !watch_live(self->configurations[0].tracked.watch) ||
        !watch_live(self->configurations[1].tracked.watch))
        return;
    enum move move = choose_move(self, now);
    if (move != STAY && reached(self, tracked_writable_at(&self->tracked), now)) {
        make_move(self, move, now);
        reached(self, tracked_writable_at(&self->tracked), now);
    }
    for (size_t i = 0; i < CONFIGURATIONS && move != REPLACE && !self->agreed_since; i++)
        fill_configuration(self, &self->configurations[i], now);
}

static const char *find_trouble(struct certificates *self, struct instant now) {
    if (self->served && reached_date(self, self->served_until_ms, now))
        return "the certificate has expired";
    if (self->served)
        return self->trusted ? NULL : "the webhook configuration does not trust the certificate yet";
    const char *trouble = watch_trouble(self->tracked.watch);
    for (size_t i = 0; i < CONFIGURATIONS && !trouble && !self->options.external; i++)
        trouble = watch_trouble(self->configurations[i].tracked.watch);
    return str_or(trouble, str_or(self->secret.current.flaw, "there is no certificate yet"));
}

int64_t certificates_step(struct certificates *self, struct instant now) {
    self->wake_at = watch_step(self->tracked.watch, now);
    for (size_t i = 0; i < CONFIGURATIONS && !self->options.external; i++)
        self->wake_at = min64(self->wake_at, watch_step(self->configurations[i].tracked.watch, now));
    take_stock(self, now);
    switch_certificate(self, now);
    take_stock(self, now);
    if (!self->options.external)
        maintain(self, now);
    error_set(&self->trouble, "%s",
              str_or(find_trouble(self, now), "")); /* Its owner may be gone before the next step. */
    return self->wake_at;
}

const char *certificates_trouble(const struct certificates *self) {
    return *self->trouble.text ? self->trouble.text : NULL;
}

int64_t certificates_expiry(const struct certificates *self) {
    return self->served_until_ms;
}
