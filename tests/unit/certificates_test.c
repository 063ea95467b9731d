/* Replicas run against a store of three objects, with a clock that the test moves, watches that it can hold back, and
 * an API server that is slow to notice a caBundle. After every tick, each replica that has been trusted must still be.
 */
#include "daemon/certificates.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/json.h"
#include "net/base64.h"
#include "net/x509.h"
#include "tests/support/fake_api.h"

enum { SECRET, VALIDATING, MUTATING, KINDS };
enum { REPLICAS = 2, TICK_MS = 100, NOTICE_MS = 800 };

static struct world {
    struct arena arena;
    struct instant now;
    int revision, writes;
    bool forbidden; /* Every write is refused. */
    struct object {
        cJSON *json; /* NULL if absent. */
        int revision;
    } objects[KINDS];
    const char *noticed_bundle;
    struct replica {
        struct fake_api fake;
        struct certificates *certificates;
        int64_t wake_at;
        int seen[KINDS];
        bool secret_watch_stalls, was_trusted;
        const char *certificate, *key, *checked_certificate, *checked_bundle;
        int switches;
    } replicas[REPLICAS];
} world;

static cJSON *at(int kind, const char *path) {
    return (cJSON *)json_at(world.objects[kind].json, path);
}

static void set(cJSON *object, const char *key, const char *text) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    assert_non_null(cJSON_AddStringToObject(object, key, text));
}

static void touch(int kind) {
    world.objects[kind].revision = ++world.revision;
    if (world.objects[kind].json)
        set(at(kind, "metadata"), "resourceVersion", arena_printf(&world.arena, "%d", world.revision));
}

static void store(int kind, const char *text) {
    cJSON_Delete(world.objects[kind].json);
    world.objects[kind].json = text ? cJSON_Parse(text) : NULL;
    touch(kind);
}

static void install(int kind) {
    store(kind, "{\"metadata\":{\"name\":\"bursar\"},\"webhooks\":[{\"clientConfig\":{}},{\"clientConfig\":{}}]}");
}

static const char *bundle_of(int kind, int entry) {
    return base64_text(&world.arena,
                       json_text(cJSON_GetArrayItem(at(kind, "webhooks"), entry), "clientConfig.caBundle"));
}

static const char *secret_data(const char *key) {
    return base64_text(&world.arena, cJSON_GetStringValue(json_get(at(SECRET, "data"), key)));
}

static void set_secret_data(const char *key, const char *text) {
    struct buf encoded = {0};
    base64_encode(&encoded, text, strlen(text));
    set(at(SECRET, "data"), key, buf_text(&encoded));
    buf_free(&encoded);
    touch(SECRET);
}

static const char *printed(int kind) {
    struct buf out = {0};
    if (world.objects[kind].json)
        json_put_tree(&out, world.objects[kind].json);
    const char *text = arena_strdup(&world.arena, buf_text(&out));
    buf_free(&out);
    return text;
}

static int apply_write(int kind, const struct api_request *request) {
    const cJSON *body = json_parse(&world.arena, request->body, request->length, NULL), *operation;
    const char *precondition =
        kind == SECRET ? json_text(body, "metadata.resourceVersion") : json_text(body->child, "value");
    world.writes++;
    if (world.forbidden)
        return 403;
    if (!str_eq(precondition, cJSON_GetStringValue(at(kind, "metadata.resourceVersion"))))
        return 409;
    if (kind == SECRET) {
        store(kind, request->body);
        return 200;
    }
    for (operation = body->child->next; operation; operation = operation->next) {
        int entry = (int)strtol(json_text(operation, "path") + strlen("/webhooks/"), NULL, 10);
        set(cJSON_GetArrayItem(at(kind, "webhooks"), entry)->child, "caBundle", json_text(operation, "value"));
    }
    touch(kind);
    return 200;
}

