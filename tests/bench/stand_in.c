/* Stands in for the API server where the real one would not fit the machine. It checks nothing and selects nothing.
 *
 *     stand_in [RESOURCE COUNT TEMPLATE_FILE]...
 *
 * The resources of the command line are generated as they are listed, or with a COUNT of -1 not served. All else is
 * stored. It serves on a free port of 127.0.0.1, which it prints, and reads its files from the current folder. Beside
 * the API there are:
 *     POST /bench/pods/N       pod N of passing.json is created, and then deleted
 *     POST /bench/expire       every watch ends with 410 Gone
 *     POST /bench/arrivals/N   N more pods of waiting.json are stored
 *     POST /bench/turns/N      N times: the pod released longest ago is deleted, one arrives, and a release is awaited
 *     GET  /bench/counts       {releases, writes}: patches that left a pod without gates, and writes by resource
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/json.h"
#include "base/table.h"
#include "tests/bench/template.h"
#include "tests/bench/wire.h"

enum { HISTORY = 16384, MAX_RUNS = 4, NAME = 256, FIRST_VERSION = 1000000, CHUNK = 32 << 10, PATIENCE_S = 30 };

struct object {
    UT_hash_handle hh;
    cJSON *tree;
    struct object *prev, *next; /* In `released`. */
    char key[2 * NAME];
};

struct collection {
    UT_hash_handle hh;
    char name[NAME];
    struct run {
        long count;
        const char *template;
    } runs[MAX_RUNS];
    size_t run_count, event_count;
    long writes;
    struct object *objects;
    struct event {
        long version;
        char *line;
    } events[HISTORY];
    pthread_cond_t changed;
};

struct request {
    char method[8], namespace[NAME], resource[NAME], name[NAME], part[NAME], query[NAME * 4];
    bool of_benchmark;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Over all of these. */
static struct collection *collections;
static long version = FIRST_VERSION, expiries, arrivals, releases;
static struct object *released;
static const char *passing_pod;
static SSL_CTX *context;

static void *must(void *pointer) {
    if (!pointer)
        wire_die("out of memory, or a body that is not an object");
    return pointer;
}

static struct collection *collection_named(const char *name) {
    struct collection *collection;
    HASH_FIND_STR(collections, name, collection);
    if (!collection) {
        collection = must(calloc(1, sizeof *collection));
        snprintf(collection->name, NAME, "%s", name);
        pthread_cond_init(&collection->changed, NULL);
        HASH_ADD_STR(collections, name, collection);
    }
    return collection;
}

static void set(cJSON *object, const char *key, cJSON *value) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    cJSON_AddItemToObject(object, key, must(value));
}

static void put_tree(struct buf *out, const cJSON *tree) {
    char *text = must(cJSON_PrintUnformatted(tree));
    buf_puts(out, text);
    free(text);
}

/* Gives the object its next version. */
static void publish(struct collection *collection, const char *type, cJSON *tree) {
    struct buf line = {0};
    buf_printf(&line, "%ld", ++version);
    set(cJSON_GetObjectItem(tree, "metadata"), "resourceVersion", cJSON_CreateString(buf_text(&line)));
    buf_clear(&line);
    buf_printf(&line, "{\"type\":\"%s\",\"object\":", type);
    put_tree(&line, tree);
    buf_puts(&line, "}\n");
    struct event *event = &collection->events[collection->event_count++ % HISTORY];
    free(event->line);
    *event = (struct event){version, must(line.data)};
    pthread_cond_broadcast(&collection->changed);
}

static long parameter(const struct request *request, const char *name, long fallback) {
    const char *found = strstr(request->query, name);
    return found ? strtol(found + strlen(name), NULL, 10) : fallback;
}

static void list(const struct collection *collection, const struct request *request, struct buf *out) {
    long first = parameter(request, "continue=", 0), end = first + parameter(request, "limit=", INT_MAX), at = 0;
    buf_puts(out, "{\"items\":[");
    for (const struct run *run = collection->runs; run < collection->runs + collection->run_count; run++) {
        for (long i = max64(at, first); i < min64(at + run->count, end); i++) {
            buf_puts(out, i > first ? "," : "");
            template_expand(out, run->template, i - at);
        }
        at += run->count;
    }
    for (const struct object *object = collection->objects; object; object = object->hh.next, at++) {
        if (at >= first && at < end) {
            buf_puts(out, at > first ? "," : "");
            put_tree(out, object->tree);
        }
    }
    buf_printf(out, "],\"metadata\":{\"resourceVersion\":\"%ld\"", version);
    if (at > end)
        buf_printf(out, ",\"continue\":\"%ld\"", end);
    buf_puts(out, "}}");
}

