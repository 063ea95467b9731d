#include "explain/balance.h"

#include "budget/guarantees.h"
#include "budget/room.h"
#include "budget/spend.h"
#include "cluster/prices.h"
#include "explain/advice.h"
#include "explain/people.h"
#include "explain/private.h"
#include "explain/usage.h"
#include "model/key.h"

enum { MAX_FOLLOWERS = 50, MAX_ITEMS = 64, MAX_JOBS = 20, MAX_SUMMARY = 60, TENTH = MILLI / 10 };
enum { MAX_PEOPLE = 100, MAX_PEOPLES_BYTES = 96 * 1024 };

bool balance_is_widely_shared(struct branch *tenant) {
    size_t count = 0;
    TREE_EACH_DOWN (at, tenant)
        if (count++ > MAX_FOLLOWERS)
            return true;
    return false;
}

/* For each key, the least among the firmest. */
struct column {
    struct least {
        const char *key;
        int64_t milli, if_preemptible;
        enum enforcement enforcement;
        bool approximate;
        uint32_t counter;
    } * items;
    size_t count;
    const char *currency; /* NULL unless it is of money; then it may be "". */
};

struct writing {
    struct explainer *explainer;
    struct tenant *tenant;
    struct buf *out;
    struct arena arena;
    size_t items; /* In the list that is being written. */
    struct column used, waiting, left, hours_left, money_left, per_user;
};

static void offer(struct writing *writing, struct column *column, struct least new) {
    size_t i = 0;
    while (i < column->count && !str_eq(column->items[i].key, new.key))
        i++;
    if (i == column->count && i < MAX_ITEMS)
        ARENA_APPEND(&writing->arena, column->items, column->count, .milli = INT64_MAX);
    if (i == column->count)
        return;
    struct least *old = &column->items[i];
    bool approximate = old->approximate || new.approximate;
    if (new.enforcement > old->enforcement || (new.enforcement == old->enforcement &&new.milli <= old->milli))
        *old = new;
    old->approximate = approximate;
}

static void put_amount(struct buf *out, const char *key, int64_t milli) {
    json_put_member(out, key, quantity_format(milli).text);
}

static void put_flag(struct buf *out, const char *key, bool on) {
    if (on) {
        json_put_key(out, key);
        buf_puts(out, "true");
    }
}

static void begin_list(struct writing *writing, const char *key) {
    json_put_key(writing->out, key);
    buf_putc(writing->out, '[');
    writing->items = 0;
}

/* False once the list is full. */
static bool begin_item(struct writing *writing, const char *key) {
    if (writing->items++ >= MAX_ITEMS)
        return false;
    json_put_comma(writing->out);
    buf_putc(writing->out, '{');
    json_put_member(writing->out, "key", key);
    return true;
}

static bool has_use_on_nodes(const struct tally *use) {
    for (uint32_t i = 0; i < use->count; i++)
        if (use->items[i].share == SHARE_PLACED)
            return true;
    return false;
}

static const char *shortest(struct writing *writing, const char *spelling) {
    struct key key;
    return str_or(key_parse(spelling, &key, NULL) ? arena_strdup(&writing->arena, key.name) : NULL, spelling);
}

static void put_use(struct writing *writing) {
    struct buf *out = writing->out;
    const struct branch *branch = &writing->tenant->branch;
    struct tenant_use use = usage_of_tenant(writing->explainer, writing->tenant, &writing->arena);
    begin_list(writing, "use");
    for (size_t i = 0; i < use.key_count; i++) {
        const struct key_use *key = &use.keys[i];
        const char *name = shortest(writing, key->key);
        if (!(key->used || key->waiting || key->guaranteed) || !begin_item(writing, name))
            continue;
        uint32_t counter = counters_find(&writing->explainer->pricing->counters, key->counter);
        int64_t waiting = tally_get(&branch->own, counter, SHARE_WAITING);
        put_amount(out, "used", key->used);
        put_amount(out, "own", key->own);
        put_amount(out, "onNodes", key->placed);
        put_amount(out, "waiting", key->waiting);
        put_amount(out, "guaranteed", key->guaranteed);
        put_amount(out, "borrowed", key->borrowed);
        put_flag(out, "implied", key->implied);
        buf_putc(out, '}');
        if (key->own && !key->implied)
            offer(writing, &writing->used, (struct least){name, .milli = key->own});
        if (waiting && !key->implied)
            offer(writing, &writing->waiting, (struct least){name, .milli = waiting});
    }
    buf_putc(out, ']');
}

