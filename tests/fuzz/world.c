#include "tests/fuzz/world.h"

#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/quantity.h"
#include "dra/dra.h"
#include "explain/report.h"
#include "net/base64.h"

enum { MAX_TURNS = 400, WATCH_MS = 30 * SECOND_MS, REVIEW_MS = 9 * SECOND_MS };

struct world world;
static struct router router;
static struct reply_seen reply;

/* Watches, and how far each has been served. */
static struct stream {
    struct fake_call *call;
    const char *resource;
    int64_t position;
    struct stream *next;
} * streams;
static struct fake_call *last_seen;
static struct api api;

void broken(const char *condition, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(stderr, "broken: %s: ", condition);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    abort();
}

const char *printed(const cJSON *tree, struct arena *arena) {
    struct buf text = {0};
    json_put_tree(&text, tree);
    const char *copy = arena_strdup(arena, buf_text(&text));
    buf_free(&text);
    return copy;
}

const cJSON *strict_json(const char *text, size_t length, struct arena *arena) {
    static locale_t utf8;
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    struct error err;
    const cJSON *tree = json_parse_pruned(arena, text, length, &err);
    REQUIRE(tree, "%s: %.*s", err.text, (int)length, text);
    bool plain = true;
    for (size_t i = 0; i < length; i++) {
        REQUIRE((unsigned char)text[i] >= ' ', "%.*s", (int)length, text);
        plain &= (unsigned char)text[i] < 0x80;
    }
    locale_t before = uselocale(utf8);
    REQUIRE(plain || !utf8 || mbstowcs(NULL, arena_strndup(arena, text, length), 0) != (size_t)-1, "not UTF-8: %.*s",
            (int)length, text);
    uselocale(before);
    return tree;
}

static const struct yaml_document *documents_of(const char *path) {
    static struct arena arena;
    const struct yaml_document *first = NULL;
    struct buf text = {0};
    struct error err;
    REQUIRE(file_read(path, 1 << 20, &text, &err) && yaml_read(&arena, text.data, text.length, &first, &err), "%s: %s",
            path, err.text);
    buf_free(&text);
    return first;
}

const struct yaml_document *cluster_objects(void) {
    static const struct yaml_document *first;
    return first = first ? first : documents_of("tests/fuzz/cluster.yaml");
}

const struct yaml_document *cluster_requests(void) {
    static const struct yaml_document *first;
    return first = first ? first : documents_of("tests/fuzz/requests.yaml");
}

/* A JSON merge patch. The result shares nodes with both. */
static const cJSON *merge(const cJSON *object, const cJSON *patch, struct arena *arena) {
    if (!cJSON_IsObject(patch) || !cJSON_IsObject(object))
        return patch ? patch : object;
    cJSON *result = ARENA_NEW(arena, cJSON, 1), **end = &result->child;
    result->type = cJSON_Object;
    for (int added = 0; added < 2; added++) {
        for (const cJSON *item = (added ? patch : object)->child; item; item = item->next) {
            const cJSON *other = cJSON_GetObjectItemCaseSensitive(added ? object : patch, item->string);
            if (added ? other || cJSON_IsNull(item) : cJSON_IsNull(other))
                continue;
            *end = ARENA_NEW(arena, cJSON, 1);
            **end = *merge(item, other, arena);
            (*end)->string = item->string;
            (*end)->next = NULL;
            end = &(*end)->next;
        }
    }
    return result;
}

static const cJSON *parsed(const char *text) {
    return json_parse_pruned(&world.arena, text, strlen(text), NULL);
}

const char *world_resource(const cJSON *object) {
    const char *name = json_text(object, "kind");
    enum kind kind = kind_named(name);
    if (kind != KIND_COUNT)
        return kind_info[kind].resource;
    char *resource = arena_printf(&world.arena, "%ss", name);
    for (char *at = resource; *at; at++)
        *at = (char)tolower(*at);
    return resource;
}

