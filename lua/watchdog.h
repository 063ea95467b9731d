/* watchdog.h: tells a piece of work that it has used too much CPU time.
 * It owns SIGVTALRM and one timer on the CPU clock of the first thread that calls it, which must be the only one. Such
 * a timer stands still while the thread sleeps or is throttled. It stays armed between calls, so that a call makes no
 * system call, and disarms itself at the first tick that finds nothing to watch. */
#pragma once

#include "base/error.h"

enum { WATCHDOG_ALLOWANCE_MS = 40, WATCHDOG_REPEAT_MS = 5 }; /* Of CPU time. */

/* Until watchdog_stop, `overdue` runs in a signal handler after the allowance, which counts from the first tick, and
 * then again and again. It may leave with siglongjmp, and no signal mask then needs restoring. */
bool watchdog_start(void (*overdue)(void *context), void *context, struct error *err);
void watchdog_stop(void);
