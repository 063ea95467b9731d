/* A tenant that others name keeps its place when it is deleted, and the leader stores that place beforehand. */
#include "policy/gaps.h"
#include "tests/support/capped.h"

#define UNDER(parent) "'bursar.dev/parent':'" parent "'"
#define REFUSED_BY_UNI "of tenant uni is 2"

static struct offline *cluster;
static int64_t clock_ms;

static void start(const char *budgets) {
    cluster = a_cluster(NULL, budgets ? "budgets.lua" : NULL, budgets);
    cluster_put(cluster, a_class("h100", GPU, ""));
    cluster_put(cluster, a_budget("uni", "'limits':{'h100':2}"));
}

static const struct verdict *ask(const char *namespace) {
    return cluster_review(cluster, (struct submission){a_pod(namespace, "p", 4, ""), .dry_run = true});
}

static void put(const cJSON *object) {
    cluster_put(cluster, object);
    assert_true(offline_settle(cluster, NULL));
}

static void drop(const cJSON *object) {
    cluster_remove(cluster, object);
    assert_true(offline_settle(cluster, NULL));
}

static const cJSON *parents(const char *data) {
    return json_of("{'kind':'ConfigMap','metadata':{'name':'" PARENTS_CONFIGMAP "','resourceVersion':'7'},'data':%s}",
                   data);
}

static void store(const char *data) {
    assert_true(offline_adopt_map(cluster, parents(data), NULL));
}

/* The method and the data of what the leader would write a second later, or NULL. */
static const char *wanted_write(void) {
    struct write write = {0};
    int64_t wake = NEVER;
    assert_true(offline_settle(cluster, NULL));
    clock_ms += SECOND_MS;
    bool wanted =
        gaps_next_write(engine_policies(offline_engine(cluster)), &write, &wake, (struct instant){clock_ms, START_MS});
    buf_free(&write.path);
    const char *body = text_taken(&write.body);
    return wanted ? text_of("%s %s", write.method, json_shown(json_get(json_of("%s", body), "data"))) : NULL;
}

static void a_deleted_tenant_keeps_its_place_however_it_was_named(void **state) {
    (void)state;
    for (int labelled = 0; labelled < 4; labelled++) {
        start(NULL);
        const cJSON *dept = labelled & 1 ? a_namespace("dept", UNDER("uni")) : a_budget("dept", "'parent':'uni'");
        put(a_namespace("lab", labelled & 2 ? UNDER("dept") : ""));
        put(a_budget("lab", labelled & 2 ? "" : "'parent':'dept'"));
        put(dept);
        drop(dept);
        expect_refused(ask("lab"), REFUSED_BY_UNI);
        expect_text("the finding", cluster_condition(cluster, "GPUBudget", "lab", "Misconfigured"),
                    "True ParentNotFound: parent dept limits nothing: no namespace or GPUBudget has that name; the "
                    "tenant still counts under uni");
    }
}

static void so_do_several_in_a_row_under_a_policy_that_places_unknown_names(void **state) {
    (void)state;
    start("local default = require('default.budgets')\n"
          "return {parent = function(t) return default.parent(t) or not t.budget and 'rest' or nil end}");
    put(a_budget("rest", ""));
    put(a_budget("faculty", "'parent':'uni'"));
    put(a_budget("dept", "'parent':'faculty'"));
    put(a_namespace("lab", UNDER("dept")));
    drop(a_budget("dept", ""));
    drop(a_budget("faculty", ""));
    expect_refused(ask("lab"), REFUSED_BY_UNI);
}

static void a_namespace_that_outlives_its_budget_stays_while_it_has_children(void **state) {
    (void)state;
    start(NULL);
    put(a_namespace("dept", ""));
    put(a_budget("dept", "'parent':'uni'"));
    put(a_namespace("lab", UNDER("dept")));
    drop(a_budget("dept", ""));
    expect_refused(ask("lab"), REFUSED_BY_UNI);
    expect_part("the finding", cluster_condition(cluster, "GPUBudget", "dept", "Misconfigured"),
                "since its GPUBudget was deleted; it still counts under uni");
    put(a_namespace("lab", ""));
    expect_admitted(ask("dept"));
}

