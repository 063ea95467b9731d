/* One replica with a ledger, whose watches run ahead of each other and whose work is not finished. */
#include <inttypes.h>

#include "cluster/vmis.h"
#include "cluster/waiting.h"
#include "engine/engine.h"
#include "ledger/room.h"
#include "tests/support/claims.h"
#include "tests/support/fake_api.h"

#define CHILD "'bursar.dev/parent':'research'"
#define ATTACHED "'phase':'Attached','nodeName':'n1','attachedTo':{'vmi':'vm','uid':'uid-vm'}"
#define ORDER_STATUS "*/namespaces/vision/gpuclaims/order/status"

static struct settings settings;
static struct engine *engine;
static struct fake_api fake;
static struct review review;
static rv_t version;
static struct ledger_copy stored_ledger;
static bool reply_due, stalled;
static int answers;

static bool read_ledger(void *context) {
    (void)context;
    return reply_due = true;
}

static bool write_ledger(void *context, const struct ledger_copy *next) {
    (void)context;
    stored_ledger = (struct ledger_copy){"ledger", next->generation, ++version, .data = text_of("%s", next->data)};
    return reply_due = true;
}

static const cJSON *stored(const cJSON *object) {
    return merged(object, "{'metadata':{'uid':'uid-%s','resourceVersion':'%s'}}", json_text(object, "metadata.name"),
                  rv_format(++version).text);
}

static enum kind kind_of(const cJSON *object) {
    return kind_named(json_text(object, "kind"));
}

static void put(const cJSON *object) {
    assert_true(engine_put(engine, kind_of(object), stored(object), fake.now, NULL));
    cluster_set_cache(engine_cluster(engine), kind_of(object), true, version);
}

static void delete_object(const cJSON *object) {
    engine_remove(engine, kind_of(object), stored(object), fake.now);
    cluster_set_cache(engine_cluster(engine), kind_of(object), true, version);
}

static const cJSON *with_finalizer(const cJSON *object) {
    return merged(object, "{'metadata':{'finalizers':['%s']}}", kind_info[kind_of(object)].finalizer);
}

/* Turns the loop of the leader until nothing is left to do at this time. */
static void settle(void) {
    for (bool busy = true; busy;) {
        busy = engine_step(engine, fake.now) <= fake.now.ms;
        busy |= engine_lead(engine, fake.now) <= fake.now.ms;
        if (reply_due && !stalled) {
            busy = true;
            reply_due = false;
            ledger_on_reply(engine_ledger(engine), REPLY_OK, &stored_ledger, fake.now);
        }
    }
}

static void on_answer(struct review *answered, struct instant now) {
    (void)answered;
    (void)now;
    answers++;
}

static const struct verdict *create_as(const cJSON *user_info, const cJSON *pod) {
    verdict_free(&review.verdict);
    review = (struct review){json_text(pod, "metadata.namespace"),
                             json_text(pod, "metadata.name"),
                             stored(pod),
                             .user_info = user_info,
                             .deadline_ms = fake.now.ms + 9 * SECOND_MS,
                             .done = on_answer};
    review.route = route_of(KIND_POD);
    engine_review(engine, &review, fake.now);
    settle();
    return &review.verdict;
}

static const struct verdict *create(const cJSON *pod) {
    return create_as(BY_KUBEVIRT, pod);
}

static int start(void **state) {
    (void)state;
    answers = 0;
    reply_due = stalled = false;
    fake_api_init(&fake);
    fake.now = (struct instant){1, START_MS};
    settings = settings_default();
    engine = engine_new(&settings, &(struct ledger_store){.read = read_ledger, .write = write_ledger}, 1, NULL);
    assert_non_null(engine);
    client_connect(engine_cluster(engine), &(struct client){.api = &fake.api});
    ledger_on_origin(engine_ledger(engine), "ledger", fake.now);
    stored_ledger = (struct ledger_copy){"ledger", 2, ++version, .data = "v1 ledger 2\nF\n"};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        engine_list_end(engine, kind, fake.now);
        cluster_set_cache(engine_cluster(engine), kind, true, version);
    }
    put(with_finalizer(a_class("h100", GPU, "")));
    put(a_node("n1", "", 8, ""));
    put(a_budget("research", "'limits':{'h100':2}"));
    settle();
    return 0;
}

