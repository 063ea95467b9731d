/* A leader on an API server that serves lists, watches and the ledger, and leaves every other request to the test. */
#include "explain/report.h"
#include "tests/support/claims.h"
#include "tests/support/fake_server.h"

#define CLAIM_PATH "/apis/gpu.cozystack.io/v1alpha1/namespaces/vision/gpuclaims/c"
#define BOUND "'phase':'Bound','nodeName':'n1'"

static const enum kind kubevirt_kinds[] = {KIND_VMI, KIND_VM, KIND_KUBEVIRT};

static const cJSON *latest[KIND_COUNT]; /* A list shows only the latest object of its kind. */

static void store(const cJSON *object) {
    enum kind kind = kind_named(json_text(object, "kind"));
    server.kinds[kind].count = 0;
    server.kinds[kind].items = NULL;
    server_add(object);
    latest[kind] = merged(object, "{'metadata':{'resourceVersion':'%d'}}", server.version);
    if (server_watch(kind_info[kind].resource))
        server_send(kind_info[kind].resource, "MODIFIED", latest[kind]);
    if (server.replica)
        server_turn();
}

static const cJSON *protected(const cJSON *object) {
    return merged(object, "{'metadata':{'finalizers':['%s']}}",
                  kind_info[kind_named(json_text(object, "kind"))].finalizer);
}

static const cJSON *the_claim(const char *status) {
    return protected(a_claim("GPUClaim", "vision", "c", "h100", 1, status));
}

static int prepare(void **state) {
    server_setup(state);
    memset(latest, 0, sizeof latest);
    store(a_namespace("vision", ""));
    store(protected(a_class("h100", GPU, "")));
    store(a_node("n1", "", 2, ""));
    return 0;
}

static void start(void) {
    server_start();
    expect_text("trouble", replica_trouble(server.replica), NULL);
}

static struct engine_stats stats(void) {
    return engine_stats(replica_engine(server.replica));
}

static const char *ledger(void) {
    return json_text(server.ledger, "data");
}

static const cJSON *body_of(const char *method, const char *path) {
    return json_of("%s", fake_expect(&server.fake, method, path)->request.body);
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
    server.settings.claims = false;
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
        assert_int_equal(server_teardown(state), 0);
        prepare(state);
    }
}

static void serve_kubevirt(bool served) {
    for (size_t i = 0; i < ARRAY_LEN(kubevirt_kinds); i++)
        server.kinds[kubevirt_kinds[i]].refusal = served ? 0 : 404;
}

static void expect_kubevirt_watched(bool watched) {
    for (size_t i = 0; i < ARRAY_LEN(kubevirt_kinds); i++) {
        const char *resource = kind_info[kubevirt_kinds[i]].resource;
        expect_number(resource, server_watch(resource) != NULL, watched);
        expect_number(resource, watch_served(replica_watch(server.replica, kubevirt_kinds[i])), watched);
    }
    expect_text("trouble", replica_trouble(server.replica), NULL);
}

static void kubevirts_kinds_are_looked_for_every_5_seconds_and_watched_once_served(void **state) {
    (void)state;
    serve_kubevirt(false);
    start();
    int lists = server.kinds[KIND_VMI].lists;
    server_pass(15);
    assert_int_equal(server.kinds[KIND_VMI].lists, lists + 3);
    expect_kubevirt_watched(false);
    serve_kubevirt(true);
    store(a_vmi("vision", "vm", NULL));
    server_pass(5);
    expect_kubevirt_watched(true);
    assert_int_equal(stats().objects[KIND_VMI], 1);

    serve_kubevirt(false);
    for (size_t i = 0; i < ARRAY_LEN(kubevirt_kinds); i++)
        server_send(kind_info[kubevirt_kinds[i]].resource, "ERROR", json_of("{'code':404}"));
    server_pass(5);
    expect_kubevirt_watched(false);
    assert_int_equal(stats().objects[KIND_VMI], 0);
}

static void without_kubevirt_it_binds_and_can_stop_in_the_middle_of_looking(void **state) {
    (void)state;
    serve_kubevirt(false);
    start();
    store(the_claim(""));
    expect_bind();
    fake_advance(&server.fake, 5 * SECOND_MS);
    replica_step(server.replica, true, server.fake.now);
    struct fake_call *look = fake_expect(&server.fake, "GET", "/apis/kubevirt.io/v1/virtualmachineinstances?limit=*");
    server_stop();
    assert_int_equal(look->state, FAKE_CANCELLED);
}

