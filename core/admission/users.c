#include "admission/users.h"

#include "admission/other_devices.h"
#include "admission/private.h"
#include "cluster/accounts.h"
#include "cluster/client.h"
#include "cluster/pods.h"
#include "codec/gate.h"
#include "codec/pod.h"
#include "explain/policy_review.h"

#define ACCOUNT_PREFIX "system:serviceaccount:"

enum { MAX_CALLS_FOR_USERS = 128 };

/* It lives in its verdict's arena. Until the person is found, the verdict has the one to fall back on. */
struct search {
    struct workload_reading reading;
    user_found *found;
    bool of_workload; /* Or else of a pod or a claim. */
    bool changes_work;
};

static const char *user_of(const cJSON *object) {
    const char *name = decode_annotation(object, USER_ANNOTATION);
    return name && *name ? name : NULL;
}

/* Autoscalers, Kueue and `kubectl rollout restart` write these, and must not become the person by that. */
static const cJSON *skip_incidental(const cJSON *field) {
    static const char *const names[] = {"replicas",     "parallelism", "completions",    "scaleStrategy",
                                        "suspend",      "running",     "runStrategy",    "metadata",
                                        "nodeSelector", "tolerations", "schedulingGates"};
    while (field && strings_have((struct strings){(const char **)names, ARRAY_LEN(names)}, field->string))
        field = field->next;
    return field;
}

/* The API server writes the fields of both in the same order. */
static bool is_same_work(const cJSON *a, const cJSON *b) {
    if (!a || !b)
        return a == b;
    if (!(cJSON_IsObject(a) && cJSON_IsObject(b)) && !(cJSON_IsArray(a) && cJSON_IsArray(b)))
        return cJSON_Compare(a, b, true);
    for (a = skip_incidental(a->child), b = skip_incidental(b->child); a && b;
         a = skip_incidental(a->next), b = skip_incidental(b->next))
        if (!str_eq(str_or(a->string, ""), str_or(b->string, "")) || !is_same_work(a, b))
            return false;
    return a == b;
}

/* A claim's template may be created after the pod. */
static bool pod_may_have_gpus(const struct admission *admission, struct review *review, const cJSON *object) {
    const struct tenant *tenant = tenants_find(admission->cluster, review->namespace);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_list(object, "spec.resourceClaims")) {
        const char *name = json_text(entry, "resourceClaimTemplateName");
        const struct account *template = name ? accounts_find(tenant, KIND_CLAIM_TEMPLATE, name) : NULL;
        if (name && (!template || template->object->accelerators))
            return true;
    }
    struct pod pod;
    return !pod_decode(object, &review->verdict.arena, &pod) ||
           pods_have_accelerators(admission->cluster, pod.facts.amounts);
}

/* Of a pod or a claim. */
static bool may_have_gpus(const struct admission *admission, struct review *review) {
    return kind_named(json_text(review->object, "kind")) == KIND_POD
               ? pod_may_have_gpus(admission, review, review->object)
               : !other_devices_only(admission, review);
}

static bool may_run_gpus(const struct admission *admission, struct review *review, const struct workload *workload) {
    for (size_t i = 0; i < workload->group_count; i++)
        if (pod_may_have_gpus(admission, review, workload->groups[i].pod))
            return true;
    return workload->flaw || workload->unknown || workload->warning || workload->references.count;
}

static bool must_be_sure(const struct admission *admission) {
    return !admission->settings->fail_open && admission->settings->enforcement == ENFORCE_DENY;
}

static void finish(struct admission *admission, struct review *review, const char *busy, user_found *found) {
    if ((busy || review->verdict.arena.failed) && must_be_sure(admission))
        review_deny_busy(review, str_or(busy, "out of memory"));
    if (review->verdict.outcome == OUTCOME_ADMITTED)
        found(admission, review);
    else
        review->done(review, cluster_now(admission->cluster));
}

static void end_search(struct search *search, const char *busy) {
    finish(search->reading.admission, search->reading.review, busy, search->found);
}

/* The names of what it makes do not depend on the objects that it refers to, so those are not read. */
static bool owner_makes(const struct workload_reading *reading, const cJSON *owner) {
    struct workload_question question = {.object = owner};
    struct workload workload;
    do {
        if (!workloads_decode(workloads_running(reading->admission), &question, &reading->review->verdict.arena,
                              &workload))
            return false;
    } while (question.wanted);
    return workload.kind && workload_made(&workload, makers_through(reading->review->object));
}

