/* What is metered, and what budgets of hours refuse. The clock starts on Monday 2027-03-01 at 12:00 UTC. */
#include "metering/metering.h"
#include "tests/support/claims.h"

#define ON_NODE "'nodeName':'n'"
#define TEN_A_WEEK "'hours':{'period':'Week','limits':{'total':10}}"

static struct offline *lab_with(const struct settings *settings, const char *budgets_lua, const char *budget) {
    struct offline *cluster = a_cluster(settings, budgets_lua ? "budgets.lua" : NULL, budgets_lua);
    cluster_put(cluster, a_class("h100", GPU, ""));
    cluster_put(cluster, a_class("slice", "nvidia.com/mig", "'weight':0.125"));
    cluster_put(cluster, a_node("n", "", 64, ""));
    cluster_put(cluster, a_namespace("vision", "'bursar.dev/parent':'research'"));
    cluster_put(cluster, a_namespace("speech", "'bursar.dev/parent':'research'"));
    cluster_put(cluster, a_budget("research", budget));
    return cluster;
}

static struct offline *lab(const char *budget) {
    return lab_with(NULL, NULL, budget);
}

static void after(struct offline *cluster, int64_t seconds) {
    offline_set_time(cluster, START_MS + seconds * SECOND_MS);
}

static const struct verdict *ask(struct offline *cluster, const char *namespace) {
    return cluster_create(cluster, a_pod(namespace, "new", 1, ""));
}

struct sum {
    const char *key;
    int64_t milli_seconds;
};

static void add_row(void *context, const struct usage_row *row) {
    struct sum *sum = context;
    sum->milli_seconds += str_eq(row->key, sum->key) ? row->milli_seconds : 0;
}

static int64_t seconds_of(struct offline *cluster, const char *key) {
    struct sum sum = {.key = key};
    cluster_used(cluster, "research");
    assert_true(meters_each_usage(engine_meters(offline_engine(cluster)), add_row, &sum));
    return sum.milli_seconds / 1000;
}

static const cJSON *a_record(const char *namespace, const char *month, const char *more) {
    return json_of("{'kind':'GPUUsage','metadata':{'name':'%s.%s'},'spec':{'namespace':'%s','month':'%s',%s}}", month,
                   namespace, namespace, month, more);
}

static void hours_warn_from_80_percent_refuse_when_spent_and_renew(void **state) {
    (void)state;
    struct offline *cluster = lab(TEN_A_WEEK);
    cluster_put(cluster, a_pod("speech", "train", 2, ON_NODE));
    after(cluster, 4 * HOUR_S - 1);
    expect_text("just under 80%", warnings_of(ask(cluster, "vision")), NULL);
    after(cluster, 4 * HOUR_S);
    expect_part("at 80%", warnings_of(ask(cluster, "speech")),
                "tenant research has used 8.0 of its 10 hours of total for this week; they are renewed on 2027-03-08");
    after(cluster, 5 * HOUR_S - 1);
    expect_admitted(cluster_create(cluster, a_pod("vision", "last", 1, "")));
    after(cluster, 5 * HOUR_S);
    expect_text("spent", cluster_create(cluster, a_pod("vision", "late", 1, ""))->message,
                "exceeded quota: tenant research has spent its 10 hours of total for this week. New work is refused "
                "until 2027-03-08 starts in UTC; what runs is left alone.");
    expect_refused(cluster_create(cluster, a_claim("GPUClaim", "vision", "c", "h100", 1, "")),
                   "has spent its 10 hours");
    expect_text("status", json_shown(json_get(cluster_status(cluster, "GPUBudget", "research"), "hours")),
                "{'enforcement':'Deny','from':'2027-03-01T00:00:00Z','limits':{'total':'10'},'period':'Week','until':'"
                "2027-03-08T00:00:00Z',"
                "'used':{'total':'10'}}");
    expect_text("condition", cluster_condition(cluster, "GPUBudget", "research", "OverBudget"),
                "True HoursSpent: the 10 hours of total are spent");
    after(cluster, 6 * DAY_S + 12 * HOUR_S - 1);
    expect_refused(cluster_create(cluster, a_pod("vision", "late", 1, "")), "has spent");
    after(cluster, 6 * DAY_S + 12 * HOUR_S);
    expect_admitted(cluster_create(cluster, a_pod("vision", "late", 1, "")));
}