static bool send_chunk(struct wire *wire, struct buf *chunk) {
    buf_printf(&wire->out, "%zx\r\n%s\r\n", chunk->length, buf_text(chunk));
    buf_clear(chunk);
    pthread_mutex_unlock(&lock);
    bool sent = wire_flush(wire);
    pthread_mutex_lock(&lock);
    return sent;
}

static bool watch(struct wire *wire, struct collection *collection, const struct request *request) {
    long position = parameter(request, "resourceVersion=", version), expiries_before = expiries;
    struct timespec end = {.tv_sec = time(NULL) + parameter(request, "timeoutSeconds=", 60)};
    size_t next = collection->event_count;
    while (next && collection->event_count - next <= HISTORY &&
           collection->events[(next - 1) % HISTORY].version > position)
        next--;
    buf_puts(&wire->out, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    struct buf chunk = {0};
    bool open = wire_flush(wire), over = false;
    while (open && !over) {
        over = expiries != expiries_before || collection->event_count - next > HISTORY;
        if (over)
            buf_puts(&chunk, "{\"type\":\"ERROR\",\"object\":{\"code\":410,\"message\":\"too old\"}}\n");
        while (!over && next < collection->event_count && chunk.length < CHUNK)
            buf_puts(&chunk, collection->events[next++ % HISTORY].line);
        if (chunk.length)
            open = send_chunk(wire, &chunk);
        else
            pthread_cond_timedwait(&collection->changed, &lock, &end);
        over |= time(NULL) >= end.tv_sec;
    }
    open = open && send_chunk(wire, &chunk);
    buf_free(&chunk);
    return open;
}

static struct object *find(const struct collection *collection, const char *namespace, const char *name) {
    struct object *object;
    char key[sizeof object->key];
    snprintf(key, sizeof key, "%s/%s", namespace, name);
    HASH_FIND_STR(collection->objects, key, object);
    return object;
}

/* Takes the tree. */
static struct object *create(struct collection *collection, cJSON *tree) {
    cJSON *metadata = cJSON_GetObjectItem(tree, "metadata");
    const char *name = must(cJSON_GetStringValue(cJSON_GetObjectItem(metadata, "name")));
    const char *namespace = str_or(cJSON_GetStringValue(cJSON_GetObjectItem(metadata, "namespace")), "");
    if (find(collection, namespace, name)) {
        cJSON_Delete(tree);
        return NULL;
    }
    struct object *object = must(calloc(1, sizeof *object));
    snprintf(object->key, sizeof object->key, "%s/%s", namespace, name);
    object->tree = tree;
    HASH_ADD_STR(collection->objects, key, object);
    char uid[NAME];
    snprintf(uid, sizeof uid, "5e1f0c1e-52b7-4a0e-9d53-%012ld", version);
    set(metadata, "uid", cJSON_CreateString(uid));
    set(metadata, "generation", cJSON_CreateNumber(1));
    set(metadata, "creationTimestamp", cJSON_CreateString("2026-01-01T00:00:00Z"));
    publish(collection, "ADDED", tree);
    return object;
}

/* Takes the tree. False if it was made from another version. */
static bool update(struct collection *collection, struct object *object, cJSON *tree, bool of_status) {
    cJSON *metadata = cJSON_GetObjectItem(object->tree, "metadata"), *given = cJSON_GetObjectItem(tree, "metadata");
    const cJSON *base = cJSON_GetObjectItem(given, "resourceVersion");
    bool current = !base || cJSON_Compare(base, cJSON_GetObjectItem(metadata, "resourceVersion"), true);
    for (const cJSON *field = tree->child; current && field; field = field->next)
        if (field != given && (!of_status || str_eq(field->string, "status")))
            set(object->tree, field->string, cJSON_Duplicate(field, true));
    if (current && !of_status)
        set(metadata, "generation",
            cJSON_CreateNumber(cJSON_GetNumberValue(cJSON_GetObjectItem(metadata, "generation")) + 1));
    if (current && cJSON_HasObjectItem(given, "finalizers"))
        set(metadata, "finalizers", cJSON_DetachItemFromObject(given, "finalizers"));
    if (current)
        publish(collection, "MODIFIED", object->tree);
    cJSON_Delete(tree);
    return current;
}

static void pass_pod(long number) {
    struct buf text = {0};
    template_expand(&text, passing_pod, number);
    cJSON *tree = must(cJSON_Parse(buf_text(&text)));
    publish(collection_named("pods"), "ADDED", tree);
    publish(collection_named("pods"), "DELETED", tree);
    cJSON_Delete(tree);
    buf_free(&text);
}

static bool is_gated(const cJSON *pod) {
    return cJSON_GetArraySize(cJSON_GetObjectItem(cJSON_GetObjectItem(pod, "spec"), "schedulingGates"));
}

static const cJSON *version_of(const cJSON *tree) {
    return cJSON_GetObjectItem(cJSON_GetObjectItem(tree, "metadata"), "resourceVersion");
}

/* RFC 7386. */
static void merge(cJSON *object, const cJSON *patch) {
    for (const cJSON *field = patch->child; field; field = field->next) {
        if (cJSON_IsNull(field)) {
            cJSON_DeleteItemFromObjectCaseSensitive(object, field->string);
        } else if (!cJSON_IsObject(field)) {
            set(object, field->string, cJSON_Duplicate(field, true));
        } else {
            if (!cJSON_IsObject(cJSON_GetObjectItemCaseSensitive(object, field->string)))
                set(object, field->string, cJSON_CreateObject());
            merge(cJSON_GetObjectItemCaseSensitive(object, field->string), field);
        }
    }
}

/* Takes the merge patch. False if it was made from another version. */
static bool apply_patch(struct collection *collection, struct object *object, cJSON *patch) {
    if (!cJSON_IsObject(patch))
        wire_die("want a merge patch for %s", object->key);
    bool current = !version_of(patch) || cJSON_Compare(version_of(patch), version_of(object->tree), true);
    bool was_gated = is_gated(object->tree);
    if (current) {
        merge(object->tree, patch);
        publish(collection, "MODIFIED", object->tree);
    }
    if (was_gated && !is_gated(object->tree)) {
        DL_APPEND(released, object);
        releases++;
    }
    cJSON_Delete(patch);
    return current;
}

static void add_waiting_pods(long count) {
    char *template = wire_file("waiting.json");
    struct buf text = {0};
    for (; count > 0; count--, buf_clear(&text)) {
        template_expand(&text, template, arrivals++);
        create(collection_named("pods"), must(cJSON_Parse(buf_text(&text))));
    }
    buf_free(&text);
    free(template);
}

static void take_turn(void) {
    struct collection *pods = collection_named("pods");
    struct object *pod = released;
    if (!pod)
        wire_die("no pod has been released");
    DL_DELETE(released, pod);
    HASH_DEL(pods->objects, pod);
    publish(pods, "DELETED", pod->tree);
    cJSON_Delete(pod->tree);
    free(pod);
    add_waiting_pods(1);
    struct timespec end = {.tv_sec = time(NULL) + PATIENCE_S};
    for (long before = releases; releases == before;)
        if (pthread_cond_timedwait(&pods->changed, &lock, &end))
            wire_die("no pod was released in place of a deleted one");
}

static void expire_watches(void) {
    expiries++;
    for (struct collection *collection = collections; collection; collection = collection->hh.next)
        pthread_cond_broadcast(&collection->changed);
}

static cJSON *parse_new(const struct request *request, const char *body) {
    cJSON *tree = must(cJSON_Parse(body));
    if (*request->namespace)
        set(cJSON_GetObjectItem(tree, "metadata"), "namespace", cJSON_CreateString(request->namespace));
    return tree;
}

static int answer_for_object(const struct request *request, const char *body, struct buf *out) {
    struct collection *collection = collection_named(request->resource);
    bool creates = str_eq(request->method, "POST");
    struct object *object =
        creates ? create(collection, parse_new(request, body)) : find(collection, request->namespace, request->name);
    if (!object)
        return creates ? 409 : 404;
    if (str_eq(request->method, "PUT") && !update(collection, object, must(cJSON_Parse(body)), *request->part))
        return 409;
    if (str_eq(request->method, "PATCH") && !apply_patch(collection, object, cJSON_Parse(body)))
        return 409;
    put_tree(out, object->tree);
    return 200;
}

static void put_counts(struct buf *out) {
    buf_printf(out, "{\"releases\":%ld,\"writes\":{", releases);
    for (const struct collection *collection = collections; collection; collection = collection->hh.next)
        json_put_integer(out, collection->name, collection->writes);
    buf_puts(out, "}}");
}

static int answer_for_benchmark(const struct request *request, struct buf *out) {
    long number = strtol(request->name, NULL, 10);
    if (str_eq(request->resource, "pods"))
        pass_pod(number);
    else if (str_eq(request->resource, "expire"))
        expire_watches();
    else if (str_eq(request->resource, "arrivals"))
        add_waiting_pods(number);
    else if (str_eq(request->resource, "turns"))
        while (number-- > 0)
            take_turn();
    else if (str_eq(request->resource, "counts"))
        put_counts(out);
    else
        return 404;
    return 200;
}

static int answer(const struct request *request, const char *body, struct buf *out) {
    if (request->of_benchmark)
        return answer_for_benchmark(request, out);
    if (collection_named(request->resource)->runs[0].count < 0)
        return 404;
    bool posts = str_eq(request->method, "POST");
    if (!str_eq(request->method, "GET"))
        collection_named(request->resource)->writes++;
    if (!*request->resource || str_eq(request->resource, "events"))
        buf_puts(out, "{}");
    else if (!*request->name && !posts)
        list(collection_named(request->resource), request, out);
    else
        return answer_for_object(request, body, out);
    return 200;
}

static struct request read_request(const char *head) {
    struct request request = {0};
    char target[sizeof request.query] = "", *rest = target;
    sscanf(head, "%7s /%1023s", request.method, target);
    char *path = strsep(&rest, "?");
    snprintf(request.query, sizeof request.query, "%s", str_or(rest, ""));
    request.of_benchmark = str_starts(path, "bench/");
    int prefix = str_starts(path, "apis/") ? 3 : str_starts(path, "api/") ? 2 : 1;
    while (prefix--)
        strsep(&path, "/");
    if (path && str_starts(path, "namespaces/")) {
        strsep(&path, "/");
        snprintf(request.namespace, sizeof request.namespace, "%s", strsep(&path, "/"));
    }
    sscanf(str_or(path, ""), "%255[^/]/%255[^/]/%255s", request.resource, request.name, request.part);
    return request;
}

static void *serve(void *fd) {
    struct wire wire;
    struct buf body = {0};
    for (bool open = wire_open(&wire, context, (int)(intptr_t)fd); open && wire_read(&wire); buf_clear(&body)) {
        struct request request = read_request(wire.in.data);
        int status = 0;
        pthread_mutex_lock(&lock);
        if (strstr(request.query, "watch=true"))
            open = watch(&wire, collection_named(request.resource), &request);
        else
            status = answer(&request, wire.body, &body);
        pthread_mutex_unlock(&lock);
        char first_line[NAME];
        snprintf(first_line, sizeof first_line, "HTTP/1.1 %d -", status);
        open = open && (!status || wire_send(&wire, first_line, buf_text(&body)));
    }
    buf_free(&body);
    wire_close(&wire);
    return NULL;
}

/* stored.jsonl has a resource's name, a space and an object on each line. */
static void load_stored(void) {
    for (char *rest = wire_file("stored.jsonl"), *line; (line = strsep(&rest, "\n")) && *line;) {
        struct collection *collection = collection_named(strsep(&line, " "));
        create(collection, must(cJSON_Parse(line)));
    }
}

int main(int argc, char **argv) {
    if (argc % 3 != 1)
        wire_die("usage: stand_in [RESOURCE COUNT TEMPLATE_FILE]...");
    for (char **argument = argv + 1; *argument; argument += 3) {
        struct collection *collection = collection_named(argument[0]);
        if (collection->run_count == MAX_RUNS)
            wire_die("at most %d templates for a resource", MAX_RUNS);
        long count = strtol(argument[1], NULL, 10);
        collection->runs[collection->run_count++] = (struct run){count, count < 0 ? NULL : wire_file(argument[2])};
    }
    signal(SIGPIPE, SIG_IGN);
    load_stored();
    passing_pod = wire_file("passing.json");
    context = wire_context(true);
    int port, listener = wire_listen(&port);
    printf("%d\n", port);
    fflush(stdout);
    for (pthread_t thread;; pthread_detach(thread)) {
        intptr_t fd = accept(listener, NULL, NULL);
        if (fd < 0 || pthread_create(&thread, NULL, serve, (void *)fd)) // NOLINT(performance-no-int-to-ptr)
            wire_die("cannot take a connection");
    }
}
