/* scrapers.h: who may read /metrics. The API server says whose a bearer token is, and whether that user may `get` the
 * path. Only 127.0.0.1 and ::1, from which `kubectl port-forward` comes, need no token.
 * Set `api` and `scrapes`, and leave the rest {0}. */
#pragma once

#include <openssl/sha.h>

#include "base/api.h"
#include "daemon/scrapes.h"

enum { SCRAPERS_WAITING = 256, SCRAPERS_WAITING_OF_GROUP = 8, SCRAPERS_REMEMBERED = 16 };

struct scrapers {
    struct api *api;
    struct scrapes *scrapes;
    struct server_call *waiting[SCRAPERS_WAITING];
    size_t count;
    struct api_call *request; /* About the first that waits. */
    struct allowed_token {
        unsigned char digest[SHA256_DIGEST_LENGTH];
        int64_t until_ms; /* 0 for a free place. */
    } allowed[SCRAPERS_REMEMBERED];
};

/* Refuses the call, or passes it on to the scrapes, now or later. */
void scrapers_check(struct scrapers *scrapers, struct server_call *call);
void scrapers_free(struct scrapers *scrapers); /* Answers none. */
