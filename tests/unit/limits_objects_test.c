/* The limits of docs/trust.md on objects and scripts, on both sides of each edge; and what has no limit of its own, at
 * the size that the API server allows. */
#include "codec/kubevirt.h"
#include "codec/launcher.h"
#include "codec/pool_request.h"
#include "codec/yaml.h"
#include "ledger/room.h"
#include "lua/policy.h"
#include "sync/split.h"
#include "tests/support/capped.h"
#include "tests/support/claims.h"

#define TOO_LONG "too long: together they may have 1024 rules, with 8192 values"
#define GATED "'schedulingGates':[{'name':'gpu.cozystack.io/claims'}]"

static struct offline *lab_with(const struct settings *settings, int nodes) {
    struct offline *cluster = a_cluster(settings, NULL, NULL);
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(cluster, a_class("h100", GPU, ""));
    for (int i = 0; i < nodes; i++)
        cluster_put(cluster,
                    a_node(text_of("n%d", i), "'zone':'z'", 8, "'taints':[{'key':'t','effect':'NoSchedule'}]"));
    return cluster;
}

static struct offline *lab(void) {
    return lab_with(NULL, 0);
}

static const struct verdict *try(struct offline *cluster, const cJSON *object, const cJSON *old) {
    return cluster_review(cluster, (struct submission){object, old, .dry_run = true});
}

static void the_tree_may_be_64_deep(void) {
    struct offline *cluster = lab();
    for (int level = 1; level <= 65; level++) {
        const char *name = text_of("t%d", level);
        cluster_put(cluster, a_namespace(name, ""));
        cluster_put(cluster, a_budget(name, level == 1 ? "'limits':{'h100':8}" : text_of("'parent':'t%d'", level - 1)));
    }
    expect_admitted(try(cluster, a_pod("t64", "p", 8, ""), NULL));
    expect_refused(try(cluster, a_pod("t64", "p", 9, ""), NULL), "of tenant t1 is 8");
    expect_refused(try(cluster, a_pod("t65", "p", 1, ""), NULL), "more than 64 levels deep");
}

static void a_budget_may_have_256_keys(void) {
    struct offline *cluster = lab();
    const cJSON *budgets[] = {a_budget("vision", text_of("'limits':{%s}", repeated("'nvidia.com/g#':1", 256))),
                              a_budget("vision", text_of("'limits':{%s}", repeated("'nvidia.com/g#':1", 257)))};
    expect_admitted(try(cluster, budgets[0], NULL));
    expect_refused(try(cluster, budgets[1], NULL), "more than 256 keys");
}

static void a_pod_must_fit_a_line_of_the_ledger(void) {
    struct offline *cluster = lab();
    const char *devices = repeated("'nvidia.com/device-#':1", 40);
    expect_admitted(try(cluster, a_pod_asking("vision", filled('p', 88), devices, ""), NULL));
    expect_refused(try(cluster, a_pod_asking("vision", filled('p', 89), devices, ""), NULL), "more than 1024 bytes");
    expect_refused(try(cluster, a_pod_asking("vision", "p", repeated("'nvidia.com/g#':1", 100000), ""), NULL),
                   "more than 256 kinds of device");
}

/* No node fits, and each is ruled out only by the last thing that is looked at. */
static const cJSON *a_choosy_pod(int requirements, int values, const char *more) {
    return a_pod_asking("vision", "p", text_of("'" GPU "':1,%s", repeated("'a.b/#':1", 80)),
                        text_of("'affinity':{'nodeAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':{"
                                "'nodeSelectorTerms':[{'matchExpressions':[%s,"
                                "{'key':'zone','operator':'NotIn','values':[%s]}]}]}}}%s",
                                repeated("{'key':'k#','operator':'DoesNotExist'}", requirements - 1),
                                repeated("'z#'", values), more));
}

static void a_pod_may_ask_1024_rules_and_8192_values_of_a_node(void) {
    struct offline *cluster = lab_with(NULL, 2048);
    const struct verdict *verdict = try(cluster, a_choosy_pod(1023, 8192, ""), NULL);
    expect_admitted(verdict);
    expect_text("the reason", verdict->reason, "NoNodeFits");
    expect_refused(try(cluster, a_choosy_pod(1024, 1, ""), NULL), TOO_LONG);
    expect_refused(try(cluster, a_choosy_pod(1023, 1, ",'tolerations':[{'key':'a'}]"), NULL), TOO_LONG);
    expect_refused(try(cluster, a_choosy_pod(1023, 1, ",'nodeSelector':{'a':'b'}"), NULL), TOO_LONG);
    expect_refused(try(cluster, a_choosy_pod(2, 8193, ""), NULL), TOO_LONG);
    expect_refused(try(cluster, a_choosy_pod(2, 300000, ""), NULL), TOO_LONG);
}

