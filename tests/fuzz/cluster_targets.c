/* The targets that need a replica: reviews, and what the API server streams. */
#include <stdlib.h>

#include "explain/report.h"
#include "tests/fuzz/targets.h"

static struct ledger_state ledger(void) {
    return ledger_state(engine_ledger(replica_engine(world.replica)));
}

/* A machine that stalls can make the watchdog stop the load of a policy, so there is a second try. */
static void start(void) {
    for (int tries = 0;; tries++) {
        REQUIRE(tries < 2, "the replica does not start");
        world_stop();
        world_prepare();
        if (world_start() && !replica_trouble(world.replica) && ledger().sealed &&
            !engine_stats(replica_engine(world.replica)).policy_error)
            return;
    }
}

/* A route's path, a line feed, and the body. The cluster is used again for as long as nothing is written to it. */
void fuzz_review(const char *bytes, size_t length) {
    static const char *counts;
    static int64_t version;
    const char *body = memchr(bytes, '\n', length);
    if (!body)
        return;
    body++;
    if (!world.replica || world.version != version || arena_size(&world.arena) > 1 << 20) {
        start();
        counts = world_counts();
        version = world.version;
    }
    const char *path = arena_strndup(&world.arena, bytes, (size_t)(body - 1 - bytes));
    struct reply_seen reply = world_ask(path, body, (size_t)(bytes + length - body));
    REQUIRE(reply.status < 500 && !world.spun, "%s", reply.text);
    if (world.version == version)
        REQUIRE(str_eq(world_counts(), counts), "with no write, the counts became\n%s", world_counts());
    else if (!reply.allowed)
        REQUIRE(ledger().holds == 0, "L11: %s left a hold", reply.text);
}

void review_seeds(input_fn *each) {
    struct arena arena = {0};
    for (const struct yaml_document *document = cluster_requests(); document; document = document->next) {
        if (!json_text(document->tree, "path"))
            continue;
        const char *seed =
            arena_printf(&arena, "%s\n%s", json_text(document->tree, "path"), review_of(document->tree, &arena));
        each(seed, strlen(seed));
    }
    arena_free(&arena);
}

static struct fake_call *call_for(const char *resource, const char *query) {
    return fake_find(&world.fake, "GET", arena_printf(&world.arena, "*/%s?%s*", resource, query));
}

static void expire(const char *resource) {
    struct fake_call *watch = call_for(resource, "watch=true");
    if (watch)
        fake_stream(watch, "\n{\"type\":\"ERROR\",\"object\":{\"code\":410}}\n");
}

/* Each piece is an allocation of its own, so that reading past it, or keeping it, shows. */
static void feed(struct fake_call *call, const char *at, const char *end, uint64_t most) {
    fake_stream(call, "");
    for (uint64_t random = most; at < end && call->state == FAKE_OPEN;) {
        size_t length = (size_t)min64(end - at, most ? random_between(&random, 1, (int64_t)most) : INT64_MAX);
        char *piece = memcpy(malloc(length), at, length);
        call->request.data(call->request.context, piece, length, world.fake.now);
        free(piece);
        at += length;
    }
}

static const char *resource_at(const char *text) {
    size_t length = strcspn(text, " \n");
    enum kind kind = kind_of_resource(arena_strndup(&world.arena, text, length));
    return kind == KIND_COUNT ? "gpuledgers" : kind_info[kind].resource;
}

static const char *run_section(const char *head, const char *body, const char *end) {
    const char *resource = resource_at(head);
    char *numbers = NULL;
    uint64_t most = strtoul(head + strcspn(head, "0123456789"), &numbers, 10) % 4096;
    bool list = strstr(head, " list") != NULL;
    if (list) {
        world.withheld = resource;
        expire(resource);
        for (int tries = 0; tries < 6 && !call_for(resource, "limit=500"); tries++)
            world_pass(tries ? SECOND_MS : 0);
    }
    struct fake_call *call = call_for(resource, list ? "limit=500" : "watch=true");
    if (call)
        feed(call, body, end, most);
    if (call && list && call->state == FAKE_OPEN)
        fake_end(call);
    world.withheld = NULL;
    /* The server catches up with the versions that the input made up. It would else pass for restored from a backup. */
    enum kind kind = kind_of_resource(resource);
    rv_t position = kind == KIND_COUNT ? 0 : watch_position(replica_watch(world.replica, kind));
    world.version = max64(world.version, position < INT32_MAX ? (int64_t)position : 0);
    world_pass((int64_t)(strtoul(numbers, NULL, 10) % 200) * SECOND_MS);
    return resource;
}

