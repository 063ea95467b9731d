#include "cluster/status_updates.h"

#include "base/clock.h"
#include "cluster/private.h"

void status_updates_mark(struct status_updates *status_updates, struct status_update *status_update) {
    if (status_update->state != UPDATE_IDLE)
        return;
    status_update->state = UPDATE_DUE;
    DL_APPEND(status_updates->due, status_update);
}

void status_updates_drop(struct status_updates *status_updates, struct status_update *status_update) {
    struct status_update **list = status_update->state == UPDATE_DUE ? &status_updates->due : &status_updates->cooling;
    if (status_update->state != UPDATE_IDLE)
        DL_DELETE(*list, status_update);
    status_update->state = UPDATE_IDLE;
}

void status_updates_cool(struct status_updates *status_updates, struct status_update *status_update, int64_t now_ms) {
    status_updates_drop(status_updates, status_update);
    status_update->state = UPDATE_COOLING;
    status_update->until_ms = now_ms + SECOND_MS;
    DL_APPEND(status_updates->cooling, status_update);
}

struct status_update *status_updates_first(struct status_updates *status_updates, int64_t now_ms, int64_t *wake) {
    while (status_updates->cooling && status_updates->cooling->until_ms <= now_ms) {
        struct status_update *cooled = status_updates->cooling;
        status_updates_drop(status_updates, cooled);
        status_updates_mark(status_updates, cooled);
    }
    if (!status_updates->due && status_updates->cooling)
        *wake = min64(*wake, status_updates->cooling->until_ms);
    return status_updates->due;
}