static void hours_have_their_own_mode_under_the_charts_cap(void **state) {
    (void)state;
    static struct settings trial;
    trial = settings_default();
    trial.enforcement = ENFORCE_WARN;
    expect_part("its own", warnings_of(ask(lab("'hours':{'enforcement':'Warn','limits':{'h100':0}}"), "vision")),
                "New work would be refused");
    expect_refused(ask(lab("'enforcement':'Audit','hours':{'enforcement':'Deny','limits':{'h100':0}}"), "vision"),
                   "for this month");
    const struct verdict *audited = ask(lab("'enforcement':'Audit','hours':{'limits':{'h100':0}}"), "vision");
    expect_text("the budget's", audited->audited && !audited->warning_count ? audited->reason : NULL, "HoursSpent");
    expect_admitted(ask(lab_with(&trial, NULL, "'hours':{'enforcement':'Deny','limits':{'h100':0}}"), "vision"));
    expect_admitted(ask(lab("'hours':{'limits':{'slice':0}}"), "vision"));
    expect_refused(cluster_create(lab(""), a_budget("b", "'hours':{'limits':{'a b':1}}")),
                   "spec.hours.limits: malformed key");
}

static void only_what_is_on_a_node_is_metered_and_the_total_by_weight(void **state) {
    (void)state;
#define DRA(name, status)                                                                                        \
    json_of("{'kind':'ResourceClaim','metadata':{'namespace':'vision','name':'" name                             \
            "'},'spec':{'devices':{'requests':[{'name':'r','exactly':{'deviceClassName':'gpu.nvidia.com'}}]}},'" \
            "status':{" status "}}")
    struct offline *cluster = lab("");
    cluster_put(cluster, json_of("{'kind':'GPUClass','metadata':{'name':'dra'},'spec':{'source':{'dra':{'"
                                 "deviceClassName':'gpu.nvidia.com'}}}}"));
    cluster_put(cluster, a_pod("vision", "pending", 16, ""));
    cluster_put(cluster, a_pod("vision", "running", 1, ON_NODE));
    cluster_put(cluster, a_pod_asking("vision", "small", "'nvidia.com/mig':2", ON_NODE));
    cluster_put(cluster, a_claim("GPUClaim", "vision", "idle", "h100", 2, "'phase':'Bound','nodeName':'n'"));
    cluster_put(cluster, a_claim("GPUClaim", "vision", "lost", "h100", 32, "'phase':'Lost','nodeName':'n'"));
    cluster_put(cluster, DRA("waiting", ""));
    cluster_put(cluster, DRA("allocated", "'allocation':{'devices':{'results':[{'request':'r'}]}}"));
    after(cluster, 100);
    expect_number("h100", seconds_of(cluster, "h100"), 300);
    expect_number("slice", seconds_of(cluster, "slice"), 200);
    expect_number("dra", seconds_of(cluster, "dra"), 100);
    expect_number("total", seconds_of(cluster, "total"), 425);
    cluster_put(cluster, a_class("h100", GPU, "'weight':2"));
    after(cluster, 200);
    expect_number("a new weight leaves the past alone", seconds_of(cluster, "total"), 425 + 725);
}

static void add_preemptible(void *context, const struct usage_row *row) {
    *(int64_t *)context += str_eq(row->key, "h100") ? row->preemptible / 1000 : 0;
}

static const cJSON *a_member(const char *name, const char *preemptible) {
    return merged(a_pod("vision", name, 1, ON_NODE),
                  "{'metadata':{'labels':{'bursar.dev/preemptible':'%s'},'annotations':{'bursar.dev/room':'@gang=g'}}}",
                  preemptible);
}