static void expect_fence(void) {
    const char *base = json_text(latest[KIND_CLAIM], "metadata.resourceVersion");
    assert_string_equal(
        json_shown(body_of("PATCH", CLAIM_PATH)),
        text_of("{'metadata':{'resourceVersion':'%s','annotations':{'bursar.dev/fence':'%s'}}}", base, base));
}

static void a_bind_whose_write_is_lost_is_fenced_and_then_decided_again(void **state) {
    (void)state;
    start();
    store(the_claim(""));
    fake_fail(fake_expect(&server.fake, "PUT", CLAIM_PATH "/status"), "no answer");
    server_pass(10);
    expect_fence();
    assert_null(fake_find(&server.fake, "PUT", CLAIM_PATH "/status"));
    expect_part("the ledger", ledger(), " gpuclaims vision c uid-c ");
    store(the_claim(""));
    server_pass(1);
    expect_bind();
}

/* Another binder saw the claim go, and is placing a larger one of the same name. */
static void a_bind_takes_its_units_while_an_earlier_claim_of_its_name_is_cached(void **state) {
    (void)state;
    store(the_claim(BOUND));
    start();
    int generation = (int)json_integer(server.ledger, "metadata.generation", 0) + 1;
    server.ledger = server_next_version(merged(server.ledger,
                                               "{'metadata':{'generation':%d},'data':'v1 ledger-1 %d\\nF\\n"
                                               "H rival.1 gpuclaims vision c later 9999 @claim:h100=2 @node=n1\\n'}",
                                               generation, generation));
    server_send("gpuledgers", "MODIFIED", server.ledger);
    store(protected(a_claim("GPUClaim", "vision", "d", "h100", 1, "")));
    expect_part("its status", fake_expect(&server.fake, "PUT", "*/gpuclaims/d/status")->request.body,
                "\"phase\":\"Pending\"");
    assert_null(strstr(ledger(), " gpuclaims vision d "));
}

static void a_lost_ledger_opens_only_once_each_pending_claim_is_fenced(void **state) {
    (void)state;
    start();
    store(the_claim(""));
    fake_fail(fake_expect(&server.fake, "PUT", CLAIM_PATH "/status"), "no answer");
    server_send("gpuledgers", "DELETED", server_next_version(server.ledger));
    server.ledger = NULL;
    server_pass(45);
    expect_fence();
    assert_string_equal(ledger(), "");
    store(the_claim(""));
    server_pass(2);
    expect_part("the ledger", ledger(), "v1 ledger-2 ");
    expect_bind();
}

/* A move or a rebind adds to no budget, but one that lands after the seal could overfill its node. */
static void a_lost_ledger_opens_only_once_each_placed_or_lost_claim_is_fenced(void **state) {
    static const char *const statuses[] = {BOUND, "'phase':'Lost','nodeName':'n0'",
                                           "'phase':'Attached','nodeName':'n0','attachedTo':{'vmi':'vm','uid':'u'}"};
    for (size_t i = 0; i < ARRAY_LEN(statuses); i++) {
        start();
        server_send("gpuledgers", "DELETED", server_next_version(server.ledger));
        server.ledger = NULL;
        store(the_claim(statuses[i]));
        server_pass(45);
        expect_text(statuses[i], ledger(), "");
        expect_fence();
        store(the_claim(statuses[i]));
        server_pass(2);
        expect_part(statuses[i], ledger(), "v1 ledger-2 ");
        assert_int_equal(server_teardown(state), 0);
        prepare(state);
    }
}

/* Undoes each write of the claim's status at once, as a leader with another view would. Returns how many there were. */
static int undo_writes(void) {
    int writes = 0;
    for (struct fake_call *put; writes < 100 && (put = fake_find(&server.fake, "PUT", CLAIM_PATH "/status"));
         writes++) {
        fake_reply(put, 200, "{}");
        store(the_claim(""));
    }
    return writes;
}

