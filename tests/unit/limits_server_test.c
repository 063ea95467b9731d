/* The limits of docs/trust.md on the server and its metrics, at their real values and on both sides of each edge; and
 * that the table there has the code's numbers. */
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "admission/budget_check.h"
#include "base/file.h"
#include "budget/tree.h"
#include "codec/audit.h"
#include "codec/pod.h"
#include "codec/pool_request.h"
#include "codec/yaml.h"
#include "daemon/scrapes.h"
#include "ledger/room.h"
#include "lua/heap.h"
#include "lua/loader.h"
#include "lua/watchdog.h"
#include "model/claim.h"
#include "model/room.h"
#include "policy/gaps.h"
#include "sync/split.h"
#include "tests/support/capped.h"
#include "tests/support/fake_server.h"
#include "tests/support/peer.h"
#include "webhook/server_private.h"

static uv_loop_t loop;
static struct server *webhook;
static struct router router;
static size_t calls;

static void ignore_decision(void *context, const struct answered *decision, struct instant now) {
    (void)context, (void)decision, (void)now;
}

static void handle(void *context, struct server_call *call) {
    calls++;
    if (!str_eq(call->path, "/hold"))
        routes_handle(context, call);
}

static void start(void) {
    server_add(a_namespace("vision", ""));
    server_add(a_namespace("speech", ""));
    /* A review's deadline is by the real clock, which counts from the machine's start. */
    server.fake.now.ms = clock_now().ms - SECOND_MS;
    server_start();
    router = (struct router){replica_engine(server.replica), .decided = ignore_decision};
    assert_int_equal(uv_loop_init(&loop), 0);
    webhook = server_new(&loop, &(struct server_options){"127.0.0.1:0", .context = &router, .handle = handle}, NULL);
    assert_non_null(webhook);
    server_listen(webhook);
}

static struct peer dial(void) {
    struct peer peer;
    assert_true(peer_connect(&peer, &loop, "127.0.0.1", server_port(webhook)));
    return peer;
}

static struct peer dial_and_send(const char *text) {
    struct peer peer = dial();
    assert_true(peer_send(&peer, text, strlen(text)));
    return peer;
}

static struct peer post(const char *path, const char *body) {
    struct peer peer = dial();
    size_t before = calls;
    assert_true(peer_post(&peer, path, body));
    TURN_UNTIL(&loop, calls > before);
    return peer;
}

static void expect_answer(struct peer peer, int status, const char *part) {
    expect_number(part, peer_read(&peer), status);
    expect_part("the answer", peer_body(&peer), part);
    peer_close(&peer);
}

static struct peer announce(size_t length) {
    return dial_and_send(text_of("POST /hold HTTP/1.1\r\nHost: a\r\nContent-Length: %zu\r\n\r\n", length));
}

/* `extra` is the value of a member of the review's root. Each pod has a uid of its own. */
static const char *review_of(const char *namespace, int gpus, const char *extra) {
    static int uid;
    const char *request = requoted(
        text_of("'kind':'AdmissionReview','apiVersion':'admission.k8s.io/v1','request':{'uid':'u','operation':'CREATE',"
                "'resource':{'resource':'pods'},'namespace':'%s','object':{'metadata':{'name':'p','uid':'%06d'},"
                "'spec':{'containers':[{'resources':{'limits':{'" GPU "':%d}}}]}}}",
                namespace, ++uid, gpus));
    return text_of("{%s,\"extra\":%s}", request, extra);
}

#define YES "\"allowed\":true"

/* A list of zeros is the text that takes the most memory to parse. */
static void a_body_may_have_7_mib_of_anything(void) {
    start();
    size_t room = (7 << 20) - strlen(review_of("vision", 0, "[0]"));
    char *zeros = (char *)filled(' ', room);
    for (size_t i = 0; i + 1 < room; i += 2)
        zeros[i] = ',', zeros[i + 1] = '0';
    expect_answer(post("/validate-pod", review_of("vision", 0, text_of("[0%s]", zeros))), 200, YES);
    expect_answer(announce((7 << 20) + 1), 413, "larger than the limit of 7340032 bytes");
}

static void a_head_must_fit_in_16_kib(void) {
    start();
    expect_answer(dial_and_send(text_of("GET / HTTP/1.1\r\nHost: %s\r\n\r\n", filled('a', 7 << 10))), 404,
                  "no webhook");
    expect_answer(dial_and_send(text_of("GET / HTTP/1.1\r\nHost: %s\r\n\r\n", filled('a', 16 << 10))), 431, "header");
}

