/* Who counts as KubeVirt's controller, with no user named in the settings. */
#include "tests/support/claims.h"

static struct offline *cluster;

static int start(void **state) {
    (void)state;
    static struct settings settings;
    settings = settings_default();
    settings.launcher_creators.count = 0;
    cluster = a_cluster(&settings, NULL, NULL);
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(cluster, a_vmi("vision", "vm", NULL));
    return 0;
}

static const cJSON *a_kubevirt(const char *namespace, const char *phase) {
    return json_of("{'apiVersion':'kubevirt.io/v1','kind':'KubeVirt','metadata':{'namespace':'%s','name':'kubevirt'},"
                   "'status':{'phase':'%s'}}",
                   namespace, phase);
}

static bool may_launch(const char *namespace) {
    const cJSON *user = json_of("{'username':'system:serviceaccount:%s:kubevirt-controller'}", namespace);
    const cJSON *pod = merged(a_launcher("vision", "p", "vm", 1, ""), "{'metadata':{'labels':null}}");
    return cluster_review(cluster, (struct submission){pod, .user_info = user, .dry_run = true})->outcome ==
           OUTCOME_ADMITTED;
}

static void only_an_object_that_is_being_deployed_names_the_controller(void **state) {
    (void)state;
    static const struct {
        const char *phase;
        bool trusted;
    } cases[] = {{"", false}, {"Deploying", true}, {"Deployed", true}, {"Deleting", false}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cluster_put(cluster, a_kubevirt("openshift-cnv", cases[i].phase));
        expect_number(cases[i].phase, may_launch("openshift-cnv"), cases[i].trusted);
        assert_false(may_launch("kubevirt"));
    }
}

static void a_tenants_object_changes_nothing_as_it_comes_and_goes(void **state) {
    (void)state;
    cluster_put(cluster, a_kubevirt("vision", ""));
    cluster_put(cluster, a_kubevirt("harvester-system", "Deployed"));
    cluster_put(cluster, a_kubevirt("vision", ""));
    assert_true(may_launch("harvester-system"));
    assert_false(may_launch("vision"));
    cluster_remove(cluster, a_kubevirt("vision", ""));
    assert_true(may_launch("harvester-system"));
    cluster_remove(cluster, a_kubevirt("harvester-system", "Deployed"));
    assert_false(may_launch("harvester-system"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_an_object_that_is_being_deployed_names_the_controller, start,
                                        cluster_teardown),
        cmocka_unit_test_setup_teardown(a_tenants_object_changes_nothing_as_it_comes_and_goes, start, cluster_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