/* One limit of the lineage. */
struct entry {
    struct branch *tenant;
    const struct bound *bound;
    const struct hours *hours; /* NULL for a limit on what is used at a time. */
    int64_t used;              /* NO_AMOUNT for a personal one. */
    bool approximate;
};

static void put_limit(struct writing *writing, struct entry entry, struct column *column) {
    struct buf *out = writing->out;
    const char *key = shortest(writing, entry.bound->key);
    enum enforcement enforcement = entry.hours ? entry.hours->enforcement : entry.tenant->enforcement;
    int64_t left = max64(0, entry.bound->milli - max64(0, entry.used));
    if (column)
        offer(writing, column, (struct least){key, left, 0, enforcement, entry.approximate, entry.bound->counter});
    bool money = bound_is_money(entry.bound);
    if (!begin_item(writing, money ? arena_printf(&writing->arena, SPEND_PREFIX "%s", key) : key))
        return;
    json_put_member(out, "tenant", entry.tenant->name);
    json_put_member(out, "period", entry.hours ? period_name(entry.hours->period) : NULL);
    json_put_member(out, "dates", entry.hours ? usage_dates(entry.hours->period, &writing->arena) : NULL);
    put_amount(out, "limit", entry.bound->milli);
    struct key_use use = {entry.bound->key, .limit = entry.bound->milli,
                          .period = entry.hours ? period_name(entry.hours->period) : NULL};
    if (entry.used != NO_AMOUNT && !money)
        usage_add_grants(writing->explainer, tenant_of(entry.tenant), &use, &writing->arena);
    if (use.granted)
        put_amount(out, "granted", use.granted);
    /* The reason of an ancestor's grant may speak of a sibling. */
    json_put_member(out, "grants", entry.tenant == &writing->tenant->branch ? use.grants : NULL);
    if (entry.used != NO_AMOUNT)
        put_amount(out, "used", entry.used);
    if (entry.hours && entry.used > 0) { /* Or a new day would rewrite the balance of every idle namespace. */
        int64_t until = cluster_period(writing->explainer->cluster, entry.hours->period).until;
        json_put_member(out, "until", timestamp_format(until * SECOND_MS).text);
    }
    json_put_member(out, "enforcement", enforcement_name(enforcement));
    put_flag(out, "approximate", entry.approximate);
    buf_putc(out, '}');
}

/* Hours and money grow by the second while pods run, so they are then given in tenths. */
static void put_periodic(struct writing *writing, struct entry entry, struct column *column) {
    entry.used =
        tenant_hours(writing->explainer->cluster, tenant_of(entry.tenant), entry.hours->period, entry.bound->counter);
    if (has_use_on_nodes(&entry.tenant->used)) {
        bool spent = hours_are_spent(entry.used, entry.bound->milli);
        entry.used = max64(entry.used - entry.used % TENTH, spent ? entry.bound->milli : 0);
        entry.approximate |= !spent || entry.used > entry.bound->milli;
    }
    put_limit(writing, entry, column);
}

static void put_limits(struct writing *writing) {
    begin_list(writing, "limits");
    TREE_EACH_UP (at, &writing->tenant->branch) {
        bool shared = at != &writing->tenant->branch && balance_is_widely_shared(at);
        for (size_t i = 0; i < at->bound_count; i++)
            put_limit(writing, (struct entry){at, &at->bounds[i], NULL, bound_use(at, &at->bounds[i]), shared},
                      &writing->left);
        for (size_t i = 0; i < at->hours.limits.count; i++)
            put_periodic(writing, (struct entry){at, &at->hours_bounds[i], &at->hours, .approximate = shared},
                         &writing->hours_left);
        for (size_t i = 0; i < at->spend.limits.count; i++)
            put_periodic(writing, (struct entry){at, &at->spend_bounds[i], &at->spend, .approximate = shared},
                         &writing->money_left);
    }
    buf_putc(writing->out, ']');
}

