/* One schedule: a short run of actions under faults, and then the recovery. Time jumps to whatever is due next, and a
 * replica steps only when it has heard something or asked to be woken, so a forgotten timer shows. */
#include <stdio.h>

#include "tests/sim/sim.h"

enum { RECOVERY_MS = 120 * SECOND_MS, MOST_TURNS_AT_ONCE = 10000, QUEUE_EVERY = 4, PEOPLE_EVERY = 5 };

#define START_UNIX_MS INT64_C(1803902400000) /* 2027-03-01T12:00:00Z */
#define EVENT_TEXT(name, text) text,

struct sim sim;
const char *const event_texts[EVENT_COUNT] = {FAULTS(EVENT_TEXT) OUTCOMES(EVENT_TEXT)};

void trace_line(const char *format, ...) {
    va_list args;
    va_start(args, format);
    printf("%8.3f ", (double)sim.now.ms / SECOND_MS);
    vprintf(format, args);
    putchar('\n');
    va_end(args);
}

void fail(const char *check, const char *format, ...) {
    if (*sim.failure.text || (sim.only && !str_eq(check, sim.only) && !str_eq(check, "spin")))
        return;
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    error_set(&sim.failure, "%s: %s", check, buf_text(&text));
    buf_free(&text);
    TRACE("FAILED %s", sim.failure.text);
}

void note(enum event event) {
    sim.counts[event]++;
    if (event != EVENT_NO_BOOKMARK)
        TRACE("%s %s", (int)event < FAULT_COUNT ? "!!" : "--", event_texts[event]);
}

bool strikes(enum event fault, int odds) {
    bool struck = sim.enabled[fault] && (sim.faulty || fault == EVENT_NO_BOOKMARK) && one_in(odds);
    if (struck)
        note(fault);
    return struck;
}

int64_t fault_ends_in(int64_t ms) {
    TRACE("   until %.3f", (double)(sim.now.ms + ms) / SECOND_MS);
    sim.climax_ms = ms > 30 * SECOND_MS ? sim.now.ms + ms : sim.climax_ms;
    sim.calm_at_ms = max64(sim.calm_at_ms, sim.now.ms + ms);
    return sim.now.ms + ms;
}

int64_t draw_delay(void) {
    static const int longest_ms[] = {20, SECOND_MS, 10 * SECOND_MS, MINUTE_MS, MINUTE_MS};
    return draw(1, longest_ms[draw(0, ARRAY_LEN(longest_ms) - 1)]);
}

static void process_start(struct process *process) {
    struct error err;
    TRACE("%s starts", process->name);
    process->replica = replica_new(&process->api, &sim.settings, random_next(&sim.random), &err);
    if (!process->replica) {
        fail("api", "%s", err.text);
        return;
    }
    client_connect(engine_cluster(engine_of(process)), &(struct client){.api = &process->api});
    memset(process->positions, 0, sizeof process->positions);
    process->started_ms = sim.now.ms;
}

static void process_stop(struct process *process) {
    if (!process->replica)
        return;
    process->dying = true;
    engine_abandon(engine_of(process), sim.now);
    replica_free(process->replica);
    process->replica = NULL;
    process->dying = false;
    process->woken = true;
}

static void process_turn(struct process *process) {
    if (!process->replica)
        process_start(process);
    if (!process->replica)
        return;
    process->woken = false;
    process->wake_ms = replica_step(process->replica, process->leader && sim.has_leader, sim.now);
    sim.digest = sim.digest * 31 + (uint64_t)process->wake_ms;
    check_process(process);
    bool crashes = strikes(EVENT_CRASH, 150);
    if (crashes)
        process_stop(process);
    if (crashes || strikes(EVENT_PAUSE, 100)) {
        TRACE("   it is %s", process->name);
        process->asleep_until_ms = fault_ends_in(draw_delay());
    }
}

static int64_t process_due(const struct process *process) {
    return max64(process->woken ? 0 : process->wake_ms, process->asleep_until_ms);
}