static int stop(void **state) {
    engine_abandon(engine, fake.now);
    engine_free(engine);
    verdict_free(&review.verdict);
    fake_api_free(&fake);
    return cluster_teardown(state);
}

/* Another replica writes the ledger. */
static void store_holds(const char *holds) {
    stored_ledger.rv = ++version;
    stored_ledger.data = text_of("v1 ledger %d\nF\n%s", (int)++stored_ledger.generation, holds);
    ledger_on_event(engine_ledger(engine), &stored_ledger, false, fake.now);
}

/* Stores the status that the binder has sent for the claim. Returns its phase, and the reason if it waits. */
static const char *store_status(const cJSON *claim) {
    struct fake_call *call = fake_expect(&fake, "PUT", ORDER_STATUS);
    const cJSON *status = json_get(json_parse(test_arena(), call->request.body, call->request.length, NULL), "status");
    const cJSON *conditions = json_list(status, "conditions");
    fake_reply(call, 200, "{}");
    put(merged(claim, "{'status':%s}", json_shown(status)));
    return text_of("%s %s", json_text(status, "phase"),
                   conditions && conditions->child ? json_text(conditions->child, "reason") : "");
}

/* Another replica admitted the order, and that raised no floor. Only the namespace says whose child it is. */
static void an_order_is_not_bound_before_its_namespace_is_seen(void **state) {
    (void)state;
    const cJSON *order = with_finalizer(a_claim("GPUClaim", "vision", "order", "h100", 2, ""));
    put(a_namespace("speech", CHILD));
    put(a_pod("speech", "p", 1, ""));
    put(order);
    settle();
    assert_string_equal(store_status(order), "Pending BudgetsUnavailable");
    put(a_namespace("vision", CHILD));
    settle();
    assert_string_equal(store_status(order), "Pending Budget");
    delete_object(a_pod("speech", "p", 1, ""));
    settle();
    assert_string_equal(store_status(order), "Bound ");
}

static void a_claim_that_is_charged_is_rebound_without_its_namespace(void **state) {
    (void)state;
    const cJSON *lost =
        with_finalizer(a_claim("GPUClaim", "vision", "order", "h100", 2, "'phase':'Lost','nodeName':'n0'"));
    put(lost);
    settle();
    assert_string_equal(store_status(lost), "Bound ");
}

/* A Lost claim and an order of another namespace, which each need the whole node. Returns the one in vision. */
static const cJSON *put_rivals(const char *of_lost, const char *of_order) {
    const cJSON *lost = a_claim("GPUClaim", of_lost, "order", "h100", 8, "'phase':'Lost','nodeName':'n0'");
    const cJSON *order = a_claim("GPUClaim", of_order, "order", "h100", 8, "");
    put(a_namespace(of_lost, ""));
    put(a_namespace(of_order, ""));
    put(with_finalizer(order));
    put(with_finalizer(lost));
    settle();
    return with_finalizer(str_eq(of_lost, "vision") ? lost : order);
}

static void a_lost_claim_keeps_its_turn_through_a_slow_write(void **state) {
    (void)state;
    stalled = true;
    const cJSON *lost = put_rivals("vision", "speech");
    for (int second = 0; second < 8; second++) {
        fake_advance(&fake, SECOND_MS);
        settle();
    }
    stalled = false;
    settle();
    assert_string_equal(store_status(lost), "Bound ");
}