static void put_personal_limits(struct writing *writing) {
    begin_list(writing, "perUser");
    TREE_EACH_UP (at, &writing->tenant->branch) {
        bool shared = at->per_user.given && at != &writing->tenant->branch && balance_is_widely_shared(at);
        for (size_t i = 0; i < at->per_user.limits.count; i++)
            put_limit(writing, (struct entry){at, &at->user_bounds[i], NULL, NO_AMOUNT, shared}, &writing->per_user);
        for (size_t i = 0; i < at->per_user.hours.limits.count; i++)
            put_limit(writing, (struct entry){at, &at->user_hours_bounds[i], &at->per_user.hours, NO_AMOUNT, shared},
                      NULL);
    }
    buf_putc(writing->out, ']');
}

/* The most that a guarantee could bring back. Looking for whom to evict is too dear to do for very many. */
static int64_t idle_guarantee(struct branch *tenant, const struct tally *unit) {
    int64_t most = 0;
    TREE_EACH_UP (at, tenant) {
        for (uint32_t i = 0; at->above.count && i < unit->count; i++) {
            uint32_t counter = unit->items[i].counter;
            int64_t idle = guaranteed_to(at, false, counter) - tally_get(&at->used, counter, SHARE_ALL);
            if (idle > 0 && !balance_is_widely_shared(at))
                most = max64(most, idle / max64(1, tally_get(unit, counter, SHARE_ALL)));
        }
    }
    return most;
}

/* The budget rule counts whole units, so the fraction of one more is what the key's own limits leave. */
static int64_t room_for(struct writing *writing, const struct least *left, const struct tally *unit, bool preemptible) {
    struct branch *branch = &writing->tenant->branch;
    struct cluster *cluster = writing->explainer->cluster;
    struct tally none = {0};
    int64_t whole = budget_room(cluster_budgets(cluster), branch, unit, &none, left->enforcement), exact = INT64_MAX;
    int64_t guaranteed = tenant_waits(cluster, writing->tenant) ? idle_guarantee(branch, unit) : 0;
    whole = advice_room_by_eviction(writing->explainer, branch, unit, &none, NULL, whole, min64(guaranteed, INT32_MAX));
    const char *reason;
    TREE_EACH_UP (at, branch)
        for (size_t i = 0; at->enforcement >= left->enforcement && i < at->bound_count; i++)
            if (at->bounds[i].counter == left->counter)
                exact =
                    min64(exact, room_left(cluster_budgets(cluster), branch, at, &at->bounds[i], preemptible, &reason));
    return exact / MILLI == whole ? exact : min64(whole, INT64_MAX / MILLI) * MILLI;
}

/* A class is also bound by the limits on its resource name and on the total. */
static void work_out_left(struct writing *writing, struct least *left) {
    const struct pricing *pricing = writing->explainer->pricing;
    const struct class *class = classes_find(pricing->classes, left->key);
    struct tally unit = {0};
    bool ok = class ? price_class(pricing, class, MILLI, &unit) : tally_add(&unit, left->counter, SHARE_ALL, MILLI);
    for (size_t i = 0; i < writing->left.count; i++) {
        const struct least *other = &writing->left.items[i];
        if (tally_get(&unit, other->counter, SHARE_ALL)) {
            left->approximate |= other->approximate;
            left->enforcement = other->enforcement > left->enforcement ? other->enforcement : left->enforcement;
        }
    }
    left->milli = room_for(writing, left, &unit, false);
    ok = ok && price_mark_preemptible(&unit);
    left->if_preemptible = room_for(writing, left, &unit, true);
    writing->out->failed |= !ok;
    tally_free(&unit);
}

