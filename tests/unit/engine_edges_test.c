#include "explain/report.h"
#include "tests/support/cluster.h"

/* AddressSanitizer's, under which every unit test runs. GCC ships no header for it. */
size_t allocated_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

#define NOT_ON_H100 "{'key':'pool','operator':'NotIn','values':['h100']}"
#define IN_A100 "{'key':'pool','operator':'In','values':['a100']}"

static const char *requiring(const char *expressions) {
    return text_of("'affinity':{'nodeAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':"
                   "{'nodeSelectorTerms':[{'matchExpressions':[%s]}]}}}",
                   expressions);
}

/* An expression that rules out one value, and `count` more of 36 bytes each. */
static const char *none_of(const char *key, const char *value, int count) {
    struct buf more = {0};
    for (int i = 0; i < count; i++)
        buf_printf(&more, ",'gpu-worker-%05d.rack-12.example.com'", i);
    return text_of("{'key':'%s','operator':'NotIn','values':['%s'%s]}", key, value, text_taken(&more));
}

/* a100 weighs 1 and h100 weighs 4. No class selects node t. */
static struct offline *three_pools(const char *limits) {
    struct offline *cluster = a_cluster(NULL, NULL, NULL);
    cluster_put(cluster, a_class("a100", GPU, "'nodeSelector':{'pool':'a100'}"));
    cluster_put(cluster, a_class("h100", GPU, "'nodeSelector':{'pool':'h100'},'weight':4"));
    cluster_put(cluster, a_node("a", "'pool':'a100'", 8, ""));
    cluster_put(cluster, a_node("h", "'pool':'h100'", 8, ""));
    cluster_put(cluster, a_node("t", "'pool':'t4'", 8, ""));
    cluster_put(cluster, a_namespace("vision", ""));
    cluster_put(cluster, a_budget("vision", text_of("'limits':{%s}", limits)));
    return cluster;
}

static struct offline *cozystack(void) {
    struct settings settings = settings_default();
    settings.cozystack = true;
    return a_cluster(&settings, NULL, NULL);
}

