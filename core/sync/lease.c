#include "sync/lease.h"

#include <stdlib.h>

#include "base/log.h"
#include "codec/kinds.h"
#include "sync/metadata.h"

enum { DURATION_MS = 15 * SECOND_MS, PERIOD_MS = 2 * SECOND_MS, LONGEST_DURATION_S = 3600 };

enum action { READ, CLAIM, GIVE_UP };

struct lease {
    struct api *api;
    struct arena strings;
    const char *namespace, *name, *identity;
    uint64_t random;

    struct arena copy;
    const cJSON *object; /* The Lease as last seen; NULL if there was none. */
    bool current;        /* Whether the next write may be based on it without a read. */
    int64_t taken_until; /* No one else's claim counts from then on. */

    struct api_call *call;
    enum action action;
    int64_t sent_at, next_at, held_until, release_by;
    int failures;
    bool announced, wrote, releasing, released;
};

struct lease *lease_new(struct api *api, const struct lease_options *options) {
    struct lease *lease = calloc(1, sizeof *lease);
    if (!lease)
        return NULL;
    lease->api = api;
    lease->name = arena_strdup(&lease->strings, options->name);
    lease->identity = arena_strdup(&lease->strings, options->identity);
    lease->namespace = arena_strdup(&lease->strings, options->namespace);
    lease->random = options->seed;
    if (!lease->strings.failed)
        return lease;
    lease_free(lease);
    return NULL;
}

void lease_free(struct lease *lease) {
    if (!lease)
        return;
    lease->api->cancel(lease->api, lease->call);
    arena_free(&lease->copy);
    arena_free(&lease->strings);
    free(lease);
}

static const char *holder(const cJSON *object) {
    return str_or(json_text(object, "spec.holderIdentity"), "");
}

static bool is_ours(const struct lease *lease) {
    return str_eq(holder(lease->object), lease->identity);
}

static int64_t claimed_ms(const cJSON *object) {
    int64_t seconds = json_integer(object, "spec.leaseDurationSeconds", 0);
    return seconds > 0 ? min64(seconds, LONGEST_DURATION_S) * SECOND_MS : DURATION_MS;
}

/* `object` is NULL for a Lease that does not exist. Takes the arena. */
static void observe(struct lease *lease, struct arena arena, const cJSON *object, struct instant now) {
    const cJSON *before = lease->object;
    bool changed = !str_eq(holder(before), holder(object)) ||
                   !str_eq(json_text(before, "spec.renewTime"), json_text(object, "spec.renewTime"));
    if (changed) {
        /* Deleting the Lease does not tell its holder to stop, so that claim has to run out like any other. */
        const cJSON *claim = object ? object : before;
        bool foreign = *holder(claim) && !str_eq(holder(claim), lease->identity);
        lease->taken_until = foreign ? now.ms + claimed_ms(claim) : 0;
    }
    arena_free(&lease->copy);
    lease->copy = arena;
    lease->object = object;
    lease->current = true;
    if (object && !is_ours(lease))
        lease->held_until = 0;
}

static bool take_answer(struct lease *lease, const struct api_response *response, struct instant now,
                        struct error *err) {
    struct arena arena = {0};
    if (lease->action == READ && response->status == 404) {
        observe(lease, arena, NULL, now);
        return true;
    }
    if (!api_succeeded(response))
        return api_failure(response, err);
    const cJSON *object = json_parse_pruned(&arena, response->body, response->length, err);
    if (!json_text(object, "metadata.resourceVersion")) {
        arena_free(&arena);
        return object ? error_set(err, "the answer is not a Lease") : false;
    }
    observe(lease, arena, object, now);
    return true;
}

static void back_off(struct lease *lease, int64_t retry_after_ms, struct instant now) {
    lease->current = false;
    lease->next_at = now.ms + min64(api_backoff_ms(++lease->failures, retry_after_ms, &lease->random), PERIOD_MS);
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    struct lease *lease = context;
    lease->call = NULL;
    struct error err;
    if (!take_answer(lease, response, now, &err)) {
        if (response->status != 409)
            log_warn("lease request failed", "lease", lease->name, "error", err.text);
        back_off(lease, response->retry_after_ms, now);
        return;
    }
    lease->next_at = now.ms;
    if (lease->action == READ)
        return;
    lease->failures = 0;
    if (lease->action == CLAIM && !lease->releasing) {
        lease->held_until = is_ours(lease) ? lease->sent_at + DURATION_MS * 2 / 3 : 0;
        lease->next_at = lease->sent_at + PERIOD_MS;
    }
}

