/* Grants, and what of managers needs no API server. The clock starts on Monday 2027-03-01 at 12:00 UTC. */
#include "engine/private.h"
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
        {"'from':'2027-03-09T12:00:00Z','until':'2027-03-09 13:00','limits':{'h100':1}", "want a time after from"},
        {"'until':'2027-03-09','limits':{'h100':1},'hours':500", "spec.grants[0].hours: want amounts by key"},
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

static void a_file_means_what_it_would_to_the_api_server(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'maxRuntime':null,'hours':{'whenSpent':null,'limits':{'total':9}},'spend':null,'grants':null", NULL},
        {"'grants':[{'from':null,'until':'2027-03-09','limits':{'h100':1},'hours':null}]", NULL},
        {"'hours':{'period':'Day'}", NULL},
        {"'hours':{'total':500}", "spec.hours: want the keys under limits"},
        {"'spend':{'period':'Day','total':'500'}", "spec.spend: want the keys under limits"},
        {"'perUser':{'hours':{'total':500}}", "spec.perUser.hours: want the keys under limits"},
        {"'grants':{'until':'2027-03-09'}", "spec.grants: want a list"},
    };
    struct offline *cluster = lab_with(NULL, "");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct verdict *verdict = cluster_create(cluster, a_budget(text_of("new-%zu", i), cases[i][0]));
        if (cases[i][1])
            expect_refused(verdict, cases[i][1]);
        else
            expect_admitted(verdict);
    }
    const char *price = "'prices':[{'from':'2027-01-01','perHour':2,'preemptiblePerHour':null}]";
    expect_admitted(cluster_create(cluster, a_class("t4", "nvidia.com/t4", price)));
}

static void dates_that_leave_out_today_are_warned_of(void **state) {
    (void)state;
    struct offline *cluster = lab_with(NULL, "");
    const char *dates = "{'from':'2027-04-01','until':'2027-04-30','limits':{'total':9}}";
    const char *spec = text_of("'hours':%s,'spend':%s,'perUser':{'hours':%s}", dates, dates, dates);
    struct submission edit = {a_budget("vision", spec), .old_object = a_budget("vision", "")};
    const char *warnings = warnings_of(cluster_review(cluster, edit));
    expect_part("hours", warnings,
                "hours of tenant vision runs from 2027-04-01 to 2027-04-30, so today it allows none");
    expect_part("spend", warnings, "spend of tenant vision runs from 2027-04-01");
    expect_part("personal hours", warnings, "perUser.hours of tenant vision runs from 2027-04-01");
}

static const char *const MANAGED = "'managers':[{'kind':'User','name':'ada'}]";

