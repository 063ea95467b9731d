/* The two mutating webhooks: for a VMI with references, and for its launcher. */
#include "tests/support/claims.h"

#define HELD(name) "{'claim':'" name "'}"
#define TEMPLATE(class, count) "{'claimTemplate':{'className':'" class "','count':" #count "}}"
#define MIXED "[" HELD("train-0") "," TEMPLATE("h100", 1) "]"
#define UNIT(name) "{'name':'gpuclaim-" name "','deviceName':'" GPU "'}"
#define DELETING "{'metadata':{'deletionTimestamp':'2027-03-01T11:00:00Z'}}"
#define GPU_TAINT "{'key':'gpu','operator':'Exists','effect':'NoSchedule'}"
#define POOL_TAINT "{'key':'pool','operator':'Equal','value':'a','effect':'NoExecute','tolerationSeconds':30}"
#define GATE "{'name':'gpu.cozystack.io/claims'}"

static struct offline *cluster;

static void put(const cJSON *object) {
    cluster_put(cluster, object);
}

static int start(void **state) {
    (void)state;
    cluster = a_cluster(NULL, NULL, NULL);
    put(a_namespace("vision", ""));
    put(a_class("h100", GPU, "'nodeSelector':{'example.com/pool':'a'},'tolerations':[" GPU_TAINT "]"));
    put(a_class("l40s", "nvidia.com/l40s", "'mode':'vgpu','tolerations':[" GPU_TAINT "," POOL_TAINT "]"));
    put(a_node("n1", "'example.com/pool':'a'", 4, ""));
    put(a_claim("GPUClaim", "vision", "train-0", "h100", 2, "'phase':'Bound','nodeName':'n1'"));
    return 0;
}

static const cJSON *vm(const char *annotation) {
    return a_vmi("vision", "vm", annotation);
}

static const struct verdict *review(const cJSON *vmi) {
    return cluster_review(cluster, (struct submission){vmi, .dry_run = true});
}

static const char *gpus_after(const cJSON *vmi) {
    return json_shown(json_at(patched(vmi, review(vmi)), "spec.domain.devices.gpus"));
}

static void each_form_gets_a_gpu_for_each_unit(void **state) {
    (void)state;
    assert_string_equal(gpus_after(vm("[" HELD("train-0") "]")), "[" UNIT("0-0") "," UNIT("0-1") "]");
    assert_string_equal(gpus_after(vm("[" TEMPLATE("h100", 2) "]")), "[" UNIT("0-0") "," UNIT("0-1") "]");
    assert_string_equal(gpus_after(vm(MIXED)), "[" UNIT("0-0") "," UNIT("0-1") "," UNIT("1-0") "]");
}

static void only_a_fault_of_the_annotation_is_blamed_on_it(void **state) {
    (void)state;
    cluster = a_cluster(NULL, NULL, NULL);
    put(a_namespace("vision", ""));
    assert_string_equal(review(vm("[" HELD("train-0") "]"))->message, "GPUClaim train-0 does not exist");
    assert_string_equal(review(vm("[" TEMPLATE("h100", 2) "]"))->message,
                        "claimTemplate 0: GPUClass h100 does not exist");
    assert_string_equal(review(vm(MIXED))->message,
                        "GPUClaim train-0 does not exist; claimTemplate 1: GPUClass h100 does not exist");
    expect_refused(review(vm("[]")), "annotation gpu.cozystack.io/claims: no entries");
    expect_refused(review(merged(vm("[]"), "{'metadata':{'annotations':null}}")),
                   "annotation gpu.cozystack.io/claims: not a JSON list");
}

static void the_patch_makes_missing_parents_and_adds_only_what_is_missing(void **state) {
    (void)state;
    const cJSON *bare = merged(vm("[" TEMPLATE("h100", 1) "]"), "{'spec':null}"), *once = patched(bare, review(bare));
    assert_string_equal(json_shown(once),
                        json_shown(merged(bare, "{'spec':{'domain':{'devices':{'gpus':[" UNIT("0-0") "]}}}}")));
    expect_admitted(review(once));
    assert_null(review(once)->patch);
    assert_string_equal(gpus_after(merged(vm(MIXED), "{'spec':{'domain':{'devices':{'gpus':[" UNIT("0-1") "]}}}}")),
                        "[" UNIT("0-1") "," UNIT("0-0") "," UNIT("1-0") "]");
}

