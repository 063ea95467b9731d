#include "cli/shared/budgets.h"

#include "budget/tree.h"
#include "cli/shared/balance.h"
#include "cli/shared/lists.h"
#include "cli/shared/output.h"
#include "codec/fields.h"
#include "model/key.h"

static int64_t amount_in(const cJSON *part, const char *map, const char *key) {
    int64_t milli = 0;
    return decode_quantity(json_get(json_map(part, map), key), ROUND_UP, &milli, NULL) ? milli : 0;
}

/* The policy may have capped them, so what they add is not known. */
static void add_grants(struct key_use *use, const cJSON *status, struct arena *arena) {
    struct buf text = {0};
    const cJSON *grant;
    cJSON_ArrayForEach (grant, json_list(status, "grants")) {
        const char *phase = json_text(grant, "phase");
        int64_t milli = amount_in(grant, use->period ? "hours" : "limits", use->key);
        if (!milli || str_eq(phase, "Lapsed"))
            continue;
        usage_put_grant(&text, use, milli, str_eq(phase, "Pending") ? json_text(grant, "from") : NULL,
                        str_or(json_text(grant, "until"), "?"), json_text(grant, "reason"));
        use->granted = str_eq(phase, "Active") ? NO_AMOUNT : use->granted;
    }
    use->grants = text.length ? arena_strdup(arena, buf_text(&text)) : NULL;
    arena->failed |= text.failed;
    buf_free(&text);
}

/* `part` is the status, or its hours or spend. */
static void add_keys(struct tenant_use *tenant, const cJSON *status, const cJSON *part, bool money,
                     struct arena *arena) {
    const char *period = json_text(part, "period");
    const cJSON *used;
    cJSON_ArrayForEach (used, json_map(part, "used")) {
        struct key key;
        const char *prefix = money ? SPEND_PREFIX : "", *name = used->string;
        bool limited = json_get(json_map(part, "limits"), name);
        struct key_use use = {arena_printf(arena, "%s%s", prefix, name),
                              arena_printf(arena, "%s%s", prefix, key_parse(name, &key, NULL) ? key.name : name),
                              amount_in(part, "used", name),
                              limited ? amount_in(part, "limits", name) : NO_AMOUNT,
                              .own = NO_AMOUNT,
                              .placed = NO_AMOUNT,
                              .period = period,
                              .waiting = amount_in(part, "waiting", name),
                              .guaranteed = amount_in(part, "guaranteed", name),
                              .borrowed = amount_in(part, "borrowed", name),
                              .lent = NO_AMOUNT,
                              .money = money,
                              .of_status = !period};
        if (str_eq(period, "Dates"))
            use.dates = arena_printf(arena, "until %s", str_or(json_text(part, "until"), "?"));
        enforcement_parse(json_text(part, "enforcement"), &use.enforcement);
        if (limited && use.key)
            add_grants(&use, status, arena);
        LIST_APPEND(arena, tenant->keys, tenant->key_count, use);
    }
}

static struct tenant_use *tenant_from(const cJSON *budget, struct arena *arena) {
    struct tenant_use *tenant = ARENA_NEW(arena, struct tenant_use, 1);
    const cJSON *status = json_map(budget, "status"), *ready = decode_condition(status, "Ready");
    if (!tenant)
        return NULL;
    tenant->name = str_or(json_text(budget, "metadata.name"), "");
    tenant->fault = status ? NULL : "bursar has written no status";
    if (str_eq(json_text(ready, "status"), "False"))
        tenant->fault = json_text(ready, "message");
    add_keys(tenant, status, status, false, arena);
    add_keys(tenant, status, json_map(status, "hours"), false, arena);
    add_keys(tenant, status, json_map(status, "spend"), true, arena);
    return tenant;
}

struct others {
    struct arena *arena;
    const char *top; /* It is left out, which cuts any cycle. */
    struct other {
        const char *parent;
        const cJSON *budget;
    } * items;
    size_t count;
};

static bool keep_other(void *context, const struct manifest *manifest, struct error *err) {
    struct others *others = context;
    const cJSON *budget;
    if (str_eq(json_text(manifest->object, "metadata.name"), others->top))
        return true;
    if (!source_keep(manifest, NULL, others->arena, &budget, err))
        return false;
    ARENA_APPEND(others->arena, others->items, others->count, json_text(budget, "status.parent"), budget);
    return !others->arena->failed || error_no_memory(err);
}

// NOLINTNEXTLINE(misc-no-recursion): it stops at TREE_MAX_DEPTH.
static void add_children(struct tenant_use *tenant, const struct others *others, int depth) {
    struct tenant_use **last = &tenant->children;
    for (size_t i = 0; depth < TREE_MAX_DEPTH && i < others->count; i++) {
        if (!str_eq(others->items[i].parent, tenant->name) ||
            !(*last = tenant_from(others->items[i].budget, others->arena)))
            continue;
        (*last)->parent = tenant;
        add_children(*last, others, depth + 1);
        last = &(*last)->next;
    }
}

const struct tenant_use *budgets_instead(struct source *source, const char *name, struct error *err) {
    struct resource resource = resource_of(KIND_BUDGET);
    struct others others = {&source->arena, .top = name};
    struct error cause = {""};
    const cJSON *budget;
    if (!statuses_can_answer(source))
        return NULL;
    if (!remote_get(source->remote, &resource, NULL, name, &source->arena, &budget, &cause)) {
        if (remote_status(source->remote) != 403)
            *err = cause;
        return NULL;
    }
    if (!budget) {
        error_set(err, "no GPUBudget is named %.253s", name);
        return NULL;
    }
    source->forbidden = false;
    *err->text = '\0';
    bool listed = remote_list(source->remote, &resource, (struct listing){.each = keep_other, .context = &others}, err);
    if (!listed && !remote_forbade(source->remote, err))
        return NULL;
    struct tenant_use *tenant = tenant_from(budget, &source->arena);
    if (tenant)
        add_children(tenant, &others, 0);
    if (source->arena.failed) {
        error_no_memory(err);
        return NULL;
    }
    output_print(stderr, COLOUR_DIM,
                 "You may not read the whole cluster, so this is from GPUBudgets, which show only the keys that they "
                 "limit or guarantee.%s\n",
                 listed ? "" : " You may not list them, so ask for each tenant below by its name.");
    return tenant;
}
