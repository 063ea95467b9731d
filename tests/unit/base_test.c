#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/rv.h"
#include "base/strings.h"
#include "base/text.h"
#include "tests/support/cluster.h"

static void timestamps_take_offsets_and_fractions(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t ms;
    } cases[] = {
        {"1970-01-01T00:00:01Z", 1000},
        {"2027-03-01T12:00:00Z", START_MS},
        {"2027-03-01T17:30:00+05:30", START_MS},
        {"2027-02-28T23:00:00-13:00", START_MS},
        {"2027-03-01T12:00:00.25Z", START_MS + 250},
        {"2027-03-01T12:00:00.123456789Z", START_MS + 123},
        {"2024-02-29T00:00:00Z", 1709164800000},
    };
    static const char *const malformed[] = {
        NULL,
        "",
        "2027-03-01",
        "2027-03-01T12:00:00",
        "2027-13-01T12:00:00Z",
        "2027-02-30T12:00:00Z",
        "2027-03-01T25:00:00Z",
        "2027-03-01T12:00:00Zx",
    };
    int64_t ms;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        expect_number(cases[i].text, timestamp_parse(cases[i].text, &ms), true);
        expect_number(cases[i].text, ms, cases[i].ms);
    }
    for (size_t i = 0; i < ARRAY_LEN(malformed); i++)
        expect_number(str_or(malformed[i], "NULL"), timestamp_parse(malformed[i], &ms), false);
    expect_text("seconds", timestamp_format(START_MS - 1).text, "2027-03-01T11:59:59Z");
    expect_text("micro", timestamp_format_micro(START_MS + 50).text, "2027-03-01T12:00:00.050000Z");
}

static void every_day_is_read_as_libc_writes_it(void **state) {
    (void)state;
    for (int64_t ms = 0, read = 0; ms < INT64_C(4200000000000); ms += 23 * HOUR_MS + 7 * SECOND_MS) {
        assert_true(timestamp_parse(timestamp_format(ms).text, &read));
        assert_int_equal(read, ms);
    }
}

static void durations_are_whole_numbers_with_units(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t ms;
    } cases[] = {
        {"250ms", 250}, {"90s", 90000}, {"1h30m", 5400000}, {"1m5ms", 60005}, {"8760h", 31536000000}, {"0s", 0},
    };
    static const char *const malformed[] = {
        "", "5", "s", "-1s", "1.5h", "1d", "1h30", "1s ", "9999999999999999999h", "9999999999999h"};
    int64_t ms;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        expect_number(cases[i].text, duration_parse(cases[i].text, &ms, NULL), true);
        expect_number(cases[i].text, ms, cases[i].ms);
    }
    for (size_t i = 0; i < ARRAY_LEN(malformed); i++)
        expect_number(malformed[i], duration_parse(malformed[i], &ms, NULL), false);
}

