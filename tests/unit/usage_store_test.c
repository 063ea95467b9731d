/* What is stored of GPU-hours, by a replica whose clock the test moves. The zone is Europe/Berlin, where 2027-10-31
 * ends a month and has 25 hours. */
#include "metering/metering.h"
#include "tests/support/claims.h"
#include "tests/support/fake_server.h"

#define USAGES "/apis/bursar.dev/v1alpha1/gpuusages"

static const cJSON *records[4]; /* Of October and November; and the same of one person. */
static const char *budget;      /* The spec of research; NULL for none. */
static int writes;

static void set_clock(const char *time) {
    assert_true(timestamp_parse(text_of("2027-%sZ", time), &server.fake.now.unix_ms));
}

static const cJSON **record_of(const cJSON *object) {
    return &records[str_eq(json_text(object, "spec.month"), "2027-11") + 2 * (json_text(object, "spec.user") != NULL)];
}

static void keep(const cJSON *record) {
    *record_of(record) = server_announce("MODIFIED", record);
}

/* As the API server would: a create of what exists, and a patch of another version, conflict. */
static void serve_writes(void) {
    for (struct fake_call *call;
         (call = fake_find(&server.fake, "POST", USAGES)) || (call = fake_find(&server.fake, "PATCH", USAGES "/*"));) {
        const cJSON *sent = json_of("%s", call->request.body), *old = *record_of(sent);
        bool current = str_eq(json_text(sent, "metadata.resourceVersion"), json_text(old, "metadata.resourceVersion"));
        writes += current;
        fake_reply(call, current ? 200 : 409, "{}");
        if (current)
            keep(old ? merged(old, "%s", json_shown(sent)) : sent);
    }
}

/* The wall clock goes to that time, and stands there while the replica does what is due. */
static void at(const char *time) {
    for (int i = 0; i < 3; i++) {
        fake_advance(&server.fake, 2 * SECOND_MS);
        set_clock(time);
        server_turn();
        serve_writes();
    }
}

/* The same, for long enough that the leader's own timers run out. */
static void much_later(const char *time) {
    for (int i = 0; i < 14; i++) {
        fake_advance(&server.fake, 25 * SECOND_MS);
        set_clock(time);
        server_turn();
    }
    at(time);
}

static const cJSON *running(const char *name, int gpus, const char *since) {
    return merged(a_pod("vision", name, gpus, "'nodeName':'n'"),
                  "{'status':{'conditions':[{'type':'PodScheduled','status':'True','lastTransitionTime':'2027-%sZ'}]}}",
                  since);
}

static const cJSON *finished(const cJSON *pod, const char *time) {
    return merged(
        pod,
        "{'status':{'phase':'Succeeded','containerStatuses':[{'state':{'terminated':{'finishedAt':'2027-%sZ'}}}]}}",
        time);
}

/* A crash, if a replica runs, and a new one that finds these objects. */
static void restart(const char *time, const cJSON *const *objects) {
    server_stop();
    memset(server.kinds, 0, sizeof server.kinds);
    server_add(a_namespace("vision", "'bursar.dev/parent':'research'"));
    server_add(merged(a_class("h100", GPU, ""), "{'metadata':{'finalizers':['%s']}}", kind_info[KIND_CLASS].finalizer));
    if (budget)
        server_add(a_budget("research", budget));
    for (size_t i = 0; i < ARRAY_LEN(records); i++) {
        if (records[i]) {
            server_add(records[i]);
            records[i] = merged(records[i], "{'metadata':{'resourceVersion':'%d'}}", server.version);
        }
    }
    for (; *objects; objects++)
        server_add(*objects);
    set_clock(time);
    server.fake.now.unix_ms -= SECOND_MS;
    server.leader = false;
    server_start();
    server.leader = true;
    at(time);
}
#define RESTART(time, ...) restart(time, (const cJSON *const[]){__VA_ARGS__, NULL})

static const char *stored(const char *day) {
    const cJSON *seconds = json_at(records[str_starts(day, "11")], "spec.seconds");
    return json_text(json_get(seconds, text_of("2027-%s", day)), "h100");
}

static int setup(void **state) {
    server_setup(state);
    server.settings.time_zone = "Europe/Berlin";
    memset(records, 0, sizeof records);
    writes = 0;
    budget = NULL;
    return 0;
}