static void it_loses_it_after_a_second_if_its_namespace_has_no_room_for_a_hold(void **state) {
    (void)state;
    put(a_namespace("speech", ""));
    for (int i = 0; i < ROOM_NAMESPACE_HOLDS; i++)
        expect_admitted(create(a_pod("speech", text_of("p%d", i), 1, "")));
    const cJSON *order = put_rivals("speech", "vision");
    assert_null(strstr(stored_ledger.data, " gpuclaims "));
    assert_true(engine_step(engine, fake.now) <= fake.now.ms + SECOND_MS);
    fake_advance(&fake, SECOND_MS);
    settle();
    assert_string_equal(store_status(order), "Bound ");
}

/* The step that judges the pod also releases the last hold of a deleted namespace, whose budget is still to be read. */
static void a_lowered_limit_holds_while_its_tenant_waits_for_other_work(void **state) {
    (void)state;
    enum { MORE_THAN_A_STEP_TAKES = 1100 };
    const cJSON *metered = a_pod("research", "metered", 1, "'nodeName':'n1'"), *held = a_pod("research", "held", 1, "");
    for (int i = 0; i < MORE_THAN_A_STEP_TAKES; i++)
        put(a_namespace(text_of("idle-%d", i), ""));
    put(a_namespace("research", ""));
    put(a_namespace("vision", CHILD));
    put(metered);
    expect_admitted(create(held));

    fake_advance(&fake, MINUTE_MS);
    put(held);
    delete_object(held);
    delete_object(metered);
    delete_object(a_namespace("research", ""));
    put(a_budget("research", "'limits':{'h100':0}"));
    expect_refused(create(a_pod("vision", "late", 1, "")), "budget h100 of tenant research is 0");
}

/* Use is over the limit here, as it would be had another replica given away the room of a claim that is gone. */
static void a_launcher_over_a_limit_shares_only_a_claim_that_is_still_there(void **state) {
    (void)state;
    const cJSON *claim = with_finalizer(a_claim("GPUClaim", "vision", "c", "h100", 2, ATTACHED));
    put(a_namespace("vision", CHILD));
    put(a_vmi("vision", "vm", "[{'claim':'c'}]"));
    put(a_pod("vision", "other", 2, ""));
    put(claim);
    rv_t cached = version;
    create(a_launcher("vision", "first", "vm", 2, ""));
    assert_int_equal(answers, 0);
    fake_reply(fake_expect(&fake, "GET", "*/gpuclaims/c"), 200,
               requoted(text_of("{'metadata':{'resourceVersion':'%s'}}", rv_format(cached).text)));
    settle();
    assert_int_equal(answers, 1);
    expect_admitted(&review.verdict);

    create(a_launcher("vision", "second", "vm", 2, ""));
    fake_reply(fake_expect(&fake, "GET", "*/gpuclaims/c"), 404, "{}");
    settle();
    assert_int_equal(answers, 1);
    fake_advance(&fake, 9 * SECOND_MS);
    settle();
    assert_int_equal(answers, 2);
    assert_int_equal(verdict_code(&review.verdict), 429);
}

/* After etcd is restored, another edit can get a generation that the replica has seen. All here have the same one. */
static void a_generation_that_comes_again_with_another_spec_is_a_change(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(a_pod("vision", "running", 1, ""));
    settle();
    put(a_budget("research", "'limits':{'total':1}"));
    expect_refused(create(a_pod("vision", "p", 1, "")), "budget total of tenant research is 1 and 1 is in use");
    put(with_finalizer(a_class("h100", GPU, "'weight':3")));
    expect_refused(create(a_pod("vision", "p", 1, "")), "budget total of tenant research is 1 and 3 is in use");
}

static void so_is_one_of_the_ledger_with_other_holds(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    settle();
    stored_ledger.rv = ++version;
    stored_ledger.data = text_of("%sH other.1 pods vision theirs uid-theirs 0 " GPU "=2\n", stored_ledger.data);
    ledger_on_event(engine_ledger(engine), &stored_ledger, false, fake.now);
    create(a_pod("vision", "p", 1, ""));
    fake_advance(&fake, SECOND_MS);
    settle();
    expect_refused(&review.verdict, "budget h100 of tenant research is 2 and 2 is in use");
}

