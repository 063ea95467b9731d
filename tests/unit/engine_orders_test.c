/* Orders, under Cozystack's tenants. Every test runs once for each of the two kinds. */
#include "tests/support/claims.h"

#define ACME "tenant-acme"
#define H100 "nvidia.com/GH100_H100_SXM5_80GB"
#define L40S "nvidia.com/NVIDIA_L40S-24Q"

static const char *kind;
static struct offline *cluster;

static void put(const cJSON *object) {
    cluster_put(cluster, object);
}

static int start(void **state) {
    struct settings settings = settings_default();
    settings.cozystack = true;
    kind = *state;
    cluster = a_cluster(&settings, NULL, NULL);
    put(a_namespace("tenant-root", ""));
    put(a_namespace(ACME, ""));
    put(a_class("h100", H100, ""));
    put(a_class("l40s", L40S, "'mode':'vgpu'"));
    return 0;
}

static void put_node(const char *name, int units) {
    put(merged(a_node(name, "", 0, ""), "{'status':{'allocatable':{'" H100 "':'%d'}}}", units));
}

static const cJSON *an_order(const char *class, int count) {
    return a_claim(kind, ACME, "order", class, count, "");
}

static const struct verdict *order(const char *class, int count) {
    return cluster_review(cluster, (struct submission){an_order(class, count), .dry_run = true});
}

static void entitle(const char *value) {
    put(a_namespace(ACME, text_of("'namespace.cozystack.io/vgpu':'%s'", value)));
}

static void an_order_that_fits_one_node_is_admitted(void **state) {
    (void)state;
    put_node("n1", 2);
    put_node("n2", 2);
    expect_admitted(order("h100", 2));
}

static void the_class_must_exist(void **state) {
    (void)state;
    cluster_remove(cluster, a_class("h100", H100, ""));
    expect_refused(order("h100", 1), "GPUClass h100 does not exist");
}

static void the_class_must_not_be_on_its_way_out(void **state) {
    (void)state;
    cluster_remove(cluster, a_class("h100", H100, ""));
    put(merged(a_class("gone", H100, ""), "{'metadata':{'deletionTimestamp':'2027-03-01T11:00:00Z'}}"));
    expect_refused(order("gone", 1), "GPUClass gone is being deleted");
}

static void the_class_must_be_in_service_and_not_dra(void **state) {
    (void)state;
    put(a_class("twin", H100, ""));
    put(merged(a_class("dra", H100, ""), "{'spec':{'source':{'devicePlugin':null,'dra':{'deviceClassName':'gpu'}}}}"));
    expect_refused(order("twin", 1), "GPUClass twin is out of service: GPUClass h100 has its resource name");
    expect_refused(order("dra", 1), "GPUClass dra is served through DRA");
}

static void max_count_caps_an_order(void **state) {
    (void)state;
    put(a_class("h100", H100, "'maxCount':2"));
    expect_admitted(order("h100", 2));
    expect_refused(order("h100", 3), "3 of GPUClass h100 refused: one VM is limited to maxCount 2");
}

static void max_count_is_1_for_vgpu_unless_it_is_set(void **state) {
    (void)state;
    entitle("true");
    expect_refused(order("l40s", 2), "2 of GPUClass l40s refused: one VM is limited to maxCount 1");
    put(a_class("l40s", L40S, "'mode':'vgpu','maxCount':2"));
    expect_admitted(order("l40s", 2));
}

static void the_free_units_of_the_class_cap_an_order(void **state) {
    (void)state;
    put_node("n1", 3);
    expect_refused(order("h100", 4), "4 of GPUClass h100 refused: the class has 3 free units");
}

static void the_free_units_of_the_best_node_cap_an_order(void **state) {
    (void)state;
    put_node("n1", 2);
    put_node("n2", 2);
    expect_refused(order("h100", 3), "3 of GPUClass h100 refused: no node has more than 2 free units");
}

static void a_bound_claim_uses_the_budget_and_a_pending_one_does_not(void **state) {
    (void)state;
    put(a_release("tenant-root", ACME, "'gpu.cozystack.io/h100':'1'"));
    put(a_claim(kind, ACME, "held", "h100", 1, "'phase':'Pending'"));
    expect_admitted(order("h100", 1));
    put(a_claim(kind, ACME, "held", "h100", 1, "'phase':'Bound','nodeName':'n1'"));
    expect_refused(order("h100", 1),
                   "1 of GPUClass h100 refused: budget gpu.cozystack.io/h100 of tenant tenant-acme is 1 and 1 is");
}

static void a_siblings_claim_uses_the_total_of_their_parent(void **state) {
    (void)state;
    put(a_namespace("tenant-other", ""));
    put(a_release("tenant-root", "tenant-root", "'gpu.cozystack.io/total':'2'"));
    put(a_claim(kind, "tenant-other", "sibling", "h100", 2, "'phase':'Attached','nodeName':'n1'"));
    expect_refused(order("h100", 1), "budget gpu.cozystack.io/total of tenant tenant-root is 2");
}

#define RAW_KEY_IS_FULL "budget " H100 " of tenant tenant-acme is 2 and 2 is in use"