/* Whether the replica was told anything. */
static bool answer(struct replica *replica, struct fake_call *call) {
    const char *path = call->request.path;
    int kind = strstr(path, "/secrets") ? SECRET : VALIDATING + (strstr(path, "/mutating") != NULL);
    struct object *object = &world.objects[kind];
    if (!str_eq(call->request.method, "GET")) {
        fake_reply(call, apply_write(kind, &call->request), "{}");
    } else if (!strstr(path, "watch=")) {
        if (strstr(path, "limit=500"))
            replica->seen[kind] = object->revision;
        fake_reply(call, 200,
                   arena_printf(&world.arena, "{\"metadata\":{\"resourceVersion\":\"%d\"},\"items\":[%s]}",
                                world.revision, printed(kind)));
    } else if (!call->streaming) {
        fake_stream(call, "");
    } else if (replica->seen[kind] != object->revision && !(kind == SECRET && replica->secret_watch_stalls)) {
        replica->seen[kind] = object->revision;
        const char *gone = arena_printf(&world.arena, "{\"metadata\":{\"resourceVersion\":\"%d\"}}", object->revision);
        fake_stream(call, arena_printf(&world.arena, "{\"type\":\"%s\",\"object\":%s}\n",
                                       object->json ? "MODIFIED" : "DELETED", object->json ? printed(kind) : gone));
    } else {
        return false;
    }
    return true;
}

static void check_still_trusted(struct replica *replica) {
    if (!replica->certificate || !world.noticed_bundle ||
        (replica->certificate == replica->checked_certificate && world.noticed_bundle == replica->checked_bundle))
        return;
    replica->checked_certificate = replica->certificate;
    replica->checked_bundle = world.noticed_bundle;
    bool trusted = x509_find_issuer(&world.arena, replica->certificate, world.noticed_bundle, NULL);
    assert_true(trusted || !replica->was_trusted);
    replica->was_trusted = trusted;
}

/* A replica is stepped only when the loop would turn, so a forgotten wake-up shows. */
static void tick(void) {
    world.now.ms += TICK_MS;
    world.now.unix_ms += TICK_MS;
    if (world.now.ms % NOTICE_MS < TICK_MS && !str_eq(world.noticed_bundle, bundle_of(VALIDATING, 1)))
        world.noticed_bundle = bundle_of(VALIDATING, 1);
    for (struct replica *replica = world.replicas; replica < world.replicas + REPLICAS; replica++) {
        if (!replica->certificates)
            continue;
        replica->fake.now = world.now;
        bool woken = world.now.ms >= replica->wake_at;
        for (struct fake_call *call = replica->fake.calls; call; call = call->next)
            woken |= call->state == FAKE_OPEN && answer(replica, call);
        if (woken)
            replica->wake_at = certificates_step(replica->certificates, world.now);
        assert_true(replica->wake_at > world.now.ms);
        check_still_trusted(replica);
    }
}

static void run(int seconds) {
    for (int i = 0; i < seconds * SECOND_MS / TICK_MS; i++)
        tick();
}

static bool serve(void *context, const char *certificate, const char *key, struct error *err) {
    (void)err;
    struct replica *replica = context;
    replica->certificate = arena_strdup(&world.arena, certificate);
    replica->key = arena_strdup(&world.arena, key);
    replica->switches++;
    return true;
}

static struct replica *start(int index, struct certificates_options options) {
    struct replica *replica = &world.replicas[index];
    options.namespace = "ns";
    options.service = str_or(options.service, "bursar");
    options.configuration = "bursar";
    options.context = replica;
    options.serve = serve;
    fake_api_init(&replica->fake);
    replica->certificates = certificates_new(&replica->fake.api, &options);
    return replica;
}

static void stop(int index) {
    certificates_free(world.replicas[index].certificates);
    fake_api_free(&world.replicas[index].fake);
    world.replicas[index] = (struct replica){0};
}