const char *review_of(const cJSON *request, struct arena *arena) {
    const cJSON *object = json_get(request, "object"), *change = json_get(request, "old");
    const cJSON *old = change ? merge(object, change, arena) : NULL;
    return arena_printf(
        arena,
        "{\"apiVersion\":\"admission.k8s.io/v1\",\"kind\":\"AdmissionReview\",\"request\":{\"uid\":\"r\","
        "\"operation\":\"%s\",\"resource\":{\"resource\":\"%s\"},\"subResource\":\"%s\",\"namespace\":\"%s\","
        "\"dryRun\":false,\"userInfo\":{\"username\":\"%s\",\"groups\":[\"g\"]},\"object\":%s,\"oldObject\":%s}}",
        old ? "UPDATE" : "CREATE", str_or(json_text(request, "resource"), world_resource(object)),
        str_or(json_text(request, "subresource"), ""), str_or(json_text(object, "metadata.namespace"), ""),
        str_or(json_text(request, "user"), "ada"), printed(object, arena), old ? printed(old, arena) : "null");
}

static struct stored *find(const char *resource, const char *namespace, const char *name) {
    for (struct stored *each = world.log; each; each = each->next)
        if (!each->replaced && !each->deleted && str_eq(each->name, name) && str_eq(each->resource, resource) &&
            (!namespace || str_eq(each->namespace, namespace)))
            return each;
    return NULL;
}

const struct stored *world_find(const char *resource, const char *name) {
    return find(resource, NULL, name);
}

static struct stored *store(const char *resource, const char *namespace, const cJSON *object) {
    const char *name = str_or(json_text(object, "metadata.name"), "");
    struct stored *old = find(resource, namespace, name), *new = ARENA_NEW(&world.arena, struct stored, 1);
    const char *uid = json_text(old ? old->object : object, "metadata.uid");
    int64_t generation = json_integer(old ? old->object : NULL, "metadata.generation", 0);
    generation += !old || str_eq(resource, "gpuledgers");
    struct buf stamp = {0};
    buf_printf(&stamp, "{\"metadata\":{\"resourceVersion\":\"%" PRId64 "\"", ++world.version);
    json_put_integer(&stamp, "generation", generation);
    json_put_member(&stamp, "uid", uid ? uid : arena_printf(&world.arena, "uid-%" PRId64, world.version));
    json_put_member(&stamp, "namespace", namespace);
    json_put_member(&stamp, "creationTimestamp", old ? NULL : timestamp_format(world.fake.now.unix_ms).text);
    buf_puts(&stamp, "}}");
    object = merge(object, parsed(stamp.data), &world.arena);
    buf_free(&stamp);
    *new = (struct stored){resource, namespace, name, printed(object, &world.arena), object, .version = world.version};
    if (old)
        old->replaced = true;
    LL_APPEND(world.log, new);
    return new;
}

const struct stored *world_store(const cJSON *object) {
    return store(world_resource(object), json_text(object, "metadata.namespace"), object);
}

struct api_address {
    const char *resource, *namespace, *name, *query;
    bool of_status;
};

static struct api_address address_of(const char *path) {
    char *query = arena_strdup(&world.arena, path), *rest = strsep(&query, "?");
    const char *words[10] = {0}, **at = words + (str_starts(path, "/apis/") ? 4 : 3), *namespace = NULL;
    for (size_t i = 0; rest; i++) {
        REQUIRE(i < ARRAY_LEN(words) - 1, "%s", path);
        words[i] = strsep(&rest, "/");
    }
    if (str_eq(at[0], "namespaces") && at[2]) {
        namespace = at[1];
        at += 2;
    }
    return (struct api_address){at[0], namespace, at[1], str_or(query, ""), at[2] != NULL};
}

static void answer(struct fake_call *call, int status, const char *body) {
    IN_PRODUCT(fake_reply(call, status, body));
}

static void serve_list(struct fake_call *call, struct api_address address) {
    struct buf list = {0};
    buf_printf(&list, "{\"metadata\":{\"resourceVersion\":\"%" PRId64 "\"},\"items\":[", world.version);
    for (const struct stored *each = world.log; each && !str_eq(address.query, "limit=1"); each = each->next) {
        if (!each->replaced && !each->deleted && str_eq(each->resource, address.resource)) {
            json_put_comma(&list);
            buf_puts(&list, each->text);
        }
    }
    buf_puts(&list, "]}");
    answer(call, 200, list.data);
    buf_free(&list);
}

