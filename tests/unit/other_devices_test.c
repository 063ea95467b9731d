/* NICs and the like, and the defaults that the chart and the program must agree on. Runs from the repository's root. */
#include "base/file.h"
#include "codec/yaml.h"
#include "engine/engine.h"
#include "model/accelerator.h"
#include "tests/support/cluster.h"

static const char *text_in(const char *path) {
    struct buf text = {0};
    struct error err;
    if (!file_read(path, 1 << 20, &text, &err))
        fail_msg("%s", err.text);
    return text_taken(&text);
}

static void the_programs_default_lists_are_the_charts(void **state) {
    (void)state;
    const char *text = text_in("chart/values.yaml");
    const struct yaml_document *values;
    assert_true(yaml_read(test_arena(), text, strlen(text), &values, NULL));
    struct settings settings = settings_default();
    const struct {
        const char *path;
        struct strings list;
    } cases[] = {{"resourcePrefixes", settings.resource_prefixes},
                 {"dra.deviceClassSuffixes", settings.device_class_suffixes},
                 {"dra.schedulerUsers", settings.scheduler_users},
                 {"adminGroups", settings.admin_groups}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *own = "";
        for (size_t j = 0; j < cases[i].list.count; j++)
            own = text_of("%s%s'%s'", own, j ? "," : "", cases[i].list.items[j]);
        expect_text(cases[i].path, text_of("[%s]", own), json_shown(json_at(values->tree, cases[i].path)));
    }
}

static void expect_in_chart(const char *variable, const char *const *words) {
    const char *joined = *words;
    while (*++words)
        joined = text_of("%s|%s", joined, *words);
    expect_part(variable, text_in("chart/templates/_webhooks.tpl"), text_of("%s := \"%s\"", variable, joined));
}

static void the_chart_has_the_same_words_for_other_devices(void **state) {
    (void)state;
    expect_in_chart("$stems", OTHER_DEVICE_STEMS);
    expect_in_chart("$words", OTHER_DEVICE_WORDS);
}

static void a_word_for_a_network_does_not_hide_an_accelerator(void **state) {
    (void)state;
    static const char *const accelerators[] = {"example.net/npu",    "intel.com/sriov-gpudevice",
                                               "nvidia.com/h100-ib", "nvidia.com/gpu-high-priority",
                                               "ibm.com/spyre_pf",   NEURON_CORE};
    static const char *const others[] = {"nvidia.com/ibp24s0",
                                         "nvidia.com/rail0",
                                         "nvidia.com/priority",
                                         "rdma/gpu0",
                                         "nvidia.com/GA102_HIGH_DEFINITION_AUDIO_CONTROLLER",
                                         "sev-snp.amd.com/esids"};
    for (size_t i = 0; i < ARRAY_LEN(accelerators); i++)
        expect_number(accelerators[i], resource_counts_accelerators(accelerators[i]), true);
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        expect_number(others[i], resource_is_accelerator(others[i]), false);
}

static const cJSON *asking(const char *limits) {
    return a_pod_asking("vision", "p", limits, "");
}

static const cJSON *claiming(const char *class) {
    return json_of("{'kind':'ResourceClaim','spec':{'devices':{'requests':[{'name':'a','exactly':{'deviceClassName':"
                   "'compute-domain-daemon.nvidia.com'}},{'name':'b','exactly':{'deviceClassName':'%s'}}]}}}",
                   class);
}

static void a_replica_that_cannot_judge_admits_only_other_devices(void **state) {
    (void)state;
    const char *prefixes[] = {"nvidia.com/", "nvidia.com/rdma"};
    struct settings settings = settings_default();
    settings.resource_prefixes = (struct strings){prefixes, ARRAY_LEN(prefixes)};
    const struct engine *engine = offline_engine(a_cluster(&settings, NULL, NULL));
    const cJSON *nic = asking("'nvidia.com/hostdev':1");
    const struct {
        const char *name;
        const cJSON *object, *old;
        enum outcome want;
    } cases[] = {
        {"a NIC", nic, NULL, OUTCOME_ADMITTED},
        {"with a GPU", asking("'nvidia.com/hostdev':1,'" GPU "':1"), NULL, OUTCOME_BUSY},
        {"one that a prefix names", asking("'nvidia.com/rdma_a':1"), NULL, OUTCOME_BUSY},
        {"dropping a fraction", nic, json_of("{'metadata':{'annotations':{'gpu-fraction':'0.5'}}}"), OUTCOME_BUSY},
        {"lifting our gate", nic, json_of("{'spec':{'schedulingGates':[{'name':'gpu.cozystack.io/claims'}]}}"),
         OUTCOME_BUSY},
        {"channels", claiming("compute-domain-default-channel.nvidia.com"), NULL, OUTCOME_ADMITTED},
        {"a channel and a GPU", claiming("gpu.nvidia.com"), NULL, OUTCOME_BUSY},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct review review = {.object = cases[i].object,
                                .old_object = cases[i].old,
                                .route = route_of(KIND_POD),
                                .verdict.outcome = OUTCOME_ADMITTED};
        review_busy(engine_admission(engine), &review, "the ledger is not open");
        expect_number(cases[i].name, review.verdict.outcome, cases[i].want);
        verdict_free(&review.verdict);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(the_programs_default_lists_are_the_charts),
        CLUSTER_TEST(the_chart_has_the_same_words_for_other_devices),
        CLUSTER_TEST(a_word_for_a_network_does_not_hide_an_accelerator),
        CLUSTER_TEST(a_replica_that_cannot_judge_admits_only_other_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