static void the_hours_of_a_gang_are_preemptible_only_while_no_member_is_firm(void **state) {
    (void)state;
    struct offline *cluster = lab("");
    cluster_put(cluster, a_member("a", "true"));
    cluster_put(cluster, a_member("b", "true"));
    after(cluster, 100);
    cluster_put(cluster, a_member("b", "false"));
    after(cluster, 300);
    int64_t preemptible = 0;
    expect_number("all", seconds_of(cluster, "h100"), 600);
    assert_true(meters_each_usage(engine_meters(offline_engine(cluster)), add_preemptible, &preemptible));
    expect_number("preemptible", preemptible, 200);
}

#define ENDED(time) "{'state':{'terminated':{'finishedAt':'2027-03-01T" time "Z'}}}"

static void a_pod_is_metered_until_its_containers_ended_however_late_that_is_reported(void **state) {
    (void)state;
    static const struct {
        const char *name, *init_containers, *containers;
        int64_t seconds;
    } cases[] = {
        {"late", "", ENDED("12:01:20"), 70},
        {"the last container decides", ENDED("12:01:30"), ENDED("12:01:20") "," ENDED("12:00:30"), 80},
        {"one container does not say", ENDED("12:00:20"), "{'state':{'terminated':{'exitCode':137}}}", 90},
        {"one was last seen running", "", ENDED("12:00:20") ",{'state':{'running':{}}}", 90},
        {"no container says", "", "", 90},
        {"the node's clock is ahead", "", ENDED("12:30:00"), 90},
        {"the node's clock is behind", "", ENDED("11:30:00"), 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = lab("");
        cluster_put(cluster, a_pod("vision", "other", 4, ON_NODE));
        cluster_used(cluster, "research");
        after(cluster, 10);
        const cJSON *pod = a_pod("vision", "train", 2, ON_NODE);
        cluster_put(cluster, pod);
        cluster_used(cluster, "research");
        after(cluster, 100);
        pod = merged(pod, "{'status':{'phase':'Failed','initContainerStatuses':[%s],'containerStatuses':[%s]}}",
                     cases[i].init_containers, cases[i].containers);
        cluster_put(cluster, pod);
        cluster_put(cluster, merged(pod, "{'metadata':{'labels':{'seen':'again'}}}"));
        cluster_used(cluster, "research");
        after(cluster, 200);
        expect_number(cases[i].name, seconds_of(cluster, "h100"), 4 * 200 + 2 * cases[i].seconds);
    }
}

static void a_late_report_takes_back_no_more_than_was_metered(void **state) {
    (void)state;
    struct offline *cluster = lab("");
    const cJSON *pod = a_pod("vision", "train", 1, ON_NODE);
    cluster_put(cluster, pod);
    cluster_used(cluster, "research");
    after(cluster, 90);
    cluster_put(cluster, a_class("h100", GPU, "'weight':10"));
    cluster_used(cluster, "research");
    after(cluster, 100);
    cluster_put(cluster, merged(pod, "{'status':{'phase':'Succeeded','containerStatuses':[" ENDED("12:01:00") "]}}"));
    expect_number("up to the change of weight", seconds_of(cluster, "total"), 90);
}

static const cJSON *launcher_since(const char *name, const char *time) {
    return merged(a_launcher("vision", name, "vm", 2, ON_NODE), "{'status':{'startTime':'2027-03-01T%sZ'}}", time);
}

static void a_vm_counts_once_with_its_claim_and_while_it_migrates(void **state) {
    (void)state;
    struct offline *cluster = lab("");
    cluster_put(cluster, launcher_since("target", "11:50:00"));
    cluster_put(cluster, launcher_since("source", "11:30:00"));
    cluster_put(cluster, merged(a_vmi("vision", "vm", "[{'claim':'c'}]"),
                                "{'status':{'activePods':{'uid-source':'n','uid-target':'n'}}}"));
    cluster_put(cluster, a_claim("GPUClaim", "vision", "c", "h100", 2,
                                 "'phase':'Attached','nodeName':'n','boundAt':'2027-03-01T11:00:00Z','attachedTo':{'"
                                 "vmi':'vm','uid':'uid-vm'}"));
    expect_number("from the timestamps", seconds_of(cluster, "h100"), 2 * HOUR_S);
    after(cluster, HOUR_S);
    expect_number("and then as it runs", seconds_of(cluster, "h100"), 4 * HOUR_S);
}

static void a_namespace_that_is_gone_still_counts_for_its_parent(void **state) {
    (void)state;
    struct offline *cluster = lab(TEN_A_WEEK);
    const cJSON *record = a_record(
        "gone", "2027-03",
        "'parents':['lost-too','research'],'seconds':{'2027-03-01':{'total':'32400'},'2027-03-08':{'total':'99999'}}");
    cluster_put(cluster, record);
    cluster_put(cluster, a_record("vision", "2027-02", "'seconds':{'2027-02-28':{'total':'99999'}}"));
    cluster_put(cluster, a_record("speech", "2027-03", "'parents':['research']"));
    cluster_put(cluster, a_pod("speech", "train", 1, ON_NODE));
    after(cluster, HOUR_S);
    cluster_remove(cluster, a_pod("speech", "train", 1, ON_NODE));
    cluster_remove(cluster, a_namespace("speech", ""));
    expect_refused(ask(cluster, "vision"), "has spent");
    cluster_remove(cluster, record);
    expect_text("without the record", json_text(cluster_status(cluster, "GPUBudget", "research"), "hours.used.total"),
                "1");
}

static void hours_stay_with_an_ancestor_when_those_between_are_deleted(void **state) {
    (void)state;
    struct offline *cluster = lab(TEN_A_WEEK);
    cluster_put(cluster, a_namespace("intern", "'bursar.dev/parent':'speech'"));
    cluster_put(cluster, a_budget("vision", ""));
    cluster_put(cluster,
                a_record("vision", "2027-03", "'parents':['research'],'seconds':{'2027-03-01':{'total':'3600'}}"));
    cluster_put(cluster, a_record("intern", "2027-03",
                                  "'parents':['speech','research'],'seconds':{'2027-03-01':{'total':'7200'}}"));
    static const char *const deleted[] = {"vision", "intern", "speech"};
    for (size_t i = 0; i < ARRAY_LEN(deleted); i++) {
        cluster_remove(cluster, a_namespace(deleted[i], ""));
        expect_text(deleted[i], json_text(cluster_status(cluster, "GPUBudget", "research"), "hours.used.total"), "3");
    }
}

static const char *total_of(struct offline *cluster, const char *budget) {
    return json_text(cluster_status(cluster, "GPUBudget", budget), "hours.used.total");
}

static void a_move_neither_sheds_hours_nor_dumps_them_on_the_new_parent(void **state) {
    (void)state;
    struct offline *cluster = lab("'parent':'uni'," TEN_A_WEEK);
    static const char *const budgets[] = {"uni", "other", "vision"};
    for (size_t i = 0; i < ARRAY_LEN(budgets); i++)
        cluster_put(cluster, a_budget(budgets[i], TEN_A_WEEK));
    cluster_put(cluster, a_pod("vision", "train", 1, ON_NODE));
    after(cluster, HOUR_S);
    cluster_put(cluster, a_budget("research", "'parent':'other'," TEN_A_WEEK));
    after(cluster, 3 * HOUR_S);
    cluster_put(cluster, a_namespace("vision", "'bursar.dev/parent':'uni'"));
    after(cluster, 7 * HOUR_S);
    expect_text("the namespace", total_of(cluster, "vision"), "7");
    expect_text("until it left", total_of(cluster, "research"), "3");
    expect_text("while its parent was there", total_of(cluster, "other"), "2");
    expect_text("before and after", total_of(cluster, "uni"), "5");
}

static void a_resource_that_nodes_offer_is_metered_without_a_class_or_a_limit(void **state) {
    (void)state;
    struct offline *cluster = lab("");
    cluster_put(cluster, merged(a_node("m", "", 0, ""), "{'status':{'allocatable':{'amd.com/gpu':'4'}}}"));
    cluster_put(cluster, a_pod_asking("vision", "p", "'amd.com/gpu':2,'amd.com/gpu-made-up':1", "'nodeName':'m'"));
    after(cluster, 100);
    expect_number("offered", seconds_of(cluster, "amd.com/gpu"), 200);
    expect_number("invented", seconds_of(cluster, "amd.com/gpu-made-up"), 0);
}

static void a_class_is_not_metered_before_it_was_made(void **state) {
    (void)state;
    struct offline *cluster = lab("");
    cluster_put(cluster, merged(a_class("new", "nvidia.com/new", ""),
                                "{'metadata':{'creationTimestamp':'2027-03-01T11:59:00Z'}}"));
    cluster_put(cluster, merged(a_pod_asking("vision", "old", "'nvidia.com/new':1", ON_NODE),
                                "{'status':{'startTime':'2027-03-01T01:00:00Z'}}"));
    expect_number("total", seconds_of(cluster, "total"), 60);
}

static void spent_hours_stop_a_pod_that_would_have_a_claim_allocated(void **state) {
    (void)state;
    struct offline *cluster = lab("'hours':{'limits':{'gpu.nvidia.com.deviceclass.resource.k8s.io/devices':0}}");
    const cJSON *pod = a_pod_asking("vision", "p", "", "'resourceClaims':[{'resourceClaimName':'c'}]");
    cluster_put(cluster, DRA("c", ""));
    expect_refused(cluster_create(cluster, pod), "has spent its 0 hours");
    cluster_put(cluster, DRA("c", "'allocation':{}"));
    expect_admitted(cluster_create(cluster, pod));
    cluster_put(cluster, merged(DRA("t", ""), "{'kind':'ResourceClaimTemplate','spec':{'spec':%s}}",
                                json_shown(json_get(DRA("t", ""), "spec"))));
    expect_part("template",
                warnings_of(cluster_create(
                    cluster, a_pod_asking("vision", "q", "", "'resourceClaims':[{'resourceClaimTemplateName':'t'}]"))),
                "would stay Pending: exceeded quota: tenant research has spent");
}

static void a_week_may_span_two_months(void **state) {
    (void)state;
    struct offline *cluster = lab(TEN_A_WEEK);
    after(cluster, 31 * DAY_S); /* Thursday, 1 April. */
    cluster_put(cluster, a_record("vision", "2027-03",
                                  "'seconds':{'2027-03-28':{'total':'3600'},'2027-03-29':{'total':'7200'}}"));
    cluster_put(cluster, a_record("vision", "2027-04", "'seconds':{'2027-04-01':{'gpu.cozystack.io/total':'1800'}}"));
    expect_text("used", json_text(cluster_status(cluster, "GPUBudget", "research"), "hours.used.total"), "2.5");
}

static const char *used_by_research(struct offline *cluster) {
    return json_text(cluster_status(cluster, "GPUBudget", "research"), "hours.used.total");
}

/* The budget comes after the records, of which only the last months are kept whole. */
static void a_long_period_counts_each_of_its_days_and_no_other(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'period':'Month'", "1"},
        {"'period':'Quarter'", "3"},
        {"'period':'Year'", "31"},
        {"'from':'2027-01-20','until':'2027-09-15'", "15"},
        {"'from':'2027-01-21','until':'2027-09-15'", "7"},
        {"'from':'2026-12-31','until':'2029-12-31'", "63"},
        {"'from':'2027-01-19','until':'2027-01-19'", "16"},
    };
    struct offline *cluster = lab("");
    after(cluster, 198 * DAY_S); /* 15 September. */
    cluster_put(cluster, a_record("vision", "2026-12", "'seconds':{'2026-12-31':{'total':'115200'}}"));
    cluster_put(
        cluster,
        a_record(
            "vision", "2027-01",
            "'seconds':{'2027-01-19':{'total':'57600'},'2027-01-20':{'total':'28800'},'2027-01-31':{'total':'7200'}}"));
    cluster_put(cluster, a_record("speech", "2027-06", "'seconds':{'2027-06-30':{'total':'7200'}}"));
    cluster_put(cluster, a_record("speech", "2027-07", "'seconds':{'2027-07-01':{'total':'7200'}}"));
    cluster_put(cluster, a_record("vision", "2027-09", "'seconds':{'2027-09-02':{'total':'3600'}}"));
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cluster_put(cluster, a_budget("research", text_of("'hours':{%s,'limits':{'total':100}}", cases[i][0])));
        expect_text(cases[i][0], used_by_research(cluster), cases[i][1]);
    }
}

