#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/cluster.h"

static const char *capacity_of(struct offline *cluster, const char *class) {
    const cJSON *status = cluster_status(cluster, "GPUClass", class);
    return text_of("%d free, at most %d", (int)json_integer(status, "free", -1),
                   (int)json_integer(status, "maxFreePerNode", -1));
}

static void free_units_are_summed_over_eligible_nodes(void **state) {
    (void)state;
    static const struct {
        const char *name, *class_spec, *node_spec, *want;
    } cases[] = {
        {"both are eligible", "", "", "10 free, at most 6"},
        {"cordoned", "", "'unschedulable':true", "4 free, at most 4"},
        {"NoSchedule", "", "'taints':[{'key':'node.kubernetes.io/disk-pressure','effect':'NoSchedule'}]",
         "4 free, at most 4"},
        {"NoExecute", "", "'taints':[{'key':'repair','effect':'NoExecute'}]", "4 free, at most 4"},
        {"PreferNoSchedule", "", "'taints':[{'key':'repair','effect':'PreferNoSchedule'}]", "10 free, at most 6"},
        {"a taint is no cordon", "", "'taints':[{'key':'node.kubernetes.io/unschedulable','effect':'NoSchedule'}]",
         "10 free, at most 6"},
        {"tolerated", "'tolerations':[{'key':'repair','operator':'Exists'}]",
         "'taints':[{'key':'repair','effect':'NoExecute'}]", "10 free, at most 6"},
        {"an empty value must be there", "'nodeSelector':{'gpu':''}", "", "6 free, at most 6"},
        {"no node is selected", "'nodeSelector':{'gpu':'t4'}", "", "0 free, at most 0"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = a_cluster(NULL, NULL, NULL);
        cluster_put(cluster, a_class("h100", GPU, cases[i].class_spec));
        cluster_put(cluster, a_node("n1", "", 4, ""));
        cluster_put(cluster, a_node("n2", "'gpu':''", 6, cases[i].node_spec));
        expect_text(cases[i].name, capacity_of(cluster, "h100"), cases[i].want);
    }
}

static void a_short_node_has_nothing_free_and_is_reported_after_the_grace(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_class("h100", GPU, ""));
    cluster_put(cluster, a_node("n1", "", 8, ""));
    cluster_put(cluster, a_node("n2", "", 2, ""));
    cluster_put(cluster, a_pod("vision", "p", 8, "'nodeName':'n1'"));
    assert_string_equal(capacity_of(cluster, "h100"), "2 free, at most 2");
    cluster_put(cluster, a_node("n1", "", 7, ""));
    assert_string_equal(capacity_of(cluster, "h100"), "2 free, at most 2");
    offline_set_time(cluster, START_MS + 299000);
    expect_part("within", cluster_condition(cluster, "GPUClass", "h100", "LostCapacity"), "False None");
    offline_set_time(cluster, START_MS + 301000);
    expect_part("past", cluster_condition(cluster, "GPUClass", "h100", "LostCapacity"), "True NodeLostCapacity");
    cluster_put(cluster, a_node("n1", "", 8, ""));
    expect_part("mended", cluster_condition(cluster, "GPUClass", "h100", "LostCapacity"), "False None");
}

static void a_node_that_is_not_ready_is_timed_from_its_transition(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_class("h100", GPU, ""));
    cluster_put(
        cluster,
        json_of("{'kind':'Node','metadata':{'name':'n1'},'status':{'allocatable':{'" GPU "':'4'},"
                "'conditions':[{'type':'Ready','status':'Unknown','lastTransitionTime':'2027-03-01T11:56:00Z'}]}}"));
    assert_string_equal(capacity_of(cluster, "h100"), "0 free, at most 0");
    expect_part("within", cluster_condition(cluster, "GPUClass", "h100", "LostCapacity"), "False None");
    offline_set_time(cluster, START_MS + 61000);
    expect_part("past", cluster_condition(cluster, "GPUClass", "h100", "LostCapacity"), "True NodeLostCapacity");
}