static void a_claim_is_written_ten_times_in_a_row_and_then_once_a_second(void **state) {
    (void)state;
    store(a_budget("vision", "'limits':{'h100':0}"));
    start();
    store(the_claim(""));
    assert_int_equal(undo_writes(), 10);
    for (int i = 0; i < 3; i++) {
        server_pass(1);
        assert_int_equal(undo_writes(), 1);
    }
    store(a_budget("vision", "'limits':{'h100':1}"));
    store(merged(latest[KIND_BUDGET], "{'metadata':{'generation':2}}"));
    server_pass(1);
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
    review = (struct review){"vision", json_text(object, "metadata.name"), object,
                             .deadline_ms = server.fake.now.ms + 9 * SECOND_MS, .done = on_answer};
    review.user_info = json_at(object, "metadata.ownerReferences") ? BY_KUBEVIRT : NULL;
    review.route = route_of(kind);
    engine_review(replica_engine(server.replica), &review, server.fake.now);
    server_turn();
}

static void before_the_policy_is_read_only_a_trial_admits_a_pod(void **state) {
    (void)state;
    server_kind("ConfigMap")->refusal = LIST_HANGS;
    server_start();
    ask(a_pod("vision", "train", 1, ""));
    assert_int_equal(review.verdict.outcome, OUTCOME_BUSY);
    server.settings.enforcement = ENFORCE_WARN;
    ask(a_pod("vision", "train", 1, ""));
    expect_admitted(&review.verdict);
    expect_text("reason", review.verdict.reason, "Busy");
    ask(the_claim(""));
    assert_int_equal(review.verdict.outcome, OUTCOME_BUSY);
    verdict_free(&review.verdict);
}

static void an_order_is_held_to_what_its_class_has_published(void **state) {
    (void)state;
    start();
    ask(a_claim("GPUClaim", "vision", "c", "h100", 3, ""));
    expect_admitted(&review.verdict);
    store(merged(latest[KIND_CLASS], "{'status':{'free':1,'maxFreePerNode':1}}"));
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
    server_pass(1);
    assert_int_equal(verdict_code(&review.verdict), 409);
    assert_null(strstr(ledger(), "\nH "));

    store(pod_with_uid("train", "other", 1));
    ask(pod_with_uid("web-0", "new", 1));
    expect_admitted(&review.verdict);
    expect_part("at the limit", ledger(), " pods vision web-0 new 0 nvidia.com/gpu=1\n");
    verdict_free(&review.verdict);
}

static void a_cached_name_is_no_way_past_spent_hours(void **state) {
    (void)state;
    store(a_budget("vision", "'hours':{'period':'Month','limits':{'h100':0}}"));
    start();
    store(pod_with_uid("web-0", "old", 1));
    ask(pod_with_uid("web-0", "new", 1));
    expect_refused(&review.verdict, "hours");
    expect_text("reason", review.verdict.reason, "HoursSpent");
    verdict_free(&review.verdict);
}

/* A VMI whose one GPU is paid for by `cover`, and a pod of two, under a budget. Then its next launcher is reviewed. */
static const char *ask_for_launcher(const cJSON *cover, int limit) {
    enum kind kind = kind_named(json_text(cover, "kind"));
    store(a_budget("vision", text_of("'limits':{'h100':%d}", limit)));
    store(merged(a_vmi("vision", "vm", NULL), "{'status':{'activePods':{'uid-source':'n1'}}}"));
    start();
    store(pod_with_uid("train", "other", 2));
    store(cover);
    ask(a_launcher("vision", "target", "vm", 1, ""));
    return kind == KIND_POD ? "/api/v1/namespaces/vision/pods/source" : CLAIM_PATH;
}

static const cJSON *attached_claim(void) {
    return the_claim("'phase':'Attached','nodeName':'n1','attachedTo':{'vmi':'vm','uid':'uid-vm'}");
}

static void expect_no_yes(const char *name) {
    server_turn();
    expect_text(name, strstr(ledger(), "\nH "), NULL);
    assert_non_null(review.done);
}