/* etcd is restored between two pages of a list, so no position ever moves back. */
static void a_list_that_a_restore_cut_short_leaves_no_floor(void **state) {
    (void)state;
    const cJSON *budget = a_budget("research", "'limits':{'h100':2}");
    put(a_namespace("vision", CHILD));
    cluster_list_begin(engine_cluster(engine), KIND_BUDGET);
    assert_true(engine_put(engine, KIND_BUDGET, merged(stored(budget), "{'metadata':{'resourceVersion':'999999'}}"),
                           fake.now, NULL));
    cluster_list_begin(engine_cluster(engine), KIND_BUDGET);
    assert_true(engine_put(engine, KIND_BUDGET, stored(budget), fake.now, NULL));
    engine_list_end(engine, KIND_BUDGET, fake.now);
    cluster_set_cache(engine_cluster(engine), KIND_BUDGET, true, version);
    const char *floor = text_of(" gpubudgets=%s\n", rv_format(version).text);
    expect_admitted(create(a_pod("vision", "p", 1, "")));
    expect_part("the ledger", stored_ledger.data, floor);
}

#define LAG_TEST(test) cmocka_unit_test_setup_teardown(test, start, stop)

static void the_leader_works_at_the_time_that_it_is_given(void **state) {
    (void)state;
    put(a_class("a100", "nvidia.com/a100", ""));
    settle();
    fake_reply(fake_expect(&fake, "PATCH", "*/gpuclasses/a100*"), 500, "{}");
    fake.now.ms += MINUTE_MS;
    fake.now.unix_ms += MINUTE_MS;
    engine_lead(engine, fake.now);
    fake_expect(&fake, "PATCH", "*/gpuclasses/a100*");
}

static void a_pod_that_another_leader_is_releasing_gets_no_second_hold(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(a_budget("research", "'limits':{'h100':8}"));
    settle();
    stalled = true;
    create(a_pod("vision", "other", 1, ""));
    put(a_pod("vision", "p", 1, "'schedulingGates':[{'name':'bursar.dev/budget'}]"));
    settle();
    store_holds(text_of("H other.1 pods vision p uid-p %s " GPU "=1 @gang=g @room=2%%20" GPU "%%3D1 @fence=1\n",
                        rv_format(version).text));
    stalled = false;
    settle();
    assert_null(fake_find(&fake, "PATCH", "*/pods/p"));
    assert_null(strstr(strstr(stored_ledger.data, " uid-p ") + 1, " uid-p "));
}

static void a_gang_that_started_during_a_pause_keeps_its_room(void **state) {
    (void)state;
    const char *recorded = "@gang=g @room=2%20" GPU "%3D1";
    put(a_namespace("vision", CHILD));
    settle();
    fake_advance(&fake, settings.gang_timeout_ms);
    store_holds(text_of("H other.1 pods vision p uid-p %s " GPU "=1 %s @fence=1\n", rv_format(version).text, recorded));
    put(merged(a_pod("vision", "p", 1, ""), "{'metadata':{'annotations':{'bursar.dev/room':'%s'}}}", recorded));
    settle();
    assert_null(fake_find(&fake, "PATCH", "*/pods/p"));
    fake_advance(&fake, settings.gang_timeout_ms);
    settle();
    expect_part("giving up", fake_expect(&fake, "PATCH", "*/pods/p")->request.body, "\"@gang=g\"");
}

#define GATED "'schedulingGates':[{'name':'bursar.dev/budget'}]"
#define OF_GANG "'bursar.dev/gang':'g','bursar.dev/gang-size':'2'"
#define WITH_ROOM "'bursar.dev/room':'@gang=g @room=2%20" GPU "%3D2'"

