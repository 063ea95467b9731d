/* Grants, and what of managers needs no API server. The clock starts on Monday 2027-03-01 at 12:00 UTC. */
#include "tests/support/claims.h"

static struct offline *lab_with(const char *budgets_lua, const char *budget) {
    static struct settings settings;
    settings = settings_default();
    settings.time_zone = "Europe/Berlin";
    settings.fail_open = true;
    struct offline *cluster = a_cluster(&settings, budgets_lua ? "budgets.lua" : NULL, budgets_lua);
    cluster_put(cluster, a_class("h100", GPU, ""));
    cluster_put(cluster, a_node("n", "", 64, ""));
    cluster_put(cluster, a_namespace("vision", "'bursar.dev/parent':'research'"));
    cluster_put(cluster, a_budget("research", "'limits':{'h100':10}"));
    cluster_put(cluster, a_budget("vision", budget));
    return cluster;
}

static void at(struct offline *cluster, const char *time) {
    int64_t unix_ms = 0;
    assert_true(timestamp_parse(text_of("2027-%sZ", time), &unix_ms));
    offline_set_time(cluster, unix_ms);
}

static const char *shown(struct offline *cluster, const char *path) {
    return json_shown(json_at(cluster_status(cluster, "GPUBudget", "vision"), path));
}

static void grants_start_and_lapse_to_the_second_and_add_up(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"03-07T22:59:59", "{'h100':'2'}"}, {"03-07T23:00:00", "{'h100':'6'}"}, {"03-10T09:00:29", "{'h100':'6'}"},
        {"03-10T09:00:30", "{'h100':'7'}"}, {"03-14T22:59:59", "{'h100':'7'}"}, {"03-14T23:00:00", "{'h100':'3'}"},
        {"03-28T15:59:59", "{'h100':'3'}"}, {"03-28T16:00:00", "{'h100':'2'}"}, /* The clocks have gone forward. */
    };
    struct offline *cluster = lab_with(
        NULL,
        "'limits':{'h100':2},'grants':[{'from':'2027-03-08','until':'2027-03-14','limits':{'h100':4}},"
        "{'from':'2027-03-10T09:00:30Z','until':'2027-03-28 18:00','limits':{'gpu.cozystack.io/h100':'1','total':5}}]");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        at(cluster, cases[i][0]);
        expect_text(cases[i][0], shown(cluster, "limits"), cases[i][1]);
    }
}

static void a_grant_of_hours_lets_work_start_until_it_lapses(void **state) {
    (void)state;
    struct offline *cluster = lab_with(
        NULL, "'hours':{'limits':{'total':1}},'grants':[{'until':'2027-03-01','reason':'demo','hours':{'total':50}}]");
    cluster_put(cluster, a_pod("vision", "train", 1, "'nodeName':'n'"));
    at(cluster, "03-01T22:59:59");
    expect_admitted(cluster_create(cluster, a_pod("vision", "last", 1, "")));
    expect_text("status", shown(cluster, "grants"),
                "[{'hours':{'total':'50'},'phase':'Active','reason':'demo','until':'2027-03-01T23:00:00Z'}]");
    at(cluster, "03-01T23:00:00");
    expect_refused(cluster_create(cluster, a_pod("vision", "late", 1, "")), "has spent its 1 hours");
    expect_part("status", shown(cluster, "grants"), "'phase':'Lapsed'");
}

static void lua_sees_grants_and_cannot_lose_them(void **state) {
    (void)state;
    const char *budget = "'grants':[{'until':'2027-03-14','reason':'paper','limits':{'h100':4}},{'until':'2027-02-01','"
                         "limits':{'h100':9}}]";
    expect_text("unaware", shown(lab_with("return { limits = function() return { h100 = 1 } end }", budget), "limits"),
                "{'h100':'5'}");
    expect_text(
        "aware",
        shown(lab_with("return { limits = function(t) local g = t.grants[1]\n"
                       "  return g and { total = #t.grants * 100 + #g.reason * 10 + g.limits.h100 } or {} end }",
                       budget),
              "limits"),
        "{'total':'154'}");
}

