#include "cli/why/why.h"

#include <strings.h>

#include "base/text.h"
#include "cli/shared/command.h"
#include "cli/shared/lists.h"
#include "cli/shared/workloads.h"
#include "codec/fields.h"

static const struct command_help HELP = {
    "Follows a workload, such as a Deployment, a VM or a PyTorchJob, or a pod, a GPUClaim or a ResourceClaim,\n"
    "down to what stops it, and says what would help. Exits with 0 if nothing is wrong, and with 1 otherwise.\n"
    "Rights in the one namespace are enough: the API server is then asked in a dry run.",
    "KIND/NAME",
    1,
    2,
    "bursar why deploy/train -n vision\n"
    "bursar why vm trainer -o json\n"
    "bursar why job/tune --from snapshot.yaml\n",
};

/* The kinds that are read beside the engine's. */
static const struct resource FURTHER[] = {
    {"Deployment", "deployments", {"apps/v1"}},
    {"ReplicaSet", "replicasets", {"apps/v1"}},
    {"StatefulSet", "statefulsets", {"apps/v1"}},
    {"Job", "jobs", {"batch/v1"}},
    {"CronJob", "cronjobs", {"batch/v1"}},
    {"Event", "events", {"v1"}},
    {0},
};
static const enum kind ENGINES[] = {KIND_POD, KIND_CLAIM,          KIND_DEVICE,        KIND_VM,
                                    KIND_VMI, KIND_RESOURCE_CLAIM, KIND_CLAIM_TEMPLATE};
enum { FURTHER_COUNT = ARRAY_LEN(FURTHER) - 1, RESOURCE_COUNT = FURTHER_COUNT + ARRAY_LEN(ENGINES) };

static struct resource resource_at(size_t index) {
    return index < FURTHER_COUNT ? FURTHER[index] : resource_of(ENGINES[index - FURTHER_COUNT]);
}

/* As kubectl takes it: the kind, the resource or a short name, in any case, and perhaps with its group. */
static const char *kind_spelled(const char *word, struct error *err) {
    static const char *const short_names[][2] = {
        {"deploy", "deployments"},
        {"rs", "replicasets"},
        {"sts", "statefulsets"},
        {"cj", "cronjobs"},
        {"po", "pods"},
        {"vm", "virtualmachines"},
        {"vms", "virtualmachines"},
        {"vmi", "virtualmachineinstances"},
        {"vmis", "virtualmachineinstances"},
    };
    char bare[64];
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(word, "./"), word);
    const char *wanted = bare;
    for (size_t i = 0; i < ARRAY_LEN(short_names); i++)
        if (strcasecmp(bare, short_names[i][0]) == 0)
            wanted = short_names[i][1];
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        struct resource each = resource_at(i);
        if ((strcasecmp(wanted, each.kind) == 0 || strcasecmp(wanted, each.plural) == 0) &&
            !str_eq(each.kind, "Event") && !str_eq(each.kind, "ResourceClaimTemplate"))
            return each.kind;
    }
    error_set(
        err,
        "cannot follow \"%s\": give a deployment, replicaset, statefulset, job, cronjob, hpa, vm, vmi, pod, gpuclaim, "
        "resourceclaim or a kind of workloads.lua; for another kind, give one of its pods",
        bare);
    return NULL;
}