static void take_from_owner(struct workload_reading *reading) {
    struct verdict *verdict = &reading->review->verdict;
    const cJSON *owner = reading->question.related->object;
    const char *uid = reading->question.wanted_uid;
    if (owner && (!uid || str_eq(decode_meta(owner).uid, uid)) &&
        (!reading->review->old_object || owner_makes(reading, owner)))
        verdict->user = str_or(user_of(owner), verdict->user);
    end_search(CONTAINER_OF(reading, struct search, reading),
               reading->failure ? arena_printf(&verdict->arena, "its owner cannot be read: %s", reading->failure)
                                : NULL);
}

/* Only the kinds that the chart's webhooks cover, for U1. */
static const struct workload_kind *kind_of_owner(const struct admission *admission, const cJSON *owner) {
    static const struct workload_kind pod = {"Pod", "pods", .versions = {"v1"}};
    const struct workload_kind *kind =
        workload_kind_is(&pod, owner) ? &pod : workloads_kind_of(workloads_running(admission), owner);
    return kind && !kind->added ? kind : NULL;
}

/* A LeaderWorkerSet's workers belong to their leader's pod, which has no person unless it has GPUs too. */
static const cJSON *past_leader(struct review *review, const cJSON *owner) {
    const char *set = decode_label(review->object, "leaderworkerset.sigs.k8s.io/name");
    if (!set || !str_eq(json_text(owner, "kind"), "Pod") || !str_eq(json_text(review->object, "kind"), "StatefulSet"))
        return owner;
    struct buf text = {0};
    buf_puts(&text, "{\"apiVersion\":\"leaderworkerset.x-k8s.io/v1\",\"kind\":\"LeaderWorkerSet\"");
    json_put_member(&text, "name", set);
    buf_putc(&text, '}');
    review->verdict.arena.failed |= text.failed;
    owner = json_parse_pruned(&review->verdict.arena, buf_text(&text), text.length, NULL);
    buf_free(&text);
    return owner;
}

/* What a Job runs cannot change, so only a Job's many pods can go by a copy that is a moment old. */
static void read_owner(struct search *search, const cJSON *owner) {
    struct workload_reading *reading = &search->reading;
    const struct workload_kind *kind = kind_of_owner(reading->admission, owner);
    const char *name = json_text(owner, "name");
    if (!kind || !name || !name_is_subdomain(name)) {
        end_search(search, NULL);
        return;
    }
    *reading = (struct workload_reading){reading->admission, reading->review, take_from_owner,
                                         .question = {.related = {{.name = name}},
                                                      .related_count = 1,
                                                      .wanted = kind,
                                                      .wanted_uid = json_text(owner, "uid")},
                                         .afresh = kind != workload_kind_named("Job")};
    workload_read_wanted(reading, MAX_CALLS_FOR_USERS);
}

static bool is_known_controller(const struct admission *admission, const struct review *review) {
    return review_is_trusted(admission, review) || review_is_by_kubevirt(admission, review) ||
           strings_have(admission->settings->scheduler_users, json_text(review->user_info, "username"));
}

/* A Deployment's controller takes an earlier ReplicaSet into use again by updating only its annotations. */
static bool follows_owner(const struct search *search, const cJSON *owner) {
    const struct review *review = search->reading.review;
    return json_true(owner, "controller") && (!review->old_object || search->changes_work ||
                                              str_starts(str_or(json_text(review->object, "apiVersion"), ""), "apps/"));
}

static void go_by_requester(struct search *search, bool cluster_wide) {
    struct admission *admission = search->reading.admission;
    struct review *review = search->reading.review;
    struct verdict *verdict = &review->verdict;
    const cJSON *owner = decode_owner(review->object);
    struct asked asked = asked_in(admission, KIND_POD, review, NULL);
    struct requester requester = {.cluster_wide = cluster_wide,
                                  .is_controller = is_known_controller(admission, review)};
    if (!policy_review_requester(admission->explainer, &asked, verdict, &requester)) {
        end_search(search, NULL);
    } else if (requester.is_controller && follows_owner(search, owner)) {
        verdict->user = !search->of_workload ? UNKNOWN_USER : search->changes_work ? NULL : verdict->user;
        read_owner(search, past_leader(review, owner));
    } else {
        if (review_is_trusted(admission, review) && user_of(review->object))
            verdict->user = user_of(review->object);
        else if (!review->old_object || (!requester.is_controller && (search->changes_work || !verdict->user)))
            verdict->user = requester.name;
        end_search(search, NULL);
    }
}

/* A spec has no API server to ask, and gives the answer with the user. */
static void take_right(struct workload_reading *reading) {
    struct search *search = CONTAINER_OF(reading, struct search, reading);
    struct review *review = reading->review;
    if (reading->failure)
        end_search(search, arena_printf(&review->verdict.arena, "the rights of its creator cannot be read: %s",
                                        reading->failure));
    else if (client_is_connected(reading->admission->cluster))
        go_by_requester(search, json_true(reading->question.related->object, "status.allowed"));
    else
        go_by_requester(search, json_true(review->user_info, "clusterWide"));
}

