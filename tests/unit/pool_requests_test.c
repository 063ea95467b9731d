/* The life of a ResourcePoolStatusRequest: when it is answered, with what, and when it is deleted. */
#include "tests/support/claims.h"
#include "tests/support/devices.h"
#include "tests/support/fake_server.h"

#define REQUESTS "/apis/bursar.dev/v1alpha1/resourcepoolstatusrequests/"
#define PLAIN "slice devices=4;"
#define HALF_THERE "slice of=2 devices=4;"

enum { NO_TIME = -1 };

static void start_at(int version, const char *script) {
    struct objects objects = objects_of(script, version);
    for (size_t i = 0; i < objects.count; i++)
        server_add(objects.items[i]);
    server_start();
}

static void start_with(const char *script) {
    start_at(0, script);
}

static void restart(void) {
    assert_int_equal(server_teardown(NULL), 0);
    server_setup(NULL);
}

static void announce(const char *type, const char *script) {
    server_announce(type, objects_of(script, 0).items[0]);
}

static const char *ago(int seconds) {
    return seconds == NO_TIME ? "null"
                              : text_of("'%s'", timestamp_format(server.fake.now.unix_ms - seconds * SECOND_MS).text);
}

static const cJSON *aged(const char *name, const char *spec, int seconds) {
    return merged(a_pool_request(name, spec), "{'metadata':{'creationTimestamp':%s}}", ago(seconds));
}

static const cJSON *create(const char *spec, int age) {
    return server_announce("ADDED", aged("r", spec, age));
}

static struct fake_call *the_write(void) {
    return fake_expect(&server.fake, "PUT", REQUESTS "r/status*");
}

static const cJSON *written(void) {
    return json_of("%s", the_write()->request.body);
}

static const cJSON *condition_written(void) {
    const cJSON *conditions = json_list(written(), "status.conditions");
    assert_int_equal(json_count(conditions), 1);
    return conditions->child;
}

static void expect_complete(const char *pools, const char *message) {
    expect_text("the pools", pools_shown(json_get(written(), "status")), pools);
    expect_text("the type", json_text(condition_written(), "type"), "Complete");
    expect_text("the message", json_text(condition_written(), "message"), text_of("Calculated status for %s", message));
}

static int sent(const char *method) {
    int count = 0;
    for (const struct fake_call *call = server.fake.calls; call; call = call->next)
        count += str_eq(call->request.method, method) && str_starts(call->request.path, REQUESTS);
    return count;
}

static void accept_write(const cJSON *request) {
    const cJSON *stored = merged(request, "{'status':%s}", json_shown(json_get(written(), "status")));
    fake_reply(the_write(), 200, requoted(json_shown(stored)));
    server_announce("MODIFIED", stored);
}

static void a_request_is_answered_at_once_and_only_once(void **state) {
    (void)state;
    start_with(PLAIN "claim d0; rule device=d1");
    const cJSON *request = server_announce("ADDED", merged(aged("r", "", 0), "{'metadata':{'generation':3}}"));
    expect_complete("4/1/1/2", "1 pools");
    assert_string_equal(json_text(written(), "metadata.resourceVersion"),
                        json_text(request, "metadata.resourceVersion"));
    assert_string_equal(json_text(written(), "kind"), "ResourcePoolStatusRequest");
    assert_string_equal(json_text(condition_written(), "lastTransitionTime"), "2027-03-01T12:00:01Z");
    assert_int_equal(json_integer(condition_written(), "observedGeneration", 0), 3);
    accept_write(request);
    announce("ADDED", "claim name=late d2");
    server_pass(5);
    assert_int_equal(sent("PUT"), 1);
}

static void one_with_any_status_is_left_alone(void **state) {
    (void)state;
    server_add(merged(aged("bare", "", 40), "{'status':{'poolCount':0}}"));
    server_add(merged(aged("done", "", 0), "{'status':{'poolCount':0,'conditions':[{'type':'Complete'}]}}"));
    start_with(PLAIN);
    server_pass(5);
    assert_int_equal(sent("PUT"), 0);
}

