#include "model/key.h"
#include "tests/support/cluster.h"

static void every_spelling_has_its_shortest_name(void **state) {
    (void)state;
    static const struct {
        const char *spelling;
        enum key_type type;
        const char *name;
    } cases[] = {
        {"h100", KEY_CLASS, "h100"},
        {"gpu.cozystack.io/h100", KEY_CLASS, "h100"},
        {"h100.gpuclass.cozystack.io/devices", KEY_CLASS, "h100"},
        {"devices", KEY_CLASS, "devices"},
        {"total", KEY_TOTAL, "total"},
        {"gpu.cozystack.io/total", KEY_TOTAL, "total"},
        {"gpuclass.cozystack.io/devices", KEY_TOTAL, "total"},
        {GPU, KEY_RESOURCE, GPU},
        {"requests." GPU, KEY_RESOURCE, GPU},
        {"limits." GPU, KEY_RESOURCE, GPU},
        {"nvidia.com/mig-1g.10gb", KEY_RESOURCE, "nvidia.com/mig-1g.10gb"},
        {"nvidia.com/GH100_H100", KEY_RESOURCE, "nvidia.com/GH100_H100"},
        {"gpu.nvidia.com.deviceclass.resource.k8s.io/devices", KEY_DEVICE_CLASS,
         "gpu.nvidia.com.deviceclass.resource.k8s.io/devices"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct key key;
        expect_number(cases[i].spelling, key_parse(cases[i].spelling, &key, NULL), true);
        expect_number(cases[i].spelling, key.type, cases[i].type);
        expect_text(cases[i].spelling, key.name, cases[i].name);
    }
}

static void a_malformed_key_is_named_in_the_error(void **state) {
    (void)state;
    static const char *const keys[] = {"",
                                       "/",
                                       "H100",
                                       "-h100",
                                       "h100 ",
                                       "requests.h100",
                                       "nvidia.com/",
                                       "/gpu",
                                       "nvidia.com/a/b",
                                       "NVIDIA.com/gpu",
                                       "nvidia..com/gpu",
                                       "requests./gpu",
                                       "requests.limits.nvidia.com/gpu",
                                       "gpu.cozystack.io/",
                                       "gpu.cozystack.io/H100",
                                       "gpu.cozystack.io/a.b",
                                       "requests.gpu.cozystack.io/h100",
                                       "gpuclass.cozystack.io/h100",
                                       "h100.gpuclass.cozystack.io/device",
                                       ".gpuclass.cozystack.io/devices",
                                       "total.gpuclass.cozystack.io/devices",
                                       "a.b.gpuclass.cozystack.io/devices",
                                       ".deviceclass.resource.k8s.io/devices"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        struct key key;
        struct error err;
        expect_number(keys[i], key_parse(keys[i], &key, &err), false);
        expect_part(keys[i], err.text, text_of("malformed key \"%s\"", keys[i]));
    }
}

static void names_end_at_their_length_limits(void **state) {
    (void)state;
    struct key key;
    assert_true(key_parse(text_of("%063d", 0), &key, NULL));
    assert_false(key_parse(text_of("%064d", 0), &key, NULL));
    const char *longest = text_of("%063d.%063d.%063d.%061d/%063d", 0, 0, 0, 0, 0);
    assert_true(key_parse(text_of("requests.%s", longest), &key, NULL));
    assert_string_equal(key.name, longest);
    assert_false(key_parse(text_of("%s0", longest), &key, NULL));
    assert_false(key_parse(text_of("%05000d.gpuclass.cozystack.io/devices", 0), &key, NULL));
}

static void the_default_prefixes_guard_accelerators_only(void **state) {
    (void)state;
    static const struct {
        const char *name;
        bool device, guarded;
    } cases[] = {
        {GPU, true, true},
        {"amd.com/gpu", true, true},
        {"aws.amazon.com/neuroncore", true, true},
        {"google.com/tpu", true, true},
        {"example.com/fpga", true, false},
        {"devices.kubevirt.io/kvm", false, false},
        {"hugepages-2Mi", false, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        expect_number(cases[i].name, resource_is_device(cases[i].name), cases[i].device);
        expect_number(cases[i].name, resource_is_guarded(cases[i].name, settings_default().resource_prefixes),
                      cases[i].guarded);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(every_spelling_has_its_shortest_name),
        CLUSTER_TEST(a_malformed_key_is_named_in_the_error),
        CLUSTER_TEST(names_end_at_their_length_limits),
        CLUSTER_TEST(the_default_prefixes_guard_accelerators_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
