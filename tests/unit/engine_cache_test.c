#include "explain/report.h"
#include "tests/support/cluster.h"

static const struct instant now = {1, START_MS};
static struct settings settings;
static struct engine *engine;
static int version;

static int stop(void **state) {
    engine_free(engine);
    engine = NULL;
    return cluster_teardown(state);
}

static void settle(void) {
    while (engine_step(engine, now) <= now.ms) {
    }
}

/* The object as the API server would send it: with a uid, and a newer resourceVersion than any before. */
static const cJSON *stored(const cJSON *object) {
    const char *text = json_shown(object), *rest = strstr(text, "'metadata':{") + strlen("'metadata':{");
    return json_of("%.*s'uid':'uid-%s','resourceVersion':'%d',%s", (int)(rest - text), text,
                   json_text(object, "metadata.name"), ++version, rest);
}

static enum kind kind_of(const cJSON *object) {
    return kind_named(json_text(object, "kind"));
}

static void put(const cJSON *object) {
    assert_true(engine_put(engine, kind_of(object), stored(object), now, NULL));
}

static void relist(enum kind kind, const cJSON *const *objects) {
    cluster_list_begin(engine_cluster(engine), kind);
    for (; objects && *objects; objects++)
        put(*objects);
    engine_list_end(engine, kind, now);
    cluster_set_cache(engine_cluster(engine), kind, true, (rv_t)++version);
    settle();
}
#define RELIST(kind, ...) relist(kind, (const cJSON *const[]){__VA_ARGS__, NULL})

static void start(const cJSON *configmap, const cJSON *another) {
    engine_free(engine);
    settings = settings_default();
    settings.cozystack = true;
    engine = engine_new_local(&settings, NULL);
    assert_non_null(engine);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (kind != KIND_CONFIGMAP)
            relist(kind, NULL);
    RELIST(KIND_CONFIGMAP, configmap, another);
    put(a_namespace("vision", ""));
}

static void add_limit(void *text, const struct limit_use *use) {
    buf_printf(text, "[%s %s %d/%d]", use->tenant, use->key, (int)(use->used / 1000), (int)(use->limit / 1000));
}

static const char *limits(void) {
    struct buf text = {0};
    settle();
    explain_each_limit(engine_explainer(engine), add_limit, &text);
    return text_taken(&text);
}

static void add_capacity(void *text, const struct capacity *capacity) {
    buf_printf(text, "[%s %d free, %d short]", capacity->class, (int)(capacity->free / 1000),
               (int)(capacity->shortfall / 1000));
}

static const char *capacities(void) {
    struct buf text = {0};
    settle();
    explain_each_capacity(engine_explainer(engine), add_capacity, &text);
    return text_taken(&text);
}

struct listing {
    struct finder finder;
    struct buf text;
};

static void add_finding(struct finder *finder, const struct finding *finding) {
    buf_printf(&CONTAINER_OF(finder, struct listing, finder)->text, "[%s %s %s]", finding_name(finding->reason),
               kind_info[finding->kind].name, finding->name);
}

static const char *findings(void) {
    struct listing listing = {.finder = {.found = add_finding}};
    settle();
    explain_each_finding(engine_explainer(engine), &listing.finder);
    return text_taken(&listing.text);
}

static void what_a_new_list_lacks_is_gone(void **state) {
    (void)state;
    start(NULL, NULL);
    const cJSON *kept = a_pod("vision", "kept", 1, "'nodeName':'n1'"), *n1 = a_node("n1", "", 4, "");
    RELIST(KIND_CLASS, a_class("h100", GPU, ""));
    RELIST(KIND_NODE, n1, a_node("n2", "", 8, ""));
    RELIST(KIND_BUDGET, a_budget("research", "'limits':{'total':9}"));
    RELIST(KIND_NAMESPACE, a_namespace("vision", "'bursar.dev/parent':'research'"));
    RELIST(KIND_POD, kept, a_pod("vision", "gone", 2, "'nodeName':'n1'"));
    assert_string_equal(limits(), "[research total 3/9]");
    RELIST(KIND_POD, kept);
    assert_string_equal(limits(), "[research total 1/9]");
    assert_string_equal(capacities(), "[h100 11 free, 0 short]");
    RELIST(KIND_NODE, n1);
    assert_string_equal(capacities(), "[h100 3 free, 0 short]");
    relist(KIND_NAMESPACE, NULL);
    assert_string_equal(limits(), "[research total 0/9]");
    relist(KIND_CLASS, NULL);
    assert_string_equal(capacities(), "");
    relist(KIND_BUDGET, NULL);
    assert_string_equal(limits(), "");
    RELIST(KIND_RELEASE, a_release("tenant-root", "tenant-acme", "'" GPU "':2"));
    assert_string_equal(limits(), "[tenant-acme " GPU " 0/2]");
    relist(KIND_RELEASE, NULL);
    assert_string_equal(limits(), "");
}

