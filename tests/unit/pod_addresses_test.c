#include "sync/pod_addresses.h"

#include <setjmp.h>

#include <cmocka.h>

#include "base/json.h"

#define RUNNING "\"phase\":\"Running\""

static struct pod_addresses *addresses;
static struct arena arena;

static int set_up(void **state) {
    (void)state;
    addresses = pod_addresses_new("gpus");
    return !addresses;
}

static int tear_down(void **state) {
    (void)state;
    pod_addresses_free(addresses);
    arena_free(&arena);
    return 0;
}

static const cJSON *parse(const char *text) {
    const cJSON *tree = json_parse(&arena, text, strlen(text), NULL);
    assert_non_null(tree);
    return tree;
}

static const char *at(const char *address) {
    return arena_printf(&arena, RUNNING ",\"podIPs\":[{\"ip\":\"%s\"}]", address);
}

static const cJSON *pod(const char *uid, const char *namespace, const char *node, const char *status) {
    return parse(arena_printf(
        &arena, "{\"metadata\":{\"uid\":\"%s\",\"namespace\":\"%s\"},\"spec\":{\"nodeName\":\"%s\"},\"status\":{%s}}",
        uid, namespace, node, status));
}

static void put(const cJSON *object) {
    assert_true(pod_addresses_put(addresses, KIND_POD, object, false));
}

static void put_node(const char *name, const char *cidr, const char *network) {
    const char *text = arena_printf(&arena,
                                    "{\"metadata\":{\"name\":\"%s\"},\"spec\":{\"podCIDRs\":[\"%s\"]},\"status\":"
                                    "{\"conditions\":[{\"type\":\"NetworkUnavailable\",\"reason\":\"%s\"}]}}",
                                    name, cidr, network);
    assert_true(pod_addresses_put(addresses, KIND_NODE, parse(text), false));
}

static void put_annotated_node(const char *name, const char *cidr, const char *key, const char *value) {
    const char *text = arena_printf(
        &arena, "{\"metadata\":{\"name\":\"%s\",\"annotations\":{\"%s\":\"%s\"}},\"spec\":{\"podCIDRs\":[\"%s\"]}}",
        name, key, value, cidr);
    assert_true(pod_addresses_put(addresses, KIND_NODE, parse(text), false));
}

static uint32_t tenant(const char *text) {
    struct address address;
    assert_true(address_parse(text, &address));
    return pod_addresses_tenant(addresses, address);
}

static void an_address_is_a_tenants_for_as_long_as_its_pod_has_it(void **state) {
    (void)state;
    assert_false(tenant("10.0.0.5"));
    put(pod("a", "vision", "n", RUNNING ",\"podIPs\":[{\"ip\":\"10.0.0.5\"},{\"ip\":\"fd00::5\"}]"));
    put(pod("b", "vision", "n", at("10.0.0.6")));
    put(pod("c", "speech", "n", at("10.0.0.7")));
    assert_true(tenant("10.0.0.5") && tenant("10.0.0.7"));
    assert_int_equal(tenant("10.0.0.5"), tenant("::ffff:10.0.0.6"));
    assert_int_equal(tenant("10.0.0.5"), tenant("fd00::5"));
    assert_int_not_equal(tenant("10.0.0.5"), tenant("10.0.0.7"));

    put(pod("a", "vision", "n", at("10.0.0.8")));
    assert_false(tenant("10.0.0.5") || tenant("fd00::5"));
    assert_true(tenant("10.0.0.8"));
    put(pod("a", "vision", "n", "\"phase\":\"Failed\",\"podIPs\":[{\"ip\":\"10.0.0.8\"}]"));
    assert_true(pod_addresses_put(addresses, KIND_POD, pod("b", "vision", "n", ""), true));
    assert_false(tenant("10.0.0.8") || tenant("10.0.0.6"));
    assert_true(tenant("10.0.0.7"));
}

static void a_trusted_pod_wins_an_address_that_two_pods_show(void **state) {
    (void)state;
    static const char *const namespaces[] = {"kube-system", "gpus"};
    put(pod("a", "vision", "n", at("10.0.0.5")));
    for (size_t i = 0; i < ARRAY_LEN(namespaces); i++) {
        assert_true(tenant("10.0.0.5"));
        put(pod("b", namespaces[i], "n", at("10.0.0.5")));
        assert_false(tenant("10.0.0.5"));
        assert_true(pod_addresses_put(addresses, KIND_POD, pod("b", namespaces[i], "n", ""), true));
    }
}

