/* cause.c: asks whether something would be admitted, and words the cause and what would help. */
#include "base/text.h"
#include "cli/shared/lists.h"
#include "cli/shared/output.h"
#include "cli/why/why.h"
#include "codec/pod.h"
#include "codec/workload.h"
#include "metering/metering.h"

enum { MAX_SIMULATED = 5000 };

/* For the reasons of verdicts and of waiting claims whose message does not say what to do. */
static const char *const REMEDIES[][2] = {
    {"Policy", "A rule in admission.lua refuses it: change the request as the message says, or have the rule changed."},
    {"PolicyError", "The platform team has to fix admission.lua: see `bursar policy status`."},
    {"BudgetsUnavailable", "The platform team has to fix the budget or budgets.lua: see `bursar doctor`."},
    {REASON_PERSONAL_HOURS,
     "Wait for the next period, or ask for more spec.perUser.hours. Freeing GPUs gives none back."},
    {REASON_MONEY_SPENT, "Wait for the next period, or ask for a higher spec.spend. Freeing GPUs gives no money back."},
    {REASON_GUARANTEED, "Ask for a larger guarantee, or borrow with the pod label bursar.dev/preemptible: \"true\"."},
    {"Evicted",
     "Run it again, if no controller does. With the label bursar.dev/preemptible: \"false\" it borrows nothing."},
    {"HeldByClaims", "Delete a GPUClaim that no VM needs, or ask for another class."},
    {"DirectRequest", "Select the nodes of another class, or use this one from a VM with a GPUClaim."},
    {"NoNodeFits", "Ask for less, change the selector or tolerations, or free or add a node: see `bursar capacity`."},
    {"Capacity", "Ask for fewer units, or free or add some: see `bursar capacity`."},
    {"Queued", "Wait: a claim that has waited longer goes first."},
    {"NodeAffinity", "Loosen the VM's selector, affinity or volumes, or add a toleration."},
    {"NodeRejected", "Read the claim's status.rejectedNodes for what the scheduler lacked there."},
    {"Cordoned", "Uncordon the node, or make room on another."},
    {"NodeLost", "Bring the node back, or end the VM and its pod."},
    {"Displaced", "Free units of the class. Its directRequests: Forbid keeps pods off held units."},
    {"ClaimMissing", "Create the claim, or correct the VM's annotation gpu.cozystack.io/claims."},
    {"ClaimTaken", "Stop the other VM, or refer to another claim."},
    {"NameTaken", "Delete the other claim if it is yours. That of an earlier VMI goes by itself."},
    {"InvalidReferences", "Correct the VM's annotation gpu.cozystack.io/claims, and restart it."},
    {"ClassNotFound", "Choose one of `kubectl get gpuclasses`."},
    {"ClassDeleted", "Choose another of `kubectl get gpuclasses`."},
    {"ClassUnusable", "Choose another class or count, or ask the platform team."},
    {"NotEntitled", "Ask the platform team for the namespace label namespace.cozystack.io/vgpu=true."},
    {"Disabled", "Ask the platform team to set the chart value claims.enabled."},
    {"Refused", "Change the request as the message says, or ask the platform team about the rule."},
};

void why_link(struct why *why, const char *kind, const char *name, const char *state) {
    if (why->link_count < WHY_MAX_LINKS)
        why->links[why->link_count++] = (struct why_link){kind, name, state};
}

void why_help(struct why *why, const char *help) {
    if (help && why->help_count < WHY_MAX_HELP)
        why->help[why->help_count++] = help;
}

bool why_cause(struct why *why, const char *reason, const char *message, const char *help) {
    why->reason = reason;
    why->message = WHY_TEXT(why, "%s", str_or(message, reason));
    why_help(why, help);
    return true;
}

const cJSON *why_event(const struct why *why, const char *kind, const char *name, const char *reason) {
    const char *uid = decode_meta(why_find(why, kind, name)).uid;
    const cJSON *newest = NULL;
    int64_t newest_ms = -1;
    for (size_t i = 0; i < why->object_count; i++) {
        const cJSON *event = why->objects[i], *about = json_map(event, "involvedObject");
        int64_t at_ms = max64(max64(decode_time(event, "lastTimestamp"), decode_time(event, "eventTime")),
                              decode_time(event, "series.lastObservedTime"));
        if (str_eq(json_text(about, "name"), name) && str_eq(json_text(about, "kind"), kind) &&
            (!*uid || str_eq(str_or(json_text(about, "uid"), uid), uid)) && json_text(event, "message") &&
            str_eq(json_text(event, "type"), "Warning") && (!reason || str_eq(json_text(event, "reason"), reason)) &&
            at_ms >= newest_ms) {
            newest = event;
            newest_ms = at_ms;
        }
    }
    return newest;
}

