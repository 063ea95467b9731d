#include "cli/diff/diff.h"

#include <strings.h>

#include "cli/shared/command.h"
#include "cli/shared/lists.h"
#include "cli/shared/schema.h"
#include "cli/shared/simulate.h"
#include "codec/fields.h"

static const struct command_help HELP = {
    "Shows what a change would do to today's cluster: the limits, guarantees, modes, hours and parents that change, "
    "the\n"
    "tenants that are pushed over or brought back, the jobs that would be evicted, and the running workloads that "
    "would\n"
    "be refused at their next restart. --policy is the new policy only. Exits with 1 if the change pushes a tenant "
    "over,\n"
    "evicts a job, refuses a workload or fails.",
    NULL,
    0,
    0,
    "bursar diff -f budgets/\n"
    "bursar diff --policy policy/\n"
    "bursar diff --delete gpubudget/vision --from snapshot.yaml -o json\n",
};

static const struct resource OWNERS[] = {
    {"Job", "jobs", {"batch/v1"}},
    {"ReplicaSet", "replicasets", {"apps/v1"}},
    {"StatefulSet", "statefulsets", {"apps/v1"}},
    {0},
};

/* An object that is changed, once or more. */
struct target {
    struct index_key key; /* Its name, in the scope of its kind_info. */
    const cJSON *today;   /* NULL if it is new. */
};

/* An object of -f or --delete. */
struct change {
    const struct manifest *manifest;
    bool removes;
    struct target *target;
};

struct comparison {
    struct diff diff;
    struct change *changes;
    size_t change_count;
    struct index targets;
    const cJSON *policy; /* The operator's ConfigMap, if -f has it. */
    struct table tables[PARTS];
    size_t worse;
};

static bool add_change(struct comparison *all, const struct manifest *manifest, bool removes, struct error *err) {
    if (!manifest)
        return error_no_memory(err);
    struct target *target = index_get(&all->targets, &kind_info[kind_named(manifest->kind)],
                                      decode_meta(manifest->object).name, sizeof *target);
    return (target && LIST_APPEND(all->diff.arena, all->changes, all->change_count,
                                  (struct change){manifest, removes, target})) ||
           error_no_memory(err);
}

static bool read_change(void *context, const struct manifest *manifest, struct error *err) {
    struct comparison *all = context;
    struct source *source = all->diff.source;
    enum kind kind = source_kind_of(source, manifest);
    const char *name = decode_meta(manifest->object).name;
    if (manifest_is(manifest, "ConfigMap", "v1") && str_eq(name, source->settings.policy_configmap))
        return source_keep(manifest, NULL, all->diff.arena, &all->policy, err);
    if (kind == KIND_BUDGET || kind == KIND_CLASS || kind == KIND_NAMESPACE || kind == KIND_RELEASE ||
        kind == KIND_DEVICE_CLASS)
        return schema_check(manifest, err) &&
               add_change(all,
                          manifest_keep(manifest, kind == KIND_RELEASE ? source->namespace : NULL, all->diff.arena),
                          false, err);
    output_print(stderr, COLOUR_DIM, "%s:%zu: skipped %s %s, which sets no limit\n", manifest->file, manifest->line,
                 manifest->kind, name);
    return true;
}

static bool read_deletion(struct comparison *all, const char *word, struct error *err) {
    size_t length = strcspn(word, "/");
    for (enum kind kind = KIND_CLASS; word[length] && kind <= KIND_BUDGET; kind++) {
        const char *kind_name = kind_info[kind].name, *plural = kind_info[kind].resource;
        if ((length != strlen(kind_name) && length != strlen(plural)) || strncasecmp(word, plural, length) != 0)
            continue;
        struct manifest *manifest = ARENA_NEW(all->diff.arena, struct manifest, 1);
        const cJSON *object = simulate_bare(kind_name, NULL, word + length + 1, all->diff.arena);
        if (manifest)
            *manifest = (struct manifest){object, kind_name, .api_version = ""};
        return add_change(all, object ? manifest : NULL, true, err);
    }
    return error_set(err, "--delete takes gpubudget/NAME or gpuclass/NAME, not \"%.64s\"", word);
}

static bool see(void *context, const struct manifest *manifest, struct error *err) {
    struct comparison *all = context;
    enum kind kind = kind_named(manifest->kind);
    struct target *target =
        kind == KIND_COUNT ? NULL : index_find(&all->targets, &kind_info[kind], decode_meta(manifest->object).name);
    return (!target || source_keep(manifest, NULL, all->diff.arena, &target->today, err)) &&
           diff_note_running(&all->diff, manifest, err);
}