static void without_the_label_a_vmi_is_left_alone(void **state) {
    (void)state;
    const cJSON *vmi = merged(vm("[]"), "{'metadata':{'labels':{'gpu.cozystack.io/claim-reference':'false'}}}");
    expect_admitted(review(vmi));
    assert_null(review(vmi)->patch);
}

static void a_held_claim_must_be_free_to_take(void **state) {
    (void)state;
    put(merged(a_claim("GPUDevice", "vision", "going", "h100", 1, ""), DELETING));
    put(a_claim("GPUDevice", "vision", "taken", "h100", 1, "'attachedTo':{'vmi':'other'}"));
    put(merged(a_claim("GPUClaim", "vision", "marked", "h100", 1, ""),
               "{'metadata':{'labels':{'gpu.cozystack.io/template-device':''}}}"));
    put(a_claim("GPUClaim", "vision", "orphan", "gone", 1, ""));
    static const char *const cases[][2] = {
        {"vm-gpu-1", "GPUClaim vm-gpu-1 is the name of claimTemplate 1 of this VMI"},
        {"../train-0", "GPUClaim ../train-0 does not exist"},
        {"going", "GPUDevice going is being deleted"},
        {"taken", "GPUDevice taken is in use by VMI other"},
        {"marked", "GPUClaim marked belongs to a claimTemplate"},
        {"orphan", "GPUClaim orphan: GPUClass gone does not exist"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refused(review(vm(text_of("[" HELD("%s") "," TEMPLATE("h100", 1) "]", cases[i][0]))), cases[i][1]);
}

static void a_held_claim_outlasts_its_entitlement_and_a_template_does_not(void **state) {
    (void)state;
    put(a_claim("GPUDevice", "vision", "slice", "l40s", 1, "'phase':'Lost','nodeName':'n9'"));
    assert_string_equal(gpus_after(vm("[" HELD("slice") "]")),
                        "[{'name':'gpuclaim-0-0','deviceName':'nvidia.com/l40s'}]");
    expect_refused(review(vm("[" TEMPLATE("l40s", 1) "]")),
                   "claimTemplate 0: 1 of GPUClass l40s refused: namespace vision is not entitled to vGPU");
}

static void the_entries_are_limited_together(void **state) {
    (void)state;
    put(a_class("a16", "nvidia.com/a16", "'mode':'vgpu'"));
    put(a_claim("GPUClaim", "vision", "l", "l40s", 1, ""));
    put(a_claim("GPUClaim", "vision", "a", "a16", 1, ""));
    put(a_claim("GPUClaim", "vision", "huge", "h100", 256, ""));
    expect_refused(review(vm("[" HELD("l") "," HELD("a") "]")), "one VM cannot mix vGPU classes: a16, l40s");
    expect_refused(review(vm("[" HELD("train-0") "," TEMPLATE("h100", 3) "]")),
                   "5 of GPUClass h100 refused: the largest node has 4");
    expect_admitted(review(vm("[" HELD("huge") "]")));
    expect_refused(review(vm("[" HELD("huge") "," HELD("l") "]")), "a VMI takes at most 256 GPUs");
    put(a_class("h100", GPU, "'maxCount':2"));
    expect_refused(review(vm(MIXED)), "3 of GPUClass h100 refused: one VM is limited to maxCount 2");
}

static const cJSON *a_kubevirt(const char *configuration) {
    return json_of("{'kind':'KubeVirt','metadata':{'name':'kubevirt'},'spec':{'configuration':{%s}}}", configuration);
}

static void kubevirt_must_permit_the_resource(void **state) {
    (void)state;
    put(a_kubevirt(""));
    expect_admitted(review(vm(MIXED)));
    put(a_kubevirt("'permittedHostDevices':{}"));
    expect_refused(review(vm(MIXED)), "GPUClass h100: " GPU " is missing from KubeVirt's permittedHostDevices");
    static const char *const lists[] = {"pciHostDevices", "mediatedDevices", "usb"};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        put(a_kubevirt(text_of("'permittedHostDevices':{'%s':[{'resourceName':'" GPU "'}]}", lists[i])));
        expect_admitted(review(vm(MIXED)));
    }
}

static void a_vmi_with_references_brings_no_gpus_of_its_own(void **state) {
    (void)state;
    const cJSON *vmi = merged(
        vm(MIXED),
        "{'spec':{'domain':{'resources':{'limits':{'" GPU "':'1','example.com/nic':'1'}},'devices':{"
        "'gpus':[" UNIT("0-0") "," UNIT("0-0") "," UNIT("1-1") "],'hostDevices':["
                                                               "{'name':'card','deviceName':'" GPU
                                                               "'},{'name':'nic','deviceName':'example.com/nic'}]}}}}");
    assert_string_equal(review(vmi)->message, "a VMI with claim references cannot also list GPUs; remove "
                                              "gpus gpuclaim-0-0, gpus gpuclaim-1-1, hostDevices card, resources " GPU);
}

static const struct verdict *gate(const cJSON *pod) {
    return cluster_review(cluster, (struct submission){pod, .user_info = BY_KUBEVIRT, .mutating = true});
}

/* The patch must turn the pod into what `spec`, merged into its own, does; and then have nothing to add. */
static void expect_spec(const cJSON *pod, const char *spec) {
    const cJSON *once = patched(pod, gate(pod));
    assert_string_equal(json_shown(once), json_shown(merged(pod, "{'spec':{%s}}", spec)));
    expect_admitted(gate(once));
    assert_null(gate(once)->patch);
}

static void a_launcher_gets_the_gate_and_each_toleration_once(void **state) {
    (void)state;
    put(vm("[" HELD("absent") "," HELD("train-0") "," TEMPLATE("gone", 1) "," TEMPLATE("l40s", 1) "]"));
    expect_spec(a_launcher("vision", "p", "vm", 2, ""),
                "'schedulingGates':[" GATE "],'tolerations':[" GPU_TAINT "," POOL_TAINT "]");
    expect_spec(a_launcher("vision", "p", "vm", 2, "'schedulingGates':[{'name':'q'}],'tolerations':[" POOL_TAINT "]"),
                "'schedulingGates':[{'name':'q'}," GATE "],'tolerations':[" POOL_TAINT "," GPU_TAINT "]");
}

static void a_migration_target_gets_the_selector_and_no_gate(void **state) {
    (void)state;
    put(vm(MIXED));
    const cJSON *target =
        merged(a_launcher("vision", "p", "vm", 3, ""), "{'metadata':{'labels':{'kubevirt.io/migrationJobUID':'job'}}}");
    expect_spec(target, "'nodeSelector':{'example.com/pool':'a'},'tolerations':[" GPU_TAINT "]");
    expect_spec(merged(target, "{'spec':{'nodeSelector':{'example.com/pool':'b'}}}"), "'tolerations':[" GPU_TAINT "]");
}

static void only_kubevirts_launcher_of_a_sound_vmi_passes_the_gate_webhook(void **state) {
    (void)state;
    const cJSON *pod = a_launcher("vision", "p", "vm", 1, "");
    expect_spec(merged(pod, "{'metadata':{'labels':{'kubevirt.io':null}}}"), "");
    expect_spec(merged(pod, "{'metadata':{'labels':{'gpu.cozystack.io/claim-reference':null}}}"), "");
    expect_refused(gate(merged(pod, "{'metadata':{'ownerReferences':null}}")),
                   "no VirtualMachineInstance controls launcher p");
    expect_refused(cluster_review(cluster, (struct submission){pod, .user_info = BY_OPERATOR, .mutating = true}),
                   "only KubeVirt makes a VirtualMachineInstance the owner of a GPU pod");
    expect_refused(gate(pod), "the launcher's owner, VMI vm, is gone");
    put(merged(vm(MIXED), "{'metadata':{'uid':'successor'}}"));
    expect_refused(gate(pod), "the launcher's owner, VMI vm, is gone");
    put(vm("[]"));
    expect_refused(gate(pod), "annotation gpu.cozystack.io/claims: no entries");
}

#define VMI_TEST(test) cmocka_unit_test_setup_teardown(test, start, cluster_teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        VMI_TEST(each_form_gets_a_gpu_for_each_unit),
        VMI_TEST(only_a_fault_of_the_annotation_is_blamed_on_it),
        VMI_TEST(the_patch_makes_missing_parents_and_adds_only_what_is_missing),
        VMI_TEST(without_the_label_a_vmi_is_left_alone),
        VMI_TEST(a_held_claim_must_be_free_to_take),
        VMI_TEST(a_held_claim_outlasts_its_entitlement_and_a_template_does_not),
        VMI_TEST(the_entries_are_limited_together),
        VMI_TEST(kubevirt_must_permit_the_resource),
        VMI_TEST(a_vmi_with_references_brings_no_gpus_of_its_own),
        VMI_TEST(a_launcher_gets_the_gate_and_each_toleration_once),
        VMI_TEST(a_migration_target_gets_the_selector_and_no_gate),
        VMI_TEST(only_kubevirts_launcher_of_a_sound_vmi_passes_the_gate_webhook),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