static void a_gate_is_no_way_around_that(void) {
    struct offline *cluster = lab();
    const cJSON *gated = a_choosy_pod(2, 8193, ",'schedulingGates':[{'name':'a'}]"),
                *lifted = a_choosy_pod(2, 8193, "");
    expect_refused(try(cluster, gated, NULL), TOO_LONG);
    expect_refused(try(cluster, lifted, gated), TOO_LONG);
    expect_admitted(try(cluster, lifted, lifted));
    expect_admitted(cluster_review(cluster, (struct submission){lifted, gated, BY_OPERATOR, .dry_run = true}));
    struct labels none = {0};
    assert_true(affinity_matches(&launcher_decode(a_choosy_pod(2, 8192, "," GATED), false)->affinity, "n", none));
    assert_false(affinity_matches(&launcher_decode(a_choosy_pod(2, 8193, "," GATED), false)->affinity, "n", none));
}

static void under_warn_such_a_pod_meets_its_budget_but_no_node(void) {
    struct settings settings = settings_default();
    settings.enforcement = ENFORCE_WARN;
    struct offline *cluster = lab_with(&settings, 2048);
    cluster_put(cluster, a_budget("vision", "'limits':{'h100':0}"));
    const struct verdict *verdict = cluster_create(cluster, a_choosy_pod(50000, 1, ""));
    expect_admitted(verdict);
    expect_number("warnings", (int64_t)verdict->warning_count, 2);
    expect_part("the first", verdict->warnings[0], TOO_LONG);
    expect_part("the second", verdict->warnings[1], "of tenant vision is 0");
}

static void any_number_of_containers_is_summed(void) {
    struct offline *cluster = lab();
    cluster_put(cluster, a_budget("vision", "'limits':{'h100':50000}"));
    const char *more = repeated("{'restartPolicy':'Always','resources':{'limits':{'" GPU "':1}}}", 49999);
    expect_admitted(try(cluster, a_pod("vision", "p", 1, text_of("'initContainers':[%s]", more)), NULL));
    expect_refused(try(cluster, a_pod("vision", "p", 2, text_of("'initContainers':[%s]", more)), NULL), "is 50000");
}

static const cJSON *owned(const char *kind, int owners, const char *spec) {
    return json_of(
        "{'kind':'%s','metadata':{'namespace':'vision','name':'p','ownerReferences':[%s]},'spec':{%s}}", kind,
        repeated("{'apiVersion':'kubevirt.io/v1','kind':'VirtualMachineInstance','name':'v','uid':'#'}", owners), spec);
}

static void any_number_of_owners_is_compared(void) {
    struct offline *cluster = lab();
    const char *pod = "'containers':[{'resources':{'limits':{'" GPU "':1}}}]";
    const char *claim = "'devices':{'requests':[{'name':'container-0-request-0',"
                        "'exactly':{'deviceClassName':'gpu.nvidia.com'}}]}";
    const cJSON *old = owned("Pod", 30000, pod);
    expect_admitted(try(cluster, old, old));
    expect_number("one more", verdict_code(try(cluster, owned("Pod", 30001, pod), old)), 403);
    old = owned("ResourceClaim", 30000, claim);
    expect_admitted(try(cluster, old, old));
    expect_text("one more", try(cluster, owned("ResourceClaim", 30001, claim), old)->reason, "SchedulersClaim");
}

static void any_number_of_a_vmis_resources_is_read(void) {
    const struct vmi *vmi = vmi_decode(json_of("{'metadata':{'labels':{'" REFERENCE_LABEL "':'true'}},"
                                               "'spec':{'domain':{'resources':{'requests':{%s},'limits':{%s}}}}}",
                                               repeated("'a.b/r#':1", 90000), repeated("'a.b/l#':1", 90000)));
    expect_number("resources", (int64_t)vmi->resources.count, 180000);
}

