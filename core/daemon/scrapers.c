#include "daemon/scrapers.h"

#include <strings.h>

#include "base/json.h"
#include "base/log.h"
#include "codec/access.h"

#define NO_TOKEN \
    "want a bearer token of someone who may get /metrics, as the ClusterRole bursar-metrics-reader allows\n"

enum { TIMEOUT_MS = 3 * SECOND_MS, ALLOWED_FOR_MS = MINUTE_MS };

static const char *token_of(const struct server_call *call) {
    static const char scheme[] = "Bearer ";
    const char *header = call->authorization;
    return header && strncasecmp(header, scheme, strlen(scheme)) == 0 ? header + strlen(scheme) : "";
}

/* The token's place. If it has none, the place of the one that expires first is given to it, or else NULL. */
static struct allowed_token *find_token(struct scrapers *scrapers, const struct server_call *call, bool add) {
    struct allowed_token wanted = {0}, *oldest = scrapers->allowed;
    if (!SHA256((const unsigned char *)token_of(call), strlen(token_of(call)), wanted.digest))
        return NULL;
    for (struct allowed_token *each = oldest; each < scrapers->allowed + SCRAPERS_REMEMBERED; each++) {
        if (each->until_ms && memcmp(each->digest, wanted.digest, sizeof wanted.digest) == 0)
            return each;
        oldest = each->until_ms < oldest->until_ms ? each : oldest;
    }
    return add ? memcpy(oldest, &wanted, sizeof wanted) : NULL;
}

static void start_next(struct scrapers *scrapers);

static void finish_first(struct scrapers *scrapers, int status, const char *text) {
    struct server_call *call = scrapers->waiting[0];
    struct allowed_token *allowed = status == 200 ? NULL : find_token(scrapers, call, false);
    memmove(scrapers->waiting, scrapers->waiting + 1, --scrapers->count * sizeof *scrapers->waiting);
    /* The figures of a replica that cannot reach the API server are those that are needed most. */
    if (status == 200 || (status == 503 && allowed)) {
        scrapes_add(scrapers->scrapes, call);
        return;
    }
    if (allowed)
        allowed->until_ms = 0;
    server_answer_text(call, status, text);
}

static void ask(struct scrapers *scrapers, const char *path, struct buf *body,
                void (*done)(void *context, const struct api_response *response, struct instant now)) {
    struct api_request request = {"POST", path, .timeout_ms = TIMEOUT_MS, .context = scrapers, .done = done};
    scrapers->request = api_send(scrapers->api, request, NULL, body);
    if (!scrapers->request)
        finish_first(scrapers, 503, "out of memory\n");
}

/* The `status` of the API server's answer. Without one, the first call is finished. */
static const cJSON *read_status(struct scrapers *scrapers, const struct api_response *response, struct arena *arena) {
    struct error err = {"no status in the answer"};
    scrapers->request = NULL;
    bool ok = api_succeeded(response) || api_failure(response, &err);
    const cJSON *status = ok ? json_map(json_parse(arena, response->body, response->length, &err), "status") : NULL;
    if (!status) {
        log_warn("cannot check a scraper's token", "error", err.text);
        finish_first(scrapers, 503, "the API server did not check the token\n");
    }
    return status;
}

static void on_access_review(void *context, const struct api_response *response, struct instant now) {
    struct scrapers *scrapers = context;
    struct arena arena = {0};
    const cJSON *status = read_status(scrapers, response, &arena);
    if (json_true(status, "allowed")) {
        struct allowed_token *allowed = find_token(scrapers, scrapers->waiting[0], true);
        if (allowed)
            allowed->until_ms = now.ms + ALLOWED_FOR_MS;
        finish_first(scrapers, 200, NULL);
    } else if (status) {
        finish_first(scrapers, 403, NO_TOKEN);
    }
    arena_free(&arena);
    start_next(scrapers);
}

static void on_token_review(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    struct scrapers *scrapers = context;
    struct arena arena = {0};
    const cJSON *status = read_status(scrapers, response, &arena), *user = json_get(status, "user");
    if (json_true(status, "authenticated")) {
        struct buf body = {0};
        access_put_for_path(&body, user, "get", "/metrics");
        ask(scrapers, "/apis/" ACCESS_API "/" ACCESS_RESOURCE, &body, on_access_review);
    } else if (status) {
        finish_first(scrapers, 401, NO_TOKEN);
    }
    arena_free(&arena);
    start_next(scrapers);
}

/* One at a time, so that made-up tokens cannot take the connections that the rest of the replica needs. */
static void start_next(struct scrapers *scrapers) {
    while (scrapers->count && !scrapers->request) {
        struct buf body = {0};
        buf_puts(&body, "{\"spec\":{");
        json_put_member(&body, "token", token_of(scrapers->waiting[0]));
        buf_puts(&body, "}}");
        ask(scrapers, "/apis/authentication.k8s.io/v1/tokenreviews", &body, on_token_review);
    }
}

static bool has_room(const struct scrapers *scrapers, uint32_t group) {
    size_t own = 0;
    for (size_t i = 0; i < scrapers->count; i++)
        own += scrapers->waiting[i]->group == group;
    return own < SCRAPERS_WAITING_OF_GROUP && scrapers->count < SCRAPERS_WAITING;
}

void scrapers_check(struct scrapers *scrapers, struct server_call *call) {
    const struct allowed_token *allowed = find_token(scrapers, call, false);
    if (address_is_localhost(call->peer) || (allowed && call->arrived.ms < allowed->until_ms)) {
        scrapes_add(scrapers->scrapes, call);
    } else if (!*token_of(call)) {
        server_answer_text(call, 401, NO_TOKEN);
    } else if (!has_room(scrapers, call->group)) {
        server_answer_text(call, 503, "too many tokens are being checked\n");
    } else {
        scrapers->waiting[scrapers->count++] = call;
        start_next(scrapers);
    }
}

void scrapers_free(struct scrapers *scrapers) {
    if (scrapers->api)
        scrapers->api->cancel(scrapers->api, scrapers->request);
}