static void run_until(int64_t end_ms) {
    for (int turns = 0; !*sim.failure.text; turns++) {
        int64_t due_ms = min64(min64(network_due(), requests_due()), borrowers_due());
        for (int i = 0; i < sim.process_count; i++)
            due_ms = min64(due_ms, process_due(&sim.processes[i]));
        int64_t passed_ms = max64(0, min64(due_ms, end_ms) - sim.now.ms);
        sim.now = (struct instant){sim.now.ms + passed_ms, sim.now.unix_ms + passed_ms};
        if (due_ms > end_ms)
            return;
        turns = passed_ms ? 0 : turns;
        if (turns == MOST_TURNS_AT_ONCE)
            fail("spin", "time stands still");
        network_run();
        borrowers_run();
        requests_run();
        for (int i = 0; i < sim.process_count; i++)
            if (process_due(&sim.processes[i]) <= sim.now.ms)
                process_turn(&sim.processes[i]);
        if (sim.use_changed)
            check_use();
        sim.use_changed = false;
    }
}

void schedule_pass(int64_t ms) {
    run_until(sim.now.ms + ms);
}

/* Faults hide each other, so a schedule has only some of them. Those that stop the clock for long are rarer still. */
static void draw_setting(uint64_t seed) {
    sim.process_count = one_in(8) ? 1 : draw(2, MAX_PROCESSES);
    sim.settings = settings_default();
    sim.settings.lost_grace_ms = 5 * SECOND_MS;
    sim.settings.gang_timeout_ms = 15 * SECOND_MS;
    sim.settings.eviction_deadline_ms = 6 * SECOND_MS;
    sim.lends = seed % QUEUE_EVERY == 2;
    sim.has_queue = sim.lends || seed % QUEUE_EVERY == 0;
    sim.few_units = sim.lends && one_in(4);
    sim.guaranteed_key = sim.lends && one_in(4) ? KEY_SUM : KEY_H100;
    sim.settings.queue_starve_after_ms = sim.has_queue && one_in(2) ? 2 * SECOND_MS : 60 * MINUTE_MS;
    sim.settings.dra = !sim.lends && one_in(3);
    sim.dra_version = one_in(4) ? "v1beta2" : "v1";
    sim.has_claims = !sim.lends && one_in(sim.has_queue ? 8 : 2);
    sim.has_leader = sim.has_claims || sim.has_queue || one_in(4);
    sim.has_vms = sim.has_claims && !sim.has_queue && one_in(2);
    sim.has_people = !sim.has_vms && seed % PEOPLE_EVERY == 0;
    sim.lacks_kubevirt = !sim.has_vms && one_in(10);
    int odds = draw(2, 8);
    for (enum event fault = 0; (int)fault < FIRST_QUEUE_FAULT; fault++)
        sim.enabled[fault] = one_in(fault == EVENT_WATCH_DELAYED ? 2 : fault >= EVENT_FLOOD ? 4 * odds : odds);
    for (int fault = FIRST_QUEUE_FAULT; sim.has_queue && fault < (sim.lends ? FAULT_COUNT : FIRST_LENDING_FAULT);
         fault++)
        sim.enabled[fault] = one_in(2);
    sim.enabled[EVENT_TWO_BINDERS] |= sim.has_queue && one_in(3);
    sim.enabled[EVENT_BIND_LATE] |= sim.has_queue && one_in(8);
    sim.enabled[EVENT_LEDGER_DELETED] |= sim.has_queue && sim.enabled[EVENT_BIND_LATE] && one_in(3);
    for (int i = 0; i < sim.process_count; i++) {
        sim.processes[i] = (struct process){.name = {'r', (char)('1' + i)}, .leader = i == 0};
        network_attach(&sim.processes[i]);
    }
}

/* Actions come in bursts, and often just when a hold would expire or a long fault is about to end. */
static int64_t next_action_ms(void) {
    bool paused = sim.now.ms < sim.etcd_paused_until_ms;
    if (paused && one_in(2))
        return max64(sim.now.ms, sim.etcd_paused_until_ms - draw(0, 100));
    if (sim.climax_ms > sim.now.ms && one_in(12))
        return max64(sim.now.ms, sim.climax_ms - draw(0, SECOND_MS));
    if (one_in(40))
        return sim.now.ms + draw(10 * SECOND_MS, 45 * SECOND_MS);
    return sim.now.ms + draw(0, one_in(6) ? 4 * SECOND_MS : 15);
}

static void run_faults(void) {
    sim.faulty = one_in(4);
    run_until(sim.now.ms + draw(0, 100));
    sim.faulty = true;
    for (int left = draw(8, 32); left > 0 && !*sim.failure.text; left--) {
        actions_act();
        run_until(next_action_ms());
    }
    sim.faulty = false;
}