static void a_quarter_is_renewed_after_its_third_month(void **state) {
    (void)state;
    struct offline *cluster = lab("'hours':{'period':'Quarter','limits':{'total':10}}");
    cluster_put(cluster, a_pod("vision", "train", 1, ON_NODE));
    after(cluster, 30 * DAY_S + 12 * HOUR_S - 1);
    expect_refused(ask(cluster, "speech"), "for this quarter. New work is refused until 2027-04-01 starts");
    after(cluster, 30 * DAY_S + 14 * HOUR_S);
    expect_text("used", used_by_research(cluster), "2");
    expect_admitted(ask(cluster, "speech"));
}

static void hours_between_two_dates_are_for_those_days_alone(void **state) {
    (void)state;
    struct offline *cluster = lab("'hours':{'from':'2027-03-02','until':'2027-03-03','limits':{'total':100}}");
    cluster_put(cluster, a_pod("vision", "train", 1, ON_NODE));
    after(cluster, 12 * HOUR_S - 1);
    expect_refused(
        ask(cluster, "speech"),
        "no hours of total today, since they run between two dates. New work is refused until 2027-03-02 starts");
    after(cluster, 60 * HOUR_S - 1);
    expect_admitted(cluster_create(cluster, a_pod("speech", "last", 1, "")));
    after(cluster, 70 * HOUR_S);
    expect_refused(ask(cluster, "speech"), "New work is refused until the budget is changed");
    expect_text("status", json_shown(json_get(cluster_status(cluster, "GPUBudget", "research"), "hours")),
                "{'enforcement':'Deny','from':'2027-03-02T00:00:00Z','limits':{'total':'0'},'period':'Dates',"
                "'until':'2027-03-04T00:00:00Z','used':{'total':'48'}}");
}

