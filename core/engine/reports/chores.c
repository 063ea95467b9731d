#include "engine/reports/chores.h"

#include "base/clock.h"
#include "base/table.h"

void chores_mark(struct chores *chores, struct chore *chore) {
    if (chore->state != CHORE_IDLE)
        return;
    chore->state = CHORE_DUE;
    DL_APPEND(chores->due, chore);
}

void chores_drop(struct chores *chores, struct chore *chore) {
    struct chore **list = chore->state == CHORE_DUE ? &chores->due : &chores->cooling;
    if (chore->state != CHORE_IDLE)
        DL_DELETE(*list, chore);
    chore->state = CHORE_IDLE;
}

void chores_cool(struct chores *chores, struct chore *chore, int64_t now_ms) {
    chores_drop(chores, chore);
    chore->state = CHORE_COOLING;
    chore->until_ms = now_ms + SECOND_MS;
    DL_APPEND(chores->cooling, chore);
}

struct chore *chores_first(struct chores *chores, int64_t now_ms, int64_t *wake) {
    while (chores->cooling && chores->cooling->until_ms <= now_ms) {
        struct chore *cooled = chores->cooling;
        chores_drop(chores, cooled);
        chores_mark(chores, cooled);
    }
    if (!chores->due && chores->cooling)
        *wake = min64(*wake, chores->cooling->until_ms);
    return chores->due;
}
