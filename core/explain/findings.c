#include "explain/findings.h"

#include <stdio.h>

#include "base/text.h"
#include "cluster/device_classes.h"
#include "cluster/pods.h"
#include "explain/private.h"
#include "metering/metering.h"
#include "model/key.h"
#include "policy/gaps.h"
#include "policy/rules.h"

const char *finding_name(enum finding_reason reason) {
    static const char *const names[FINDING_COUNT] = {
        [FINDING_POLICY_ERROR] = "PolicyError",
        [FINDING_POLICY_NOT_LOADED] = "PolicyNotLoaded",
        [FINDING_MALFORMED] = "Malformed",
        [FINDING_CYCLE] = "Cycle",
        [FINDING_PARENT_NOT_FOUND] = "ParentNotFound",
        [FINDING_PARENT_LABEL_IGNORED] = "ParentLabelIgnored",
        [FINDING_UNKNOWN_CLASS] = "UnknownClass",
        [FINDING_CLASS_CONFLICT] = "ClassConflict",
        [FINDING_UNGUARDED] = "Unguarded",
        [FINDING_UNCLASSED_RESOURCE] = "UnclassedResource",
        [FINDING_NO_NAMESPACE] = "NoNamespace",
        [FINDING_UNKNOWN_RESOURCE] = "UnknownResource",
        [FINDING_NO_PRICE] = "NoPrice",
        [FINDING_GUARANTEE_TOO_LARGE] = "GuaranteeTooLarge",
        [FINDING_GUARANTEE_WITHOUT_LIMIT] = "GuaranteeWithoutLimit",
    };
    return names[reason];
}

void finding_tell(struct finder *finder, const struct finding *about, enum finding_reason reason, const char *meant,
                  const char *format, ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    size_t length = strlen(text);
    if (meant)
        snprintf(text + length, sizeof text - length, "; did you mean %s?", meant);
    struct finding finding = *about;
    finding.reason = reason;
    finding.text = text;
    finder->found(finder, &finding);
}

static const char *nearest_class(const struct explainer *explainer, const char *name) {
    struct nearest nearest = {.wanted = name};
    nearest_offer(&nearest, KEY_TOTAL_NAME);
    for (size_t i = 0; i < explainer->pricing->classes.count; i++)
        nearest_offer(&nearest, explainer->pricing->classes.items[i]->name);
    return nearest.best;
}

static const char *nearest_tenant(const struct explainer *explainer, const char *name, const struct finding *about,
                                  struct finder *finder) {
    struct nearest nearest = {.wanted = name};
    if (finder->suggestions == 0)
        return NULL;
    finder->suggestions--;
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next)
        if (tenant_exists(tenant) && !str_eq(tenant->name, about->name))
            nearest_offer(&nearest, tenant->name);
    return nearest.best;
}

/* `subject` is the key or the GPUClass that counts the DeviceClass. */
static void findings_of_dra_source(const struct explainer *explainer, const char *noun, const char *subject,
                                   const char *name, const struct finding *about, struct finder *finder) {
    struct device_classes known = explainer->pricing->device_classes;
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < known.count; i++)
        nearest_offer(&nearest, known.items[i]->name);
    if (!explainer->settings->dra)
        finding_tell(finder, about, FINDING_UNGUARDED, NULL, "%s %s counts nothing: the chart's dra.enabled is false",
                     noun, subject);
    else if (!device_classes_guard(explainer->cluster, name))
        finding_tell(finder, FINDING_WITH(about, .device_class = name), FINDING_UNGUARDED, NULL,
                     "%s %s: DeviceClass %s " UNGUARDED_DEVICE_CLASS, noun, subject, name);
    else if (!device_classes_find(known, name))
        finding_tell(finder, about, FINDING_UNKNOWN_CLASS, nearest.best, "%s %s: DeviceClass %s does not exist", noun,
                     subject, name);
}

/* Cuts the key down to its DeviceClass's name. */
static const char *key_device_class(struct key *key) {
    key->name[strlen(key->name) - strlen(KEY_DEVICE_CLASS_SUFFIX)] = '\0';
    return key->name;
}

void findings_of_keys(const struct explainer *explainer, struct limits limits, bool guarantees,
                      const struct finding *about, struct finder *finder) {
    const char *verb = guarantees ? "guarantees" : "limits";
    for (size_t i = 0; i < limits.count; i++) {
        const char *spelling = limits.items[i].key;
        struct key key;
        if (!key_parse(spelling, &key, NULL))
            continue;
        const struct class *class = key.type == KEY_CLASS ? classes_find(explainer->pricing->classes, key.name) : NULL;
        if (key.type == KEY_CLASS && !class)
            finding_tell(finder, about, FINDING_UNKNOWN_CLASS, nearest_class(explainer, key.name),
                         "key %s %s: GPUClass %s does not exist", spelling,
                         guarantees ? "guarantees nothing" : "counts every GPU that may have no class", key.name);
        else if (class && class->conflict)
            finding_tell(finder, about, FINDING_CLASS_CONFLICT, NULL,
                         "key %s %s nothing: GPUClass %s is in conflict with GPUClass %s", spelling, verb, class->name,
                         class->conflict->name);
        else if (key.type == KEY_DEVICE_CLASS || (class && class->device_class))
            findings_of_dra_source(explainer, "key", spelling, class ? class->device_class : key_device_class(&key),
                                   about, finder);
        else if (key.type == KEY_RESOURCE)
            findings_of_resource(explainer, spelling, key.name, verb, about, finder);
        else if (class && !pods_guard_resource(explainer->cluster, class->resource))
            finding_tell(finder, FINDING_WITH(about, .resource = class->resource), FINDING_UNGUARDED, NULL,
                         "key %s: %s " UNGUARDED_RESOURCE, spelling, str_or(class->resource, "its source"));
    }
}