/* As kubectl apply merges: a stored key stays unless it is set to null, or was applied last time and is now gone. */
static void put_merged(struct buf *out, const char *field, const cJSON *wanted, const cJSON *today, const cJSON *last) {
    const cJSON *item, *own = json_map(json_map(wanted, "metadata"), field);
    json_put_key(out, field);
    buf_putc(out, '{');
    cJSON_ArrayForEach (item, own)
        json_put_member(out, item->string, cJSON_GetStringValue(item));
    cJSON_ArrayForEach (item, json_map(json_map(today, "metadata"), field))
        if (!json_get(own, item->string) && !json_get(json_map(json_map(last, "metadata"), field), item->string))
            json_put_member(out, item->string, cJSON_GetStringValue(item));
    buf_putc(out, '}');
}

/* What the API server would store. Age decides between classes in conflict, so a new one is made the youngest. */
static const cJSON *as_applied(struct diff *diff, const struct change *change) {
    const cJSON *wanted = change->manifest->object,
                *today = *decode_meta(change->target->today).uid ? change->target->today : NULL;
    const char *last_text = decode_annotation(today, "kubectl.kubernetes.io/last-applied-configuration");
    const cJSON *last = last_text ? json_parse(diff->arena, last_text, strlen(last_text), NULL) : NULL;
    struct buf out = {0};
    buf_printf(&out, "{\"kind\":\"%s\",\"metadata\":{", change->manifest->kind);
    json_put_member(&out, "name", decode_meta(wanted).name);
    json_put_member(&out, "namespace", json_text(wanted, "metadata.namespace"));
    json_put_member(&out, "creationTimestamp",
                    change->target->today ? json_text(change->target->today, "metadata.creationTimestamp")
                                          : timestamp_format(diff->source->now_ms + SECOND_MS).text);
    put_merged(&out, "labels", wanted, today, last);
    put_merged(&out, "annotations", wanted, today, last);
    buf_putc(&out, '}');
    json_put_copy(&out, "spec", json_get(wanted, "spec"));
    buf_putc(&out, '}');
    return output_parse(&out, diff->arena);
}

static bool apply(struct diff *diff, const struct change *change, struct error *err) {
    const struct manifest *manifest = change->manifest;
    const char *name = decode_meta(manifest->object).name;
    if (change->removes)
        return change->target->today ? offline_remove(diff->clusters[AFTER], manifest->object, err)
                                     : error_set(err, "there is no %s %s to delete", manifest->kind, name);
    struct verdict verdict = {0};
    struct submission submission = {.object = as_applied(diff, change)};
    bool ok =
        submission.object ? offline_submit(diff->clusters[AFTER], &submission, &verdict, err) : error_no_memory(err);
    if (ok && verdict.message)
        ok = error_set(err, "%s %s would be refused: %s", manifest->kind, name, verdict.message);
    verdict_free(&verdict);
    return ok || error_wrap(err, "%s:%zu", manifest->file, manifest->line);
}

static void print_workloads(const struct table *table, const char *effect, enum colour colour, const char *title) {
    for (const struct cell *row = table->cells; row != table->cells + table->count; row += W_COLUMNS) {
        if (!str_eq(row[W_EFFECT].text, effect))
            continue;
        if (title)
            output_print(stdout, COLOUR_BOLD, "%s\n", title);
        title = NULL;
        output_print(stdout, colour, "  %s %s/%s", row[W_KIND].text, row[W_NAMESPACE].text, row[W_NAME].text);
        if (row[W_REASON].text && !str_eq(effect, "Waiting"))
            output_print(stdout, COLOUR_NONE, ": %s of %s refused (%s)", row[W_REFUSED].text, row[W_OBJECTS].text,
                         row[W_REASON].text);
        putchar('\n');
        const char *message = str_eq(effect, "Refused") || str_eq(effect, "Waiting") ? row[W_MESSAGE].text : NULL;
        if (message)
            output_print(stdout, COLOUR_NONE, "    %.*s\n", (int)strcspn(message, "\n"), message);
    }
    if (!title)
        putchar('\n');
}