static void lua_can_hand_back_hours_between_two_dates(void **state) {
    (void)state;
    struct offline *cluster =
        lab_with(NULL, "return { limits = function(t) return {}, { hours = t.budget and t.budget.hours } end }",
                 "'hours':{'from':'2027-03-01','until':'2027-08-31','limits':{'total':10}}");
    cluster_put(cluster, a_pod("vision", "train", 1, ON_NODE));
    after(cluster, 8 * HOUR_S);
    expect_part("at 80%", warnings_of(ask(cluster, "speech")), "for the dates of the budget; they are not renewed");
    expect_text("until", json_text(cluster_status(cluster, "GPUBudget", "research"), "hours.until"),
                "2027-09-01T00:00:00Z");
}

static void dates_that_make_no_period_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'until':'2027-03-01'", "spec.hours.from: want the first day, such as 2027-03-01"},
        {"'from':'2027-02-01','until':'2027-02-29'", "spec.hours.until: want the last day"},
        {"'from':'2027-03-02','until':'2027-03-01'", "2027-03-01 is before 2027-03-02"},
        {"'from':'2027-03-02','until':'2127-03-01'", "is more than 22 years after"},
        {"'period':'Week','from':'2027-03-01','until':'2027-03-02'", "spec.hours.period: leave it out"},
    };
    struct offline *cluster = lab("");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refused(cluster_create(cluster, a_budget("new", text_of("'hours':{%s,'limits':{}}", cases[i][0]))),
                       cases[i][1]);
}

