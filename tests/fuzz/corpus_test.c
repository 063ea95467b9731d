/* Replays every target's seeds and corpus, with no libFuzzer. */
#include <setjmp.h>
#include <stdarg.h>

#include "tests/fuzz/targets.h"

#include <cmocka.h>

static const struct target *target;
static size_t inputs;

static void run(const char *bytes, size_t length) {
    inputs++;
    target->run(bytes, length);
}

static void keeps_its_properties(void **state) {
    target = *state;
    target_each_seed(target, run);
    inputs = 0;
    target_each_kept(target, run);
    assert_true(inputs > 0);
}

int main(void) {
    struct CMUnitTest tests[TARGET_COUNT];
    for (size_t i = 0; i < TARGET_COUNT; i++)
        tests[i] = (struct CMUnitTest){targets[i].name, keeps_its_properties, .initial_state = (void *)&targets[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