/* The same for the kinds that are not listed, but read by name. A group tells Volcano's Job from Kubernetes'. */
static const struct workload_kind *other_kind_spelled(const struct workloads *workloads, const char *word,
                                                      bool is_listed) {
    static const struct workload_kind autoscaler = {
        "HorizontalPodAutoscaler", "horizontalpodautoscalers", {"autoscaling/v2"}, .short_name = "hpa"};
    char bare[64], group[SUBDOMAIN_MAX + 2] = "";
    size_t length = strcspn(word, "./");
    snprintf(bare, sizeof bare, "%.*s", (int)length, word);
    if (word[length] == '.')
        snprintf(group, sizeof group, "%.*s/", (int)strcspn(word + length + 1, "/"), word + length + 1);
    const struct workload_kind *kind = &autoscaler;
    for (size_t i = workload_kind_count(); kind && (*group || !is_listed); kind = workloads_kind_at(workloads, i++))
        if ((kind->read || kind == &autoscaler) && str_starts(kind->versions[0], group) &&
            (strcasecmp(bare, kind->name) == 0 || strcasecmp(bare, kind->resource) == 0 ||
             (kind->short_name && strcasecmp(bare, kind->short_name) == 0)))
            return kind;
    return NULL;
}

static bool keep_node(struct why *why, const cJSON *node) {
    struct strings *names = why_condition(node, "Ready", "True") ? &why->ready_nodes : &why->unready_nodes;
    return strings_add(names, arena_strdup(why->arena, decode_meta(node).name), why->arena);
}

static bool keep(void *context, const struct manifest *manifest, struct error *err) {
    struct why *why = context;
    if (manifest_is(manifest, "Node", "v1"))
        return keep_node(why, manifest->object) || error_no_memory(err);
    if (manifest_is(manifest, "Namespace", "v1") && str_eq(decode_meta(manifest->object).name, why->namespace))
        return source_keep(manifest, NULL, why->arena, &why->namespace_object, err);
    if (!str_eq(str_or(json_text(manifest->object, "metadata.namespace"), why->source->namespace), why->namespace))
        return true;
    const cJSON *object;
    for (size_t i = 0; i < RESOURCE_COUNT; i++)
        if (manifest_is(manifest, resource_at(i).kind, resource_at(i).versions[0]))
            return source_keep(manifest, why->namespace, why->arena, &object, err) &&
                   (LIST_APPEND(why->arena, why->objects, why->object_count, object) || error_no_memory(err));
    return true;
}

/* Only the kind that is asked about, and pods, have to be readable. */
static bool read_namespace(struct why *why, const char *kind, struct error *err) {
    for (size_t i = 0; i < (why->cluster ? FURTHER_COUNT : RESOURCE_COUNT); i++) {
        struct resource each = resource_at(i);
        struct listing listing = {why->namespace, .fields = str_eq(each.kind, "Event") ? "type=Warning" : NULL,
                                  .each = keep, .context = why};
        if (source_list(why->source, &each, listing, err))
            continue;
        if (!why->source->forbidden || str_eq(each.kind, kind) || str_eq(each.kind, "Pod"))
            return false;
        strings_add(&why->unread, each.kind, why->arena);
    }
    *err = (struct error){0};
    return true;
}

static bool gather(struct why *why, const char *kind, struct error *err) {
    struct source *source = why->source;
    bool opened = source_open(source, err);
    if (!opened && !source->forbidden)
        return false;
    why->namespace = str_or(why->namespace, source->namespace);
    if (!source->remote)
        source->namespace = why->namespace;
    struct source_query query = {KIND_BIT(KIND_POOL_REQUEST), source->remote ? NULL : FURTHER, .see = keep,
                                 .context = why};
    if (!source_workloads(source, err))
        return false;
    why->cluster = opened ? source_load(source, &query, err) : NULL;
    if (!why->cluster && (!source->forbidden || source->policy_dir || source->at))
        return false;
    if (!why->cluster)
        why->object_count = 0;
    if (source->remote)
        return read_namespace(why, kind, err);
    return why->namespace_object || source_put_namespace(why->cluster, why->namespace, err);
}

const cJSON *why_condition(const cJSON *object, const char *type, const char *status) {
    const cJSON *found = decode_condition(json_get(object, "status"), type);
    return str_eq(json_text(found, "status"), status) ? found : NULL;
}

