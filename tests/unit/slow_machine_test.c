/* Policies on a machine where any work takes more CPU time than a script is allowed, as in a VM whose host is busy. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lua/policy.h"

/* The CPU clock gains a second each time that it is read. */
int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    static time_t seconds;
    if (clock_id != CLOCK_THREAD_CPUTIME_ID)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    *tp = (struct timespec){.tv_sec = ++seconds};
    return 0;
}

static void the_shipped_rules_load_although_a_script_is_stopped(void **state) {
    (void)state;
    struct error err = {0};
    struct label script = {"budgets.lua", "while true do end"};
    assert_null(policy_load(&(struct policy_source){.files = {&script, 1}}, &err));
    assert_true(policy_ran_out_of_time(&err));

    /* That has installed the watchdog's handler, which now ticks as often as it would there. */
    timer_t timer;
    struct sigevent tick = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &tick, &timer), 0);
    assert_int_equal(timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 200000}}, NULL), 0);
    struct policy *shipped = policy_load(&(struct policy_source){0}, &err);
    timer_delete(timer);
    if (!shipped)
        fail_msg("%s", err.text);
    policy_free(shipped);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_shipped_rules_load_although_a_script_is_stopped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
