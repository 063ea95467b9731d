#include "engine/offline.h"

#include "base/json_patch.h"
#include "cluster/claims.h"
#include "engine/offline_leader.h"
#include "engine/private.h"
#include "explain/advice.h"
#include "explain/statuses.h"

enum { MOST_SLOW_FAILURES = 10 };

struct offline {
    struct engine *engine;
    struct offline_leader *leader; /* NULL unless it leads. */
    struct instant now;
    uint64_t version;
    bool planning;
    bool preemptible; /* As in struct arrival, of the object that is being stored. */
    bool adopted;     /* Its policy is the operator's. */
};

struct offline *offline_new(const struct settings *settings, struct labels files, int64_t unix_ms, struct error *err) {
    struct offline *offline = calloc(1, sizeof *offline);
    if (!offline) {
        error_no_memory(err);
        return NULL;
    }
    offline->now = (struct instant){1, unix_ms};
    offline->engine = engine_new_local(settings, err);
    if (!offline->engine || !policies_run(offline->engine->policies, files, err)) {
        offline_free(offline);
        return NULL;
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        cluster_set_cache(offline->engine->cluster, kind, true, 0);
    return offline;
}

void offline_free(struct offline *offline) {
    if (!offline)
        return;
    offline_leader_free(offline->leader);
    engine_free(offline->engine);
    free(offline);
}

bool offline_lead(struct offline *offline, struct error *err) {
    return (offline->leader = offline_leader_new(offline)) || error_no_memory(err);
}

struct engine *offline_engine(struct offline *offline) {
    return offline->engine;
}

bool offline_step(struct offline *offline) {
    return engine_step(offline->engine, offline->now) <= offline->now.ms ||
           (offline->leader && offline_leader_step(offline->leader, &offline->now.ms));
}

const char *offline_evictions(const struct offline *offline) {
    return offline_leader_evictions(offline->leader);
}

static void settle(struct offline *offline) {
    while (offline_step(offline)) {
    }
}

bool offline_gave_up(const struct offline *offline, struct error *err) {
    const struct slow_failures *slow = policy_slow_failures(policies_running(offline->engine->policies));
    if (offline->adopted || slow->count < MOST_SLOW_FAILURES)
        return false;
    error_set(err, "%s; after %zu such failures the policy was tried no further", slow->last.text, slow->count);
    return true;
}

bool offline_settle(struct offline *offline, struct error *err) {
    while (offline_step(offline))
        if (offline_gave_up(offline, err))
            return false;
    return true;
}

void offline_set_time(struct offline *offline, int64_t unix_ms) {
    settle(offline); /* So that a grace runs from when its cause came about. */
    offline->now = (struct instant){offline->now.ms + max64(0, unix_ms - offline->now.unix_ms), unix_ms};
    tenants_mark_all(offline->engine->cluster, DUE_LIMITS);
}

static bool is_judged_in_namespace(enum kind kind) {
    return kind_info[kind].role == ROLE_CHARGED || kind == KIND_VMI;
}

bool offline_needs_namespace(enum kind kind) {
    /* These two are read for their contents, wherever they are. */
    return !kind_info[kind].cluster_scoped && kind != KIND_CONFIGMAP && kind != KIND_KUBEVIRT;
}

bool offline_takes(const struct settings *settings, enum kind kind) {
    return kind != KIND_CONFIGMAP && kind != KIND_BALANCE && settings_watch(settings, kind);
}

bool offline_adopt_policy(struct offline *offline, const cJSON *wanted, const cJSON *last_good, struct error *err) {
    if ((wanted && !engine_put(offline->engine, KIND_CONFIGMAP, wanted, offline->now, err)) ||
        (last_good && !engine_put(offline->engine, KIND_CONFIGMAP, last_good, offline->now, err)))
        return false;
    engine_list_end(offline->engine, KIND_CONFIGMAP, offline->now);
    offline->adopted = true;
    return true;
}

bool offline_adopt_map(struct offline *offline, const cJSON *map, struct error *err) {
    return !map || engine_put(offline->engine, KIND_CONFIGMAP, map, offline->now, err);
}

static bool read_kind(const struct offline *offline, const cJSON *object, enum kind *kind, struct error *err) {
    const char *name = str_or(json_text(object, "kind"), "");
    struct meta meta = decode_meta(object);
    *kind = kind_named(name);
    if (*kind == KIND_COUNT || *kind == KIND_CONFIGMAP || *kind == KIND_BALANCE)
        return error_set(
            err,
            "kind \"%.64s\" is none of Namespace, Node, Pod, GPUClass, GPUBudget, GPUClaim, GPUDevice, HelmRelease, "
            "VirtualMachineInstance, VirtualMachine, KubeVirt and the kinds of resource.k8s.io",
            name);
    if (!settings_watch(cluster_settings(offline->engine->cluster), *kind))
        return error_set(err, "a %s counts only with the %s setting", name, kind_is_dra(*kind) ? "dra" : "cozystack");
    if (!name_is_subdomain(meta.name))
        return error_set(err, "%s: \"%.64s\" is not a valid metadata.name", name, meta.name);
    if (offline_needs_namespace(*kind) && !*meta.namespace)
        return error_set(err, "%s %s has no metadata.namespace", name, meta.name);
    return true;
}

static bool take(struct offline *offline, const cJSON *object, bool removed, struct error *err) {
    enum kind kind;
    if (!read_kind(offline, object, &kind, err))
        return false;
    struct arrival arrival = {.meta = decode_meta(object),
                              .object = object,
                              .now = offline->now,
                              .kind = kind,
                              .event = removed ? EVENT_REMOVE : EVENT_PUT,
                              .planned = offline->planning,
                              .preemptible = offline->preemptible};
    const struct class *class = classes_find(cluster_pricing(offline->engine->cluster)->classes, arrival.meta.name);
    offline->version++;
    /* The version orders the pods that joined the queue in one second. */
    if (!arrival.meta.rv || offline->leader || gate_index(object, BUDGET_GATE) < 0)
        arrival.meta.rv = offline->version;
    arrival.meta.generation = (int64_t)offline->version;
    if (!arrival.meta.created_ms && kind == KIND_POD)
        arrival.meta.created_ms = offline->now.unix_ms;
    if (!arrival.meta.created_ms)
        arrival.meta.created_ms = kind == KIND_CLASS && class ? class->created_ms : (int64_t)offline->version;
    struct rv_text uid = rv_format(offline->version);
    if (kind == KIND_POD && !*arrival.meta.uid && gate_index(object, BUDGET_GATE) >= 0) /* The queue goes by it. */
        arrival.meta.uid = uid.text;
    return (engine_take(offline->engine, &arrival) &&
            (kind != KIND_POD || !offline->leader || offline_leader_see(offline->leader, object, removed))) ||
           error_no_memory(err);
}

void offline_set_planning(struct offline *offline, bool planning) {
    offline->planning = planning;
}

bool offline_put(struct offline *offline, const cJSON *object, struct error *err) {
    return take(offline, object, false, err);
}

bool offline_remove(struct offline *offline, const cJSON *object, struct error *err) {
    return take(offline, object, true, err);
}

static void ignore(struct review *review, struct instant now) {
    (void)review;
    (void)now;
}

/* A class has published what the operator would have, so that a claim meets the same refusals. */
static void publish_classes(struct engine *engine) {
    for (size_t i = 0; i < cluster_pricing(engine->cluster)->classes.count; i++) {
        struct class_record *record = class_record_of(cluster_pricing(engine->cluster)->classes.items[i]);
        struct capacity capacity = class_capacity(record);
        record->published_free = cluster_count(engine->cluster, KIND_NODE) ? capacity.free / MILLI : -1;
        record->published_max_free = cluster_count(engine->cluster, KIND_NODE) ? capacity.max_free / MILLI : -1;
    }
}

/* Stores an admitted claim again, on the node that the binder would choose. With no node that fits it stays Pending. */
static bool place(struct offline *offline, enum kind kind, const struct meta *meta, struct error *err) {
    struct engine *engine = offline->engine;
    struct account *account = accounts_find(tenants_find(engine->cluster, meta->namespace), kind, meta->name);
    const struct claim_record *record = claim_of(account);
    if (!record || record->claim.marked || claim_is_charged(&record->claim))
        return true;
    const char *node = binder_choose_node(engine->binder, account);
    if (!node)
        return true;
    struct buf text = {0};
    struct arena arena = {0};
    buf_printf(&text, "{\"kind\":\"%s\",\"metadata\":{", kind_info[kind].name);
    json_put_member(&text, "namespace", meta->namespace);
    json_put_member(&text, "name", meta->name);
    buf_puts(&text, ",\"annotations\":{");
    json_put_member(&text, USER_ANNOTATION, record->claim.user);
    buf_puts(&text, "}},\"spec\":{");
    json_put_member(&text, "className", record->claim.class);
    json_put_integer(&text, "count", record->claim.count);
    buf_puts(&text, "},\"status\":");
    claim_put_status(&text, record, &(struct claim_status){PHASE_BOUND, node, .bound_at_ms = offline->now.unix_ms});
    buf_putc(&text, '}');
    const cJSON *object = json_parse(&arena, buf_text(&text), text.length, err);
    bool ok = object && offline_put(offline, object, err);
    arena_free(&arena);
    buf_free(&text);
    return ok;
}

static struct review review_of(const struct submission *submission, const struct route *route) {
    struct meta meta = decode_meta(submission->object);
    return (struct review){meta.namespace,
                           meta.name,
                           submission->object,
                           submission->old_object,
                           submission->user_info,
                           submission->dry_run,
                           NEVER,
                           ignore,
                           route,
                           .verdict.outcome = OUTCOME_ADMITTED};
}

#define WAITS_WITH_PATCH(value) "{\"metadata\":{\"annotations\":{\"" WAITS_WITH_ANNOTATION "\":" value "}}}"

/* A new object as the mutating webhooks for the queue and for people leave it. A command's pod does not stay gated, so
 * its claim goes by the tenant alone. NULL when out of memory, or if they refuse it, which *verdict then says. */
static const cJSON *mutate(struct offline *offline, enum kind kind, const struct submission *submission,
                           struct arena *arena, struct verdict *verdict) {
    const cJSON *object = submission->object;
    struct cluster *cluster = offline->engine->cluster;
    if (kind == KIND_RESOURCE_CLAIM && !offline->leader &&
        (submission->of_pod || str_eq(json_text(decode_owner(object), "kind"), "Pod"))) {
        bool waits = tenant_waits(cluster, tenants_find(cluster, decode_meta(object).namespace));
        return json_apply_merge(object, waits ? WAITS_WITH_PATCH("\"/\"") : WAITS_WITH_PATCH("null"), arena);
    }
    if (kind != KIND_POD && (!offline->leader || kind_info[kind].role != ROLE_CHARGED))
        return object;
    struct review review = review_of(submission, route_at(kind == KIND_POD ? "/gate-pod" : "/name-user"));
    review.maker = submission->maker;
    review.of_command = !offline->leader;
    engine_review(offline->engine, &review, offline->now);
    if (review.verdict.outcome == OUTCOME_REFUSED) {
        *verdict = review.verdict;
        return NULL;
    }
    object = json_apply_patch(object, review.verdict.patch, arena);
    verdict_free(&review.verdict);
    return object;
}

/* With no leader, what need not wait is stored as if it had been released. NULL when out of memory. */
static const cJSON *as_released(const cJSON *object, struct arena *arena) {
    if (decode_annotation(object, WAITS_WITH_ANNOTATION))
        return json_apply_merge(object, WAITS_WITH_PATCH("null"), arena);
    if (gate_index(object, BUDGET_GATE) < 0)
        return object;
    struct gated_pod pod;
    struct buf patch = {0};
    gated_pod_decode(object, arena, &pod);
    gate_put_patch(&patch, 0, &(struct facts){.gang = pod.gang}, true, 0);
    if (!pod.other_gate)
        object = patch.failed || arena->failed ? NULL : json_apply_merge(object, buf_text(&patch), arena);
    buf_free(&patch);
    return object;
}

static bool judge_and_store(struct offline *offline, enum kind kind, struct submission submission, struct arena *arena,
                            struct verdict *verdict, struct error *err) {
    bool creates = !submission.old_object && !submission.mutating;
    if (creates && !(submission.object = mutate(offline, kind, &submission, arena, verdict)))
        return verdict->outcome == OUTCOME_REFUSED || error_no_memory(err);
    struct review review = review_of(
        &submission, kind == KIND_POD && submission.mutating ? route_at("/gpu/gate-virt-launcher") : route_of(kind));
    review.of_command = !offline->leader;
    if (review.route)
        engine_review(offline->engine, &review, offline->now);
    if (kind == KIND_POD && !submission.mutating && review.verdict.outcome == OUTCOME_ADMITTED)
        route_at("/advise-pod-claims")->judge(offline->engine->admission, &review);
    *verdict = review.verdict;
    verdict->user = arena_strdup(&verdict->arena, decode_annotation(submission.object, USER_ANNOTATION));
    if (verdict->outcome != OUTCOME_ADMITTED || submission.dry_run || submission.mutating ||
        (verdict->wait_reason && !offline->leader))
        return true;
    const cJSON *object = creates && !offline->leader ? as_released(submission.object, arena) : submission.object;
    struct meta meta = decode_meta(object);
    struct explainer *explainer = engine_explainer(offline->engine);
    struct asked asked = asked_about(explainer, kind, meta.namespace, meta.name, submission.object, NULL);
    offline->preemptible =
        !offline->leader &&
        asked_is_preemptible(explainer, &asked, decode_annotation(asked.object, WAITS_WITH_ANNOTATION));
    bool ok = object ? offline_put(offline, object, err) : error_no_memory(err);
    offline->preemptible = false;
    return ok && place(offline, kind, &meta, err);
}

bool offline_submit(struct offline *offline, const struct submission *submission, struct verdict *verdict,
                    struct error *err) {
    *verdict = (struct verdict){0};
    enum kind kind;
    if (!read_kind(offline, submission->object, &kind, err))
        return false;
    settle(offline);
    if (kind_is_claim(kind))
        publish_classes(offline->engine);
    const char *namespace = decode_meta(submission->object).namespace;
    const struct tenant *tenant = tenants_find(offline->engine->cluster, namespace);
    if (is_judged_in_namespace(kind) && (!tenant || !tenant->namespace))
        return error_set(err, "namespace %s does not exist", namespace);
    struct arena arena = {0};
    bool ok = judge_and_store(offline, kind, *submission, &arena, verdict, err);
    arena_free(&arena);
    if (!ok)
        verdict_free(verdict);
    return ok;
}

bool offline_status(struct offline *offline, const char *kind, const char *name, struct buf *out, struct error *err) {
    struct engine *engine = offline->engine;
    settle(offline);
    struct tenant *tenant = tenants_find(engine->cluster, name);
    const struct class *class = classes_find(cluster_pricing(engine->cluster)->classes, name);
    char namespace[LABEL_MAX + 1] = "";
    const char *slash = strchrnul(name, '/');
    memcpy(namespace, name, (size_t)min64(slash - name, LABEL_MAX));
    const struct claim_record *claim =
        *slash ? claim_of(accounts_find(tenants_find(engine->cluster, namespace), kind_named(kind), slash + 1)) : NULL;
    if (!engine_settled(engine))
        return error_no_memory(err);
    if (kind_named(kind) == KIND_BUDGET && tenant_exists(tenant))
        status_of_tenant(engine->explainer, tenant, out);
    else if (kind_named(kind) == KIND_CLASS && class)
        status_of_class(engine->explainer, class_record_of(class), out);
    else if (claim)
        claim_put_status(out, claim, &claim->claim.status);
    else
        return error_set(err, "there is no %.64s named %.253s", kind_named(kind) == KIND_BUDGET ? "tenant" : kind,
                         name);
    return !out->failed || error_no_memory(err);
}

bool offline_pool_status(struct offline *offline, const cJSON *request, struct buf *out, struct error *err) {
    if (!json_text(request, "spec.driver"))
        return error_set(err, "the request has no spec.driver");
    settle(offline);
    return pools_answer_now(offline->engine->pools, request, out) || error_no_memory(err);
}

static void keep_if_wanted(void *context, const struct capacity *capacity) {
    struct capacity *wanted = context;
    if (str_eq(capacity->class, wanted->class))
        *wanted = *capacity;
}

bool offline_free_units(struct offline *offline, const char *class, bool *known, int64_t *units, struct error *err) {
    *known = false;
    *units = 0;
    const struct class *found = classes_find(cluster_pricing(offline->engine->cluster)->classes, class);
    if (!found || !found->device_class)
        return error_set(err, "there is no GPUClass named %.253s with a DRA source", class);
    settle(offline);
    struct capacity capacity = {class, .free = FREE_UNKNOWN};
    pools_each_capacity(offline->engine->pools, keep_if_wanted, &capacity);
    *known = capacity.free != FREE_UNKNOWN;
    *units = *known ? capacity.free / MILLI : 0;
    return true;
}

bool offline_forget(struct offline *offline, const struct demand *demand, int64_t keep) {
    struct engine *engine = offline->engine;
    struct tenant *tenant = tenants_find(engine->cluster, demand->workload->namespace);
    int64_t pods = keep, claims = keep * demand->claims;
    struct account *account, *next;
    bool ok = true;
    if (!tenant)
        return true;
    HASH_ITER (hh, tenant->accounts, account, next) {
        enum kind kind = account_kind(account);
        if (!advice_is_about(account, demand->workload) || (keep && kind_is_claim(kind)) ||
            (account_stays(account) && (kind == KIND_POD ? pods-- : claims--) > 0))
            continue;
        struct claim_name name = {""};
        memcpy(name.text, account_name(account), strlen(account_name(account)));
        struct arrival arrival = {.meta = {name.text, tenant->name, .uid = ""},
                                  .now = cluster_now(engine->cluster),
                                  .kind = kind,
                                  .event = EVENT_REMOVE};
        ok &= engine_take(engine, &arrival);
    }
    return ok;
}
