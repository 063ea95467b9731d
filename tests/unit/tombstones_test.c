#include "model/tombstones.h"
#include "tests/support/cluster.h"

static void a_uid_is_kept_for_a_minute_and_gone_after_ninety_seconds(void **state) {
    (void)state;
    for (int64_t step_ms = 1000; step_ms <= 60000; step_ms += 59000) {
        for (int64_t deleted_ms = 1000000; deleted_ms <= 1030000; deleted_ms += 14999) {
            struct tombstones tombstones = {0};
            tombstones_age(&tombstones, 1000000);
            tombstones_add(&tombstones, "uid-1", deleted_ms);
            for (int64_t age_ms = 0; age_ms <= 60000; age_ms += step_ms)
                tombstones_age(&tombstones, deleted_ms + age_ms);
            assert_true(tombstones_have(&tombstones, "uid-1"));
            assert_false(tombstones_have(&tombstones, "uid-2"));
            tombstones_add(&tombstones, "uid-2", deleted_ms + 90000);
            assert_false(tombstones_have(&tombstones, "uid-1"));
            assert_true(tombstones_have(&tombstones, "uid-2"));
            tombstones_free(&tombstones);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_uid_is_kept_for_a_minute_and_gone_after_ninety_seconds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
