#include "sync/lease.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/json.h"
#include "tests/support/fake_api.h"

#define LEASES "/apis/coordination.k8s.io/v1/namespaces/ns/leases"
#define LEASE LEASES "/bursar"

static struct fake_api fake;
static struct lease *lease;

static int set_up(void **state) {
    (void)state;
    fake_api_init(&fake);
    lease = lease_new(&fake.api, &(struct lease_options){.namespace = "ns", .name = "bursar", .identity = "me"});
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    lease_free(lease);
    fake_api_free(&fake);
    return 0;
}

/* Sleeps as the loop would, until there is a request. */
static struct fake_call *await(void) {
    for (int64_t wake = lease_step(lease, fake.now); !fake_open_count(&fake); wake = lease_step(lease, fake.now)) {
        assert_true(wake > fake.now.ms && wake != NEVER);
        fake_advance(&fake, wake - fake.now.ms);
    }
    return fake.last;
}

static struct fake_call *expect(const char *method) {
    await();
    return fake_expect(&fake, method, str_eq(method, "POST") ? LEASES : LEASE);
}

static void reply(struct fake_call *call, const char *holder, int version) {
    fake_reply(
        call, 200,
        arena_printf(&fake.arena,
                     "{\"metadata\":{\"resourceVersion\":\"%d\",\"labels\":{\"a\":\"b\"}},\"spec\":{"
                     "\"holderIdentity\":\"%s\",\"leaseDurationSeconds\":15,\"leaseTransitions\":3,"
                     "\"acquireTime\":\"1999-01-01T00:00:00.000000Z\",\"renewTime\":\"1999-01-01T00:00:00.%06dZ\"}}",
                     version, holder, version));
}

static const cJSON *sent(const struct fake_call *call) {
    return json_parse(&fake.arena, call->request.body, call->request.length, NULL);
}

static void acquire(void) {
    fake_reply(expect("GET"), 404, "{}");
    struct fake_call *create = expect("POST");
    assert_string_equal(json_text(sent(create), "spec.holderIdentity"), "me");
    assert_int_equal(json_integer(sent(create), "spec.leaseDurationSeconds", 0), 15);
    assert_false(lease_held(lease, fake.now));
    reply(create, "me", 1);
    assert_true(lease_held(lease, fake.now));
}

static void the_holder_renews_every_2_s_without_reading(void **state) {
    (void)state;
    acquire();
    int64_t start = fake.now.ms;
    struct fake_call *renew = expect("PUT");
    assert_int_equal(fake.now.ms - start, 2000);
    assert_string_equal(json_text(sent(renew), "metadata.resourceVersion"), "1");
    assert_string_equal(json_text(sent(renew), "metadata.labels.a"), "b");
    assert_string_equal(json_text(sent(renew), "spec.acquireTime"), "1999-01-01T00:00:00.000000Z");
    assert_int_equal(json_integer(sent(renew), "spec.leaseTransitions", 0), 3);
}

static void it_steps_down_10_s_after_sending_the_last_good_write(void **state) {
    (void)state;
    acquire();
    struct fake_call *renew = expect("PUT");
    fake_advance(&fake, 4000);
    reply(renew, "me", 2);
    expect("PUT");
    assert_int_equal(lease_step(lease, fake.now), renew->sent_ms + 10000);
    fake_advance(&fake, 5999);
    assert_true(lease_held(lease, fake.now));
    fake_advance(&fake, 1);
    assert_false(lease_held(lease, fake.now));
}

static void a_lease_is_taken_15_s_after_its_last_change_whatever_its_dates(void **state) {
    (void)state;
    for (int version = 1; version < 30; version++)
        reply(expect("GET"), "other", version);
    int64_t changed = fake.now.ms;
    while (str_eq(await()->request.method, "GET"))
        reply(fake.last, "other", 29);
    assert_int_equal(fake.now.ms - changed, 15000);
    assert_string_equal(json_text(sent(expect("PUT")), "metadata.resourceVersion"), "29");
    assert_int_equal(json_integer(sent(fake.last), "spec.leaseTransitions", 0), 4);
}

static void a_released_lease_is_taken_at_once(void **state) {
    (void)state;
    reply(expect("GET"), "other", 1);
    reply(expect("GET"), "", 2);
    int64_t seen = fake.now.ms;
    assert_int_equal(expect("PUT")->sent_ms, seen);
}

static void deleting_the_lease_of_another_does_not_end_its_claim(void **state) {
    (void)state;
    reply(expect("GET"), "other", 1);
    int64_t missed = expect("GET")->sent_ms;
    while (str_eq(await()->request.method, "GET"))
        fake_reply(fake.last, 404, "{}");
    assert_int_equal(expect("POST")->sent_ms - missed, 15000);
}

static void a_failed_renewal_keeps_the_lease_and_a_new_holder_ends_it(void **state) {
    (void)state;
    acquire();
    fake_fail(expect("PUT"), "timeout");
    fake_reply(expect("GET"), 200, "not JSON");
    fake.refusals = 1;
    reply(expect("GET"), "me", 2);
    fake_reply(expect("PUT"), 409, "{}");
    assert_true(lease_held(lease, fake.now));
    reply(expect("GET"), "other", 3);
    assert_false(lease_held(lease, fake.now));
}

static void a_release_follows_the_claim_in_flight(void **state) {
    (void)state;
    acquire();
    struct fake_call *renew = expect("PUT");
    lease_release(lease);
    assert_false(lease_held(lease, fake.now));
    assert_ptr_equal(await(), renew);
    fake_fail(renew, "reset");
    reply(expect("GET"), "me", 2);
    assert_string_equal(json_text(sent(expect("PUT")), "spec.holderIdentity"), "");
    assert_false(lease_released(lease));
    reply(fake.last, "", 3);
    assert_int_equal(lease_step(lease, fake.now), NEVER);
    assert_true(lease_released(lease));
}

static void a_release_is_given_up_after_5_s(void **state) {
    (void)state;
    acquire();
    lease_release(lease);
    expect("PUT");
    assert_int_equal(lease_step(lease, fake.now), fake.now.ms + 5000);
    fake_advance(&fake, 5000);
    lease_step(lease, fake.now);
    assert_true(lease_released(lease));
    assert_int_equal(fake_open_count(&fake), 0);
}

static void a_follower_has_nothing_to_release(void **state) {
    (void)state;
    reply(expect("GET"), "other", 1);
    lease_release(lease);
    lease_step(lease, fake.now);
    assert_true(lease_released(lease));
    assert_int_equal(fake.sent, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_holder_renews_every_2_s_without_reading),
        TEST(it_steps_down_10_s_after_sending_the_last_good_write),
        TEST(a_lease_is_taken_15_s_after_its_last_change_whatever_its_dates),
        TEST(a_released_lease_is_taken_at_once),
        TEST(deleting_the_lease_of_another_does_not_end_its_claim),
        TEST(a_failed_renewal_keeps_the_lease_and_a_new_holder_ends_it),
        TEST(a_release_follows_the_claim_in_flight),
        TEST(a_release_is_given_up_after_5_s),
        TEST(a_follower_has_nothing_to_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
