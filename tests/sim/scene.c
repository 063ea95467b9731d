/* The jobs that wait in a view, and what stops them, worked out with none of the product's code. */
#include "tests/sim/sim.h"

static void add_pod(struct scene *scene, const struct object *pod) {
    const struct object *claim = pod->job.names_claim ? object_now(jobs_claim_of(pod)) : NULL;
    if (!pod->job.gated || pod->gated || pod->finished || (pod->job.templated && !claim))
        return;
    enum team team = pod->slot->team;
    const struct gang_use *gang = &scene->use.gangs[team][pod->job.gang];
    bool whole = pod->job.gang && !gang->started;
    int size = whole ? sim.shapes[pod->job.gang].size : 1;
    struct price price = {{size * pod->units, claim && claim->made.marked ? size * claim->units : 0}};
    struct waiter *job = scene->jobs;
    while (job != scene->end && !(whole && job->team == team && job->pod->job.gang == pod->job.gang))
        job++;
    if (job == scene->end)
        *scene->end++ = (struct waiter){pod, team, price, .exact = true, .preemptible = !gang->firm};
    job->preemptible &= is_preemptible_in(&scene->view, team, pod->preemptible);
    job->makes_gang_firm = gang->started && !gang->firm && !job->preemptible;
    job->exact &= job->price.of[KEY_L4] == price.of[KEY_L4];
    job->price.of[KEY_L4] = (int)max64(job->price.of[KEY_L4], price.of[KEY_L4]);
    scene->exact &= job->exact;
}

static bool exceeds_personal_limit(struct view view, const struct waiter *job, struct promise *const *holds,
                                   size_t count) {
    view.user = job->pod->user;
    struct use use = use_seen(&view, holds, count);
    EACH_UP (at, &view, job->team) {
        for (enum key key = 0; key < KEYS; key++) {
            int limit = limit_in(&view, at, key), price = price_in(&view, job->price, key);
            if (limit != NO_LIMIT && price && use.of[at][key] + price > limit)
                return true;
        }
    }
    return false;
}

void scene_look(struct scene *scene, struct view view, struct promise *const *holds, size_t count) {
    scene->view = view;
    scene->use = use_seen(&view, holds, count);
    scene->end = scene->jobs;
    scene->exact = true;
    for (const struct slot *slot = sim.slots[KIND_POD]; slot; slot = slot->next)
        if (object_at(slot, view.at[KIND_POD]))
            add_pod(scene, object_at(slot, view.at[KIND_POD]));
    for (struct waiter *job = scene->jobs; sim.has_people && job != scene->end; job++)
        job->over_personal_limit = exceeds_personal_limit(view, job, holds, count);
}

bool job_exceeds(const struct scene *scene, const struct waiter *job, enum team at, enum key key, int spared) {
    const struct view *view = &scene->view;
    int limit = limit_in(view, at, key);
    if (limit == NO_LIMIT || !price_in(view, job->price, key))
        return false;
    struct use after = use_with(view, scene->use, job->team, job->price, job->preemptible);
    bool exceeds = after.of[at][key] + spared > limit;
    for (enum formula formula = FORMULA_FIRM; sim.lends && formula <= FORMULA_UNLENT; formula++) {
        int units = formula_inside(view, &after, at, key, formula);
        exceeds |= units + spared > limit && units > formula_inside(view, &scene->use, at, key, formula);
    }
    return exceeds;
}

enum team job_stopped_at(const struct scene *scene, const struct waiter *job) {
    EACH_UP (at, &scene->view, job->team)
        for (enum key key = 0; key < KEYS; key++)
            if (job_exceeds(scene, job, at, key, 0))
                return at;
    return NOBODY;
}

bool job_is_too_large(const struct scene *scene, const struct waiter *job) {
    EACH_UP (at, &scene->view, job->exact ? job->team : NOBODY) {
        for (enum key key = 0; key < KEYS; key++) {
            int limit = limit_in(&scene->view, at, key);
            if (limit != NO_LIMIT && price_in(&scene->view, job->price, key) > limit)
                return true;
        }
    }
    return false;
}