static void only_an_incomplete_pool_that_would_be_listed_is_waited_for(void **state) {
    (void)state;
    static const struct {
        const char *script, *spec, *pools, *message;
    } cases[] = {
        {"slice declares=profile devices=2", "", "2/0/0/2 error=PartitionTypeMissing", "1 pools"},
        {PLAIN "slice pool=beta of=2", "'limit':1", "4/0/0/4", "1 pools"},
        {PLAIN "slice pool=beta of=2", "'poolName':'alpha'", "4/0/0/4", "1 pools"},
        {HALF_THERE, "'driver':'nic.io'", "", "0 pools"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++, restart()) {
        start_with(cases[i].script);
        create(cases[i].spec, 0);
        expect_complete(cases[i].pools, cases[i].message);
    }
}

static void an_incomplete_pool_is_reported_after_30_seconds(void **state) {
    (void)state;
    start_with(PLAIN "slice generation=2 of=2 devices=4; slice pool=beta devices=1");
    create("", 0);
    server_pass(30);
    assert_int_equal(sent("PUT"), 0);
    assert_in_range(replica_step(server.replica, true, server.fake.now) - server.fake.now.ms, 1, SECOND_MS);
    server_pass(1);
    expect_complete("uncounted error=PoolIncomplete; 1/0/0/1", "2 pools (1 incomplete)");
}

static void with_no_creation_time_it_waits_until_the_pool_is_complete(void **state) {
    (void)state;
    start_with(HALF_THERE);
    create("", NO_TIME);
    server_pass(130);
    assert_int_equal(sent("PUT") + sent("DELETE"), 0);
    announce("ADDED", "slice name=rest of=2; device last");
    server_pass(1);
    expect_complete("5/0/0/5", "1 pools");
}

static void it_waits_for_a_first_list_even_when_overdue(void **state) {
    (void)state;
    static const char *const kinds[] = {"ResourceSlice", "ResourceClaim", "DeviceTaintRule"};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++, restart()) {
        server_kind(kinds[i])->refusal = LIST_HANGS;
        server_add(aged("r", "", 60));
        start_with(PLAIN "claim d0; rule device=d1");
        server_pass(5);
        expect_number(kinds[i], sent("PUT"), 0);
        server_kind(kinds[i])->refusal = 0;
        server_pass(2);
        expect_complete("4/1/1/2", "1 pools");
    }
}

static void expect_failure_after_30_seconds(const char *kind, const char *cause) {
    server_pass(30);
    expect_number(kind, sent("PUT"), 0);
    server_pass(1);
    assert_string_equal(json_shown(merged(json_get(written(), "status"), "{'conditions':null}")), "{'poolCount':0}");
    assert_string_equal(json_text(condition_written(), "type"), "Failed");
    assert_string_equal(json_text(condition_written(), "status"), "True");
    assert_string_equal(json_text(condition_written(), "reason"), "CalculationFailed");
    const char *message = json_text(condition_written(), "message");
    expect_number(message, strcasestr(message, kind) && strstr(message, cause), true);
}