/* Of a JSON Patch, which releases a launcher, only the lifting of its gate is applied. */
static void serve_write(struct fake_call *call, struct api_address address) {
    const char *method = call->request.method;
    const cJSON *body = strict_json(call->request.body, call->request.length, &world.arena);
    const char *version = json_text(body, "metadata.resourceVersion");
    bool create = str_eq(method, "POST");
    const struct stored *old =
        find(address.resource, address.namespace, create ? json_text(body, "metadata.name") : address.name);
    if (world.read_only && call->request.lane != LANE_LEDGER) {
        answer(call, 403, "{}");
    } else if (!create && !old) {
        answer(call, 404, "{}");
    } else if (create && address.name) { /* An eviction. The pod stops at once. */
        if (old && !json_at(body, "deleteOptions.dryRun"))
            store(address.resource, address.namespace, old->object)->deleted = true;
        answer(call, old ? 201 : 404, "{}");
    } else if (old && (create || (version && strtoll(version, NULL, 10) != old->version))) {
        answer(call, 409, "{}");
    } else {
        const cJSON *object = body;
        if (old && address.of_status && str_eq(method, "PUT"))
            object = merge(merge(old->object, parsed("{\"status\":null}"), &world.arena),
                           merge(body, parsed("{\"metadata\":{},\"spec\":null}"), &world.arena), &world.arena);
        else if (old && !str_eq(method, "PUT"))
            object = merge(old->object, cJSON_IsArray(body) ? parsed("{\"spec\":{\"schedulingGates\":null}}") : body,
                           &world.arena);
        struct stored *new = store(address.resource, address.namespace, object);
        new->deleted = str_eq(method, "DELETE");
        answer(call, create ? 201 : 200, new->text);
    }
}

static void serve_call(struct fake_call *call) {
    struct api_address address = address_of(call->request.path);
    const char *watched = "watch=true&resourceVersion=";
    if (str_eq(address.resource, "gpubalances") && world.lacks_balances) {
        answer(call, 404, "{}");
    } else if (!str_eq(call->request.method, "GET")) {
        serve_write(call, address);
    } else if (address.name) {
        const struct stored *found = find(address.resource, address.namespace, address.name);
        answer(call, found ? 200 : 404, found ? found->text : "{}");
    } else if (str_starts(address.query, watched)) {
        struct stream *stream = ARENA_NEW(&world.arena, struct stream, 1);
        *stream = (struct stream){call, address.resource, strtoll(address.query + strlen(watched), NULL, 10), streams};
        streams = stream;
        IN_PRODUCT(fake_stream(call, ""));
    } else if (!str_eq(address.resource, world.withheld) || str_eq(address.query, "limit=1")) {
        serve_list(call, address);
    }
}

static bool serve_stream(struct stream *stream) {
    bool served = false;
    for (const struct stored *each = stream->position < world.version ? world.log : NULL; each; each = each->next) {
        if (each->version <= stream->position || !str_eq(each->resource, stream->resource) ||
            stream->call->state != FAKE_OPEN)
            continue;
        const char *event = arena_printf(&world.arena, "{\"type\":\"%s\",\"object\":%s}\n",
                                         each->deleted ? "DELETED" : "MODIFIED", each->text);
        IN_PRODUCT(fake_stream(stream->call, event));
        served = true;
    }
    stream->position = world.version;
    if (stream->call->state != FAKE_OPEN || world.fake.now.ms < stream->call->sent_ms + WATCH_MS)
        return served;
    answer(stream->call, 200, "");
    return true;
}