static void a_tenant_below_missing_ones_is_limited_by_those_above(void **state) {
    (void)state;
    static const struct {
        const char *limited, *namespace;
    } cases[] = {
        {"tenant-a", "tenant-a-x-y"},
        {"tenant-a", "tenant-a-x-y-z"},
        {"tenant-root", "tenant-my-team"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct offline *cluster = cozystack();
        cluster_put(cluster, a_budget(cases[i].limited, "'limits':{'" GPU "':1}"));
        cluster_put(cluster, a_namespace(cases[i].namespace, ""));
        expect_admitted(cluster_create(cluster, a_pod(cases[i].namespace, "first", 1, "")));
        expect_refused(cluster_create(cluster, a_pod(cases[i].namespace, "second", 1, "")),
                       text_of("of tenant %s is 1 and 1 is in use", cases[i].limited));
    }
}

static void deleting_a_middle_tenant_lifts_no_limit_above_it(void **state) {
    (void)state;
    struct offline *cluster = cozystack();
    cluster_put(cluster, a_budget("tenant-a", "'limits':{'" GPU "':2}"));
    cluster_put(cluster, a_namespace("tenant-a-x", ""));
    cluster_put(cluster, a_namespace("tenant-a-x-y", ""));
    expect_admitted(cluster_create(cluster, a_pod("tenant-a-x-y", "first", 2, "")));
    cluster_remove(cluster, a_namespace("tenant-a-x", ""));
    assert_string_equal(cluster_used(cluster, "tenant-a"), "{'" GPU "':'2'}");
    expect_refused(cluster_create(cluster, a_pod("tenant-a-x-y", "second", 1, "")), "tenant-a is 2 and 2 is in use");
}

static void a_script_that_invents_parents_without_end_refuses_the_pod(void **state) {
    (void)state;
    struct offline *cluster =
        a_cluster(NULL, "budgets.lua", "return {parent = function(tenant) return tenant.name .. 'x' end}");
    cluster_put(cluster, a_namespace("a", ""));
    expect_refused(cluster_create(cluster, a_pod("a", "p", 1, "")), "the tenant tree is more than 64 levels deep");
}

static void binding_to_a_node_of_no_class_does_not_raise_the_total(void **state) {
    (void)state;
    struct offline *cluster = three_pools("'a100':8,'total':2");
    expect_admitted(cluster_create(cluster, a_pod("vision", "p", 1, requiring(NOT_ON_H100))));
    assert_string_equal(cluster_used(cluster, "vision"), "{'a100':'1','total':'1'}");
    cluster_put(cluster, a_pod("vision", "p", 1, text_of("'nodeName':'t',%s", requiring(NOT_ON_H100))));
    assert_string_equal(cluster_used(cluster, "vision"), "{'a100':'0','total':'1'}");
}

/* In full it excludes both classes and weighs 4. What is left of it excludes only the heavier. */
static void a_requirement_that_is_left_out_does_not_lower_the_total(void **state) {
    (void)state;
    struct offline *cluster = three_pools("'total':2");
    const char *spec = text_of("'nodeSelector':{'pool':'a100'},%s", requiring(none_of("pool", "a100", 40)));
    expect_refused(cluster_create(cluster, a_pod("vision", "p", 1, spec)), "budget total of tenant vision is 2");
}

static void a_long_list_of_hosts_does_not_hide_the_class_that_a_pod_chose(void **state) {
    (void)state;
    struct offline *cluster = three_pools("'a100':8,'h100':0");
    const char *spec = requiring(text_of(IN_A100 ",%s", none_of("kubernetes.io/hostname", "old", 40)));
    expect_admitted(cluster_create(cluster, a_pod("vision", "p", 1, spec)));
    assert_string_equal(cluster_used(cluster, "vision"), "{'a100':'1','h100':'0'}");
}

static void a_pod_whose_choice_of_class_is_too_long_is_told_the_selector(void **state) {
    (void)state;
    struct offline *cluster = three_pools("'a100':8,'h100':0");
    const struct verdict *verdict =
        cluster_create(cluster, a_pod("vision", "p", 1, requiring(none_of("pool", "h100", 40))));
    expect_refused(verdict, "budget h100 of tenant vision is 0");
    expect_refused(verdict, "nodeSelector {pool: a100}");
}

static void a_cached_pod_takes_little_memory_however_long_its_affinity(void **state) {
    (void)state;
    const char *affinity = requiring(none_of("kubernetes.io/hostname", "old", 16000));
    const cJSON *pods[] = {
        a_pod_asking("vision", "gated", "'example.com/x':1", text_of("'schedulingGates':[{'name':'q'}],%s", affinity)),
        a_pod("vision", "bound", 1, text_of("'nodeName':'a',%s", affinity)),
    };
    struct offline *cluster = three_pools("'a100':8,'h100':8");
    size_t before = allocated_bytes();
    for (size_t i = 0; i < ARRAY_LEN(pods); i++)
        cluster_put(cluster, pods[i]);
    assert_in_range(allocated_bytes(), 0, before + 32768);
    assert_string_equal(cluster_used(cluster, "vision"), "{'a100':'1','h100':'0'}");
}

/* The rest need an engine of their own: a cluster in memory has no ConfigMaps, and steps after every change. */
static const struct instant now = {1, START_MS};
static struct engine *engine;

static int stop(void **state) {
    engine_free(engine);
    engine = NULL;
    return cluster_teardown(state);
}

static void put(const cJSON *object) {
    const char *text = json_shown(object), *rest = strstr(text, "'metadata':{") + strlen("'metadata':{");
    object = json_of("%.*s'uid':'u','resourceVersion':'1',%s", (int)(rest - text), text, rest);
    assert_true(engine_put(engine, kind_named(json_text(object, "kind")), object, now, NULL));
}

/* With these objects in its first lists, up to a NULL. */
static void start(const char *policy_configmap, const cJSON *const *objects) {
    static struct settings settings;
    engine_free(engine);
    settings = settings_default();
    settings.policy_configmap = policy_configmap;
    engine = engine_new_local(&settings, NULL);
    assert_non_null(engine);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        cluster_list_begin(engine_cluster(engine), kind);
    for (; *objects; objects++)
        put(*objects);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        engine_list_end(engine, kind, now);
        cluster_set_cache(engine_cluster(engine), kind, true, 1);
    }
    while (engine_step(engine, now) <= now.ms) {
    }
}