static struct peer post_nested(size_t depth) {
    return post("/validate-pod",
                review_of("vision", 0, text_of("%s%s", filled('[', depth - 1), filled(']', depth - 1))));
}

static void a_review_may_nest_128_deep(void) {
    start();
    expect_answer(post_nested(128), 200, YES);
    expect_answer(post_nested(129), 400, "nested more than 128 deep");
    expect_answer(post_nested(3000000), 400, "nested more than 128 deep");
}

static void unanswered_bodies_may_have_32_mib(void) {
    start();
    const char *body = filled('x', 4 << 20);
    for (int i = 0; i < 8; i++)
        post("/hold", body);
    expect_answer(announce(1), 503, "exceed the limit of 33554432 bytes");
}

/* The replica takes no turn, so a review that needs a hold waits. */
static void past_24_mib_of_waiting_reviews_a_namespace_may_have_8(void) {
    start();
    const char *mib = text_of("[%s]", repeated("0", (1 << 20) / sizeof(cJSON)));
    for (size_t before = 0; router.waiting_bytes < 24 << 20; before = router.waiting_bytes) {
        post("/validate-pod", review_of("vision", 1, mib));
        assert_true(router.waiting_bytes > before);
    }
    expect_answer(post("/validate-pod", review_of("vision", 1, "0")), 200, "too many large requests are waiting");
    for (size_t others = router.waiting_bytes, before = others; before - others < 8 << 20;
         before = router.waiting_bytes) {
        post("/validate-pod", review_of("speech", 1, mib));
        assert_true(router.waiting_bytes > before);
    }
    expect_answer(post("/validate-pod", review_of("speech", 1, "0")), 200, "too many large requests are waiting");
    router.waiting_bytes = (96 << 20) - 1;
    expect_answer(post("/validate-pod", review_of("third", 0, "0")), 200, YES);
    router.waiting_bytes++;
    expect_answer(post("/validate-pod", review_of("third", 0, "0")), 200, "\"code\":429");
}

static void a_name_may_have_4_holds(void) {
    start();
    for (int i = 0; i < 4; i++) {
        struct peer peer = post("/validate-pod", review_of("vision", 1, "0"));
        server_turn();
        expect_answer(peer, 200, YES);
    }
    struct peer fifth = post("/validate-pod", review_of("vision", 1, "0"));
    server_turn();
    expect_answer(fifth, 200, "\"code\":429");
    expect_number("holds", (int64_t)ledger_state(engine_ledger(router.engine)).holds, 4);
}

static void there_may_be_2048_connections(void) {
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    files.rlim_cur = 2 * 2048 + 64; /* Both ends are in this process. */
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
    start();
    struct peer last;
    for (size_t count = 1; count <= 2048; count++) {
        last = dial();
        TURN_UNTIL(&loop, server_connections(webhook) == count);
    }
    expect_answer(announce(0), 503, "the limit of 2048 connections is reached");
    assert_true(peer_post(&last, "/validate-pod", review_of("vision", 0, "0")));
    expect_answer(last, 200, YES);
}

/* The sweep is told the time, so nothing is waited for. A state began between `from_ms` and now. */
static void sweep_before(int64_t from_ms, int64_t limit_ms) {
    exchange_enforce_deadlines(webhook, from_ms + limit_ms - 1);
}

static void expect_cut_off_after(struct peer *peer, int64_t limit_ms) {
    exchange_enforce_deadlines(webhook, (int64_t)uv_now(&loop) + limit_ms);
    char byte;
    struct pollfd closed = {.fd = peer->fd, .events = POLLIN};
    assert_int_equal(poll(&closed, 1, 20 * SECOND_MS), 1); /* The loop stands still, so no later sweep did it. */
    assert_true(read(peer->fd, &byte, 1) <= 0);
}