static void a_kind_that_cannot_be_read_fails_it_after_30_seconds(void **state) {
    (void)state;
    static const struct {
        const char *kind;
        int status;
        bool from_the_start;
    } cases[] = {
        {"ResourceSlice", 403, true},  {"ResourceSlice", 503, false},  {"ResourceClaim", 403, true},
        {"ResourceClaim", 403, false}, {"DeviceTaintRule", 403, true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++, restart()) {
        server_kind(cases[i].kind)->refusal = cases[i].from_the_start ? cases[i].status : 0;
        start_with(PLAIN);
        server_kind(cases[i].kind)->refusal = cases[i].status;
        if (!cases[i].from_the_start)
            server_break_watch(cases[i].kind);
        create("", 0);
        expect_failure_after_30_seconds(cases[i].kind, text_of("%d", cases[i].status));
    }
}

static void with_dra_off_it_fails(void **state) {
    (void)state;
    server.settings.dra = false;
    start_with(PLAIN);
    create("", 0);
    expect_failure_after_30_seconds("ResourceSlice", "");
    for (const struct fake_call *call = server.fake.calls; call; call = call->next)
        assert_null(strstr(call->request.path, "resource.k8s.io"));
}

static void on_answer(struct review *review, struct instant now) {
    (void)now;
    review->done = NULL;
}

static void expect_pod_gets(int gpus, int code) {
    struct review review = {"vision", "p", merged(a_pod("vision", "p", gpus, ""), "{'metadata':{'uid':'uid-p'}}"),
                            .deadline_ms = server.fake.now.ms + 9 * SECOND_MS, .done = on_answer};
    review.route = route_of(KIND_POD);
    engine_review(replica_engine(server.replica), &review, server.fake.now);
    server_turn();
    assert_null(review.done);
    expect_number(str_or(review.verdict.message, "the code"), verdict_code(&review.verdict), code);
    verdict_free(&review.verdict);
}

static void forbidden_slices_leave_the_replica_ready_and_judging(void **state) {
    (void)state;
    server_kind("ResourceSlice")->refusal = server_kind("DeviceTaintRule")->refusal = 403;
    server_kind("ResourcePoolStatusRequest")->refusal = 403;
    server.leader = false;
    server_add(a_namespace("vision", ""));
    server_add(a_budget("vision", "'limits':{'" GPU "':'2'}"));
    start_with(PLAIN);
    server_pass(31);
    expect_text("trouble", replica_trouble(server.replica), NULL);
    expect_pod_gets(3, 403);
    expect_pod_gets(2, 200);
}

static void it_is_answered_if_the_slices_come_back_in_time(void **state) {
    (void)state;
    server_kind("ResourceSlice")->refusal = 403;
    start_with(PLAIN);
    create("", 0);
    server_pass(10);
    server_kind("ResourceSlice")->refusal = 0;
    server_pass(10);
    expect_complete("4/0/0/4", "1 pools");
}

static void absent_rules_are_no_rules(void **state) {
    (void)state;
    server_kind("DeviceTaintRule")->refusal = 404;
    start_with(PLAIN "rule device=d0");
    create("", 0);
    expect_complete("4/0/0/4", "1 pools");
}

static void each_kind_is_read_at_the_version_that_serves_it(void **state) {
    (void)state;
    static const char *const versions[][2] = {{"v1", "v1"}, {"v1beta2", "v1beta2"}, {"v1beta1", "v1alpha3"}};
    for (int version = 0; version < DEVICE_VERSIONS; version++, restart()) {
        server_kind("ResourceSlice")->version = server_kind("ResourceClaim")->version = versions[version][0];
        server_kind("DeviceTaintRule")->version = versions[version][1];
        start_at(version, PLAIN "device a !k=NoSchedule; claim d0; rule device=d1");
        create("", 0);
        expect_complete("5/1/2/2", "1 pools");
    }
}

static void a_new_list_forgets_what_it_lacks(void **state) {
    (void)state;
    static const char *const kinds[] = {"ResourceSlice", "ResourceClaim", "DeviceTaintRule"};
    start_with(PLAIN "slice pool=beta devices=1; claim d0; claim d1; rule device=d2; rule device=d3");
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        server_kind(kinds[i])->count = 1;
        server_break_watch(kinds[i]);
    }
    server_pass(2);
    create("", 0);
    expect_complete("4/1/1/2", "1 pools");
}

static void a_404_ends_the_matter(void **state) {
    (void)state;
    start_with(PLAIN);
    create("", 0);
    fake_reply(the_write(), 404, "{}");
    server_pass(10);
    assert_int_equal(sent("PUT"), 1);
    server_announce("ADDED", merged(aged("r", "", 0), "{'metadata':{'uid':'another'}}"));
    expect_complete("4/0/0/4", "1 pools");
}

