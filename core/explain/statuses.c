#include "explain/statuses.h"

#include "budget/guarantees.h"
#include "cluster/kubevirt.h"
#include "explain/findings.h"
#include "explain/private.h"
#include "policy/rules.h"

enum { MAX_MESSAGE = 1024, MAX_SUMMARY = 100 };

/* Starts the next item of a list in prose. False once the text is long enough. */
static bool next_item(struct buf *text, const char *separator, size_t most) {
    if (text->length < most)
        buf_puts(text, text->length ? separator : "");
    else if (!str_ends(buf_text(text), "..."))
        buf_printf(text, "%s...", separator);
    return !str_ends(buf_text(text), "...");
}

struct collector {
    struct finder finder;
    const char *reason;
    struct buf text, unused;
};

static void collect(struct finder *finder, const struct finding *finding) {
    struct collector *collector = CONTAINER_OF(finder, struct collector, finder);
    /* Git applies budgets and namespaces in any order, and a budget that waits for one is not at fault. */
    if (finding->reason == FINDING_NO_NAMESPACE) {
        buf_puts(&collector->unused, finding->text);
    } else if (next_item(&collector->text, ". ", MAX_MESSAGE)) {
        collector->reason = str_or(collector->reason, finding_name(finding->reason));
        buf_puts(&collector->text, finding->text);
    }
}

static void put_tenant_conditions(struct explainer *explainer, struct tenant *tenant, struct buf *out) {
    struct branch *branch = &tenant->branch;
    struct collector found = {.finder = {collect, .suggestions = 2}};
    struct buf ready = {0}, over = {0};
    findings_of_tenant(explainer, tenant, &found.finder);
    const struct branch *faulty = budget_faulty(branch);
    if (faulty)
        buf_printf(&ready, "the limits of tenant %s cannot be read: %s", faulty->name, budget_own_fault(faulty));
    else if (found.unused.length)
        buf_puts(&ready, buf_text(&found.unused));
    else
        buf_printf(&ready, "in force as %s", enforcement_name(branch->enforcement));
    for (size_t i = 0; i < branch->bound_count; i++) {
        const struct bound *bound = &branch->bounds[i];
        if (bound_use(branch, bound) > bound->milli && next_item(&over, "; ", MAX_MESSAGE))
            buf_printf(&over, "%s is %s and %s is in use", bound->key, quantity_format(bound->milli).text,
                       quantity_format(bound_use(branch, bound)).text);
    }
    bool exceeded = over.length > 0;
    for (size_t i = 0; i < branch->hours.limits.count; i++)
        if (hours_are_spent(tenant->hours_used[i], branch->hours_bounds[i].milli) &&
            next_item(&over, "; ", MAX_MESSAGE))
            buf_printf(&over, "the %s hours of %s are spent", quantity_format(branch->hours_bounds[i].milli).text,
                       branch->hours_bounds[i].key);
    bool out_of_hours = over.length > 0;
    for (size_t i = 0; i < branch->spend.limits.count; i++)
        if (hours_are_spent(tenant->spend_used[i], branch->spend_bounds[i].milli) &&
            next_item(&over, "; ", MAX_MESSAGE))
            buf_printf(&over, "the spend of %s on %s is reached", quantity_format(branch->spend_bounds[i].milli).text,
                       branch->spend_bounds[i].key);
    const struct condition conditions[] = {
        {"Ready", !faulty, faulty ? "BudgetsUnavailable" : "InForce", buf_text(&ready)},
        {"OverBudget", over.length > 0,
         exceeded       ? "LimitExceeded"
         : out_of_hours ? REASON_HOURS_SPENT
         : over.length  ? REASON_MONEY_SPENT
                        : NULL,
         buf_text(&over)},
        {"Misconfigured", found.reason != NULL, found.reason, buf_text(&found.text)},
    };
    static const struct budget_record none;
    const struct budget_record *budget = tenant->budget ? tenant->budget : &none;
    status_put_conditions(out, conditions, ARRAY_LEN(conditions), &budget->published, budget->generation,
                          cluster_now(explainer->cluster).unix_ms);
    struct buf *texts[] = {&ready, &over, &found.text, &found.unused};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        out->failed |= texts[i]->failed;
        buf_free(texts[i]);
    }
}

