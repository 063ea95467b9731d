/* hours.h: reports of GPU-hours, used and allowed. Whatever a callback gets is borrowed for the call. */
#pragma once

#include "base/calendar.h"
#include "engine/engine.h"

struct usage_row {
    const char *namespace;
    struct strings parents; /* The nearest first. */
    int32_t day;
    const char *key;
    int64_t milli_seconds;
};

/* What is stored, and then what is not yet, so one day and key may have two rows. False when out of memory. */
bool engine_each_usage(struct engine *engine, void (*each)(void *context, const struct usage_row *row), void *context);

struct hours_use {
    const char *tenant, *key;
    enum period period;
    int64_t from_ms, until_ms; /* Unix ms of the present period. */
    int64_t limit, used;       /* Milli-hours. */
    enum enforcement enforcement;
};
void engine_each_hours(struct engine *engine, void (*each)(void *context, const struct hours_use *use), void *context);

int64_t engine_usage_lag_s(const struct engine *engine); /* The age of the oldest use that is not stored; 0 for none. */
