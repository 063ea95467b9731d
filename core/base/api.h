/* api.h: how state machines reach an API server. net/ implements it with libcurl, tests with a script.
 * Rules:     (A1) no callback runs inside `send` or `cancel`;
 *            (A2) `done` runs exactly once for a call, unless it is cancelled first; the handle is dead once it starts;
 *            (A3) callbacks may send and cancel freely, their own call included.
 * Ownership: a request is copied by `send`; whatever a callback gets is borrowed for that call. */
#pragma once

#include "base/buf.h"
#include "base/clock.h"

/* Requests of one lane never wait for those of another, and never share a connection with them. */
enum api_lane { LANE_GENERAL, LANE_LEDGER, LANE_WATCH };

struct api_response {
    int status;        /* The HTTP status; 0 if there was no complete answer, and the outcome is unknown. */
    const char *error; /* Why, if the status is 0. */
    const char *body;  /* NUL-terminated, never NULL. Empty if it went to `data`. */
    size_t length;
    int64_t retry_after_ms; /* 0 without a Retry-After header. */
    const char *warnings;   /* The texts of the Warning headers, each ended by a line feed. May be NULL. */
};

struct api_request {
    const char *method;
    const char *path;         /* With its query, already escaped. */
    const char *content_type; /* NULL means application/json. */
    const char *accept;       /* NULL means application/json. */
    const char *body;         /* NULL for none. */
    size_t length;
    int64_t timeout_ms; /* For the whole exchange; 0 means 30 s. */
    enum api_lane lane;
    void *context;
    /* Optional. The body of a 200 then streams here instead of being collected: first a call with no bytes, when the
     * headers are in, then each piece. */
    void (*data)(void *context, const char *bytes, size_t length, struct instant now);
    void (*done)(void *context, const struct api_response *response, struct instant now);
};

struct api_call;

struct api {
    struct api_call *(*send)(struct api *api, const struct api_request *request); /* NULL when out of memory. */
    void (*cancel)(struct api *api, struct api_call *call);                       /* Accepts NULL. */
};

static inline bool api_succeeded(const struct api_response *response) {
    return response->status >= 200 && response->status < 300;
}

/* Sends the request with this path and this body, and frees both. Either may be NULL. NULL when out of memory. */
struct api_call *api_send(struct api *api, struct api_request request, struct buf *path, struct buf *body);

/* Appends NAME=VALUE, escaped, after an & unless `query` is empty. Appends nothing for a NULL value. */
void api_put_parameter(struct buf *query, const char *name, const char *value);

/* Fills `err` with what went wrong, such as "403: pods is forbidden: ...". Always returns false. */
bool api_failure(const struct api_response *response, struct error *err);
struct error api_error(const struct api_response *response); /* The same, to use within one expression. */

/* The wait after the nth failure in a row (from 1): Retry-After if given, else 100 ms doubling to 5 s, with jitter. */
int64_t api_backoff_ms(int failures, int64_t retry_after_ms, uint64_t *random);