static void put_bounds(const char *key, const struct bound *bounds, size_t count, struct buf *out) {
    json_put_key(out, key);
    buf_putc(out, '{');
    for (size_t i = 0; i < count; i++)
        json_put_member(out, bounds[i].key, quantity_format(bounds[i].milli).text);
    buf_putc(out, '}');
}

/* Of each key that has a limit or a guarantee. Both lists are sorted by key, as the status must be. */
static void put_used(const struct branch *branch, struct buf *out) {
    buf_puts(out, ",\"used\":{");
    for (size_t limit = 0, guarantee = 0; limit < branch->bound_count || guarantee < branch->guarantee_count;) {
        int order = limit == branch->bound_count ? 1
                    : guarantee == branch->guarantee_count
                        ? -1
                        : strcmp(branch->bounds[limit].key, branch->guarantees[guarantee].key);
        const struct bound *bound = order <= 0 ? &branch->bounds[limit] : &branch->guarantees[guarantee];
        json_put_member(out, bound->key, quantity_format(bound_use(branch, bound)).text);
        limit += order <= 0;
        guarantee += order >= 0;
    }
    buf_putc(out, '}');
}

static int64_t waiting_of_counter(const struct branch *tenant, uint32_t counter) {
    return tally_get(&tenant->used, counter, SHARE_WAITING);
}

/* By the keys of its limits. A tenant that has none is limited further up, and gets the keys of those limits. */
static void put_unless_none(struct branch *branch, const char *key,
                            int64_t (*amount)(const struct branch *tenant, uint32_t counter), struct buf *out) {
    size_t before = out->length;
    json_put_key(out, key);
    buf_putc(out, '{');
    size_t empty = out->length;
    TREE_EACH_UP (at, branch) {
        for (size_t i = 0; i < at->bound_count; i++) {
            int64_t milli = amount(branch, at->bounds[i].counter);
            if (milli)
                json_put_member(out, at->bounds[i].key, quantity_format(milli).text);
        }
        if (out->length > empty)
            break;
    }
    if (out->length > empty)
        buf_putc(out, '}');
    else
        buf_truncate(out, before);
}

static void put_extra(const char *key, struct limits extra, struct buf *out) {
    if (!extra.count)
        return;
    json_put_key(out, key);
    buf_putc(out, '{');
    for (size_t i = 0; i < extra.count; i++)
        json_put_member(out, extra.items[i].key, quantity_format(extra.items[i].milli).text);
    buf_putc(out, '}');
}