static void a_class_in_conflict_serves_once_the_earlier_one_goes(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_node("n1", "", 4, ""));
    cluster_put(cluster, a_budget("vision", "'limits':{'new':8,'old':8}"));
    cluster_put(cluster, a_pod("vision", "p", 1, "'nodeName':'n1'"));
    expect_text("alone", warnings_of(cluster_create(cluster, a_class("old", GPU, ""))), NULL);
    expect_part("clashing", warnings_of(cluster_create(cluster, a_class("new", GPU, ""))), "GPUClass old");
    expect_part("later", cluster_condition(cluster, "GPUClass", "new", "ResourceNameConflict"),
                "True SharedResourceName: GPUClass old");
    expect_part("earlier", cluster_condition(cluster, "GPUClass", "old", "ResourceNameConflict"), "False None");
    assert_string_equal(capacity_of(cluster, "new"), "0 free, at most 0");
    assert_string_equal(cluster_used(cluster, "vision"), "{'new':'0','old':'1'}");
    cluster_remove(cluster, a_class("old", GPU, ""));
    expect_part("left", cluster_condition(cluster, "GPUClass", "new", "ResourceNameConflict"), "False None");
    assert_string_equal(capacity_of(cluster, "new"), "3 free, at most 3");
    assert_string_equal(cluster_used(cluster, "vision"), "{'new':'1','old':'0'}");
}

static void a_dra_class_has_no_free_count(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, json_of("{'kind':'GPUClass','metadata':{'name':'dra'},'spec':{'source':{'dra':{'"
                                 "deviceClassName':'gpu.nvidia.com'}}}}"));
    assert_null(json_get(cluster_status(cluster, "GPUClass", "dra"), "free"));
    assert_null(json_get(cluster_status(cluster, "GPUClass", "dra"), "maxFreePerNode"));
}

static void use_follows_a_relabelled_node_a_new_weight_and_a_new_parent(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_class("a100", GPU, "'nodeSelector':{'pool':'a'}"));
    cluster_put(cluster, a_class("h100", GPU, "'nodeSelector':{'pool':'h'}"));
    cluster_put(cluster, a_budget("research", "'limits':{'a100':8,'h100':8,'total':8}"));
    cluster_put(cluster, a_namespace("vision", "'bursar.dev/parent':'research'"));
    cluster_put(cluster, a_node("n1", "'pool':'a'", 4, ""));
    cluster_put(cluster, a_pod("vision", "p", 2, "'nodeName':'n1'"));
    assert_string_equal(cluster_used(cluster, "research"), "{'a100':'2','h100':'0','total':'2'}");
    cluster_put(cluster, a_node("n1", "'pool':'h'", 4, ""));
    assert_string_equal(cluster_used(cluster, "research"), "{'a100':'0','h100':'2','total':'2'}");
    cluster_put(cluster, a_class("h100", GPU, "'nodeSelector':{'pool':'h'},'weight':2.5"));
    assert_string_equal(cluster_used(cluster, "research"), "{'a100':'0','h100':'2','total':'5'}");
    cluster_remove(cluster, a_node("n1", "", 0, ""));
    assert_string_equal(cluster_used(cluster, "research"), "{'a100':'2','h100':'2','total':'5'}");
    cluster_put(cluster, a_budget("vision", "'parent':'elsewhere'"));
    assert_string_equal(cluster_used(cluster, "research"), "{'a100':'0','h100':'0','total':'0'}");
}

static struct offline *research_and_vision(void) {
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_class("h100", GPU, ""));
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(cluster, a_budget("research", ""));
    cluster_put(cluster, a_budget("lab", "'parent':'vision'"));
    return cluster;
}

static void a_budget_that_cannot_be_right_is_refused(void **state) {
    (void)state;
    static const struct {
        const char *spec, *refusal;
    } cases[] = {
        {"'limits':{'H100':1}", "malformed key \"H100\""},
        {"'limits':{'h100':-1}", "negative"},
        {"'limits':{'h100':'many'}", "many"},
        {"'parent':'vision'", "cycle"},
        {"'parent':'lab'", "cycle"},
    };
    struct offline *cluster = research_and_vision();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refused(cluster_create(cluster, a_budget("vision", cases[i].spec)), cases[i].refusal);
}

