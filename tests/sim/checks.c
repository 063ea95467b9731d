/* The invariants, as docs/architecture.md numbers them. Nothing is promised from a restore until it is noticed. */
#include <inttypes.h>
#include <stdlib.h>

#include "budget/people.h"
#include "cluster/nodes.h"
#include "tests/sim/sim.h"

static struct promise *find_promise(const char *id, size_t length) {
    struct promise *promise = NULL;
    HASH_FIND(hh, sim.promises, id, length, promise);
    return promise;
}

/* L10: these are all that the model's objects can say, and none is a tenant, a price or a time. */
static void read_facts(struct promise *hold, char *rest) {
    static const char *const amounts[] = {GPU "=", "amd.com/nic=", "@claim:h100=", "@request0:" DEVICE_CLASS "="};
    bool of_pod = hold->slot && hold->slot->kind == KIND_POD;
    for (const char *fact; (fact = strsep(&rest, " "));) {
        const char *value = str_or(strchr(fact, '='), "=") + 1;
        bool amount = false;
        for (size_t i = 0; i < ARRAY_LEN(amounts); i++)
            amount |= str_starts(fact, amounts[i]);
        if (!*fact || (of_pod && record_read_fact(&hold->record, fact)))
            continue;
        if (of_pod && str_eq(fact, "@fence=1"))
            hold->releases = true;
        else if (of_pod && str_starts(fact, "@preemptible="))
            hold->preemptible = str_eq(value, "1") ? CHOICE_YES : CHOICE_NO;
        else if (amount)
            hold->units = (int)strtol(value, NULL, 10);
        else if (str_starts(fact, "@node="))
            hold->node = of_pod ? 0 : number_of(value); /* A pod takes units of a node only once it is stored. */
        else if (str_starts(fact, "@user="))
            hold->user = number_of(value);
        else if (str_starts(fact, "@vmi="))
            hold->vmi = number_of(value);
        else if (!str_starts(fact, "@vmi") && !str_starts(fact, "@select:") && !str_eq(fact, "@*"))
            fail("L10", "hold %s says %s", hold->id, fact);
    }
}

/* Of several alike, the oldest is served first. */
static void find_review(struct promise *hold) {
    struct request *request = NULL;
    for (struct request *each = sim.requests; each; each = each->next)
        if (each->stage == REQUEST_IN_REVIEW && each->process == hold->process && !each->promise && !each->dry_run &&
            !each->mutating && each->object.uid == hold->uid && (each->base ? each->base->rv : 0) == hold->base &&
            each->object.preemptible == hold->preemptible && (!request || each->number < request->number))
            request = each;
    if (!request) {
        fail("L11", "hold %s is for no review that waits for one", hold->id);
        return;
    }
    request->promise = hold;
    hold->request = request;
    if (hold->units != request->object.units || hold->vmi != request->object.vmi || hold->user != request->object.user)
        fail("L10", "the facts of hold %s are not its object's", hold->id);
}

static struct promise *read_hold(const char *line, size_t length, struct process *sender) {
    struct promise *hold = find_promise(line + 2, strcspn(line + 2, " "));
    if (hold) {
        if (strlen(hold->line) != length || memcmp(hold->line, line, length) != 0)
            fail("L6", "hold %s has changed", hold->id);
        return hold;
    }
    char *rest = arena_strndup(&sim.arena, line + 2, length - 2);
    hold = ARENA_NEW(&sim.arena, struct promise, 1);
    hold->line = arena_strndup(&sim.arena, line, length);
    hold->process = sender;
    hold->id = strsep(&rest, " ");
    enum kind kind = kind_of_resource(strsep(&rest, " "));
    hold->team = team_named(strsep(&rest, " "));
    hold->slot = slot_find(kind, hold->team, strsep(&rest, " "));
    hold->uid = number_of(strsep(&rest, " "));
    hold->base = strtoll(strsep(&rest, " "), NULL, 10);
    read_facts(hold, rest);
    if (hold->releases)
        check_release_proposed(hold);
    else if (!kind_is_claim(kind))
        find_review(hold);
    HASH_ADD_KEYPTR(hh, sim.promises, hold->id, strlen(hold->id), hold);
    return hold;
}

