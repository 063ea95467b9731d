/* Which maxRuntime is in force, and which pods it is for. The clock starts at START_MS. */
#include "cluster/accounts.h"
#include "cluster/pods.h"
#include "tests/support/cluster.h"

static struct offline *lab(const char *budgets_lua, const char *of_lab, const char *of_vision) {
    struct offline *cluster = a_cluster(NULL, budgets_lua ? "budgets.lua" : NULL, budgets_lua);
    cluster_put(cluster, a_budget("lab", of_lab));
    cluster_put(cluster, a_budget("vision", of_vision));
    cluster_put(cluster, a_namespace("vision", "'bursar.dev/parent':'lab'"));
    return cluster;
}

static const char *in_force(struct offline *cluster) {
    return json_text(cluster_status(cluster, "GPUBudget", "vision"), "maxRuntime");
}

static const struct account *pod_named(struct offline *cluster, const char *name) {
    return accounts_find(tenants_find(engine_cluster(offline_engine(cluster)), "vision"), KIND_POD, name);
}

static void the_lowest_on_the_path_that_denies_is_in_force(void **state) {
    (void)state;
    struct offline *cluster = lab(NULL, "'maxRuntime':'90m'", "'maxRuntime':'48h'");
    expect_text("the parent's", in_force(cluster), "1h30m");
    cluster_put(cluster, a_budget("lab", "'maxRuntime':'90m','enforcement':'Warn'"));
    expect_text("the parent warns", in_force(cluster), "48h");
    cluster_put(cluster, a_budget("vision", ""));
    expect_text("none denies", in_force(cluster), NULL);
    expect_part("warning", warnings_of(cluster_create(cluster, a_pod("vision", "p", 1, ""))),
                "the pod would be stopped after 1h30m, the maxRuntime of tenant lab");
    assert_int_equal(pod_named(cluster, "p")->object->deadline_s, 0);
}

static void a_tenant_that_moves_takes_its_new_parents(void **state) {
    (void)state;
    struct offline *cluster = lab(NULL, "'maxRuntime':'2h'", "");
    expect_text("below", in_force(cluster), "2h");
    cluster_put(cluster, a_budget("vision", "'parent':'other'"));
    expect_text("moved", in_force(cluster), NULL);
}

static void lua_sees_seconds_and_gives_seconds_or_a_duration(void **state) {
    (void)state;
    const char *source = "return {limits = function(t) local own = t.budget.maxRuntime\n"
                         "return {}, {maxRuntime = own and own / 2 or '3h'} end}";
    struct offline *cluster = lab(source, "", "'maxRuntime':'1h'");
    expect_text("halved", in_force(cluster), "30m");
    cluster_put(cluster, a_budget("vision", ""));
    expect_text("a duration", in_force(cluster), "3h");
    cluster_put(cluster, a_budget("vision", "'maxRuntime':'3s'"));
    expect_part("a fraction", cluster_condition(cluster, "GPUBudget", "vision", "Ready"),
                "maxRuntime must be whole seconds above 0, or a duration such as \"48h\", not 1.5");
}

static void what_is_no_time_limit_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'maxRuntime':'2d'", "spec.maxRuntime: want a duration in h, m and s, such as 48h or 1h30m, got \"2d\""},
        {"'maxRuntime':3600", "spec.maxRuntime: want a duration with its unit"},
        {"'maxRuntime':'0s'", "spec.maxRuntime: want from 1s to 596523h"},
        {"'maxRuntime':'596524h'", "spec.maxRuntime: want from 1s to 596523h"},
        {"'hours':{'limits':{},'whenSpent':'evict'}", "spec.hours.whenSpent: want Finish or Evict"},
    };
    struct offline *cluster = lab(NULL, "", "");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refused(cluster_create(cluster, a_budget("x", cases[i][0])), cases[i][1]);
}

static void a_vms_launcher_and_a_static_pod_are_never_ended(void **state) {
    (void)state;
    static const struct {
        const char *metadata;
        int64_t seconds;
    } cases[] = {
        {"'labels':{}", 7200},
        {"'annotations':{'kubernetes.io/config.mirror':'x'}", 0},
        {"'ownerReferences':[{'apiVersion':'kubevirt.io/v1','kind':'VirtualMachineInstance','name':'vm','uid':'u',"
         "'controller':true}]",
         0},
    };
    struct offline *cluster = lab(NULL, "'maxRuntime':'2h'", "");
    in_force(cluster);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cluster_put(cluster, json_of("{'kind':'Pod','metadata':{'namespace':'vision','name':'p',%s},'spec':{"
                                     "'containers':[{'resources':{'limits':{'" GPU "':1}}}]}}",
                                     cases[i].metadata));
        expect_number(cases[i].metadata,
                      pods_max_runtime(engine_cluster(offline_engine(cluster)), pod_named(cluster, "p")),
                      cases[i].seconds);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(the_lowest_on_the_path_that_denies_is_in_force),
        CLUSTER_TEST(a_tenant_that_moves_takes_its_new_parents),
        CLUSTER_TEST(lua_sees_seconds_and_gives_seconds_or_a_duration),
        CLUSTER_TEST(what_is_no_time_limit_is_refused),
        CLUSTER_TEST(a_vms_launcher_and_a_static_pod_are_never_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
