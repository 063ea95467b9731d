/* What GPUBalances say and how often they are written, by a leader whose clock the test moves. */
#include "codec/usage.h"
#include "tests/support/claims.h"
#include "tests/support/fake_server.h"

#define BALANCES "/apis/bursar.dev/v1alpha1/namespaces/*/gpubalances*"
#define UNDER(parent) "'bursar.dev/parent':'" parent "'"

static const cJSON *stored; /* That of vision. */
static int writes, refusal;
static int written_as[10000]; /* By student: the number of the last write of their balance. */
static bool wall_clock_runs;

static void serve_writes(void) {
    for (struct fake_call *call;
         (call = fake_find(&server.fake, "POST", BALANCES)) || (call = fake_find(&server.fake, "PUT", BALANCES));) {
        const char *name = strstr(call->request.path, "/namespaces/") + strlen("/namespaces/");
        name = text_of("%.*s", (int)strcspn(name, "/"), name);
        const cJSON *balance = merged(json_of("%s", call->request.body), "{'metadata':{'namespace':'%s'}}", name);
        writes++;
        if (str_starts(name, "student-"))
            written_as[strtol(strchr(name, '-') + 1, NULL, 10)] = writes;
        fake_reply(call, refusal ? refusal : 200, "{}");
        balance = refusal ? NULL : server_announce("MODIFIED", balance);
        stored = balance && str_eq(name, "vision") ? balance : stored;
    }
}