struct page *page_read(const char *data, struct process *sender) {
    if (!str_starts(data, "v1 u"))
        return NULL;
    struct page *page = ARENA_NEW(&sim.arena, struct page, 1);
    char *at = NULL;
    page->uid = (int)strtol(data + strlen("v1 u"), &at, 10);
    page->generation = strtoll(at, &at, 10);
    for (at += strlen("\nF"); *at == ' ';) {
        size_t length = strcspn(++at, "=");
        enum kind kind = kind_of_resource(arena_strndup(&sim.arena, at, length));
        page->floors[kind] = strtoll(at + length + 1, &at, 10);
    }
    for (const char *line = at + 1; *line; line += strcspn(line, "\n") + 1) {
        page->holds = ARENA_GROW(&sim.arena, page->holds, page->count);
        page->holds[page->count++] = read_hold(line, strcspn(line, "\n"), sender);
    }
    return page;
}

bool is_sealed(const struct object *ledger) {
    return ledger && ledger->page && ledger->page->uid == ledger->uid && ledger->page->generation == ledger->generation;
}

static bool page_has(const struct page *page, const struct promise *hold) {
    for (size_t i = 0; page && i < page->count; i++)
        if (page->holds[i] == hold)
            return true;
    return false;
}

static void check_judge(const struct process *process, const struct page *page) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct watch *watch = replica_watch(process->replica, kind);
        rv_t floor =
            page ? (rv_t)page->floors[kind] : ledger_floor(engine_ledger(engine_of(process)), resource_of(kind), false);
        if (watch && kind_info[kind].role != ROLE_REPORTED && (!watch_live(watch) || watch_position(watch) < floor))
            fail("L5", "%s judges while its %s are not live, or behind their floor", process->name, resource_of(kind));
    }
}

void check_ledger_sent(struct call *call) {
    unsigned known = HASH_COUNT(sim.promises);
    call->page = page_read(json_text(call->body, "data"), call->process);
    call->view = view_of(call->process);
    for (const struct call *other = sim.calls; other != call; other = other->next)
        if (other->process == call->process && !other->orphan && other->kind == KIND_LEDGER && other->body)
            fail("L4", "%s has two writes outstanding", call->process->name);
    /* A replica that read only the ledger in the lost history learns of the restore when this write conflicts. */
    if (sim.unnoticed || (sim.restored && call->precondition > sim.revision))
        return;
    const struct object *base = object_at(sim.ledger, call->precondition);
    if (!base || base->rv != call->precondition || base->uid != number_of(json_text(call->body, "metadata.uid")))
        fail("L4", "the write of %s names no version of the ledger", call->process->name);
    else if (HASH_COUNT(sim.promises) > known && !is_sealed(base))
        fail("L5", "%s judges with a ledger that is not sealed", call->process->name);
    else if (HASH_COUNT(sim.promises) > known)
        check_judge(call->process, base->page);
}

/* With `specs`, what changed only a status is left out. So are deletions, which a list does not show. */
static int64_t newest(enum kind kind, int64_t position, bool specs) {
    int64_t rv = 0;
    for (const struct slot *slot = sim.slots[kind]; slot; slot = slot->next) {
        const struct object *object = object_at(slot, position);
        rv = max64(rv, !object ? 0 : specs ? object->changed_at : object->rv);
    }
    return rv;
}

static bool is_an_event(enum kind kind, int64_t rv) {
    const struct object *object = sim.first[kind];
    while (object && object->rv != rv)
        object = object->next_of_kind;
    return object != NULL;
}

/* The ConfigMaps of the model never change the policy. */
static bool shapes_config(enum kind kind) {
    return kind_info[kind].role == ROLE_CONFIG && kind != KIND_CONFIGMAP;
}

/* Returns whether one rose. `old` is NULL for the write that seals. */
static bool check_floors(const struct call *call, const struct page *old) {
    bool raised = false;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        int64_t floor = call->page->floors[kind], before = old ? old->floors[kind] : 0, least = before;
        if (shapes_config(kind) || (!old && kind_info[kind].role == ROLE_CHARGED))
            least = max64(least, newest(kind, call->view.at[kind], old != NULL));
        if (floor < least)
            fail("L6", "the floor of %s is %" PRId64 ", below %" PRId64, resource_of(kind), floor, least);
        if (floor != before && !sim.restored && !is_an_event(kind, floor))
            fail("L7", "the floor of %s is %" PRId64 ", which is no event of theirs", resource_of(kind), floor);
        raised |= floor > before;
    }
    return raised;
}

static bool can_commit(const struct promise *hold) {
    if (hold->request)
        return hold->request->promise == hold && request_can_commit(hold->request);
    for (const struct call *call = sim.calls; call; call = call->next)
        if (call->bind == hold && call->stage == CALL_SENT)
            return hold->slot->latest->rv == hold->base;
    return false;
}

