/* writer.h: sends the writes that the engine wants, a few at a time. No I/O of its own, and no clock.
 * Nothing is retried here: the engine wants a write again until it sees its effect. */
#pragma once

#include "base/api.h"
#include "engine/engine.h"

enum { WRITER_SLOTS = 3 };

struct writer {
    struct api *api;
    struct writer_slot {
        struct writer *writer;
        struct api_call *call;
    } slots[WRITER_SLOTS];
    struct write write;
    int failures;
    int64_t pause_until_ms, log_at_ms;
    uint64_t random;
};

/* Start from {.api =, .random =}. Step it only while this replica holds the Lease. */
int64_t writer_step(struct writer *writer, struct engine *engine, struct instant now);
void writer_free(struct writer *writer);