static void hours_equal_the_worked_example_to_the_second(void **state) {
    (void)state;
    const cJSON *train = running("train", 2, "10-30T21:00:00"), *eval = running("eval", 1, "10-31T00:30:00");
    RESTART("10-30T21:00:00", NULL);
    server_announce("ADDED", train);
    much_later("10-31T00:30:00");
    expect_text("the hour before midnight", stored("10-30"), "7200");
    expect_text("so far today", stored("10-31"), "18000");

    /* Another replica leads, stores until 01:00 and dies. This one saw the pod end, and stores that when it leads. */
    server.leader = false;
    server_announce("ADDED", eval);
    at("10-31T01:00:01");
    keep(merged(records[0],
                "{'spec':{'meteredUntil':'2027-10-31T01:00:00Z','seconds':{'2027-10-31':{'h100':'23400'}}}}"));
    at("10-31T01:30:07");
    server_announce("DELETED", eval);
    at("10-31T01:31:00");
    expect_text("a follower stores nothing", stored("10-31"), "23400");
    server.leader = true;
    at("10-31T01:31:00");
    expect_text("2 for 3:31:00, and 1 for 1:00:07", stored("10-31"), "28927");

    /* No replica runs over the month's end, while a job comes and finishes. */
    RESTART("10-31T23:30:00", train, finished(running("batch", 4, "10-31T22:45:00"), "10-31T23:15:30"));
    at("11-01T00:00:01");
    server_announce("DELETED", train);
    at("11-01T00:00:01");
    expect_text("2 for 25 hours, 1 for 1:00:07, and 4 for 0:15:00", stored("10-31"), "187207");
    expect_text("2 for 1:00:01, and 4 for 0:15:30", stored("11-01"), "10922");
    expect_text("October's end", json_text(records[0], "spec.meteredUntil"), "2027-10-31T23:00:00Z");
    expect_text(
        "the record", json_shown(json_get(records[1], "spec")),
        "{'namespace':'vision','month':'2027-11','timeZone':'Europe/Berlin','meteredUntil':'2027-11-01T00:00:01Z',"
        "'parents':['research'],'seconds':{'2027-11-01':{'nvidia.com/gpu':'10922','total':'10922','h100':'10922'}}}");

    int before = writes;
    RESTART("11-02T00:00:00", finished(running("batch", 4, "10-31T22:45:00"), "10-31T23:15:30"));
    much_later("11-03T00:00:00");
    expect_number("writes with nothing running", writes - before, 0);
}

static const cJSON *labelled(const cJSON *pod, const char *preemptible) {
    return merged(pod, "{'metadata':{'labels':{'bursar.dev/preemptible':'%s'}}}", preemptible);
}

static const char *stored_preemptible(const char *day) {
    return json_text(json_get(json_at(records[0], "spec.preemptibleSeconds"), text_of("2027-%s", day)), "h100");
}

static void preemptible_seconds_are_stored_apart_through_a_restart_and_a_move(void **state) {
    (void)state;
    const cJSON *firm = running("firm", 1, "10-05T10:00:00");
    const cJSON *spare = labelled(running("spare", 2, "10-05T10:00:00"), "true");
    RESTART("10-05T10:00:10", firm, spare);
    much_later("10-05T11:00:00");
    expect_text("all of an hour", stored("10-05"), "10800");
    expect_text("its preemptible part", stored_preemptible("10-05"), "7200");

    RESTART("10-05T12:00:00", firm, spare,
            finished(labelled(running("brief", 4, "10-05T11:10:00"), "true"), "10-05T11:11:40"));
    much_later("10-05T12:00:00");
    expect_text("an outage, with a pod that ended in it", stored_preemptible("10-05"), "14800");

    server_announce("MODIFIED", a_namespace("vision", "'bursar.dev/parent':'teaching'"));
    at("10-05T12:00:00");
    at("10-05T12:01:00");
    server_announce("MODIFIED", labelled(spare, "false"));
    at("10-05T12:01:00");
    much_later("10-05T13:00:00");
    expect_text("all of three hours", stored("10-05"), "32800");
    expect_text("until the pod was made firm", stored_preemptible("10-05"), "14920");
    expect_text("before the move",
                json_text(json_list(records[0], "spec.moves")->child, "preemptibleSecondsBefore.h100"), "14800");
}

static const cJSON *adas(const cJSON *pod) {
    return merged(pod, "{'metadata':{'annotations':{'bursar.dev/user':'ada@example.edu'}}}");
}

static const char *stored_for_ada(void) {
    return json_text(json_get(json_at(records[2], "spec.seconds"), "2027-10-05"), "h100");
}