static void lua_sees_the_hours_and_can_give_them(void **state) {
    (void)state;
    struct offline *cluster =
        lab_with(NULL,
                 "return { limits = function(t) local used = t.hours_used\n"
                 "  return { h100 = used.day.h100, slice = used.week.h100, total = used.month.total },\n"
                 "    t.name == 'vision' and { hours = { period = 'Day', limits = { h100 = 40 } } } or nil end }",
                 "'hours':{'limits':{'total':1000}}");
    cluster_put(cluster, a_pod("vision", "train", 1, ON_NODE));
    after(cluster, 7 * DAY_S + DAY_S + 1800);
    const cJSON *own = cluster_status(cluster, "GPUBudget", "vision"),
                *parents = cluster_status(cluster, "GPUBudget", "research");
    expect_text("seen", json_shown(json_get(parents, "limits")), "{'h100':'12.5','slice':'36.5','total':'192.5'}");
    expect_text("given", json_shown(json_at(own, "hours.limits")), "{'h100':'40'}");
    expect_text("left to the budget", json_shown(json_at(parents, "hours.limits")), "{'total':'1000'}");
}

static void a_mistake_in_luas_hours_is_an_error(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"40", "hours must be nil or a table, not 40"},
        {"{ total = 40 }", "hours takes only period, from, until, limits, enforcement and whenSpent, not \"total\""},
        {"{ period = 'Week' }", "hours.limits must be a table ({} for no limits), not nil"},
        {"{ period = 'Term', limits = {} }", "hours.period: want Day, Week, Month, Quarter or Year, not \"Term\""},
        {"{ from = '2027-03-01', limits = {} }", "hours.until: want the last day"},
        {"{ from = 2027, limits = {} }", "hours.from must be a string, not 2027"},
        {"{ limits = { total = -1 } }", "a bad limit for total"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refused(
            ask(lab_with(NULL, text_of("return { limits = function() return {}, { hours = %s } end }", cases[i][0]),
                         ""),
                "vision"),
            cases[i][1]);
}

