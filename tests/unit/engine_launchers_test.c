/* What a VMI is charged: the largest of its claims' sum and its two oldest launchers. */
#include "tests/support/claims.h"

#define ATTACHED(phase) "'phase':'" phase "','nodeName':'n1','attachedTo':{'vmi':'vm','uid':'uid-vm'}"

static struct offline *cluster;

static void put(const cJSON *object) {
    cluster_put(cluster, object);
}

static void limit(int units) {
    put(a_budget("vision", text_of("'limits':{'h100':%d}", units)));
}

static void list(const char *active_pods) {
    put(merged(a_vmi("vision", "vm", "[{'claim':'c'}]"), "{'status':{'activePods':{%s}}}", active_pods));
}

static int start(void **state) {
    (void)state;
    cluster = a_cluster(NULL, NULL, NULL);
    put(a_namespace("vision", ""));
    put(a_class("h100", GPU, ""));
    put(a_node("n1", "", 8, ""));
    put(a_node("n2", "", 8, ""));
    limit(2);
    list("");
    return 0;
}

static void put_claim(const char *name, int count, const char *status) {
    put(a_claim("GPUClaim", "vision", name, "h100", count, status));
}

static const cJSON *launcher(const char *name, int gpus, const char *node, int age_s) {
    return merged(a_launcher("vision", name, "vm", gpus, text_of("'nodeName':'%s'", node)),
                  "{'metadata':{'creationTimestamp':'%s'}}", timestamp_format(START_MS - age_s * SECOND_MS).text);
}

static const struct verdict *create(const cJSON *pod) {
    return cluster_review(cluster, (struct submission){pod, .user_info = BY_KUBEVIRT});
}

#define assert_used(units) assert_string_equal(cluster_used(cluster, "vision"), "{'h100':'" #units "'}")
#define assert_free(units) \
    assert_int_equal(json_integer(cluster_status(cluster, "GPUClass", "h100"), "free", -1), units)

static void one_launcher_costs_the_larger_of_itself_and_the_claims(void **state) {
    (void)state;
    put_claim("c", 2, ATTACHED("Attached"));
    put(a_claim("GPUDevice", "vision", "d", "h100", 1, ATTACHED("Attached")));
    assert_used(3);
    list("'uid-p':'n1'");
    put(launcher("p", 2, "n1", 600));
    assert_used(3);
    assert_free(13);
    put(launcher("p", 5, "n1", 600));
    assert_used(5);
    assert_free(11);
}

static void two_launchers_share_a_charge_but_each_takes_units(void **state) {
    (void)state;
    put_claim("c", 2, ATTACHED("Attached"));
    list("'uid-source':'n1','uid-target':'n2'");
    put(launcher("source", 2, "n1", 600));
    put(launcher("target", 2, "n2", 300));
    assert_used(2);
    assert_free(12);
    put(launcher("target", 2, "n1", 300));
    assert_used(2);
    assert_free(12);
}

static void the_youngest_of_three_launchers_is_charged_in_full(void **state) {
    (void)state;
    put_claim("c", 2, ATTACHED("Attached"));
    list("'uid-a':'n1','uid-b':'n2','uid-c':'n2'");
    put(launcher("a", 4, "n2", 200));
    put(launcher("b", 1, "n2", 300));
    put(launcher("c", 2, "n1", 600));
    assert_used(6);
    put(merged(launcher("b", 1, "n2", 300), "{'status':{'phase':'Failed'}}"));
    assert_used(4);
}

static void a_new_launcher_is_vouched_for_a_minute_and_then_only_if_listed(void **state) {
    (void)state;
    put_claim("c", 2, ATTACHED("Attached"));
    put(launcher("p", 2, "n1", 0));
    offline_set_time(cluster, START_MS + 59999);
    assert_used(2);
    assert_free(14);
    offline_set_time(cluster, START_MS + 60000);
    assert_used(4);
    assert_free(12);
    list("'uid-p':'n1'");
    assert_used(2);
    assert_free(14);
}