static const cJSON *member(const char *name, const char *preemptible, const char *annotations, const char *spec) {
    return merged(a_pod("vision", name, 2, spec),
                  "{'metadata':{'labels':{'bursar.dev/preemptible':'%s'},'annotations':{%s}}}", preemptible,
                  annotations);
}

static void a_firm_replacement_waits_in_the_queue_until_its_whole_gang_can_be_firm(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(a_budget("research", "'limits':{'h100':4},'whenFull':'Wait'"));
    put(a_budget("speech", "'parent':'research','guaranteed':{'h100':1}"));
    put(member("p0", "true", WITH_ROOM, ""));
    put(member("p1", "false", OF_GANG, GATED));
    settle();
    assert_int_equal(queue_length(cluster_queue(engine_cluster(engine))), 1);
    assert_null(fake_find(&fake, "PATCH", "*/pods/p1"));
    put(a_budget("research", "'limits':{'h100':5},'whenFull':'Wait'"));
    settle();
    fake_expect(&fake, "PATCH", "*/pods/p1");
}

static void a_job_that_another_leader_has_released_first_is_counted_once(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(a_namespace("speech", CHILD));
    put(a_budget("research", "'limits':{'h100':8},'whenFull':'Wait'"));
    put(a_budget("speech", "'parent':'research','guaranteed':{'h100':4}"));
    settle();
    stalled = true;
    put(member("p0", "true", OF_GANG, GATED));
    settle();
    put(member("p0", "true", WITH_ROOM, ""));
    put(a_pod("speech", "fits", 4, GATED));
    settle();
    assert_null(fake_find(&fake, "POST", "*/eviction"));
}

/* Another leader evicts p0, and releases each successor of p1 at once. */
static void a_gangs_replacements_are_evicted_at_most_once_a_second(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(a_namespace("speech", CHILD));
    put(a_budget("research", "'limits':{'h100':4},'whenFull':'Wait'"));
    put(a_budget("speech", "'parent':'research','guaranteed':{'h100':4}"));
    const cJSON *p0 = member("p0", "true", WITH_ROOM, ""), *p1 = member("p1", "true", WITH_ROOM, "");
    put(merged(p0, "{'metadata':{'deletionTimestamp':'2027-03-01T12:00:30Z','deletionGracePeriodSeconds':30},'spec':{'"
                   "nodeName':'n1'}}"));
    put(p1);
    put(a_pod("speech", "owner", 4, GATED));
    settle();
    fake_reply(fake_expect(&fake, "POST", "*/pods/p1/eviction"), 201, "{}");
    delete_object(p1);
    put(p1);
    settle();
    assert_null(fake_find(&fake, "POST", "*/pods/p1/eviction"));
    fake_advance(&fake, SECOND_MS);
    settle();
    fake_expect(&fake, "POST", "*/pods/p1/eviction");
}

/* The cache has yet to show that p0 has become preemptible, and that p1 has been released beside it. */
static void a_member_that_is_only_held_is_not_made_firm_on_a_stale_cache(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(a_budget("research", "'limits':{'h100':4},'whenFull':'Wait'"));
    put(a_budget("speech", "'parent':'research','guaranteed':{'h100':2}"));
    put(member("p0", "false", "'bursar.dev/room':'@gang=g'", ""));
    settle();
    store_holds(text_of("H other.1 pods vision p1 uid-p1 %s " GPU "=2 @preemptible=1 @gang=g @fence=1\n",
                        rv_format(++version).text));
    const cJSON *old = stored(member("p1", "true", "'bursar.dev/room':'@gang=g'", ""));
    review = (struct review){"vision",
                             "p1",
                             merged(old, "{'metadata':{'labels':{'bursar.dev/preemptible':'false'}}}"),
                             .old_object = old,
                             .route = route_of(KIND_POD),
                             .deadline_ms = fake.now.ms + 9 * SECOND_MS,
                             .done = on_answer};
    engine_review(engine, &review, fake.now);
    settle();
    assert_int_equal(answers, 0);
    put(member("p0", "true", "'bursar.dev/room':'@gang=g'", ""));
    put(old);
    settle();
    expect_refused(&review.verdict, "guaranteed to other tenants");
}