static void put_left(struct writing *writing) {
    begin_list(writing, "left");
    for (size_t i = 0; i < writing->left.count; i++) {
        struct least *left = &writing->left.items[i];
        work_out_left(writing, left);
        begin_item(writing, left->key);
        put_amount(writing->out, "amount", left->milli);
        put_amount(writing->out, "ifPreemptible", left->if_preemptible);
        json_put_member(writing->out, "enforcement", enforcement_name(left->enforcement));
        put_flag(writing->out, "approximate", left->approximate);
        buf_putc(writing->out, '}');
    }
    buf_putc(writing->out, ']');
}

static void put_queue(struct writing *writing, struct positions *positions) {
    struct buf *out = writing->out;
    size_t count, more;
    const struct waiting_job *jobs =
        waiting_jobs_first(writing->explainer, writing->tenant, positions, MAX_JOBS, &writing->arena, &count, &more);
    if (!count)
        return;
    struct branch *top = NULL;
    TREE_EACH_UP (at, &writing->tenant->branch)
        top = at;
    json_put_key(out, "queue");
    buf_putc(out, '{');
    begin_list(writing, "jobs");
    for (const struct waiting_job *job = jobs; job != jobs + count && begin_item(writing, job->key); job++) {
        json_put_member(out, "name", job->name);
        json_put_integer(out, "pods", job->pods);
        put_amount(out, "requested", job->requested);
        if (job->position)
            json_put_integer(out, "position", job->position);
        json_put_member(out, "since", timestamp_format(waiting_of(job->pod)->job.since_ms).text);
        json_put_member(out, "reason", job->reason);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
    json_put_integer(out, "more", (int64_t)more);
    put_flag(out, "approximate", balance_is_widely_shared(top));
    buf_putc(out, '}');
}

static void put_history(struct writing *writing) {
    struct buf *out = writing->out;
    json_put_key(out, "history");
    buf_putc(out, '{');
    bool whole = meters_put_copies(writing->explainer->meters, writing->tenant, out);
    put_flag(out, "incomplete", !whole);
    put_flag(out, "approximate", has_use_on_nodes(&writing->tenant->branch.own));
    buf_putc(out, '}');
}

static void put_personal_use(struct writing *writing, const char *tenant, const struct key_use *use) {
    struct buf *out = writing->out;
    if (!begin_item(writing, shortest(writing, use->key)))
        return;
    json_put_member(out, "tenant", tenant);
    json_put_member(out, "period", use->period);
    json_put_member(out, "dates", use->dates);
    put_amount(out, "used", use->used);
    if (use->limit != NO_AMOUNT) {
        put_amount(out, "limit", use->limit);
        put_amount(out, "left", max64(0, use->limit - use->used));
        json_put_member(out, "enforcement", enforcement_name(use->enforcement));
    }
    put_flag(out, "implied", use->implied);
    buf_putc(out, '}');
}

/* False if hours are missing. */
static bool put_person(struct writing *writing, const char *user) {
    struct buf *out = writing->out;
    size_t count;
    const struct person_use *uses = usage_of_person(writing->explainer, writing->tenant, user, &writing->arena, &count);
    json_put_comma(out);
    buf_putc(out, '{');
    json_put_member(out, "user", user);
    begin_list(writing, "use");
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < uses[i].key_count; j++)
            put_personal_use(writing, uses[i].tenant, &uses[i].keys[j]);
    buf_putc(out, ']');
    bool whole = meters_put_months(writing->explainer->meters, writing->tenant, user, out);
    buf_putc(out, '}');
    return whole;
}

