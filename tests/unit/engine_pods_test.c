#include "tests/support/claims.h"

#define ON_A100 "'nodeSelector':{'pool':'a100'}"
#define ON_H100 "'nodeSelector':{'pool':'h100'}"
#define GATED "'schedulingGates':[{'name':'queue'}]"

/* Two classes on one resource name, a large node of each, and the namespace vision with this budget. */
static struct offline *two_pools(const struct settings *settings, const char *budget) {
    struct offline *cluster = a_cluster(settings, NULL, NULL);
    cluster_put(cluster, a_class("a100", GPU, ON_A100));
    cluster_put(cluster, a_class("h100", GPU, ON_H100));
    cluster_put(cluster, a_node("a", "'pool':'a100'", 64, ""));
    cluster_put(cluster, a_node("h", "'pool':'h100'", 64, ""));
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(cluster, a_budget("vision", budget));
    return cluster;
}

static void a_refusal_gives_the_numbers_the_holders_and_a_way_forward(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'limits':{'h100':8,'a100':6}");
    cluster_put(cluster, a_namespace("interns", "'bursar.dev/parent':'vision'"));
    cluster_put(cluster, a_pod("vision", "notebook-2", 2, ON_H100));
    cluster_put(cluster, a_pod("vision", "train-0", 4, ON_H100));
    cluster_put(cluster, a_pod("interns", "private", 1, ON_H100));
    const struct verdict *verdict = cluster_create(cluster, a_pod("vision", "big", 2, ON_H100));
    assert_int_equal(verdict_code(verdict), 403);
    assert_string_equal(
        verdict->message,
        "exceeded quota: 2 of GPUClass h100 refused: budget h100 of tenant vision is 8 and 7 is in use.\n"
        "In this namespace: pod train-0 holds 4, pod notebook-2 holds 2. 1 would fit now; a100 has 6 left.");
    expect_admitted(cluster_create(cluster, a_pod("vision", "small", 1, ON_H100)));
    assert_string_equal(cluster_used(cluster, "vision"), "{'a100':'0','h100':'8'}");
}

static void every_spelling_limits_and_is_quoted_as_written(void **state) {
    (void)state;
    static const char *const keys[] = {
        "h100",           "gpu.cozystack.io/h100",   "h100.gpuclass.cozystack.io/devices",
        "total",          "gpu.cozystack.io/total",  "gpuclass.cozystack.io/devices",
        "nvidia.com/gpu", "requests.nvidia.com/gpu", "limits.nvidia.com/gpu"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        struct offline *cluster = two_pools(NULL, text_of("'limits':{'%s':2}", keys[i]));
        expect_admitted(cluster_create(cluster, a_pod("vision", "first", 2, ON_H100)));
        expect_refused(cluster_create(cluster, a_pod("vision", "second", 1, ON_H100)),
                       text_of("budget %s of tenant vision is 2 and 2 is in use", keys[i]));
    }
}

static void of_two_limits_on_one_thing_the_lower_holds(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'limits':{'gpu.cozystack.io/h100':5,'h100':2}");
    expect_refused(cluster_create(cluster, a_pod("vision", "p", 3, ON_H100)), "budget h100 of tenant vision is 2");
}

static void a_pod_that_could_land_on_a_forbidden_class_is_told_the_selector(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'limits':{'h100':0}");
    expect_admitted(cluster_create(cluster, a_pod("vision", "chosen", 1, ON_A100)));
    expect_refused(cluster_create(cluster, a_pod("vision", "anywhere", 1, "")), "nodeSelector {pool: a100}");
}

static void shared_resource_names_are_charged_by_node_or_else_to_every_possible_class(void **state) {
    (void)state;
    static const struct {
        const char *name, *spec, *used;
    } cases[] = {
        {"no selector", "", "{'a100':'2','h100':'2','total':'6'}"},
        {"a selector", ON_A100, "{'a100':'2','h100':'0','total':'2'}"},
        {"a known node", "'nodeName':'a'", "{'a100':'2','h100':'0','total':'2'}"},
        {"the node outranks the selector", "'nodeName':'h'," ON_A100, "{'a100':'0','h100':'2','total':'6'}"},
        {"an unknown node", "'nodeName':'new'", "{'a100':'2','h100':'2','total':'6'}"},
        {"no class is left", "'nodeSelector':{'pool':'t4'}", "{'a100':'0','h100':'0','total':'6'}"},
        {"required affinity",
         "'affinity':{'nodeAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':{'nodeSelectorTerms':"
         "[{'matchExpressions':[{'key':'pool','operator':'NotIn','values':['h100']}]}]}}}",
         "{'a100':'2','h100':'0','total':'2'}"},
    };
    struct offline *cluster = two_pools(NULL, "'limits':{'a100':9,'h100':9,'total':9}");
    cluster_put(cluster, a_class("h100", GPU, ON_H100 ",'weight':3"));
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cluster_put(cluster, a_pod("vision", "p", 2, cases[i].spec));
        expect_text(cases[i].name, cluster_used(cluster, "vision"), cases[i].used);
        cluster_remove(cluster, a_pod("vision", "p", 2, cases[i].spec));
    }
}