const cJSON *why_find(const struct why *why, const char *kind, const char *name) {
    for (size_t i = why->object_count; i--;)
        if (str_eq(json_text(why->objects[i], "kind"), kind) && str_eq(decode_meta(why->objects[i]).name, name))
            return why->objects[i];
    return NULL;
}

/* A pod or a ResourceClaim that was refused does not exist, but has left an Event under its name. */
static bool explain_absence(struct why *why, const char *kind, const char *name, struct error *err) {
    const cJSON *event = why_event(why, kind, name, NULL);
    const char *component = str_or(json_text(event, "source.component"), "");
    if (strstr(component, "bursar") && !str_eq(json_text(event, "reason"), "NoNodeFits")) {
        why_link(why, kind, name, "does not exist; this is the last Event under its name");
        return why_ours(why, str_or(json_text(event, "reason"), "Refused"), json_text(event, "message"), NULL, 0);
    }
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < why->object_count; i++)
        if (str_eq(json_text(why->objects[i], "kind"), kind))
            nearest_offer(&nearest, decode_meta(why->objects[i]).name);
    return error_set(err, "there is no %s %s in namespace %s%s", kind, name, why->namespace,
                     nearest.best ? WHY_TEXT(why, "; did you mean %s?", nearest.best) : "");
}

static size_t holders_shown(const struct why_budget *budget) {
    return (size_t)min64((int64_t)budget->holder_count, WHY_MAX_HOLDERS);
}

static void print_budget(const struct why_budget *budget) {
    const struct shortfall *lack = &budget->shortfall;
    output_print(stdout, COLOUR_BOLD, "\n%s %s of tenant %s: %s of %s in use, %s more wanted\n",
                 lack->user ? "Personal limit" : "Budget", lack->key, lack->tenant, quantity_format(lack->used).text,
                 quantity_format(lack->limit).text, quantity_format(lack->requested).text);
    for (const struct holder *each = budget->holders; each != budget->holders + holders_shown(budget); each++)
        output_print(stdout, COLOUR_NONE, "  %s %s/%s holds %s\n", kind_info[each->kind].name, each->namespace,
                     each->name, quantity_format(each->amount).text);
    if (budget->holder_count > WHY_MAX_HOLDERS)
        output_print(stdout, COLOUR_DIM, "  and %zu more: see `bursar usage %s`\n",
                     budget->holder_count - WHY_MAX_HOLDERS, lack->tenant);
}

static void print_text(const struct why *why) {
    for (size_t i = 0; i < why->link_count; i++) {
        const struct why_link *link = &why->links[i];
        output_print(stdout, COLOUR_NONE, "%*s%s%s %s: %s\n", i ? (int)(i - 1) * 3 : 0, "", i ? "└─ " : "",
                     link->name ? link->kind : "a new", str_or(link->name, link->kind), link->state);
    }
    if (!why->reason) {
        output_print(stdout, COLOUR_GREEN, "\nNothing is wrong.\n");
        return;
    }
    output_print(stdout, COLOUR_RED, "\nCause: %s\n", why->reason);
    for (const char *line = why->message, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        output_print(stdout, COLOUR_NONE, "  %.*s\n", (int)(end - line), line);
    }
    for (size_t i = 0; i < why->budget_count; i++)
        print_budget(&why->budgets[i]);
    if (why->help_count)
        output_print(stdout, COLOUR_BOLD, "\nWhat would help\n");
    for (size_t i = 0; i < why->help_count; i++)
        output_print(stdout, COLOUR_NONE, "  %s\n", why->help[i]);
}