/* Another replica saw it go or end, and gave its GPU to the pod of two. */
static void a_launcher_does_not_share_the_charge_of_what_is_gone(void **state) {
    for (int i = 0; i < 4; i++) {
        enum kind kind = i % 2 ? KIND_POD : KIND_CLAIM;
        const char *path = ask_for_launcher(
            kind == KIND_POD ? a_launcher("vision", "source", "vm", 1, "'nodeName':'n1'") : attached_claim(), 2);
        expect_no_yes(path);
        const cJSON *later = server_next_version(latest[kind]);
        fake_reply(fake_expect(&server.fake, "GET", path), i < 2 ? 404 : 200, server_wire(later));
        expect_no_yes(path);
        server_send(kind_info[kind].resource, "DELETED", later);
        server_pass(1);
        expect_refused(&review.verdict, "is 2 and 2 is in use");
        verdict_free(&review.verdict);
        assert_int_equal(server_teardown(state), 0);
        prepare(state);
    }
}

static void over_a_lowered_limit_a_launcher_is_admitted_once_its_claim_is_read(void **state) {
    (void)state;
    const char *path = ask_for_launcher(attached_claim(), 2);
    fake_fail(fake_expect(&server.fake, "GET", path), "no answer");
    server_pass(1);
    expect_no_yes("after a failure");
    fake_reply(fake_expect(&server.fake, "GET", path), 200, server_wire(latest[KIND_CLAIM]));
    server_turn();
    assert_null(review.done);
    expect_admitted(&review.verdict);
    verdict_free(&review.verdict);
}

static void a_read_vouches_for_no_later_version_of_the_ledger(void **state) {
    (void)state;
    const char *path = ask_for_launcher(attached_claim(), 2);
    int generation = (int)json_integer(server.ledger, "metadata.generation", 0) + 1;
    server.ledger = server_next_version(
        merged(server.ledger, "{'metadata':{'generation':%d},'data':'v1 ledger-1 %d\\nF\\n'}", generation, generation));
    server_send("gpuledgers", "MODIFIED", server.ledger);
    fake_reply(fake_expect(&server.fake, "GET", path), 200, server_wire(latest[KIND_CLAIM]));
    expect_no_yes("after the first read");
    fake_reply(fake_expect(&server.fake, "GET", path), 200, server_wire(latest[KIND_CLAIM]));
    server_turn();
    assert_null(review.done);
    expect_admitted(&review.verdict);
    verdict_free(&review.verdict);
}

static void a_read_that_fails_is_sent_again_though_nothing_else_wakes_the_engine(void **state) {
    (void)state;
    const char *path = ask_for_launcher(attached_claim(), 2);
    fake_fail(fake_expect(&server.fake, "GET", path), "no answer");
    int64_t failed_at_ms = server.fake.now.ms;
    for (int64_t wake = failed_at_ms; review.done && !fake_find(&server.fake, "GET", path);) {
        server.fake.now = (struct instant){wake, server.fake.now.unix_ms + wake - server.fake.now.ms};
        wake = max64(wake + 1, engine_step(replica_engine(server.replica), server.fake.now));
    }
    assert_int_equal(server.fake.now.ms - failed_at_ms, 500);
    fake_reply(fake_expect(&server.fake, "GET", path), 200, server_wire(latest[KIND_CLAIM]));
    server_turn();
    expect_admitted(&review.verdict);
    verdict_free(&review.verdict);
}

static const cJSON *launcher_of(const char *name, const char *vmi_uid, const char *spec) {
    return merged(a_launcher("vision", name, "vm", 1, spec),
                  "{'metadata':{'creationTimestamp':'%s','ownerReferences':[{'apiVersion':'kubevirt.io/v1',"
                  "'kind':'VirtualMachineInstance','name':'vm','uid':'%s','controller':true}]}}",
                  timestamp_format(server.fake.now.unix_ms).text, vmi_uid);
}

/* The cache has neither VMI, so it believes the owners of both launchers. */
static void launchers_of_two_vmis_of_one_name_do_not_restart_each_others_reads(void **state) {
    (void)state;
    store(a_budget("vision", "'limits':{'h100':1}"));
    start();
    store(attached_claim());
    store(launcher_of("source", "next", "'nodeName':'n1'"));
    struct review other = {"vision",
                           "other",
                           launcher_of("other", "next", ""),
                           .user_info = BY_KUBEVIRT,
                           .deadline_ms = server.fake.now.ms + 9 * SECOND_MS,
                           .done = on_answer};
    other.route = route_of(KIND_POD);
    engine_review(replica_engine(server.replica), &other, server.fake.now);
    ask(launcher_of("target", "uid-vm", ""));
    fake_reply(fake_expect(&server.fake, "GET", CLAIM_PATH), 200, server_wire(latest[KIND_CLAIM]));
    fake_reply(fake_expect(&server.fake, "GET", "/api/v1/namespaces/vision/pods/source"), 200,
               server_wire(latest[KIND_POD]));
    server_turn();
    bool answered = !review.done && !other.done;
    engine_abandon(replica_engine(server.replica), server.fake.now);
    assert_true(answered);
    expect_admitted(&review.verdict);
    expect_admitted(&other.verdict);
    verdict_free(&review.verdict);
    verdict_free(&other.verdict);
}

