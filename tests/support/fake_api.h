/* fake_api.h: a `struct api` that records requests and does nothing until the test answers them.
 *
 *     struct fake_api fake;
 *     fake_api_init(&fake);
 *     thing_step(thing_new(&fake.api), fake.now);
 *     fake_reply(fake_expect(&fake, "GET", "/api/v1/pods?limit=500"), 403, "{}");
 *     fake_api_free(&fake);
 *
 * A breach of the rules in api.h, such as cancelling a dead handle, fails the test. Calls last until fake_api_free. */
#pragma once

#include "base/api.h"
#include "base/arena.h"

struct fake_call {
    struct fake_api *fake;
    struct api_request request; /* A copy. Its body is NUL-terminated, or NULL. */
    enum { FAKE_OPEN, FAKE_DONE, FAKE_CANCELLED } state;
    bool streaming;
    int64_t sent_ms;
    struct fake_call *next;
};

struct fake_api {
    struct api api;
    struct instant now;      /* What callbacks are told. */
    int refusals;            /* This many of the next sends find no memory. */
    size_t sent;             /* How many calls there have been. */
    struct fake_call *calls; /* Oldest first. */
    struct fake_call *last;
    struct arena arena;
};

void fake_api_init(struct fake_api *fake);
void fake_api_free(struct fake_api *fake);
void fake_advance(struct fake_api *fake, int64_t ms); /* Moves both clocks. It times nothing out. */

size_t fake_open_count(const struct fake_api *fake);
/* The oldest open call with this method and path, where `*` matches any text. */
struct fake_call *fake_find(const struct fake_api *fake, const char *method, const char *path);   /* Or NULL. */
struct fake_call *fake_expect(const struct fake_api *fake, const char *method, const char *path); /* Or fails. */

/* A whole answer. The body of a 200 goes to `data` if the request has it. */
void fake_reply(struct fake_call *call, int status, const char *body);
void fake_respond(struct fake_call *call, struct api_response response); /* The same, with every field. */
void fake_fail(struct fake_call *call, const char *error);               /* Status 0, also in mid-stream. */

/* A 200 in pieces. The first call brings the headers; "" brings no more than that. */
void fake_stream(struct fake_call *call, const char *text);
void fake_end(struct fake_call *call);
