/* chores.h: objects whose status may be out of date, each looked at no more than once a second after a write.
 * A chore is embedded in its object; {0} with a kind is idle. */
#pragma once

#include "codec/kinds.h"

struct chore {
    enum kind kind;
    enum { CHORE_IDLE, CHORE_DUE, CHORE_COOLING } state;
    int64_t until_ms;
    struct chore *prev, *next;
};

struct chores {
    struct chore *due, *cooling;
};

void chores_mark(struct chores *chores, struct chore *chore);
void chores_drop(struct chores *chores, struct chore *chore);
void chores_cool(struct chores *chores, struct chore *chore, int64_t now_ms); /* It is due again in a second. */

/* The first that is due, which stays so until it is dropped or cooled. With none, lowers *wake and returns NULL. */
struct chore *chores_first(struct chores *chores, int64_t now_ms, int64_t *wake);
