/* announcer.h: turns the engine's findings into Events: each once when it appears, and again every hour while it
 * stands, since Events expire. {0} with `events` set is ready. */
#pragma once

#include "engine/engine.h"
#include "explain/report.h"
#include "sync/events.h"

struct announcer {
    struct finder finder;
    struct events *events;
    struct announced *announced;
    struct instant now;
    uint64_t revision;
    int64_t looked_at_ms, again_at_ms;
};

int64_t announcer_step(struct announcer *announcer, struct engine *engine, struct instant now); /* For the leader. */
void announcer_free(struct announcer *announcer);