static void a_persons_seconds_are_stored_beside_the_namespaces_through_a_restart(void **state) {
    (void)state;
    const cJSON *older = running("older", 1, "10-05T10:00:00"), *hers = adas(running("hers", 2, "10-05T10:00:00"));
    budget = "'perUser':{}";
    RESTART("10-05T10:00:10", older, hers);
    much_later("10-05T11:00:00");
    expect_text("the namespace's hour", stored("10-05"), "10800");
    expect_text("her hour", stored_for_ada(), "7200");
    expect_text("her record", json_text(records[2], "metadata.name"), "2027-10.vision.e66183d01d667dfe8718dc4e");

    RESTART("10-05T12:00:00", older, hers, finished(adas(running("brief", 4, "10-05T11:10:00")), "10-05T11:11:40"));
    much_later("10-05T12:00:00");
    expect_text("the namespace after an outage", stored("10-05"), "22000");
    expect_text("she after an outage", stored_for_ada(), "14800");

    at("10-05T12:01:00");
    server_announce("MODIFIED", finished(hers, "10-05T12:00:30"));
    much_later("10-05T13:00:00");
    expect_text("an end that was reported late", stored_for_ada(), "14860");
}

static void people_are_metered_only_while_a_budget_has_per_user(void **state) {
    (void)state;
    budget = "";
    RESTART("10-05T10:30:00", adas(running("hers", 1, "10-05T10:00:00")));
    much_later("10-05T11:00:00");
    assert_null(records[2]);
    server_announce("MODIFIED", a_budget("research", "'perUser':{}"));
    at("10-05T11:00:00");
    at("10-05T11:01:00");
    server_announce("MODIFIED", a_budget("research", ""));
    at("10-05T11:01:00");
    much_later("10-05T12:00:00");
    expect_text("her minute", stored_for_ada(), "60");
    expect_text("the namespace's hours", stored("10-05"), "7200");
}

static void a_leader_with_a_stale_cache_adds_nothing_twice(void **state) {
    (void)state;
    const cJSON *train = running("train", 1, "10-05T10:00:00");
    RESTART("10-05T11:00:00", train);
    const cJSON *unseen = merged(records[0], "{'metadata':{'resourceVersion':'99999'},'spec':{'meteredUntil':'2027-10-"
                                             "05T11:30:00Z','seconds':{'2027-10-05':{'h100':'5400'}}}}");
    records[0] = unseen;
    much_later("10-05T12:00:00");
    expect_text("its write conflicts", stored("10-05"), "5400");
    keep(unseen);
    at("10-05T12:00:00");
    expect_text("and is made again on top", stored("10-05"), "7200");
}

static void a_write_whose_answer_is_lost_is_not_added_again(void **state) {
    (void)state;
    const cJSON *train = running("train", 1, "10-05T10:00:00");
    RESTART("10-05T11:00:00", train);
    at("10-05T11:01:00");
    server_announce("DELETED", train);
    server_pass(1);
    struct fake_call *call = fake_expect(&server.fake, "PATCH", USAGES "/2027-10.vision");
    fake_fail(call, "timeout");
    keep(merged(records[0], "%s", json_shown(json_of("%s", call->request.body))));
    much_later("10-05T12:00:00");
    expect_text("stored", stored("10-05"), "3660");
    expect_number("writes", writes, 1);
}

static void steady_use_is_stored_once_an_interval(void **state) {
    (void)state;
    RESTART("10-05T11:00:00", running("train", 1, "10-05T10:00:00"));
    much_later("10-05T11:04:59");
    expect_text("before", stored("10-05"), "3600");
    much_later("10-05T11:05:00");
    expect_text("after", stored("10-05"), "3900");
}

static void while_a_watch_is_broken_only_what_is_still_there_counts(void **state) {
    (void)state;
    const cJSON *stays = running("stays", 1, "10-05T10:00:00");
    RESTART("10-05T11:00:00", stays, running("goes", 8, "10-05T10:00:00"));
    *server_kind("Pod") = (struct served){.refusal = LIST_HANGS};
    server_break_watch("Pod");
    server_add(stays);
    server_add(running("comes", 2, "10-05T11:50:00"));
    at("10-05T12:00:00");
    expect_text("nothing is stored meanwhile", stored("10-05"), "32400");
    server_kind("Pod")->refusal = 0;
    at("10-05T12:00:00");
    expect_text("1 for the hour and 2 for 10 minutes more", stored("10-05"), "37200");
}