static void a_client_has_10_s_for_a_request_and_120_between_two(void) {
    start();
    const char *head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n";
    int64_t from_ms = (int64_t)uv_now(&loop);
    struct peer idle = dial_and_send(head);
    TURN_UNTIL(&loop, webhook->busy_count == 1);
    sweep_before(from_ms, 10000);
    assert_true(peer_send(&idle, "x", 1));
    assert_int_equal(peer_read(&idle), 404);
    TURN_UNTIL(&loop, webhook->busy_count == 0);
    sweep_before(from_ms, 120000);
    assert_true(peer_post(&idle, "/", "x"));
    assert_int_equal(peer_read(&idle), 404);
    TURN_UNTIL(&loop, webhook->busy_count == 0);
    struct peer slow = dial_and_send(head);
    TURN_UNTIL(&loop, webhook->busy_count == 1);
    expect_cut_off_after(&slow, 10000);
    expect_cut_off_after(&idle, 120000);
}

static void expect_page(const char *family, int64_t series, const char *line) {
    struct buf page = {0};
    struct pool_metrics pools = {0};
    metrics_write(&(struct metrics_sources){server.replica, .decisions = &(struct decisions){0}}, &page);
    while (pool_metrics_step(&pools, replica_engine(server.replica), &page))
        continue;
    assert_false(page.failed);
    const char *start = text_of("\nbursar_%s{", family);
    int64_t count = 0;
    for (const char *at = page.data; (at = strchr(at, '\n')); at++)
        count += str_starts(at, start);
    expect_number(family, count, series);
    if (!strstr(page.data, text_of("\nbursar_%s\n", line)))
        fail_msg("the page lacks %s", line);
    buf_free(&page);
    pool_metrics_free(&pools);
}

static void add_budgets(int count, const char *key, int keys) {
    const char *spec = text_of("'limits':{%s}", repeated(text_of("'%s':1", key), keys));
    for (int i = 0; i < count; i++)
        server_add(a_budget(text_of("t%03d", i), spec));
    server_start();
}

static void a_metric_may_have_60000_series(void) {
    add_budgets(240, "nvidia.com/g#", 250);
    expect_page("budget_used", 60000, "series_dropped 0");
    server_announce("ADDED", a_budget("last", "'limits':{'total':1}"));
    expect_page("budget_used", 60000, "series_dropped 2");
}

static void its_labels_may_have_6_mib(void) {
    struct buf out = {0};
    struct page page = {.out = &out};
    const char *value = filled('v', 512);
    page_family(&page, "a", "gauge", "");
    for (int i = 0; i < 6 * 1024; i++)
        COUNT(&page, 1, "tenant", value, "key", value);
    size_t full = out.length;
    expect_number("dropped", (int64_t)page.dropped, 0);
    COUNT(&page, 1, "tenant", "t");
    expect_number("a byte more", (int64_t)(out.length - full), 0);
    page_family(&page, "b", "gauge", "");
    COUNT(&page, 1, "tenant", "t");
    expect_part("the next metric", out.data + full, "bursar_b{tenant=\"t\"} 1\n");
    expect_number("dropped", (int64_t)page.dropped, 1);
}

static const cJSON *a_pool(int number) {
    return json_of("{'kind':'ResourceSlice','metadata':{'name':'s%d'},"
                   "'spec':{'driver':'d','pool':{'name':'p%d','generation':1,'resourceSliceCount':1}}}",
                   number, number);
}

static void so_may_those_of_pools_over_all_their_turns(void) {
    for (int i = 0; i < 20000; i++)
        server_add(a_pool(i));
    server_start();
    expect_page("pool_devices", 60000, "pool_series_dropped 0");
    server_announce("ADDED", a_pool(20000));
    expect_page("pool_devices", 60000, "pool_series_dropped 3");
}

static const char *number(int value) {
    return value < 1000 ? text_of("%d", value) : text_of("%s,%03d", number(value / 1000), value % 1000);
}

static const char *size(int bytes) {
    return bytes % (1 << 20) == 0   ? text_of("%d MiB", bytes >> 20)
           : bytes % (1 << 10) == 0 ? text_of("%d KiB", bytes >> 10)
                                    : text_of("%s bytes", number(bytes));
}

