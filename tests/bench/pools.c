/* What pool status costs a replica, in CPU time of its one thread. The API server is the fake one of the unit tests,
 * whose work is not counted. docs/benchmarks.md has the method. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "daemon/metrics.h"
#include "daemon/pool_metrics.h"
#include "tests/support/devices.h"
#include "tests/support/fake_server.h"

enum { ROUNDS = 9, POOLS = 1000, GROWTH = 10, DEVICES = 8, NAMESPACES = 100, SIZES = 2 };
enum figure { CALCULATION, REQUEST_STALL, SCRAPE_STALL, FIGURES };

static const char *const figure_names[] = {"a status from scratch", "the longest turn of that",
                                           "the longest turn of a scrape"};
static const double GOAL_MS = 20, GOAL_RATIO = 12;

struct input {
    int pools;
    struct served slices, claims;
    double samples[FIGURES][ROUNDS];
};

static struct { double total, longest; } spent;

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void count_since(double start) {
    double took = cpu_ms() - start;
    spent.total += took;
    spent.longest = took > spent.longest ? took : spent.longest;
}

static int64_t timed_step(struct replica *replica, bool leader, struct instant now) {
    double start = cpu_ms();
    int64_t wake = replica_step(replica, leader, now);
    count_since(start);
    return wake;
}

static void add(const char *script) {
    server_add(objects_of(script, 0).items[0]);
}

/* With `mixed`, a third of the pools have partitions and a third have shareable devices. */
static void add_slice(int pool, bool mixed) {
    static const char *const starts[] = {"", "declares=profile; set g memory=320Gi sm=800", ""};
    static const char *const devices[] = {"", "@profile=eighth g:memory=40Gi g:sm=100", "shareable"};
    int shape = mixed ? pool % 3 : 0;
    struct buf script = {0};
    buf_printf(&script, "slice name=s%d pool=node-%d node=node-%d %s", pool, pool, pool, starts[shape]);
    for (int i = 0; i < DEVICES; i++)
        buf_printf(&script, "; device gpu-%d @type=gpu @uuid=GPU-%d-%d +memory=40Gi %s %s", i, pool, i, devices[shape],
                   mixed && i == 0 ? "!maintenance=NoSchedule" : "");
    add(text_taken(&script));
}

/* A claim for each device. A prime stride scatters them, so that they do not arrive pool by pool. */
static struct input an_input(int pools, bool mixed) {
    struct served *slices = server_kind("ResourceSlice"), *claims = server_kind("ResourceClaim");
    *slices = *claims = (struct served){0};
    for (int pool = 0; pool < pools; pool++)
        add_slice(pool, mixed);
    for (int i = 0; i < pools * DEVICES; i++) {
        int device = (int)((int64_t)i * 7919 % (pools * DEVICES)), pool = device / DEVICES;
        add(text_of("claim name=c%d namespace=team-%d pool=node-%d gpu-%d %s", i, i % NAMESPACES, pool,
                    device % DEVICES, mixed && pool % 3 == 2 ? "+memory=10Gi" : ""));
    }
    return (struct input){.pools = pools, .slices = *slices, .claims = *claims};
}

static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "pools: %s\n", what);
    exit(1);
}

/* Pools are calculated once their lists have ended, so a request that is there from the start finds none ready. */
static void time_request(struct input *input, int round) {
    server_stop();
    *server_kind("ResourceSlice") = input->slices;
    *server_kind("ResourceClaim") = input->claims;
    server_kind("DeviceTaintRule")->refusal = LIST_HANGS;
    server_start();
    bool early = fake_find(&server.fake, "PUT", "*/resourcepoolstatusrequests/*");
    server_kind("DeviceTaintRule")->refusal = 0;
    spent.total = spent.longest = 0;
    server_pass(2);
    input->samples[CALCULATION][round] = spent.total;
    input->samples[REQUEST_STALL][round] = spent.longest;
    const struct fake_call *write = fake_find(&server.fake, "PUT", "*/resourcepoolstatusrequests/r/status*");
    require(write && !early, "the request was not answered when the last list ended");
    struct arena arena = {0};
    const cJSON *status = json_get(json_parse(&arena, write->request.body, write->request.length, NULL), "status");
    require(json_count(json_list(status, "pools")) == POOLS && json_integer(status, "poolCount", 0) == input->pools &&
                json_integer(status, "totals.allocatedDevices", 0) == input->pools * DEVICES &&
                !strstr(write->request.body, "validationError"),
            "the status is wrong");
    arena_free(&arena);
}

/* The turns of daemon/scrapes.c, whose last hands the HTTP server a copy of the page. */
static void time_scrape(struct input *input, int round) {
    struct buf page = {0}, copy = {0};
    struct pool_metrics pools = {0};
    spent.longest = 0;
    for (bool more = true; more;) {
        double start = cpu_ms();
        if (!page.length)
            metrics_write(&(struct metrics_sources){.replica = server.replica, .decisions = &(struct decisions){0}},
                          &page);
        more = pool_metrics_step(&pools, replica_engine(server.replica), &page);
        if (!more) {
            buf_add(&copy, page.data, page.length);
            buf_free(&page);
            pool_metrics_free(&pools);
        }
        count_since(start);
    }
    input->samples[SCRAPE_STALL][round] = spent.longest;
    require(strstr(buf_text(&copy), text_of("pool=\"node-%d\",state=\"allocated\"} %d\n", input->pools - 1, DEVICES)),
            "the metrics lack a pool");
    buf_free(&copy);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double samples[ROUNDS]) {
    qsort(samples, ROUNDS, sizeof *samples, ascending);
    return samples[ROUNDS / 2];
}

static void report(const char *shape, struct input inputs[SIZES]) {
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        double small = median(inputs[0].samples[figure]), large = median(inputs[1].samples[figure]);
        bool met = small < GOAL_MS && (figure == CALCULATION ? large / small <= GOAL_RATIO : large < GOAL_MS);
        printf("%-6s %-33s %9.2f %9.2f %6.1f  %s%s\n", shape, figure_names[figure], small, large, large / small,
               figure == CALCULATION ? "20 ms, then 12 times" : "20 ms at both sizes", met ? "" : ": MISSED");
    }
}

int main(void) {
    printf("CPU time in ms, the median of %d rounds\n%-40s %9d %9d %6s  %s\n", ROUNDS, "Pools", POOLS, POOLS * GROWTH,
           "Ratio", "Goal");
    for (int mixed = 0; mixed < 2; mixed++) {
        server_setup(NULL);
        server.step = timed_step;
        server_add(a_pool_request("r", "'limit':1000"));
        struct input inputs[SIZES];
        inputs[0] = an_input(POOLS, mixed);
        inputs[1] = an_input(POOLS * GROWTH, mixed);
        for (int round = 0; round < ROUNDS; round++) {
            for (int turn = 0; turn < SIZES; turn++) {
                time_request(&inputs[(round + turn) % SIZES], round);
                time_scrape(&inputs[(round + turn) % SIZES], round);
            }
        }
        report(mixed ? "mixed" : "plain", inputs);
        server_teardown(NULL);
    }
    return 0;
}
