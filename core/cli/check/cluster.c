/* cluster.c: with the whole cluster in memory, each object that would be created meets the webhooks' own code. */
#include "cli/check/check.h"
#include "cli/shared/simulate.h"
#include "explain/report.h"
#include "explain/waiting.h"

enum { MAX_PODS = 10000 }; /* Of one group. */

/* What became of the objects of one pod. */
struct attempt {
    bool stopped; /* It was refused, or will wait. */
    bool over, evicts, spoke;
};

static bool has_nodes(const struct check *check) {
    return engine_stats(offline_engine(check->cluster)).objects[KIND_NODE] > 0;
}

static bool forget_claim(struct check *check, const char *namespace, const char *name, struct error *err) {
    const cJSON *bare = simulate_bare("ResourceClaim", namespace, name, check->arena);
    return bare ? offline_remove(check->cluster, bare, err) : error_no_memory(err);
}

/* With no node to bind it to, a GPUClaim would stay free, and so would every one after it. */
static bool bind_claim(struct check *check, const cJSON *claim, struct error *err) {
    struct buf text = {0};
    struct arena arena = {0};
    buf_puts(&text, "{\"status\":{\"phase\":\"Bound\"},");
    size_t brace = text.length;
    json_put_tree(&text, claim);
    if (!text.failed)
        text.data[brace] = ' ';
    const cJSON *bound = output_parse(&text, &arena);
    bool ok = bound ? offline_put(check->cluster, bound, err) : error_no_memory(err);
    arena_free(&arena);
    return ok;
}

static bool submit(struct check *check, struct item *item, struct submission submission, struct attempt *attempt,
                   struct error *err) {
    struct verdict verdict;
    if (!offline_submit(check->cluster, &submission, &verdict, err))
        return false;
    bool over = reason_is_over_limit(verdict.reason), admitted = verdict.outcome == OUTCOME_ADMITTED;
    bool evicts = str_eq(verdict.reason, REASON_EVICTING);
    /* Each pod would repeat what the first was told. */
    bool is_news = !attempt->spoke || (over && !attempt->over) || (evicts && !attempt->evicts);
    if (!admitted)
        check_grade(check, item, GRADE_REFUSED, verdict.reason, verdict.message);
    else if (verdict.wait_reason)
        check_grade(check, item, str_eq(verdict.wait_reason, REASON_TOO_LARGE) ? GRADE_WAITS_FOR_EVER : GRADE_WAITS,
                    verdict.wait_reason, verdict.wait_text);
    else if (verdict.audited && is_news)
        check_grade(check, item, GRADE_AUDITED, verdict.reason, verdict.detail);
    for (size_t i = 0; admitted && is_news && i < verdict.warning_count; i++) {
        const char *reason = verdict.warning_reasons[i];
        if (str_eq(reason, "TemplateOverBudget") || str_eq(reason, REASON_WAITING) ||
            str_eq(reason, REASON_TOO_LARGE) || (str_eq(reason, "NoNodeFits") && !has_nodes(check)))
            continue;
        check_warn(check, item, reason, verdict.warnings[i]);
    }
    attempt->stopped |= !admitted || verdict.wait_reason;
    attempt->over |= over;
    attempt->evicts |= evicts;
    verdict_free(&verdict);
    bool unbound = admitted && kind_is_claim(kind_named(json_text(submission.object, "kind"))) && !has_nodes(check);
    return !unbound || bind_claim(check, submission.object, err);
}

static const cJSON *user_for(const struct check *check, const struct item *item, const cJSON *part,
                             struct arena *arena) {
    const char *kind = json_text(part, "kind");
    if (str_eq(kind, item->manifest->kind))
        return check->user_info;
    const struct workload *workload = &item->workload;
    const char *maker = workload->kind->key ? "" : item->manifest->kind;
    const char *child = workload->children.count ? workload->children.items[0] : "Pod/";
    if (!str_starts(child, "Pod/"))
        maker = arena_strndup(arena, child, strcspn(child, "/"));
    return simulate_user(simulate_controller(str_eq(kind, "ResourceClaim") ? "Pod" : maker), arena);
}

/* Creates the pod of this index, or with no `attempt` deletes it. */
static bool run_pod(struct check *check, struct item *item, const struct pod_group *group, int64_t index,
                    struct attempt *attempt, struct error *err) {
    struct arena arena = {0};
    struct parts parts;
    bool ok = check_parts(check, item, group, index, NULL, &arena, &parts, err);
    if (ok && item->kind != KIND_COUNT && *decode_meta(group->pod).name) /* As it was written, with its owners. */
        parts.items[0] = group->pod;
    for (size_t i = 0; ok && i < parts.count; i++)
        ok = (parts.items[i] = simulate_person(parts.items[i], item->workload.user, &arena)) || error_no_memory(err);
    for (size_t i = 0; ok && i < parts.count && !(attempt && attempt->stopped); i++) {
        struct submission submission = {parts.items[i], .user_info = user_for(check, item, parts.items[i], &arena),
                                        .maker = &item->workload,
                                        .of_pod = i && !check_part_is_shared(check, item, parts.items[i])};
        ok = attempt ? submit(check, item, submission, attempt, err)
                     : offline_remove(check->cluster, parts.items[i], err);
    }
    arena_free(&arena);
    return ok;
}

