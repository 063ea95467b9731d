/* A leader on an API server that serves lists, watches and the ledger, and leaves every other request to the test. */
#include "engine/report.h"
#include "sync/replica.h"
#include "tests/support/claims.h"
#include "tests/support/fake_api.h"

#define CLAIM_PATH "/apis/gpu.cozystack.io/v1alpha1/namespaces/vision/gpuclaims/c"
#define LEDGERS "/apis/bursar.dev/v1alpha1/gpuledgers"
#define BOUND "'phase':'Bound','nodeName':'n1'"

static const enum kind kubevirt_kinds[] = {KIND_VMI, KIND_VM, KIND_KUBEVIRT};

static struct fake_api fake;
static struct settings settings;
static struct replica *replica;
static struct {
    int version, ledgers;
    const cJSON *objects[KIND_COUNT], *ledger; /* A list shows the latest object of its kind. */
    bool absent[KIND_COUNT];
    int lists[KIND_COUNT];
    const char *dra_version; /* The only one that is served; NULL for all. */
} server;

static const char *wire(const cJSON *object) {
    return object ? requoted(json_shown(object)) : "";
}

static const cJSON *with_next_version(const cJSON *object) {
    return merged(object, "{'metadata':{'resourceVersion':'%d'}}", ++server.version);
}

static struct fake_call *watch_of(const char *resource) {
    return fake_find(&fake, "GET", text_of("*/%s?watch=true*", resource));
}

static void announce(const char *resource, const char *type, const cJSON *object) {
    struct fake_call *watch = replica ? watch_of(resource) : NULL;
    if (watch)
        fake_stream(watch, text_of("{\"type\":\"%s\",\"object\":%s}\n", type, wire(object)));
}

static bool serve_collection(const char *resource, const cJSON *object, bool absent, int *lists) {
    struct fake_call *list = fake_find(&fake, "GET", text_of("*/%s?limit=*", resource)), *watch = watch_of(resource);
    if (list) {
        ++*lists;
        absent |= server.dra_version && strstr(list->request.path, DRA_GROUP) &&
                  !strstr(list->request.path, server.dra_version);
        fake_reply(list, absent ? 404 : 200,
                   text_of("{\"metadata\":{\"resourceVersion\":\"%d\"},\"items\":[%s]}", server.version, wire(object)));
    } else if (watch && !watch->streaming) {
        fake_stream(watch, "");
    } else if (watch) {
        announce(resource, "BOOKMARK", json_of("{'metadata':{'resourceVersion':'%d'}}", server.version));
        return false;
    }
    return list || watch;
}

static bool serve_ledger(void) {
    struct fake_call *call = fake_find(&fake, "POST", LEDGERS);
    server.ledgers += call != NULL;
    call = call ? call : fake_find(&fake, "PUT", LEDGERS "/cluster*");
    if (call) {
        int generation = (int)json_integer(server.ledger, "metadata.generation", 0) + 1;
        server.ledger =
            with_next_version(merged(json_of("%s", call->request.body),
                                     "{'metadata':{'uid':'ledger-%d','generation':%d}}", server.ledgers, generation));
    }
    if (call || (call = fake_find(&fake, "GET", LEDGERS "/cluster")))
        fake_reply(call, server.ledger ? 200 : 404, wire(server.ledger));
    else if ((call = fake_find(&fake, "POST", "*/configmaps")) && strstr(call->request.body, "bursar-ledger-origin"))
        fake_reply(call, 201, "{\"data\":{\"uid\":\"ledger-1\"}}");
    else if (call)
        fake_reply(call, 201, "{}");
    return call != NULL;
}

/* Until nothing is left to do at this instant. */
static void turn(void) {
    for (int turns = 0, quiet = 0; quiet < 2; turns++) {
        assert_true(turns < 1000);
        bool busy = replica_step(replica, true, fake.now) <= fake.now.ms;
        busy |= serve_ledger();
        busy |= serve_collection("gpuledgers", server.ledger, false, &(int){0});
        for (enum kind kind = 0; kind < KIND_COUNT; kind++)
            busy |= serve_collection(kind_info[kind].resource, server.objects[kind], server.absent[kind],
                                     &server.lists[kind]);
        quiet = busy ? 0 : quiet + 1;
    }
}