static bool outranks(const struct holder *a, const struct holder *b) {
    int order = strcmp(a->namespace, b->namespace);
    return a->amount != b->amount ? a->amount > b->amount : (order ? order : strcmp(a->name, b->name)) < 0;
}

static void add_holder(void *context, const struct holder *holder) {
    struct why_budget *budget = context;
    size_t place = (size_t)min64((int64_t)budget->holder_count++, WHY_MAX_HOLDERS);
    for (; place > 0 && outranks(holder, &budget->holders[place - 1]); place--)
        budget->holders[place] = budget->holders[place - 1];
    budget->holders[place] = *holder;
}

static void add_shortfall(void *context, const struct shortfall *lack) {
    struct why *why = context;
    if (why->budget_count == WHY_MAX_BUDGETS)
        return;
    struct why_budget *budget = &why->budgets[why->budget_count++];
    *budget = (struct why_budget){.shortfall = *lack};
    budget->shortfall.user = arena_strdup(why->arena, lack->user);
    explain_each_holder(engine_explainer(offline_engine(why->cluster)), lack->tenant, lack->user, lack->key, add_holder,
                        budget);
    for (size_t i = 0; i < budget->holder_count && i < WHY_MAX_HOLDERS; i++) /* Later trials may take them out. */
        budget->holders[i].name = WHY_TEXT(why, "%s", budget->holders[i].name);
    int64_t needed = lack->needed;
    const char *release = lack->requested > lack->limit || needed > quantity_add(lack->used, lack->requested)
                              ? ""
                              : WHY_TEXT(why, ", or release %s of the %s in use",
                                         quantity_format(needed - lack->limit).text, quantity_format(lack->used).text);
    why_help(why, WHY_TEXT(why, "%s %s%s of tenant %s from %s to %s%s.", why->budget_count > 1 ? "Also raise" : "Raise",
                           lack->user ? "the personal limit " : "", lack->key, lack->tenant,
                           quantity_format(lack->limit).text, quantity_format(needed).text, release));
}

/* A tenant knows what is asked for, but not how it is priced. */
static void help_with_budget(struct why *why, const cJSON *object, int64_t count) {
    struct pod pod = {0};
    if (why->price)
        explain_price_shortfalls(engine_explainer(offline_engine(why->cluster)), why->namespace,
                                 decode_user(object, why->arena), why->price, add_shortfall, why);
    else if (why->cluster && object)
        why->arena->failed |=
            !explain_each_shortfall(engine_explainer(offline_engine(why->cluster)), object, count, add_shortfall, why);
    if (why->budget_count)
        return;
    const char *room = "what it asks for";
    if (str_eq(json_text(object, "kind"), "Pod") && pod_decode(object, why->arena, &pod) &&
        pod.facts.amounts.count == 1)
        room = WHY_TEXT(why, "%s of %s",
                        quantity_format(quantity_multiply(pod.facts.amounts.items->milli, count * MILLI)).text,
                        pod.facts.amounts.items->name);
    why_help(why, WHY_TEXT(why, "Ask the platform team to raise that budget until it has %s free.", room));
    why_help(why, "Or, only if its limit is already that large, release GPUs until that much is free.");
}

struct hours_query {
    struct why *why;
    const cJSON *object;
};

static void add_spent(void *context, const struct hours_use *use) {
    const struct hours_query *hours_query = context;
    struct why *why = hours_query->why;
    struct engine *engine = offline_engine(why->cluster);
    if (use->enforcement == ENFORCE_DENY && hours_are_spent(use->used, use->limit) &&
        explain_is_within(engine_explainer(engine), why->namespace, use->tenant) &&
        (!hours_query->object ||
         explain_spends_hours(engine_explainer(engine), hours_query->object, use->tenant, use->key)))
        why_help(why, WHY_TEXT(why, "Raise the hours of %s of tenant %s from %s to more than %s, or wait until %s.",
                               use->key, use->tenant, quantity_format(use->limit).text, quantity_format(use->used).text,
                               timestamp_format(use->until_ms).text));
}

