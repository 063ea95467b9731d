/* routes.h: takes a call of the server to the engine, and its verdict back. */
#pragma once

#include "webhook/admission.h"
#include "webhook/server.h"

/* Borrowed for the call. For a review that could not be read, only the verdict is filled in. */
struct answered {
    const struct route *route;
    const struct admission_review *admission;
    int64_t took_us;
};

/* A parsed review can take 32 times its text, and may wait for seconds. One namespace must not use up the memory. */
enum { WAITING_CROWDED_BYTES = 24 << 20, WAITING_NAMESPACE_BYTES = 8 << 20, WAITING_FULL_BYTES = 96 << 20 };

struct router {
    struct engine *engine;
    struct exchange *waiting; /* Starts as NULL. */
    size_t waiting_bytes;
    bool unfit, handing_back;
    void *context;
    void (*decided)(void *context, const struct answered *decision,
                    struct instant now); /* After the answer is given. */
};

/* An unfit replica hands a review that it cannot judge back to the API server, which may then reach another. After
 * the first, it lets none wait. */
void routes_set_unfit(struct router *router, bool unfit);

/* A server's handler; its context is a struct router. */
void routes_handle(void *router, struct server_call *call);
