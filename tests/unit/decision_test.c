/* The one budget rule, and that every kind of request gets its answer. */
#include "budget/shared.h"
#include "tests/support/claims.h"

enum { GPUS = 1 };

#define UNITS(milli) ((struct tally){&(struct tally_item){GPUS, SHARE_ALL, milli}, 1, 1})

static void the_gravest_objection_follows_from_the_charges_and_nothing_changes(void **state) {
    (void)state;
    static const struct {
        const char *name, *fault;
        int64_t hours, add, remove, start;
        const char *want;
    } cases[] = {
        {"the last unit", NULL, 1000, 1000, 0, 0, NULL},
        {"one more", NULL, 1000, 1001, 0, 0, REASON_OVER_BUDGET},
        {"in place of what is removed", NULL, 1000, 4000, 3000, 0, NULL},
        {"beside what would come first", NULL, 1000, 1000, -1, 0, REASON_OVER_BUDGET},
        {"work that is charged already needs no room", NULL, 1000, 0, 0, 9000, NULL},
        {"but it needs hours", NULL, 0, 0, 0, 9000, REASON_HOURS_SPENT},
        {"hours go before a limit", NULL, 0, 2000, 0, 0, REASON_HOURS_SPENT},
        {"a fault goes before both", "no number", 0, 2000, 0, 0, REASON_UNAVAILABLE},
    };
    struct budgets *budgets = budgets_new(ENFORCE_DENY);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct branch lab = {"lab",
                             .depth = 1,
                             .used = UNITS(3000),
                             &(struct bound){"gpu", GPUS, .milli = 4000},
                             1,
                             ENFORCE_DENY,
                             {.enforcement = ENFORCE_DENY, .limits.count = 1},
                             &(struct bound){"gpu", GPUS, .milli = cases[i].hours},
                             .fault = cases[i].fault};
        struct branch team = {"team", &lab, .depth = 2};
        struct charges charges = {UNITS(cases[i].add), UNITS(cases[i].remove), .start = UNITS(cases[i].start)};
        struct decision decision = budget_decide(budgets, &team, charges, 0);
        const struct objection *refusal = decision_refusal(&decision);
        expect_text(cases[i].name, refusal ? refusal->reason : NULL, cases[i].want);
        expect_number(cases[i].name, tally_get(&lab.used, GPUS, SHARE_ALL), 3000);
    }
    budgets_free(budgets);
}

static void a_group_costs_as_much_as_its_dearest_part(void **state) {
    (void)state;
    const struct sharer sharers[] = {
        {7, 0, &UNITS(1000)}, {8, 0, &UNITS(5000)}, {7, 0, &UNITS(2000)}, {7, 1, &UNITS(4000)}, {7, 2, &UNITS(1000)}};
    struct tally shared = {0};
    assert_true(shared_charge(sharers, ARRAY_LEN(sharers), &shared));
    assert_int_equal(tally_get(&shared, GPUS, SHARE_ALL), 4000);
    tally_free(&shared);
}

static void a_limit_of_no_hours_is_spent_for_requests_and_statuses_alike(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(cluster, a_budget("vision", "'hours':{'period':'Day','limits':{'" GPU "':0}}"));
    expect_text("a pod", cluster_create(cluster, a_pod("vision", "p", 1, ""))->reason, REASON_HOURS_SPENT);
    expect_part("the status", cluster_condition(cluster, "GPUBudget", "vision", "OverBudget"), "True HoursSpent");
}

static void ignore(struct review *review, struct instant now) {
    (void)review;
    (void)now;
}

static void a_workload_and_a_claim_template_are_warned_of_a_faulty_budget(void **state) {
    (void)state;
    struct offline *cluster = a_cluster(NULL, "budgets.lua", "return { limits = function() error('broken') end }");
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(
        cluster,
        json_of("{'kind':'ResourceClaimTemplate','metadata':{'namespace':'vision','name':'one'},'spec':{"
                "'spec':{'devices':{'requests':[{'name':'a','exactly':{'deviceClassName':'gpu.nvidia.com'}}]}}}}"));
    const cJSON *pod = json_of("{'kind':'Pod','metadata':{'namespace':'vision','name':'p'},'spec':{'resourceClaims':["
                               "{'name':'gpu','resourceClaimTemplateName':'one'}]}}");
    expect_part("a template", warnings_of(cluster_create(cluster, pod)), "broken");
    struct review review = {
        "vision", "web",
        json_of("{'apiVersion':'apps/v1','kind':'StatefulSet','metadata':{'name':'web'},'spec':{'template':%s}}",
                json_shown(a_pod("vision", "web-0", 1, ""))),
        .done = ignore, route_of(KIND_COUNT)};
    engine_review(offline_engine(cluster), &review, (struct instant){1, START_MS});
    expect_part("a workload", warnings_of(&review.verdict), "broken");
    verdict_free(&review.verdict);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(the_gravest_objection_follows_from_the_charges_and_nothing_changes),
        CLUSTER_TEST(a_group_costs_as_much_as_its_dearest_part),
        CLUSTER_TEST(a_limit_of_no_hours_is_spent_for_requests_and_statuses_alike),
        CLUSTER_TEST(a_workload_and_a_claim_template_are_warned_of_a_faulty_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