static int set_up(void **state) {
    (void)state;
    world = (struct world){.now = {1000, 1800000000000}};
    install(VALIDATING);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    for (int i = 0; i < REPLICAS; i++)
        stop(i);
    for (int kind = 0; kind < KINDS; kind++)
        cJSON_Delete(world.objects[kind].json);
    arena_free(&world.arena);
    return 0;
}

/* One CA, everywhere, and everyone serves the Secret's certificate. */
static void assert_settled(void) {
    const char *ca = secret_data("ca.crt");
    assert_string_equal(x509_find_issuer(&world.arena, secret_data("tls.crt"), ca, NULL), ca);
    assert_int_equal(json_count(at(SECRET, "data")), 3);
    for (int kind = VALIDATING; kind < KINDS; kind++)
        for (int entry = 0; entry < 2 && world.objects[kind].json; entry++)
            assert_string_equal(bundle_of(kind, entry), ca);
    for (struct replica *replica = world.replicas; replica < world.replicas + REPLICAS; replica++) {
        if (replica->certificates) {
            assert_string_equal(replica->certificate, secret_data("tls.crt"));
            assert_null(certificates_trouble(replica->certificates));
        }
    }
}

static void start_both(int64_t lifetime_ms) {
    for (int i = 0; i < REPLICAS; i++)
        start(i, (struct certificates_options){.lifetime_ms = lifetime_ms});
    run(3);
    assert_settled();
}

static void request_rotation(void) {
    set(at(SECRET, "metadata.annotations"), "bursar.dev/rotate", "");
    touch(SECRET);
}

static void replicas_agree_on_one_certificate_and_then_write_nothing(void **state) {
    (void)state;
    install(MUTATING);
    start_both(0);
    assert_int_equal(certificates_expiry(world.replicas[1].certificates) / 10000, 180000000 + 365 * 8640);
    world.writes = 0;
    run(300);
    assert_int_equal(world.writes, 0);
    assert_int_equal(world.replicas[1].switches, 1);
}

static void a_configuration_that_comes_later_is_filled(void **state) {
    (void)state;
    store(VALIDATING, NULL);
    start_both(0);
    install(MUTATING);
    run(1);
    assert_settled();
}

static void a_short_lifetime_rotates_after_two_thirds_and_stays_trusted(void **state) {
    (void)state;
    start_both(20000);
    run(10);
    assert_settled();
    run(1);
    assert_string_not_equal(secret_data("next.crt"), "");
    for (int second = 14; second < 60; second++) {
        run(1);
        assert_null(certificates_trouble(world.replicas[1].certificates));
    }
    assert_int_equal(world.replicas[0].switches, 5);
    assert_int_equal(world.replicas[1].switches, 5);
}

static void a_requested_rotation_survives_the_replicas_that_began_it(void **state) {
    (void)state;
    start_both(0);
    const char *old_ca = secret_data("ca.crt");
    set(at(SECRET, "metadata.annotations"), "theirs", "kept");
    request_rotation();
    run(2);
    const char *next = secret_data("next.crt");
    stop(0);
    stop(1);
    start(0, (struct certificates_options){0});
    run(15);
    assert_non_null(strstr(bundle_of(VALIDATING, 0), old_ca));
    assert_non_null(json_get(at(SECRET, "metadata.annotations"), "bursar.dev/rotate"));
    run(10);
    assert_settled();
    assert_string_equal(secret_data("tls.crt"), next);
    assert_non_null(strstr(printed(SECRET), "\"annotations\":{\"theirs\":\"kept\"}"));
}

static void a_deleted_or_damaged_secret_heals_and_stays_trusted(void **state) {
    (void)state;
    start_both(0);
    static const char *const damaged[] = {NULL, "tls.crt", "tls.key", "ca.crt", "next.crt"};
    for (size_t i = 0; i < ARRAY_LEN(damaged); i++) {
        if (damaged[i])
            set_secret_data(damaged[i], "rubbish");
        else
            store(SECRET, NULL);
        run(25);
        assert_settled();
        assert_int_equal(world.replicas[1].switches, i + 2);
    }
}

