/* init.c: `bursar init`. The classes that it proposes are put into the engine, which then says what today's use is. */
#include <stdlib.h>

#include "cli/init/classes.h"
#include "cli/shared/command.h"
#include "cli/shared/lists.h"
#include "cli/shared/quotas.h"
#include "codec/class.h"
#include "codec/node.h"
#include "codec/yaml.h"
#include "explain/report.h"
#include "model/key.h"

static const struct command_help HELP = {
    "Prints GPUClasses for the GPUs that the nodes have, and GPUBudgets in Audit from ResourceQuotas and today's use.\n"
    "The YAML applies as it is. Classes and budgets that exist are left alone, and nothing is changed.",
    .examples = "bursar init > gpus.yaml && kubectl apply -f gpus.yaml\nbursar init --from snapshot.json\n"};

struct team {
    const char *name;
    bool budgeted;
    struct amounts used;
};

struct init {
    struct source *source;
    struct inventory inventory;
    struct finder finder;
    struct quotas quotas;
    struct team *teams;
    size_t team_count;
};

static void read_node(const cJSON *object, struct arena *arena, struct init_node *node) {
    *node = (struct init_node){.hami = decode_annotation(object, "hami.io/node-nvidia-register") != NULL};
    node_decode(object, arena, arena, &node->node);
    for (size_t i = 0; i < node->node.allocatable.count; i++) {
        struct amount units = node->node.allocatable.items[i];
        struct amount *capacity = amounts_slot(&node->capacity, units.name, arena);
        const cJSON *stated = json_get(json_map(object, "status.capacity"), units.name);
        if (capacity && !decode_quantity(stated, ROUND_DOWN, &capacity->milli, NULL))
            capacity->milli = units.milli;
    }
}

static bool see(void *context, const struct manifest *manifest, struct error *err) {
    struct init *init = context;
    struct inventory *inventory = &init->inventory;
    struct arena *arena = inventory->arena;
    enum kind kind = source_kind_of(init->source, manifest);
    const char *flaw;
    if (kind == KIND_NODE && (inventory->nodes = ARENA_GROW(arena, inventory->nodes, inventory->node_count)))
        read_node(manifest->object, arena, &inventory->nodes[inventory->node_count++]);
    if (kind == KIND_CLASS && (inventory->classes = ARENA_GROW(arena, inventory->classes, inventory->class_count)))
        class_decode(manifest->object, arena, &inventory->classes[inventory->class_count++], &flaw);
    return arena->failed ? error_no_memory(err) : quotas_add(&init->quotas, init->source, manifest, err);
}

static void note_device_class(struct finder *finder, const struct finding *finding) {
    struct inventory *inventory = &CONTAINER_OF(finder, struct init, finder)->inventory;
    struct strings *names = &inventory->device_classes;
    if (finding->reason != FINDING_UNCLASSED_RESOURCE || finding->kind != KIND_DEVICE_CLASS || inventory->arena->failed)
        return;
    strings_add(names, arena_strdup(inventory->arena, finding->name), inventory->arena);
}

/* NULL when out of memory. The engine gives a tenant's rows together, so the search starts at the end. */
static struct team *team_named(struct init *init, const char *name) {
    struct arena *arena = &init->source->arena;
    for (size_t i = init->team_count; i > 0 && !arena->failed; i--)
        if (str_eq(init->teams[i - 1].name, name))
            return &init->teams[i - 1];
    struct team team = {.name = arena_strdup(arena, name)};
    return !arena->failed && LIST_APPEND(arena, init->teams, init->team_count, team)
               ? &init->teams[init->team_count - 1]
               : NULL;
}

static void note_use(void *context, const struct namespace_use *use) {
    struct init *init = context;
    struct team *team = team_named(init, use->namespace);
    struct amount *amount = team && use->milli ? amounts_slot(&team->used, use->key, &init->source->arena) : NULL;
    if (team)
        team->budgeted = use->budgeted;
    if (amount)
        amount->milli = use->milli;
}