static void an_edit_takes_a_tenant_out_of_its_place(void **state) {
    (void)state;
    start(NULL);
    put(a_namespace("lab", UNDER("dept")));
    put(a_budget("dept", "'parent':'uni'"));
    store("{'dept':'uni GPUBudget'}");
    drop(a_budget("dept", ""));
    put(a_budget("dept", ""));
    expect_admitted(ask("lab"));
    drop(a_budget("dept", ""));
    expect_admitted(ask("lab"));
}

static void a_start_finds_the_place_in_the_configmap(void **state) {
    (void)state;
    for (int has_namespace = 0; has_namespace < 2; has_namespace++) {
        start(NULL);
        store("{'dept':'uni GPUBudget Namespace'}");
        if (has_namespace)
            put(a_namespace("dept", ""));
        put(a_namespace("lab", UNDER("dept")));
        expect_refused(ask("lab"), REFUSED_BY_UNI);
        expect_text("nothing new", wanted_write(), NULL);
        store("{}");
        expect_admitted(ask("lab"));
    }
}

static void only_changes_are_written_and_what_nothing_names_is_forgotten(void **state) {
    (void)state;
    start(NULL);
    put(a_budget("dept", "'parent':'uni'"));
    expect_text("a leaf", wanted_write(), NULL);
    put(a_namespace("lab", UNDER("dept")));
    expect_text("a child", wanted_write(), "POST {'dept':'uni GPUBudget'}");
    expect_text("until it shows", wanted_write(), "POST {'dept':'uni GPUBudget'}");
    store("{'dept':'uni GPUBudget'}");
    expect_text("stored", wanted_write(), NULL);
    drop(a_budget("dept", ""));
    expect_text("the gap", wanted_write(), NULL);
    engine_remove(offline_engine(cluster), KIND_CONFIGMAP, parents("{}"), (struct instant){1, START_MS});
    expect_text("the ConfigMap deleted", wanted_write(), "POST {'dept':'uni GPUBudget'}");
    store("{'dept':'uni GPUBudget','junk':'!'}");
    expect_text("an entry that is none", wanted_write(), "PUT {'dept':'uni GPUBudget'}");
    drop(a_namespace("lab", ""));
    expect_text("unnamed", wanted_write(), "PUT {}");
}

static void gaps_that_name_only_each_other_are_forgotten(void **state) {
    (void)state;
    start(NULL);
    store("{'a':'b Namespace','b':'a Namespace'}");
    put(a_namespace("lab", UNDER("a")));
    expect_text("named", wanted_write(), NULL);
    drop(a_namespace("lab", ""));
    expect_text("unnamed", wanted_write(), "PUT {}");
}

static void a_full_configmap_has_the_gaps(void **state) {
    (void)state;
    start(NULL);
    const char *stem = text_of("%s.%s.%s.%s", filled('a', 60), filled('b', 60), filled('c', 60), filled('d', 60));
    for (int i = 0; i < 2100; i++) {
        cluster_put(cluster, a_budget(text_of("%s%d", stem, i), text_of("'parent':'%s'", stem)));
        cluster_put(cluster, a_budget(text_of("leaf%d", i), text_of("'parent':'%s%d'", stem, i)));
    }
    put(a_budget("dept", "'parent':'uni'"));
    put(a_namespace("lab", UNDER("dept")));
    drop(a_budget("dept", ""));
    const char *write = wanted_write();
    assert_in_range(strlen(write), 990000, 1 << 20);
    assert_non_null(strstr(write, "'dept':'uni GPUBudget'"));
    store(write + strlen("POST "));
    assert_null(wanted_write());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_deleted_tenant_keeps_its_place_however_it_was_named),
        CLUSTER_TEST(so_do_several_in_a_row_under_a_policy_that_places_unknown_names),
        CLUSTER_TEST(a_namespace_that_outlives_its_budget_stays_while_it_has_children),
        CLUSTER_TEST(an_edit_takes_a_tenant_out_of_its_place),
        CLUSTER_TEST(a_start_finds_the_place_in_the_configmap),
        CLUSTER_TEST(only_changes_are_written_and_what_nothing_names_is_forgotten),
        CLUSTER_TEST(gaps_that_name_only_each_other_are_forgotten),
        CLUSTER_TEST(a_full_configmap_has_the_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