static void a_broken_watch_of_nodes_loses_nothing(void **state) {
    (void)state;
    const cJSON *train = running("train", 1, "10-05T10:00:00");
    RESTART("10-05T11:00:00", train);
    server_kind("Node")->refusal = LIST_HANGS;
    server_break_watch("Node");
    at("10-05T11:30:00");
    server_announce("DELETED", train);
    server_kind("Node")->refusal = 0;
    at("10-05T12:00:00");
    expect_text("stored", stored("10-05"), "5400");
}

static void given(const char *spec) {
    records[0] = json_of("{'kind':'GPUUsage','metadata':{'name':'2027-10.vision'},'spec':{'namespace':'vision','month':"
                         "'2027-10',%s}}",
                         spec);
}

static void a_record_that_is_partly_unreadable_is_added_to(void **state) {
    (void)state;
    given("'meteredUntil':'2027-10-05T10:00:00Z','seconds':{'2027-10-1':{'h100':'7'},'2027-10-05':{'a "
          "b':'1','h100':'5'}}");
    RESTART("10-05T11:00:00", running("train", 1, "10-05T09:00:00"));
    expect_text("added", stored("10-05"), "3605");
    expect_text("left for its owner to mend", stored("10-1"), "7");
}

static void a_key_in_another_spelling_is_not_added_again_with_each_write(void **state) {
    (void)state;
    given("'meteredUntil':'2027-10-05T10:00:00Z','seconds':{'2027-10-05':{'gpu.cozystack.io/h100':'500'}}");
    RESTART("10-05T11:00:00", running("train", 1, "10-05T09:00:00"));
    expect_text("beside the 500", stored("10-05"), "3600");
}

static void without_a_credible_time_metering_goes_on_after_the_last_stored_day(void **state) {
    (void)state;
    static const char *const times[] = {"'meteredUntil':'2099-01-01T00:00:00Z',", ""};
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        given(text_of("%s'seconds':{'2027-10-04':{'h100':'5'}}", times[i]));
        RESTART("10-05T11:00:00", running("train", 1, "10-01T09:00:00"));
        expect_text("not again", stored("10-04"), "5");
        expect_text("since midnight", stored("10-05"), "46800");
        expect_text("mended", json_text(records[0], "spec.meteredUntil"), "2027-10-05T11:00:00Z");
    }
}

static void a_time_that_is_edited_into_the_future_loses_nothing(void **state) {
    (void)state;
    RESTART("10-05T11:00:00", running("train", 1, "10-05T10:00:00"));
    at("10-05T11:04:00");
    keep(merged(records[0], "{'spec':{'meteredUntil':'2027-10-30T00:00:00Z'}}"));
    much_later("10-05T12:00:00");
    expect_text("stored", stored("10-05"), "7200");
}

static void move_to(const char *parent) {
    server_announce("MODIFIED", a_namespace("vision", text_of("'bursar.dev/parent':'%s'", parent)));
    server_turn();
}

static void each_move_is_stored_at_the_second_that_it_was_made(void **state) {
    (void)state;
    RESTART("10-05T11:00:00", running("train", 1, "10-05T10:00:00"));
    server.leader = false;
    at("10-05T11:01:00");
    move_to("teaching");
    at("10-06T11:00:00");
    move_to("research");
    server.leader = true;
    much_later("10-06T12:00:00");
    at("10-06T12:00:00");
    expect_text("moves", json_shown(json_at(records[0], "spec.moves")),
                "[{'day':'2027-10-05','formerParents':['research'],'secondsBefore':{'nvidia.com/"
                "gpu':'3660','total':'3660','h100':'3660'}},"
                "{'day':'2027-10-06','formerParents':['teaching'],'secondsBefore':{'nvidia.com/"
                "gpu':'46800','total':'46800','h100':'46800'}}]");
    expect_text("since", json_shown(json_at(records[0], "spec.parents")), "['research']");
    expect_text("the whole day", stored("10-06"), "50400");
}

static void a_record_that_went_while_its_watch_was_broken_is_written_again(void **state) {
    (void)state;
    RESTART("10-05T11:00:00", running("train", 1, "10-01T10:00:00"));
    const char *before = json_shown(json_get(records[0], "spec"));
    records[0] = NULL;
    *server_kind("GPUUsage") = (struct served){0};
    server_break_watch("GPUUsage");
    at("10-05T11:00:00");
    at("10-05T11:00:00");
    expect_text("as it was", json_shown(json_get(records[0], "spec")), before);
}

