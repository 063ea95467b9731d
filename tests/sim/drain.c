/* Once the faults are over, running work ends bit by bit. Whenever all is at rest, the jobs that still wait are worked
 * out from the model's objects, with none of the product's code, and each must have a reason to. */
#include "cluster/waiting.h"
#include "tests/sim/sim.h"

enum { SINGLE_STEPS = 4 };

/* A round outlasts the second after which kept room is worked out anew. */
enum { ROUND_MS = 1100, LONGEST_BACK_OFF_MS = 30 * SECOND_MS, REST_WITHIN_MS = 5 * MINUTE_MS };

/* Longer than a job takes to starve, a refused eviction to be tried again, or an evicted gang to rejoin the queue. */
enum { QUIET_MS = 6 * SECOND_MS };

static const struct process *leader(void) {
    const struct process *process = sim.processes;
    while (!process->leader)
        process++;
    return process;
}

static void look(struct scene *scene) {
    struct view view = view_now();
    view.lab_stays = tree_of(leader()).lab_stays;
    scene_look(scene, view, NULL, 0);
}

static bool fits(const struct scene *scene, const struct waiter *job) {
    return !job->over_personal_limit && !job_stopped_at(scene, job);
}

/* Some job lacks room, and this one could not start beside another under a limit that both are under. */
static bool may_be_kept_out(const struct scene *scene, const struct waiter *job) {
    bool starving = false, rivalled = false;
    EACH_JOB (other, scene) {
        if (other == job || job_is_too_large(scene, other))
            continue;
        starving |= !fits(scene, other);
        EACH_UP (at, &scene->view, job->team)
            for (enum key key = 0; key < KEYS && is_under(&scene->view, other->team, at); key++)
                rivalled |= job_exceeds(scene, job, at, key, price_in(&scene->view, other->price, key));
    }
    return sim_keeps_room() && starving && rivalled;
}

static void check_reasons(const struct scene *scene, const char *check) {
    EACH_JOB (job, scene) {
        if (job->makes_gang_firm) /* It needs firm room for the others too. */
            continue;
        if (sim.lends && job_is_promised_room(scene, job))
            fail("Q6", "u%d waits behind borrowers, though it is within a guarantee", job->pod->uid);
        if (fits(scene, job) && !may_be_kept_out(scene, job))
            fail(check, "u%d waits, though it fits", job->pod->uid);
        if (job_is_too_large(scene, job) && !waits_in(&scene->view, job->team))
            fail(check, "u%d can never fit, and stays at the gate of a tenant that does not wait", job->pod->uid);
    }
}

static bool has_unfilled_room(const struct scene *scene) {
    for (enum team team = VISION; team < TEAMS; team++)
        if (unfilled_room(&scene->use, team, KEY_H100) || unfilled_room(&scene->use, team, KEY_L4))
            return true;
    return false;
}

/* Kubernetes does all that it can, and so do the replicas. Returns whether anything changed. */
static bool run_round(void) {
    const struct object *pod = sim.last[KIND_POD], *claim = sim.last[KIND_RESOURCE_CLAIM];
    jobs_collect_claims();
    for (const struct slot *slot = sim.slots[KIND_POD]; slot; slot = slot->next)
        jobs_advance(object_now(slot));
    schedule_pass(ROUND_MS);
    return sim.requests || pod != sim.last[KIND_POD] || claim != sim.last[KIND_RESOURCE_CLAIM];
}

/* A member that the scheduler cannot place keeps other gangs waiting, so its tenant gives up on it. */
static bool delete_stuck_pods(void) {
    const struct object *last = sim.last[KIND_POD];
    for (const struct slot *slot = sim.slots[KIND_POD]; slot; slot = slot->next)
        if (is_running(object_now(slot)) && !slot->latest->node)
            store_delete(slot->latest);
    return last != sim.last[KIND_POD];
}

static void come_to_rest(struct scene *scene, const char *check) {
    int64_t deadline_ms = sim.now.ms + REST_WITHIN_MS;
    int64_t moved_ms = sim.now.ms;
    for (bool moving = true; moving && !*sim.failure.text && sim.now.ms < deadline_ms;) {
        moving = run_round() || borrowers_due() != NEVER;
        moved_ms = moving ? sim.now.ms : max64(moved_ms, sim.last_eviction_ms);
        if (*sim.failure.text)
            return;
        look(scene);
        moving |= sim.lends && (scene->end != scene->jobs || sim.few_units) && sim.now.ms < moved_ms + QUIET_MS;
        moving = moving || delete_stuck_pods();
        moving |= has_unfilled_room(scene);
    }
    if (sim.now.ms >= deadline_ms && sim.now.ms < sim.last_eviction_ms + MINUTE_MS)
        fail("Q6", "evictions do not stop");
    else if (sim.now.ms >= deadline_ms)
        fail(check, "the queue does not come to rest, or keeps room that no member comes for");
    check_reasons(scene, check);
}

