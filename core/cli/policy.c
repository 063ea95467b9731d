/* policy.c: `bursar policy check`, `push` and `status`. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/fleet.h"
#include "cli/output.h"
#include "codec/fields.h"
#include "engine/inquiry.h"
#include "lua/loader.h"

#define PUSHED_ANNOTATION "bursar.dev/pushed-hash"

enum { MOST_SHOWN = 10, POLL_US = 100000 };

static const struct command_help CHECK_HELP = {
    "Loads a policy folder under the operator's settings, and tries it on every tenant and node, and on a sample GPU\n"
    "request in every namespace. Errors name the file and the line. Specs are left out. Exits with 1 if it does not\n"
    "load or fails; refusing the sample is no failure.",
    "DIR", 1, 1,
    "bursar policy check my-policy\nbursar policy check my-policy --from tenants.yaml\n"
    "bursar policy check my-policy --load-only\n"};

static const struct command_help PUSH_HELP = {
    "Checks a policy folder, stores it in the policy's ConfigMap, and waits until every replica runs it. It refuses a\n"
    "ConfigMap that Helm, Argo CD or Flux manages, and one that was edited since the last push.",
    "DIR", 1, 1, "bursar policy push my-policy --dry-run\nbursar policy push my-policy\n"};

static const struct command_help STATUS_HELP = {
    "Shows the stored policy and the one that each replica runs. Exits with 1 if they differ, or no replica reports.",
    .examples = "bursar policy status\nbursar policy status -o json\n"};

struct trial {
    struct finder finder;
    struct engine *engine;
    size_t errors, warnings;
    bool out_of_memory;
};

static void show_finding(struct finder *finder, const struct finding *finding) {
    struct trial *trial = CONTAINER_OF(finder, struct trial, finder);
    bool error = finding->reason == FINDING_POLICY_ERROR;
    bool of_tenant = finding->kind == KIND_BUDGET || finding->kind == KIND_NAMESPACE || finding->kind == KIND_RELEASE;
    if ((error || of_tenant) && ++*(error ? &trial->errors : &trial->warnings) <= MOST_SHOWN)
        output_print(stdout, error ? COLOUR_RED : COLOUR_YELLOW, "%s: %s (%s %s)\n", error ? "error" : "warning",
                     finding->text, kind_info[finding->kind].name, finding->name);
}

static void try_admission(void *context, const struct namespace_use *use) {
    struct trial *trial = context;
    if (str_eq(use->key, "total")) /* Each namespace has that once. */
        trial->out_of_memory |= !engine_try_admission(trial->engine, use->namespace, &trial->finder);
}

static int check(struct source *source, const char *dir, struct labels *files, struct error *err) {
    if (!policy_dir_read(dir, &source->arena, files, err))
        return EXIT_USAGE;
    if (!files->count) {
        error_set(err, "%s has no policy files; bursar policy new makes some", dir);
        return EXIT_USAGE;
    }
    struct offline *cluster = offline_new(&source->settings, *files, source->now_ms, err);
    if (!cluster) {
        error_wrap(err, "the policy in %s does not load", dir);
        return EXIT_NO;
    }
    struct source_query query = {.without = KIND_BIT(KIND_POD) | KIND_BIT(KIND_RESOURCE_CLAIM) | KIND_BIT(KIND_VMI) |
                                            KIND_BIT(KIND_VM)};
    int status = EXIT_USAGE;
    if (source_fill(source, &query, &cluster, 1, err)) {
        struct engine *engine = offline_engine(cluster);
        struct trial trial = {.finder = {show_finding, MOST_SHOWN}, .engine = engine};
        engine_each_finding(engine, &trial.finder);
        engine_each_namespace_use(engine, try_admission, &trial);
        struct engine_stats stats = engine_stats(engine);
        if (trial.errors > MOST_SHOWN || trial.warnings > MOST_SHOWN)
            output_print(stdout, COLOUR_DIM, "Only the first are shown, of %zu errors and %zu warnings.\n",
                         trial.errors, trial.warnings);
        if (trial.out_of_memory)
            error_no_memory(err);
        else if (trial.errors)
            error_set(err, "the policy in %s fails", dir);
        else
            output_print(stdout, COLOUR_GREEN,
                         "Policy %s loads, and works for every tenant (namespaces: %zu, budgets: %zu, nodes: %zu).\n",
                         stats.policy_hash, stats.objects[KIND_NAMESPACE], stats.objects[KIND_BUDGET],
                         stats.objects[KIND_NODE]);
        status = trial.out_of_memory ? EXIT_USAGE : trial.errors ? EXIT_NO : EXIT_YES;
    }
    offline_free(cluster);
    return status;
}

