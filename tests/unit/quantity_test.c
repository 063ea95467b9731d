#include <math.h>

#include "base/quantity.h"
#include "tests/support/cluster.h"

static void quantities_are_read_exactly(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t milli;
    } cases[] = {
        {"0", 0},
        {"-0", 0},
        {"+2", 2000},
        {"007", 7000},
        {"0.5", 500},
        {".5", 500},
        {"5.", 5000},
        {"500m", 500},
        {"1000u", 1},
        {"2000000n", 2},
        {"1k", 1000000},
        {"1e3", 1000000},
        {"1E+3", 1000000},
        {"25e-3", 25},
        {"1.5Ki", 1536000},
        {"40Gi", 42949672960000},
        {"9P", 9000000000000000000},
        {"0.001E", 1000000000000000000},
        {"9007199254740993m", 9007199254740993},
        {"9223372036854775806m", INT64_MAX - 1},
        {"1.000000000000000000000000000000", 1000},
        {"0e99999999999999999999", 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t milli;
        expect_number(cases[i].text, quantity_parse(cases[i].text, ROUND_NEVER, &milli, NULL), true);
        expect_number(cases[i].text, milli, cases[i].milli);
    }
}

static void finer_fractions_round_as_asked(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t down, up;
    } cases[] = {
        {"0.0001", 0, 1},
        {"1n", 0, 1},
        {"1.9999", 1999, 2000},
        {"1.000000000000000000000000000001", 1000, 1001},
        {"1e-99999999999999999999", 0, 1},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t milli;
        assert_true(quantity_parse(cases[i].text, ROUND_DOWN, &milli, NULL));
        expect_number(cases[i].text, milli, cases[i].down);
        assert_true(quantity_parse(cases[i].text, ROUND_UP, &milli, NULL));
        expect_number(cases[i].text, milli, cases[i].up);
        expect_number(cases[i].text, quantity_parse(cases[i].text, ROUND_NEVER, &milli, NULL), false);
    }
}

static void other_text_is_refused_with_its_cause(void **state) {
    (void)state;
    static const struct {
        const char *cause, *texts[16];
    } cases[] = {
        {"want a quantity",
         {"", ".", "-", "m", " 1", "1 ", "1.2.3", "1K", "1ki", "1e", "1e+", "1e1.5", "0x10", "NaN", "--1"}},
        {"negative", {"-1", "-1n", "-0.0000000000000000000000001"}},
        {"too large",
         {"9223372036854775808m", "10P", "1E", "8Ei", "1e99999999999999999999",
          "340282366920938463463374607431768211457"}},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        for (const char *const *text = cases[i].texts; *text; text++) {
            int64_t milli;
            struct error err;
            expect_number(*text, quantity_parse(*text, ROUND_DOWN, &milli, &err), false);
            expect_part(*text, err.text, cases[i].cause);
        }
    }
}

static void every_thousandth_survives_being_a_double(void **state) {
    (void)state;
    for (int64_t want = 0; want <= 20000; want++) {
        int64_t milli;
        assert_true(quantity_from_double((double)want / 1000, ROUND_NEVER, &milli, NULL));
        assert_int_equal(milli, want);
    }
}

static void doubles_that_are_no_amount_are_refused(void **state) {
    (void)state;
    const double numbers[] = {NAN, INFINITY, -INFINITY, -0.001, 1e300};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        int64_t milli;
        expect_number(text_of("%g", numbers[i]), quantity_from_double(numbers[i], ROUND_DOWN, &milli, NULL), false);
    }
}

static void quantities_are_written_as_plain_decimals(void **state) {
    (void)state;
    static const struct {
        int64_t milli;
        const char *text;
    } cases[] = {
        {0, "0"},
        {1, "0.001"},
        {1250, "1.25"},
        {100000, "100"},
        {-500, "-0.5"},
        {INT64_MAX, "9223372036854775.807"},
        {INT64_MIN, "-9223372036854775.808"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_text("format", quantity_format(cases[i].milli).text, cases[i].text);
}

static void arithmetic_rounds_up_and_stops_at_the_top(void **state) {
    (void)state;
    assert_int_equal(quantity_add(INT64_MAX - 2, 1), INT64_MAX - 1);
    assert_int_equal(quantity_add(INT64_MAX - 2, 3), INT64_MAX);
    assert_int_equal(quantity_multiply(2000, 125), 250);
    assert_int_equal(quantity_multiply(1, 1), 1);
    assert_int_equal(quantity_multiply(INT64_MAX - 1, 1000), INT64_MAX - 1);
    assert_int_equal(quantity_multiply(INT64_MAX - 1, 1001), INT64_MAX);
    assert_int_equal(quantity_multiply(INT64_MAX, 1), INT64_MAX);
    assert_int_equal(quantity_multiply(INT64_MAX, 0), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(quantities_are_read_exactly),
        CLUSTER_TEST(finer_fractions_round_as_asked),
        CLUSTER_TEST(other_text_is_refused_with_its_cause),
        CLUSTER_TEST(every_thousandth_survives_being_a_double),
        CLUSTER_TEST(doubles_that_are_no_amount_are_refused),
        CLUSTER_TEST(quantities_are_written_as_plain_decimals),
        CLUSTER_TEST(arithmetic_rounds_up_and_stops_at_the_top),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
