/* capped.h: a test that runs in a child process under caps on address space and CPU time, and fails if it meets one.
 * Whatever the child leaves behind goes with it, so such a test has no teardown. */
#pragma once

#include "tests/support/cluster.h"

struct capped {
    void (*test)(void);
    int mib, cpu_seconds;
};

void capped_run(void **state);
#define CAPPED(test, mib, cpu_seconds)                    \
    {                                                     \
#test, capped_run, NULL, NULL, &(struct capped) { \
            test, mib, cpu_seconds                        \
        }                                                 \
    }

/* `count` items with commas between, in each of which # is its number. It lives as cluster.h's texts do. */
const char *repeated(const char *item, int count);
const char *filled(char byte, size_t count);