static void put_lease(struct buf *out, const struct lease *lease, enum action action, struct instant now) {
    const cJSON *object = lease->object;
    struct timestamp_text stamp = timestamp_format_micro(now.unix_ms);
    const char *acquired = is_ours(lease) ? json_text(object, "spec.acquireTime") : NULL;
    int64_t transitions = json_integer(object, "spec.leaseTransitions", 0) + (object && !is_ours(lease));
    buf_puts(out, "{\"apiVersion\":\"coordination.k8s.io/v1\",\"kind\":\"Lease\",\"metadata\":{");
    json_put_member(out, "name", lease->name);
    json_put_member(out, "resourceVersion", json_text(object, "metadata.resourceVersion"));
    metadata_put_foreign(out, object, (struct strings){0});
    buf_puts(out, "}},\"spec\":{");
    json_put_member(out, "holderIdentity", action == CLAIM ? lease->identity : "");
    json_put_integer(out, "leaseDurationSeconds", action == CLAIM ? DURATION_MS / SECOND_MS : 1);
    json_put_member(out, "acquireTime", str_or(acquired, stamp.text));
    json_put_member(out, "renewTime", stamp.text);
    json_put_integer(out, "leaseTransitions", min64(transitions, INT32_MAX));
    buf_puts(out, "}}");
}

static void start(struct lease *lease, enum action action, struct instant now) {
    struct buf path = {0}, body = {0};
    if (action != READ)
        put_lease(&body, lease, action, now);
    bool create = action != READ && !lease->object;
    kind_path(&path, "coordination.k8s.io/v1", "leases", lease->namespace, create ? NULL : lease->name);
    const char *method = action == READ ? "GET" : create ? "POST" : "PUT";
    int64_t timeout_ms = DURATION_MS / 3; /* Leaves time for a second try. */
    struct api_request request = {method, .timeout_ms = timeout_ms, .context = lease, .done = on_done};
    lease->call = api_send(lease->api, request, &path, &body);
    lease->action = action;
    lease->sent_at = now.ms;
    lease->wrote |= action == CLAIM;
    if (!lease->call)
        back_off(lease, 0, now);
}

static void campaign(struct lease *lease, struct instant now) {
    if (!lease->current) {
        start(lease, READ, now);
    } else if (now.ms >= lease->taken_until) {
        start(lease, CLAIM, now);
    } else {
        int64_t wait_ms = random_between(&lease->random, PERIOD_MS * 3 / 4, PERIOD_MS);
        lease->current = false;
        lease->failures = 0;
        lease->next_at = min64(now.ms + wait_ms, lease->taken_until);
    }
}

/* A claim in flight is waited for and not cancelled: it could land after the release, and undo it. */
static int64_t step_release(struct lease *lease, struct instant now) {
    if (!lease->release_by) {
        lease->release_by = now.ms + DURATION_MS / 3;
        lease->next_at = now.ms;
    }
    bool settled = !lease->wrote || (!lease->call && lease->current && !is_ours(lease));
    if (settled || now.ms >= lease->release_by) {
        lease->api->cancel(lease->api, lease->call);
        lease->call = NULL;
        lease->released = true;
        return NEVER;
    }
    if (!lease->call && now.ms >= lease->next_at)
        start(lease, lease->current ? GIVE_UP : READ, now);
    return min64(lease->release_by, lease->call ? NEVER : lease->next_at);
}

int64_t lease_step(struct lease *lease, struct instant now) {
    bool held = lease_held(lease, now);
    if (held != lease->announced)
        log_info(held ? "became the leader" : "no longer the leader", "identity", lease->identity);
    lease->announced = held;
    if (lease->releasing)
        return lease->released ? NEVER : step_release(lease, now);
    if (!lease->call && now.ms >= lease->next_at)
        campaign(lease, now);
    return min64(held ? lease->held_until : NEVER, lease->call ? NEVER : lease->next_at);
}

bool lease_held(const struct lease *lease, struct instant now) {
    return !lease->releasing && now.ms < lease->held_until;
}

void lease_release(struct lease *lease) {
    lease->releasing = true;
}

bool lease_released(const struct lease *lease) {
    return lease->released;
}