void findings_of_limits(const struct explainer *explainer, struct limits limits, const struct hours *hours,
                        const struct per_user *per_user, const struct finding *about, struct finder *finder) {
    const struct limits lists[] = {limits, hours->limits, per_user->limits, per_user->hours.limits};
    for (size_t n = 0; n < ARRAY_LEN(lists); n++) {
        for (size_t i = 0; i < lists[n].count; i++) {
            bool told = false;
            for (size_t earlier = 0; earlier < n; earlier++)
                told |= limits_have_key(lists[earlier], lists[n].items[i].key);
            if (!told)
                findings_of_keys(explainer, (struct limits){&lists[n].items[i], 1}, false, about, finder);
        }
    }
}

void findings_of_spend(const struct explainer *explainer, struct limits limits, const struct finding *about,
                       struct finder *finder) {
    struct classes classes = explainer->pricing->classes;
    for (size_t i = 0; i < limits.count; i++) {
        const char *spelling = limits.items[i].key;
        struct key key;
        if (!key_parse(spelling, &key, NULL))
            continue;
        if (key.type == KEY_CLASS && !classes_find(classes, key.name))
            finding_tell(finder, about, FINDING_UNKNOWN_CLASS, nearest_class(explainer, key.name),
                         "key %s of spend limits nothing: GPUClass %s does not exist", spelling, key.name);
        else if (!classes.count)
            finding_tell(finder, about, FINDING_NO_PRICE, NULL,
                         "key %s of spend limits nothing: there is no GPUClass to have a price", spelling);
        for (size_t j = 0; j < classes.count; j++) {
            const struct class *class = classes.items[j];
            if ((key.type == KEY_TOTAL || str_eq(key.name, class->name)) && !class->prices.count &&
                !prices_of_class(explainer->cluster, class->name))
                finding_tell(finder, about, FINDING_NO_PRICE, NULL,
                             "key %s of spend does not count GPUClass %s, which has no price", spelling, class->name);
        }
    }
}

void findings_of_parent(const struct explainer *explainer, const char *parent, const struct finding *about,
                        struct finder *finder) {
    struct tenant *gap = parent ? tenants_find(explainer->cluster, parent) : NULL;
    if (!parent || tenant_exists(gap))
        return;
    const char *above = NULL;
    TREE_EACH_UP (at, gap ? &gap->branch : NULL) {
        if (tenant_exists(tenant_of(at))) {
            above = at->name;
            break;
        }
    }
    finding_tell(finder, about, FINDING_PARENT_NOT_FOUND,
                 gap && gaps_deleted_kind(gap) ? NULL : nearest_tenant(explainer, parent, about, finder),
                 "parent %s limits nothing: no namespace or GPUBudget has that name%s%s", parent,
                 above ? "; the tenant still counts under " : "", str_or(above, ""));
}

void findings_of_class(const struct explainer *explainer, const struct class *class, const struct finding *about,
                       struct finder *finder) {
    if (class->conflict)
        finding_tell(
            finder, about, FINDING_CLASS_CONFLICT, NULL,
            "GPUClass %s is out of service: GPUClass %s has the same source, and no node label keeps them apart",
            class->name, class->conflict->name);
    if (class->device_class)
        findings_of_dra_source(explainer, "GPUClass", class->name, class->device_class, about, finder);
    else if (class->resource && !pods_guard_resource(explainer->cluster, class->resource))
        finding_tell(finder, FINDING_WITH(about, .resource = class->resource), FINDING_UNGUARDED, NULL,
                     "%s " UNGUARDED_RESOURCE, class->resource);
}

static struct finding about_release(const struct release_record *release) {
    return (struct finding){
        .kind = KIND_RELEASE, .namespace = release->namespace, .name = release->name, .uid = release->record.uid};
}

struct finding finding_about_tenant(const struct tenant *tenant) {
    if (tenant->budget)
        return (struct finding){.kind = KIND_BUDGET, .name = tenant->name, .uid = tenant->budget->record.uid};
    if (tenant->namespace)
        return (struct finding){.kind = KIND_NAMESPACE, .name = tenant->name, .uid = tenant->namespace->uid};
    return about_release(tenant->releases);
}

/* The platform team writes the label, and a manager can write the spec.parent that wins over it. A move within what
 * that manager manages is no fault. */
