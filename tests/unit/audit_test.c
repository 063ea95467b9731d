#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/json.h"
#include "sync/audit_store.h"
#include "tests/support/fake_api.h"

#define MAPS "/api/v1/namespaces/ns/configmaps"
#define MAP MAPS "/bursar-audit"
#define TODAY "2027-03-09"

static struct fake_api fake;
static struct audit_store store;

static int set_up(void **state) {
    (void)state;
    fake_api_init(&fake);
    timestamp_parse(TODAY "T10:00:00Z", &fake.now.unix_ms);
    store = (struct audit_store){&fake.api, "ns", .time_zone = "UTC"};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    audit_store_free(&store);
    fake_api_free(&fake);
    return 0;
}

static void count(const char *namespace, int64_t peak) {
    audit_store_count(&store, (struct audit_count){"lab", "h100", "OverBudget", namespace, 1, 4000, peak * 1000},
                      fake.now);
}

/* Sleeps as the loop would, until there is a request. */
static struct fake_call *expect(const char *method) {
    for (int64_t wake; wake = audit_store_step(&store, false, fake.now), !fake_open_count(&fake);) {
        assert_true(wake > fake.now.ms && wake != NEVER);
        fake_advance(&fake, wake - fake.now.ms);
    }
    return fake_expect(&fake, method, str_eq(method, "POST") ? MAPS : MAP);
}

static void read_gives(int version, const char *data) {
    fake_reply(expect("GET"), 200,
               arena_printf(&fake.arena, "{\"metadata\":{\"resourceVersion\":\"%d\"},\"data\":{%s}}", version, data));
}

static const cJSON *body_of(const struct fake_call *call) {
    return json_parse(&fake.arena, call->request.body, call->request.length, NULL);
}

static void write_has(const char *method, const char *text, int status) {
    struct fake_call *call = expect(method);
    assert_string_equal(json_text(body_of(call), "data." TODAY), text);
    fake_reply(call, status, "{}");
}

static void a_burst_is_one_write_and_the_next_waits_a_minute(void **state) {
    (void)state;
    assert_true(audit_store_step(&store, false, fake.now) == NEVER);
    for (int i = 0; i < 1000; i++)
        count("a", i == 500 ? 9 : 5);
    fake_reply(expect("GET"), 404, "{}");
    write_has("POST", "lab h100 OverBudget a 1000 4 9\n", 201);
    assert_true(audit_store_step(&store, false, fake.now) == NEVER);

    count("a", 5);
    assert_int_equal(audit_store_step(&store, false, fake.now), fake.now.ms + MINUTE_MS);
    assert_int_equal(fake.sent, 2);
    audit_store_step(&store, true, fake.now);
    fake_expect(&fake, "GET", MAP);
}

static void a_lost_swap_adds_to_what_the_other_replica_stored(void **state) {
    (void)state;
    count("a", 5);
    read_gives(1, "");
    count("b", 6);
    write_has("PATCH", "lab h100 OverBudget a 1 4 5\n", 409);
    read_gives(2, "\"" TODAY "\":\"lab h100 OverBudget a 2 3 7\\n\"");
    assert_string_equal(json_text(body_of(expect("PATCH")), "metadata.resourceVersion"), "2");
    write_has("PATCH", "lab h100 OverBudget a 3 3 7\nlab h100 OverBudget b 1 4 6\n", 200);
    assert_true(audit_store_is_done(&store));
}

static void a_write_of_unknown_outcome_is_not_added_twice(void **state) {
    (void)state;
    count("a", 5);
    read_gives(1, "");
    fake_fail(expect("PATCH"), "timeout");
    write_has("PATCH", "lab h100 OverBudget a 1 4 5\n", 429);
    write_has("PATCH", "lab h100 OverBudget a 1 4 5\n", 409);
    assert_true(audit_store_is_done(&store));
}

static void counts_outlast_a_failed_read_and_a_refused_write(void **state) {
    (void)state;
    count("a", 5);
    fake_fail(expect("GET"), "timeout");
    read_gives(1, "");
    write_has("PATCH", "lab h100 OverBudget a 1 4 5\n", 403);
    read_gives(1, "");
    write_has("PATCH", "lab h100 OverBudget a 1 4 5\n", 200);
}

static void the_32nd_day_is_dropped_and_the_others_are_not_sent(void **state) {
    (void)state;
    count("a", 5);
    read_gives(1, "\"2027-02-06\":\"\",\"2027-02-07\":\"\",\"note\":\"\"");
    const cJSON *data = json_map(body_of(expect("PATCH")), "data");
    assert_int_equal(json_count(data), 2);
    assert_true(cJSON_IsNull(json_get(data, "2027-02-06")));
}

static void a_full_day_stays_in_its_bound_and_keeps_the_sum(void **state) {
    (void)state;
    for (int i = 0; i < 10000; i++)
        count(arena_printf(&fake.arena, "team-%d", i), 5);
    read_gives(1, "\"" TODAY "\":\"- - Other - 5 - -\\n\"");
    const char *text = json_text(body_of(expect("PATCH")), "data." TODAY);
    assert_in_range(strlen(text), AUDIT_DAY_BYTES - 64, AUDIT_DAY_BYTES + 64);
    struct audit stored = {0};
    assert_true(audit_read(&stored, 0, text));
    int64_t requests = 0;
    for (const struct audit_row *row = stored.first; row; row = row->next)
        requests += row->count.requests;
    assert_int_equal(requests, 10005);
    assert_string_equal(stored.last->count.reason, "Other");
    audit_free(&stored);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_burst_is_one_write_and_the_next_waits_a_minute),
        TEST(a_lost_swap_adds_to_what_the_other_replica_stored),
        TEST(a_write_of_unknown_outcome_is_not_added_twice),
        TEST(counts_outlast_a_failed_read_and_a_refused_write),
        TEST(the_32nd_day_is_dropped_and_the_others_are_not_sent),
        TEST(a_full_day_stays_in_its_bound_and_keeps_the_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