static void pass(int seconds) {
    while (seconds--) {
        fake_advance(&fake, SECOND_MS);
        turn();
    }
}

static void store(const cJSON *object) {
    enum kind kind = kind_named(json_text(object, "kind"));
    server.objects[kind] = with_next_version(object);
    announce(kind_info[kind].resource, "MODIFIED", server.objects[kind]);
    if (replica)
        turn();
}

static const cJSON *protected(const cJSON *object) {
    return merged(object, "{'metadata':{'finalizers':['%s']}}",
                  kind_info[kind_named(json_text(object, "kind"))].finalizer);
}

static const cJSON *the_claim(const char *status) {
    return protected(a_claim("GPUClaim", "vision", "c", "h100", 1, status));
}

static int prepare(void **state) {
    (void)state;
    fake_api_init(&fake);
    settings = settings_default();
    memset(&server, 0, sizeof server);
    store(a_namespace("vision", ""));
    store(protected(a_class("h100", GPU, "")));
    store(a_node("n1", "", 2, ""));
    return 0;
}

static void start(void) {
    replica = replica_new(&fake.api, &settings, 1, NULL);
    assert_non_null(replica);
    engine_connect(replica_engine(replica), &(struct engine_io){.api = &fake.api});
    turn();
    pass(1);
    expect_text("trouble", replica_trouble(replica), NULL);
}

static int stop(void **state) {
    if (replica)
        engine_abandon(replica_engine(replica), fake.now);
    replica_free(replica);
    replica = NULL;
    size_t left_open = fake_open_count(&fake);
    fake_api_free(&fake);
    return cluster_teardown(state) || left_open;
}

static struct engine_stats stats(void) {
    return engine_stats(replica_engine(replica));
}

static const char *ledger(void) {
    return json_text(server.ledger, "data");
}

static const cJSON *body_of(const char *method, const char *path) {
    return json_of("%s", fake_expect(&fake, method, path)->request.body);
}

static void expect_bind(void) {
    const cJSON *write = body_of("PUT", CLAIM_PATH "/status");
    expect_text("phase", json_text(write, "status.phase"), "Bound");
    expect_text("node", json_text(write, "status.nodeName"), "n1");
    expect_part("the ledger", ledger(), " gpuclaims vision c uid-c ");
}

static void with_claims_on_an_order_is_bound_under_a_hold(void **state) {
    (void)state;
    start();
    store(the_claim(""));
    expect_bind();
}

static void with_claims_off_it_is_ready_and_an_order_waits(void **state) {
    (void)state;
    settings.claims = false;
    start();
    store(the_claim(""));
    const cJSON *status = json_get(body_of("PUT", CLAIM_PATH "/status"), "status");
    expect_text("phase", json_text(status, "phase"), "Pending");
    expect_part("conditions", json_shown(status), "'reason':'Disabled'");
    assert_null(strstr(ledger(), "\nH "));
}

static void only_a_pod_with_a_device_or_references_is_kept(void **state) {
    (void)state;
    static const struct {
        const char *limits, *label;
        int kept;
    } cases[] = {
        {"'cpu':'1'", NULL, 0},
        {"'" GPU "':'1'", NULL, 1},
        {"'devices.kubevirt.io/kvm':'1'", NULL, 0},
        {"'example.com/fpga':'1'", NULL, 1},
        {"'devices.kubevirt.io/kvm':'1'", "false", 0},
        {"'devices.kubevirt.io/kvm':'1'", "true", 1},
    };
    start();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const cJSON *owner = json_at(a_launcher("vision", "p", "vm", 0, ""), "metadata.ownerReferences");
        const cJSON *pod =
            merged(a_pod_asking("vision", "p", cases[i].limits, "'nodeName':'n1'"),
                   "{'metadata':{'ownerReferences':%s,'labels':{%s}}}", json_shown(owner),
                   cases[i].label ? text_of("'gpu.cozystack.io/claim-reference':'%s'", cases[i].label) : "");
        store(pod);
        expect_number(json_shown(pod), (int64_t)stats().objects[KIND_POD], cases[i].kept);
    }
}