static bool run_group(struct check *check, struct item *item, const struct pod_group *group, int64_t count,
                      int64_t kept, struct error *err) {
    struct attempt attempt = {0};
    item->count += count;
    item->fit += kept;
    for (int64_t i = kept; i < min64(count, kept + MAX_PODS) && !attempt.stopped; i++) {
        if (!run_pod(check, item, group, i, &attempt, err))
            return false;
        attempt.spoke = true;
        item->fit += !attempt.stopped && !attempt.over;
    }
    if (count > kept + MAX_PODS && !attempt.stopped)
        check_grade(check, item, GRADE_UNKNOWN, "TooManyPods", "no more than 10,000 new pods of a kind are tried");
    return true;
}

static bool end_groups_before(struct check *check, struct item *item, size_t later, struct error *err) {
    const struct pod_group *groups = item->workload.groups;
    for (const struct pod_group *group = groups; group != groups + later; group++)
        for (int64_t i = 0; group->ends_before == later && i < min64(group->count, MAX_PODS); i++)
            if (!run_pod(check, item, group, i, NULL, err))
                return false;
    return true;
}

struct undo {
    struct workload written;
    const char **set;
    struct arena *arena;
};

static bool note_returned(void *context, const struct manifest *set, struct error *err) {
    const struct undo *undo = context;
    if (workload_returns_to(&undo->written, set->object))
        *undo->set = arena_strdup(undo->arena, decode_meta(set->object).name);
    return !undo->arena->failed || error_no_memory(err);
}

/* Sets *set to the ReplicaSet that has the manifest's template already, if it undoes an update. */
static bool find_undo(struct check *check, const struct item *item, const char **set, struct error *err) {
    struct resource sets = resource_of_workload(workload_kind_named("ReplicaSet"));
    struct undo undo = {.set = set, check->arena};
    struct listing listing = {item->workload.namespace, .each = note_returned, .context = &undo};
    if (!workload_decode(item->manifest->object, check->arena, &undo.written))
        return error_no_memory(err);
    return source_list(check->source, &sets, listing, err) || check->source->forbidden;
}

/* Takes out what the workload has and will not keep, having looked at the way there. Sets how many pods stay. */
static bool remove_replaced_pods(struct check *check, struct item *item, int64_t count, int64_t *kept,
                                 struct error *err) {
    struct engine *engine = offline_engine(check->cluster);
    const struct workload *workload = &item->workload;
    struct demand demand = {workload, count, .renews = item->renews};
    struct advice advice = {0};
    struct buf of_nodes = {0};
    if (item->grade && item->renews && workload->rolls && workload_is_midway(item->old) &&
        !find_undo(check, item, &demand.returns_to, err))
        return false;
    while (offline_step(check->cluster)) {
    }
    bool advised =
        !workload->suspended && workload->group_count == 1 && advice_on(engine_explainer(engine), &demand, &advice);
    *kept = advised && !item->renews ? demand_met(&demand) : 0;
    if (advice.of_rollout && advice.enforcement)
        check_advise(check, item, &advice);
    if (advised && advice_on_nodes(engine_explainer(engine), &demand, &advice, &of_nodes))
        check_warn(check, item, "NoNodeFits", buf_text(&of_nodes));
    buf_free(&of_nodes);
    buf_free(&advice.text);
    return offline_forget(check->cluster, &demand, *kept) || error_no_memory(err);
}

static bool run_workload(struct check *check, struct item *item, struct error *err) {
    const struct workload *workload = &item->workload;
    int64_t kept = 0, count = workload->group_count ? workload->groups->count : 0;
    if (workload->per_node && count)
        count = advice_count_nodes(engine_explainer(offline_engine(check->cluster)), workload->groups->pod);
    if (workload->per_node && item->grade && !has_nodes(check))
        check_grade(check, item, GRADE_UNKNOWN, "NoNodes", "it runs a pod on each node, and no node is known");
    if (!workload->beside_old && !remove_replaced_pods(check, item, count, &kept, err))
        return false;
    for (size_t i = 0; !workload->suspended && i < workload->group_count; i++) {
        const struct pod_group *group = &workload->groups[i];
        if (!end_groups_before(check, item, i, err) ||
            (check_wants_devices(check, item, group) &&
             !run_group(check, item, group, i ? group->count : count, kept, err)))
            return false;
    }
    return true;
}

/* A pod's or a claim's spec cannot change, so another spec means that the old object is deleted first. */
static bool run_object(struct check *check, struct item *item, struct error *err) {
    const cJSON *status;
    if (item->old && !offline_remove(check->cluster, item->old, err))
        return false;
    cJSON_ArrayForEach (status, json_list(item->old, "status.resourceClaimStatuses")) {
        const char *name = json_text(status, "resourceClaimName");
        if (name && check->source->settings.dra && !forget_claim(check, item->workload.namespace, name, err))
            return false;
    }
    return !item->grade || run_group(check, item, item->workload.groups, 1, 0, err);
}

/* Whoever applies a manifest becomes its person, unless it keeps the pods that it has. */
static const char *person_of(struct check *check, const struct item *item) {
    const char *kept = item->renews ? NULL : decode_user(item->old, check->arena);
    const cJSON *applied =
        simulate_person(item->manifest->object, json_text(check->user_info, "username"), check->arena);
    return str_or(kept, decode_user(applied, check->arena));
}

bool check_in_cluster(struct check *check, struct item *item, struct error *err) {
    if (item->workload.kind) {
        item->workload.user = person_of(check, item);
        return (item->workload.kind->read ? run_workload : run_object)(check, item, err);
    }
    struct submission submission = {item->manifest->object, item->old, .user_info = check->user_info};
    return submit(check, item, submission, &(struct attempt){0}, err);
}