static void put_budget(struct buf *yaml, struct init *init, const struct team *team) {
    struct amounts quota_limits = {0};
    struct buf notes = {0}, use = {0};
    for (size_t i = 0; i < init->quotas.count; i++) {
        const struct quota *quota = &init->quotas.items[i];
        if (!str_eq(quota->namespace, team->name))
            continue;
        init_comment(&notes, "ResourceQuota %s allows %s of %s%s.", quota->name, quantity_format(quota->milli).text,
                     quota->key, quota->scoped ? " to some pods only, which a budget cannot say" : "");
        bool known = amounts_find(quota_limits, quota->key);
        struct amount *limit = quota->scoped ? NULL : amounts_slot(&quota_limits, quota->key, &init->source->arena);
        if (limit)
            limit->milli = known ? min64(limit->milli, quota->milli) : quota->milli;
    }
    for (size_t i = 0; i < team->used.count; i++)
        buf_printf(&use, "%s%s %s", i ? ", " : "", team->used.items[i].name,
                   quantity_format(team->used.items[i].milli).text);
    struct amounts limits = quota_limits.count ? quota_limits : team->used;
    if (limits.count) {
        buf_printf(yaml, "---\n%s", buf_text(&notes));
        init_comment(yaml, "In use today: %s.", use.length ? buf_text(&use) : "nothing");
        buf_puts(yaml, "apiVersion: " BURSAR_API "\nkind: GPUBudget\nmetadata:\n");
        init_member(yaml, 2, "name", team->name);
        buf_puts(yaml, "spec:\n  enforcement: Audit\n  limits:\n");
    }
    for (size_t i = 0; i < limits.count; i++) {
        buf_puts(yaml, "    ");
        output_put_yaml_text(yaml, limits.items[i].name);
        buf_printf(yaml, ": %s\n", quantity_format(limits.items[i].milli).text);
    }
    yaml->failed |= notes.failed || use.failed;
    buf_free(&notes);
    buf_free(&use);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct team *)a)->name, ((const struct team *)b)->name);
}

static bool propose(struct init *init, struct offline *cluster, struct buf *yaml, struct error *err) {
    struct arena *arena = &init->source->arena;
    explain_each_finding(engine_explainer(offline_engine(cluster)), &init->finder);
    if (!arena->failed)
        init_put_classes(yaml, &init->inventory, &init->source->settings);
    const struct yaml_document *class;
    if (!yaml_read(arena, buf_text(yaml), yaml->length, &class, err))
        return false;
    for (; class; class = class->next)
        if (!offline_put(cluster, class->tree, err))
            return false;
    while (offline_step(cluster)) {
    }
    explain_each_namespace_use(engine_explainer(offline_engine(cluster)), note_use, init);
    for (size_t i = 0; i < init->quotas.count; i++)
        team_named(init, init->quotas.items[i].namespace);
    if (init->team_count && !arena->failed)
        qsort(init->teams, init->team_count, sizeof *init->teams, by_name);
    for (size_t i = 0; i < init->team_count && !arena->failed; i++)
        if (!init->teams[i].budgeted && !settings_exempt(&init->source->settings, init->teams[i].name))
            put_budget(yaml, init, &init->teams[i]);
    return (!arena->failed && !yaml->failed) || error_no_memory(err);
}

int command_init(struct invocation *call, struct error *err) {
    struct init init = {&call->source, {.arena = &call->source.arena}, .finder = {.found = note_device_class}};
    if (!command_parse(call, &HELP, source_flags(init.source), err))
        return call->status;
    struct buf yaml = {0};
    buf_puts(&yaml, "# Proposed by `bursar init`. A class's weight is what one unit adds to the budget key `total`. A "
                    "budget in Audit\n"
                    "# refuses nothing: watch `bursar usage`, set the limits that you mean, and change it to Deny.\n");
    struct offline *cluster = source_open(init.source, err)
                                  ? source_load(init.source, &(struct source_query){0, QUOTA_KINDS, see, &init}, err)
                                  : NULL;
    bool ok = cluster && propose(&init, cluster, &yaml, err);
    if (ok) {
        fputs(yaml.data, stdout);
        if (!strstr(yaml.data, "\n---\n"))
            output_print(stderr, COLOUR_YELLOW,
                         "Nothing to propose: no GPU lacks a class, and no namespace with GPUs a budget.\n");
    }
    buf_free(&yaml);
    return ok ? EXIT_YES : EXIT_USAGE;
}