/* Sections of the form "@RESOURCE watch|list LONGEST_PIECE SECONDS_TO_WAIT", a line feed, and what the server sends.
 * Whatever that was, a list of the real objects must bring the real counts back. */
void fuzz_stream(const char *bytes, size_t length) {
    static char *counts;
    start();
    counts = counts ? counts : strdup(world_counts());
    world.read_only = true;
    const char *fed[8], *end = bytes + length;
    size_t count = 0;
    bool ledger_fed = false;
    for (const char *body; count < ARRAY_LEN(fed) && (body = memchr(bytes, '\n', (size_t)(end - bytes)));) {
        const char *next = memmem(body, (size_t)(end - body), "\n@", 2);
        const char *head = arena_strndup(&world.arena, bytes, (size_t)(body - bytes));
        bytes = next ? next + 1 : end;
        fed[count] = run_section(head + (*head == '@'), body + 1, bytes);
        ledger_fed |= str_eq(fed[count++], "gpuledgers");
    }
    world_counts();
    const cJSON *request = cluster_requests()->tree;
    const char *review = review_of(request, &world.arena);
    world_ask(json_text(request, "path"), review, strlen(review));

    while (count--) {
        struct fake_call *watch = call_for(fed[count], "watch=true");
        if (watch)
            fake_reply(watch, watch->streaming ? 200 : 410, "");
        for (int seconds = 0; seconds < 70 && (world_pass(0), !call_for(fed[count], "watch=true")); seconds++)
            world_pass(SECOND_MS);
        expire(fed[count]);
    }
    world_pass(0);
    for (int seconds = 0; seconds < 70 && !ledger_fed && !ledger().holds && !str_eq(world_counts(), counts); seconds++)
        world_pass(SECOND_MS);
    REQUIRE(!world.spun, "the loop never sleeps");
    REQUIRE(ledger_fed || ledger().holds || str_eq(world_counts(), counts), "got\n%swant\n%s", world_counts(), counts);
    world_stop();
}

static void put_event(struct buf *seed, const char *type, const cJSON *object) {
    const struct stored *stored = world_store(object);
    buf_printf(seed, "{\"type\":\"%s\",\"object\":%s}\n", type, stored->text);
}

/* The seeds are gathered first, since `each` may need the world. */
void stream_seeds(input_fn *each) {
    struct buf seeds[256] = {0}, *seed = seeds;
    if (world.replica)
        world_stop();
    world_prepare();
    world.version = 500;
    for (const struct yaml_document *document = cluster_objects(); document; document = document->next) {
        const char *resource = world_resource(document->tree);
        buf_printf(seed, "@%s watch 0 1\n", resource);
        put_event(seed++, document->line % 2 ? "MODIFIED" : "DELETED", document->tree);
        buf_printf(seed++, "@%s list 40 2\n{\"metadata\":{\"resourceVersion\":\"900\"},\"items\":[%s]}\n", resource,
                   world_store(document->tree)->text);
    }
    for (const struct yaml_document *document = cluster_requests(); document; document = document->next) {
        const cJSON *object = json_get(document->tree, "object");
        if (kind_named(json_text(object, "kind")) == KIND_COUNT)
            continue;
        REQUIRE(seed < seeds + ARRAY_LEN(seeds), "too many seeds");
        buf_printf(seed, "@%s watch 9 3\n", world_resource(object));
        put_event(seed++, "ADDED", object);
    }
    world_stop();
    for (struct buf *next = seeds; next < seed; next++) {
        each(next->data, next->length);
        buf_free(next);
    }
}