static void check_release(const struct promise *hold, const struct page *page) {
    const struct object *object = object_now(hold->slot);
    if (can_commit(hold))
        fail("L6", "hold %s is dropped while its write can still commit", hold->id);
    bool priced = hold->units || hold->record.claim_units || hold->record.gang; /* Not if its claim pays for itself. */
    if (priced && object && object->uid == hold->uid && page->floors[hold->slot->kind] < hold->committed_at)
        fail("L6", "hold %s is dropped, and the floor stays below its object", hold->id);
}

static void check_fenced(void) {
    for (const struct call *call = sim.calls; call; call = call->next)
        if (call->bind && can_commit(call->bind))
            fail("fence", "the ledger is sealed while the bind of lost hold %s can still commit", call->bind->id);
}

static void check_room(const struct page *page) {
    size_t bytes[TEAMS] = {0};
    for (size_t i = 0; i < page->count; i++)
        if ((bytes[page->holds[i]->team] += strlen(page->holds[i]->line) + 1) > 32 * 1024)
            fail("room", "%s has more than 32 KiB of holds", team_names[page->holds[i]->team]);
}

static const char *whose(const struct view *view, enum team team) {
    return view->user ? arena_printf(&sim.arena, "%s in %s", user_names[view->user], team_names[team])
                      : team_names[team];
}

/* L1. The config in force is the writer's, unless an earlier write or a status has vouched for a later one. */
static void check_limits(struct view config, struct promise *const *holds, size_t kept, size_t count) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        config.at[kind] = max64(config.at[kind], sim.in_force[kind]);
    struct use before = use_seen(&config, holds, kept), after = use_seen(&config, holds, count);
    struct use use = use_promised(&config, holds + kept, count - kept);
    if (sim.lends && !config.user)
        check_guarantees_held(&config, &before, &after, &use);
    for (enum team team = ORG; team < TEAMS; team++) {
        for (enum key key = 0; key < KEYS; key++) {
            int limit = limit_in(&config, team, key);
            if (limit == NO_LIMIT || after.of[team][key] <= before.of[team][key])
                continue;
            if (use.of[team][key] > limit)
                fail("L1", "a hold takes %s of %s to %d, over its limit of %d", key_names[key], whose(&config, team),
                     use.of[team][key], limit);
            sim.counts[config.user ? EVENT_AT_PERSONAL_LIMIT : EVENT_AT_LIMIT] += use.of[team][key] == limit;
        }
    }
}

static void check_purpose(const struct process *process, size_t added, size_t dropped, bool raised) {
    if (added > 1)
        note(EVENT_BATCH);
    if (!added && (dropped || raised))
        note(dropped ? EVENT_TIDY : EVENT_BARRIER);
    if (!added && !dropped && !raised)
        fail("L11", "%s writes the ledger for nothing", process->name);
}

void check_ledger_stored(const struct call *call, const struct object *old, const struct object *new) {
    const struct page *page = new->page, *before = is_sealed(old) ? old->page : NULL;
    call->process->losses = 0;
    if (!page || !before)
        note(!page ? EVENT_WIPED : old->previous ? EVENT_REOPENED : EVENT_FIRST_INSTALL);
    if (!page)
        return;
    /* Those that were there come first. */
    struct promise **holds = ARENA_NEW(&sim.arena, struct promise *, page->count);
    size_t kept = 0, added = 0;
    for (size_t i = 0; i < page->count; i++) {
        holds[page_has(before, page->holds[i]) ? kept++ : page->count - ++added] = page->holds[i];
        page->holds[i]->stored = true;
    }
    if (sim.unnoticed)
        return;
    struct view view = call->view;
    EACH_USER (view)
        if (added)
            check_limits(view, holds, kept, page->count);
    for (size_t i = 0; before && kept < before->count && i < before->count; i++)
        if (!page_has(page, before->holds[i]))
            check_release(before->holds[i], page);
    if (!before)
        check_fenced();
    bool raised = check_floors(call, before);
    if (before)
        check_purpose(call->process, added, before->count - kept, raised);
    check_room(page);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (shapes_config(kind))
            sim.in_force[kind] = max64(sim.in_force[kind], newest(kind, call->view.at[kind], true));
}

/* Two leaders whose caches differ must not undo each other's writes as fast as they can. */
void check_pace(const struct call *call) {
    enum { WINDOW_MS = 10 * SECOND_MS, MOST_WRITES = 30 };
    struct slot *slot = slot_find(call->kind, call->team, call->name);
    if (!slot)
        return;
    struct pace *pace = &slot->paces[call->process - sim.processes];
    if (sim.now.ms >= pace->since_ms + WINDOW_MS || pace->since_ms < call->process->started_ms)
        *pace = (struct pace){sim.now.ms, 0};
    if (++pace->writes > MOST_WRITES)
        fail("storm", "%s writes %s %d times in %" PRId64 " ms", call->process->name, call->request.path, pace->writes,
             sim.now.ms - pace->since_ms);
}