static void flush(void) {
    int64_t wake = NEVER;
    assert_false(meters_flush(engine_meters(replica_engine(server.replica)), &wake, server.fake.now));
    serve_writes();
    server_turn();
    assert_true(meters_flush(engine_meters(replica_engine(server.replica)), &wake, server.fake.now));
}

static void a_follower_stores_at_shutdown_as_far_as_it_has_seen(void **state) {
    (void)state;
    const cJSON *train = running("train", 1, "10-05T10:00:00");
    RESTART("10-05T11:00:00", train);
    server.leader = false;
    at("10-05T11:00:15");
    flush();
    expect_text("until now", stored("10-05"), "3615");

    RESTART("10-05T12:00:00", train);
    server.leader = false;
    at("10-05T12:00:30");
    server_kind("Pod")->refusal = LIST_HANGS;
    server_break_watch("Pod");
    server_turn();
    at("10-05T12:03:00");
    flush();
    expect_text("until its watch broke", json_text(records[0], "spec.meteredUntil"), "2027-10-05T12:00:30Z");
}

static void a_first_start_goes_back_into_earlier_months(void **state) {
    (void)state;
    RESTART("11-01T00:00:00", running("old", 1, "10-31T21:00:00"));
    expect_text("before midnight", stored("10-31"), "7200");
    expect_text("since midnight", stored("11-01"), "3600");
}

static void a_record_is_deleted_when_its_retention_is_over(void **state) {
    (void)state;
    const char *path = USAGES "/2026-09.gone";
    RESTART("10-31T22:59:00", json_of("{'kind':'GPUUsage','metadata':{'name':'2026-09.gone','uid':'u'},'spec':{'"
                                      "namespace':'gone','month':'2026-09'}}"));
    assert_null(fake_find(&server.fake, "DELETE", path));
    at("10-31T23:00:00");
    expect_part("precondition", fake_expect(&server.fake, "DELETE", path)->request.body, "\"uid\":\"u\"");
}

static void a_record_outlasts_its_retention_while_a_period_counts_it(void **state) {
    (void)state;
    const char *path = USAGES "/2026-09.gone";
    RESTART("10-31T22:59:00",
            a_budget("project", "'hours':{'from':'2026-09-30','until':'2027-11-01','limits':{'total':9}}"),
            json_of("{'kind':'GPUUsage','metadata':{'name':'2026-09.gone','uid':'u'},'spec':{'namespace':'gone','month'"
                    ":'2026-09','parents':['project']}}"));
    at("11-01T22:59:00");
    assert_null(fake_find(&server.fake, "DELETE", path));
    at("11-01T23:00:00");
    fake_expect(&server.fake, "DELETE", path);
}

#define USAGE_TEST(test) cmocka_unit_test_setup_teardown(test, setup, server_teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        USAGE_TEST(hours_equal_the_worked_example_to_the_second),
        USAGE_TEST(preemptible_seconds_are_stored_apart_through_a_restart_and_a_move),
        USAGE_TEST(a_persons_seconds_are_stored_beside_the_namespaces_through_a_restart),
        USAGE_TEST(people_are_metered_only_while_a_budget_has_per_user),
        USAGE_TEST(a_leader_with_a_stale_cache_adds_nothing_twice),
        USAGE_TEST(a_write_whose_answer_is_lost_is_not_added_again),
        USAGE_TEST(steady_use_is_stored_once_an_interval),
        USAGE_TEST(while_a_watch_is_broken_only_what_is_still_there_counts),
        USAGE_TEST(a_broken_watch_of_nodes_loses_nothing),
        USAGE_TEST(a_record_that_is_partly_unreadable_is_added_to),
        USAGE_TEST(a_key_in_another_spelling_is_not_added_again_with_each_write),
        USAGE_TEST(without_a_credible_time_metering_goes_on_after_the_last_stored_day),
        USAGE_TEST(a_time_that_is_edited_into_the_future_loses_nothing),
        USAGE_TEST(each_move_is_stored_at_the_second_that_it_was_made),
        USAGE_TEST(a_record_that_went_while_its_watch_was_broken_is_written_again),
        USAGE_TEST(a_follower_stores_at_shutdown_as_far_as_it_has_seen),
        USAGE_TEST(a_first_start_goes_back_into_earlier_months),
        USAGE_TEST(a_record_is_deleted_when_its_retention_is_over),
        USAGE_TEST(a_record_outlasts_its_retention_while_a_period_counts_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
