/* status.c: `bursar policy status`, the stored policy and the one that each replica runs. */
#include "cli/shared/command.h"
#include "cli/shared/replicas.h"

static const struct command_help HELP = {
    "Shows the stored policy and the one that each replica runs. Exits with 1 if they differ, or no replica reports.",
    .examples = "bursar policy status\nbursar policy status -o json\n"};

static const struct column COLUMNS[] = {
    {"REPLICA", "name", 0},          {"STATE", "state", 0},       {"LEADER", "leader", 0},
    {"VERSION", "version", 0},       {"POLICY", "policyHash", 0}, {"CURRENT", "current", 0},
    {"SEEN", "seenAt", COLUMN_WIDE}, {"WHY", "why", 0},           {0}};

/* Returns whether every live replica runs the stored policy. */
static bool add_replicas(struct table *table, const struct replicas *replicas, const struct stored_policy *stored) {
    bool current = replicas->live > 0;
    for (size_t i = 0; i < replicas->count; i++) {
        const struct replica_report *replica = &replicas->items[i];
        bool live = i < replicas->live;
        const char *why =
            live ? replicas_policy_difference(replica, stored, &table->arena) : "it has stopped reporting";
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
    struct replicas replicas;
    if (!replicas_read(source, &source->arena, &replicas, err))
        return EXIT_USAGE;
    struct stored_policy stored = stored_policy_read(source, &source->arena);
    struct table table = {.columns = COLUMNS};
    const char *name = source->settings.policy_configmap, *manager = stored_policy_manager(source->policy_map);
    bool current = add_replicas(&table, &replicas, &stored), ok;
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
    } else {
        ok = table_print(&table, format, err);
    }
    table_free(&table);
    if (ok && !replicas.live)
        error_set(err, "no replica reports; see bursar doctor");
    return !ok ? EXIT_USAGE : (current ? EXIT_YES : EXIT_NO);
}

int command_policy_status(struct invocation *call, struct error *err) {
    const struct flag flags[] = {OUTPUT_FLAG(&call->output), FLAGS_OF(source_flags(&call->source)), {0}};
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    return source_open(&call->source, err) ? show_status(&call->source, call->format, err) : EXIT_USAGE;
}