static void a_budget_that_limits_nothing_gets_a_warning_and_a_condition(void **state) {
    (void)state;
    static const struct {
        const char *spec, *warning, *condition;
    } cases[] = {
        {"'parent':'research','limits':{'h100':1,'total':1,'" GPU "':1}", NULL, "False None"},
        {"'limits':{'h10':1}", "did you mean h100?", "True UnknownClass"},
        {"'perUser':{'limits':{'h10':1}}", "did you mean h100?", "True UnknownClass"},
        {"'perUser':{'hours':{'limits':{'h10':1}}}", "did you mean h100?", "True UnknownClass"},
        {"'limits':{'totl':1}", "did you mean total?", "True UnknownClass"},
        {"'parent':'reserch'", "did you mean research?", "True ParentNotFound"},
        {"'limits':{'example.com/fpga':1}", "resourcePrefixes", "True Unguarded"},
    };
    struct offline *cluster = research_and_vision();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct verdict *verdict = cluster_create(cluster, a_budget("vision", cases[i].spec));
        expect_admitted(verdict);
        expect_part(cases[i].spec, warnings_of(verdict), cases[i].warning);
        expect_part(cases[i].spec, cluster_condition(cluster, "GPUBudget", "vision", "Misconfigured"),
                    cases[i].condition);
        expect_part(cases[i].spec, cluster_condition(cluster, "GPUBudget", "vision", "Ready"), "True");
    }
}

static void a_cycle_of_labels_charges_each_tenant_once_and_is_reported(void **state) {
    (void)state;
    struct offline *cluster = research_and_vision();
    cluster_put(cluster, a_namespace("a", "'bursar.dev/parent':'b'"));
    cluster_put(cluster, a_namespace("b", "'bursar.dev/parent':'a'"));
    cluster_put(cluster, a_budget("a", "'limits':{'total':3}"));
    expect_admitted(cluster_create(cluster, a_pod("a", "p", 1, "")));
    expect_admitted(cluster_create(cluster, a_pod("b", "p", 2, "")));
    expect_refused(cluster_create(cluster, a_pod("b", "q", 1, "")), "tenant a is 3 and 3 is in use");
    expect_part("cycle", cluster_condition(cluster, "GPUBudget", "a", "Misconfigured"), "True Cycle");
}

static void a_script_error_stops_only_its_subtree(void **state) {
    (void)state;
    struct offline *cluster =
        a_cluster(NULL, "budgets.lua",
                  "return {limits = function(tenant)\n  assert(tenant.name ~= 'research')\n  return {}\nend}");
    cluster_put(cluster, a_budget("research", ""));
    cluster_put(cluster, a_namespace("vision", "'bursar.dev/parent':'research'"));
    cluster_put(cluster, a_namespace("sales", ""));
    expect_refused(cluster_create(cluster, a_pod("vision", "p", 1, "")), "budgets.lua:2");
    expect_admitted(cluster_create(cluster, a_pod_asking("vision", "web", "'cpu':1", "")));
    expect_admitted(cluster_create(cluster, a_pod("sales", "p", 1, "")));
    expect_part("below", cluster_condition(cluster, "GPUBudget", "vision", "Ready"), "False BudgetsUnavailable");
    expect_part("at fault", cluster_condition(cluster, "GPUBudget", "research", "Misconfigured"), "True PolicyError");
}

static volatile sig_atomic_t stalled;

static int64_t cpu_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void stall(int signal) {
    (void)signal;
    stalled = true;
    int64_t until_ms = cpu_ms() + 100;
    while (cpu_ms() < until_ms)
        continue;
}

static void a_policy_loads_although_the_machine_stalls_once(void **state) {
    (void)state;
    signal(SIGALRM, stall);
    ualarm(3000, 0);
    struct offline *cluster =
        a_cluster(NULL, "budgets.lua",
                  "for _ = 1, 2000000 do end return { limits = function() return { ['nvidia.com/gpu'] = 1 } end }");
    assert_true(stalled);
    cluster_put(cluster, a_namespace("vision", ""));
    expect_refused(cluster_create(cluster, a_pod("vision", "train", 2, "")), "of tenant vision is 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(free_units_are_summed_over_eligible_nodes),
        CLUSTER_TEST(a_short_node_has_nothing_free_and_is_reported_after_the_grace),
        CLUSTER_TEST(a_node_that_is_not_ready_is_timed_from_its_transition),
        CLUSTER_TEST(a_class_in_conflict_serves_once_the_earlier_one_goes),
        CLUSTER_TEST(a_dra_class_has_no_free_count),
        CLUSTER_TEST(use_follows_a_relabelled_node_a_new_weight_and_a_new_parent),
        CLUSTER_TEST(a_budget_that_cannot_be_right_is_refused),
        CLUSTER_TEST(a_budget_that_limits_nothing_gets_a_warning_and_a_condition),
        CLUSTER_TEST(a_cycle_of_labels_charges_each_tenant_once_and_is_reported),
        CLUSTER_TEST(a_script_error_stops_only_its_subtree),
        CLUSTER_TEST(a_policy_loads_although_the_machine_stalls_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