static const cJSON *of_user(const char *user, const cJSON *object) {
    return merged(object, "{'metadata':{'annotations':{'" USER_ANNOTATION "':'%s'}}}", user);
}

static int64_t used_by(const char *user) {
    const struct cluster *cluster = engine_cluster(engine);
    const struct branch *research = &tenants_find(cluster, "research")->branch;
    return tally_get(user ? &people_find(research->people, user)->used : &research->used,
                     counters_find(&cluster_pricing(cluster)->counters, "h100"), SHARE_ALL) /
           MILLI;
}

/* The cached pod may be gone, so the hold may be stored. */
static void a_name_counts_once_for_its_tenant_and_in_full_for_each_person(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(a_budget("research", "'perUser':{'limits':{'h100':2}}"));
    put(of_user("ada", a_pod("vision", "p", 2, "")));
    store_holds("H other.1 pods vision p uid-new 0 " GPU "=1 @user=bob\n");
    settle();
    expect_number("the tenant", used_by(NULL), 2);
    expect_number("ada", used_by("ada"), 2);
    expect_number("bob", used_by("bob"), 1);
    store_holds("");
    settle();
    expect_number("bob at the end", used_by("bob"), 0);
    expect_number("people", HASH_COUNT(tenants_find(engine_cluster(engine), "research")->branch.people), 1);
}

static void taking_a_classmates_name_is_no_way_past_a_personal_limit(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(a_budget("research", "'perUser':{'limits':{'h100':2}}"));
    put(of_user("ada", a_pod("vision", "p", 2, "")));
    put(of_user("bob", a_pod("vision", "q", 2, "")));
    settle();
    const struct verdict *verdict =
        create_as(json_of("{'username':'bob'}"), of_user("bob", a_pod("vision", "p", 1, "")));
    expect_refused(verdict, "the personal limit h100 of bob in tenant research is 2 and 2 is in use");
}

static int64_t raise_for(const char *user) {
    const struct cluster *cluster = engine_cluster(engine);
    struct hold hold = {.subject = {"pods", "vision", "launcher", .uid = "uid-launcher"},
                        text_of(GPU "=2 @user=%s @vmi=uid-vm @vminame=vm", user)};
    struct tally raise = {0};
    assert_true(accounts_raise(cluster, tenants_find(cluster, "vision"), &hold, user, &raise));
    int64_t milli = tally_get(&raise, counters_find(&cluster_pricing(cluster)->counters, "h100"), SHARE_ALL);
    tally_free(&raise);
    return milli / MILLI;
}

static void a_launcher_shares_a_charge_only_with_the_claims_of_its_own_person(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(merged(a_vmi("vision", "vm", NULL), "{'status':{'activePods':{'uid-launcher':'n1'}}}"));
    put(of_user("ada", with_finalizer(a_claim("GPUClaim", "vision", "c", "h100", 2, ATTACHED))));
    expect_number("what her launcher would add", raise_for("ada"), 0);
    expect_number("what his would", raise_for("bob"), 2);
    put(of_user("ada", a_launcher("vision", "launcher", "vm", 2, "")));
    settle();
    expect_number("with her own", used_by("ada"), 2);
    put(of_user("bob", a_launcher("vision", "launcher", "vm", 2, "")));
    settle();
    expect_number("the tenant", used_by(NULL), 2);
    expect_number("the claim's", used_by("ada"), 2);
    expect_number("the launcher's", used_by("bob"), 2);
    delete_object(a_claim("GPUClaim", "vision", "c", "h100", 2, ATTACHED));
    expect_number("without the claim", used_by("ada"), 0);
}