static bool wakes_the_binder(const cJSON *object) {
    uint64_t before = stats().binder_tasks;
    store(object);
    return stats().binder_tasks > before;
}

static void a_launcher_wakes_the_binder_only_with_references_or_a_gpu(void **state) {
    (void)state;
    store(a_vmi("vision", "vm", NULL));
    start();
    const cJSON *with_gpu = merged(a_launcher("vision", "p", "vm", 1, ""), "{'metadata':{'labels':null}}");
    const char *kvm = "'spec':{'containers':[{'resources':{'limits':{'devices.kubevirt.io/kvm':'1'}}}]}";
    assert_false(wakes_the_binder(merged(with_gpu, "{%s}", kvm)));
    assert_true(wakes_the_binder(merged(a_launcher("vision", "q", "vm", 1, ""), "{%s}", kvm)));
    assert_true(wakes_the_binder(with_gpu));
}

static void a_node_wakes_the_binder_only_if_placement_could_change(void **state) {
    static const struct {
        const char *change;
        bool wakes;
    } cases[] = {
        {"'status':{'conditions':[{'type':'Ready','status':'True','lastHeartbeatTime':'2027-03-01T12:00:00Z'}]}",
         false},
        {"'metadata':{'annotations':{'note':'a'}}", false},
        {"'spec':{'unschedulable':true}", true},
        {"'spec':{'taints':[{'key':'dedicated','effect':'NoSchedule'}]}", true},
        {"'metadata':{'labels':{'pool':'a'}}", true},
        {"'status':{'conditions':[{'type':'Ready','status':'False'}]}", true},
        {"'status':{'allocatable':{'" GPU "':'1'}}", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        store(the_claim(BOUND));
        start();
        expect_number(cases[i].change, wakes_the_binder(merged(a_node("n1", "", 2, ""), "{%s}", cases[i].change)),
                      cases[i].wakes);
        assert_int_equal(stop(state), 0);
        prepare(state);
    }
}

static void serve_kubevirt(bool served) {
    for (size_t i = 0; i < ARRAY_LEN(kubevirt_kinds); i++)
        server.absent[kubevirt_kinds[i]] = !served;
}

static void expect_kubevirt_watched(bool watched) {
    for (size_t i = 0; i < ARRAY_LEN(kubevirt_kinds); i++) {
        const char *resource = kind_info[kubevirt_kinds[i]].resource;
        expect_number(resource, watch_of(resource) != NULL, watched);
        expect_number(resource, watch_served(replica_watch(replica, kubevirt_kinds[i])), watched);
    }
    expect_text("trouble", replica_trouble(replica), NULL);
}

static void kubevirts_kinds_are_looked_for_every_5_seconds_and_watched_once_served(void **state) {
    (void)state;
    serve_kubevirt(false);
    start();
    int lists = server.lists[KIND_VMI];
    pass(15);
    assert_int_equal(server.lists[KIND_VMI], lists + 3);
    expect_kubevirt_watched(false);
    serve_kubevirt(true);
    store(a_vmi("vision", "vm", NULL));
    pass(5);
    expect_kubevirt_watched(true);
    assert_int_equal(stats().objects[KIND_VMI], 1);

    serve_kubevirt(false);
    for (size_t i = 0; i < ARRAY_LEN(kubevirt_kinds); i++)
        announce(kind_info[kubevirt_kinds[i]].resource, "ERROR", json_of("{'code':404}"));
    pass(5);
    expect_kubevirt_watched(false);
    assert_int_equal(stats().objects[KIND_VMI], 0);
}

static void without_kubevirt_it_binds_and_can_stop_in_the_middle_of_looking(void **state) {
    (void)state;
    serve_kubevirt(false);
    start();
    store(the_claim(""));
    expect_bind();
    fake_advance(&fake, 5 * SECOND_MS);
    replica_step(replica, true, fake.now);
    struct fake_call *look = fake_expect(&fake, "GET", "/apis/kubevirt.io/v1/virtualmachineinstances?limit=*");
    engine_abandon(replica_engine(replica), fake.now);
    replica_free(replica);
    replica = NULL;
    assert_int_equal(look->state, FAKE_CANCELLED);
}

static void expect_fence(void) {
    const char *base = json_text(server.objects[KIND_CLAIM], "metadata.resourceVersion");
    assert_string_equal(
        json_shown(body_of("PATCH", CLAIM_PATH)),
        text_of("{'metadata':{'resourceVersion':'%s','annotations':{'bursar.dev/fence':'%s'}}}", base, base));
}

static void a_bind_whose_write_is_lost_is_fenced_and_then_decided_again(void **state) {
    (void)state;
    start();
    store(the_claim(""));
    fake_fail(fake_expect(&fake, "PUT", CLAIM_PATH "/status"), "no answer");
    pass(10);
    expect_fence();
    assert_null(fake_find(&fake, "PUT", CLAIM_PATH "/status"));
    expect_part("the ledger", ledger(), " gpuclaims vision c uid-c ");
    store(the_claim(""));
    pass(1);
    expect_bind();
}

/* Another binder saw the claim go, and is placing a larger one of the same name. */
static void a_bind_takes_its_units_while_an_earlier_claim_of_its_name_is_cached(void **state) {
    (void)state;
    store(the_claim(BOUND));
    start();
    int generation = (int)json_integer(server.ledger, "metadata.generation", 0) + 1;
    server.ledger = with_next_version(merged(server.ledger,
                                             "{'metadata':{'generation':%d},'data':'v1 ledger-1 %d\\nF\\n"
                                             "H rival.1 gpuclaims vision c later 9999 @claim:h100=2 @node=n1\\n'}",
                                             generation, generation));
    announce("gpuledgers", "MODIFIED", server.ledger);
    store(protected(a_claim("GPUClaim", "vision", "d", "h100", 1, "")));
    expect_part("its status", fake_expect(&fake, "PUT", "*/gpuclaims/d/status")->request.body, "\"phase\":\"Pending\"");
    assert_null(strstr(ledger(), " gpuclaims vision d "));
}

static void a_lost_ledger_opens_only_once_each_pending_claim_is_fenced(void **state) {
    (void)state;
    start();
    store(the_claim(""));
    fake_fail(fake_expect(&fake, "PUT", CLAIM_PATH "/status"), "no answer");
    announce("gpuledgers", "DELETED", with_next_version(server.ledger));
    server.ledger = NULL;
    pass(45);
    expect_fence();
    assert_string_equal(ledger(), "");
    store(the_claim(""));
    pass(2);
    expect_part("the ledger", ledger(), "v1 ledger-2 ");
    expect_bind();
}

static struct review review;

static void on_answer(struct review *answered, struct instant now) {
    (void)now;
    answered->done = NULL;
}

static void ask(const cJSON *object) {
    enum kind kind = kind_named(json_text(object, "kind"));
    verdict_free(&review.verdict);
    review = (struct review){
        "vision",          json_text(object, "metadata.name"), object, .deadline_ms = fake.now.ms + 9 * SECOND_MS,
        .done = on_answer, .mutating = kind == KIND_VMI};
    engine_review(replica_engine(replica), kind, &review, fake.now);
    turn();
}

static void an_order_is_held_to_what_its_class_has_published(void **state) {
    (void)state;
    start();
    ask(a_claim("GPUClaim", "vision", "c", "h100", 3, ""));
    expect_admitted(&review.verdict);
    store(merged(server.objects[KIND_CLASS], "{'status':{'free':1,'maxFreePerNode':1}}"));
    ask(a_claim("GPUClaim", "vision", "c", "h100", 2, ""));
    expect_refused(&review.verdict, "the class has 1 free units");
    verdict_free(&review.verdict);
}

static const cJSON *pod_with_uid(const char *name, const char *uid, int gpus) {
    return merged(a_pod("vision", name, gpus, ""), "{'metadata':{'uid':'%s'}}", uid);
}

/* Another replica saw the first pod go, and gave its GPU to the second. */
static void a_name_whose_room_may_have_been_given_away_is_not_admitted_again(void **state) {
    (void)state;
    store(a_budget("vision", "'limits':{'h100':2}"));
    start();
    store(pod_with_uid("web-0", "old", 1));
    store(pod_with_uid("train", "other", 2));
    ask(pod_with_uid("web-0", "new", 1));
    pass(1);
    assert_int_equal(verdict_code(&review.verdict), 409);
    assert_null(strstr(ledger(), "\nH "));

    store(pod_with_uid("train", "other", 1));
    ask(pod_with_uid("web-0", "new", 1));
    expect_admitted(&review.verdict);
    expect_part("at the limit", ledger(), " pods vision web-0 new 0 nvidia.com/gpu=1\n");
    verdict_free(&review.verdict);
}

static void a_vmi_that_loses_the_race_for_a_claim_is_refused(void **state) {
    (void)state;
    store(the_claim(BOUND));
    start();
    ask(a_vmi("vision", "vm", "[{'claim':'c'}]"));
    expect_text("vmi", json_text(body_of("PUT", CLAIM_PATH "/status"), "status.attachedTo.vmi"), "vm");
    assert_non_null(review.done);
    fake_reply(fake_expect(&fake, "PUT", CLAIM_PATH "/status"), 409, "{}");
    fake_reply(fake_expect(&fake, "GET", CLAIM_PATH), 200,
               wire(with_next_version(the_claim(BOUND ",'attachedTo':{'vmi':'rival'}"))));
    expect_refused(&review.verdict, "GPUClaim c is in use by VMI rival");
    verdict_free(&review.verdict);
}

static void a_claims_hold_is_read_at_the_served_version_before_it_expires(void **state) {
    (void)state;
    const char *path = "/apis/resource.k8s.io/v1beta1/namespaces/vision/resourceclaims/c";
    server.dra_version = "/v1beta1/";
    start();
    ask(json_of("{'apiVersion':'resource.k8s.io/v1beta1','kind':'ResourceClaim','metadata':{'name':'c','uid':'u'},"
                "'spec':{'devices':{'requests':[{'name':'r','deviceClassName':'gpu.nvidia.com'}]}}}"));
    expect_admitted(&review.verdict);
    verdict_free(&review.verdict);
    pass(36);
    fake_reply(fake_expect(&fake, "GET", path), 404, "{}");
    pass(6);
    expect_part("after one miss", ledger(), " resourceclaims vision c u 0 @request0:gpu.nvidia.com=1\n");
    fake_reply(fake_expect(&fake, "GET", path), 404, "{}");
    pass(4);
    assert_null(strstr(ledger(), "\nH "));
}

#define REPLICA_TEST(test) cmocka_unit_test_setup_teardown(test, prepare, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        REPLICA_TEST(with_claims_on_an_order_is_bound_under_a_hold),
        REPLICA_TEST(with_claims_off_it_is_ready_and_an_order_waits),
        REPLICA_TEST(only_a_pod_with_a_device_or_references_is_kept),
        REPLICA_TEST(a_launcher_wakes_the_binder_only_with_references_or_a_gpu),
        REPLICA_TEST(a_node_wakes_the_binder_only_if_placement_could_change),
        REPLICA_TEST(kubevirts_kinds_are_looked_for_every_5_seconds_and_watched_once_served),
        REPLICA_TEST(without_kubevirt_it_binds_and_can_stop_in_the_middle_of_looking),
        REPLICA_TEST(a_bind_whose_write_is_lost_is_fenced_and_then_decided_again),
        REPLICA_TEST(a_bind_takes_its_units_while_an_earlier_claim_of_its_name_is_cached),
        REPLICA_TEST(a_lost_ledger_opens_only_once_each_pending_claim_is_fenced),
        REPLICA_TEST(an_order_is_held_to_what_its_class_has_published),
        REPLICA_TEST(a_name_whose_room_may_have_been_given_away_is_not_admitted_again),
        REPLICA_TEST(a_vmi_that_loses_the_race_for_a_claim_is_refused),
        REPLICA_TEST(a_claims_hold_is_read_at_the_served_version_before_it_expires),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
