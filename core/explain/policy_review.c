#include "explain/policy_review.h"

#include "explain/private.h"
#include "policy/policies.h"
#include "policy/views.h"

/* The resource names are there whether or not anything counts them. */
static struct value view_charge(const struct explainer *explainer, const struct facts *facts, const struct tally *price,
                                struct arena *arena) {
    struct value charge = view_tally(explainer->policies, price, (struct amounts){0}, arena);
    for (size_t i = 0; i < facts->amounts.count; i++) {
        struct amount asked = facts->amounts.items[i];
        int64_t priced = tally_get(price, counters_find(&explainer->pricing->counters, asked.name), SHARE_ALL);
        view_append(&charge, VALUE_AMOUNT(asked.name, priced ? priced : asked.milli), arena);
    }
    return view_named("charge", charge);
}

static struct value view_groups(const cJSON *user_info, struct arena *arena) {
    struct value groups = VALUE_ITEMS("groups", NULL, 0);
    const cJSON *group;
    cJSON_ArrayForEach (group, json_list(user_info, "groups"))
        view_append(&groups, VALUE_TEXT(NULL, str_or(cJSON_GetStringValue(group), "")), arena);
    return groups;
}

bool policy_review_ask(struct explainer *explainer, const struct asked *asked, const struct tally *price,
                       struct policy_review *lua) {
    lua->asked |= !policy_has_review(policies_running(explainer->policies));
    if (lua->asked)
        return true;
    struct arena arena = {0};
    arena_reserve(&arena, 4096);
    struct value request = VALUE_TABLE(
        NULL, VALUE_TEXT("kind", kind_info[asked->kind].name), VALUE_TEXT("namespace", asked->namespace),
        VALUE_TEXT("name", asked->name), VALUE_TEXT("operation", asked->update ? "UPDATE" : "CREATE"),
        VALUE_FLAG("dry_run", asked->dry_run), VALUE_TEXT("user", str_or(json_text(asked->user_info, "username"), "")),
        view_groups(asked->user_info, &arena),
        view_tenant_with_hours(explainer->policies, asked->tenant, VIEW_LINEAGE, &arena),
        view_charge(explainer, asked->facts, price, &arena),
        view_named("usage",
                   view_tally(explainer->policies, &asked->tenant->branch.used, asked->facts->amounts, &arena)),
        view_time(explainer->policies, &arena), VALUE_JSON("object", asked->object));
    struct error err;
    lua->asked = !arena.failed;
    if (!arena.failed && !policies_review(explainer->policies, request, &lua->result, &lua->text, &err)) {
        lua->failed = true;
        lua->result = POLICY_REFUSES;
        EXPLAIN(explainer, asked, "policy_failed", &lua->text, VALUE_TEXT("cause", err.text));
    }
    arena_free(&arena);
    return lua->asked;
}

bool policy_review_refuses(const struct explainer *explainer, const struct policy_review *lua) {
    return lua->result == POLICY_REFUSES && explainer->settings->enforcement == ENFORCE_DENY;
}

void policy_review_state(const struct explainer *explainer, const struct policy_review *lua, struct verdict *verdict) {
    if (lua->result != POLICY_ADMITS && verdict->outcome == OUTCOME_ADMITTED)
        verdict_object(verdict, lua->result == POLICY_WARNS ? ENFORCE_WARN : explainer->settings->enforcement,
                       lua->failed ? "PolicyError" : "Policy", buf_text(&lua->text));
}

void policy_review_note_charge(const struct explainer *explainer, const struct facts *facts, const struct tally *price,
                               struct verdict *verdict) {
    struct value charge = view_charge(explainer, facts, price, &verdict->arena);
    struct buf text = {0};
    for (size_t i = 0; i < charge.table.count; i++)
        buf_printf(&text, "%s%s=%s", i ? " " : "", charge.table.items[i].key,
                   quantity_format(charge.table.items[i].number).text);
    verdict->charge = arena_strdup(&verdict->arena, buf_text(&text));
    buf_free(&text);
}

bool policy_review_requester(struct explainer *explainer, const struct asked *asked, struct verdict *verdict,
                             struct requester *requester) {
    struct arena *arena = &verdict->arena;
    struct value kind = VALUE_TEXT("kind", json_text(asked->object, "kind")); /* It may be any workload's. */
    struct value request = VALUE_TABLE(
        NULL, kind, VALUE_TEXT("namespace", asked->namespace), VALUE_TEXT("name", asked->name),
        VALUE_TEXT("operation", asked->update ? "UPDATE" : "CREATE"),
        VALUE_TEXT("user", str_or(json_text(asked->user_info, "username"), "")), view_groups(asked->user_info, arena),
        VALUE_FLAG("cluster_wide", requester->cluster_wide), VALUE_JSON("object", asked->object));
    if (arena->failed)
        return false;
    struct buf text = {0};
    struct error err;
    bool ok = policies_requester(explainer->policies, request, &text, &requester->is_controller, &err);
    if (ok) {
        requester->name = arena_strdup(arena, buf_text(&text));
    } else {
        buf_clear(&text);
        EXPLAIN(explainer, asked, "policy_failed", &text, kind, VALUE_TEXT("cause", err.text));
        verdict_object(verdict, explainer->settings->enforcement, "PolicyError", buf_text(&text));
    }
    buf_free(&text);
    return ok && !arena->failed;
}