static void put_raw_budget(void) {
    put(a_release("tenant-root", ACME, "'" H100 "':'2','gpu.cozystack.io/total':'4'"));
}

static void a_plain_pod_uses_a_raw_key(void **state) {
    (void)state;
    put_raw_budget();
    put(a_pod_asking(ACME, "plain", "'" H100 "':'2'", "'nodeName':'n1'"));
    expect_refused(order("h100", 1), RAW_KEY_IS_FULL);
}

/* The attachment has only a name, and the pod's owner neither the VMI's uid nor `controller`. */
static void put_vm_of_one_unit(const char *phase, const char *active_pods) {
    put_raw_budget();
    put(a_claim(kind, ACME, "held", "h100", 1,
                text_of("'phase':'%s','nodeName':'n1','attachedTo':{'vmi':'vm-a'}", phase)));
    put(merged(a_pod_asking(ACME, "launcher", "'" H100 "':'1'", "'nodeName':'n1'"),
               "{'metadata':{'uid':'uid-launcher','ownerReferences':[{'apiVersion':'kubevirt.io/v1',"
               "'kind':'VirtualMachineInstance','name':'vm-a','uid':'uid'}]}}"));
    put(merged(a_vmi(ACME, "vm-a", NULL), "{'status':{'activePods':{%s}}}", active_pods));
}

static void an_attached_claim_and_its_launcher_use_a_raw_key_once(void **state) {
    (void)state;
    put_vm_of_one_unit("Attached", "'uid-launcher':'n1'");
    expect_admitted(order("h100", 1));
    expect_refused(order("h100", 2), "is 2 and 1 is in use");
}

static void a_lost_claim_and_its_launcher_use_a_raw_key_once(void **state) {
    (void)state;
    put_vm_of_one_unit("Lost", "'uid-launcher':'n1'");
    expect_admitted(order("h100", 1));
    expect_refused(order("h100", 2), "is 2 and 1 is in use");
}

static void a_pod_that_its_vmi_does_not_list_is_counted_beside_the_claim(void **state) {
    (void)state;
    put_vm_of_one_unit("Attached", "");
    expect_refused(order("h100", 1), RAW_KEY_IS_FULL);
}

static void vgpu_is_refused_without_the_label(void **state) {
    (void)state;
    expect_refused(order("l40s", 1), "1 of GPUClass l40s refused: namespace tenant-acme is not entitled to vGPU");
    entitle("True");
    expect_refused(order("l40s", 1), "not entitled to vGPU");
}

static void vgpu_is_admitted_with_the_label(void **state) {
    (void)state;
    entitle("true");
    expect_admitted(order("l40s", 1));
}

static void a_template_mark_skips_the_checks_and_only_the_operator_sets_it(void **state) {
    (void)state;
    static const char *const marks[] = {"gpu.cozystack.io/template-device", "gpu.cozystack.io/template-claim"};
    put_node("n1", 0);
    expect_refused(order("h100", 1), "the class has 0 free units");
    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        const cJSON *marked = merged(an_order("h100", 1), "{'metadata':{'labels':{'%s':'true'}}}", marks[i]);
        expect_admitted(cluster_review(cluster, (struct submission){marked, NULL, BY_OPERATOR, .dry_run = true}));
        expect_refused(cluster_create(cluster, marked),
                       text_of("only the operator sets or changes label %s", marks[i]));
    }
}

static void the_two_kinds_share_their_names(void **state) {
    (void)state;
    const char *other = str_eq(kind, "GPUClaim") ? "GPUDevice" : "GPUClaim";
    put(a_claim(other, ACME, "order", "h100", 1, ""));
    expect_refused(order("h100", 1), text_of("%s order already exists", other));
}

#define OF_KIND(test, kind) \
    { #test " (" kind ")", test, start, cluster_teardown, kind }
#define BOTH(test) OF_KIND(test, "GPUClaim"), OF_KIND(test, "GPUDevice")

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH(an_order_that_fits_one_node_is_admitted),
        BOTH(the_class_must_exist),
        BOTH(the_class_must_not_be_on_its_way_out),
        BOTH(the_class_must_be_in_service_and_not_dra),
        BOTH(max_count_caps_an_order),
        BOTH(max_count_is_1_for_vgpu_unless_it_is_set),
        BOTH(the_free_units_of_the_class_cap_an_order),
        BOTH(the_free_units_of_the_best_node_cap_an_order),
        BOTH(a_bound_claim_uses_the_budget_and_a_pending_one_does_not),
        BOTH(a_siblings_claim_uses_the_total_of_their_parent),
        BOTH(a_plain_pod_uses_a_raw_key),
        BOTH(an_attached_claim_and_its_launcher_use_a_raw_key_once),
        BOTH(a_lost_claim_and_its_launcher_use_a_raw_key_once),
        BOTH(a_pod_that_its_vmi_does_not_list_is_counted_beside_the_claim),
        BOTH(vgpu_is_refused_without_the_label),
        BOTH(vgpu_is_admitted_with_the_label),
        BOTH(a_template_mark_skips_the_checks_and_only_the_operator_sets_it),
        BOTH(the_two_kinds_share_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
