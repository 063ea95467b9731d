#include "explain/figures.h"

#include "base/strings.h"
#include "budget/room.h"
#include "cluster/accounts.h"
#include "codec/gate.h"
#include "explain/private.h"

/* One key of one tenant, as a branch with a counter of its own. All are chained into one lineage: a price is 0 for the
 * counters of tenants that a request is not under. */
enum { MAX_CHILDREN = 32 }; /* Each is compared with all of a tenant's pods. */

struct figure {
    struct branch branch;
    struct bound bound;
    struct figure *next;
};

const char *figures_subject(const struct workload *workload, struct arena *arena) {
    struct buf text = {0};
    buf_printf(&text, "%s/%s%s", workload->kind->name, workload->name, workload->kind->key ? " " : "");
    for (size_t i = 0; i < workload->children.count && i < MAX_CHILDREN; i++)
        buf_printf(&text, "%s ", workload->children.items[i]);
    arena->failed |= text.failed;
    const char *subject = arena_strdup(arena, buf_text(&text));
    buf_free(&text);
    return subject;
}

static void read_children(const char *text, struct arena *arena, struct workload *workload) {
    for (size_t length; *text == ' ' && workload->children.count < MAX_CHILDREN; text += length) {
        length = strcspn(++text, " ");
        if (length && !strings_add(&workload->children, arena_strndup(arena, text, length), arena))
            return;
    }
}

bool figures_add_up(const char *reason) {
    return reason_is_over_limit(reason) || str_eq(reason, REASON_GUARANTEED);
}

/* How many such requests would start, if some of them would evict; else 0. */
static int64_t count_with_evictions(const struct explainer *explainer, const struct asked *asked,
                                    const struct tally *price, bool preemptible) {
    struct branch *tenant = &asked->tenant->branch;
    struct tally unit = {0}, none = {0};
    bool ok = tally_merge(&unit, price, 1) && (!preemptible || price_mark_preemptible(&unit));
    int64_t room =
        ok ? budget_room(cluster_budgets(explainer->cluster), tenant, &unit, &none, ENFORCE_DENY) : INT64_MAX;
    int64_t count =
        room < INT32_MAX ? advice_room_by_eviction(explainer, tenant, &unit, &none, asked->object, room, INT32_MAX) : 0;
    tally_free(&unit);
    return count > room ? count : 0;
}

