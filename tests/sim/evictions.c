/* Q5 and Q6: who may be evicted, for whom, and who gets the room. */
#include "tests/sim/sim.h"

static int guaranteed(const struct scene *scene, enum team team) {
    return formula_of(&scene->view, &scene->use, team, sim.guaranteed_key, FORMULA_GUARANTEED);
}

/* The guarantees of tenants inside that do not wait count as used. */
static int taken(const struct scene *scene, const struct use *use, enum team team) {
    return formula_inside(&scene->view, use, team, sim.guaranteed_key, FORMULA_UNLENT);
}

static struct use use_with_all_jobs(const struct scene *scene) {
    struct use use = scene->use;
    EACH_JOB (job, scene)
        use = use_with(&scene->view, use, job->team, job->price, job->preemptible);
    return use;
}

/* A round plans for several jobs, each on top of the last. So the victim's tenant is taken with all that waits in it,
 * and the job's with only its firm work. A gang whose eviction has begun goes whole. */
static bool may_evict(const struct scene *scene, const struct waiter *job, const struct object *victim) {
    static struct scene bare;
    const struct view *view = &scene->view;
    bare.view = *view;
    bare.use = (struct use){0};
    for (enum team team = ORG; team < TEAMS; team++)
        for (enum key key = 0; key < KEYS; key++)
            bare.use.of[team][key] = scene->use.of[team][key] - scene->use.lent[team][key];
    if (!waits_in(view, job->team) || job_stopped_at(&bare, job))
        return false;
    if (victim->slot->team == job->team)
        return victim->job.priority < job->pod->job.priority + sim_keeps_room();
    struct use full = use_with_all_jobs(scene);
    bool related = false, within = false;
    bool begun = victim->uid <= sim.gangs[victim->slot->team][victim->job.record.gang].evicted_up_to;
    EACH_UP (at, view, victim->slot->team) {
        related |= is_under(view, job->team, at);
        if (!related && !begun && guaranteed(scene, at) && taken(scene, &full, at) <= guaranteed(scene, at))
            return false;
    }
    int price = price_in(view, job->price, sim.guaranteed_key);
    EACH_UP (at, view, job->team) {
        bool meets = is_under(view, victim->slot->team, at);
        within |=
            guaranteed(scene, at) && (meets ? at == job->team && price <= guaranteed(scene, at)
                                            : bare.use.of[at][sim.guaranteed_key] + price <= guaranteed(scene, at));
    }
    return related && (within || sim_keeps_room());
}

static bool has_room_for_all(const struct scene *scene) {
    struct use full = use_with_all_jobs(scene);
    for (enum team team = ORG; team < TEAMS; team++)
        for (enum key key = 0; key < KEYS; key++)
            for (enum formula formula = FORMULA_FIRM; formula <= FORMULA_UNLENT; formula++)
                if (limit_in(&scene->view, team, key) != NO_LIMIT &&
                    formula_inside(&scene->view, &full, team, key, formula) > limit_in(&scene->view, team, key))
                    return false;
    return true;
}

/* A pod that has no node is charged already, and lacks only that. */
static void add_unschedulable(struct scene *scene) {
    for (const struct slot *slot = sim.slots[KIND_POD]; slot; slot = slot->next) {
        const struct object *pod = object_at(slot, scene->view.at[KIND_POD]);
        if (is_running(pod) && pod->unschedulable && !pod->node)
            *scene->end++ = (struct waiter){pod, slot->team, .exact = true};
    }
}

static void check_trial_victim(const struct object *victim, bool for_another) {
    const struct object *before = object_at(victim->slot, sim.trial.since);
    if (!for_another && !sim.trial.disturbed && !sim.trial.started && !sim.few_units &&
        !(is_running(before) && before->uid == victim->uid))
        fail("Q6", "u%d was given room that u%d had evicted for, and is evicted in turn", victim->uid, sim.trial.uid);
}

