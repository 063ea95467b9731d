#include "codec/class.h"
#include "tests/support/cluster.h"

#define H100 "nvidia.com/GH100_H100"
#define L40S "nvidia.com/NVIDIA_L40S-24C"

static struct class decoded(const cJSON *object) {
    struct class class;
    const char *flaw;
    assert_true(class_decode(object, test_arena(), &class, &flaw));
    expect_text("flaw", flaw, NULL);
    return class;
}

static void only_a_vgpu_class_has_a_max_count_by_default(void **state) {
    (void)state;
    static const struct {
        const char *spec;
        bool limited;
        int64_t count;
    } cases[] = {
        {"'mode':'vgpu'", true, 1},
        {"'mode':'vgpu','maxCount':2", true, 2},
        {"'mode':'passthrough'", false, 0},
        {"'mode':'passthrough','maxCount':4", true, 4},
        {"", false, 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct class class = decoded(a_class("c", H100, cases[i].spec));
        int64_t count = -1;
        expect_number(cases[i].spec, class_max_count(&class, &count), cases[i].limited);
        expect_number(cases[i].spec, count, cases[i].count);
    }
}

static void a_class_keeps_its_age_source_and_tolerations(void **state) {
    (void)state;
    struct class class = decoded(
        json_of("{'metadata':{'name':'h100','creationTimestamp':'1970-01-01T00:16:40Z'},'spec':{'mode':'passthrough',"
                "'tolerations':[{'key':'dedicated','operator':'Exists','effect':'NoSchedule'},"
                "{'key':'example.com/maintenance','operator':'Equal','value':'planned','effect':'NoExecute',"
                "'tolerationSeconds':300}],'source':{'devicePlugin':{'resourceName':'" H100 "'}}}}"));
    assert_string_equal(class.name, "h100");
    assert_int_equal(class.created_ms, 1000000);
    assert_false(class.vgpu);
    assert_int_equal(class.weight, 1000);
    assert_string_equal(class.resource, H100);
    assert_null(class.device_class);
    assert_int_equal(class.node_selector.count, 0);
    struct buf text = {0};
    for (size_t i = 0; i < class.tolerations.count; i++) {
        struct toleration t = class.tolerations.items[i];
        buf_printf(&text, "[%s %s %s:%s %d]", t.key, t.exists ? "Exists" : "Equal", t.value, t.effect,
                   t.has_seconds ? (int)t.seconds : -1);
    }
    assert_string_equal(text_taken(&text),
                        "[dedicated Exists :NoSchedule -1][example.com/maintenance Equal planned:NoExecute 300]");
}

static void an_unreadable_weight_is_as_high_as_can_be(void **state) {
    (void)state;
    struct class class;
    const char *flaw;
    assert_int_equal(decoded(a_class("c", H100, "'weight':0")).weight, 0);
    assert_true(class_decode(a_class("c", H100, "'weight':'-1'"), test_arena(), &class, &flaw));
    assert_int_equal(class.weight, INT64_MAX);
    expect_part("flaw", flaw, "spec.weight");
}

enum { MOST = 3 };

struct sketch {
    const char *name;
    int64_t created_ms;
    const char *resource, *selector, *device_class;
};

/* "[b>a]" says that b clashes with a. */
static const char *conflicts(const struct sketch *sketches, bool reversed) {
    struct class all[MOST], *items[MOST];
    size_t count = 0;
    for (size_t i = 0; i < MOST; i++) {
        struct sketch s = sketches[reversed ? MOST - 1 - i : i];
        all[i] = (struct class){.name = s.name,
                                .created_ms = s.created_ms,
                                .resource = s.resource,
                                .device_class = s.device_class,
                                .node_selector = decode_labels(json_of("{%s}", str_or(s.selector, "")), test_arena())};
        if (s.name)
            items[count++] = &all[i];
    }
    classes_resolve((struct classes){items, count});
    struct buf text = {0};
    for (size_t i = 0; i < count; i++)
        if (items[i]->conflict)
            buf_printf(&text, "[%s>%s]", items[i]->name, items[i]->conflict->name);
    return text_taken(&text);
}

#define PLUGIN(name, created_ms, resource, selector) \
    { name, created_ms, resource, selector, NULL }

static void the_later_of_two_overlapping_classes_is_in_conflict(void **state) {
    (void)state;
    static const struct {
        const char *name;
        struct sketch classes[MOST];
        const char *want;
    } cases[] = {
        {"two resources", {PLUGIN("h100", 0, H100, ""), PLUGIN("l40s-24c", 0, L40S, "")}, ""},
        {"one resource",
         {PLUGIN("h100", 1000, H100, ""), PLUGIN("h100-alt", 2000, H100, ""), PLUGIN("l40s-24c", 2000, L40S, "")},
         "[h100-alt>h100]"},
        {"age outranks name", {PLUGIN("a", 2000, H100, ""), PLUGIN("z", 1000, H100, "")}, "[a>z]"},
        {"equal ages", {PLUGIN("b", 1000, H100, ""), PLUGIN("a", 1000, H100, "")}, "[b>a]"},
        {"both name the earliest",
         {PLUGIN("c", 2000, H100, ""), PLUGIN("a", 1000, H100, ""), PLUGIN("b", 2000, H100, "")},
         "[b>a][c>a]"},
        {"no source", {{.name = "a"}, {.name = "b"}}, ""},
        {"disjoint selectors", {PLUGIN("a", 1, H100, "'pool':'a'"), PLUGIN("b", 2, H100, "'zone':'x','pool':'b'")}, ""},
        {"unrelated selectors", {PLUGIN("a", 1, H100, "'pool':'a'"), PLUGIN("b", 2, H100, "'zone':'b'")}, "[b>a]"},
        {"one in conflict still counts",
         {PLUGIN("a", 1, H100, "'pool':'a'"), PLUGIN("b", 2, H100, ""), PLUGIN("c", 3, H100, "'pool':'c'")},
         "[b>a][c>b]"},
        {"DRA ignores selectors",
         {{"a", 1, NULL, "'pool':'a'", "gpu"}, {"b", 2, NULL, "'pool':'b'", "gpu"}, {"c", 3, NULL, "", "mig"}},
         "[b>a]"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        expect_text(cases[i].name, conflicts(cases[i].classes, false), cases[i].want);
        expect_text(cases[i].name, conflicts(cases[i].classes, true), cases[i].want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(only_a_vgpu_class_has_a_max_count_by_default),
        CLUSTER_TEST(a_class_keeps_its_age_source_and_tolerations),
        CLUSTER_TEST(an_unreadable_weight_is_as_high_as_can_be),
        CLUSTER_TEST(the_later_of_two_overlapping_classes_is_in_conflict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