bool figures_tell(const struct explainer *explainer, const struct asked *asked, const struct tally *price,
                  struct verdict *verdict) {
    const cJSON *annotations = json_map(asked->object, "metadata.annotations");
    const char *about = cJSON_GetStringValue(json_get(annotations, CHECK_ANNOTATION));
    if (!about)
        return false;
    const char *slash = strchrnul(about, '/');
    const char *kind = arena_strndup(&verdict->arena, about, (size_t)(slash - about));
    const char *name = slash + (*slash != 0), *children = strchrnul(name, ' ');
    const struct workload_kind scripted = {.name = str_or(kind, ""), .versions = {""}};
    struct workload workload = {*children ? &scripted : workload_kind_named(kind), asked->namespace,
                                .name = str_or(arena_strndup(&verdict->arena, name, (size_t)(children - name)), "")};
    read_children(children, &verdict->arena, &workload);
    if (workload.kind && str_eq(workload.kind->versions[0], KUBEVIRT_API))
        workload.vmi = asked->object;
    bool over = verdict->outcome == OUTCOME_REFUSED && figures_add_up(verdict->reason);
    bool queues = asked->kind == KIND_RESOURCE_CLAIM ? kind_named(kind) != KIND_RESOURCE_CLAIM
                                                     : gate_index(asked->object, BUDGET_GATE) >= 0;
    bool preemptible = asked_is_preemptible(explainer, asked, queues);
    int64_t starting = queues ? count_with_evictions(explainer, asked, price, preemptible) : 0;
    struct workload_use has = {0};
    const struct account *single = accounts_find(asked->tenant, kind_named(kind), workload.name);
    bool ok = workload.kind ? advice_present_use(asked->tenant, &workload, &has)
                            : !single || tally_merge(&has.charge, &single->charge, 1);
    TREE_EACH_UP (at, &asked->tenant->branch) {
        const char *person = asked->facts ? asked->facts->user : NULL;
        for (size_t i = 0; ok && i < at->bound_count + (person ? at->per_user.limits.count : 0); i++) {
            const char *user = i < at->bound_count ? NULL : person;
            const struct bound *bound = user ? &at->user_bounds[i - at->bound_count] : &at->bounds[i];
            int64_t each = tally_get(price, bound->counter, SHARE_ALL);
            int64_t present = tally_get(&has.charge, bound->counter, SHARE_ALL);
            if (!each && !present)
                continue;
            const char *reason;
            int64_t left =
                room_left(cluster_budgets(explainer->cluster), &asked->tenant->branch, at, bound, preemptible, &reason);
            int64_t taken = quantity_multiply(each, starting * MILLI);
            int64_t used = taken ? min64(bound_use(at, bound), max64(0, bound->milli - taken)) : bound_use(at, bound);
            struct buf text = {0};
            buf_puts(&text, FIGURES_PREFIX "{");
            json_put_member(&text, "tenant", at->name);
            json_put_member(&text, "enforcement", enforcement_name(at->enforcement));
            json_put_member(&text, "key", bound->key);
            json_put_integer(&text, "limit", bound->milli);
            json_put_integer(&text, "used",
                             user ? tally_get(scope_of(at, user).used, bound->counter, SHARE_ALL) : used);
            json_put_member(&text, "user", user);
            if (!user && str_eq(reason, REASON_GUARANTEED))
                json_put_integer(&text, "guaranteedToOthers", max64(0, bound->milli - used - max64(left, taken)));
            json_put_integer(&text, "price", each);
            json_put_integer(&text, "held", present);
            json_put_integer(&text, "pods", has.pods);
            json_put_integer(&text, "claims", has.claims);
            json_put_member(&text, "whenFull", queues ? when_full_name(when_full_of(&asked->tenant->branch)) : NULL);
            buf_puts(&text, over ? ",\"over\":true}" : "}");
            verdict_inform(verdict, buf_text(&text));
            buf_free(&text);
        }
    }
    tally_free(&has.charge);
    return true;
}

/* Each figure has a counter of its own, so the same change serves the tenants' and the person's. */
static bool charge(const struct figures *figures, struct figure *figure, const struct tally *change) {
    return tree_charge(&figure->branch, change) &&
           (!figures->user || people_charge(&figure->branch, figures->user, change));
}

static struct figure *find_figure(struct figures *figures, const cJSON *told, enum enforcement enforcement) {
    const char *tenant = json_text(told, "tenant"), *key = json_text(told, "key"), *user = json_text(told, "user");
    struct figure **link = &figures->all, *last = NULL;
    for (; *link; last = *link, link = &last->next)
        if (str_eq((*link)->branch.name, tenant) && str_eq((*link)->bound.key, key) &&
            !(*link)->branch.user_bounds == !user)
            return *link;
    struct figure *figure = ARENA_NEW(&figures->arena, struct figure, 1);
    if (!figure)
        return NULL;
    *link = figure;
    tree_init(&figure->branch, tenant);
    figure->bound = (struct bound){key, last ? last->bound.counter + 1 : 1, .milli = json_integer(told, "limit", 0)};
    *(user ? &figure->branch.user_bounds : &figure->branch.bounds) = &figure->bound;
    *(user ? &figure->branch.per_user.limits.count : &figure->branch.bound_count) = 1;
    figures->user = str_or(figures->user, user);
    figure->branch.enforcement = enforcement;
    struct tally used = {0};
    bool ok = (!last || tree_set_parent(&last->branch, &figure->branch)) &&
              tally_add(&used, figure->bound.counter, SHARE_ALL, json_integer(told, "used", 0)) &&
              charge(figures, figure, &used);
    tally_free(&used);
    return ok ? figure : NULL;
}