static const char *warnings_with_templates(struct offline *cluster, int count) {
    const char *entries = repeated("{'name':'e#','resourceClaimTemplateName':'t'}", count);
    const cJSON *pod = a_pod_asking("vision", "p", "", text_of("'resourceClaims':[%s]", entries));
    const struct verdict *verdict = cluster_create(cluster, pod);
    expect_admitted(verdict);
    return warnings_of(verdict);
}

static void the_first_256_templates_of_a_pod_are_priced(void) {
    struct offline *cluster = lab();
    const char *others = repeated(text_of("{'name':'r#','exactly':{'deviceClassName':'%s#'}}", filled('c', 240)), 31);
    cluster_put(cluster, json_of("{'kind':'ResourceClaimTemplate','metadata':{'namespace':'vision','name':'t'},"
                                 "'spec':{'spec':{'devices':{'requests':[%s,"
                                 "{'name':'gpu','exactly':{'deviceClassName':'gpu.nvidia.com'}}]}}}}",
                                 others));
    const char *limit = "'limits':{'gpu.nvidia.com.deviceclass.resource.k8s.io/devices'";
    cluster_put(cluster, a_budget("vision", text_of("%s:255}", limit)));
    expect_part("256 of 255", warnings_with_templates(cluster, 256), "from template t would be refused");
    cluster_put(cluster, a_budget("vision", text_of("%s:256}", limit)));
    expect_part("257 of 256", warnings_with_templates(cluster, 257), NULL);
    cluster_remove(cluster, a_budget("vision", ""));
    expect_part("no budget", warnings_with_templates(cluster, 60000), NULL);
}

static const struct verdict *start_vm(struct offline *cluster, int entries, int count) {
    const char *entry = text_of("{'claimTemplate':{'className':'h100','count':%d}}", count);
    return try(cluster, a_vmi("vision", "vm", text_of("[%s]", repeated(entry, entries))), NULL);
}

static void a_vm_may_have_64_references_and_256_units(void) {
    struct offline *cluster = lab();
    cluster_put(cluster, a_node("n", "", 512, ""));
    expect_admitted(start_vm(cluster, 64, 4));
    expect_refused(start_vm(cluster, 65, 1), "more than 64 entries");
    expect_refused(start_vm(cluster, 1, 257), "at most 256 GPUs");
    expect_refused(start_vm(cluster, 64, INT32_MAX), "the largest node has 512");
}

/* How many holds of this length are taken, by as many namespaces in turn, before one is not. */
static int holds_taken(struct room *room, const char *prefix, int namespaces, size_t line_length) {
    for (int taken = 0;; taken++) {
        struct hold hold = {.subject.namespace = text_of("%s%d", prefix, taken % namespaces),
                            .line_length = line_length};
        if (room_stall(room, &hold))
            return taken;
        assert_true(room_take(room, &hold));
    }
}

static void the_ledger_fills_and_no_namespace_fills_it(void) {
    expect_number("holds", holds_taken(&(struct room){0}, "n", 1000, 99), 1024);
    expect_number("KiB", holds_taken(&(struct room){0}, "n", 1000, 1023), 128);
    expect_number("a namespace's KiB", holds_taken(&(struct room){0}, "n", 1, 1023), 32);
    struct room room = {0};
    expect_number("a namespace's holds", holds_taken(&room, "a", 1, 99), 256);
    expect_number("up to half", holds_taken(&room, "b", 1, 99), 256);
    expect_number("past half", holds_taken(&room, "c", 1, 99), 8);
}

/* The error, or NULL. */
static const char *load(struct label *files, size_t count) {
    struct error err;
    struct policy *policy = policy_load(&(struct policy_source){.files = {files, count}}, &err);
    const char *text = policy ? NULL : text_of("%s", err.text);
    policy_free(policy);
    return text;
}

static const char *run(const char *code) {
    return load(&(struct label){"budgets.lua", text_of("%s return {}", code)}, 1);
}

static void a_policy_may_have_128_kib_a_file_and_512_in_all(void) {
    const char *full = filled('-', 128 << 10);
    struct label files[] = {{"w.lua", full}, {"x.lua", full}, {"y.lua", full}, {"z.lua", full}, {"zz.lua", " "}};
    expect_part("512 KiB", load(files, 4), NULL);
    expect_part("a byte more", load(files, 5), "over its limit of 512 KiB");
    files[0].value = text_of("%s-", full);
    expect_part("a byte more in a file", load(files, 1), "the file has 131073 bytes, and the limit is 128 KiB");
}

