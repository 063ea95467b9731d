/* Limits and guarantees as a percentage of the nodes. */
#include "cluster/capacity.h"
#include "tests/support/cluster.h"

static struct offline *lab(const char *budgets_lua, const char *spec) {
    struct offline *cluster = a_cluster(NULL, budgets_lua ? "budgets.lua" : NULL, budgets_lua);
    cluster_put(cluster, a_budget("lab", spec));
    cluster_put(cluster, a_namespace("vision", "'bursar.dev/parent':'lab'"));
    cluster_put(cluster, a_class("h100", GPU, "'weight':2,'nodeSelector':{'gpu':'h100'}"));
    return cluster;
}

static const char *limits(struct offline *cluster) {
    return json_shown(json_get(cluster_status(cluster, "GPUBudget", "lab"), "limits"));
}

static void each_kind_of_key_follows_the_eligible_nodes(void **state) {
    (void)state;
    struct offline *cluster = lab(NULL, "'limits':{'h100':'50%','total':'100%','nvidia.com/gpu':'12.5%','l40s':3}");
    cluster_put(cluster, a_node("a", "'gpu':'h100'", 8, ""));
    cluster_put(cluster, a_node("b", "'gpu':'h100'", 8, ""));
    cluster_put(cluster, a_node("unclassed", "", 4, ""));
    expect_text("all", limits(cluster), "{'h100':'8','l40s':'3','nvidia.com/gpu':'2.5','total':'36'}");
    cluster_put(cluster, a_node("b", "'gpu':'h100'", 8, "'taints':[{'key':'broken','effect':'NoSchedule'}]"));
    cluster_put(cluster, a_node("unclassed", "", 4, "'unschedulable':true"));
    expect_text("tainted, cordoned", limits(cluster), "{'h100':'4','l40s':'3','nvidia.com/gpu':'1','total':'16'}");
    cluster_remove(cluster, a_node("a", "", 8, ""));
    expect_text("none", limits(cluster), "{'h100':'0','l40s':'3','nvidia.com/gpu':'0','total':'0'}");
}

static void lua_sees_numbers(void **state) {
    (void)state;
    struct offline *cluster = lab("return {limits = function(t) local b = t.budget\n"
                                  "return b and {h100 = b.limits.h100 - b.guaranteed.h100} or {} end}",
                                  "'limits':{'h100':'150%'},'guaranteed':{'h100':'25%'}");
    cluster_put(cluster, a_node("a", "'gpu':'h100'", 8, ""));
    expect_text("limits", limits(cluster), "{'h100':'10'}");
}

static void with_no_nodes_at_all_a_command_leaves_percentages_out(void **state) {
    (void)state;
    struct offline *cluster = lab(NULL, "'limits':{'h100':'50%','total':20}");
    expect_text("limits", limits(cluster), "{'total':'20'}");
    expect_admitted(cluster_create(cluster, a_pod("vision", "train", 8, "")));
}

static void a_change_of_nodes_asks_only_about_tenants_whose_numbers_change(void **state) {
    (void)state;
    struct offline *offline = lab(NULL, "'limits':{'h100':'100%'}");
    struct cluster *cluster = engine_cluster(offline_engine(offline));
    cluster_put(offline, a_budget("vision", "'limits':{'amd.com/gpu':'100%'}"));
    cluster_put(offline, a_node("a", "'gpu':'h100'", 8, ""));
    limits(offline);
    cluster_put(offline, a_node("a", "'gpu':'h100'", 8, "'unschedulable':true"));
    assert_true(capacity_follow(cluster));
    assert_int_equal(tenants_find(cluster, "lab")->due, DUE_LIMITS);
    assert_int_equal(tenants_find(cluster, "vision")->due, DUE_NOTHING);
}

static void a_percentage_in_the_wrong_place_or_form_is_refused(void **state) {
    (void)state;
    struct offline *cluster = lab(NULL, "");
    expect_refused(cluster_create(cluster, a_budget("x", "'hours':{'limits':{'h100':'50%'}}")),
                   "spec.hours.limits: h100: want a number: only a GPUBudget's spec.limits and spec.guaranteed take");
    static const char *const wrong[] = {"%", "-5%", "5k%", "5 %", "5%%"};
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
        expect_refused(cluster_create(cluster, a_budget("x", text_of("'limits':{'h100':'%s'}", wrong[i]))),
                       "spec.limits: h100: want a percentage such as 50% or 12.5%");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(each_kind_of_key_follows_the_eligible_nodes),
        CLUSTER_TEST(lua_sees_numbers),
        CLUSTER_TEST(with_no_nodes_at_all_a_command_leaves_percentages_out),
        CLUSTER_TEST(a_change_of_nodes_asks_only_about_tenants_whose_numbers_change),
        CLUSTER_TEST(a_percentage_in_the_wrong_place_or_form_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