static void a_list_that_is_cut_short_keeps_nothing_alive(void **state) {
    (void)state;
    start(NULL, NULL);
    put(a_budget("vision", "'limits':{'" GPU "':9}"));
    put(a_pod("vision", "first", 1, ""));
    cluster_list_begin(engine_cluster(engine), KIND_POD);
    put(a_pod("vision", "second", 2, ""));
    assert_false(engine_stats(engine).settled);
    RELIST(KIND_POD, a_pod("vision", "first", 1, ""));
    assert_true(engine_stats(engine).settled);
    assert_string_equal(limits(), "[vision " GPU " 1/9]");
}

static void a_shortfall_is_reported(void **state) {
    (void)state;
    start(NULL, NULL);
    put(a_class("h100", GPU, ""));
    put(a_node("n1", "", 8, ""));
    put(a_pod("vision", "p", 8, "'nodeName':'n1'"));
    assert_string_equal(capacities(), "[h100 0 free, 0 short]");
    put(a_node("n1", "", 7, ""));
    assert_string_equal(capacities(), "[h100 0 free, 1 short]");
}

static void whatever_limits_nothing_is_found_until_it_goes(void **state) {
    (void)state;
    const struct {
        const cJSON *object;
        const char *want;
    } cases[] = {
        {a_node("n1", "", 4, ""), "[UnclassedResource Node n1]"},
        {a_namespace("orphan", "'bursar.dev/parent':'nobody'"), "[ParentNotFound Namespace orphan]"},
        {a_namespace("loop", "'bursar.dev/parent':'loop'"), "[Cycle Namespace loop]"},
        {a_budget("vision", "'limits':{'h200':1}"), "[UnknownClass GPUBudget vision]"},
        {a_budget("vision", "'hours':{'limits':{'h200':1}},'perUser':{'limits':{'h200':1}},'limits':{'h200':1}"),
         "[UnknownClass GPUBudget vision]"},
        {a_budget("unused", "'limits':{'total':1}"), "[NoNamespace GPUBudget unused]"},
        {a_class("fpga", "example.com/fpga", ""), "[Unguarded GPUClass fpga]"},
        {a_release("tenant-root", "tenant-root", "'gpu.cozystack.io/':1"), "[Malformed HelmRelease tenant-root]"},
    };
    start(NULL, NULL);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        put(cases[i].object);
        assert_string_equal(findings(), cases[i].want);
        engine_remove(engine, kind_of(cases[i].object), stored(cases[i].object), now);
        expect_text(cases[i].want, findings(), "");
    }
}

static void a_parent_label_that_a_manager_overrides_is_found(void **state) {
    (void)state;
    start(NULL, NULL);
    put(a_namespace("university", ""));
    put(a_namespace("physics", "'bursar.dev/parent':'university'"));
    put(a_budget("physics", "'managers':[{'kind':'User','name':'head'}]"));
    put(a_namespace("theory", "'bursar.dev/parent':'physics'"));
    put(a_namespace("plasma", "'bursar.dev/parent':'physics'"));
    put(a_namespace("course", "'bursar.dev/parent':'plasma'"));
    put(a_budget("course", "'parent':'theory'"));
    expect_text("moved within the department", findings(), "");
    put(a_namespace("course", "'bursar.dev/parent':'university'"));
    expect_text("relabelled", findings(), "[ParentLabelIgnored GPUBudget course]");
    put(a_budget("physics", ""));
    expect_text("with no manager, the platform team wrote both", findings(), "");
}

#define GIVES(total) "return {limits = function() return {total = " #total "} end}"
#define BROKEN "return {"

static const cJSON *a_policy(const char *name, const char *budgets) {
    return json_of(
        "{'kind':'ConfigMap','metadata':{'namespace':'bursar-system','name':'%s'},'data':{'budgets.lua':'%s'}}", name,
        budgets);
}

