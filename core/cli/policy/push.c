/* push.c: `bursar policy push`: checks a folder, stores it, and waits for the replicas. */
#include <unistd.h>

#include "cli/policy/check.h"
#include "cli/shared/command.h"
#include "cli/shared/replicas.h"
#include "codec/fields.h"
#include "lua/loader.h"

#define PUSHED_ANNOTATION "bursar.dev/pushed-hash"

enum { POLL_US = 100000 };

static const struct command_help HELP = {
    "Checks a policy folder, stores it in the policy's ConfigMap, and waits until every replica runs it. It refuses a\n"
    "ConfigMap that Helm, Argo CD or Flux manages, and one that was edited since the last push.",
    "DIR", 1, 1, "bursar policy push my-policy --dry-run\nbursar policy push my-policy\n"};

static bool was_edited(const cJSON *map, const struct stored_policy *stored) {
    const char *hash = stored->hash.text;
    return !str_eq(hash, decode_annotation(map, PUSHED_ANNOTATION)) &&
           !str_eq(hash, policy_hash_files((struct labels){0}).text) &&
           !str_eq(hash, policy_hash_files(policy_starter_files()).text);
}

static void put_removals(struct buf *body, const cJSON *data, struct labels kept) {
    const cJSON *item;
    cJSON_ArrayForEach (item, data) {
        if (loader_is_script(item->string) && !labels_get(kept, item->string)) {
            output_print(stdout, COLOUR_NONE, "  removed  %s\n", item->string);
            json_put_key(body, item->string);
            buf_puts(body, "null");
        }
    }
}

/* A whole ConfigMap, or a merge patch that holds only against the version that was read. Lists what changes. */
static void put_change(struct buf *body, const struct source *source, struct labels old, struct labels files) {
    const cJSON *map = source->policy_map;
    buf_puts(body, "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{");
    json_put_member(body, "name", source->settings.policy_configmap);
    json_put_member(body, "resourceVersion", json_text(map, "metadata.resourceVersion"));
    buf_printf(body, ",\"annotations\":{\"" PUSHED_ANNOTATION "\":\"%s\"}},\"binaryData\":{",
               policy_hash_files(files).text);
    put_removals(body, json_map(map, "binaryData"), (struct labels){0});
    buf_puts(body, "},\"data\":{");
    put_removals(body, json_map(map, "data"), files);
    for (size_t i = 0; i < files.count; i++) {
        const char *before = labels_get(old, files.items[i].key);
        if (!str_eq(before, files.items[i].value))
            output_print(stdout, COLOUR_NONE, "  %s  %s\n", before ? "changed" : "added  ", files.items[i].key);
        json_put_member(body, files.items[i].key, files.items[i].value);
    }
    buf_puts(body, "}}");
}

struct push {
    bool dry_run, overwrite;
    int64_t timeout_ms;
};

static int store(struct source *source, const struct push *push, struct labels files, struct error *err) {
    const char *name = source->settings.policy_configmap;
    struct stored_policy stored = stored_policy_read(source, &source->arena);
    bool same = str_eq(stored.hash.text, policy_hash_files(files).text);
    struct buf path = {0}, body = {0};
    kind_path(&path, "v1", "configmaps", source->settings.namespace, stored.present ? name : NULL);
    buf_printf(&path, "?fieldManager=bursar-policy-push%s", push->dry_run ? "&dryRun=All" : "");
    put_change(&body, source, stored.files, files);
    struct api_request request = {stored.present ? "PATCH" : "POST", path.data,
                                  stored.present ? "application/merge-patch+json" : NULL, .body = body.data};
    int status = EXIT_NO;
    if (path.failed || body.failed || source->arena.failed) {
        error_no_memory(err);
    } else if (!same && !push->overwrite && was_edited(source->policy_map, &stored)) {
        error_set(err,
                  "ConfigMap %s has edits that no push made; copy them to your folder, or drop them with --overwrite",
                  name);
    } else if (remote_send(source->remote, request, NULL, err)) {
        output_print(stdout, COLOUR_NONE, "ConfigMap %s %s.\n", name,
                     same ? "has it already" : (push->dry_run ? "would take it (dry run)" : "has it now"));
        status = EXIT_YES;
    } else if (remote_status(source->remote) == 409) {
        error_set(err, "someone changed ConfigMap %s just now, so nothing was written; look at it, and push again",
                  name);
    }
    buf_free(&path);
    buf_free(&body);
    return status;
}

static bool await_replicas(struct source *source, struct labels files, int64_t timeout_ms, struct error *err) {
    const struct stored_policy pushed = {true, files, .hash = policy_hash_files(files)};
    for (int64_t until_ms = clock_now().ms + timeout_ms;; usleep(POLL_US)) {
        struct arena arena = {0};
        struct replicas replicas;
        bool read = replicas_read(source, &arena, &replicas, err) &&
                    (replicas.live || error_set(err, "no replica reports; see bursar doctor"));
        bool done = read;
        for (size_t i = 0; done && i < replicas.live; i++) {
            const char *why = replicas_policy_difference(&replicas.items[i], &pushed, &arena);
            done = !why || error_set(err, "replica %s does not run it: %s", replicas.items[i].name, why);
        }
        arena_free(&arena);
        if (done) {
            output_print(stdout, COLOUR_GREEN, "Every replica runs it (%zu of %zu).\n", replicas.live, replicas.live);
            return true;
        }
        if (!read || clock_now().ms >= until_ms)
            return error_wrap(err, "the policy is stored, but is not known to be in force");
    }
}

static int ship(struct source *source, const struct push *push, const char *dir, struct error *err) {
    const char *name = source->settings.policy_configmap, *manager = stored_policy_manager(source->policy_map);
    if (!source->settings_map) {
        error_set(err, "bursar is not installed in namespace %s; say where it is with --operator-namespace",
                  source->settings.namespace);
        return EXIT_USAGE;
    }
    if (manager) {
        error_set(err, "%s manages ConfigMap %s and would undo a push; change the files %s", manager, name,
                  str_eq(name, POLICY_CONFIGMAP) ? "in its source" : "in the chart's value policy.files");
        return EXIT_NO;
    }
    struct labels files;
    int status = policy_check_folder(source, dir, &files, err);
    if (status == EXIT_YES)
        status = store(source, push, files, err);
    if (status != EXIT_YES || push->dry_run)
        return status;
    fflush(stdout);
    return await_replicas(source, files, push->timeout_ms, err) ? EXIT_YES : EXIT_NO;
}

int command_policy_push(struct invocation *call, struct error *err) {
    struct push push = {.timeout_ms = MINUTE_MS};
    const struct flag flags[] = {
        {"dry-run", FLAG_BOOL, &push.dry_run, NULL, "Check it, ask the API server, and store nothing."},
        {"overwrite", FLAG_BOOL, &push.overwrite, NULL, "Drop edits that were made in the ConfigMap itself."},
        {"timeout", FLAG_DURATION, &push.timeout_ms, "DURATION", "How long to wait for the replicas. Default 1m."},
        FLAGS_OF(source_first_flags(&call->source, CLUSTER_FLAGS)),
        {0}};
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    return source_open(&call->source, err) ? ship(&call->source, &push, call->operand, err) : EXIT_USAGE;
}