static void after_a_conflict_it_is_judged_afresh(void **state) {
    (void)state;
    start_with(PLAIN);
    const cJSON *request = create("", 0);
    fake_reply(the_write(), 409, "{}");
    announce("ADDED", "claim d0");
    request = server_announce("MODIFIED", merged(request, "{'metadata':{'labels':{'a':'b'}}}"));
    server_pass(1);
    expect_complete("4/1/0/3", "1 pools");
    assert_string_equal(json_text(written(), "metadata.resourceVersion"),
                        json_text(request, "metadata.resourceVersion"));
    fake_reply(the_write(), 409, "{}");
    server_announce("MODIFIED", merged(request, "{'status':{'poolCount':1}}"));
    server_pass(10);
    assert_int_equal(sent("PUT"), 2);
}

static void a_slow_write_is_not_sent_again(void **state) {
    (void)state;
    start_with(PLAIN);
    create("", 0);
    server_pass(10);
    assert_int_equal(sent("PUT"), 1);
}

static void failed_writes_back_off_and_never_stop(void **state) {
    (void)state;
    static const int statuses[] = {0, 403, 409, 422, 503};
    for (size_t i = 0; i < ARRAY_LEN(statuses); i++, restart()) {
        start_with(PLAIN);
        create("", 0);
        for (int second = 0; second < 60; second++, server_pass(1))
            for (struct fake_call *call; (call = fake_find(&server.fake, "PUT", REQUESTS "*")); server_turn())
                fake_respond(call, (struct api_response){.status = statuses[i], .error = "no answer", .body = "{}"});
        if (sent("PUT") < 4 || sent("PUT") > 30)
            fail_msg("after status %d: %d writes in a minute", statuses[i], sent("PUT"));
        server_pass(60);
        expect_complete("4/0/0/4", "1 pools");
    }
}

static void a_deleted_request_is_forgotten(void **state) {
    (void)state;
    start_with(HALF_THERE);
    server_announce("DELETED", create("", 29));
    server_pass(5);
    assert_int_equal(sent("PUT"), 0);
}

static void only_the_leader_writes_and_deletes(void **state) {
    (void)state;
    server.leader = false;
    server_add(merged(aged("old", "", 7200), "{'status':{'poolCount':0}}"));
    start_with(PLAIN);
    create("", 0);
    server_pass(65);
    assert_int_equal(sent("PUT") + sent("DELETE"), 0);
    server.leader = true;
    server_pass(1);
    expect_complete("4/0/0/4", "1 pools");
    server_pass(60);
    fake_expect(&server.fake, "DELETE", REQUESTS "old*");
}

static const char *condition(const char *type, int age) {
    return text_of("{'type':'%s','status':'True','lastTransitionTime':%s}", type, ago(age));
}

/* Answers every DELETE for so long, and returns the names. */
static const char *deleted_during(int seconds, int status) {
    struct buf names = {0};
    for (; seconds > 0; seconds--) {
        server_pass(1);
        for (struct fake_call *call; (call = fake_find(&server.fake, "DELETE", REQUESTS "*")); server_turn()) {
            const char *name = call->request.path + strlen(REQUESTS);
            assert_string_equal(json_text(json_of("%s", call->request.body), "preconditions.uid"),
                                text_of("uid-%s", name));
            buf_printf(&names, "<%s>", name);
            fake_reply(call, status, "{}");
            if (status == 200)
                server_announce("DELETED", a_pool_request(name, ""));
        }
    }
    return text_taken(&names);
}