static void a_script_is_stopped_at_its_time_and_its_memory(void) {
    expect_part("a short loop", run("for _ = 1, 100000 do end"), NULL);
    expect_part("an endless one", run("while true do end"), "more than 40 ms of CPU time");
    expect_part("2 MiB", run("local _ = ('x'):rep(1024):rep(2 * 1024)"), NULL);
    expect_part("16 MiB", run("local _ = ('x'):rep(1024):rep(16 * 1024)"), "the limit of 16 MiB of memory");
}

static struct pool_listing listing_of(int pools, const char *name) {
    struct pool_request request;
    struct pool_listing listing = {0};
    assert_true(pool_request_decode(json_of("{'spec':{'limit':1000000}}"), test_arena(), &request));
    for (int i = 0; i < pools; i++)
        pool_listing_add(&listing, &request, &(struct pool_status){"d", name, .slice_count = 1});
    expect_number("matching", (int64_t)listing.matching, pools);
    return listing;
}

static void a_status_lists_1000_pools_in_a_million_bytes(void) {
    expect_number("1000", (int64_t)listing_of(1000, "p").listed, 1000);
    expect_number("100000", (int64_t)listing_of(100000, "p").listed, 1000);
    size_t bare = strlen("[{'driver':'d','poolName':'','generation':0}]");
    expect_number("a million bytes", (int64_t)listing_of(1, filled('p', 1000000 - bare)).listed, 1);
    expect_number("a byte more", (int64_t)listing_of(1, filled('p', 1000001 - bare)).listed, 0);
}

static void a_stored_object_may_have_24_mib(void) {
    const char *piece = filled('x', 1 << 20);
    struct split split = {0};
    struct span line;
    struct error err;
    for (int mib = 0; mib < 24; mib++)
        assert_int_equal(split_line(&split, &(struct span){piece, 1 << 20}, &line, &err), SPLIT_NEED_MORE);
    assert_int_equal(split_line(&split, &(struct span){piece, 1}, &line, &err), SPLIT_FAILED);
    expect_text("the cause", err.text, "an object is larger than 24 MiB");
}

static const char *yaml_error(const char *text) {
    const struct yaml_document *first;
    struct error err;
    return yaml_read(test_arena(), text, strlen(text), &first, &err) ? NULL : text_of("%s", err.text);
}

static void yaml_may_nest_128_deep_and_alias_16_mib(void) {
    expect_part("128", yaml_error(text_of("%s%s", filled('[', 128), filled(']', 128))), NULL);
    expect_part("a million", yaml_error(filled('[', 1000000)), "nested more than 128 deep");
    expect_part("129", yaml_error(text_of("%s1%s", filled('[', 129), filled(']', 129))), "nested more than 128 deep");
    const char *anchors = text_of("[&a %s, &b '', %s", filled('x', 1024 - 16), repeated("*a", 16 * 1024));
    expect_part("16 MiB", yaml_error(text_of("%s]", anchors)), NULL);
    expect_part("a node more", yaml_error(text_of("%s, *b]", anchors)), "aliases expand to more than 16 MiB");
}

#define TEST(test) CAPPED(test, 192, 5)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_tree_may_be_64_deep),
        TEST(a_budget_may_have_256_keys),
        TEST(a_pod_must_fit_a_line_of_the_ledger),
        TEST(a_pod_may_ask_1024_rules_and_8192_values_of_a_node),
        TEST(a_gate_is_no_way_around_that),
        TEST(under_warn_such_a_pod_meets_its_budget_but_no_node),
        TEST(any_number_of_containers_is_summed),
        TEST(any_number_of_owners_is_compared),
        TEST(any_number_of_a_vmis_resources_is_read),
        TEST(the_first_256_templates_of_a_pod_are_priced),
        TEST(a_vm_may_have_64_references_and_256_units),
        TEST(the_ledger_fills_and_no_namespace_fills_it),
        TEST(a_policy_may_have_128_kib_a_file_and_512_in_all),
        TEST(a_script_is_stopped_at_its_time_and_its_memory),
        TEST(a_status_lists_1000_pools_in_a_million_bytes),
        TEST(a_stored_object_may_have_24_mib),
        TEST(yaml_may_nest_128_deep_and_alias_16_mib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