static void a_secret_that_expired_meanwhile_is_replaced(void **state) {
    (void)state;
    start_both(20000);
    stop(0);
    stop(1);
    run(20);
    start_both(0);
}

static void a_shorter_lifetime_applies_to_the_present_certificate(void **state) {
    (void)state;
    start_both(0);
    stop(1);
    struct replica *replica = start(1, (struct certificates_options){.lifetime_ms = 60000});
    run(45);
    assert_int_equal(replica->switches, 2);
}

static void replicas_of_two_service_names_do_not_fight(void **state) {
    (void)state;
    start_both(0);
    stop(1);
    struct replica *renamed = start(1, (struct certificates_options){.service = "renamed"});
    run(25);
    assert_settled();
    struct x509_facts facts;
    assert_true(x509_inspect(&world.arena, renamed->certificate, renamed->key, "renamed.ns.svc", &facts, NULL));
    assert_true(facts.has_name);
    assert_int_equal(world.replicas[0].switches, 2);
}

static void a_replica_with_a_stale_secret_takes_back_no_ca(void **state) {
    (void)state;
    start_both(0);
    world.replicas[0].secret_watch_stalls = true;
    request_rotation();
    while (str_eq(secret_data("next.crt"), "") || !str_eq(bundle_of(VALIDATING, 0), secret_data("ca.crt")))
        tick();
    int published = world.objects[VALIDATING].revision;
    run(3);
    assert_int_equal(world.objects[VALIDATING].revision, published);
}

static void without_the_right_to_patch_it_is_unready_and_backs_off(void **state) {
    (void)state;
    struct replica *replica = start(0, (struct certificates_options){0});
    while (!world.objects[SECRET].json)
        tick();
    world.forbidden = true;
    run(60);
    assert_string_equal(certificates_trouble(replica->certificates),
                        "the webhook configuration does not trust the certificate yet");
    assert_in_range(world.writes, 12, 32);
    world.forbidden = false;
    run(6);
    assert_settled();
}

static void an_external_secret_is_only_read(void **state) {
    (void)state;
    struct replica *replica = start(0, (struct certificates_options){.external = true});
    run(1);
    assert_string_equal(certificates_trouble(replica->certificates), "there is no certificate yet");
    store(SECRET, "{\"metadata\":{},\"data\":{}}");
    struct x509_issued issued;
    for (int i = 0; i < 2; i++) {
        assert_true(x509_issue(&world.arena, (struct strings){(const char *[]){"any"}, 1}, world.now.unix_ms, 10000,
                               &issued, NULL));
        set_secret_data("tls.crt", issued.certificate);
        run(1);
        assert_int_equal(replica->switches, i);
        set_secret_data("tls.key", issued.key);
        run(1);
        assert_string_equal(replica->certificate, issued.certificate);
        assert_null(certificates_trouble(replica->certificates));
    }
    run(9);
    assert_string_equal(certificates_trouble(replica->certificates), "the certificate has expired");
    assert_int_equal(world.writes, 0);
    assert_null(fake_find(&replica->fake, "GET", "*webhookconfigurations*"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(replicas_agree_on_one_certificate_and_then_write_nothing),
        TEST(a_configuration_that_comes_later_is_filled),
        TEST(a_short_lifetime_rotates_after_two_thirds_and_stays_trusted),
        TEST(a_requested_rotation_survives_the_replicas_that_began_it),
        TEST(a_deleted_or_damaged_secret_heals_and_stays_trusted),
        TEST(a_secret_that_expired_meanwhile_is_replaced),
        TEST(a_shorter_lifetime_applies_to_the_present_certificate),
        TEST(replicas_of_two_service_names_do_not_fight),
        TEST(a_replica_with_a_stale_secret_takes_back_no_ca),
        TEST(without_the_right_to_patch_it_is_unready_and_backs_off),
        TEST(an_external_secret_is_only_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