static bool serve(void) {
    bool served = false;
    for (const struct fake_call *last = world.fake.last; last_seen != last; served = true) {
        last_seen = last_seen ? last_seen->next : world.fake.calls;
        if (last_seen->state == FAKE_OPEN)
            serve_call(last_seen);
    }
    for (struct stream **link = &streams; *link;) {
        served |= serve_stream(*link);
        if ((*link)->call->state == FAKE_OPEN)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
    return served;
}

/* Until nothing is left to do at this instant. Returns when there will be. */
static int64_t turn(void) {
    for (int turns = 0; turns < MAX_TURNS; turns++) {
        int64_t wake = NEVER;
        IN_PRODUCT(wake = replica_step(world.replica, true, world.fake.now));
        if (serve() || wake <= world.fake.now.ms)
            continue;
        for (const struct stream *stream = streams; stream; stream = stream->next)
            wake = min64(wake, stream->call->sent_ms + WATCH_MS);
        return wake;
    }
    world.spun = true;
    return world.fake.now.ms + SECOND_MS;
}

static void pass_until(int64_t ms, const int *done) {
    int64_t end = world.fake.now.ms + ms;
    for (int64_t wake = turn(); world.fake.now.ms < end && !*done; wake = turn())
        fake_advance(&world.fake, min64(wake, end) - world.fake.now.ms);
}

void world_pass(int64_t ms) {
    pass_until(ms, &(int){0});
}

static struct api_call *send_call(struct api *self, const struct api_request *request) {
    (void)self;
    if (world.no_memory_to_send && world.no_memory_to_send())
        return NULL;
    bool before = world.in_product;
    world.in_product = false;
    struct api_call *call = world.fake.api.send(&world.fake.api, request);
    world.in_product = before;
    return call;
}

static void cancel_call(struct api *self, struct api_call *call) {
    (void)self;
    world.fake.api.cancel(&world.fake.api, call);
}

static void on_decision(void *context, const struct answered *decision, struct instant now) {
    (void)context, (void)now;
    const struct verdict *verdict = &decision->admission->review.verdict;
    REQUIRE(strlen(str_or(verdict->detail, "")) + strlen(str_or(verdict->charge, "")) < 16 << 20, "the log's line");
}

static void on_notice(void *context, const struct notice *notice, struct instant now) {
    (void)context, (void)now;
    REQUIRE(*notice->reason && notice->text && notice->name, "an Event about a %s", kind_info[notice->kind].name);
}

void world_prepare(void) {
    world = (struct world){0};
    fake_api_init(&world.fake);
    api = (struct api){.send = send_call, .cancel = cancel_call};
    streams = NULL;
    last_seen = NULL;
    world.settings = settings_default();
    world.settings.cozystack = true;
    world.settings.usage_interval_ms = MINUTE_MS;

    /* Stored once and then copied, since this runs for every input. */
    static struct world first;
    if (!first.log) {
        for (const struct yaml_document *document = cluster_objects(); document; document = document->next)
            world_store(document->tree);
        first = world;
        world.arena = (struct arena){0};
    }
    world.version = first.version;
    struct stored **end = &world.log;
    for (const struct stored *each = first.log; each; each = each->next, end = &(*end)->next)
        *end = memcpy(ARENA_NEW(&world.arena, struct stored, 1), each, sizeof *each);
}

bool world_start(void) {
    IN_PRODUCT(world.replica = replica_new(&api, &world.settings, 1, NULL));
    if (!world.replica)
        return false;
    router = (struct router){.engine = replica_engine(world.replica), .decided = on_decision};
    client_connect(engine_cluster(router.engine), &(struct client){.api = &api, .tell = on_notice});
    world_pass(0);
    return true;
}

void world_stop(void) {
    if (world.replica)
        engine_abandon(router.engine, world.fake.now);
    replica_free(world.replica);
    REQUIRE(fake_open_count(&world.fake) == 0, "a request outlives the replica");
    fake_api_free(&world.fake);
    arena_free(&world.arena);
    world.replica = NULL;
}

struct instant __wrap_clock_now(void);
struct instant __wrap_clock_now(void) {
    return world.fake.now;
}

void __wrap_server_answer(struct server_call *call, int status, const char *type, const char *body, size_t length);
void __wrap_server_answer(struct server_call *call, int status, const char *type, const char *body, size_t length) {
    bool before = world.in_product;
    world.in_product = false;
    REQUIRE(!reply.status, "%s was answered twice", call->path);
    const struct stored *ledger = world_find("gpuledgers", "cluster");
    reply = (struct reply_seen){status, false, arena_strndup(&world.arena, body, length), "",
                                str_or(json_text(ledger ? ledger->object : NULL, "data"), "")};
    if (str_eq(type, "application/json")) {
        const cJSON *response = json_map(strict_json(body, length, &world.arena), "response");
        reply.allowed = json_true(response, "allowed");
        REQUIRE(json_text(response, "uid") && (reply.allowed || json_integer(response, "status.code", 0) >= 400), "%s",
                reply.text);
        REQUIRE(!reply.allowed || status == 200, "%s", reply.text);
        if (json_text(response, "patch")) {
            reply.patch = base64_text(&world.arena, json_text(response, "patch"));
            REQUIRE(cJSON_IsArray(strict_json(reply.patch, strlen(reply.patch), &world.arena)), "%s", reply.patch);
        }
    }
    world.in_product = before;
}

void __wrap_server_answer_text(struct server_call *call, int status, const char *text);
void __wrap_server_answer_text(struct server_call *call, int status, const char *text) {
    __wrap_server_answer(call, status, "text/plain", text, strlen(text));
}

void __wrap_server_hand_back(struct server_call *call, const char *text);
void __wrap_server_hand_back(struct server_call *call, const char *text) {
    __wrap_server_answer_text(call, 500, text);
}

struct reply_seen world_ask(const char *path, const char *body, size_t length) {
    reply = (struct reply_seen){0};
    struct server_call call = {.method = "POST",
                               .path = path,
                               .body = arena_strndup(&world.arena, body, length),
                               .length = length,
                               .arrived = world.fake.now};
    IN_PRODUCT(routes_handle(&router, &call));
    pass_until(REVIEW_MS, &reply.status);
    REQUIRE(reply.status, "L12: %s was not answered in time", path);
    return reply;
}

static struct strings lines;

static void add_line(const char *line) {
    lines.items = ARENA_GROW(&world.arena, lines.items, lines.count);
    lines.items[lines.count++] = line;
}

static void on_limit(void *context, const struct limit_use *use) {
    (void)context;
    REQUIRE(use->used >= 0, "%s %s", use->tenant, use->key);
    add_line(arena_printf(&world.arena, "%s uses %s of %s %s", use->tenant, quantity_format(use->used).text,
                          quantity_format(use->limit).text, use->key));
}

static void on_capacity(void *context, const struct capacity *capacity) {
    (void)context;
    add_line(arena_printf(&world.arena, "%s has %" PRId64 " free", capacity->class, capacity->free));
}

static void on_finding(struct finder *finder, const struct finding *finding) {
    (void)finder;
    add_line(arena_printf(&world.arena, "%s: %s", finding_name(finding->reason), finding->text));
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *world_counts(void) {
    struct engine_stats stats = engine_stats(router.engine);
    lines = (struct strings){0};
    add_line(arena_printf(&world.arena, "policy %s", str_or(stats.policy_hash, "none")));
    add_line(arena_printf(&world.arena, "state %s", str_or(replica_trouble(world.replica), "ready")));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        add_line(arena_printf(&world.arena, "kept %s %zu", kind_info[kind].resource, stats.objects[kind]));
    explain_each_limit(engine_explainer(router.engine), on_limit, NULL);
    explain_each_capacity(engine_explainer(router.engine), on_capacity, NULL);
    pools_each_capacity(engine_pools(router.engine), on_capacity, NULL);
    explain_each_finding(engine_explainer(router.engine), &(struct finder){on_finding, 4});
    qsort(lines.items, lines.count, sizeof *lines.items, by_text);
    struct buf text = {0};
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(&text, "%s\n", lines.items[i]);
    const char *copy = arena_strdup(&world.arena, text.data);
    buf_free(&text);
    return copy;
}