static void a_list_takes_effect_when_it_ends(void **state) {
    (void)state;
    put(pod("gone", "vision", "n", at("10.0.1.5")));
    pod_addresses_list_begin(addresses, KIND_POD);
    put(pod("of a list that failed", "vision", "n", at("10.0.1.6")));
    pod_addresses_list_begin(addresses, KIND_POD);
    for (int i = 0; i < 200; i++)
        put(pod(arena_printf(&arena, "%d", i), "vision", "n", at(arena_printf(&arena, "10.0.0.%d", i))));
    assert_true(tenant("10.0.1.5") && !tenant("10.0.0.5"));
    pod_addresses_list_end(addresses, KIND_POD);
    assert_false(tenant("10.0.1.5") || tenant("10.0.1.6"));
    for (int i = 0; i < 200; i += 2)
        put(pod(arena_printf(&arena, "%d", i), "vision", "n", RUNNING));
    for (int i = 0; i < 200; i++)
        assert_int_equal(tenant(arena_printf(&arena, "10.0.0.%d", i)) != 0, i % 2);
}

static void an_unreported_address_in_a_pod_cidr_is_a_tenants(void **state) {
    (void)state;
    put_node("n", "10.0.0.128/25", "FlannelIsUp");
    put_node("m", "10.0.1.0/25", "FlannelIsUp");
    put(pod("dns", "kube-system", "m", at("10.0.1.2")));
    assert_true(tenant("10.0.0.130") && tenant("10.0.0.255"));
    assert_false(tenant("10.0.0.127") || tenant("10.0.0.128") || tenant("10.0.0.129") || tenant("10.0.1.2"));

    put(pod("agent", "kube-system", "n", "\"phase\":\"Pending\""));
    assert_true(!tenant("10.0.0.130") && tenant("10.0.1.3"));
    put(pod("agent", "kube-system", "n", at("10.0.0.131")));
    assert_true(tenant("10.0.0.130") && !tenant("10.0.0.131"));
}

static void a_pod_cidr_says_nothing_where_a_node_may_have_any_address_in_it(void **state) {
    (void)state;
    put_node("n", "10.0.0.0/24", "CiliumIsUp");
    put_node("m", "10.0.1.0/24", "CalicoIsUp");
    put(pod("a", "vision", "n", at("10.0.0.5")));
    assert_false(tenant("10.0.0.77"));

    put_node("n", "10.0.0.0/24", "CalicoIsUp");
    assert_true(tenant("10.0.0.77"));
    put(pod("b", "vision", "m", at("10.0.0.65")));
    assert_false(tenant("10.0.0.78"));
}

static void the_management_port_of_ovn_kubernetes_is_no_tenants(void **state) {
    (void)state;
    put_annotated_node("n", "10.0.0.0/24", "k8s.ovn.org/node-subnets", "{}");
    put(pod("a", "vision", "n", at("10.0.0.3")));
    assert_false(tenant("10.0.0.2"));
    assert_true(tenant("10.0.0.3"));
}

static void a_tunnel_of_calico_is_no_tenants(void **state) {
    (void)state;
    static const char *const keys[] = {"projectcalico.org/IPv4IPIPTunnelAddr", "projectcalico.org/IPv4VXLANTunnelAddr",
                                       "projectcalico.org/IPv4WireguardInterfaceAddr"};
    put(pod("a", "vision", "n", at("10.0.0.65")));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        put_annotated_node("n", "10.0.0.0/24", keys[i], "10.0.0.64");
        assert_false(tenant("10.0.0.64"));
        put_annotated_node("n", "10.0.0.0/24", keys[i], "10.0.0.1"); /* Calico follows the podCIDRs here. */
        assert_true(tenant("10.0.0.64") && !tenant("10.0.0.1"));
    }
}

static void a_cidr_is_an_address_and_a_length_that_fits_it(void **state) {
    (void)state;
    static const char *const bad[] = {"",         "10.0.0.0", "10.0.0.0/", "10.0.0.0/33",
                                      "10.0.0/8", "::/129",   "::/-1",     "::/8x"};
    struct cidr cidr;
    struct address address;
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        if (cidr_parse(bad[i], &cidr))
            fail_msg("took \"%s\"", bad[i]);
    assert_true(cidr_parse("0.0.0.0/0", &cidr) && address_parse("255.1.2.3", &address) && cidr_has(cidr, address));
    assert_string_equal(address_format(address).text, "255.1.2.3");
    assert_true(address_parse("fd00::1", &address) && !cidr_has(cidr, address));
    assert_true(cidr_parse("fd00::1/128", &cidr) && cidr_has(cidr, address));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_address_is_a_tenants_for_as_long_as_its_pod_has_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_trusted_pod_wins_an_address_that_two_pods_show, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_list_takes_effect_when_it_ends, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_unreported_address_in_a_pod_cidr_is_a_tenants, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_pod_cidr_says_nothing_where_a_node_may_have_any_address_in_it, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_management_port_of_ovn_kubernetes_is_no_tenants, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_tunnel_of_calico_is_no_tenants, set_up, tear_down),
        cmocka_unit_test(a_cidr_is_an_address_and_a_length_that_fits_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