static void below_a_manager_a_grant_passes_no_cap(void **state) {
    (void)state;
    const char *budget =
        "'limits':{'h100':2},'hours':{'limits':{'total':9}},'grants':[{'until':'2027-03-14','limits':{'h100':4},"
        "'hours':{'total':1}}]";
    static const struct {
        const char *name, *lua, *limits, *hours, *warning;
    } cases[] = {
        {"no cap", NULL, "{'h100':'6'}", "{'total':'10'}", NULL},
        {"a fixed limit", "return { limits = function() return { h100 = 3 } end }", "{'h100':'3'}", "{'total':'10'}",
         "limits adds only 0 to h100: the policy or a HelmRelease holds that at 3"},
        {"a ceiling", "return { limits = function(t) return { h100 = math.min(t.budget.limits.h100, 5) } end }",
         "{'h100':'5'}", "{'total':'10'}", "limits adds only 3 to h100"},
        {"hours", "return { limits = function(t) return t.budget.limits, { hours = { limits = { total = 7 } } } end }",
         "{'h100':'6'}", "{'total':'7'}", "hours adds only 0 to total"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = lab_with(cases[i].lua, "");
        cluster_put(cluster, a_budget("research", text_of("'limits':{'h100':10},%s", MANAGED)));
        struct submission edit = {a_budget("vision", budget), .old_object = a_budget("vision", "")};
        expect_part(cases[i].name, warnings_of(cluster_review(cluster, edit)), cases[i].warning);
        expect_text(cases[i].name, shown(cluster, "limits"), cases[i].limits);
        expect_text(cases[i].name, shown(cluster, "hours.limits"), cases[i].hours);
    }
}

static void a_helm_release_caps_a_grant_only_below_a_manager(void **state) {
    (void)state;
    struct settings settings = settings_default();
    settings.cozystack = true;
    struct offline *cluster = a_cluster(&settings, NULL, NULL);
    cluster_put(cluster, a_namespace("tenant-lab", ""));
    cluster_put(cluster, a_release("tenant-root", "tenant-lab", "'gpu.cozystack.io/h100':3"));
    cluster_put(cluster, a_budget("tenant-lab", "'limits':{'gpu.cozystack.io/h100':2},"
                                                "'grants':[{'until':'2027-03-14','limits':{'h100':4}}]"));
    expect_part("free", json_shown(json_get(cluster_status(cluster, "GPUBudget", "tenant-lab"), "limits")), "'6'");
    cluster_put(cluster, a_budget("tenant-root", MANAGED));
    expect_part("managed", json_shown(json_get(cluster_status(cluster, "GPUBudget", "tenant-lab"), "limits")), "'3'");
}

/* What the leader does to the pods of `vision`, as lines of "MM-DDTHH:MM:SS REASON". */
static struct leader {
    struct api api;
    struct offline *cluster;
    struct buf log, texts;
    struct api_request asked;
} leader;

static void note(const char *what) {
    int64_t unix_ms = cluster_now(offline_engine(leader.cluster)->cluster).unix_ms;
    buf_printf(&leader.log, "%.14s %s\n", timestamp_format(unix_ms).text + strlen("2027-"), what);
}

static struct api_call *take_eviction(struct api *api, const struct api_request *request) {
    (void)api;
    note(strrchr(request->path, '/') + 1);
    leader.asked = *request;
    return (struct api_call *)&leader;
}

static void take_notice(void *context, const struct notice *notice, struct instant now) {
    (void)context;
    (void)now;
    if (notice->kind == KIND_POD && str_starts(notice->reason, "Hours")) {
        note(notice->reason);
        buf_printf(&leader.texts, "%s\n", notice->text);
    }
}

static void lead_at(struct offline *cluster, const char *time) {
    struct engine *engine = offline_engine(cluster);
    at(cluster, time);
    shown(cluster, "limits");
    leader.api.send = take_eviction;
    leader.cluster = cluster;
    client_connect(engine->cluster, &(struct client){&leader.api, .tell = take_notice});
    spent_hours_step(engine->releases, engine->meters);
    if (leader.asked.done)
        leader.asked.done(leader.asked.context, &(struct api_response){201, .body = ""}, cluster_now(engine->cluster));
    leader.asked.done = NULL;
    client_connect(engine->cluster, &(struct client){0});
}

#define EVICTS(more) "'hours':{'whenSpent':'Evict'," more "}"

/* One GPU runs from 03-01T12:00:00. A step is a time, and perhaps the budget from then on. */
static void a_pod_is_warned_ten_minutes_before_it_is_evicted_however_the_hours_end(void **state) {
    (void)state;
    static const struct {
        const char *name, *budget, *steps[8][2], *log, *text;
    } cases[] = {
        {"by use",
         EVICTS("'limits':{'total':5}"),
         {{"03-01T15:59:59"},
          {"03-01T16:00:00"},
          {"03-01T16:49:59"},
          {"03-01T16:50:00"},
          {"03-01T16:59:59"},
          {"03-01T17:00:00"}},
         "03-01T16:00:00 HoursLow\n03-01T16:50:00 HoursEnding\n03-01T17:00:00 eviction\n",
         "at the present rate"},
        {"a grant lapses",
         EVICTS("'limits':{'total':5}") ",'grants':[{'until':'2027-03-01','hours':{'total':50}}]",
         {{"03-01T15:59:59"},
          {"03-01T16:00:00"},
          {"03-01T22:49:59"},
          {"03-01T22:50:00"},
          {"03-01T22:59:59"},
          {"03-01T23:00:00"}},
         "03-01T16:00:00 HoursLow\n03-01T22:50:00 HoursEnding\n03-01T23:00:00 eviction\n",
         "has used 10.8 hours of total, and its limit falls to 5 when a grant lapses at 2027-03-01T23:00:00Z"},
        {"the next grant follows at once",
         EVICTS("'limits':{'total':5}") ",'grants':[{'until':'2027-03-01','hours':{'total':50}},"
                                        "{'from':'2027-03-02','until':'2027-03-31','hours':{'total':50}}]",
         {{"03-01T22:55:00"}, {"03-01T23:00:00"}, {"03-01T23:20:00"}},
         "",
         ""},
        {"a grant that came after the first warning",
         EVICTS("'limits':{'total':5}"),
         {{"03-01T16:00:00"},
          {"03-01T16:01:00", EVICTS("'limits':{'total':5}") ",'grants':[{'until':'2027-03-01','hours':{'total':50}}]"},
          {"03-01T16:02:00"}},
         "03-01T16:00:00 HoursLow\n03-01T16:01:00 HoursLow\n",
         "when a grant lapses"},
        {"lowered",
         EVICTS("'limits':{'total':50}"),
         {{"03-01T14:59:00"},
          {"03-01T15:00:00", EVICTS("'limits':{'total':1}")},
          {"03-01T15:09:59"},
          {"03-01T15:10:00"}},
         "03-01T15:00:00 HoursEnding\n03-01T15:10:00 eviction\n",
         "has spent its 1 hours of total for this month. The pods that use them are evicted within ten minutes."},
        {"lowered, put right and lowered again",
         EVICTS("'limits':{'total':50}"),
         {{"03-01T15:00:00", EVICTS("'limits':{'total':1}")},
          {"03-01T15:01:00", EVICTS("'limits':{'total':50}")},
          {"03-01T15:15:00", EVICTS("'limits':{'total':1}")},
          {"03-01T15:24:59"},
          {"03-01T15:25:00"}},
         "03-01T15:00:00 HoursEnding\n03-01T15:15:00 HoursEnding\n03-01T15:25:00 eviction\n",
         ""},
        {"Evict is set late, for a pod that has run a minute",
         "'hours':{'limits':{'total':0}}",
         {{"03-01T12:01:00", EVICTS("'limits':{'total':0}")}, {"03-01T12:01:59"}, {"03-01T12:02:00"}},
         "03-01T12:01:00 HoursEnding\n03-01T12:02:00 eviction\n",
         ""},
        {"dates begin",
         EVICTS("'from':'2027-03-03','until':'2027-03-04','limits':{'total':0}"),
         {{"03-02T22:00:00"}, {"03-02T22:59:59"}, {"03-02T23:00:00"}, {"03-02T23:09:59"}, {"03-02T23:10:00"}},
         "03-02T23:00:00 HoursEnding\n03-02T23:10:00 eviction\n",
         ""},
        {"dates end",
         EVICTS("'from':'2027-03-01','until':'2027-03-01','limits':{'total':20}"),
         {{"03-01T22:59:59"}, {"03-01T23:00:00"}, {"03-01T23:30:00"}, {"03-05T00:00:00"}},
         "",
         ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = lab_with(NULL, cases[i].budget);
        cluster_put(cluster, a_pod("vision", "train", 1, "'nodeName':'n'"));
        for (const char *const(*step)[2] = cases[i].steps; (*step)[0]; step++) {
            if ((*step)[1])
                cluster_put(cluster, a_budget("vision", (*step)[1]));
            lead_at(cluster, (*step)[0]);
        }
        const char *log = text_taken(&leader.log), *texts = text_taken(&leader.texts);
        expect_text(cases[i].name, log, cases[i].log);
        expect_part(cases[i].name, texts, cases[i].text);
    }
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
        CLUSTER_TEST(a_file_means_what_it_would_to_the_api_server),
        CLUSTER_TEST(dates_that_leave_out_today_are_warned_of),
        CLUSTER_TEST(below_a_manager_a_grant_passes_no_cap),
        CLUSTER_TEST(a_helm_release_caps_a_grant_only_below_a_manager),
        CLUSTER_TEST(a_pod_is_warned_ten_minutes_before_it_is_evicted_however_the_hours_end),
        CLUSTER_TEST(a_manager_is_not_let_through_unjudged_although_the_chart_fails_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
