/* Fails each allocation of a scenario in turn. There must be no crash, no leak and no wrong yes, and once memory is
 * back, the replica and the server must come to the state of a run in which nothing failed.
 * Usage: allocation_test [all|chains [SCENARIO]]. `chains` takes the first allocation from each chain of callers,
 * and without arguments it takes a share of those. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "explain/report.h"
#include "lua/heap.h"
#include "tests/fuzz/world.h"

#include <cmocka.h>

size_t __sanitizer_get_current_allocated_bytes(void);
void __sanitizer_print_stack_trace(void);
void __sanitizer_set_death_callback(void (*callback)(void));

enum { MAX_STEPS = 8, MAX_POINTS = 1 << 17, QUICK_RUNS = 40, CALLERS = 5, LUA_STRIDE = 100 };

/* Memory that is used again needs no page faults, which are a fifth of the time. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "quarantine_size_mb=8:malloc_context_size=8:allocator_release_to_os_interval_ms=-1";
}

/* Its steps are the documents of requests.yaml that name it. */
static const struct scenario {
    const char *name;
    const char *outcome; /* Part of the final state. */
    int64_t wait_ms;     /* After the steps, with memory still short. */
} scenarios[] = {
    {"start", "vision uses 6 of 8", 0},
    {"policy", "vision uses 5 of 5", 0},
    {"pod", "vision uses 6 of 8", 4 * SECOND_MS},
    {"resourceclaim", "vision uses 3 of 3", 0},
    {"order", "gpuclaims order status.phase \"Bound\"", SECOND_MS},
    {"vmi", "gpuclaims held status.attachedTo.vmi \"vm\"", SECOND_MS},
    {"pools", "resourcepoolstatusrequests ask status.poolCount 2", SECOND_MS},
    {"eviction", "kept pods 3", 6 * SECOND_MS},
    {"usage", "gpuusages 2027-01.vision spec.month", 20 * SECOND_MS},
    {"balance", "status.summary.waiting \"h100 2, total 3\"", 2 * SECOND_MS},
};

/* A policy's heap is its own, and has a cap: running out of it is the script's failure, and not the process's. */
enum source { OF_PROCESS, OF_LUA };

static struct fault {
    bool armed, lasting, hit, tracing, in_empty_heap;
    size_t count, at; /* Allocations are counted from 1. */
    enum source source;
} fault;
static struct point {
    uint64_t callers;
    enum source source;
} points[MAX_POINTS];
static const struct scenario *scenario;
static enum { QUICK, CHAINS, ALL } extent;

static uint64_t callers(void) {
    uint64_t digest = 0;
    void **frame = __builtin_frame_address(0);
    for (int depth = 0; depth < CALLERS; depth++, frame = frame[0]) {
        digest = random_next(&digest) ^ (uint64_t)((char *)frame[1] - (char *)callers);
        if ((uintptr_t)frame[0] - (uintptr_t)frame - 1 > 1 << 16) /* A library without frame pointers. */
            break;
    }
    return digest;
}

static bool fails(enum source source) {
    if (!fault.armed || !world.in_product || (source == OF_LUA && fault.in_empty_heap))
        return false;
    if (++fault.count < MAX_POINTS && !fault.at)
        points[fault.count] = (struct point){source == OF_LUA ? fault.count / LUA_STRIDE : callers(), source};
    if (fault.count != fault.at)
        return fault.hit && fault.lasting && source == fault.source;
    if (fault.tracing)
        __sanitizer_print_stack_trace();
    fault.source = source;
    return fault.hit = true;
}

#define WRAP(type, name, parameters, arguments, source, failure) \
    type __real_##name parameters;                               \
    type __wrap_##name parameters;                               \
    type __wrap_##name parameters {                              \
        if (!(source))                                           \
            return __real_##name arguments;                      \
        errno = ENOMEM;                                          \
        return failure;                                          \
    }
#define SHORT fails(OF_PROCESS)
#define SPOILED (arena->failed = true, NULL)

/* NOLINTBEGIN(bugprone-macro-parentheses,performance-no-int-to-ptr) */
/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), SHORT, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), SHORT, NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), SHORT, NULL)
WRAP(char *, strdup, (const char *text), (text), SHORT, NULL)
WRAP(char *, strndup, (const char *text, size_t most), (text, most), SHORT, NULL)
WRAP(void *, mmap, (void *at, size_t size, int use, int flags, int file, off_t from),
     (at, size, use, flags, file, from), SHORT, MAP_FAILED)
WRAP(void *, heap_resize, (struct heap *heap, void *old, size_t had, size_t size), (heap, old, had, size),
     (old ? size > had : size > 0) && fails(OF_LUA), NULL)
/* Any of these can be the one that needs a new chunk. */
WRAP(void *, arena_alloc, (struct arena *arena, size_t size), (arena, size), SHORT, SPOILED)
WRAP(void *, arena_array, (struct arena *arena, size_t count, size_t size), (arena, count, size), SHORT, SPOILED)
WRAP(void *, arena_grow, (struct arena *arena, void *items, size_t count, size_t size), (arena, items, count, size),
     !(count & (count - 1)) && SHORT, SPOILED)
