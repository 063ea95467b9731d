#include "codec/budget.h"
#include "tests/support/cluster.h"

static const char *shown(struct limits limits) {
    struct buf text = {0};
    for (size_t i = 0; i < limits.count; i++)
        buf_printf(&text, "[%s=%s]", limits.items[i].key, quantity_format(limits.items[i].milli).text);
    return text_taken(&text);
}

static struct budget decoded(const char *spec) {
    struct budget budget;
    assert_true(budget_decode(a_budget("vision", spec), test_arena(), &budget));
    return budget;
}

static void a_budget_takes_numbers_and_strings_and_rounds_down(void **state) {
    (void)state;
    struct budget budget =
        decoded("'parent':'research','enforcement':'Warn','limits':{'total':0.29,'h100':'1.9999','a100':0}");
    expect_text("parent", budget.parent, "research");
    assert_int_equal(budget.enforcement, ENFORCE_WARN);
    assert_string_equal(shown(budget.limits), "[a100=0][h100=1.999][total=0.29]");
    assert_null(budget.flaw);
    assert_int_equal(decoded("").enforcement, ENFORCE_DENY);
}

static void a_flaw_names_its_field(void **state) {
    (void)state;
    static const struct {
        const char *spec, *flaw;
    } cases[] = {
        {"'enforcement':'deny'", "spec.enforcement"},          {"'parent':'Not A Name'", "spec.parent"},
        {"'limits':{'h100':-1}", "spec.limits: h100"},         {"'limits':{'h100':null}", "spec.limits: h100"},
        {"'limits':{'H100':1}", "spec.limits: malformed key"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_part(cases[i].spec, decoded(cases[i].spec).flaw, cases[i].flaw);
}

static void a_budget_has_at_most_256_keys(void **state) {
    (void)state;
    const char *limits = "'total':1";
    for (int i = 1; i < 256; i++)
        limits = text_of("%s,'c%d':1", limits, i);
    assert_null(decoded(text_of("'limits':{%s}", limits)).flaw);
    expect_part("257", decoded(text_of("'limits':{%s,'more':1}", limits)).flaw, "more than 256");
}

static void a_release_stands_for_the_tenant_that_cozystack_names(void **state) {
    (void)state;
    static const struct {
        const char *namespace, *name, *tenant;
    } cases[] = {
        {"tenant-foo", "tenant-bar", "tenant-foo-bar"},
        {"tenant-foo-bar", "tenant-baz", "tenant-foo-bar-baz"},
        {"tenant-root", "tenant-acme", "tenant-acme"},
        {"tenant-root", "tenant-root", "tenant-root"},
        {"tenant-foo", "tenant-root", "tenant-foo-root"},
        {"tenant-foo", "postgres", NULL},
        {"default", "tenant-foo", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_text(cases[i].name, release_tenant(cases[i].namespace, cases[i].name, test_arena()), cases[i].tenant);
}

static void only_gpu_keys_of_a_release_count_or_can_be_malformed(void **state) {
    (void)state;
    static const struct {
        const char *quotas, *limits, *flaw, *ignored;
    } cases[] = {
        {"'cpu':'lots','count/pods':9,'h100':1,'total':1,'fast.storageclass.storage.k8s.io/requests.storage':'1Ti'", "",
         NULL, NULL},
        {"'gpu.cozystack.io/h100':2,'requests." GPU "':'4'", "[gpu.cozystack.io/h100=2][requests." GPU "=4]", NULL,
         NULL},
        {"'gpuclass.cozystack.io/devices':'500m'", "[gpuclass.cozystack.io/devices=0.5]", NULL, NULL},
        {"'gpu.cozystack.io/H100':1", "", "H100", NULL},
        {"'requests.gpu.cozystack.io/h100':1", "", "malformed key", NULL},
        {"'gpu.cozystack.io/h100':-1", "", "negative", NULL},
        {"'hard':{'gpu.cozystack.io/h100':1}", "", "hard", NULL},
        {"'cpu':'4 gpu.cozystack.io/h100: 1'", "", "cpu", NULL},
        {"'" GPU "':'lots'", "", NULL, "lots"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct release release;
        assert_true(release_decode(a_release("tenant-a", "tenant-b", cases[i].quotas),
                                   settings_default().resource_prefixes, test_arena(), &release));
        expect_text(cases[i].quotas, shown(release.limits), cases[i].limits);
        expect_part(cases[i].quotas, release.flaw, cases[i].flaw);
        expect_part(cases[i].quotas, release.ignored, cases[i].ignored);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_budget_takes_numbers_and_strings_and_rounds_down),
        CLUSTER_TEST(a_flaw_names_its_field),
        CLUSTER_TEST(a_budget_has_at_most_256_keys),
        CLUSTER_TEST(a_release_stands_for_the_tenant_that_cozystack_names),
        CLUSTER_TEST(only_gpu_keys_of_a_release_count_or_can_be_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
