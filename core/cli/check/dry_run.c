/* dry_run.c: `bursar check` for someone who may not read the cluster. One pod of each group is created as a dry
 * run, and the figures in the answer are added up here. */
#include "cli/check/check.h"
#include "cli/shared/command.h"
#include "cli/shared/lists.h"
#include "codec/pod.h"

/* What a pod may name that its controller, or another of the manifests, has yet to make. */
static bool is_missing_yet(const char *key) {
    static const char *keys[] = {"volumes", "volumeMounts", "volumeDevices", "serviceAccountName", "serviceAccount"};
    return strings_have((struct strings){keys, ARRAY_LEN(keys)}, key);
}

static void put_bare(struct buf *out, const cJSON *tree) { // NOLINT(misc-no-recursion): parsed JSON's depth is limited.
    if (!tree->child) {
        json_put_tree(out, tree);
        return;
    }
    buf_putc(out, cJSON_IsArray(tree) ? '[' : '{');
    for (const cJSON *item = tree->child; item; item = item->next) {
        if (cJSON_IsArray(tree))
            json_put_comma(out);
        else if (is_missing_yet(item->string))
            continue;
        else
            json_put_key(out, item->string);
        put_bare(out, item);
    }
    buf_putc(out, cJSON_IsArray(tree) ? ']' : '}');
}

static bool is_verdict(int status) {
    return status >= 400 && status != 401 && status < 429;
}

/* Sets *answer as remote_try_create does: it has a `message` only if it is a refusal. False if there is no verdict. */
static bool create(struct check *check, const cJSON *object, bool bare, const cJSON **answer, struct error *err) {
    struct remote *remote = check->source->remote;
    if (!remote_try_create(remote, object, bare ? put_bare : json_put_tree, check->arena, answer, err) &&
        (!json_text(*answer, "message") || !is_verdict(remote_status(remote))))
        return false;
    *err->text = 0;
    return true;
}

static bool probe_group(struct check *check, struct item *item, size_t index, struct error *err) {
    struct parts parts;
    const cJSON *answer;
    if (!check_parts(check, item, &item->workload.groups[index], 0, "", check->arena, &parts, err) ||
        !create(check, parts.items[0], true, &answer, err))
        return false;
    const char *refusal = json_text(answer, "message");
    item->gains[index] = refusal ? remote_our_words(refusal) != NULL : check_pod_wants_devices(check, answer);
    return true;
}

bool check_probe(struct check *check, struct item *item, struct error *err) {
    const struct workload *workload = &item->workload;
    if (!(item->gains = ARENA_NEW(check->arena, bool, workload->group_count)))
        return error_no_memory(err);
    for (size_t i = 0; i < workload->group_count; i++)
        if (!check_wants_devices(check, item, &workload->groups[i]) && !probe_group(check, item, i, err))
            return false;
    return true;
}

static bool read_warnings(struct check *check, struct item *item, struct demand *demand, struct error *err) {
    const char *line = remote_warnings(check->source->remote);
    for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *text = str_or(arena_strndup(check->arena, line, (size_t)(end - line)), "");
        if (!str_starts(text, FIGURES_PREFIX))
            check_warn(check, item, "Warning", text);
        else if (!figures_read(&check->figures, text + strlen(FIGURES_PREFIX), demand, err))
            return false;
    }
    return true;
}

/* The server cannot know of a claim that is among the manifests. */
static bool names_new_claim(struct check *check, const struct workload *workload) {
    for (size_t i = 0; i < workload->references.count; i++) {
        const char *name = workload->references.items[i].claim;
        if (name && (check_find(check, "GPUClaim", workload->namespace, name) ||
                     check_find(check, "GPUDevice", workload->namespace, name)))
            return true;
    }
    return false;
}

/* *refusal becomes the first that adding up cannot change. */
static bool try_part(struct check *check, struct item *item, const cJSON *part, struct demand *demand,
                     const char **refusal, struct error *err) {
    enum kind kind = kind_named(json_text(part, "kind"));
    const cJSON *answer;
    if (kind == KIND_VMI && names_new_claim(check, &item->workload))
        return true;
    if (!create(check, part, false, &answer, err))
        return false;
    const char *said = json_text(answer, "message");
    if (said && kind == KIND_POD && !remote_our_words(said) && !create(check, part, true, &answer, err))
        return false;
    said = json_text(answer, "message");
    check->figures.refused = check->figures.priced = false;
    if (!read_warnings(check, item, demand, err))
        return false;
    demand->pod_priced |= kind == KIND_POD && check->figures.priced;
    demand->claims += kind == KIND_RESOURCE_CLAIM && check->figures.priced;
    const char *ours = remote_our_words(said);
    if (said && !ours && strstr(said, RBAC_REFUSAL))
        said = arena_printf(check->arena, "%s (bursar usage shows your limits)", said);
    if (said && !ours)
        check_grade(check, item, GRADE_UNKNOWN, "DryRunFailed", said);
    else if (ours && !*refusal && !check->figures.refused)
        *refusal = ours;
    return true;
}