static const struct verdict *apply(struct offline *cluster, const char *grant) {
    return cluster_create(cluster, a_budget("new", text_of("'limits':{'h100':1},'grants':[{%s}]", grant)));
}

static void times_are_read_as_people_write_them(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"2027-3-9", "2027-03-09T23:00:00Z"},
        {"2027-03-09 8:30", "2027-03-09T07:30:00Z"},
        {"2027-07-09T08:30:15", "2027-07-09T06:30:15Z"},
        {"2027-03-09 08:30 -05:00", "2027-03-09T13:30:00Z"},
        {"2027-03-09T08:30:00.000Z", "2027-03-09T08:30:00Z"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_part(
            cases[i][0],
            shown(lab_with(NULL, text_of("'grants':[{'until':'%s','limits':{'h100':1}}]", cases[i][0])), "grants"),
            cases[i][1]);
}

static void a_mistaken_grant_is_refused_or_warned_of(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'limits':{'h100':1}", "spec.grants[0].until: want a day or a time"},
        {"'until':'2027-02-30','limits':{'h100':1}", "spec.grants[0].until: want a day or a time"},
        {"'until':'2027-03-09 18:00 CET','limits':{'h100':1}", "spec.grants[0].until: want a day or a time"},
        {"'from':'09-03-27','until':'2027-03-09','limits':{'h100':1}", "spec.grants[0].from: want a day or a time"},
        {"'from':'2027-03-10','until':'2027-03-09','limits':{'h100':1}", "until: want a time after from"},
        {"'until':'2027-03-09'", "want extra limits, extra hours or both"},
        {"'until':'2027-03-09','hours':{'total':-1}", "spec.grants[0].hours: total"},
    };
    struct offline *cluster = lab_with(NULL, "");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refused(apply(cluster, cases[i][0]), cases[i][1]);
    expect_text("one day", warnings_of(apply(cluster, "'from':'2027-03-09','until':'2027-03-09','limits':{'h100':1}")),
                NULL);
    expect_part("lapsed", warnings_of(apply(cluster, "'until':'2026-03-09','limits':{'h100':1}")), "has lapsed");
    expect_part("no limit", warnings_of(apply(cluster, "'until':'2027-03-09','hours':{'h100':1}")),
                "hours adds nothing to h100");
}

static void ignore(struct review *review, struct instant now) {
    (void)review;
    (void)now;
}

static void a_manager_is_not_let_through_unjudged_although_the_chart_fails_open(void **state) {
    (void)state;
    struct offline *cluster = lab_with(NULL, "");
    struct review review = {"", "unseen", .old_object = a_budget("unseen", ""), .done = ignore,
                            route_at("/validate-manager")};
    engine_review(offline_engine(cluster), &review, (struct instant){1, START_MS});
    assert_int_equal(review.verdict.outcome, OUTCOME_BUSY);
    verdict_free(&review.verdict);
    review.verdict = (struct verdict){.outcome = OUTCOME_ADMITTED};
    review_busy(engine_admission(offline_engine(cluster)), &review, "too many large requests are waiting");
    assert_int_equal(review.verdict.outcome, OUTCOME_BUSY);
    verdict_free(&review.verdict);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(grants_start_and_lapse_to_the_second_and_add_up),
        CLUSTER_TEST(a_grant_of_hours_lets_work_start_until_it_lapses),
        CLUSTER_TEST(lua_sees_grants_and_cannot_lose_them),
        CLUSTER_TEST(times_are_read_as_people_write_them),
        CLUSTER_TEST(a_mistaken_grant_is_refused_or_warned_of),
        CLUSTER_TEST(a_manager_is_not_let_through_unjudged_although_the_chart_fails_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
