/* cleanup.c: removes what only a running operator would: its finalizers and its scheduling gate. One request at a time.
 */
#include <curl/curl.h>
#include <signal.h>

#include "base/json.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "codec/kinds.h"
#include "model/claim.h"
#include "model/names.h"
#include "net/client.h"
#include "sync/split.h"

enum { PAGE_SIZE = 200, ATTEMPTS = 5 };

/* A list in an object from which an entry is removed. */
struct place {
    const char *what, *path, *pointer;
    const char *key; /* Of an entry's name; NULL if the entry is its name. */
};
static const struct place FINALIZERS = {"finalizer", "metadata.finalizers", "/metadata/finalizers", NULL};
static const struct place GATES = {"scheduling gate", "spec.schedulingGates", "/spec/schedulingGates", "name"};

/* What is removed from the objects of one kind. */
struct target {
    const struct kind_info *kind;
    const struct place *place;
    const char *entry;
};

struct found {
    struct target target;
    const char *namespace, *name;
};

struct cleanup {
    bool dry_run;
    uv_loop_t loop;
    struct api *api;
    struct arena arena;
    struct found *found;
    size_t found_count;
};

/* One request and its answer. */
struct exchange {
    struct cleanup *cleanup;
    const struct target *target;
    struct split split; /* Of a list. */
    struct buf body;    /* Of any other answer. */
    int status;
    bool done, failed;
    struct error *err;
};

static bool is_ours(const struct target *target, const cJSON *entry) {
    const char *key = target->place->key;
    return str_eq(cJSON_GetStringValue(key ? json_get(entry, key) : entry), target->entry);
}

static bool has_ours(const struct target *target, const cJSON *object) {
    const cJSON *entries = json_list(object, target->place->path), *entry;
    cJSON_ArrayForEach (entry, entries) {
        if (is_ours(target, entry))
            return true;
    }
    return false;
}

static bool remember(struct cleanup *cleanup, const struct target *target, const cJSON *object, struct error *err) {
    const char *namespace = json_text(object, "metadata.namespace"), *name = json_text(object, "metadata.name");
    /* Names are printed, and only a valid one is sure to be harmless in a terminal. */
    if (!name || !name_is_subdomain(name) || (namespace && !name_is_label(namespace)))
        return error_set(err, "\"%.64s\" in \"%.64s\" is no object's name", str_or(name, ""), str_or(namespace, ""));
    struct arena *arena = &cleanup->arena;
    struct found found = {*target, namespace ? arena_strdup(arena, namespace) : NULL, arena_strdup(arena, name)};
    cleanup->found = ARENA_GROW(arena, cleanup->found, cleanup->found_count);
    if (arena->failed)
        return error_no_memory(err);
    cleanup->found[cleanup->found_count++] = found;
    return true;
}

static void on_list_data(void *context, const char *bytes, size_t length, struct instant now) {
    (void)now;
    struct exchange *exchange = context;
    struct span input = {bytes, length}, item;
    while (length && !exchange->failed) {
        enum split_result result = split_item(&exchange->split, &input, &item, exchange->err);
        if (result == SPLIT_NEED_MORE)
            return;
        struct arena arena = {0};
        const cJSON *object =
            result == SPLIT_PIECE ? json_parse_pruned(&arena, item.bytes, item.length, exchange->err) : NULL;
        exchange->failed = !object || (has_ours(exchange->target, object) &&
                                       !remember(exchange->cleanup, exchange->target, object, exchange->err));
        arena_free(&arena);
    }
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    struct exchange *exchange = context;
    exchange->done = true;
    exchange->status = response->status;
    buf_add(&exchange->body, response->body, response->length);
    if (!exchange->failed)
        exchange->failed = api_succeeded(response) ? exchange->body.failed && !error_no_memory(exchange->err)
                                                   : !api_failure(response, exchange->err);
}

/* Waits for the answer, and is true if that is a success. `body` may be NULL. */
static bool exchange_run(struct exchange *exchange, struct api_request request, const struct buf *path,
                         const struct buf *body) {
    struct cleanup *cleanup = exchange->cleanup;
    request.path = buf_text(path);
    request.body = body ? buf_text(body) : NULL;
    request.length = body ? body->length : 0;
    request.context = exchange;
    request.done = on_done;
    if (path->failed || (body && body->failed) || !cleanup->api->send(cleanup->api, &request))
        return error_no_memory(exchange->err);
    while (!exchange->done)
        uv_run(&cleanup->loop, UV_RUN_ONCE);
    return !exchange->failed;
}