static void at_the_limit_a_launcher_waits_for_no_read(void **state) {
    (void)state;
    assert_null(fake_find(&server.fake, "GET", ask_for_launcher(attached_claim(), 3)));
    assert_null(review.done);
    expect_admitted(&review.verdict);
    verdict_free(&review.verdict);
}

static void a_vmi_that_loses_the_race_for_a_claim_is_refused(void **state) {
    (void)state;
    store(the_claim(BOUND));
    start();
    ask(a_vmi("vision", "vm", "[{'claim':'c'}]"));
    expect_text("vmi", json_text(body_of("PUT", CLAIM_PATH "/status"), "status.attachedTo.vmi"), "vm");
    assert_non_null(review.done);
    fake_reply(fake_expect(&server.fake, "PUT", CLAIM_PATH "/status"), 409, "{}");
    fake_reply(fake_expect(&server.fake, "GET", CLAIM_PATH), 200,
               server_wire(server_next_version(the_claim(BOUND ",'attachedTo':{'vmi':'rival'}"))));
    expect_refused(&review.verdict, "GPUClaim c is in use by VMI rival");
    verdict_free(&review.verdict);
}

static void a_claims_hold_is_read_at_the_served_version_before_it_expires(void **state) {
    (void)state;
    const char *path = "/apis/resource.k8s.io/v1beta1/namespaces/vision/resourceclaims/c";
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        server.kinds[kind].version = kind_is_dra(kind) ? "v1beta1" : NULL;
    start();
    ask(json_of("{'apiVersion':'resource.k8s.io/v1beta1','kind':'ResourceClaim','metadata':{'name':'c','uid':'u'},"
                "'spec':{'devices':{'requests':[{'name':'r','deviceClassName':'gpu.nvidia.com'}]}}}"));
    expect_admitted(&review.verdict);
    verdict_free(&review.verdict);
    server_pass(36);
    fake_reply(fake_expect(&server.fake, "GET", path), 404, "{}");
    server_pass(6);
    expect_part("after one miss", ledger(), " resourceclaims vision c u 0 @request0:gpu.nvidia.com=1\n");
    fake_reply(fake_expect(&server.fake, "GET", path), 404, "{}");
    server_pass(4);
    assert_null(strstr(ledger(), "\nH "));
}

#define REPLICA_TEST(test) cmocka_unit_test_setup_teardown(test, prepare, server_teardown)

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
        REPLICA_TEST(a_lost_ledger_opens_only_once_each_placed_or_lost_claim_is_fenced),
        REPLICA_TEST(a_claim_is_written_ten_times_in_a_row_and_then_once_a_second),
        REPLICA_TEST(before_the_policy_is_read_only_a_trial_admits_a_pod),
        REPLICA_TEST(an_order_is_held_to_what_its_class_has_published),
        REPLICA_TEST(a_name_whose_room_may_have_been_given_away_is_not_admitted_again),
        REPLICA_TEST(a_cached_name_is_no_way_past_spent_hours),
        REPLICA_TEST(a_launcher_does_not_share_the_charge_of_what_is_gone),
        REPLICA_TEST(over_a_lowered_limit_a_launcher_is_admitted_once_its_claim_is_read),
        REPLICA_TEST(a_read_vouches_for_no_later_version_of_the_ledger),
        REPLICA_TEST(a_read_that_fails_is_sent_again_though_nothing_else_wakes_the_engine),
        REPLICA_TEST(launchers_of_two_vmis_of_one_name_do_not_restart_each_others_reads),
        REPLICA_TEST(at_the_limit_a_launcher_waits_for_no_read),
        REPLICA_TEST(a_vmi_that_loses_the_race_for_a_claim_is_refused),
        REPLICA_TEST(a_claims_hold_is_read_at_the_served_version_before_it_expires),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