/* Half the places are kept for those who are busy. */
static void put_people(struct writing *writing) {
    struct buf *out = writing->out;
    size_t count, start = out->length;
    const struct member *members = people_of_namespace(writing->explainer, writing->tenant, &writing->arena, &count);
    if (!count)
        return;
    int64_t kept = 0, places = MAX_PEOPLE, more = 0, others_left = INT64_MAX;
    bool whole = true;
    for (size_t i = 0; i < count; i++)
        kept += members[i].busy && kept < MAX_PEOPLE / 2;
    json_put_key(out, "people");
    buf_putc(out, '{');
    begin_list(writing, "items");
    for (const struct member *member = members; member != members + count; member++) {
        kept -= member->busy && kept;
        if (places > kept && out->length - start < MAX_PEOPLES_BYTES) {
            places--;
            whole &= put_person(writing, member->user);
        } else if (!more++) {
            others_left = member->hours_left;
        }
    }
    buf_putc(out, ']');
    json_put_integer(out, "more", more);
    if (others_left != INT64_MAX)
        put_amount(out, "othersHoursLeft", others_left);
    put_flag(out, "incomplete", !whole);
    put_flag(out, "approximate", true);
    buf_putc(out, '}');
}

static void put_column(struct buf *out, const char *name, struct column column, const char *if_empty) {
    struct buf text = {0};
    size_t shown = 0;
    for (; shown < column.count && text.length < MAX_SUMMARY; shown++) {
        const struct least *item = &column.items[shown];
        buf_printf(&text, "%s%s %s%s", shown ? ", " : "", item->key, item->approximate ? "about " : "",
                   column.currency ? money_format_cents(item->milli / 10).text : quantity_format(item->milli).text);
        if (column.currency && *column.currency)
            buf_printf(&text, " %s", column.currency);
        if (item->if_preemptible > item->milli)
            buf_printf(&text, " (%s if preemptible)", quantity_format(item->if_preemptible).text);
        if (item->enforcement && item->enforcement != ENFORCE_DENY)
            buf_printf(&text, " (%s)", enforcement_name(item->enforcement));
    }
    buf_puts(&text, shown < column.count ? ", ..." : shown ? "" : if_empty);
    json_put_member(out, name, buf_text(&text));
    out->failed |= text.failed;
    buf_free(&text);
}

static void put_summary(struct writing *writing, bool faulty) {
    struct buf *out = writing->out;
    const char *unlimited = faulty ? "unknown" : "no limit";
    json_put_key(out, "summary");
    buf_putc(out, '{');
    put_column(out, "used", writing->used, "0");
    put_column(out, "left", writing->left, unlimited);
    put_column(out, "perUser", writing->per_user, unlimited);
    put_column(out, "hoursLeft", writing->hours_left, unlimited);
    writing->money_left.currency = str_or(prices_currency(writing->explainer->cluster), "");
    put_column(out, "moneyLeft", writing->money_left, unlimited);
    put_column(out, "waiting", writing->waiting, "0");
    buf_putc(out, '}');
}

void balance_put_status(struct explainer *explainer, struct tenant *tenant, struct positions *positions, bool noted,
                        struct buf *out) {
    struct writing writing = {explainer, tenant, .out = out};
    buf_putc(out, '{');
    put_use(&writing);
    const struct branch *faulty = budget_faulty(&tenant->branch);
    if (faulty) {
        json_put_member(out, "problem",
                        arena_printf(&writing.arena, "the limits of tenant %s cannot be read", faulty->name));
    } else {
        put_limits(&writing);
        put_personal_limits(&writing);
        put_left(&writing);
    }
    begin_list(&writing, "parents");
    TREE_EACH_UP (at, &tenant->branch) {
        if (at != &tenant->branch && writing.items++ < TREE_MAX_DEPTH) {
            json_put_comma(out);
            json_put_text(out, at->name);
        }
    }
    buf_putc(out, ']');
    put_queue(&writing, positions);
    put_history(&writing);
    put_people(&writing);
    put_summary(&writing, faulty);
    json_put_member(out, "timeZone", explainer->settings->time_zone);
    json_put_member(out, "note", noted ? "may have changed since" : NULL);
    json_put_member(out, "updated", timestamp_format(cluster_now(explainer->cluster).unix_ms).text);
    buf_putc(out, '}');
    out->failed |= writing.arena.failed;
    arena_free(&writing.arena);
}