static void the_docs_have_the_codes_limits(void) {
    const char *const rows[][2] = {
        {"a review's body", size(SERVER_BODY_BYTES)},
        {"its head, with the server's notes on it", size(SERVER_CONNECTION_MEMORY)},
        {"nesting of JSON or YAML", number(JSON_MAX_DEPTH)},
        {"bodies not yet answered", size(SERVER_BUFFERED_BYTES)},
        {"parsed reviews that wait", text_of("%s; past %s, %s a namespace", size(WAITING_FULL_BYTES),
                                             size(WAITING_CROWDED_BYTES), size(WAITING_NAMESPACE_BYTES))},
        {"connections", number(SERVER_CONNECTIONS)},
        {"connections to the metrics port",
         text_of("%d; of these %d from pods, and %d from one namespace", PROBE_CONNECTIONS, PROBE_CONNECTIONS / 2,
                 PROBE_CONNECTIONS_OF_NAMESPACE)},
        {"a handshake, request or answer in transit", text_of("%g s", SERVER_TRANSFER_MS / 1e3)},
        {"an idle connection", text_of("%g s", SERVER_IDLE_MS / 1e3)},
        {"a stored object, as JSON", size(SPLIT_MAX_PIECE)},
        {"depth of the tenant tree", number(TREE_MAX_DEPTH)},
        {"[stored parents](budgets.md#deleting-a-tenant-that-has-children)", size(PARENTS_MAX_BYTES)},
        {"[counts of `Audit`](commands.md#audit)", text_of("%d days of %s", AUDIT_DAYS, size(AUDIT_DAY_BYTES))},
        {"keys of a budget", number(LIMITS_MAX)},
        {"holds", text_of("%s or %s", number(ROOM_HOLDS), size(ROOM_BYTES))},
        {"holds of a namespace", text_of("%s or %s; %d in a half-full ledger", number(ROOM_NAMESPACE_HOLDS),
                                         size(ROOM_NAMESPACE_BYTES), ROOM_NAMESPACE_HOLDS_WHEN_CROWDED)},
        {"holds of one name", number(MAX_HOLDS_PER_NAME)},
        {"one hold: names and devices", size(HOLD_MAX_LINE)},
        {"a pod's node selector, required node affinity and tolerations",
         text_of("%s rules, %s values", number(POD_MAX_NODE_RULES), number(POD_MAX_NODE_VALUES))},
        {"the size of a gang", text_of("%s pods", number(ROOM_MAX_PODS))},
        {"claim templates of a pod", number(POD_MAX_TEMPLATES)},
        {"a VM's claims", text_of("%d entries, %d units", MAX_REFERENCES, MAX_VMI_UNITS)},
        {"a policy's source", text_of("%d KiB a file, %d KiB in all", LOADER_FILE_KIB, LOADER_TOTAL_KIB)},
        {"a call of the policy", text_of("%d ms of CPU, %d MiB", WATCHDOG_ALLOWANCE_MS, HEAP_MIB)},
        {"pools in a status", text_of("%s or %s", number(POOL_LISTING_MAX), size(POOL_LISTING_MAX_BYTES))},
        {"series of one metric",
         text_of("%s, or %s of labels", number(FAMILY_MAX_SERIES), size(FAMILY_MAX_LABEL_BYTES))},
        {"what YAML aliases expand to", size(YAML_MAX_ALIASED)},
    };
    struct buf page = {0};
    assert_true(file_read("docs/trust.md", 1 << 20, &page, NULL));
    const char *line = strstr(buf_text(&page), "| Input | Limit |");
    assert_non_null(line);
    line = strchr(strchr(line, '\n') + 1, '\n') + 1;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++, line = strchr(line, '\n') + 1) {
        const char *want = text_of("| %s | %s |", rows[i][0], rows[i][1]);
        expect_text("a row of docs/trust.md", text_of("%.*s", (int)strlen(want), line), want);
    }
    expect_text("what follows the last known row", text_of("%.*s", (int)strcspn(line, "\n"), line), "");
}

#define TEST(test) CAPPED(test, 192, 5)

int main(void) {
    const struct CMUnitTest tests[] = {
        CAPPED(a_body_may_have_7_mib_of_anything, 384, 5),
        TEST(a_head_must_fit_in_16_kib),
        TEST(a_review_may_nest_128_deep),
        TEST(unanswered_bodies_may_have_32_mib),
        TEST(past_24_mib_of_waiting_reviews_a_namespace_may_have_8),
        TEST(a_name_may_have_4_holds),
        TEST(there_may_be_2048_connections),
        TEST(a_client_has_10_s_for_a_request_and_120_between_two),
        TEST(a_metric_may_have_60000_series),
        TEST(its_labels_may_have_6_mib),
        CAPPED(so_may_those_of_pools_over_all_their_turns, 384, 5),
        TEST(the_docs_have_the_codes_limits),
    };
    server_setup(NULL); /* Each child gets a copy. */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