int command_policy_check(struct invocation *call, struct error *err) {
    struct source source = {0};
    bool load_only = false;
    const struct flag flags[] = {{"load-only", FLAG_BOOL, &load_only, NULL, "Read no cluster, and try no tenant."},
                                 FLAGS_OF(source_flags(&source)),
                                 {0}};
    if (!command_parse(call, &CHECK_HELP, flags, err))
        return call->status;
    if (source.policy_dir) {
        error_set(err, "--policy has no use here: DIR is the policy");
        return EXIT_USAGE;
    }
    const char *nothing = "/dev/null";
    if (load_only)
        source.from = (struct strings){&nothing, 1};
    struct labels files;
    int status = source_open(&source, err) ? check(&source, call->operands.items[0], &files, err) : EXIT_USAGE;
    source_close(&source);
    return status;
}

static const char *annotation(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(json_get(json_map(object, "metadata.annotations"), key));
}

/* The tool that would put its own version back, or NULL. Flux and Argo CD come first, as they may run Helm. */
static const char *manager_of(const cJSON *map) {
    if (decode_label(map, "kustomize.toolkit.fluxcd.io/name") || decode_label(map, "helm.toolkit.fluxcd.io/name"))
        return "Flux";
    bool argo = annotation(map, "argocd.argoproj.io/tracking-id") || decode_label(map, "argocd.argoproj.io/instance");
    const cJSON *entry;
    cJSON_ArrayForEach (entry,
                        json_list(map, "metadata.managedFields")) /* Its older label is one that anyone may use. */
        argo |= str_starts(str_or(json_text(entry, "manager"), ""), "argocd");
    if (argo)
        return "Argo CD";
    bool helm = annotation(map, "meta.helm.sh/release-name") ||
                str_eq(decode_label(map, "app.kubernetes.io/managed-by"), "Helm");
    return helm ? "Helm" : NULL;
}

static bool was_edited(const cJSON *map, const struct stored_policy *stored) {
    const char *hash = stored->hash.text;
    return !str_eq(hash, annotation(map, PUSHED_ANNOTATION)) &&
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
        struct fleet fleet;
        bool read = fleet_read(source, &arena, &fleet, err) &&
                    (fleet.live || error_set(err, "no replica reports; see bursar doctor"));
        bool done = read;
        for (size_t i = 0; done && i < fleet.live; i++) {
            const char *why = fleet_difference(&fleet.replicas[i], &pushed, &arena);
            done = !why || error_set(err, "replica %s does not run it: %s", fleet.replicas[i].name, why);
        }
        arena_free(&arena);
        if (done) {
            output_print(stdout, COLOUR_GREEN, "Every replica runs it (%zu of %zu).\n", fleet.live, fleet.live);
            return true;
        }
        if (!read || clock_now().ms >= until_ms)
            return error_wrap(err, "the policy is stored, but is not known to be in force");
    }
}

static int ship(struct source *source, const struct push *push, const char *dir, struct error *err) {
    const char *name = source->settings.policy_configmap, *manager = manager_of(source->policy_map);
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
    int status = check(source, dir, &files, err);
    if (status == EXIT_YES)
        status = store(source, push, files, err);
    if (status != EXIT_YES || push->dry_run)
        return status;
    fflush(stdout);
    return await_replicas(source, files, push->timeout_ms, err) ? EXIT_YES : EXIT_NO;
}

