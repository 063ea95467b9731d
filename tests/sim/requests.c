/* A write of a pod or a ResourceClaim: its reviews, each by one replica, and its way into etcd. */
#include "tests/sim/sim.h"

static struct process *choose_process(void) {
    int first = draw(0, sim.process_count - 1);
    bool any = one_in(10); /* The Service's endpoints lag. */
    for (int i = 0; i < sim.process_count; i++) {
        struct process *process = &sim.processes[(first + i) % sim.process_count];
        if (process->replica && (any || !replica_trouble(process->replica)))
            return process;
    }
    return &sim.processes[first];
}

static void ask(struct request *request) {
    request->stage = REQUEST_SENT;
    request->asked_ms = request->due_ms = sim.now.ms;
    request->process = choose_process();
    request->promise = NULL;
}

static struct request *add_request(enum kind kind, enum team team, const char *name, struct object object) {
    struct request *request = ARENA_NEW(&sim.arena, struct request, 1);
    *request = (struct request){.object = object, .name = name, .kind = kind, .team = team, .started_ms = sim.now.ms};
    ask(request);
    LL_APPEND(sim.requests, request);
    return request;
}

struct request *request_start(struct object object, struct object *base) {
    struct request *request = add_request(object.slot->kind, object.slot->team, object.slot->name, object);
    request->base = base;
    request->mutating = sim.has_queue && !base && (object.slot->kind == KIND_POD || object.made.pod) &&
                        !strikes(EVENT_MUTATION_SKIPPED, 8);
    return request;
}

struct request *request_filler(enum team team, int padding) {
    struct object pod = object_new(NULL);
    pod.units = 1;
    pod.padding = padding;
    return add_request(KIND_POD, team, arena_printf(&sim.arena, "filler-%d", pod.uid), pod);
}

static bool is_awaited(const struct request *request) {
    return sim.now.ms <= request->asked_ms + WEBHOOK_TIMEOUT_MS;
}

bool request_can_commit(const struct request *request) {
    bool held = request->stage == REQUEST_IN_REVIEW && request->promise && request->promise->stored;
    return (request->stage == REQUEST_ADMITTED || (held && is_awaited(request))) && request->object.slot &&
           (!request->base || request->base == request->object.slot->latest);
}

static void end(struct request *request, int status, const char *body) {
    request->stage = REQUEST_OVER;
    if (request->call && request->call->stage == CALL_ADMITTING)
        call_answer(request->call, status, body);
}

static bool has_time_for_a_review(const struct request *request) {
    return sim.now.ms + WEBHOOK_TIMEOUT_MS < request->started_ms + REQUEST_TIMEOUT_MS;
}

static void admit(struct request *request) {
    const struct object *object = &request->object;
    int64_t last_ms = request->started_ms + REQUEST_TIMEOUT_MS;
    if (request->promise)
        note(request->dry_run                       ? EVENT_DRY_RUN
             : request->kind == KIND_RESOURCE_CLAIM ? EVENT_DRA_ADMITTED
             : object->vmi                          ? EVENT_LAUNCHER_ADMITTED
             : is_running(request->base)            ? EVENT_MADE_FIRM
             : request->base                        ? EVENT_GATE_LIFTED
                                                    : EVENT_POD_ADMITTED);
    else if (request->dry_run)
        note(EVENT_DRY_RUN);
    request->stage = REQUEST_ADMITTED;
    request->due_ms = sim.now.ms + draw(0, 5);
    sim.use_changed = true;
    if (request->dry_run || !object->slot || strikes(EVENT_YES_UNUSED, 6))
        end(request, 403, "{}");
    else if (request->commits_late)
        request->due_ms = fault_ends_in(SECOND_MS);
    else if (has_time_for_a_review(request) && strikes(EVENT_REVIEW_REPEATED, 4))
        ask(request);
    else if (strikes(EVENT_YES_AT_34_S, 4))
        request->due_ms = fault_ends_in(last_ms - sim.now.ms);
    else if (strikes(EVENT_YES_SLOW, 3))
        request->due_ms = fault_ends_in(min64(draw_delay(), last_ms - sim.now.ms));
}

static const cJSON *parsed(const char *json) {
    return json_parse(&sim.arena, json, strlen(json), NULL);
}

static void mutate(struct request *request, const char *patch) {
    struct object *object = &request->object;
    const cJSON *operation;
    cJSON_ArrayForEach (operation, parsed(str_or(patch, "[]"))) {
        const char *change =
            arena_printf(&sim.arena, "%s %s", json_text(operation, "op"), json_text(operation, "path"));
        if (str_eq(change, object->gated ? "add /spec/schedulingGates/-" : "add /spec/schedulingGates")) {
            object->job.gated = true;
        } else if (str_eq(change, "add /metadata/annotations/bursar.dev~1waits-with")) {
            object->made.marked = true;
        } else if (str_eq(change, "remove /metadata/annotations/bursar.dev~1room")) {
            object->job.annotation = NULL;
        } else if (!str_eq(change, "add /metadata/annotations") &&
                   !str_eq(change, "remove /metadata/annotations/bursar.dev~1user")) { /* A gang keeps one person. */
            fail("api", "the model does not apply %s", change);
        }
    }
    request->mutating = false;
    ask(request);
}