struct texts {
    struct finder finder;
    struct buf all;
};

static void add_text(struct finder *finder, const struct finding *finding) {
    buf_puts(&CONTAINER_OF(finder, struct texts, finder)->all, finding->text);
}

static const cJSON *a_policy(const char *name, const char *budgets) {
    return json_of(
        "{'kind':'ConfigMap','metadata':{'namespace':'bursar-system','name':'%s'},'data':{'budgets.lua':'%s'}}", name,
        budgets);
}

static void a_policy_that_is_not_loaded_says_what_runs_in_its_place(void **state) {
    (void)state;
    const cJSON *broken = a_policy("mine", "return {"), *last_good = a_policy(POLICY_LAST_GOOD_CONFIGMAP, "return {}");
    const struct {
        const char *name;
        const cJSON *objects[3];
        const char *want;
    } cases[] = {
        {"broken at first", {broken}, "the policy does not load, so only the shipped rules run"},
        {"broken later", {broken, last_good}, "the policy does not load, so the last good one runs"},
        {"absent at first", {NULL}, "ConfigMap does not exist, so only the shipped rules run"},
        {"absent later", {last_good}, "ConfigMap does not exist, so the last good one runs"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct texts texts = {.finder = {.found = add_text}};
        start("mine", cases[i].objects);
        explain_each_finding(engine_explainer(engine), &texts.finder);
        expect_part(cases[i].name, text_taken(&texts.all), cases[i].want);
    }
}

static void ignore(struct review *review, struct instant at) {
    (void)review;
    (void)at;
}

static void a_pod_that_fits_no_node_is_warned_in_the_turn_that_filled_it(void **state) {
    (void)state;
    start(POLICY_CONFIGMAP,
          (const cJSON *const[]){a_namespace("vision", ""), a_class("h100", GPU, ""), a_node("n1", "", 4, ""), NULL});
    put(a_pod("vision", "first", 3, "'nodeName':'n1'"));
    struct review review = {"vision", "second", a_pod("vision", "second", 2, ""), .deadline_ms = NEVER, .done = ignore};
    review.route = route_of(KIND_POD);
    engine_review(engine, &review, now);
    const char *warnings = warnings_of(&review.verdict);
    verdict_free(&review.verdict);
    expect_part("the warning", warnings, "no node has more than 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_tenant_below_missing_ones_is_limited_by_those_above),
        CLUSTER_TEST(deleting_a_middle_tenant_lifts_no_limit_above_it),
        CLUSTER_TEST(a_script_that_invents_parents_without_end_refuses_the_pod),
        CLUSTER_TEST(binding_to_a_node_of_no_class_does_not_raise_the_total),
        CLUSTER_TEST(a_requirement_that_is_left_out_does_not_lower_the_total),
        CLUSTER_TEST(a_long_list_of_hosts_does_not_hide_the_class_that_a_pod_chose),
        CLUSTER_TEST(a_pod_whose_choice_of_class_is_too_long_is_told_the_selector),
        CLUSTER_TEST(a_cached_pod_takes_little_memory_however_long_its_affinity),
        cmocka_unit_test_teardown(a_policy_that_is_not_loaded_says_what_runs_in_its_place, stop),
        cmocka_unit_test_teardown(a_pod_that_fits_no_node_is_warned_in_the_turn_that_filled_it, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