static void exchange_free(struct exchange *exchange) {
    split_free(&exchange->split);
    buf_free(&exchange->body);
}

/* Leaves `token` escaped for a query, and empty after the last page. */
static bool read_token(const struct split *split, struct buf *token, struct error *err) {
    struct arena arena = {0};
    const cJSON *list = json_parse(&arena, buf_text(&split->envelope), split->envelope.length, err);
    bool ok = list && (json_get(list, "items") || error_set(err, "the answer is not a list"));
    char *escaped = curl_easy_escape(NULL, str_or(json_text(list, "metadata.continue"), ""), 0);
    buf_clear(token);
    buf_puts(token, str_or(escaped, ""));
    ok = ok && ((escaped && !token->failed) || error_no_memory(err));
    curl_free(escaped);
    arena_free(&arena);
    return ok;
}

/* Every page is read before anything is changed, so that the list cannot expire meanwhile. */
static bool find(struct cleanup *cleanup, const struct target *target, struct error *err) {
    struct buf path = {0}, token = {0};
    bool ok;
    do {
        buf_clear(&path);
        kind_path(&path, target->kind->versions[0], target->kind->resource, NULL, NULL);
        buf_printf(&path, "?limit=%d&continue=%s", PAGE_SIZE, buf_text(&token));
        struct exchange page = {.cleanup = cleanup, .target = target, .err = err};
        if (exchange_run(&page, (struct api_request){.method = "GET", .data = on_list_data}, &path, NULL)) {
            ok = read_token(&page.split, &token, err);
        } else {
            /* A CRD may be gone already. Whatever has no pods is not an API server. */
            ok = page.status == 404 && target->place != &GATES;
            buf_clear(&token);
        }
        exchange_free(&page);
    } while (ok && token.length);
    buf_free(&path);
    buf_free(&token);
    return ok || error_wrap(err, "cannot list %s", target->kind->resource);
}

/* The resourceVersion is the write's precondition, so the indices are those of the stored object. */
static void put_patch(struct buf *out, const struct target *target, const cJSON *object) {
    buf_puts(out, "[{\"op\":\"replace\",\"path\":\"/metadata/resourceVersion\",\"value\":");
    json_put_text(out, json_text(object, "metadata.resourceVersion"));
    const cJSON *entries = json_list(object, target->place->path), *entry;
    size_t kept = 0;
    cJSON_ArrayForEach (entry, entries) {
        if (is_ours(target, entry))
            buf_printf(out, "},{\"op\":\"remove\",\"path\":\"%s/%zu\"", target->place->pointer, kept);
        else
            kept++;
    }
    buf_puts(out, "}]");
}

enum outcome { REMOVED, ALREADY_GONE, CHANGED_MEANWHILE, REFUSED, UNREACHABLE };

static enum outcome outcome_of_failure(int status) {
    return status == 404 ? ALREADY_GONE : status == 409 ? CHANGED_MEANWHILE : status ? REFUSED : UNREACHABLE;
}

static enum outcome try_to_remove(struct cleanup *cleanup, const struct found *found, struct error *err) {
    const struct target *target = &found->target;
    struct exchange get = {.cleanup = cleanup, .err = err}, patch = get;
    struct api_request patching = {.method = "PATCH", .content_type = "application/json-patch+json"};
    struct buf path = {0}, body = {0};
    struct arena arena = {0};
    const cJSON *object = NULL;
    enum outcome outcome = ALREADY_GONE;
    kind_path(&path, target->kind->versions[0], target->kind->resource, found->namespace, found->name);
    if (exchange_run(&get, (struct api_request){.method = "GET"}, &path, NULL))
        object = json_parse_pruned(&arena, buf_text(&get.body), get.body.length, err);
    if (!object) {
        outcome = outcome_of_failure(get.status);
    } else if (has_ours(target, object)) {
        put_patch(&body, target, object);
        outcome = exchange_run(&patch, patching, &path, &body) ? REMOVED : outcome_of_failure(patch.status);
    }
    arena_free(&arena);
    buf_free(&path);
    buf_free(&body);
    exchange_free(&get);
    exchange_free(&patch);
    return outcome;
}

static enum outcome remove_ours(struct cleanup *cleanup, const struct found *found, struct error *err) {
    enum outcome outcome = CHANGED_MEANWHILE;
    for (int attempt = 0; attempt < ATTEMPTS && outcome == CHANGED_MEANWHILE; attempt++)
        outcome = try_to_remove(cleanup, found, err);
    return outcome;
}