static void a_claim_waits_until_its_person_has_room(void **state) {
    (void)state;
    const cJSON *order = of_user("ada", with_finalizer(a_claim("GPUClaim", "vision", "order", "h100", 2, "")));
    put(a_namespace("vision", CHILD));
    put(a_budget("research", "'perUser':{'limits':{'h100':2}}"));
    put(of_user("ada", a_pod("vision", "p", 1, "")));
    put(of_user("bob", a_pod("vision", "q", 2, "")));
    put(order);
    settle();
    assert_string_equal(store_status(order), "Pending Budget");
    delete_object(a_pod("vision", "p", 1, ""));
    settle();
    expect_part("its hold", stored_ledger.data, "@user=ada");
    assert_string_equal(store_status(order), "Bound ");
}

static int64_t devices_used(void) {
    const struct cluster *cluster = engine_cluster(engine);
    return tally_get(&tenants_find(cluster, "vision")->branch.used,
                     counters_find(&cluster_pricing(cluster)->counters, "l4"), SHARE_ALL) /
           MILLI;
}

static void a_claim_is_free_only_while_a_hold_pays_for_it_though_its_pod_is_not_seen(void **state) {
    (void)state;
    put(a_namespace("vision", CHILD));
    put(json_of(
        "{'kind':'GPUClass','metadata':{'name':'l4'},'spec':{'source':{'dra':{'deviceClassName':'gpu.nvidia.com'}}}}"));
    put(json_of("{'kind':'ResourceClaim','metadata':{'namespace':'vision','name':'c','annotations':{'bursar.dev/"
                "waits-with':'p/uid-p'}},"
                "'spec':{'devices':{'requests':[{'name':'gpu','exactly':{'deviceClassName':'gpu.nvidia.com'}}]}},'"
                "status':{'allocation':{}}}"));
    settle();
    store_holds(text_of("H other.1 pods vision p uid-p 999 @request0:gpu.nvidia.com=1 @claims=%012" PRIx64
                        " @fence=1\n",
                        uid_hash("uid-c") >> 16));
    assert_int_equal(devices_used(), 1);
    store_holds("");
    assert_int_equal(devices_used(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LAG_TEST(an_order_is_not_bound_before_its_namespace_is_seen),
        LAG_TEST(a_claim_that_is_charged_is_rebound_without_its_namespace),
        LAG_TEST(a_lost_claim_keeps_its_turn_through_a_slow_write),
        LAG_TEST(it_loses_it_after_a_second_if_its_namespace_has_no_room_for_a_hold),
        LAG_TEST(a_lowered_limit_holds_while_its_tenant_waits_for_other_work),
        LAG_TEST(a_launcher_over_a_limit_shares_only_a_claim_that_is_still_there),
        LAG_TEST(a_generation_that_comes_again_with_another_spec_is_a_change),
        LAG_TEST(so_is_one_of_the_ledger_with_other_holds),
        LAG_TEST(a_list_that_a_restore_cut_short_leaves_no_floor),
        LAG_TEST(the_leader_works_at_the_time_that_it_is_given),
        LAG_TEST(a_pod_that_another_leader_is_releasing_gets_no_second_hold),
        LAG_TEST(a_gang_that_started_during_a_pause_keeps_its_room),
        LAG_TEST(a_gangs_replacements_are_evicted_at_most_once_a_second),
        LAG_TEST(a_member_that_is_only_held_is_not_made_firm_on_a_stale_cache),
        LAG_TEST(a_job_that_another_leader_has_released_first_is_counted_once),
        LAG_TEST(a_firm_replacement_waits_in_the_queue_until_its_whole_gang_can_be_firm),
        LAG_TEST(a_claim_is_free_only_while_a_hold_pays_for_it_though_its_pod_is_not_seen),
        LAG_TEST(a_name_counts_once_for_its_tenant_and_in_full_for_each_person),
        LAG_TEST(taking_a_classmates_name_is_no_way_past_a_personal_limit),
        LAG_TEST(a_launcher_shares_a_charge_only_with_the_claims_of_its_own_person),
        LAG_TEST(a_claim_waits_until_its_person_has_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