void check_eviction_sent(struct call *call) {
    static struct scene scene;
    static struct promise *holds[ROOM_FOR_HOLDS];
    sim.last_eviction_ms = sim.now.ms;
    call->view = tree_of(call->process);
    if (sim.restored)
        return;
    scene_look(&scene, call->view, holds, holds_of(call->process, holds));
    add_unschedulable(&scene);
    const struct object *victim = object_at(slot_find(KIND_POD, call->team, call->name), call->view.at[KIND_POD]);
    if (!is_running(victim) || !is_preemptible_in(&call->view, call->team, victim->preemptible) ||
        scene.use.gangs[call->team][victim->job.record.gang].firm) {
        fail("Q5", "%s evicts %s, which is no preemptible work", call->process->name, call->name);
        return;
    }
    bool wanted = false, overdue = false, for_another = false;
    EACH_JOB (job, &scene) {
        bool may = may_evict(&scene, job, victim);
        wanted |= may;
        for_another |= may && job->pod->uid != sim.trial.uid;
        overdue |= job->pod->created_ms + sim.settings.eviction_deadline_ms <= sim.now.unix_ms || job->pod->job.gang;
    }
    if (!wanted || (!sim.few_units && has_room_for_all(&scene)))
        fail("Q6", "%s evicts u%d, which is in the way of no job that may", call->process->name, victim->uid);
    if (!call->evicts && !overdue)
        fail("Q6", "%s deletes u%d before the deadline", call->process->name, victim->uid);
    if (json_at(call->body, "deleteOptions.dryRun"))
        return;
    if (victim->job.record.gang)
        sim.gangs[call->team][victim->job.record.gang].evicted_up_to = sim.uids;
    if (sim.trial.uid)
        check_trial_victim(victim, for_another);
}

/* By the budgets that its sender knew. */
void check_eviction_stored(const struct call *call, const struct object *pod) {
    if (!sim.restored && !is_preemptible_in(&call->view, call->team, pod->preemptible))
        fail("Q5", "u%d is evicted, though it has been made firm", pod->uid);
    sim.trial.evicted |= sim.trial.uid != 0;
    enum { MOST_EVICTIONS = 100 };
    if (!sim.faulty && sim.now.ms > sim.calm_at_ms && ++sim.calm_evictions > MOST_EVICTIONS)
        fail("Q6", "evictions do not stop");
    if (!call->evicts && !pod->end.marked)
        fail("Q6", "u%d is deleted without the condition of an eviction", pod->uid);
}

/* Whatever cannot be evicted comes to no more than firm(), so a job that is within the guarantee of a tenant has room
 * under each limit above that tenant that firm() keeps to. */
bool job_is_promised_room(const struct scene *scene, const struct waiter *job) {
    const struct view *view = &scene->view;
    struct use after = use_with(view, scene->use, job->team, job->price, job->preemptible);
    int price = price_in(view, job->price, sim.guaranteed_key),
        weight = price_in(view, (struct price){{1}}, sim.guaranteed_key);
    struct price kept = {0};
    EACH_JOB (other, scene)
        if (other != job && sim_keeps_room())
            kept.of[KEY_H100] = (int)max64(kept.of[KEY_H100], other->price.of[KEY_H100]);
    bool within = false;
    EACH_UP (at, view, job->team) {
        int gpus = formula_inside(view, &after, at, sim.guaranteed_key, FORMULA_FIRM);
        gpus = (gpus + weight - 1) / weight;
        for (enum key key = 0; key < KEYS; key++) {
            int limit = limit_in(view, at, key);
            if (within ? limit != NO_LIMIT && price_in(view, (struct price){{gpus}}, key) > limit
                       : job_exceeds(scene, job, at, key, price_in(view, kept, key)))
                return false;
        }
        within |= parent_in(view, at) && taken(scene, &scene->use, at) + price <= guaranteed(scene, at);
    }
    return within && !job->over_personal_limit && waits_in(view, job->team) && !sim.few_units;
}