static void a_start_runs_the_policy_or_else_the_last_good_one_or_else_the_shipped(void **state) {
    (void)state;
    static const struct {
        const char *name, *wanted, *last_good, *want;
    } cases[] = {
        {"both load", GIVES(1), GIVES(2), "[vision total 0/1]"},
        {"the policy is broken", BROKEN, GIVES(2), "[vision total 0/2]"},
        {"the policy is absent", NULL, GIVES(2), "[vision total 0/2]"},
        {"both are broken", BROKEN, BROKEN, "[vision total 0/3]"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        start(a_policy(POLICY_LAST_GOOD_CONFIGMAP, cases[i].last_good),
              cases[i].wanted ? a_policy(POLICY_CONFIGMAP, cases[i].wanted) : NULL);
        put(a_budget("vision", "'limits':{'total':3}"));
        expect_text(cases[i].name, limits(), cases[i].want);
    }
}

static void a_broken_edit_and_a_deletion_leave_the_policy_running(void **state) {
    (void)state;
    start(a_policy(POLICY_CONFIGMAP, GIVES(1)), a_policy(POLICY_LAST_GOOD_CONFIGMAP, GIVES(9)));
    put(a_policy(POLICY_CONFIGMAP, GIVES(2)));
    put(a_policy("unrelated", GIVES(7)));
    assert_string_equal(limits(), "[vision total 0/2]");
    put(a_policy(POLICY_CONFIGMAP, BROKEN));
    assert_string_equal(limits(), "[vision total 0/2]");
    assert_string_equal(findings(), "[PolicyNotLoaded ConfigMap bursar-policy]");
    assert_int_equal(engine_stats(engine).policy_load_failures, 1);
    engine_remove(engine, KIND_CONFIGMAP, stored(a_policy(POLICY_CONFIGMAP, BROKEN)), now);
    assert_string_equal(limits(), "[vision total 0/2]");
    put(a_policy(POLICY_CONFIGMAP, GIVES(3)));
    assert_string_equal(limits(), "[vision total 0/3]");
    assert_string_equal(findings(), "");
}

static const char *wanted_write(void) {
    struct write write = {0};
    int64_t wake = NEVER;
    settle();
    bool wanted = engine_next_write(engine, &write, &wake, now);
    const char *path = text_taken(&write.path), *body = text_taken(&write.body);
    return wanted ? text_of("%s %s %s", write.method, path, body) : NULL;
}

static void only_a_policy_that_loads_is_kept_as_the_last_good(void **state) {
    (void)state;
    start(NULL, NULL);
    expect_part("absent", wanted_write(), "POST /api/v1/namespaces/bursar-system/configmaps {");
    start(a_policy(POLICY_CONFIGMAP, GIVES(1)), a_policy(POLICY_LAST_GOOD_CONFIGMAP, GIVES(2)));
    const char *write = wanted_write();
    expect_part("newer", write, "PUT /api/v1/namespaces/bursar-system/configmaps/bursar-policy-last-good ");
    expect_part("newer", write, GIVES(1));
    start(a_policy(POLICY_CONFIGMAP, GIVES(1)), a_policy(POLICY_LAST_GOOD_CONFIGMAP, GIVES(1)));
    expect_text("the same", wanted_write(), NULL);
    start(a_policy(POLICY_CONFIGMAP, BROKEN), a_policy(POLICY_LAST_GOOD_CONFIGMAP, GIVES(2)));
    expect_text("broken", wanted_write(), NULL);
}

static void ignore(struct review *review, struct instant at) {
    (void)review;
    (void)at;
}

/* Such as "403 its message". */
static const char *answer_to(const cJSON *object) {
    struct review review = {json_text(object, "metadata.namespace"), json_text(object, "metadata.name"), object,
                            .deadline_ms = NEVER, .done = ignore};
    settle();
    review.route = route_of(kind_of(object));
    engine_review(engine, &review, now);
    const char *text = text_of("%d %s", verdict_code(&review.verdict), str_or(review.verdict.message, ""));
    verdict_free(&review.verdict);
    return text;
}

static void an_edit_that_would_fail_is_refused_with_file_and_line(void **state) {
    (void)state;
    start(NULL, NULL);
    expect_part("syntax", answer_to(a_policy(POLICY_CONFIGMAP, BROKEN)), "403 the policy does not load: budgets.lua:1");
    expect_part("run", answer_to(a_policy(POLICY_CONFIGMAP, GIVES(nil + 1))), "budgets.lua:1");
    expect_text("good", answer_to(a_policy(POLICY_CONFIGMAP, GIVES(1))), "200 ");
    expect_text("another ConfigMap", answer_to(a_policy("unrelated", BROKEN)), "200 ");
}

static void an_unseen_namespace_is_not_taken_for_an_unlimited_one(void **state) {
    (void)state;
    start(NULL, NULL);
    expect_part("unseen", answer_to(a_pod("new", "p", 1, "")), "429 ");
    put(a_namespace("new", ""));
    expect_text("seen", answer_to(a_pod("new", "p", 1, "")), "200 ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(what_a_new_list_lacks_is_gone, stop),
        cmocka_unit_test_teardown(a_list_that_is_cut_short_keeps_nothing_alive, stop),
        cmocka_unit_test_teardown(a_shortfall_is_reported, stop),
        cmocka_unit_test_teardown(whatever_limits_nothing_is_found_until_it_goes, stop),
        cmocka_unit_test_teardown(a_parent_label_that_a_manager_overrides_is_found, stop),
        cmocka_unit_test_teardown(a_start_runs_the_policy_or_else_the_last_good_one_or_else_the_shipped, stop),
        cmocka_unit_test_teardown(a_broken_edit_and_a_deletion_leave_the_policy_running, stop),
        cmocka_unit_test_teardown(only_a_policy_that_loads_is_kept_as_the_last_good, stop),
        cmocka_unit_test_teardown(an_edit_that_would_fail_is_refused_with_file_and_line, stop),
        cmocka_unit_test_teardown(an_unseen_namespace_is_not_taken_for_an_unlimited_one, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