/* With `either`, the reason does not tell whether a limit is full or the hours are spent. */
static bool explain_ours(struct why *why, const char *reason, bool either, const char *message, const cJSON *object,
                         int64_t count) {
    why_cause(why, reason, message, NULL);
    for (size_t i = 0; i < ARRAY_LEN(REMEDIES); i++)
        if (str_eq(reason, REMEDIES[i][0]))
            why_help(why, REMEDIES[i][1]);
    bool spent = str_eq(reason, "HoursSpent");
    size_t before = why->help_count;
    if (why->cluster && (spent || either))
        explain_each_hours(engine_explainer(offline_engine(why->cluster)), add_spent,
                           &(struct hours_query){why, object});
    if (why->help_count > before && (spent || object))
        return true;
    if (spent)
        why_help(why,
                 "Wait for the next period, or ask the platform team for more hours. Freeing GPUs gives none back.");
    else if (!why->cluster && str_eq(reason, REASON_PERSONAL_LIMIT))
        why_help(why, "End some of the same person's work, or ask for more in spec.perUser.limits.");
    else if (either || reason_is_over_limit(reason) || str_eq(reason, REASON_GUARANTEED))
        help_with_budget(why, object, count);
    if (either && !why->cluster)
        why_help(why, "If it is the GPU-hours that are spent, wait for the next period, or ask for more hours.");
    return true;
}

bool why_ours(struct why *why, const char *reason, const char *message, const cJSON *object, int64_t count) {
    return explain_ours(why, reason, str_eq(reason, "Budget"), message, object, count);
}

/* A controller records only a refusal's text, but bursar's Event has a copy of that and the reason. Its figures may be
 * older, so the copy is the Event that agrees the longest, and at least through the first sentence. */
static const char *reason_in_events(const struct why *why, const char *message) {
    const char *reason = NULL;
    size_t longest = text_first_sentence(message);
    for (size_t i = 0; i < why->object_count; i++) {
        const char *copy = str_or(json_text(why->objects[i], "message"), "");
        size_t same = 0;
        while (copy[same] && copy[same] == message[same])
            same++;
        if (same && same >= longest) {
            reason = json_text(why->objects[i], "reason");
            longest = same;
        }
    }
    return reason;
}

/* `reason` is that of bursar's verdict, or NULL. The words that are looked for are Kubernetes' own, and no policy can
 * change them: bursar too puts "exceeded quota: " before whatever messages.lua says of a budget. */
static bool explain_refusal(struct why *why, const char *reason, const char *text, const cJSON *object, int64_t count) {
    const char *words = remote_our_words(text), *forbidden = strstr(text, "\" is forbidden: ");
    if (words) {
        reason = reason ? reason : reason_in_events(why, words);
        bool either = !reason && str_starts(words, "exceeded quota: ");
        return explain_ours(why, either ? "OverBudget" : str_or(reason, "Refused"), either, words, object, count);
    }
    if (strstr(text, "failed calling webhook") && strstr(text, ".bursar.dev\""))
        return why_cause(why, "Unavailable", text,
                         "bursar does not answer: the platform team can run `bursar doctor`.");
    words = forbidden ? forbidden + strlen("\" is forbidden: ") : text;
    if (str_starts(words, "exceeded quota: ") || str_starts(words, "failed quota: "))
        return why_cause(why, "ResourceQuota", words,
                         WHY_TEXT(why, "This is a ResourceQuota, not a GPU budget: see `kubectl describe quota -n %s`.",
                                  why->namespace));
    return why_cause(why, "OtherAdmission", words, "This refusal is not bursar's: put right what the message names.");
}

bool why_recorded(struct why *why, const char *text) {
    return explain_refusal(why, NULL, text, NULL, 0);
}

static const cJSON *nth_object(struct why *why, const struct attempt *attempt, int64_t index) {
    struct overrides overrides = attempt->overrides;
    overrides.namespace = why->namespace;
    if (attempt->count > 1)
        overrides.name = WHY_TEXT(why, "%s-%lld", overrides.name, (long long)index + 1);
    const cJSON *object = simulate_object(attempt->model, overrides, why->arena);
    /* A stored pod has its defaults, and a dry run gets them from the API server. */
    if (why->cluster && !*decode_meta(attempt->model).uid && !why->failed)
        why->failed = !simulate_defaults(why->source, &object, why->arena, why->err);
    return object;
}

