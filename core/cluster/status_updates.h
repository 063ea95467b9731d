/* status_updates.h: objects whose status may be out of date, each looked at no more than once a second after a write.
 * An update is embedded in its object; {0} with a kind is idle. */
#pragma once

#include "codec/kinds.h"

struct status_update {
    enum kind kind;
    enum { UPDATE_IDLE, UPDATE_DUE, UPDATE_COOLING } state;
    int64_t until_ms;
    struct status_update *prev, *next;
};

struct status_updates {
    struct status_update *due, *cooling;
    uint64_t marks; /* Rises whenever a tenant's figures may have changed, whether or not it has a budget. */
};

void status_updates_mark(struct status_updates *status_updates, struct status_update *status_update);
void status_updates_drop(struct status_updates *status_updates, struct status_update *status_update);
/* It is due again in a second. */
void status_updates_cool(struct status_updates *status_updates, struct status_update *status_update, int64_t now_ms);

/* The first that is due, which stays so until it is dropped or cooled. With none, lowers *wake and returns NULL. */
struct status_update *status_updates_first(struct status_updates *status_updates, int64_t now_ms, int64_t *wake);