static void slices_count_whole_in_their_class_and_by_weight_in_the_total(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'limits':{'large':9,'small':9,'total':'1.375'}");
    cluster_put(cluster, a_class("small", "nvidia.com/mig-1g.5gb", "'weight':'0.125'"));
    cluster_put(cluster, a_class("large", "nvidia.com/mig-3g.20gb", "'weight':'500m'"));
    expect_admitted(cluster_create(
        cluster, a_pod_asking("vision", "p", "'nvidia.com/mig-1g.5gb':2,'nvidia.com/mig-3g.20gb':2", "")));
    assert_string_equal(cluster_used(cluster, "vision"), "{'large':'2','small':'2','total':'1.25'}");
    expect_refused(cluster_create(cluster, a_pod_asking("vision", "q", "'nvidia.com/mig-1g.5gb':2", "")),
                   "is 1.375 and 1.25 is in use");
    expect_admitted(cluster_create(cluster, a_pod_asking("vision", "q", "'nvidia.com/mig-1g.5gb':1", "")));
}

static void siblings_share_their_parent_and_the_nearest_refusal_comes_first(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'parent':'research','limits':{'total':4}");
    cluster_put(cluster, a_budget("research", "'limits':{'total':5}"));
    cluster_put(cluster, a_namespace("speech", "'bursar.dev/parent':'research'"));
    expect_admitted(cluster_create(cluster, a_pod("speech", "p", 3, "")));
    expect_refused(cluster_create(cluster, a_pod("vision", "p", 3, "")), "tenant research is 5 and 3 is in use");
    expect_refused(cluster_create(cluster, a_pod("vision", "p", 5, "")), "tenant vision is 4 and 0 is in use");
    expect_admitted(cluster_create(cluster, a_pod("vision", "p", 2, "")));
}