static bool is_account_of(const char *user, const char *namespace) {
    const char *rest = user + strlen(ACCOUNT_PREFIX);
    return str_starts(rest, namespace) && rest[strlen(namespace)] == ':';
}

/* A tenant can give any name to a service account of its other namespace, so the policy is told that one's rights. */
static void look_at_requester(struct search *search, const struct workload_kind *kind) {
    struct admission *admission = search->reading.admission;
    struct review *review = search->reading.review;
    const char *user = str_or(json_text(review->user_info, "username"), "");
    if (!str_starts(user, ACCOUNT_PREFIX) || is_account_of(user, review->namespace) ||
        is_account_of(user, "kube-system") || is_known_controller(admission, review)) {
        go_by_requester(search, false);
        return;
    }
    search->reading = (struct workload_reading){admission, review, .ask = take_right};
    workload_read_right(&search->reading, kind, MAX_CALLS_FOR_USERS);
}

/* A workload without GPUs gets no person, as its edits would then be refused in an outage. */
static void look_for_gpus(struct workload_reading *reading) {
    struct search *search = CONTAINER_OF(reading, struct search, reading);
    struct review *review = reading->review;
    struct workload workload;
    bool known = !reading->failure && workloads_decode(workloads_running(reading->admission), &reading->question,
                                                       &review->verdict.arena, &workload);
    if (known && reading->question.wanted) {
        workload_read_wanted(reading, MAX_CALLS_FOR_USERS);
        return;
    }
    /* Another policy may have come to run during a read. */
    const struct workload_kind *kind = workloads_kind_of(workloads_running(reading->admission), review->object);
    if (kind && (!known || may_run_gpus(reading->admission, review, &workload))) {
        look_at_requester(search, kind);
    } else {
        review->verdict.user = NULL;
        end_search(search, NULL);
    }
}

bool user_is_settled(const struct admission *admission, struct review *review) {
    review->verdict.user = user_of(review->of_command ? review->object : review->old_object);
    if (!review->old_object)
        return review->of_command;
    return !workloads_kind_of(workloads_running(admission), review->object) ||
           (review->verdict.user && str_eq(user_of(review->object), review->verdict.user) &&
            is_same_work(json_get(review->object, "spec"), json_get(review->old_object, "spec")));
}

void users_find(struct admission *admission, struct review *review, const char *busy, user_found *found) {
    bool changes_work =
        review->old_object && !is_same_work(json_get(review->object, "spec"), json_get(review->old_object, "spec"));
    if (user_is_settled(admission, review)) {
        found(admission, review);
        return;
    }
    if (busy) {
        finish(admission, review, busy, found);
        return;
    }
    bool counts = tenant_counts_users(tenants_find(admission->cluster, review->namespace));
    bool of_workload = counts && workloads_kind_of(workloads_running(admission), review->object);
    if (!counts || (!of_workload && !may_have_gpus(admission, review))) {
        review->verdict.user = changes_work ? NULL : review->verdict.user;
        found(admission, review);
        return;
    }
    struct search *search = ARENA_NEW(&review->verdict.arena, struct search, 1);
    if (!search) {
        finish(admission, review, "out of memory", found);
        return;
    }
    *search = (struct search){
        {admission, review, look_for_gpus, .question = {review->object}}, found, of_workload, changes_work};
    enum kind kind = kind_named(json_text(review->object, "kind"));
    if (of_workload)
        look_for_gpus(&search->reading);
    else if (kind == KIND_COUNT) /* The site's workloads.lua has taken it away. */
        go_by_requester(search, false);
    else
        look_at_requester(search, &(struct workload_kind){.resource = kind_info[kind].resource,
                                                          .versions = {kind_info[kind].versions[0]}});
}

void user_patch(const struct review *review, bool has_map, struct buf *patch) {
    has_map |= json_map(review->object, "metadata.annotations") != NULL;
    if (!str_eq(decode_annotation(review->object, USER_ANNOTATION), review->verdict.user))
        patch_annotation(patch, &has_map, USER_ANNOTATION, review->verdict.user);
}

bool user_turns_away(const struct admission *admission, struct review *review) {
    bool missed = !review->old_object && cluster_may_lag(admission->cluster) && must_be_sure(admission) &&
                  tenant_counts_users(tenants_find(admission->cluster, review->namespace)) &&
                  !user_of(review->object) && !review_is_exempt(admission, review) && may_have_gpus(admission, review);
    if (missed)
        review_deny_busy(review, "no mutating webhook gave it the annotation " USER_ANNOTATION);
    return missed;
}
