#include "codec/pod.h"
#include "tests/support/cluster.h"

#define APP(n) "{'resources':{'limits':{'" GPU "':'" #n "'}}}"
#define SIDECAR(n) "{'restartPolicy':'Always','resources':{'limits':{'" GPU "':'" #n "'}}}"

static struct pod decoded(const cJSON *object) {
    struct pod pod;
    assert_true(pod_decode(object, test_arena(), &pod));
    return pod;
}

static void a_pod_is_reckoned_as_the_scheduler_does(void **state) {
    (void)state;
    static const struct {
        const char *name, *init, *apps, *overhead;
        int64_t milli;
    } cases[] = {
        {"app containers add up", "", APP(1) "," APP(2), "", 3000},
        {"a sidecar adds", SIDECAR(1), APP(1), "", 2000},
        {"a large init container", APP(4), APP(1), "", 4000},
        {"a small init container", APP(1), APP(2), "", 2000},
        {"init containers take turns", APP(4) "," APP(3), "{}", "", 4000},
        {"a sidecar before an init container", SIDECAR(2) "," APP(4), APP(1), "", 6000},
        {"a sidecar after an init container", APP(4) "," SIDECAR(2), APP(1), "", 4000},
        {"overhead comes on top", APP(4), APP(1), "'" GPU "':1", 5000},
        {"a request wins", "", "{'resources':{'requests':{'" GPU "':1},'limits':{'" GPU "':2}}}", "", 1000},
        {"a missing request takes the limit", "", "{'resources':{'requests':{'cpu':1},'limits':{'" GPU "':2}}}", "",
         2000},
        {"a fine fraction rounds up", "", APP(1n), "", 1},
        {"a sum overflows", "", APP(9P) "," APP(9P), "", INT64_MAX},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct pod pod = decoded(json_of("{'spec':{'initContainers':[%s],'containers':[%s],'overhead':{%s}}}",
                                         cases[i].init, cases[i].apps, cases[i].overhead));
        expect_number(cases[i].name, amounts_get(pod.facts.amounts, GPU), cases[i].milli);
    }
}

static void each_resource_has_its_own_peak(void **state) {
    (void)state;
    struct pod pod = decoded(json_of("{'spec':{'initContainers':[" APP(
        4) "],'containers':[{'resources':{'limits':{'" GPU "':1,'amd.com/gpu':2}}}]}}"));
    assert_int_equal(amounts_get(pod.facts.amounts, GPU), 4000);
    assert_int_equal(amounts_get(pod.facts.amounts, "amd.com/gpu"), 2000);
}

static void a_pod_without_devices_has_no_amounts(void **state) {
    (void)state;
    assert_int_equal(
        decoded(a_pod_asking("n", "p", "'cpu':1,'devices.kubevirt.io/kvm':1,'" GPU "':0", "")).facts.amounts.count, 0);
    assert_int_equal(decoded(json_of("{'spec':{'containers':[7,{'resources':{'limits':[1]}}]}}")).facts.amounts.count,
                     0);
}

static void an_unreadable_amount_is_as_high_as_can_be(void **state) {
    (void)state;
    static const char *const values[] = {"'many'", "'-1'", "'1E'", "true"};
    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        struct pod pod = decoded(a_pod_asking("n", "p", text_of("'" GPU "':%s", values[i]), ""));
        expect_number(values[i], amounts_get(pod.facts.amounts, GPU), INT64_MAX);
        expect_part(values[i], pod.flaw, GPU);
    }
}

static void more_than_256_kinds_of_device_are_a_flaw(void **state) {
    (void)state;
    const char *limits = "'cpu':1";
    for (int i = 0; i < 256; i++)
        limits = text_of("%s,'a.io/%d':1", limits, i);
    assert_null(decoded(a_pod_asking("n", "p", limits, "")).flaw);
    expect_part("257", decoded(a_pod_asking("n", "p", text_of("%s,'" GPU "':1", limits), "")).flaw, "256");
}