static void civil_time_follows_the_zone_and_its_summer_time(void **state) {
    (void)state;
    static const struct {
        const char *zone, *at, *want;
    } cases[] = {
        {"UTC", "2027-03-01T12:00:00Z", "2027-3-1 12:00, day 1"},
        {"Europe/Berlin", "2027-03-28T00:59:00Z", "2027-3-28 01:59, day 7"},
        {"Europe/Berlin", "2027-03-28T01:00:00Z", "2027-3-28 03:00, day 7"},
        {"Asia/Kolkata", "2026-12-31T19:00:00Z", "2027-1-1 00:30, day 5"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t ms;
        assert_true(time_zone_check(cases[i].zone, NULL));
        assert_true(timestamp_parse(cases[i].at, &ms));
        struct civil_time t = civil_time_in(cases[i].zone, ms);
        expect_text(cases[i].zone,
                    text_of("%d-%d-%d %02d:%02d, day %d", t.year, t.month, t.day, t.hour, t.minute, t.weekday),
                    cases[i].want);
    }
    static const char *const unknown[] = {"", "Europe", "Europe/Atlantis", "zone.tab"};
    for (size_t i = 0; i < ARRAY_LEN(unknown); i++)
        expect_number(unknown[i], time_zone_check(unknown[i], NULL), false);
}

static void resource_versions_have_up_to_38_digits(void **state) {
    (void)state;
    static const char *const good[] = {"0", "9", "18446744073709551616", "99999999999999999999999999999999999999"};
    static const char *const malformed[] = {NULL, "", "01", "-1", "1a", "100000000000000000000000000000000000000"};
    rv_t rv;
    for (size_t i = 0; i < ARRAY_LEN(good); i++) {
        assert_true(rv_parse(good[i], &rv));
        expect_text("round trip", rv_format(rv).text, good[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(malformed); i++)
        expect_number(str_or(malformed[i], "NULL"), rv_parse(malformed[i], &rv), false);
}

static void text_is_cut_between_characters(void **state) {
    (void)state;
    static const size_t want[] = {0, 1, 1, 1, 4, 5, 5};
    for (size_t most = 0; most < ARRAY_LEN(want); most++)
        assert_int_equal(text_cut("a€b", most), want[most]);
    assert_int_equal(text_char_length("\xf4\x8f\xbf\xbf"), 4);
    assert_int_equal(text_char_length("\xf4\x90\x80\x80"), 0);
}

static void only_a_likely_typo_gets_a_suggestion(void **state) {
    (void)state;
    static const struct {
        const char *wanted, *best;
    } cases[] = {{"h10", "h100"}, {"reserach", "research"}, {"sales", NULL}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct nearest nearest = {.wanted = cases[i].wanted};
        nearest_offer(&nearest, "a100");
        nearest_offer(&nearest, "h100");
        nearest_offer(&nearest, "research");
        expect_text(cases[i].wanted, nearest.best, cases[i].best);
    }
}

static void a_buffer_grows_and_is_cut(void **state) {
    (void)state;
    struct buf buf = {0};
    assert_string_equal(buf_text(&buf), "");
    buf_printf(&buf, "%-5000s", "bcd");
    buf_puts(&buf, "ef");
    assert_string_equal(buf_text(&buf) + 4999, " ef");
    buf_truncate(&buf, 2);
    assert_string_equal(text_taken(&buf), "bc");
}

static void an_arena_keeps_growing_arrays_and_refuses_an_overflowing_size(void **state) {
    (void)state;
    struct arena arena = {0};
    int64_t *items = NULL;
    for (size_t count = 0; count < 1000; count++) {
        assert_string_equal(arena_strndup(&arena, "odd one", 3), "odd");
        items = ARENA_GROW(&arena, items, count);
        items[count] = (int64_t)count;
    }
    for (size_t i = 0; i < 1000; i++)
        assert_int_equal(items[i], i);
    assert_false(arena.failed);
    assert_null(arena_array(&arena, SIZE_MAX / 2 + 1, 2));
    assert_true(arena.failed);
    arena_free(&arena);
}

static void a_list_of_strings_grows_and_takes_no_null(void **state) {
    (void)state;
    struct arena arena = {0};
    struct strings list = {0};
    for (int i = 0; i < 100; i++) {
        assert_false(strings_add(&list, NULL, &arena));
        assert_true(strings_add(&list, arena_printf(&arena, "%d", i), &arena));
    }
    assert_int_equal(list.count, 100);
    assert_string_equal(list.items[0], "0");
    assert_string_equal(list.items[99], "99");
    assert_false(arena.failed);
    arena_free(&arena);
}

static void an_error_gains_context_and_stays_within_its_room(void **state) {
    (void)state;
    struct error err;
    assert_false(error_set(&err, "want %d", 2));
    assert_false(error_wrap(&err, "field %s", "count"));
    assert_string_equal(err.text, "field count: want 2");
    error_set(&err, "%2000s", "");
    error_wrap(&err, "outer");
    assert_true(str_starts(err.text, "outer: "));
    assert_in_range(strlen(err.text), 500, 511);
}

static void a_warning_leaves_a_buffered_log_at_once_with_all_before_it(void **state) {
    (void)state;
    char written[512] = "";
    FILE *real = stderr;
    stderr = fmemopen(written, sizeof written, "w");
    log_set_level(LOG_INFO);
    log_info("first");
    bool waited = !*written;
    log_warn("second");
    bool in_order = strstr(str_or(strstr(written, "first"), ""), "second") != NULL;
    log_set_level(LOG_OFF);
    fclose(stderr);
    stderr = real;
    assert_true(waited);
    assert_true(in_order);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(timestamps_take_offsets_and_fractions),
        CLUSTER_TEST(every_day_is_read_as_libc_writes_it),
        CLUSTER_TEST(durations_are_whole_numbers_with_units),
        CLUSTER_TEST(civil_time_follows_the_zone_and_its_summer_time),
        CLUSTER_TEST(resource_versions_have_up_to_38_digits),
        CLUSTER_TEST(text_is_cut_between_characters),
        CLUSTER_TEST(only_a_likely_typo_gets_a_suggestion),
        CLUSTER_TEST(a_buffer_grows_and_is_cut),
        CLUSTER_TEST(an_arena_keeps_growing_arrays_and_refuses_an_overflowing_size),
        CLUSTER_TEST(a_list_of_strings_grows_and_takes_no_null),
        CLUSTER_TEST(an_error_gains_context_and_stays_within_its_room),
        CLUSTER_TEST(a_warning_leaves_a_buffered_log_at_once_with_all_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