static void requests_expire_an_hour_after_their_answer_or_a_day_without_one(void **state) {
    (void)state;
    enum { HOUR = 3600, DAY = 24 * HOUR, WATCHED = 62 };
    const struct {
        const char *name;
        int age;
        const char *conditions; /* NULL for no status. */
        bool expires;
    } cases[] = {
        {"fresh", 0, condition("Complete", 0), false},
        {"half-an-hour", 2 * DAY, condition("Complete", HOUR / 2), false},
        {"an-hour-at-the-end", 2 * HOUR, condition("Complete", HOUR - WATCHED), false},
        {"an-hour", 2 * HOUR, condition("Complete", HOUR), true},
        {"two-hours", 2 * HOUR, condition("Complete", 2 * HOUR), true},
        {"failed", 0, condition("Failed", 2 * HOUR), true},
        {"no-time", 2 * DAY, condition("Complete", NO_TIME), false},
        {"first-counts", 2 * HOUR,
         text_of("%s,%s,%s", condition("Other", DAY), condition("Failed", 0), condition("Complete", DAY)), false},
        {"no-condition", 2 * HOUR, condition("Other", 0), true},
        {"no-condition-yet", HOUR - WATCHED, "", false},
        {"waiting", 0, NULL, false},
        {"waiting-a-day-at-the-end", DAY - WATCHED, NULL, false},
        {"waiting-25-hours", DAY + HOUR, NULL, true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const cJSON *request = aged(cases[i].name, "", cases[i].age);
        server_add(cases[i].conditions
                       ? merged(request, "{'status':{'poolCount':0,'conditions':[%s]}}", cases[i].conditions)
                       : request);
    }
    server_kind("ResourceSlice")->refusal = LIST_HANGS;
    server_start();
    const char *deleted = deleted_during(WATCHED - 1, 200);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_number(cases[i].name, strstr(deleted, text_of("<%s>", cases[i].name)) != NULL, cases[i].expires);
}

static void a_refused_delete_waits_for_the_next_minute(void **state) {
    (void)state;
    static const int statuses[] = {403, 404, 409};
    for (size_t i = 0; i < ARRAY_LEN(statuses); i++, restart()) {
        server_add(merged(aged("r", "", 7200), "{'status':{'poolCount':0}}"));
        server_start();
        server_break_watch("ResourcePoolStatusRequest"); /* While the first is under way. */
        deleted_during(125, statuses[i]);
        assert_int_equal(sent("PUT"), 0);
        assert_in_range(sent("DELETE"), statuses[i] == 403 ? 2 : 1, 3);
    }
}

static void without_slices_it_fails_and_is_deleted_an_hour_later(void **state) {
    (void)state;
    server_kind("ResourceSlice")->refusal = 404;
    server_start();
    const cJSON *request = create("", 0);
    expect_failure_after_30_seconds("ResourceSlice", "serve");
    accept_write(request);
    server.fake.now.unix_ms += 58 * MINUTE_MS;
    assert_string_equal(deleted_during(120, 200), "");
    assert_string_equal(deleted_during(61, 200), "<r>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(a_request_is_answered_at_once_and_only_once),
        SERVER_TEST(one_with_any_status_is_left_alone),
        SERVER_TEST(only_an_incomplete_pool_that_would_be_listed_is_waited_for),
        SERVER_TEST(an_incomplete_pool_is_reported_after_30_seconds),
        SERVER_TEST(with_no_creation_time_it_waits_until_the_pool_is_complete),
        SERVER_TEST(it_waits_for_a_first_list_even_when_overdue),
        SERVER_TEST(a_kind_that_cannot_be_read_fails_it_after_30_seconds),
        SERVER_TEST(with_dra_off_it_fails),
        SERVER_TEST(forbidden_slices_leave_the_replica_ready_and_judging),
        SERVER_TEST(it_is_answered_if_the_slices_come_back_in_time),
        SERVER_TEST(absent_rules_are_no_rules),
        SERVER_TEST(each_kind_is_read_at_the_version_that_serves_it),
        SERVER_TEST(a_new_list_forgets_what_it_lacks),
        SERVER_TEST(a_404_ends_the_matter),
        SERVER_TEST(after_a_conflict_it_is_judged_afresh),
        SERVER_TEST(a_slow_write_is_not_sent_again),
        SERVER_TEST(failed_writes_back_off_and_never_stop),
        SERVER_TEST(a_deleted_request_is_forgotten),
        SERVER_TEST(only_the_leader_writes_and_deletes),
        SERVER_TEST(requests_expire_an_hour_after_their_answer_or_a_day_without_one),
        SERVER_TEST(a_refused_delete_waits_for_the_next_minute),
        SERVER_TEST(without_slices_it_fails_and_is_deleted_an_hour_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