/* Over the nearest tenant that has perUser, which every budget has if there are people. */
static int use_of_person(struct view view, const struct waiter *job) {
    view.user = job->pod->user;
    EACH_UP (at, &view, job->team)
        if (budget_in(&view, at))
            return use_seen(&view, NULL, 0).of[at][KEY_SUM];
    return 0;
}

/* Where the ways of two jobs part, at two tenants or at two people, the first has no more use than the second. */
static bool may_precede(const struct scene *scene, const struct waiter *job, const struct waiter *other) {
    enum team first = job->team, second = other->team, ours = NOBODY, theirs = NOBODY;
    if (first == second)
        return use_of_person(scene->view, job) <= use_of_person(scene->view, other);
    EACH_UP (at, &scene->view, first)
        ours = is_under(&scene->view, second, at) ? ours : at;
    EACH_UP (at, &scene->view, second)
        theirs = is_under(&scene->view, first, at) ? theirs : at;
    return scene->use.of[ours][KEY_SUM] <= scene->use.of[theirs][KEY_SUM];
}

/* The next release is checked against this. */
static void foresee_turn(struct scene *scene) {
    unsigned fitting = 0, outranked = 0;
    look(scene);
    EACH_JOB (job, scene) {
        unsigned turn = fits(scene, job) ? TURN_OF(job->team, job->pod->user) : 0;
        fitting |= turn;
        EACH_JOB (other, scene)
            outranked |= turn && fits(scene, other) && !may_precede(scene, job, other) ? turn : 0;
    }
    sim.may_go_next = outranked && !sim.lends && scene->exact && !sim_keeps_room() && !has_unfilled_room(scene)
                          ? fitting & ~outranked
                          : 0;
    if (sim.may_go_next)
        note(EVENT_TURN_TAKEN);
}

/* If one job alone has starved, a pod that cannot wait gets none of what it lacks. */
static void try_kept_room(struct scene *scene) {
    const struct waiter *job = NULL;
    int count = 0;
    EACH_JOB (each, scene) {
        count += !job_is_too_large(scene, each);
        job = job_is_too_large(scene, each) ? job : each;
    }
    enum team at =
        job && count == 1 && !sim.lends && scene->exact && sim_keeps_room() ? job_stopped_at(scene, job) : NOBODY;
    if (!at || job->over_personal_limit ||
        !(job_exceeds(scene, job, at, KEY_H100, 0) || job_exceeds(scene, job, at, KEY_SUM, 0)))
        return;
    schedule_pass(sim.settings.queue_starve_after_ms + ROUND_MS);
    struct object pod = object_new(slot_get(KIND_POD, job->team, "latecomer"));
    pod.units = pod.node = 1;
    struct request *request = request_start(pod, NULL);
    request->dry_run = request->must_fail = true;
    schedule_pass(ROUND_MS);
}

/* Whether the room that other members record has a place for one like this once it is gone, and no member waits for
 * that place. */
static bool leaves_room(const struct scene *scene, const struct object *pod) {
    const struct gang_use *gang = &scene->use.gangs[pod->slot->team][pod->job.record.gang];
    EACH_JOB (job, scene)
        if (job->team == pod->slot->team && job->pod->job.gang == pod->job.record.gang)
            return false;
    return pod->job.record.gang && !pod->job.templated && !sim.lends &&
           gang->room[KEY_H100] >= gang->members[KEY_H100] + pod->units;
}

/* Whoever else waits, and whatever the limits have become. */
static void replace_member(const struct object *old) {
    struct object pod = jobs_member(old->slot, old->job.record.gang);
    pod.job.gated = true;
    schedule_pass(ROUND_MS);
    store_put(pod);
    schedule_pass(2 * ROUND_MS);
    if (!is_running(object_now(pod.slot)))
        fail("Q2", "u%d does not get the room of the member that it replaces", pod.uid);
    note(EVENT_MEMBER_REPLACED);
}

static const struct object *draw_running_pod(void) {
    const struct object *chosen = NULL;
    int seen = 0;
    for (const struct slot *slot = sim.slots[KIND_POD]; slot; slot = slot->next)
        if (is_running(object_now(slot)) && slot->team != SPARE && one_in(++seen))
            chosen = slot->latest;
    return chosen;
}

