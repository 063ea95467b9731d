#include "sync/events.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "base/json.h"
#include "model/names.h"
#include "tests/support/fake_api.h"

static struct fake_api fake;
static struct events *events;

static int set_up(void **state) {
    (void)state;
    fake_api_init(&fake);
    events = events_new(&fake.api, &(struct events_options){.instance = "bursar-1"});
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    events_free(events);
    assert_int_equal(fake_open_count(&fake), 0);
    fake_api_free(&fake);
    return 0;
}

static void answer_all(int status) {
    for (events_step(events, fake.now); fake_open_count(&fake); events_step(events, fake.now))
        fake_reply(fake_expect(&fake, "POST", "*"), status, "{}");
}

static const cJSON *record(struct event event, const char *path) {
    assert_true(events_record(events, &event, fake.now));
    answer_all(201);
    assert_string_equal(fake.last->request.path, path);
    return json_parse(&fake.arena, fake.last->request.body, fake.last->request.length, NULL);
}

static bool offer(int namespace, int job, const char *reason) {
    struct event event = {"batch/v1",
                          "Job",
                          arena_printf(&fake.arena, "ns-%d", namespace),
                          arena_printf(&fake.arena, "job-%d", job),
                          NULL,
                          reason,
                          .message = "refused"};
    return events_record(events, &event, fake.now);
}

static void an_event_is_a_warning_beside_its_object(void **state) {
    (void)state;
    const cJSON *sent =
        record((struct event){"batch/v1", "Job", "vision", "train", "u1", "OverBudget", .message = "a \"b\"\n"},
               "/api/v1/namespaces/vision/events");
    struct buf involved = {0};
    json_put_tree(&involved, json_get(sent, "involvedObject"));
    assert_string_equal(involved.data, "{\"apiVersion\":\"batch/v1\",\"kind\":\"Job\",\"namespace\":\"vision\","
                                       "\"name\":\"train\",\"uid\":\"u1\"}");
    buf_free(&involved);
    assert_true(str_starts(json_text(sent, "metadata.name"), "train."));
    assert_string_equal(json_text(sent, "type"), "Warning");
    assert_string_equal(json_text(sent, "reason"), "OverBudget");
    assert_string_equal(json_text(sent, "message"), "a \"b\"\n");
    assert_string_equal(json_text(sent, "reportingInstance"), "bursar-1");
}

static void cluster_scoped_objects_go_to_default(void **state) {
    (void)state;
    static const struct event cases[] = {
        {"bursar.dev/v1alpha1", "GPUBudget", NULL, "a", NULL, "R", .message = "m"},
        {"bursar.dev/v1alpha1", "GPUClass", "", "a", NULL, "R", .message = "m"},
        {"v1", "Namespace", "vision", "vision", NULL, "R", .message = "m"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_null(json_at(record(cases[i], "/api/v1/namespaces/default/events"), "involvedObject.namespace"));
}

static void any_name_and_message_make_a_valid_event(void **state) {
    (void)state;
    char letters[3000] = {0}, malformed[3000] = {0};
    memset(letters, 'x', sizeof letters - 1);
    memset(malformed, 0xff, sizeof malformed - 1);
    const struct {
        const char *text;
        size_t message_length;
    } cases[] = {{"", 0}, {"train-", 6}, {"System:Node/..", 14}, {"-.-", 3}, {letters, 1024}, {malformed, 1023}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        fake_advance(&fake, MINUTE_MS);
        const cJSON *sent = record((struct event){"v1", "Pod", "a", cases[i].text, NULL, "R", .message = cases[i].text},
                                   "/api/v1/namespaces/a/events");
        assert_true(name_is_subdomain(json_text(sent, "metadata.name")));
        assert_int_equal(strlen(json_text(sent, "message")), cases[i].message_length);
    }
    assert_false(events_record(events, &(struct event){"v1", "Pod", "../x", "p", NULL, "R", .message = "m"}, fake.now));
}

static void an_object_repeats_a_reason_once_a_minute(void **state) {
    (void)state;
    assert_true(offer(1, 1, "A"));
    assert_true(offer(1, 1, "B"));
    fake_advance(&fake, 59999);
    assert_false(offer(1, 1, "A"));
    fake_advance(&fake, 1);
    assert_true(offer(1, 1, "A"));
}

static void a_burst_in_one_namespace_costs_five_writes(void **state) {
    (void)state;
    for (int job = 0; job < 400; job++)
        assert_int_equal(offer(1, job, "A"), job < 5);
    answer_all(201);
    assert_int_equal(fake.sent, 5);
    fake_advance(&fake, 9999);
    assert_false(offer(1, 5, "A"));
    fake_advance(&fake, 1);
    assert_true(offer(1, 5, "A"));
    assert_false(offer(1, 6, "A"));
}

static void noisy_namespaces_leave_room_for_quiet_ones(void **state) {
    (void)state;
    for (int second = 0; second < 200; second++) {
        for (int noise = 0; noise < 200; noise++)
            offer(noise / 10, second * 10 + noise % 10, "A");
        assert_true(offer(1000 + second, 0, "A"));
        answer_all(201);
        fake_advance(&fake, SECOND_MS);
    }
}

static void all_namespaces_together_get_five_a_second(void **state) {
    (void)state;
    for (int namespace = 0; namespace < 20000; namespace ++) {
        offer(namespace, 0, "A");
        answer_all(201);
        fake_advance(&fake, 10);
    }
    assert_int_equal(fake.sent, 49 + 200 * 5);
}

static void a_slow_server_gets_two_requests_and_failures_are_dropped(void **state) {
    (void)state;
    for (int namespace = 0; namespace < 100; namespace ++) {
        assert_int_equal(offer(namespace, 0, "A"), namespace < 66);
        events_step(events, fake.now);
        fake_advance(&fake, SECOND_MS);
    }
    assert_int_equal(fake.sent, 2);
    fake.refusals = 1;
    answer_all(403);
    assert_int_equal(fake.sent, 65);
    assert_true(offer(100, 0, "A"));
    events_step(events, fake.now);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_event_is_a_warning_beside_its_object),
        TEST(cluster_scoped_objects_go_to_default),
        TEST(any_name_and_message_make_a_valid_event),
        TEST(an_object_repeats_a_reason_once_a_minute),
        TEST(a_burst_in_one_namespace_costs_five_writes),
        TEST(noisy_namespaces_leave_room_for_quiet_ones),
        TEST(all_namespaces_together_get_five_a_second),
        TEST(a_slow_server_gets_two_requests_and_failures_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
