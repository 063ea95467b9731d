/* What whoever applies a GPUBudget is told of the use that is there already. */
#include "tests/support/cluster.h"

#define REFUSES ": nothing is evicted, but requests for more will be refused"

/* uni (4, with 2 used elsewhere) > dept; vision, under `old`, has had 3 GPUs on a node for two hours. */
static struct offline *campus(const char *budgets) {
    struct offline *cluster = a_cluster(NULL, budgets ? "budgets.lua" : NULL, budgets);
    cluster_put(cluster, a_class("h100", GPU, ""));
    cluster_put(cluster, a_node("n", "", 8, ""));
    cluster_put(cluster, a_budget("uni", "'limits':{'h100':4}"));
    cluster_put(cluster, a_budget("dept", "'parent':'uni'"));
    cluster_put(cluster, a_budget("old", "'limits':{'h100':1}"));
    cluster_put(cluster, a_budget("sibling", "'parent':'old'"));
    cluster_put(cluster, a_namespace("speech", "'bursar.dev/parent':'uni'"));
    cluster_put(cluster, a_namespace("vision", "'bursar.dev/parent':'old'"));
    cluster_put(cluster, a_pod("speech", "p", 2, ""));
    cluster_put(cluster, a_pod("vision", "p", 3, "'nodeName':'n'"));
    offline_set_time(cluster, START_MS + 2 * HOUR_MS);
    return cluster;
}

static const char *warnings(struct offline *cluster, const char *spec) {
    const struct verdict *verdict =
        cluster_review(cluster, (struct submission){a_budget("vision", spec), .dry_run = true});
    expect_admitted(verdict);
    return warnings_of(verdict);
}

static void a_limit_that_use_is_above_is_warned_of(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'limits':{'h100':3}", NULL},
        {"'limits':{'h100':2}", "budget h100 of tenant vision will be 2, and 3 is in use" REFUSES},
        {"'limits':{'" GPU "':2}", "budget " GPU " of tenant vision will be 2, and 3 is in use"},
        {"'limits':{'total':0},'enforcement':'Warn'", "3 is in use: requests for more will be admitted with a warning"},
        {"'limits':{'h100':2},'whenFull':'Wait'", "3 is in use: nothing is evicted, but new pods will wait"},
        {"'limits':{'h100':2},'whenFull':'Wait','enforcement':'Warn'", "will be admitted with a warning"},
        {"'parent':'dept','whenFull':'Wait'", "of tenant vision: nothing is evicted, but new pods will wait"},
        {"'hours':{'limits':{'h100':7}}", NULL},
        {"'hours':{'period':'Day','limits':{'h100':6}}", "will be 6 hours per Day, and 6 are spent" REFUSES},
        {"'parent':'dept'", "budget h100 of tenant uni is 4, and 5 will be in use with the 3 of tenant vision" REFUSES},
        {"'parent':'sibling'", NULL},
    };
    struct offline *cluster = campus(NULL);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_part(cases[i][0], warnings(cluster, cases[i][0]), cases[i][1]);
    expect_text("nothing moved", cluster_used(cluster, "uni"), "{'h100':'2'}");
}

static void the_limit_is_the_one_that_the_policy_would_set(void **state) {
    (void)state;
    struct offline *cluster =
        campus("return {limits = function(t) return {h100 = 2 * (t.budget and t.budget.limits.h100 or 9)} end}");
    expect_part("doubled", warnings(cluster, "'limits':{'h100':2}"), NULL);
    expect_part("too low even so", warnings(cluster, "'limits':{'h100':1}"), "will be 2, and 3 is in use");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_limit_that_use_is_above_is_warned_of),
        CLUSTER_TEST(the_limit_is_the_one_that_the_policy_would_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
