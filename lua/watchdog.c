#include "lua/watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id /* Older glibc has the member but not its documented name. */
#define sigev_notify_thread_id _sigev_un._tid
#endif

#define WATCHDOG_SIGNAL SIGVTALRM

enum { MS_NS = 1000 * 1000, TICK_NS = 5 * MS_NS };

static timer_t timer;
static bool has_timer;

/* Shared with the signal handler. */
static volatile struct {
    sig_atomic_t armed, watching, ticking;
    int64_t deadline_ms; /* 0 until the first tick. */
    void (*overdue)(void *context);
    void *context;
} dog;

static bool set_period(long ns) {
    struct itimerspec period = {.it_interval.tv_nsec = ns, .it_value.tv_nsec = ns};
    dog.armed = ns > 0;
    if (timer_settime(timer, 0, &period, NULL) == 0)
        return true;
    dog.armed = false;
    return false;
}

static int64_t cpu_ms(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / MS_NS;
}

static void on_tick(int signal) {
    (void)signal;
    if (dog.ticking) /* The signal is not blocked meanwhile, so that `overdue` can jump out cheaply. */
        return;
    dog.ticking = true;
    int saved_errno = errno;
    if (!dog.watching) {
        set_period(0);
    } else if (dog.deadline_ms == 0) {
        dog.deadline_ms = cpu_ms() + WATCHDOG_ALLOWANCE_MS;
    } else if (cpu_ms() >= dog.deadline_ms) {
        dog.deadline_ms = cpu_ms() + WATCHDOG_REPEAT_MS;
        dog.overdue(dog.context);
    }
    errno = saved_errno;
    dog.ticking = false;
}

/* A child process inherits no timer. */
static void forget_timer(void) {
    has_timer = false;
    dog.armed = false;
}

static bool create_timer(void) {
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART | SA_NODEFER};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WATCHDOG_SIGNAL};
    event.sigev_notify_thread_id = gettid();
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, WATCHDOG_SIGNAL);
    has_timer = sigaction(WATCHDOG_SIGNAL, &action, NULL) == 0 && pthread_sigmask(SIG_UNBLOCK, &ours, NULL) == 0 &&
                pthread_atfork(NULL, NULL, forget_timer) == 0 &&
                timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0;
    return has_timer;
}

bool watchdog_start(void (*overdue)(void *context), void *context, struct error *err) {
    dog.overdue = overdue;
    dog.context = context;
    dog.deadline_ms = 0;
    dog.watching = true; /* Before `armed` is read: from here on no tick disarms the timer. */
    if (dog.armed || ((has_timer || create_timer()) && set_period(TICK_NS)))
        return true;
    dog.watching = false;
    return error_set(err, "cannot start the timer that limits Lua: %s", strerror(errno));
}

void watchdog_stop(void) {
    dog.watching = false;
    dog.ticking = false;
}