/* Every turn searches the calls. */
static void forget_old_calls(void) {
    for (struct fake_call **link = &server.fake.calls; *link != server.fake.last;) {
        if ((*link)->state == FAKE_OPEN)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
}

/* Returns how many writes that time had. */
static int pass(int steps, int64_t ms) {
    int before = writes;
    while (steps--) {
        fake_advance(&server.fake, ms);
        server.fake.now.unix_ms -= wall_clock_runs ? 0 : ms;
        server_turn();
        serve_writes();
        forget_old_calls();
    }
    return writes - before;
}

static int settle(void) {
    return pass(30, 100);
}

static const char *column(const char *name) {
    return json_text(json_at(stored, "status.summary"), name);
}

static void add_class(const char *more) {
    server_add(
        merged(a_class("h100", GPU, more), "{'metadata':{'finalizers':['%s']}}", kind_info[KIND_CLASS].finalizer));
}

static void add_students(int count) {
    for (int i = 0; i < count; i++)
        server_add(a_namespace(text_of("student-%d", i), UNDER("lab")));
}

static int prepare(void **state) {
    server_setup(state);
    server.kinds[KIND_BALANCE].refusal = 0;
    stored = NULL;
    writes = refusal = 0;
    memset(written_as, 0, sizeof written_as);
    wall_clock_runs = false;
    server_add(a_namespace("vision", UNDER("lab")));
    return 0;
}
#define TEST(test) cmocka_unit_test_setup_teardown(test, prepare, server_teardown)

static void left_is_what_the_budget_rule_would_admit(void **state) {
    static const struct {
        const char *class, *lab, *vision, *speech, *left;
    } cases[] = {
        {"", "'limits':{'h100':10}", "'limits':{'h100':4}", "", "h100 3"},
        {"", "'limits':{'h100':5}", "'limits':{'h100':4}", "", "h100 2"},
        {"", "'limits':{'h100':2}", "", "", "h100 0"},
        {"", "'limits':{'h100':'3.5'}", "", "", "h100 0.5"},
        {"'weight':2", "'limits':{'total':9}", "'limits':{'h100':4}", "", "h100 1, total 3"},
        {"", "'limits':{'h100':10}", "", "'guaranteed':{'h100':6}", "h100 3"},
        {"", "'limits':{'h100':10},'whenFull':'Wait'", "", "'guaranteed':{'h100':6}", "h100 3 (7 if preemptible)"},
        {"", "'limits':{'h100':10}", "'limits':{'h100':2},'enforcement':'Warn'", "", "h100 7"},
        {"", "", "'limits':{'h100':2},'enforcement':'Warn'", "", "h100 1 (Warn)"},
        {"", "", "", "", "no limit"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        add_class(cases[i].class);
        server_add(a_namespace("speech", UNDER("lab")));
        server_add(a_budget("lab", cases[i].lab));
        server_add(a_budget("vision", cases[i].vision));
        server_add(a_budget("speech", cases[i].speech));
        server_add(a_pod("vision", "train", 1, ""));
        server_add(a_pod("speech", "secret", 2, ""));
        server_start();
        settle();
        expect_text(text_of("case %zu", i), column("left"), cases[i].left);
        expect_part("used", column("used"), "h100 1");
        assert_null(strstr(json_shown(stored), "speech"));
        assert_null(strstr(json_shown(stored), "secret"));
        assert_int_equal(server_teardown(state), 0);
        prepare(state);
    }
}

static const cJSON *waiting(const char *namespace, const char *name, int gpus) {
    return merged(a_pod(namespace, name, gpus, "'schedulingGates':[{'name':'bursar.dev/budget'}]"),
                  "{'metadata':{'creationTimestamp':'2027-03-01T12:00:00Z'}}");
}

static void left_leaves_out_the_room_that_is_kept_for_a_siblings_job(void **state) {
    (void)state;
    server.settings.queue_starve_after_ms = MINUTE_MS;
    wall_clock_runs = true;
    add_class("");
    server_add(a_namespace("speech", UNDER("lab")));
    server_add(a_budget("lab", "'limits':{'h100':4},'whenFull':'Wait'"));
    server_add(a_pod("vision", "train", 1, ""));
    server_add(waiting("speech", "large", 4));
    server_start();
    settle();
    expect_text("at first", column("left"), "h100 3");
    pass(130, SECOND_MS);
    expect_text("once it has starved", column("left"), "h100 0 (3 if preemptible)");
}

static void left_counts_the_guarantee_that_evictions_would_bring_back(void **state) {
    (void)state;
    add_class("");
    server_add(a_namespace("speech", UNDER("lab")));
    server_add(a_budget("lab", "'limits':{'h100':4},'whenFull':'Wait'"));
    server_add(a_budget("vision", "'guaranteed':{'h100':3}"));
    server_add(merged(a_pod("speech", "borrower", 4, ""), "{'metadata':{'labels':{'bursar.dev/preemptible':'true'}}}"));
    server_start();
    settle();
    expect_text("left", column("left"), "h100 3");
}

static void add_alike(const char *kind, const cJSON *visions, int students) {
    struct served *served = server_kind(kind);
    *served = (struct served){0};
    server_add(visions);
    for (int i = 0; i < students; i++) {
        struct buf text = {0};
        const char *from = served->items[0];
        for (const char *at; (at = strstr(from, "vision")); from = at + strlen("vision"))
            buf_printf(&text, "%.*sstudent-%d", (int)(at - from), from, i);
        buf_puts(&text, from);
        served->items = ARENA_GROW(test_arena(), served->items, served->count);
        served->items[served->count++] = text_taken(&text);
    }
}

/* A new leader in a large cluster whose balances are all up to date. Each student has a copy of vision's `budget` and
 * `record`, if those are given. */
static void start_large(int students, const cJSON *lab, const cJSON *budget, const cJSON *record) {
    for (int pass_number = 0; pass_number < 2; pass_number++) {
        int count = pass_number ? students : 500;
        server_stop();
        add_alike("Namespace", a_namespace("vision", UNDER("lab")), count);
        *server_kind("GPUBudget") = (struct served){0};
        if (budget)
            add_alike("GPUBudget", budget, count);
        if (record)
            add_alike("GPUUsage", record, count);
        if (stored)
            add_alike("GPUBalance", stored, count);
        server_add(lab);
        server_start();
        expect_number("it writes", pass(2, SECOND_MS) > 0, !pass_number);
    }
    expect_text("note", json_text(stored, "status.note"), "may have changed since");
    memset(written_as, 0, sizeof written_as);
}

/* Until a minute has passed with none. */
static int writes_until_rest(void) {
    int before = writes;
    while (pass(61, SECOND_MS))
        assert_in_range(writes - before, 0, 999);
    return writes - before;
}

static void expect_bounded(const char *change) {
    int count = writes_until_rest();
    print_message("%s: %d writes\n", change, count);
    assert_in_range(count, 500, 700);
}

static void no_change_above_10000_namespaces_causes_1000_writes(void **state) {
    (void)state;
    static const struct {
        const char *change, *spec;
    } edits[] = {
        {"it gains a key and a period", "'limits':{'h100':64,'total':70},'hours':{'limits':{'h100':10}}"},
        {"it cannot be read", "'limits':{'h100':'many'}"},
        {"it moves", "'parent':'university'"},
    };
    add_class("");
    start_large(9999, a_budget("lab", "'limits':{'h100':64}"), NULL, NULL);
    server_announce("ADDED", a_budget("university", "'limits':{'h100':9}"));
    server_announce("ADDED", a_pod("vision", "train", 4, ""));
    pass(2, SECOND_MS);
    expect_text("its own", column("left"), "h100 about 60");
    expect_bounded("a pod starts");
    for (size_t i = 0; i < ARRAY_LEN(edits); i++) {
        server_announce("MODIFIED", a_budget("lab", edits[i].spec));
        expect_bounded(edits[i].change);
    }
    expect_text("the one in use", column("left"), "h100 about 5");
}

static void neither_does_a_new_month_or_class_that_changes_their_own_budgets_figures(void **state) {
    (void)state;
    start_large(
        9999,
        a_budget("lab",
                 "'limits':{'total':2},'grants':[{'from':'2027-03-02','until':'2027-03-02','limits':{'total':1}}]"),
        a_budget("vision", "'limits':{'h100':4},'hours':{'limits':{'total':10}}"),
        json_of("{'kind':'GPUUsage','metadata':{'name':'2027-03.vision'},'spec':{'namespace':'vision',"
                "'month':'2027-03','parents':['lab'],'meteredUntil':'2027-03-01T11:00:00Z',"
                "'seconds':{'2027-03-01':{'total':'3600'}}}}"));
    expect_text("in March", column("hoursLeft"), "total 9");
    server.fake.now.unix_ms += DAY_S * (int64_t)SECOND_MS;
    expect_bounded("a grant starts");
    expect_text("with the grant", column("left"), "h100 4, total about 3");
    server.fake.now.unix_ms += 30 * (int64_t)DAY_S * SECOND_MS;
    expect_bounded("it has lapsed, and the month has ended");
    expect_text("in April", column("hoursLeft"), "total 10");
    server_announce("ADDED", merged(a_class("h100", GPU, ""), "{'metadata':{'finalizers':['%s']}}",
                                    kind_info[KIND_CLASS].finalizer));
    expect_bounded("a new class");
    expect_text("with the class", column("left"), "h100 about 2, total about 2");
    server_stop();
    server_start();
    expect_bounded("a new leader finds all of them old");
}

static void those_in_use_go_first_and_the_idle_catch_up(void **state) {
    (void)state;
    add_class("");
    start_large(999, a_budget("lab", "'limits':{'h100':64}"), NULL, NULL);
    server_announce("ADDED", a_pod("student-990", "train", 1, ""));
    pass(3, SECOND_MS);
    pass(60, SECOND_MS);

    int before = writes;
    server_announce("MODIFIED", a_budget("lab", "'limits':{'h100':32}"));
    pass(5, SECOND_MS);
    assert_in_range(written_as[990], before + 1, writes);

    before = writes;
    server_announce("MODIFIED", a_budget("lab", "'limits':{'h100':32,'total':8}"));
    pass(50, 100);
    assert_in_range(written_as[990], before + 1, writes);
    writes_until_rest();
    expect_number("an idle one's write", written_as[998], 0);

    server_announce("ADDED", a_budget("student-997", "'limits':{'h100':1}"));
    server_announce("ADDED", a_pod("student-998", "train", 1, ""));
    pass(30, 100);
    assert_true(written_as[997] && written_as[998]);
    writes_until_rest();
    for (int i = 0; i < 999; i++)
        assert_in_range(written_as[i], before + 1, writes);
}

static void a_small_cluster_follows_all_but_the_figures_of_a_wide_budget_at_once(void **state) {
    (void)state;
    add_class("");
    add_students(149);
    server_start();
    expect_number("one for each", pass(170, 100), 150);
    expect_text("note", json_text(stored, "status.note"), NULL);
    server_announce("ADDED", a_budget("lab", "'limits':{'h100':64}"));
    expect_number("a new limit", pass(170, 100), 150);
    expect_text("left", column("left"), "h100 about 64");
}

static void a_limit_of_few_is_followed_at_once_and_then_nothing_is_written(void **state) {
    (void)state;
    wall_clock_runs = true;
    add_class("");
    server_add(a_budget("lab", "'limits':{'h100':64},'hours':{'period':'Day','limits':{'h100':10}}"));
    server_add(a_namespace("elsewhere", ""));
    add_students(9);
    server_start();
    settle();
    server_announce("ADDED", a_pod("student-0", "train", 4, ""));
    expect_number("those under the limit", settle(), 10);
    expect_text("left", column("left"), "h100 60");
    server.fake.now.unix_ms += 24 * (int64_t)HOUR_MS;
    expect_number("on the next day", pass(20, 15 * SECOND_MS), 0);
}

static void hours_that_run_are_written_once_a_minute_at_most(void **state) {
    (void)state;
    wall_clock_runs = true;
    add_class("");
    server_add(a_budget("vision", "'hours':{'period':'Day','limits':{'h100':100}}"));
    server_start();
    settle();
    expect_text("idle", column("hoursLeft"), "h100 100");
    server_announce("ADDED", a_pod("vision", "train", 60, "'nodeName':'n'"));
    settle();
    assert_in_range(pass(300, SECOND_MS), 3, 5);
    expect_part("running", column("hoursLeft"), "h100 about 9");
}

static const cJSON *pod_of(const char *namespace, const char *user, const char *name) {
    return merged(a_pod(namespace, name, 1, ""), "{'metadata':{'annotations':{'bursar.dev/user':'%s'}}}", user);
}

static void add_hours(const char *namespace, const char *user, const char *seconds) {
    int32_t month;
    assert_true(month_parse("2027-03", &month));
    server_add(json_of("{'kind':'GPUUsage','metadata':{'name':'%s'},'spec':{'namespace':'%s','user':'%s',"
                       "'month':'2027-03','parents':['lab'],'seconds':{%s}}}",
                       usage_name(month, namespace, user).text, namespace, user, seconds));
}

static const char *listed(const char *user, const char *member) {
    const cJSON *person;
    cJSON_ArrayForEach (person, json_list(stored, "status.people.items"))
        if (str_eq(json_text(person, "user"), user))
            return json_shown(json_get(person, member));
    return NULL;
}

#define PER_USER "'perUser':{'limits':{'h100':3},'hours':{'period':'Month','limits':{'h100':40}}}"

static void a_person_has_what_their_limits_count_and_no_stranger_is_named(void **state) {
    (void)state;
    server.fake.now.unix_ms += 9 * (int64_t)DAY_S * SECOND_MS;
    add_class("'prices':[{'from':'2027-01-01','perHour':'1'},{'from':'2027-03-05','perHour':'2'}]");
    server_add(a_namespace("speech", UNDER("lab")));
    server_add(a_budget("lab", PER_USER));
    server_add(pod_of("vision", "ada", "here"));
    server_add(pod_of("speech", "ada", "there"));
    server_add(pod_of("speech", "stranger", "secret"));
    add_hours("vision", "ada",
              "'2027-03-02':{'h100':'3600'},'2027-03-04':{'h100':'3600'},'2027-03-05':{'h100':'3600'},"
              "'2027-03-09':{'h100':'7200'}");
    add_hours("speech", "ada", "'2027-03-02':{'h100':'3600'}");
    add_hours("speech", "stranger", "'2027-03-02':{'h100':'3600'}");
    server_start();
    settle();
    expect_part("now", listed("ada", "use"), "'key':'h100','tenant':'lab','used':'2','limit':'3','left':'1'");
    expect_part("hours", listed("ada", "use"), "'tenant':'lab','period':'Month','used':'6','limit':'40','left':'34'");
    expect_text("a sum for each price", listed("ada", "months"),
                "[{'month':'2027-03','seconds':{'2027-03-02':{'h100':'7200'},'2027-03-05':{'h100':'10800'}}}]");
    assert_null(strstr(json_shown(stored), "stranger"));
    assert_null(strstr(json_shown(stored), "speech"));
}

static void hours_that_are_not_stored_yet_come_with_any_write_and_cause_none(void **state) {
    (void)state;
    wall_clock_runs = true;
    server.settings.usage_interval_ms = HOUR_MS;
    add_class("'prices':[{'from':'2027-01-01','perHour':'2'}]");
    server_add(a_budget("lab", "'perUser':{}"));
    server_start();
    settle();
    server_announce("ADDED", merged(pod_of("vision", "ada", "train"), "{'spec':{'nodeName':'n'}}"));
    settle();
    expect_number("while it runs", pass(60, 10 * SECOND_MS), 0);
    server_announce("ADDED", a_pod("vision", "next", 1, ""));
    settle();
    const cJSON *month = cJSON_GetArrayItem(json_list(stored, "status.history.records"), 0);
    const char *seconds = str_or(json_text(month, "seconds.2027-03-01.h100"), "0");
    assert_in_range(strtol(seconds, NULL, 10), 602, 606);
    expect_part("the person's", listed("ada", "months"), text_of("'h100':'%s'", seconds));
    expect_part("its price", json_text(stored, "status.history.prices.h100"), "2027-01-01");
}

static void of_5000_people_those_with_a_pod_or_the_fewest_hours_are_listed(void **state) {
    (void)state;
    add_class("");
    server_add(a_budget("lab", PER_USER));
    for (int i = 0; i < 5000; i++)
        add_hours("vision", text_of("user-%d", i), text_of("'2027-03-01':{'h100':'%d'}", 18 * (i + 1)));
    for (int i = 0; i < 10; i++)
        server_add(pod_of("vision", text_of("user-%d", i), text_of("pod-%d", i)));
    server_start();
    settle();
    expect_number("more", json_integer(stored, "status.people.more", 0), 4900);
    assert_true(listed("user-0", "use") && listed("user-9", "use") && !listed("user-10", "use"));
    assert_true(listed("user-4999", "use") && listed("user-4910", "use") && !listed("user-4909", "use"));
    expect_text("the others", json_text(stored, "status.people.othersHoursLeft"), "15.45");
    assert_in_range(strlen(json_shown(stored)), 0, 40000);

    int before = writes;
    for (int i = 10; i < 110; i++) {
        server_announce("ADDED", pod_of("vision", text_of("user-%d", i), text_of("pod-%d", i)));
        pass(1, 100);
    }
    settle();
    assert_in_range(writes - before, 1, 12);
    assert_true(listed("user-109", "use") && listed("user-60", "use") && !listed("user-59", "use"));
    assert_true(listed("user-4950", "use") && !listed("user-4949", "use"));
}

static void a_long_queue_is_cut_short_and_causes_no_write_while_it_stands(void **state) {
    (void)state;
    wall_clock_runs = true;
    add_class("");
    server_add(a_budget("lab", "'limits':{'h100':1},'whenFull':'Wait'"));
    server_add(a_pod("vision", "train", 1, ""));
    for (int i = 0; i < 201; i++)
        server_add(waiting("vision", text_of("job-%d", i), 1));
    server_start();
    settle();
    expect_text("waiting", column("waiting"), "h100 201");
    expect_number("listed", (int64_t)json_count(json_at(stored, "status.queue.jobs")), 20);
    expect_number("more", json_integer(stored, "status.queue.more", 0), 181);
    assert_null(strstr(json_shown(stored), "position"));
    expect_number("writes", pass(20, 15 * SECOND_MS), 0);
    server_announce("DELETED", waiting("vision", "job-0", 1));
    settle();
    expect_number("of 200", json_integer(json_at(stored, "status.queue.jobs")->child, "position", 0), 1);
}

static void one_that_is_edited_or_deleted_is_written_again_unless_its_namespace_ends(void **state) {
    (void)state;
    server_start();
    settle();
    server_announce("MODIFIED", merged(stored, "{'status':{'problem':'forged'}}"));
    expect_number("after an edit", settle(), 1);
    server_announce("DELETED", stored);
    expect_number("after a deletion", settle(), 1);
    server_announce("MODIFIED", merged(a_namespace("vision", UNDER("lab")),
                                       "{'metadata':{'deletionTimestamp':'2027-03-01T12:00:00Z'}}"));
    server_announce("DELETED", stored);
    expect_number("while it terminates", settle(), 0);
    server_announce("MODIFIED", a_namespace("vision", UNDER("lab")));
    expect_number("in a new one of that name", settle(), 1);
}

static void a_refused_write_is_tried_ever_more_rarely(void **state) {
    (void)state;
    refusal = 403;
    server_start();
    assert_in_range(pass(600, SECOND_MS), 8, 10);
    refusal = 0;
    expect_number("once it is allowed", pass(300, SECOND_MS), 1);
}

static void a_replica_that_may_not_list_them_is_ready_and_writes_none(void **state) {
    (void)state;
    server_kind("GPUBalance")->refusal = 403;
    server_start();
    expect_number("writes", pass(20, SECOND_MS), 0);
    expect_text("trouble", replica_trouble(server.replica), NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(left_is_what_the_budget_rule_would_admit),
        TEST(left_leaves_out_the_room_that_is_kept_for_a_siblings_job),
        TEST(left_counts_the_guarantee_that_evictions_would_bring_back),
        TEST(no_change_above_10000_namespaces_causes_1000_writes),
        TEST(neither_does_a_new_month_or_class_that_changes_their_own_budgets_figures),
        TEST(those_in_use_go_first_and_the_idle_catch_up),
        TEST(a_small_cluster_follows_all_but_the_figures_of_a_wide_budget_at_once),
        TEST(a_limit_of_few_is_followed_at_once_and_then_nothing_is_written),
        TEST(hours_that_run_are_written_once_a_minute_at_most),
        TEST(a_person_has_what_their_limits_count_and_no_stranger_is_named),
        TEST(hours_that_are_not_stored_yet_come_with_any_write_and_cause_none),
        TEST(of_5000_people_those_with_a_pod_or_the_fewest_hours_are_listed),
        TEST(a_long_queue_is_cut_short_and_causes_no_write_while_it_stands),
        TEST(one_that_is_edited_or_deleted_is_written_again_unless_its_namespace_ends),
        TEST(a_refused_write_is_tried_ever_more_rarely),
        TEST(a_replica_that_may_not_list_them_is_ready_and_writes_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