static void put_budget(struct buf *out, const struct why_budget *budget) {
    const struct shortfall *lack = &budget->shortfall;
    json_put_comma(out);
    buf_putc(out, '{');
    json_put_member(out, "tenant", lack->tenant);
    json_put_member(out, "user", lack->user);
    json_put_member(out, "key", lack->key);
    buf_printf(out, ",\"limit\":%s,\"used\":%s,\"requested\":%s,\"holderCount\":%zu,\"holders\":[",
               quantity_format(lack->limit).text, quantity_format(lack->used).text,
               quantity_format(lack->requested).text, budget->holder_count);
    for (const struct holder *each = budget->holders; each != budget->holders + holders_shown(budget); each++) {
        json_put_comma(out);
        buf_putc(out, '{');
        json_put_member(out, "kind", kind_info[each->kind].name);
        json_put_member(out, "namespace", each->namespace);
        json_put_member(out, "name", each->name);
        buf_printf(out, ",\"amount\":%s}", quantity_format(each->amount).text);
    }
    buf_puts(out, "]}");
}

static bool print_document(const struct why *why, enum format format, struct error *err) {
    struct buf out = {0};
    buf_printf(&out, "{\"ok\":%s", why->reason ? "false" : "true");
    json_put_member(&out, "namespace", why->namespace);
    json_put_member(&out, "scope", why->cluster ? "Cluster" : "Namespace");
    buf_puts(&out, ",\"chain\":[");
    for (size_t i = 0; i < why->link_count; i++) {
        buf_puts(&out, i ? ",{" : "{");
        json_put_member(&out, "kind", why->links[i].kind);
        json_put_member(&out, "name", why->links[i].name);
        json_put_member(&out, "state", why->links[i].state);
        buf_putc(&out, '}');
    }
    buf_putc(&out, ']');
    json_put_member(&out, "reason", why->reason);
    json_put_member(&out, "message", why->message);
    buf_puts(&out, ",\"budgets\":[");
    for (size_t i = 0; i < why->budget_count; i++)
        put_budget(&out, &why->budgets[i]);
    buf_puts(&out, "],\"help\":");
    json_put_texts(&out, (struct strings){(const char **)why->help, why->help_count});
    buf_putc(&out, '}');
    return output_document(format, &out, err);
}

static bool answer(struct why *why, struct strings operands, enum format format, struct error *err) {
    const char *slash = strchr(operands.items[0], '/');
    const char *name = operands.count == 2 ? operands.items[1] : slash ? slash + 1 : "";
    if (!*name || (slash && operands.count == 2))
        return error_set(err, "give one object, as KIND/NAME or KIND NAME: deploy/train");
    struct error unknown;
    const char *kind = kind_spelled(operands.items[0], &unknown);
    if (!gather(why, kind, err))
        return false;
    const struct workload_kind *other =
        other_kind_spelled(source_workloads(why->source, err), operands.items[0], kind != NULL);
    if (!kind && !other)
        return error_set(err, "%s", unknown.text);
    const cJSON *object = other ? NULL : why_find(why, kind, name);
    struct resource resource = other ? resource_of_workload(other) : (struct resource){0};
    if (other && !source_get(why->source, &resource, why->namespace, name, why->arena, &object, err))
        return false;
    if (!object && !explain_absence(why, other ? other->name : kind, name, err))
        return false;
    if (object) {
        why_follow(why, object);
        why_find_deadlock(why, object);
        why_find_eviction(why);
    }
    if (why->failed || why->arena->failed)
        return why->arena->failed && error_no_memory(err);
    if (!format_is_for_people(format))
        return print_document(why, format, err);
    print_text(why);
    return true;
}

int command_why(struct invocation *call, struct error *err) {
    struct why why = {&call->source, .arena = &call->arena, .err = err};
    const struct flag flags[] = {
        {"namespace,n", FLAG_TEXT, &why.namespace, "NAMESPACE", "Default: that of the kubeconfig's context."},
        {"output,o", FLAG_CHOICE, &call->output, "table|json|yaml", "Default table."},
        FLAGS_OF(source_flags(why.source)),
        {0},
    };
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    bool ok = answer(&why, call->operands, call->format, err);
    return !ok ? EXIT_USAGE : why.reason ? EXIT_NO : EXIT_YES;
}