#define DELETED(time) "'deletionTimestamp':'2027-03-01T" time "Z','deletionGracePeriodSeconds':30"

static void finished_and_gated_pods_are_not_charged(void **state) {
    (void)state;
    static const struct {
        const char *name, *metadata, *gates, *phase;
        bool charged;
    } cases[] = {
        {"pending", "", "", "Pending", true},
        {"running", "", "", "Running", true},
        {"unknown", "", "", "Unknown", true},
        {"succeeded", "", "", "Succeeded", false},
        {"failed", "", "", "Failed", false},
        {"gated", "", "{'name':'queue'}", "Pending", false},
        {"terminating", DELETED("12:00:10"), "", "Running", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct pod pod = decoded(json_of(
            "{'metadata':{%s},'spec':{'containers':[" APP(8) "],'schedulingGates':[%s]},'status':{'phase':'%s'}}",
            cases[i].metadata, cases[i].gates, cases[i].phase));
        expect_number(cases[i].name, pod_is_charged(&pod), cases[i].charged);
    }
}

#define GRACE(seconds) "'terminationGracePeriodSeconds':" #seconds

static void a_pod_is_slow_to_stop_if_its_containers_together_may_take_over_a_minute(void **state) {
    (void)state;
    static const struct {
        const char *spec;
        bool slow;
    } cases[] = {
        {GRACE(60) ",'containers':[{}]", false},
        {GRACE(61) ",'containers':[{}]", true},
        {GRACE(9007199254740991) ",'containers':[{},{}]", true},
        {GRACE(9223372036854775807) ",'containers':[{},{}]", true},
        {GRACE(30) ",'containers':[{},{}],'initContainers':[{}]", false},
        {GRACE(30) ",'containers':[{},{}],'initContainers':[{'restartPolicy':'Always'}]", true},
        {GRACE(1) ",'containers':[{'livenessProbe':{" GRACE(60) "}}]", false},
        {GRACE(1) ",'containers':[{'livenessProbe':{" GRACE(61) "}}]", true},
        {GRACE(1) ",'containers':[{'startupProbe':{" GRACE(61) "}}]", true},
        {GRACE(1) ",'containers':[{'lifecycle':{'preStop':{}}}]", false},
        {GRACE(1) ",'containers':[{'lifecycle':{'postStart':{}}}]", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_number(cases[i].spec, pod_is_slow_to_stop(json_of("{'spec':{%s}}", cases[i].spec)), cases[i].slow);
}

static void a_toleration_may_compare_numbers(void **state) {
    (void)state;
    static const struct {
        const char *comparison, *taint;
        bool tolerated;
    } cases[] = {
        {"Gt", "1000", true}, {"Gt", "950", false}, {"Gt", "high", false},  {"Lt", "-1", true},
        {"Lt", "950", false}, {"Lt", "", false},    {"Equal", "950", true}, {"Equal", "951", false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const cJSON *list = json_of("[{'key':'sla','operator':'%s','value':'950'}]", cases[i].comparison);
        struct taint taint = {"sla", cases[i].taint, "NoSchedule"};
        expect_number(text_of("%s %s", cases[i].comparison, cases[i].taint),
                      tolerations_match(decode_tolerations(list, test_arena()), &taint), cases[i].tolerated);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_pod_is_reckoned_as_the_scheduler_does),
        CLUSTER_TEST(each_resource_has_its_own_peak),
        CLUSTER_TEST(a_pod_without_devices_has_no_amounts),
        CLUSTER_TEST(an_unreadable_amount_is_as_high_as_can_be),
        CLUSTER_TEST(more_than_256_kinds_of_device_are_a_flaw),
        CLUSTER_TEST(finished_and_gated_pods_are_not_charged),
        CLUSTER_TEST(a_pod_is_slow_to_stop_if_its_containers_together_may_take_over_a_minute),
        CLUSTER_TEST(a_toleration_may_compare_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