static bool print_text(const struct comparison *all, struct error *err) {
    static const char *const titles[] = {"Changes", "Tenants over a limit, or back within it", "New findings",
                                         "Evicted at once"};
    const struct table *workloads = &all->tables[PART_WORKLOADS];
    if (workloads->arena.failed)
        return error_no_memory(err);
    if (!all->tables[PART_CHANGES].count)
        output_print(stdout, COLOUR_NONE, "No limit, mode or parent changes.\n\n");
    for (enum part part = 0; part < PART_WORKLOADS; part++) {
        if (all->tables[part].count)
            output_print(stdout, COLOUR_BOLD, "%s\n", titles[part]);
        if (!table_print(&all->tables[part], FORMAT_TABLE, err))
            return false;
        if (all->tables[part].count)
            putchar('\n');
    }
    print_workloads(workloads, "Refused", COLOUR_RED, "Refused at their next restart");
    print_workloads(workloads, "Waiting", COLOUR_YELLOW, "Would wait at their next restart");
    print_workloads(workloads, "Admitted", COLOUR_GREEN, "No longer refused at their next restart");
    print_workloads(workloads, "StillRefused", COLOUR_YELLOW,
                    "Refused at their next restart, with or without the change");
    if (!all->tables[PART_EVICTIONS].count)
        output_print(stdout, all->worse ? COLOUR_NONE : COLOUR_GREEN, "%s\n",
                     all->worse ? "Nothing that runs would be evicted."
                                : "The change pushes no tenant over, and refuses no running workload.");
    return true;
}

static bool print_document(const struct comparison *all, enum format format, struct error *err) {
    static const char *const keys[PARTS] = {"changes", "tenants", "findings", "evictions", "workloads"};
    struct buf out = {0};
    buf_printf(&out, "{\"ok\":%s", all->worse ? "false" : "true");
    for (enum part part = 0; part < PARTS; part++) {
        json_put_key(&out, keys[part]);
        table_put_json(&out, &all->tables[part]);
    }
    buf_putc(&out, '}');
    return output_document(format, &out, err);
}

static struct offline *new_side(struct comparison *all, struct error *err) {
    struct source *source = all->diff.source;
    if (!all->policy || source->policy_dir)
        return source_new_cluster(source, source->policy_dir, err);
    struct labels files = decode_labels(json_map(all->policy, "data"), all->diff.arena);
    struct offline *cluster = offline_new(&source->settings, files, source->now_ms, err);
    if (!cluster)
        error_wrap(err, "the policy in ConfigMap %s does not load", source->settings.policy_configmap);
    return cluster;
}

static bool compare(struct comparison *all, struct strings files, struct strings deletions, struct error *err) {
    struct diff *diff = &all->diff;
    if (!files.count && !deletions.count && !diff->source->policy_dir)
        return error_set(err, "give the change with -f, --delete or --policy");
    bool ok = source_open(diff->source, err);
    for (size_t i = 0; ok && i < files.count; i++)
        ok = manifests_read(files.items[i], read_change, all, err);
    for (size_t i = 0; ok && i < deletions.count; i++)
        ok = read_deletion(all, deletions.items[i], err);
    if (ok && !all->change_count && !all->policy && !diff->source->policy_dir)
        return error_set(err, "the files have no budget, class, namespace or policy; for workloads, see bursar check");
    struct source_query query = {KIND_BIT(KIND_POOL_REQUEST), OWNERS, see, all};
    if (!ok || !(diff->clusters[BEFORE] = source_new_cluster(diff->source, NULL, err)))
        return false;
    diff->clusters[AFTER] = new_side(all, err);
    ok = diff->clusters[AFTER] && source_fill(diff->source, &query, diff->clusters, SIDES, err);
    for (size_t i = 0; ok && i < all->change_count; i++)
        ok = apply(diff, &all->changes[i], err);
    return ok && diff_compare_tenants(diff, all->tables, &all->worse, err) &&
           diff_find_evictions(diff, &all->tables[PART_EVICTIONS], &all->worse, err) &&
           diff_restart_all(diff, &all->tables[PART_WORKLOADS], &all->worse, err);
}

int command_diff(struct invocation *call, struct error *err) {
    struct comparison all = {.diff = {&call->source, .arena = &call->arena}};
    struct strings files = {0}, deletions = {0};
    const struct flag flags[] = {
        {"filename,f", FLAG_LIST, &files, "FILE|DIR|-",
         "Budgets, classes, namespaces or the policy's ConfigMap to apply."},
        {"delete", FLAG_LIST, &deletions, "KIND/NAME", "A gpubudget or a gpuclass to delete."},
        {"output,o", FLAG_CHOICE, &call->output, "table|json|yaml", "Default table."},
        FLAGS_OF(source_flags(all.diff.source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    bool ok = compare(&all, files, deletions, err) &&
              (format_is_for_people(call->format) ? print_text(&all, err) : print_document(&all, call->format, err));
    for (enum part part = 0; part < PARTS; part++)
        table_free(&all.tables[part]);
    offline_free(all.diff.clusters[BEFORE]);
    offline_free(all.diff.clusters[AFTER]);
    index_free(&all.diff.known);
    index_free(&all.targets);
    return !ok ? EXIT_USAGE : all.worse ? EXIT_NO : EXIT_YES;
}