static void on_verdict(struct review *review, struct instant now) {
    struct request *request = CONTAINER_OF(review, struct request, review);
    const struct verdict *verdict = &review->verdict;
    (void)now;
    if (request->process->dying) {
        end(request, 500, "{}");
    } else if (request->mutating) {
        TRACE("%s patches u%d with %s", request->process->name, request->object.uid, str_or(verdict->patch, "nothing"));
        if (verdict->outcome == OUTCOME_ADMITTED && is_awaited(request))
            mutate(request, verdict->patch);
        else
            end(request, 500, "{}");
    } else {
        TRACE("%s answers %d for u%d %s", request->process->name, verdict_code(verdict), request->object.uid,
              str_or(verdict->message, ""));
        check_answer(request);
        if (verdict->outcome != OUTCOME_ADMITTED)
            note(verdict->outcome == OUTCOME_BUSY ? EVENT_BUSY : EVENT_REFUSED);
        if (verdict->message && strstr(verdict->message, "too many recent requests"))
            note(EVENT_FULL);
        if (verdict->outcome == OUTCOME_ADMITTED && is_awaited(request))
            admit(request);
        else
            end(request, verdict->outcome == OUTCOME_ADMITTED ? 500 : verdict_code(verdict), "{}");
    }
    verdict_free(&review->verdict);
}

static const cJSON *user_of(const struct request *request) {
    const char *name = !request->object.vmi ? user_names[request->object.user]
                       : request->call      ? sim.settings.operator_user
                                            : sim.settings.launcher_creators.items[0];
    return name ? parsed(arena_printf(&sim.arena, "{\"username\":\"%s\"}", name)) : NULL;
}

static void review(struct request *request) {
    struct process *process = request->process;
    if (!process->replica) {
        end(request, 500, "{}");
        return;
    }
    const char *json = request_json(request);
    TRACE("%s reviews %s of %s %s%s", process->name, request->base ? "an update" : "a create",
          resource_of(request->kind), json, request->dry_run ? " as a dry run" : "");
    request->stage = REQUEST_IN_REVIEW;
    request->number = ++sim.reviews;
    sim.trial.disturbed |=
        !request->mutating && !request->object.job.gated && process->positions[KIND_POD] <= sim.trial.since;
    request->review = (struct review){.namespace = team_names[request->team],
                                      .name = request->name,
                                      .object = parsed(json),
                                      .old_object = request->base ? parsed(object_json(request->base)) : NULL,
                                      .user_info = user_of(request),
                                      .dry_run = request->dry_run,
                                      .deadline_ms = sim.now.ms + WEBHOOK_TIMEOUT_MS - SECOND_MS,
                                      .done = on_verdict};
    process->woken = true;
    request->review.of_status = request->base && request->object.made.reserved_for != request->base->made.reserved_for;
    request->review.route = !request->mutating
                                ? route_of(request->kind)
                                : route_at(request->kind == KIND_POD ? "/gate-pod" : "/mark-resourceclaim");
    engine_review(engine_of(process), &request->review, sim.now);
}

/* The API server runs admission again on the version that won, unless the client gave a precondition. */
static void lose_race(struct request *request, struct object *winner) {
    note(EVENT_RACE_LOST);
    if (!winner || winner->uid != request->object.uid || !winner->gated || request->call ||
        !has_time_for_a_review(request)) {
        end(request, 409, "{}");
        return;
    }
    request->base = winner;
    request->object = *winner;
    request->object.gated = false;
    ask(request);
}

static void commit(struct request *request) {
    struct object *current = object_now(request->object.slot);
    if (sim.now.ms < sim.etcd_paused_until_ms) { /* It cannot be recalled, and the first reads may overtake it. */
        request->in_etcd = true;
        request->due_ms = fault_ends_in(sim.etcd_paused_until_ms - sim.now.ms + draw(0, 4 * SECOND_MS));
    } else if (request->base && request->base != current) {
        lose_race(request, current);
    } else if (!request->base && current) {
        note(EVENT_ALREADY_EXISTS);
        end(request, 409, "{}");
    } else {
        struct object *stored = store_put(request->object);
        check_tenants_write(request->base, stored);
        if (request->promise)
            request->promise->committed_at = stored->rv;
        if (request->in_etcd && sim.now.ms > request->started_ms + REQUEST_TIMEOUT_MS)
            note(EVENT_PAST_34_S);
        if (request->call)
            note(EVENT_LAUNCHER_RELEASED);
        end(request, 200, object_json(stored));
    }
}

static int64_t due_at(const struct request *request) {
    const struct process *process = request->process;
    switch (request->stage) {
    case REQUEST_SENT:
        return max64(request->due_ms, process->replica ? process->asleep_until_ms : 0);
    case REQUEST_IN_REVIEW:
        return max64(request->review.deadline_ms, process->asleep_until_ms) + 1;
    case REQUEST_ADMITTED:
        return request->due_ms;
    case REQUEST_OVER:
        break;
    }
    return NEVER;
}

void requests_run(void) {
    for (struct request *request = sim.requests; request; request = request->next) {
        if (due_at(request) > sim.now.ms)
            continue;
        if (request->stage == REQUEST_SENT)
            review(request);
        else if (request->stage == REQUEST_ADMITTED)
            commit(request);
        else
            fail("L12", "%s has not answered for u%d by its deadline", request->process->name, request->object.uid);
    }
}

int64_t requests_due(void) {
    int64_t due_ms = NEVER;
    for (struct request **link = &sim.requests; *link;) {
        due_ms = min64(due_ms, due_at(*link));
        if ((*link)->stage == REQUEST_OVER)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    return due_ms;
}
