#include "tests/support/capped.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_child(const struct capped *capped) {
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* Or a failure would go on to the next test, in the child. */
    signal(SIGPIPE, SIG_IGN);
    rlim_t bytes = (rlim_t)capped->mib << 20, seconds = (rlim_t)capped->cpu_seconds;
    assert_int_equal(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), 0);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}), 0);
    assert_int_equal(setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds + 1}), 0);
    capped->test();
    _exit(0);
}

void capped_run(void **state) {
    const struct capped *capped = *state;
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        run_child(capped);
    int status = 0;
    struct rusage usage;
    assert_int_equal(wait4(child, &status, 0, &usage), child);
    print_message("%ld ms of CPU time, %ld MiB resident\n",
                  (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                      (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000,
                  usage.ru_maxrss >> 10);
    if (status != 0)
        fail_msg("under %d MiB and %d s: %s", capped->mib, capped->cpu_seconds,
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

const char *repeated(const char *item, int count) {
    struct buf text = {0};
    for (int i = 0; i < count; i++) {
        buf_puts(&text, i ? "," : "");
        const char *rest = item;
        for (const char *mark; (mark = strchr(rest, '#')); rest = mark + 1)
            buf_printf(&text, "%.*s%d", (int)(mark - rest), rest, i);
        buf_puts(&text, rest);
    }
    return text_taken(&text);
}

const char *filled(char byte, size_t count) {
    char *text = ARENA_NEW(test_arena(), char, count + 1);
    assert_non_null(text);
    return memset(text, byte, count);
}