/* Adds the price of a claim that the pods share to `shared`, unless other pods among the manifests have paid it. */
static bool try_shared(struct check *check, struct item *item, const cJSON *part, struct demand *demand,
                       struct tally *shared, const char **refusal, struct error *err) {
    struct meta meta = decode_meta(part);
    if (!demand->count || !list_add_new(&check->shared_claims,
                                        arena_printf(check->arena, "%s/%s", meta.namespace, meta.name), check->arena))
        return true;
    struct demand once = *demand;
    once.unit = *shared;
    bool ok = try_part(check, item, part, &once, refusal, err);
    *shared = once.unit;
    demand->present = once.present;
    return ok;
}

static bool put_claim(void *cluster, const struct manifest *claim, struct error *err) {
    return offline_put(cluster, claim->object, err);
}

/* The claims that a PodGroup has already are in the figures. Someone who may not list them sees them counted anew. */
static bool learn_claims(struct check *check, const char *namespace, struct error *err) {
    struct resource claims = resource_of(KIND_RESOURCE_CLAIM);
    struct listing listing = {namespace, .each = put_claim, .context = check->cluster};
    return !check->source->settings.dra || !list_add_new(&check->listed_namespaces, namespace, check->arena) ||
           remote_list(check->source->remote, &claims, listing, err) || remote_forbade(check->source->remote, err);
}

static bool try_group(struct check *check, struct item *item, const struct pod_group *group, bool first,
                      struct error *err) {
    const struct workload *workload = &item->workload;
    struct demand demand = {workload, workload->suspended ? 0 : group->count,
                            .renews = item->renews || workload->group_count > 1};
    /* What the workload has is given back once, with its first group. */
    const char *about = first && !workload->beside_old ? figures_subject(workload, check->arena) : "";
    const char *refusal = NULL;
    struct parts parts;
    struct tally shared = {0};
    bool ok = (!json_text(group->pod, POD_GROUP_NAME) || learn_claims(check, workload->namespace, err)) &&
              check_parts(check, item, group, 0, str_or(about, ""), check->arena, &parts, err);
    for (size_t i = 0; ok && i < parts.count; i++)
        ok = check_part_is_shared(check, item, parts.items[i])
                 ? try_shared(check, item, parts.items[i], &demand, &shared, &refusal, err)
                 : try_part(check, item, parts.items[i], &demand, &refusal, err);
    struct explainer *explainer = engine_explainer(offline_engine(check->cluster));
    ok = (figures_share(&check->figures, explainer, &demand, &shared) || error_no_memory(err)) && ok;
    item->count += demand.count;
    if (refusal && demand_met(&demand) < demand.count) {
        check_grade(check, item, GRADE_REFUSED, "Refused", refusal);
        demand.count = demand_met(&demand);
    }
    struct advice advice;
    ok = (figures_settle(&check->figures, explainer, &demand, &advice) || error_no_memory(err)) && ok;
    item->fit += advice.fit;
    if (advice.enforcement)
        check_advise(check, item, &advice);
    buf_free(&advice.text);
    return ok;
}

bool check_by_dry_run(struct check *check, struct item *item, struct error *err) {
    const struct workload *workload = &item->workload;
    if (!workload->kind && item->grade)
        check_grade(check, item, GRADE_UNKNOWN, "NeedsClusterRights",
                    "its effect cannot be seen without the right to read the whole cluster");
    if (workload->per_node && item->grade)
        check_grade(check, item, GRADE_UNKNOWN, "NoNodes", "it runs a pod on each node, and only one was tried");
    for (size_t i = 0, tried = 0; workload->kind && i < workload->group_count; i++)
        if (check_wants_devices(check, item, &workload->groups[i]) &&
            !try_group(check, item, &workload->groups[i], !tried++, err))
            return false;
    return true;
}