/* Each is stored while the next is asked about, and all are then taken out again. The caller frees the verdict. */
static void ask_engine(struct why *why, struct attempt *attempt, struct verdict *verdict) {
    const cJSON **stored = NULL;
    size_t count = 0;
    bool charged = true;
    offline_set_planning(why->cluster, true);
    while (charged && !why->failed && (int64_t)count < min64(attempt->count, MAX_SIMULATED)) {
        const cJSON *object = nth_object(why, attempt, (int64_t)count);
        verdict_free(verdict);
        why->failed = !simulate_create(why->cluster, &why->source->settings,
                                       (struct submission){object, .maker = attempt->maker}, verdict, why->err);
        if (verdict->outcome != OUTCOME_ADMITTED || verdict->wait_reason ||
            !LIST_APPEND(why->arena, stored, count, object))
            break;
        charged = verdict->charge != NULL;
    }
    offline_set_planning(why->cluster, false);
    attempt->admitted = (int64_t)count;
    while (count && attempt->kept && !verdict->message &&
           LIST_APPEND(why->arena, attempt->kept->items, attempt->kept->count, stored[count - 1]))
        count--;
    while (count)
        why->failed |= !offline_remove(why->cluster, stored[--count], why->err);
}

/* A dry run counts for whoever sends it, so it says nothing about the personal limits of someone else. */
static bool is_for_another(struct why *why, const cJSON *controller, const cJSON *object, const cJSON *answer) {
    const char *user =
        controller ? str_or(decode_user(controller, why->arena), UNKNOWN_USER) : decode_user(object, why->arena);
    const cJSON *cause = cJSON_GetArrayItem(json_list(answer, "details.causes"), 0);
    const char *reason = json_text(cause, "reason");
    bool personal = str_eq(reason, REASON_PERSONAL_LIMIT) || str_eq(reason, REASON_PERSONAL_HOURS);
    const char *tried = personal ? json_text(cause, "message") : decode_user(answer, why->arena);
    return user && tried && !str_eq(user, tried);
}

/* Whether the API server's admission gave an answer. *refusal is its Status, and stays NULL for a yes. */
static bool ask_server(struct why *why, const struct attempt *attempt, const cJSON **refusal) {
    if (!why->source->remote || attempt->engine_only || why->source->policy_dir || why->source->at)
        return false;
    struct attempt unowned = *attempt;
    unowned.overrides.controller = NULL;
    const cJSON *object = nth_object(why, &unowned, 0), *answer = NULL;
    bool admitted = object && remote_try_create(why->source->remote, object, json_put_tree, why->arena, &answer,
                                                &(struct error){""});
    if (is_for_another(why, attempt->overrides.controller, object, answer))
        return false;
    if (admitted)
        return true;
    const char *text = json_text(answer, "message");
    int status = remote_status(why->source->remote);
    if (text && (strstr(text, "webhook \"") || (status == 403 && !strstr(text, "cannot create resource"))))
        *refusal = answer;
    return *refusal != NULL;
}

bool why_refused(struct why *why, struct attempt *attempt) {
    const char *kind = str_or(attempt->overrides.kind, json_text(attempt->model, "kind"));
    const cJSON *object = nth_object(why, attempt, 0), *status = NULL;
    struct verdict verdict = {0};
    if (why->cluster)
        ask_engine(why, attempt, &verdict);
    bool refused = verdict.message != NULL, at_once = refused && !attempt->admitted;
    bool answered = !at_once && ask_server(why, attempt, &status);
    const char *refusal = json_text(status, "message");
    const cJSON *causes = json_list(status, "details.causes");
    if (!at_once && !answered && attempt->recorded && !(why->cluster && remote_our_words(attempt->recorded)))
        refusal = attempt->recorded;
    if (refusal) {
        attempt->admitted = 0;
        why_link(why, kind, NULL, answered ? "refused in a dry run" : "refused when it was last tried");
        explain_refusal(why, json_text(causes ? causes->child : NULL, "reason"), refusal, object, attempt->count);
    } else if (refused) {
        why_link(why, kind, NULL,
                 at_once ? "refused" : WHY_TEXT(why, "refused after %lld more", (long long)attempt->admitted));
        why_ours(why, verdict.reason, verdict.message, object, attempt->count);
    } else if (verdict.wait_reason) {
        why_link(why, kind, NULL,
                 attempt->admitted ? WHY_TEXT(why, "would wait after %lld more", (long long)attempt->admitted)
                                   : "would wait");
        why_would_wait(why, &verdict, object, attempt->count);
    } else if (attempt->recorded) {
        why_link(why, kind, NULL, "would be admitted now");
        why_cause(
            why, "Retrying",
            WHY_TEXT(why, "It was refused earlier: %s", str_or(remote_our_words(attempt->recorded), attempt->recorded)),
            "Wait: its controller tries again, after a pause that grows with each failure.");
    }
    verdict_free(&verdict);
    return why->reason != NULL;
}