void check_status_sent(struct call *call) {
    const struct slot *slot = slot_find(call->kind, call->team, call->name);
    int node = number_of(json_text(call->body, "status.nodeName"));
    if (str_eq(json_text(call->body, "status.phase"), "Lost"))
        return;
    for (struct promise *hold = sim.promises; hold; hold = hold->hh.next)
        if (hold->process == call->process && hold->slot == slot && hold->base == call->precondition &&
            hold->node == node)
            call->bind = hold;
    sim.use_changed = true;
}

/* A claim that follows its running VM takes no hold: the units are in use there already. */
void check_claim_stored(const struct call *call, const struct object *old, const struct object *new) {
    if (!(new->charged && !old->charged) && !(new->placed && (!old->placed || new->node != old->node)))
        return;
    if (call->bind && call->bind->stored) {
        call->bind->committed_at = new->rv;
        note(old->charged ? EVENT_CLAIM_MOVED : EVENT_CLAIM_BOUND);
    } else if (old->charged && old->vmi) {
        sim.claims_followed = true;
    } else {
        fail("L2", "%s places claim u%d without a stored hold", call->process->name, new->uid);
    }
}

/* A claim's pod pays for it from its release on. */
static bool raises_a_price(const struct request *request) {
    const struct object *object = &request->object, *pod = object->made.pod ? object->made.pod->latest : NULL;
    while (pod && !is_paid_for(object, &pod->job.record))
        pod = pod->previous;
    return !pod && units_of(object) > units_of(request->base);
}

void check_answer(const struct request *request) {
    const struct process *process = request->process;
    enum outcome outcome = request->review.verdict.outcome;
    bool yes = outcome == OUTCOME_ADMITTED, needs_hold = raises_a_price(request);
    if (yes && needs_hold && !request->dry_run && !(request->promise && request->promise->stored))
        fail(request->promise ? "L3" : "L2", "%s says yes to u%d with no hold stored", process->name,
             request->object.uid);
    bool guarded = str_eq(request->review.verdict.reason, "Forbidden");
    if (needs_hold && !guarded && outcome != OUTCOME_BUSY && (!yes || request->dry_run))
        check_judge(process, NULL);
    if (outcome == OUTCOME_MALFORMED)
        fail("api", "%s", request->review.verdict.message);
    if (request->must_fail && yes)
        fail("Q4", "%s admits u%d into room that is kept for a job", process->name, request->object.uid);
    if (request->must_fail && str_eq(request->review.verdict.reason, "RoomKept"))
        note(EVENT_ROOM_KEPT);
    if (request->must_pass && !yes)
        fail("recovery", "%s does not admit what fits: %s", process->name, request->review.verdict.message);
}

/* What follows from L1 while the config stands. */
static void check_use_in(struct view now) {
    struct use use = use_promised(&now, NULL, 0);
    if (sim.lends && !sim.config_changes && !now.user)
        check_guarantees(&now, &use);
    for (enum team team = ORG; team < TEAMS && !sim.config_changes; team++) {
        for (enum key key = 0; key < KEYS; key++) {
            int limit = limit_in(&now, team, key);
            if (limit != NO_LIMIT && use.of[team][key] > limit)
                fail("L1", "%s of %s is %d, over its limit of %d", key_names[key], whose(&now, team), use.of[team][key],
                     limit);
        }
    }
    for (int node = 1; node <= NODES && !sim.claims_followed; node++)
        if (use.claimed[node] > NODE_UNITS)
            fail("L1", "claims have %d of the %d units of n%d", use.claimed[node], NODE_UNITS, node);
}

void check_use(void) {
    struct view now = view_now();
    EACH_USER (now)
        if (!sim.restored)
            check_use_in(now);
}

static void check_cache(const struct process *process, enum kind kind, int64_t position) {
    const struct engine *engine = engine_of(process);
    size_t count = 0;
    for (const struct slot *slot = sim.slots[kind]; slot; slot = slot->next) {
        const struct object *object = object_at(slot, position);
        bool runs_on_claim = object && object->job.templated && object->node && !object->finished;
        if (!object || (!object->units && !object->job.gated && !object->job.annotation && !runs_on_claim))
            continue;
        const struct account *account =
            accounts_find(tenants_find(engine_cluster(engine), team_names[slot->team]), kind, slot->name);
        const struct stored *cached = account ? account->object : NULL;
        count++;
        if (!cached || cached->rv != (rv_t)object->rv || number_of(cached->uid) != object->uid)
            fail("L9", "%s is at %" PRId64 " and lacks version %" PRId64 " of its %s", process->name, position,
                 object->rv, resource_of(kind));
    }
    if (engine_stats(engine).objects[kind] != count)
        fail("L9", "%s has %zu %s at %" PRId64 ", not %zu", process->name, engine_stats(engine).objects[kind],
             resource_of(kind), position, count);
}