static void print_line(const struct found *found, const char *action) {
    const struct target *target = &found->target;
    printf("%s %s%s%s: %s %s %s\n", target->kind->name, str_or(found->namespace, ""), found->namespace ? "/" : "",
           found->name, action, target->place->what, target->entry);
    fflush(stdout);
}

static struct target finalizer_of(enum kind kind) {
    return (struct target){&kind_info[kind], &FINALIZERS, kind_info[kind].finalizer};
}

/* One object that cannot be changed does not hold up the others. */
static bool clean(struct cleanup *cleanup, struct error *err) {
    const struct target targets[] = {
        finalizer_of(KIND_CLAIM),
        finalizer_of(KIND_DEVICE),
        finalizer_of(KIND_CLASS),
        {&kind_info[KIND_POD], &GATES, CLAIMS_GATE},
    };
    for (size_t i = 0; i < ARRAY_LEN(targets); i++)
        if (!find(cleanup, &targets[i], err))
            return false;
    if (!cleanup->found_count)
        puts("Nothing to clean up.");
    size_t failures = 0;
    for (size_t i = 0; i < cleanup->found_count; i++) {
        const struct found *found = &cleanup->found[i];
        struct error cause = {""};
        enum outcome outcome = cleanup->dry_run ? REMOVED : remove_ours(cleanup, found, &cause);
        if (outcome == REMOVED || outcome == ALREADY_GONE) {
            print_line(found, cleanup->dry_run ? "would remove" : outcome == REMOVED ? "removed" : "no longer has");
            continue;
        }
        print_line(found, "FAILED to remove");
        if (outcome == UNREACHABLE)
            return error_set(err, "stopped after %zu of %zu objects: %s", i, cleanup->found_count, cause.text);
        if (!failures++)
            *err = cause;
    }
    return !failures || error_wrap(err, "%zu of %zu objects failed, the first with", failures, cleanup->found_count);
}

static int run(struct cleanup *cleanup, const struct kubeconfig_options *source, struct error *err) {
    struct kubeconfig kubeconfig;
    if (!kubeconfig_load(&kubeconfig, source, err))
        return EXIT_USAGE;
    int status = EXIT_USAGE, fault = uv_loop_init(&cleanup->loop);
    if (fault) {
        error_set(err, "%s", uv_strerror(fault));
        goto out;
    }
    signal(SIGPIPE, SIG_IGN);
    struct client *client = client_new(&cleanup->loop, &kubeconfig, err);
    if (client) {
        cleanup->api = client_api(client);
        status = clean(cleanup, err) ? EXIT_YES : EXIT_NO;
    }
    client_close(client);
    uv_run(&cleanup->loop, UV_RUN_DEFAULT);
    uv_loop_close(&cleanup->loop);
out:
    kubeconfig_free(&kubeconfig);
    return status;
}

int command_cleanup(int count, char **arguments, struct error *err) {
    struct cleanup cleanup = {0};
    struct kubeconfig_options source = {.files_first = true};
    bool help = count == 1 && str_eq(arguments[0], "-h");
    const struct flag flags[] = {
        {"kubeconfig", FLAG_TEXT, &source.path, "FILE", "Default: KUBECONFIG, else ~/.kube/config, as in kubectl."},
        {"context", FLAG_TEXT, &source.context, "NAME", "The kubeconfig's context."},
        {"dry-run", FLAG_BOOL, &cleanup.dry_run, NULL, "Print what would be removed, and change nothing."},
        {"help", FLAG_BOOL, &help, NULL, "Print this."},
        {0},
    };
    int status = help || flags_parse(flags, count, arguments, &cleanup.arena, err) ? EXIT_YES : EXIT_USAGE;
    if (status == EXIT_YES && help) {
        puts("Removes bursar's finalizers from every GPUClass, GPUClaim and GPUDevice, and its scheduling gate from "
             "every\n"
             "pod. Run it after `helm uninstall`: a running operator puts the finalizers back.\n"
             "It exits with 1 if anything may be left, and is safe to run again.\n\n"
             "Usage: bursar cleanup [FLAGS]\n");
        flags_print_help(flags, stdout);
    } else if (status == EXIT_YES) {
        status = run(&cleanup, &source, err);
    }
    arena_free(&cleanup.arena);
    return status;
}