/* Two replicas that always have a next batch. */
static void run_contest(void) {
    run_until(sim.now.ms + SECOND_MS);
    note(EVENT_CONTEST);
    sim.contest = true;
    for (int i = 0; i < 100; i++) {
        request_filler(VISION, 0)->process = &sim.processes[i % 2];
        run_until(sim.now.ms + 1);
    }
    sim.contest = false;
}

/* What still has to happen; NULL for nothing. */
static const char *unrecovered(void) {
    const struct object *ledger = object_now(sim.ledger);
    if (!is_sealed(ledger))
        return "the ledger is not sealed";
    if (ledger->page->count)
        return "the ledger is not empty";
    for (const struct process *process = sim.processes; process < sim.processes + sim.process_count; process++) {
        if (!process->replica || replica_trouble(process->replica))
            return "a replica is not ready";
        struct ledger_state state = ledger_state(engine_ledger(engine_of(process)));
        if (!state.sealed || state.behind || state.holds)
            return "a replica does not see the empty ledger";
    }
    for (const struct call *call = sim.calls; call; call = call->next)
        if (call->stage == CALL_LOST && !call->orphan) /* No review waits for a dead watch to be replaced. */
            return "a dead connection is not replaced";
    return sim.requests ? "a request is under way" : NULL;
}

static void await_recovery(int64_t deadline_ms) {
    do {
        for (const struct slot *slot = sim.lends ? sim.slots[KIND_POD] : NULL; slot; slot = slot->next)
            jobs_advance(object_now(slot));
        run_until(sim.now.ms + SECOND_MS);
    } while (!*sim.failure.text && unrecovered() && sim.now.ms < deadline_ms);
    if (unrecovered())
        fail("recovery", "%s 120 s after the last fault", unrecovered());
}

void schedule_restart(void) {
    for (int i = 0; i < sim.process_count; i++)
        process_stop(&sim.processes[i]);
    await_recovery(sim.now.ms + RECOVERY_MS);
}

static void recover(void) {
    while (sim.now.ms < sim.calm_at_ms && !*sim.failure.text)
        run_until(sim.calm_at_ms);
    if (*sim.failure.text)
        return;
    TRACE("the faults are over");
    int64_t deadline_ms = sim.now.ms + RECOVERY_MS;
    if (sim.restored) /* By then each watch has been renewed, and has probed. */
        run_until(sim.now.ms + 80 * SECOND_MS);
    sim.unnoticed = false;
    await_recovery(deadline_ms);
    run_until(sim.now.ms + 2 * SECOND_MS); /* Nor does a review wait for the back-off after a write that was lost. */
    for (int i = 0; i < sim.process_count && !*sim.failure.text; i++) {
        /* Claims may have every unit of the nodes, and a pod that needs one would then be refused. */
        struct object object =
            object_new(slot_get(sim.settings.dra ? KIND_RESOURCE_CLAIM : KIND_POD, SPARE, sim.processes[i].name));
        object.units = 1;
        struct request *request =
            sim.settings.dra || !sim.has_claims ? request_start(object, NULL) : request_filler(SPARE, 0);
        request->process = &sim.processes[i];
        request->must_pass = true;
    }
    while (sim.requests && !*sim.failure.text)
        run_until(sim.now.ms + 100);
    note(EVENT_RECOVERED);
}

void schedule_run(uint64_t seed) {
    sim =
        (struct sim){.random = seed, .text = sim.text, .tracing = sim.tracing, .only = sim.only, .counts = sim.counts};
    sim.random = random_next(&sim.random);
    sim.now = (struct instant){1, START_UNIX_MS + draw(0, MINUTE_MS)};
    sim.calls_end = &sim.calls;
    draw_setting(seed);
    actions_furnish();
    if (sim.process_count > 1 && one_in(50))
        run_contest();
    else
        run_faults();
    recover();
    if (sim.has_queue)
        drain();
    sim.digest ^= sim.random;
    for (int i = 0; i < sim.process_count; i++)
        process_stop(&sim.processes[i]);
    for (const struct call *call = sim.calls; call; call = call->next)
        if (!call->orphan)
            fail("api", "%s outlives its replica", call->request.path);
    HASH_CLEAR(hh, sim.promises);
    arena_free(&sim.arena);
}