/* A node may count one claim's holds twice, and a launcher shares its claims' units: then this is a lower bound. */
static void recount_node(const struct process *process, const struct view *view, const struct slot *node, int claimed,
                         bool exact) {
    const struct node_record *host = nodes_find(engine_cluster(engine_of(process)), node->name);
    if (!host || !host->known || !host->offer_count)
        return;
    int units = claimed;
    for (const struct slot *slot = sim.slots[KIND_POD]; slot; slot = slot->next) {
        const struct object *pod = object_at(slot, view->at[KIND_POD]);
        units += pod && pod->node == number_of(node->name) && !pod->finished && !pod->vmi ? pod->units : 0;
    }
    int64_t used = host->offers[0].used;
    if (exact ? used != units * 1000 : used < units * 1000)
        fail("L8", "%s counts %g units of %s, and a recount gives %d", process->name, (double)used / 1000, node->name,
             units);
}

/* Whether a deleted budget's place is remembered depends on what named it since, which no view shows. */
struct view tree_of(const struct process *process) {
    const struct tenant *lab = tenants_find(engine_cluster(engine_of(process)), team_names[LAB]);
    struct view view = view_of(process);
    view.lab_stays = lab && lab->branch.parent;
    return view;
}

size_t holds_of(const struct process *process, struct promise **holds) {
    size_t count = 0;
    for (const struct hold *hold = ledger_holds(engine_ledger(engine_of(process))); hold; hold = hold->hh.next)
        if (!hold->released && (holds[count] = find_promise(hold->id, strlen(hold->id))))
            count++;
    return count;
}

/* L8, and the running sums. */
static void recount(const struct process *process, const struct view *view) {
    static struct promise *holds[ROOM_FOR_HOLDS];
    struct engine *engine = engine_of(process);
    size_t count = holds_of(process, holds);
    struct use use = use_seen(view, holds, count);
    uint32_t counters[KEYS];
    for (enum key key = 0; key < KEYS; key++)
        counters[key] = counters_find(&cluster_pricing(engine_cluster(engine))->counters, key_names[key]);
    for (enum team team = ORG; team < TEAMS; team++) {
        const struct tenant *tenant = tenants_find(engine_cluster(engine), team_names[team]);
        const struct tally *used = !tenant      ? &(struct tally){0}
                                   : view->user ? &people_find(tenant->branch.people, user_names[view->user])->used
                                                : &tenant->branch.used;
        for (enum key key = 0; key < KEYS; key++) {
            int64_t milli = tally_get(used, counters[key], SHARE_ALL),
                    lent = tally_get(used, counters[key], SHARE_PREEMPTIBLE);
            if (lent != use.lent[team][key] * 1000)
                fail("L8", "%s counts %g of %s as preemptible for %s, and a recount gives %d", process->name,
                     (double)lent / 1000, key_names[key], whose(view, team), use.lent[team][key]);
            if (milli != use.of[team][key] * 1000)
                fail("L8", "%s counts %g of %s for %s, and a recount gives %d", process->name, (double)milli / 1000,
                     key_names[key], whose(view, team), use.of[team][key]);
        }
    }
    for (const struct slot *node = view->user ? NULL : sim.slots[KIND_NODE]; node; node = node->next)
        recount_node(process, view, node, use.claimed[number_of(node->name)],
                     !sim.has_vms && (!count || !sim.has_claims));
    sim.counts[EVENT_RECOUNT]++;
}

void check_process(struct process *process) {
    struct view view = tree_of(process);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct watch *watch = replica_watch(process->replica, kind);
        if (view.at[kind] < process->positions[kind] && !sim.restored)
            fail("L9", "the position of the %s of %s has moved back", resource_of(kind), process->name);
        process->positions[kind] = view.at[kind];
        if (!sim.unnoticed && watch && watch_live(watch) && kind_info[kind].role == ROLE_CHARGED)
            check_cache(process, kind, view.at[kind]);
    }
    EACH_USER (view)
        if (!sim.unnoticed && engine_stats(engine_of(process)).settled)
            recount(process, &view);
}