bool figures_read(struct figures *figures, const char *text, struct demand *demand, struct error *err) {
    const cJSON *told = json_parse(&figures->arena, text, strlen(text), NULL);
    enum enforcement enforcement;
    int64_t price = json_integer(told, "price", -1);
    if (!json_text(told, "tenant") || !json_text(told, "key") || price < 0 ||
        !enforcement_parse(json_text(told, "enforcement"), &enforcement))
        return error_set(err, "the budget's figures in the answer cannot be read: %.200s", text);
    struct figure *figure = find_figure(figures, told, enforcement);
    if (!figure)
        return error_no_memory(err);
    figures->all->branch.when_full = WHEN_FULL_UNSET;
    when_full_parse(json_text(told, "whenFull"), &figures->all->branch.when_full);
    uint32_t counter = figure->bound.counter;
    struct workload_use *has = &demand->present;
    has->pods = json_integer(told, "pods", 0);
    has->claims = json_integer(told, "claims", 0);
    figures->priced |= price > 0;
    figures->refused |= json_true(told, "over");
    struct tally *idle = &figure->branch.below;
    return (tally_add(idle, counter, SHARE_FIRM,
                      max64(0, json_integer(told, "guaranteedToOthers", 0)) - tally_exact(idle, counter, SHARE_FIRM)) &&
            tally_add(&demand->unit, counter, SHARE_ALL, price) &&
            (tally_get(&has->charge, counter, SHARE_ALL) ||
             tally_add(&has->charge, counter, SHARE_ALL, json_integer(told, "held", 0)))) ||
           error_no_memory(err);
}

bool figures_share(struct figures *figures, struct explainer *explainer, struct demand *demand, struct tally *shared) {
    bool ok = true;
    struct tally change = {0};
    if (figures->all && !advice_fits(explainer, &figures->all->branch, shared)) {
        ok = tally_merge(&demand->unit, shared, 1);
    } else if (figures->all) {
        for (uint32_t i = 0; ok && i < shared->count; i++)
            ok = tally_add(&change, shared->items[i].counter, SHARE_PLANNED, shared->items[i].milli);
        ok = ok && tally_merge(&change, shared, 1) && charge(figures, figures->all, &change);
    }
    tally_free(&change);
    tally_free(shared);
    return ok;
}

bool figures_settle(struct figures *figures, struct explainer *explainer, struct demand *demand,
                    struct advice *advice) {
    *advice = (struct advice){.fit = demand->count};
    struct tally change = {0};
    demand->user = figures->user;
    bool ok = !figures->all || advice_give(explainer, &figures->all->branch, demand, &change, advice);
    int64_t admitted = advice->enforcement == ENFORCE_DENY ? advice->fit : demand->count;
    /* Pods that stay are in use already, but for those beyond the count. */
    bool anew = demand->renews ||
                demand_met(demand) < max64(demand->present.pods, demand->present.claims / max64(1, demand->claims));
    ok = ok && tally_merge(&change, &demand->unit, (int)(admitted - (anew ? 0 : demand_met(demand))));
    for (const struct tally_item *item = demand->unit.items; ok && item != demand->unit.items + demand->unit.count;
         item++)
        ok = tally_add(&change, item->counter, SHARE_PLANNED, item->milli * (admitted - demand_met(demand)));
    ok = ok && (!anew || tally_merge(&change, &demand->present.charge, -1)) &&
         (!figures->all || charge(figures, figures->all, &change));
    tally_free(&change);
    tally_free(&demand->unit);
    tally_free(&demand->present.charge);
    return ok;
}

void figures_free(struct figures *figures) {
    for (struct figure *figure = figures->all; figure; figure = figure->next)
        tree_clear_sums(&figure->branch);
    arena_free(&figures->arena);
}
