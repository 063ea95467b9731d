#include "tests/support/fake_server.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/claims.h"

#define LEDGERS "/apis/" BURSAR_API "/gpuledgers"

struct fake_server server;

const char *server_wire(const cJSON *object) {
    return object ? requoted(json_shown(object)) : "";
}

const cJSON *server_next_version(const cJSON *object) {
    return merged(object, "{'metadata':{'resourceVersion':'%d'}}", ++server.version);
}

static struct fake_call *read_of(const char *resource, const char *query) {
    char part[128];
    snprintf(part, sizeof part, "/%s?%s", resource, query);
    struct fake_call *call = server.fake.calls;
    while (call && (call->state != FAKE_OPEN || !strstr(call->request.path, part)))
        call = call->next;
    return call;
}

struct fake_call *server_watch(const char *resource) {
    return read_of(resource, "watch=true");
}

static void send_event(struct fake_call *watch, const char *type, const char *object) {
    assert_non_null(watch);
    fake_stream(watch, text_of("{\"type\":\"%s\",\"object\":%s}\n", type, object));
}

static void serve_list(struct fake_call *list, struct served *served) {
    served->lists++;
    if (served->version && !strstr(list->request.path, text_of("/%s/", served->version))) {
        fake_reply(list, 404, "{}");
    } else if (served->refusal) {
        fake_reply(list, served->refusal, "{\"kind\":\"Status\",\"message\":\"not for you\"}");
    } else {
        struct buf body = {0};
        buf_printf(&body, "{\"metadata\":{\"resourceVersion\":\"%d\"},\"items\":[", server.version);
        bool probe = str_ends(list->request.path, "limit=1"); /* It wants only the resourceVersion. */
        for (size_t i = 0; i < served->count && !probe; i++)
            buf_printf(&body, "%s%s", i ? "," : "", served->items[i]);
        buf_puts(&body, "]}");
        fake_reply(list, 200, buf_text(&body));
        buf_free(&body);
    }
}

static bool has_run_out(const struct fake_call *watch) {
    const char *timeout = strstr(watch->request.path, "timeoutSeconds=");
    return timeout && server.fake.now.ms - watch->sent_ms >= strtol(strchr(timeout, '=') + 1, NULL, 10) * SECOND_MS;
}

static bool serve_collection(const char *resource, struct served *served) {
    struct fake_call *list = read_of(resource, "limit="), *watch = server_watch(resource);
    if (list && served->refusal != LIST_HANGS) {
        serve_list(list, served);
        return true;
    }
    if (watch && has_run_out(watch)) {
        fake_end(watch);
        return true;
    }
    bool opening = watch && !watch->streaming;
    if (watch)
        send_event(watch, "BOOKMARK", text_of("{\"metadata\":{\"resourceVersion\":\"%d\"}}", server.version));
    return opening;
}

static bool serve_ledger(void) {
    struct fake_call *call = fake_find(&server.fake, "POST", LEDGERS);
    server.ledgers += call != NULL;
    if (call || (call = fake_find(&server.fake, "PUT", LEDGERS "/cluster*")))
        server.ledger = server_next_version(merged(json_of("%s", call->request.body),
                                                   "{'metadata':{'uid':'ledger-%d','generation':%d}}", server.ledgers,
                                                   (int)json_integer(server.ledger, "metadata.generation", 0) + 1));
    if (call || (call = fake_find(&server.fake, "GET", LEDGERS "/cluster")))
        fake_reply(call, server.ledger ? 200 : 404, server_wire(server.ledger));
    else if ((call = fake_find(&server.fake, "POST", "*/configmaps")))
        fake_reply(call, 201, "{\"data\":{\"uid\":\"ledger-1\"}}");
    const char *item = server_wire(server.ledger);
    return serve_collection("gpuledgers", &(struct served){.items = &item, .count = *item != '\0'}) || call;
}

void server_turn(void) {
    for (int turns = 0, quiet = 0; quiet < 2; turns++) {
        assert_true(turns < 100000);
        bool busy = server.step(server.replica, server.leader, server.fake.now) <= server.fake.now.ms;
        busy |= serve_ledger();
        for (enum kind kind = 0; kind < KIND_COUNT; kind++)
            busy |= serve_collection(kind_info[kind].resource, &server.kinds[kind]);
        quiet = busy ? 0 : quiet + 1;
    }
}

void server_pass(int seconds) {
    while (seconds--) {
        fake_advance(&server.fake, SECOND_MS);
        server_turn();
    }
}

static enum kind known_kind(const char *name) {
    enum kind kind = kind_named(name);
    assert_int_not_equal(kind, KIND_COUNT);
    return kind;
}

struct served *server_kind(const char *name) {
    return &server.kinds[known_kind(name)];
}

/* An item of a list names neither its kind nor its version. */
void server_add(const cJSON *object) {
    struct served *served = server_kind(json_text(object, "kind"));
    served->items = ARENA_GROW(test_arena(), served->items, served->count);
    served->items[served->count++] = server_wire(
        merged(object, "{'kind':null,'apiVersion':null,'metadata':{'resourceVersion':'%d'}}", ++server.version));
}

void server_send(const char *resource, const char *type, const cJSON *object) {
    send_event(server_watch(resource), type, server_wire(object));
}

const cJSON *server_announce(const char *type, const cJSON *object) {
    object = server_next_version(object);
    server_send(kind_info[known_kind(json_text(object, "kind"))].resource, type, object);
    server_turn();
    return object;
}

void server_break_watch(const char *kind) {
    server_send(kind_info[known_kind(kind)].resource, "ERROR", json_of("{'code':410}"));
    server_turn();
}

void server_start(void) {
    server.replica = replica_new(&server.fake.api, &server.settings, 1, NULL);
    assert_non_null(server.replica);
    client_connect(engine_cluster(replica_engine(server.replica)), &(struct client){.api = &server.fake.api});
    server_turn();
    server_pass(1);
}

void server_stop(void) {
    if (server.replica)
        engine_abandon(replica_engine(server.replica), server.fake.now);
    replica_free(server.replica);
    server.replica = NULL;
}

int server_setup(void **state) {
    (void)state;
    server = (struct fake_server){.settings = settings_default(), .leader = true, .step = replica_step, .version = 1};
    server.kinds[KIND_BALANCE].refusal = 404; /* Or every test would have their writes to answer. */
    fake_api_init(&server.fake);
    server.fake.now.unix_ms = START_MS;
    return 0;
}

int server_teardown(void **state) {
    server_stop();
    size_t left_open = fake_open_count(&server.fake);
    fake_api_free(&server.fake);
    return cluster_teardown(state) || left_open;
}