int command_policy_push(struct invocation *call, struct error *err) {
    struct source source = {0};
    struct push push = {.timeout_ms = MINUTE_MS};
    const struct flag flags[] = {
        {"dry-run", FLAG_BOOL, &push.dry_run, NULL, "Check it, ask the API server, and store nothing."},
        {"overwrite", FLAG_BOOL, &push.overwrite, NULL, "Drop edits that were made in the ConfigMap itself."},
        {"timeout", FLAG_DURATION, &push.timeout_ms, "DURATION", "How long to wait for the replicas. Default 1m."},
        FLAGS_OF(source_cluster_flags(&source)),
        {0}};
    if (!command_parse(call, &PUSH_HELP, flags, err))
        return call->status;
    int status = source_open(&source, err) ? ship(&source, &push, call->operands.items[0], err) : EXIT_USAGE;
    source_close(&source);
    return status;
}

static const struct column STATUS_COLUMNS[] = {
    {"REPLICA", "name", 0},          {"STATE", "state", 0},       {"LEADER", "leader", 0},
    {"VERSION", "version", 0},       {"POLICY", "policyHash", 0}, {"CURRENT", "current", 0},
    {"SEEN", "seenAt", COLUMN_WIDE}, {"WHY", "why", 0},           {0}};

/* Returns whether every live replica runs the stored policy. */
static bool add_replicas(struct table *table, const struct fleet *fleet, const struct stored_policy *stored) {
    bool current = fleet->live > 0;
    for (size_t i = 0; i < fleet->count; i++) {
        const struct replica_report *replica = &fleet->replicas[i];
        bool live = i < fleet->live;
        const char *why = live ? fleet_difference(replica, stored, &table->arena) : "it has stopped reporting";
        current &= !live || !why;
        table_text(table, replica->name);
        table_text(table, !live ? "Gone" : (replica->trouble ? "NotReady" : "Ready"));
        table_bool(table, live && replica->leader);
        table_text(table, replica->version);
        table_cell(table, (struct cell){replica->policy_hash, .colour = why ? COLOUR_RED : COLOUR_GREEN});
        table_bool(table, !why);
        table_text(table, timestamp_format(replica->seen_ms).text);
        table_text(table, str_or(why, replica->trouble));
    }
    return current;
}

static int show_status(struct source *source, enum format format, struct error *err) {
    struct fleet fleet;
    if (!fleet_read(source, &source->arena, &fleet, err))
        return EXIT_USAGE;
    struct stored_policy stored = stored_policy_read(source, &source->arena);
    struct table table = {.columns = STATUS_COLUMNS};
    const char *name = source->settings.policy_configmap, *manager = manager_of(source->policy_map);
    bool current = add_replicas(&table, &fleet, &stored), ok;
    if (format_is_for_people(format)) {
        output_print(stdout, COLOUR_BOLD, "ConfigMap %s %s%s%s%s\n", name,
                     stored.present ? "has policy " : "does not exist", stored.present ? stored.hash.text : "",
                     manager ? ", managed by " : "", str_or(manager, ""));
        if (*stored.error.text)
            output_print(stdout, COLOUR_RED, "It does not load: %s\n", stored.error.text);
    }
    if (format == FORMAT_JSON || format == FORMAT_YAML) {
        struct buf json = {0};
        buf_puts(&json, "{\"stored\":{");
        json_put_member(&json, "configMap", name);
        json_put_member(&json, "policyHash", stored.present ? stored.hash.text : NULL);
        json_put_member(&json, "managedBy", manager);
        json_put_member(&json, "error", *stored.error.text ? stored.error.text : NULL);
        buf_puts(&json, "},\"items\":");
        table_put_json(&json, &table);
        buf_putc(&json, '}');
        ok = output_document(format, &json, err);
        buf_free(&json);
    } else {
        ok = table_print(&table, format, err);
    }
    table_free(&table);
    if (ok && !fleet.live)
        error_set(err, "no replica reports; see bursar doctor");
    return !ok ? EXIT_USAGE : (current ? EXIT_YES : EXIT_NO);
}

int command_policy_status(struct invocation *call, struct error *err) {
    struct source source = {0};
    const char *output = NULL;
    const struct flag flags[] = {OUTPUT_FLAG(&output), FLAGS_OF(source_flags(&source)), {0}};
    if (!command_parse(call, &STATUS_HELP, flags, err))
        return call->status;
    int status = source_open(&source, err) ? show_status(&source, format_named(output), err) : EXIT_USAGE;
    source_close(&source);
    return status;
}