WRAP(char *, arena_strdup, (struct arena *arena, const char *text), (arena, text), text && SHORT, SPOILED)
WRAP(char *, arena_strndup, (struct arena *arena, const char *text, size_t size), (arena, text, size), SHORT, SPOILED)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses,performance-no-int-to-ptr) */

char *__wrap_arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *__wrap_arena_printf(struct arena *arena, const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    char *copy = length < 0 ? NULL : __wrap_arena_strndup(arena, text, (size_t)length);
    free(text);
    return copy;
}

/* Lua's state always fits a new heap. */
struct sandbox *__real_sandbox_new(void);
struct sandbox *__wrap_sandbox_new(void);
struct sandbox *__wrap_sandbox_new(void) {
    fault.in_empty_heap = true;
    struct sandbox *sandbox = __real_sandbox_new();
    fault.in_empty_heap = false;
    return sandbox;
}

static bool no_memory_to_send(void) {
    return SHORT;
}

static int flaws;

static void name_the_fault(void) {
    fprintf(stderr, "%s, allocation %zu%s: ", scenario->name, fault.at, fault.lasting ? " and all after it" : "");
}

static void flaw(const char *what, const char *text) {
    name_the_fault();
    fprintf(stderr, "%s: %.400s\n", what, text);
    flaws++;
}

static char *patches[MAX_STEPS];

/* Whether the step is over: its object is stored, or it was refused as it should be. */
static bool take_step(const cJSON *step, size_t index) {
    const cJSON *object = json_get(step, "object");
    const char *path = json_text(step, "path"), *refusal = json_text(step, "refused");
    if (path) {
        const char *body = review_of(step, &world.arena);
        struct reply_seen reply = world_ask(path, body, strlen(body));
        if (!reply.allowed) {
            bool right = refusal && strstr(reply.text, refusal);
            if (!right && !fault.armed)
                flaw("a wrong answer with memory to spare", reply.text);
            return right;
        }
        if (!fault.at)
            patches[index] = strdup(reply.patch);
        if (refusal || !str_eq(reply.patch, patches[index]) ||
            (json_true(step, "held") && !strstr(reply.ledger, json_text(object, "metadata.uid"))))
            flaw("a wrong yes", arena_printf(&world.arena, "%s %s", json_text(object, "metadata.name"), reply.text));
        if (refusal)
            return true;
    }
    world_store(object);
    world_pass(0);
    return true;
}

static const char *final_state(void) {
    static const char *const fields[] = {
        "status.phase",        "status.nodeName",        "status.used",           "status.free",
        "status.totals",       "status.pools",           "status.attachedTo.vmi", "spec.month",
        "spec.parents",        "metadata.finalizers",    "status.poolCount",      "status.summary.used",
        "status.summary.left", "status.summary.waiting", "status.people.more",
    };
    struct buf text = {0};
    buf_puts(&text, world_counts());
    for (const struct stored *each = world.log; each; each = each->next)
        for (size_t i = 0; !each->replaced && !each->deleted && i < ARRAY_LEN(fields); i++)
            if (json_at(each->object, fields[i]))
                buf_printf(&text, "%s %s %s %s\n", each->resource, each->name, fields[i],
                           printed(json_at(each->object, fields[i]), &world.arena));
    const char *copy = arena_strdup(&world.arena, text.data);
    buf_free(&text);
    return copy;
}

/* The first line of one text that the other lacks, or NULL. */
static const char *line_beyond(const char *text, const char *other) {
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        if (!memmem(other, strlen(other), text, (size_t)(end + 1 - text)))
            return arena_strndup(&world.arena, text, (size_t)(end - text));
    return NULL;
}

static bool differ(const char *a, const char *b) {
    return line_beyond(a, b) || line_beyond(b, a);
}

static void rewrite_policy(void) {
    static const char other[] = "{\"kind\":\"ConfigMap\",\"metadata\":{\"namespace\":\"bursar-system\","
                                "\"name\":\"" POLICY_CONFIGMAP "\"}}";
    const cJSON *policy = world_find("configmaps", POLICY_CONFIGMAP)->object;
    world_store(strict_json(other, strlen(other), &world.arena));
    world_store(policy);
    world_pass(0);
}

static bool start(void) {
    world.no_memory_to_send = no_memory_to_send;
    return world_start();
}

/* A script that has hit its cap does not load, which is reported. */
static bool policy_hit_its_cap(void) {
    return fault.hit && fault.source == OF_LUA && engine_stats(replica_engine(world.replica)).policy_error;
}