static void a_day_starts_where_the_clocks_skip_or_repeat_midnight(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"Europe/Berlin", "2027-03-28", "2027-03-27T23:00:00Z"},
        {"Europe/Berlin", "2027-03-29", "2027-03-28T22:00:00Z"},
        {"America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z"},
        {"America/Havana", "2022-11-06", "2022-11-06T04:00:00Z"},
        {"Pacific/Kiritimati", "2027-01-01", "2026-12-31T10:00:00Z"},
    };
    int32_t day = 0;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_true(day_parse(cases[i][1], &day));
        expect_text(cases[i][0], timestamp_format(day_start(cases[i][0], day) * SECOND_MS).text, cases[i][2]);
    }
    assert_true(month_parse("2028-02", &day));
    expect_text("after a leap day", day_format(period_next(PERIOD_MONTH, day + 28)).text, "2028-03-01");
    assert_false(day_parse("2027-02-29", &day) || day_parse("2027-3-008", &day) || month_parse("2027-13", &day));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(hours_warn_from_80_percent_refuse_when_spent_and_renew),
        CLUSTER_TEST(hours_have_their_own_mode_under_the_charts_cap),
        CLUSTER_TEST(only_what_is_on_a_node_is_metered_and_the_total_by_weight),
        CLUSTER_TEST(the_hours_of_a_gang_are_preemptible_only_while_no_member_is_firm),
        CLUSTER_TEST(a_pod_is_metered_until_its_containers_ended_however_late_that_is_reported),
        CLUSTER_TEST(a_late_report_takes_back_no_more_than_was_metered),
        CLUSTER_TEST(a_vm_counts_once_with_its_claim_and_while_it_migrates),
        CLUSTER_TEST(a_namespace_that_is_gone_still_counts_for_its_parent),
        CLUSTER_TEST(hours_stay_with_an_ancestor_when_those_between_are_deleted),
        CLUSTER_TEST(a_move_neither_sheds_hours_nor_dumps_them_on_the_new_parent),
        CLUSTER_TEST(a_resource_that_nodes_offer_is_metered_without_a_class_or_a_limit),
        CLUSTER_TEST(a_class_is_not_metered_before_it_was_made),
        CLUSTER_TEST(spent_hours_stop_a_pod_that_would_have_a_claim_allocated),
        CLUSTER_TEST(a_week_may_span_two_months),
        CLUSTER_TEST(a_long_period_counts_each_of_its_days_and_no_other),
        CLUSTER_TEST(a_quarter_is_renewed_after_its_third_month),
        CLUSTER_TEST(hours_between_two_dates_are_for_those_days_alone),
        CLUSTER_TEST(lua_can_hand_back_hours_between_two_dates),
        CLUSTER_TEST(dates_that_make_no_period_are_refused),
        CLUSTER_TEST(lua_sees_the_hours_and_can_give_them),
        CLUSTER_TEST(a_mistake_in_luas_hours_is_an_error),
        CLUSTER_TEST(a_day_starts_where_the_clocks_skip_or_repeat_midnight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