static void only_the_controller_reference_of_this_vmi_vouches(void **state) {
    (void)state;
    static const char *const owners[] = {
        "'apiVersion':'kubevirt.io/v1','uid':'uid-vm'",
        "'apiVersion':'kubevirt.io/v1','uid':'predecessor','controller':true",
        "'apiVersion':'example.com/v1','uid':'uid-vm','controller':true",
    };
    put_claim("c", 2, ATTACHED("Attached"));
    for (size_t i = 0; i < ARRAY_LEN(owners); i++) {
        put(merged(launcher("p", 2, "n1", 0),
                   "{'metadata':{'ownerReferences':[{'kind':'VirtualMachineInstance','name':'vm',%s}]}}", owners[i]));
        expect_text(owners[i], cluster_used(cluster, "vision"), "{'h100':'4'}");
    }
}

static void only_a_charged_and_confirmed_claim_covers_a_launcher(void **state) {
    (void)state;
    list("'uid-p':'n1'");
    put(launcher("p", 2, "n1", 600));
    put_claim("c", 3, "'attachedTo':{'vmi':'vm','uid':'uid-vm'}");
    assert_used(2);
    put_claim("c", 3, "'phase':'Bound','nodeName':'n1','attachedTo':{'vmi':'vm','since':'2027-03-01T12:00:00Z'}");
    assert_used(5);
    put_claim("c", 3, ATTACHED("Lost"));
    assert_used(3);
}

static void a_launcher_that_outlives_its_vmi_still_shares_the_charge(void **state) {
    (void)state;
    put_claim("c", 2, ATTACHED("Attached"));
    list("'uid-p':'n1'");
    put(launcher("p", 2, "n1", 600));
    cluster_remove(cluster, a_vmi("vision", "vm", NULL));
    assert_used(2);
}

static void a_full_budget_admits_two_launchers_and_not_a_third(void **state) {
    (void)state;
    put_claim("c", 2, ATTACHED("Attached"));
    expect_refused(create(launcher("large", 3, "n1", 0)), "is 2 and 2 is in use");
    expect_admitted(create(launcher("source", 2, "n1", 0)));
    limit(1);
    expect_admitted(create(launcher("target", 2, "n2", 0)));
    expect_refused(create(launcher("third", 2, "n2", 0)), "is 1 and 2 is in use");
    assert_used(2);
}

static void a_vmi_without_references_migrates_at_a_full_budget(void **state) {
    (void)state;
    put(merged(a_vmi("vision", "vm", NULL), "{'status':{'activePods':{'uid-source':'n1'}}}"));
    put(merged(launcher("source", 2, "n1", 600), "{'metadata':{'labels':null}}"));
    expect_admitted(create(merged(launcher("target", 2, "n2", 0), "{'metadata':{'labels':null}}")));
    assert_used(2);
}

#define LAUNCHER_TEST(test) cmocka_unit_test_setup_teardown(test, start, cluster_teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        LAUNCHER_TEST(one_launcher_costs_the_larger_of_itself_and_the_claims),
        LAUNCHER_TEST(two_launchers_share_a_charge_but_each_takes_units),
        LAUNCHER_TEST(the_youngest_of_three_launchers_is_charged_in_full),
        LAUNCHER_TEST(a_new_launcher_is_vouched_for_a_minute_and_then_only_if_listed),
        LAUNCHER_TEST(only_the_controller_reference_of_this_vmi_vouches),
        LAUNCHER_TEST(only_a_charged_and_confirmed_claim_covers_a_launcher),
        LAUNCHER_TEST(a_launcher_that_outlives_its_vmi_still_shares_the_charge),
        LAUNCHER_TEST(a_full_budget_admits_two_launchers_and_not_a_third),
        LAUNCHER_TEST(a_vmi_without_references_migrates_at_a_full_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