static void end_one_pod(struct scene *scene, const struct object *pod) {
    store_delete(pod);
    look(scene);
    if (leaves_room(scene, pod))
        replace_member(pod);
    else if (!pod->job.templated) /* Otherwise its room comes free in two steps. */
        foresee_turn(scene);
}

/* A pod for each namespace, in the same moment. */
static void arrive_together(struct scene *scene) {
    for (enum team team = VISION; team <= ROBOTS; team++) {
        struct object pod = object_new(slot_get(KIND_POD, team, "rival"));
        pod.units = 1;
        pod.job.gated = true;
        pod.job.priority = draw(0, 9);
        if (object_now(slot_find(KIND_NAMESPACE, team, team_names[team])))
            store_put(pod);
    }
    foresee_turn(scene);
}

/* Nothing else could evict before, so whatever is evicted now is evicted for this one. */
static void begin_trial(int step) {
    enum team team = (enum team)draw(VISION, ROBOTS);
    struct object pod = object_new(slot_get(KIND_POD, team, arena_printf(&sim.arena, "trial%d", step)));
    pod.units = draw(1, 3);
    pod.job.gated = true;
    pod.job.priority = one_in(3) ? draw(1, 9) : 0;
    borrowers_draw_pod(&pod);
    if (!object_now(slot_find(KIND_NAMESPACE, team, team_names[team])))
        return;
    sim.trial = (struct trial){sim_keeps_room() ? 0 : pod.uid, .since = sim.revision};
    store_put(pod);
}

static void end_trial(void) {
    if (sim.trial.evicted && !sim.trial.started)
        fail("Q6", "pods were evicted for u%d, and it has not started", sim.trial.uid);
    if (sim.trial.evicted)
        note(EVENT_TAKEN_BACK);
    sim.trial = (struct trial){0};
}

static void end_all_work(void) {
    for (const struct object *pod; (pod = draw_running_pod());)
        store_delete(pod);
    for (const struct slot *slot = sim.slots[KIND_RESOURCE_CLAIM]; slot; slot = slot->next)
        if (object_now(slot) && !slot->latest->made.pod)
            store_delete(slot->latest);
}

/* Held GPUs keep pods off nodes, which is no part of the queue. */
static void delete_held_gpus(void) {
    for (const struct slot *slot = sim.slots[KIND_CLAIM]; slot; slot = slot->next)
        store_delete(object_now(slot));
    for (const struct slot *slot = sim.slots[KIND_DEVICE]; slot; slot = slot->next)
        store_delete(object_now(slot));
}

static void check_queue_lengths(const struct scene *scene) {
    for (const struct process *process = sim.processes; process < sim.processes + sim.process_count; process++) {
        size_t length = queue_length(cluster_queue(engine_cluster(engine_of(process))));
        if (length != (size_t)(scene->end - scene->jobs))
            fail("Q7", "%s has %zu jobs in its queue, and the objects make %td", process->name, length,
                 scene->end - scene->jobs);
    }
}

void drain(void) {
    static struct scene scene;
    if (*sim.failure.text)
        return;
    TRACE("the queue drains");
    for (struct process *process = sim.processes; process < sim.processes + sim.process_count; process++)
        process->leader = process == leader();
    delete_held_gpus();
    look(&scene);
    bool restarts = scene.end != scene.jobs && one_in(3);
    const char *check = restarts ? "Q7" : "Q4";
    if (restarts) {
        note(EVENT_QUEUE_REBUILT);
        schedule_restart();
    } else if (scene.end != scene.jobs) {
        schedule_pass(LONGEST_BACK_OFF_MS);
    }
    for (int step = 0; !*sim.failure.text; step++) {
        come_to_rest(&scene, check);
        end_trial();
        sim.may_go_next = 0;
        if (*sim.failure.text)
            return;
        check_queue_lengths(&scene);
        try_kept_room(&scene);
        const struct object *pod = draw_running_pod();
        if (*sim.failure.text || (step > (sim.lends ? SINGLE_STEPS : 0) && scene.end == scene.jobs) ||
            (!pod && step > SINGLE_STEPS))
            return;
        if (sim.lends && step < SINGLE_STEPS && !one_in(5))
            begin_trial(step);
        else if (!step && !sim_keeps_room())
            arrive_together(&scene);
        else if (pod && step < SINGLE_STEPS)
            end_one_pod(&scene, pod);
        else
            end_all_work();
    }
}