static const char *run(const char *wanted) {
    const cJSON *steps[MAX_STEPS];
    bool over[MAX_STEPS] = {false};
    size_t count = 0;
    for (const struct yaml_document *each = cluster_requests(); each; each = each->next)
        if (strstr(str_or(json_text(each->tree, "scenario"), ""), scenario->name))
            steps[count++] = each->tree;
    world_prepare();
    world.settings.usage_interval_ms = str_eq(scenario->name, "usage") ? scenario->wait_ms / 2 : HOUR_MS;
    world.settings.min_runtime_ms = 2 * SECOND_MS;             /* So that a victim has hours in every run. */
    world.lacks_balances = !str_eq(scenario->name, "balance"); /* Their allocations would crowd out the others'. */
    fault.armed = str_eq(scenario->name, "start");
    if (start()) {
        fault.armed = true;
        for (size_t i = 0; i < count && !policy_hit_its_cap(); i++) {
            over[i] = take_step(steps[i], i);
            if (!over[i] && !json_text(steps[i], "refused"))
                break; /* The next may rely on it. */
        }
        world_pass(scenario->wait_ms);
    }
    fault.armed = false;
    REQUIRE(world.replica || start(), "it does not start");
    if (fault.hit && fault.source == OF_LUA) /* What a script has failed at is asked again when the policy changes. */
        rewrite_policy();
    for (size_t i = 0; i < count; i++) {
        struct stored *request = (struct stored *)world_find(kind_info[KIND_POOL_REQUEST].resource,
                                                             json_text(steps[i], "object.metadata.name"));
        if (request && fault.source == OF_LUA) { /* It is answered only once, and then tells of the script's failure. */
            request->deleted = true;
            over[i] = false;
        }
        if (!over[i]) {
            world_pass(6 * SECOND_MS);
            take_step(steps[i], i);
        }
    }
    const char *state = NULL;
    for (int seconds = 0; seconds < 120 && (!state || (wanted && differ(state, wanted))); seconds += 6) {
        world_pass(6 * SECOND_MS);
        state = final_state();
    }
    return state;
}

static void run_with(struct fault planned, const char *wanted) {
    size_t before = __sanitizer_get_current_allocated_bytes();
    int flaws_before = flaws;
    fault = planned;
    const char *state = run(wanted), *missing = line_beyond(wanted, state), *extra = line_beyond(state, wanted);
    if (missing || extra)
        flaw("a wrong state",
             arena_printf(&world.arena, "has [%s], lacks [%s]", str_or(extra, ""), str_or(missing, "")));
    if (!fault.hit)
        flaw("not repeatable", "the allocation was not reached");
    world_stop();
    if (__sanitizer_get_current_allocated_bytes() > before)
        flaw("a leak", "see LeakSanitizer's report at the end");
    planned.tracing = true;
    /* The second run shows where the allocation is. Only it counts: a stall can make the watchdog stop a script. */
    if (flaws > flaws_before && flaws_before < 12 && !fault.tracing) {
        flaws = flaws_before;
        run_with(planned, wanted);
    }
}

static bool is_first_from_its_callers(size_t at) {
    for (size_t i = 1; i < at; i++)
        if (points[i].callers == points[at].callers)
            return false;
    return true;
}

static void survives_every_failure(void **state) {
    scenario = *state;
    flaws = 0;
    fault = (struct fault){0};
    char *wanted = strdup(run(NULL));
    world_stop();
    size_t count = fault.count, firsts = 0, seen = 0, runs = 0;
    if (flaws || !strstr(wanted, scenario->outcome) || count >= MAX_POINTS)
        fail_msg("with no failure, after %zu allocations:\n%s", count, wanted);
    for (size_t at = 1; at <= count; at++)
        firsts += is_first_from_its_callers(at);
    size_t stride = extent == QUICK ? firsts / QUICK_RUNS + 1 : 1;
    for (size_t at = 1; at <= count; at++) {
        if (extent != ALL && !(is_first_from_its_callers(at) && seen++ % stride == 0))
            continue;
        if (extent != QUICK || runs % 4)
            run_with((struct fault){.at = at}, wanted);
        if (extent != QUICK || runs % 4 == 0)
            run_with((struct fault){.at = at, .lasting = true}, wanted);
        runs++;
    }
    print_message("%s: %zu allocations from %zu chains of callers; %zu were failed\n", scenario->name, count, firsts,
                  runs);
    free(wanted);
    for (size_t i = 0; i < MAX_STEPS; i++) {
        free(patches[i]);
        patches[i] = NULL;
    }
    assert_int_equal(flaws, 0);
}

int main(int argc, char **argv) {
    struct CMUnitTest tests[ARRAY_LEN(scenarios)];
    for (size_t i = 0; i < ARRAY_LEN(scenarios); i++)
        tests[i] =
            (struct CMUnitTest){scenarios[i].name, survives_every_failure, .initial_state = (void *)&scenarios[i]};
    extent = argc == 1 ? QUICK : str_eq(argv[1], "chains") ? CHAINS : ALL;
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    __sanitizer_set_death_callback(name_the_fault);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