static void the_milder_of_the_mode_and_the_cap_applies(void **state) {
    (void)state;
    static const struct {
        const char *name, *mode;
        enum enforcement cap;
        int code;
        bool warned;
    } cases[] = {
        {"Deny", "Deny", ENFORCE_DENY, 403, false},
        {"Warn", "Warn", ENFORCE_DENY, 200, true},
        {"Audit", "Audit", ENFORCE_DENY, 200, false},
        {"Deny capped at Warn", "Deny", ENFORCE_WARN, 200, true},
        {"Deny capped at Audit", "Deny", ENFORCE_AUDIT, 200, false},
        {"Warn capped at Audit", "Warn", ENFORCE_AUDIT, 200, false},
        {"a cap never hardens", "Audit", ENFORCE_WARN, 200, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct settings settings = settings_default();
        settings.enforcement = cases[i].cap;
        struct offline *cluster =
            two_pools(&settings, text_of("'enforcement':'%s','limits':{'total':1}", cases[i].mode));
        const struct verdict *verdict = cluster_create(cluster, a_pod("vision", "p", 2, ""));
        expect_number(cases[i].name, verdict_code(verdict), cases[i].code);
        expect_part(cases[i].name, warnings_of(verdict), cases[i].warned ? "tenant vision is 1" : NULL);
        expect_text(cases[i].name, verdict->reason, "OverBudget");
        expect_text(cases[i].name, cluster_used(cluster, "vision"),
                    cases[i].code == 200 ? "{'total':'2'}" : "{'total':'0'}");
    }
}

static void a_mild_child_does_not_soften_its_parent(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'parent':'research','enforcement':'Audit','limits':{'total':1}");
    cluster_put(cluster, a_budget("research", "'limits':{'total':2}"));
    expect_refused(cluster_create(cluster, a_pod("vision", "p", 3, "")), "tenant research is 2");
}

static void the_cap_also_softens_refusals_and_errors_from_lua(void **state) {
    (void)state;
    static const struct {
        const char *file, *source, *text;
    } cases[] = {
        {"admission.lua", "return {review = function() return 'refuse', 'not today' end}", "not today"},
        {"admission.lua", "return {review = function() error('oops') end}", "admission.lua:1"},
        {"budgets.lua", "return {limits = function() error('oops') end}", "budgets.lua:1"},
        {"budgets.lua", "return {parent = function() error('oops') end}", "budgets.lua:1"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        for (enum enforcement cap = ENFORCE_AUDIT; cap <= ENFORCE_DENY; cap++) {
            struct settings settings = settings_default();
            settings.enforcement = cap;
            struct offline *cluster = a_cluster(&settings, cases[i].file, cases[i].source);
            cluster_put(cluster, a_namespace("vision", ""));
            const struct verdict *verdict = cluster_create(cluster, a_pod("vision", "p", 1, ""));
            expect_number(cases[i].source, verdict_code(verdict), cap == ENFORCE_DENY ? 403 : 200);
            expect_part(cases[i].source, verdict->message, cap == ENFORCE_DENY ? cases[i].text : NULL);
            expect_part(cases[i].source, warnings_of(verdict), cap == ENFORCE_WARN ? cases[i].text : NULL);
        }
    }
}

static void a_lowered_limit_refuses_only_what_raises_that_key(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'limits':{'h100':1}");
    const cJSON *pod = a_pod("vision", "old", 4, ON_H100);
    cluster_put(cluster, pod);
    expect_part("over", cluster_condition(cluster, "GPUBudget", "vision", "OverBudget"), "True");
    expect_admitted(cluster_review(cluster, (struct submission){.object = pod, .old_object = pod}));
    expect_admitted(cluster_create(cluster, a_pod("vision", "other", 1, ON_A100)));
    expect_refused(cluster_create(cluster, a_pod("vision", "more", 1, ON_H100)), "is 1 and 4 is in use");
    cluster_put(cluster, a_budget("vision", "'limits':{'h100':4}"));
    expect_part("just full", cluster_condition(cluster, "GPUBudget", "vision", "OverBudget"), "False None");
}

static void a_gated_pod_is_judged_when_its_last_gate_lifts(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'limits':{'total':1}");
    const cJSON *two = a_pod("vision", "p", 2, "'schedulingGates':[{'name':'queue'},{'name':'data'}]");
    const cJSON *one = a_pod("vision", "p", 2, GATED);
    struct submission lift = {.object = a_pod("vision", "p", 2, ""), .old_object = one};
    expect_admitted(cluster_create(cluster, two));
    expect_admitted(cluster_review(cluster, (struct submission){.object = one, .old_object = two}));
    assert_string_equal(cluster_used(cluster, "vision"), "{'total':'0'}");
    expect_refused(cluster_review(cluster, lift), "exceeded quota: ");
    cluster_put(cluster, a_budget("vision", "'limits':{'total':2}"));
    expect_admitted(cluster_review(cluster, lift));
    assert_string_equal(cluster_used(cluster, "vision"), "{'total':'2'}");
}

static void a_terminating_pod_counts_until_it_is_overdue(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'limits':{'total':1}");
    cluster_put(cluster, json_of("{'kind':'Pod','metadata':{'namespace':'vision','name':'p',"
                                 "'deletionTimestamp':'2027-03-01T12:00:30Z','deletionGracePeriodSeconds':30},"
                                 "'spec':{'containers':[{'resources':{'limits':{'" GPU "':1}}}]}}"));
    offline_set_time(cluster, START_MS + 59000);
    expect_refused(cluster_create(cluster, a_pod("vision", "q", 1, "")), "1 of the use is terminating");
    offline_set_time(cluster, START_MS + 61000);
    expect_admitted(cluster_create(cluster, a_pod("vision", "q", 1, "")));
}

#define OVERDUE(grace) \
    "{'metadata':{'deletionTimestamp':'2027-03-01T11:00:00Z','deletionGracePeriodSeconds':" #grace "}}"

static void an_overdue_pod_counts_while_its_node_is_ready_unless_it_was_deleted_by_force(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'limits':{'total':8}");
    cluster_put(cluster, merged(a_pod("vision", "stuck", 1, "'nodeName':'late'"), OVERDUE(1)));
    cluster_put(cluster, merged(a_pod("vision", "forced", 2, "'nodeName':'late'"), OVERDUE(0)));
    assert_string_equal(cluster_used(cluster, "vision"), "{'total':'0'}");
    const cJSON *node = a_node("late", "'pool':'a100'", 8, "");
    cluster_put(cluster, node);
    assert_string_equal(cluster_used(cluster, "vision"), "{'total':'1'}");
    cluster_put(cluster, merged(node, "{'status':{'conditions':[{'type':'Ready','status':'Unknown'}]}}"));
    assert_string_equal(cluster_used(cluster, "vision"), "{'total':'0'}");
}

static void system_namespaces_are_counted_but_never_judged(void **state) {
    (void)state;
    static const char *const names[] = {"kube-system", "bursar-system"};
    struct offline *cluster = two_pools(NULL, "");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        cluster_put(cluster, a_namespace(names[i], ""));
        cluster_put(cluster, a_budget(names[i], "'limits':{'total':0}"));
        expect_admitted(cluster_create(cluster, a_pod(names[i], "p", 3, "")));
        expect_text(names[i], cluster_used(cluster, names[i]), "{'total':'3'}");
    }
}

static void a_dry_run_says_what_is_left_and_takes_nothing(void **state) {
    (void)state;
    struct offline *cluster = two_pools(NULL, "'parent':'research','limits':{'h100':4}");
    cluster_put(cluster, a_budget("research", "'limits':{'total':10}"));
    cluster_put(cluster, a_pod("vision", "running", 1, ON_H100));
    const struct verdict *verdict =
        cluster_review(cluster, (struct submission){.object = a_pod("vision", "p", 3, ON_H100), .dry_run = true});
    expect_admitted(verdict);
    expect_text("warnings", warnings_of(verdict),
                "budget of tenant vision before this request: h100 has 3 of 4 left\n"
                "budget of tenant research before this request: total has 9 of 10 left");
    assert_string_equal(cluster_used(cluster, "vision"), "{'h100':'1'}");
    expect_refused(
        cluster_review(cluster, (struct submission){.object = a_pod("vision", "p", 4, ON_H100), .dry_run = true}),
        "is 4 and 1 is in use");
}

static void a_pod_that_fits_no_node_is_admitted_with_the_cause(void **state) {
    (void)state;
    static const char taint[] = "'taints':[{'key':'team','value':'ml','effect':'NoSchedule'}]";
    static const struct {
        const char *name;
        int nodes;
        const char *node_spec;
        int busy, asked;
        const char *pod_spec, *warning;
    } cases[] = {
        {"it just fits", 2, "", 4, 4, "", NULL},
        {"no nodes", 0, "", 0, 1, "", "no node offers it"},
        {"a selector", 2, "", 0, 1, "'nodeSelector':{'zone':'moon'}", "selector"},
        {"too large", 2, "", 0, 9, "", "no node has more than 8"},
        {"free units on different nodes", 2, "", 4, 8, "", "no node has more than 4"},
        {"all busy", 2, "", 8, 1, "", "all its nodes are busy"},
        {"as many busy nodes as are searched", 2048, "", 8, 1, "", "all its nodes are busy"},
        {"more than that", 2049, "", 8, 1, "", NULL},
        {"cordoned", 2, "'unschedulable':true", 0, 1, "", "cordoned"},
        {"a taint", 2, taint, 0, 1, "", "taint team=ml:NoSchedule"},
        {"another value is tolerated", 2, taint, 0, 1, "'tolerations':[{'key':'team','value':'db'}]", "taint team=ml"},
        {"the taint is tolerated", 2, taint, 0, 1, "'tolerations':[{'key':'team','value':'ml'}]", NULL},
        {"every taint is tolerated", 2, taint, 0, 1, "'tolerations':[{'operator':'Exists'}]", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = a_cluster(NULL, NULL, NULL);
        cluster_put(cluster, a_class("h100", GPU, ""));
        cluster_put(cluster, a_namespace("vision", ""));
        for (int n = 0; n < cases[i].nodes; n++) {
            const char *node = text_of("n%d", n);
            cluster_put(cluster, a_node(node, "", 8, cases[i].node_spec));
            cluster_put(cluster, a_pod("vision", node, cases[i].busy, text_of("'nodeName':'%s'", node)));
        }
        const struct verdict *verdict =
            cluster_create(cluster, a_pod("vision", "p", cases[i].asked, cases[i].pod_spec));
        expect_admitted(verdict);
        expect_part(cases[i].name, warnings_of(verdict), cases[i].warning);
    }
}

static const cJSON *a_pod_with_memory(const char *name, int gpus) {
    return a_pod_asking("vision", name, text_of("'" GPU "':'%d','nvidia.com/gpumem':'3000'", gpus), "");
}

static void a_name_that_no_node_advertises_is_left_to_the_scheduler(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_class("h100", GPU, ""));
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(cluster, a_node("n1", "", 2, ""));
    expect_text("it fits", warnings_of(cluster_create(cluster, a_pod_with_memory("fits", 2))), NULL);
    expect_part("too many GPUs", warnings_of(cluster_create(cluster, a_pod_with_memory("large", 3))),
                "no node has more than 2");

    cluster_put(cluster, a_claim("GPUClaim", "vision", "c", "h100", 2, "'phase':'Bound','nodeName':'n1'"));
    expect_text("on held units", cluster_create(cluster, a_pod_with_memory("held", 1))->reason, "HeldByClaims");

    cluster_put(cluster, merged(a_node("n2", "", 2, ""), "{'status':{'allocatable':{'nvidia.com/gpumem':'2999'}}}"));
    expect_part("once a node advertises it", warnings_of(cluster_create(cluster, a_pod_with_memory("short", 1))),
                "3000 of nvidia.com/gpumem fits no node now: no node has more than 2999");

    cluster_put(cluster, a_node("n2", "", 2, ""));
    expect_text("once none does", warnings_of(cluster_create(cluster, a_pod_with_memory("again", 1))), NULL);
}

static void cozystack_quotas_limit_the_subtree_and_a_malformed_one_refuses_it(void **state) {
    (void)state;
    struct settings settings = settings_default();
    settings.cozystack = true;
    struct offline *cluster = two_pools(&settings, "");
    cluster_put(cluster, a_namespace("tenant-root", ""));
    cluster_put(cluster, a_namespace("tenant-foo", ""));
    cluster_put(cluster, a_namespace("tenant-foo-bar", ""));
    cluster_put(cluster, a_release("tenant-root", "tenant-foo", "'cpu':1,'gpu.cozystack.io/total':3"));
    expect_refused(cluster_create(cluster, a_pod("tenant-foo-bar", "p", 4, "")), "tenant tenant-foo is 3");
    cluster_put(cluster, a_budget("tenant-foo", "'limits':{'total':2}"));
    expect_refused(cluster_create(cluster, a_pod("tenant-foo-bar", "p", 3, "")), "tenant tenant-foo is 2");
    expect_admitted(cluster_create(cluster, a_pod("tenant-foo-bar", "p", 1, "")));
    cluster_put(cluster, a_release("tenant-root", "tenant-foo", "'gpu.cozystack.io/total':'lots'"));
    expect_refused(cluster_create(cluster, a_pod("tenant-foo-bar", "q", 1, "")), "lots");
    expect_admitted(cluster_create(cluster, a_pod("tenant-root", "q", 1, "")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_refusal_gives_the_numbers_the_holders_and_a_way_forward),
        CLUSTER_TEST(every_spelling_limits_and_is_quoted_as_written),
        CLUSTER_TEST(of_two_limits_on_one_thing_the_lower_holds),
        CLUSTER_TEST(a_pod_that_could_land_on_a_forbidden_class_is_told_the_selector),
        CLUSTER_TEST(shared_resource_names_are_charged_by_node_or_else_to_every_possible_class),
        CLUSTER_TEST(slices_count_whole_in_their_class_and_by_weight_in_the_total),
        CLUSTER_TEST(siblings_share_their_parent_and_the_nearest_refusal_comes_first),
        CLUSTER_TEST(the_milder_of_the_mode_and_the_cap_applies),
        CLUSTER_TEST(a_mild_child_does_not_soften_its_parent),
        CLUSTER_TEST(the_cap_also_softens_refusals_and_errors_from_lua),
        CLUSTER_TEST(a_lowered_limit_refuses_only_what_raises_that_key),
        CLUSTER_TEST(a_gated_pod_is_judged_when_its_last_gate_lifts),
        CLUSTER_TEST(a_terminating_pod_counts_until_it_is_overdue),
        CLUSTER_TEST(an_overdue_pod_counts_while_its_node_is_ready_unless_it_was_deleted_by_force),
        CLUSTER_TEST(system_namespaces_are_counted_but_never_judged),
        CLUSTER_TEST(a_dry_run_says_what_is_left_and_takes_nothing),
        CLUSTER_TEST(a_pod_that_fits_no_node_is_admitted_with_the_cause),
        CLUSTER_TEST(a_name_that_no_node_advertises_is_left_to_the_scheduler),
        CLUSTER_TEST(cozystack_quotas_limit_the_subtree_and_a_malformed_one_refuses_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