static void put_grants(const struct explainer *explainer, struct grants grants, struct buf *out) {
    static const char *const phases[] = {
        [GRANT_TO_COME] = "Pending", [GRANT_IN_FORCE] = "Active", [GRANT_LAPSED] = "Lapsed"};
    const char *zone = explainer->settings->time_zone;
    json_put_key(out, "grants");
    buf_putc(out, '[');
    for (const struct grant *grant = grants.items; grant != grants.items + grants.count; grant++) {
        json_put_comma(out);
        buf_putc(out, '{');
        if (grant->from.text)
            json_put_member(out, "from", timestamp_format(grant_time_in(zone, grant->from) * SECOND_MS).text);
        put_extra("hours", grant->hours, out);
        put_extra("limits", grant->limits, out);
        json_put_member(out, "phase",
                        phases[grant_phase(grant, zone, cluster_now(explainer->cluster).unix_ms / SECOND_MS)]);
        json_put_member(out, "reason", grant->reason);
        json_put_member(out, "until", timestamp_format(grant_time_in(zone, grant->until) * SECOND_MS).text);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void put_hours(const struct explainer *explainer, const char *key, struct scope scope, const int64_t *used,
                      struct buf *out) {
    struct span_of_days span = cluster_period(explainer->cluster, scope.hours->period);
    json_put_key(out, key);
    buf_putc(out, '{');
    json_put_member(out, "enforcement", enforcement_name(scope.hours->enforcement));
    json_put_member(out, "from", timestamp_format(span.from * SECOND_MS).text);
    put_bounds("limits", scope.hours_bounds, scope.hours->limits.count, out);
    json_put_member(out, "period", period_name(scope.hours->period));
    json_put_member(out, "until", timestamp_format(span.until * SECOND_MS).text);
    buf_puts(out, ",\"used\":{");
    for (size_t i = 0; i < scope.hours->limits.count; i++)
        json_put_member(out, scope.hours_bounds[i].key, quantity_format(used[i]).text);
    buf_putc(out, '}');
    json_put_member(out, "whenSpent", scope.hours->evicts ? when_spent_name(true) : NULL);
    buf_putc(out, '}');
}

void status_of_tenant(struct explainer *explainer, struct tenant *tenant, struct buf *out) {
    const struct branch *branch = &tenant->branch;
    struct buf summary = {0};
    out->failed |= !rules_prepare(explainer->policies, tenant);
    for (size_t i = 0; i < branch->bound_count && next_item(&summary, ", ", MAX_SUMMARY); i++)
        buf_printf(&summary, "%s %s/%s", branch->bounds[i].key,
                   quantity_format(bound_use(branch, &branch->bounds[i])).text,
                   quantity_format(branch->bounds[i].milli).text);
    buf_putc(out, '{');
    put_unless_none(&tenant->branch, "borrowed", tenant_borrowed, out);
    put_tenant_conditions(explainer, tenant, out);
    json_put_member(out, "enforcement", enforcement_name(branch->enforcement));
    if (tenant->budget && tenant->budget->spec.grants.count)
        put_grants(explainer, tenant->budget->spec.grants, out);
    if (branch->guarantee_count)
        put_bounds("guaranteed", branch->guarantees, branch->guarantee_count, out);
    if (tenant->branch.hours.limits.count)
        put_hours(explainer, "hours", scope_of(branch, NULL), tenant->hours_used, out);
    put_bounds("limits", branch->bounds, branch->bound_count, out);
    if (tenant->max_runtime.seconds)
        json_put_member(out, "maxRuntime", duration_format(tenant->max_runtime.seconds).text);
    json_put_integer(out, "observedGeneration", tenant->budget ? tenant->budget->generation : 0);
    json_put_member(out, "parent", branch->parent ? branch->parent->name : NULL);
    if (branch->spend.limits.count)
        put_hours(explainer, "spend", spend_scope(branch), tenant->spend_used, out);
    json_put_member(out, "summary", buf_text(&summary));
    put_used(branch, out);
    put_unless_none(&tenant->branch, "waiting", waiting_of_counter, out);
    buf_putc(out, '}');
    out->failed |= summary.failed;
    buf_free(&summary);
}

/* A class's status is visible to all users: keep the names of nodes, tenants and pods out of it. */
void status_of_class(struct explainer *explainer, struct class_record *record, struct buf *out) {
    const struct class *earlier = record->class.conflict;
    struct error clash = {""};
    if (earlier)
        error_set(&clash, "GPUClass %s has the same source, and no node label keeps them apart", earlier->name);
    bool lost = class_lost_capacity(explainer->cluster, record),
         barred = !kubevirt_allows(explainer->cluster, record->class.resource);
    const struct condition conditions[] = {
        {"ResourceNameConflict", earlier != NULL, earlier ? "SharedResourceName" : NULL, clash.text},
        {"LostCapacity", lost, lost ? "NodeLostCapacity" : NULL,
         lost ? "a node of this class is not Ready or has fewer units than are in use, or a claim is Lost" : NULL},
        {"ResourceNameNotPermitted", barred, barred ? "NotInPermittedHostDevices" : NULL,
         barred ? "its resource name is missing from KubeVirt's permittedHostDevices" : NULL},
    };
    buf_putc(out, '{');
    status_put_conditions(out, conditions, ARRAY_LEN(conditions), &record->published, record->generation,
                          cluster_now(explainer->cluster).unix_ms);
    if (record->class.resource) {
        struct capacity capacity = class_capacity(record);
        json_put_integer(out, "free", min64(capacity.free / MILLI, INT32_MAX));
        json_put_integer(out, "maxFreePerNode", min64(capacity.max_free / MILLI, INT32_MAX));
    }
    buf_putc(out, '}');
}