static void findings_of_label(const struct explainer *explainer, const struct tenant *tenant,
                              const struct finding *about, struct finder *finder) {
    const char *label = tenant->namespace ? labels_get(tenant->namespace->labels, "bursar.dev/parent") : NULL;
    struct branch *parent = tenant->branch.parent, *managed = rules_nearest_managed(parent);
    if (!label || !*label || !managed || !tenant->budget || !str_eq(tenant->budget->spec.parent, parent->name))
        return;
    struct tenant *labelled = tenants_find(explainer->cluster, label);
    if (labelled && tree_is_within(&labelled->branch, managed))
        return;
    finding_tell(finder, about, FINDING_PARENT_LABEL_IGNORED, NULL,
                 "namespace %s has the label bursar.dev/parent=%s, but stays with the managers of %s: its GPUBudget's "
                 "spec.parent is %s",
                 tenant->name, label, managed->name, parent->name);
}

void findings_of_tenant(const struct explainer *explainer, const struct tenant *tenant, struct finder *finder) {
    if (!tenant_exists(tenant))
        return;
    struct finding about = finding_about_tenant(tenant);
    const struct branch *branch = &tenant->branch;
    if (budget_own_fault(branch))
        finding_tell(finder, &about, tenant_fault_is_policys(tenant) ? FINDING_POLICY_ERROR : FINDING_MALFORMED, NULL,
                     "%s", budget_own_fault(branch));
    if (branch->in_cycle)
        finding_tell(finder, &about, FINDING_CYCLE, NULL, "tenant %s is its own ancestor, by way of its parent %s",
                     tenant->name, branch->parent->name);
    findings_of_parent(explainer, branch->parent ? branch->parent->name : NULL, &about, finder);
    if (branch->parent && gaps_deleted_kind(tenant))
        finding_tell(
            finder, &about, FINDING_PARENT_NOT_FOUND, NULL,
            "tenant %s has had no parent since its %s was deleted; it still counts under %s, with all below it",
            tenant->name, gaps_deleted_kind(tenant), branch->parent->name);
    findings_of_label(explainer, tenant, &about, finder);
    findings_of_limits(explainer, tenant->limits, &branch->hours, &branch->per_user, &about, finder);
    findings_of_spend(explainer, branch->spend.limits, &about, finder);
    findings_of_keys(explainer, tenant->guaranteed, true, &about, finder);
    findings_of_guarantees(explainer, branch, &about, finder);
    if (tenant->budget && !tenant->namespace && !branch->children)
        finding_tell(finder, &about, FINDING_NO_NAMESPACE, nearest_tenant(explainer, tenant->name, &about, finder),
                     "it limits nothing yet: no namespace has its name, and no tenant has it as parent");
    for (const struct release_record *release = tenant->releases; release; release = release->sibling) {
        about = about_release(release);
        if (release->quotas.ignored)
            finding_tell(finder, &about, FINDING_MALFORMED, NULL, "%s; that key limits nothing",
                         release->quotas.ignored);
    }
}

static void tell_of_usage(void *finder, const struct usage_flaw *flaw) {
    if (flaw->uid)
        finding_tell(finder, &(struct finding){.kind = KIND_USAGE, .name = flaw->record, .uid = flaw->uid},
                     FINDING_MALFORMED, NULL, "%s; the rest of it is counted and added to", flaw->text);
}

static void findings_of_policy(const struct explainer *explainer, struct finder *finder) {
    struct policies_state state = policies_state(explainer->policies);
    const char *instead = state.shipped ? "only the shipped rules run" : "the last good one runs";
    const char *name = explainer->settings->policy_configmap;
    struct finding about = {.kind = KIND_CONFIGMAP, explainer->settings->namespace, name, state.uid};
    if (state.error)
        finding_tell(finder, &about, FINDING_POLICY_NOT_LOADED, NULL, "the policy does not load, so %s: %s", instead,
                     state.error);
    else if (!state.uid && !str_eq(name, POLICY_CONFIGMAP))
        finding_tell(finder, &about, FINDING_POLICY_NOT_LOADED, NULL, "the policy's ConfigMap does not exist, so %s",
                     instead);
}

void explain_each_finding(struct explainer *explainer, struct finder *finder) {
    findings_of_policy(explainer, finder);
    for (size_t i = 0; i < explainer->pricing->classes.count; i++) {
        const struct class_record *record = class_record_of(explainer->pricing->classes.items[i]);
        struct finding about = {.kind = KIND_CLASS, .name = record->class.name, .uid = record->uid};
        if (record->class.prices.flaw)
            finding_tell(finder, &about, FINDING_MALFORMED, NULL, "%s; none of its prices is read",
                         record->class.prices.flaw);
        if (record->flaw)
            finding_tell(finder, &about, FINDING_MALFORMED, NULL, "%s; it fits no total", record->flaw);
        findings_of_class(explainer, &record->class, &about, finder);
    }
    findings_of_devices(explainer, finder);
    findings_of_all_guarantees(explainer, finder);
    meters_each_flaw(explainer->meters, tell_of_usage, finder);
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next)
        findings_of_tenant(explainer, tenant, finder);
}
