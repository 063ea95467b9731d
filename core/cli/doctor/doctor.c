/* doctor.c: `bursar doctor`. */
#include "cli/doctor/doctor.h"

#include "cli/shared/command.h"
#include "cli/shared/lists.h"
#include "cli/shared/quotas.h"
#include "codec/fields.h"
#include "explain/report.h"

static const struct command_help HELP = {
    "Says what is wrong with this install, and what to do about it. It changes nothing. From files, it checks what is\n"
    "in them. Exits with 1 if it finds a problem.",
    .examples = "bursar doctor\nbursar doctor -o json\nhelm template bursar ./chart -n bursar-system | bursar doctor "
                "--from - --from budgets/\n"};

enum { RESULT, CHECK, MESSAGE, REMEDY, WIDTH };
static const struct column COLUMNS[] = {
    {.key = "result"}, {.key = "check"}, {.key = "message"}, {.key = "remedy"}, {0}};

void doctor_add(struct doctor *doctor, enum result result, const char *remedy, const char *message) {
    static const struct cell results[] = {{"ok", .colour = COLOUR_GREEN},
                                          {"note", .colour = COLOUR_YELLOW},
                                          {"skipped", .colour = COLOUR_DIM},
                                          {"problem", .colour = COLOUR_RED}};
    doctor->problems += result == RESULT_PROBLEM;
    table_cell(&doctor->results, results[result]);
    table_text(&doctor->results, doctor->check);
    table_text(&doctor->results, message);
    table_text(&doctor->results, remedy);
}

static const char *remedy_for(struct doctor *doctor, enum finding_reason reason) {
    static const char *const remedies[FINDING_COUNT] = {
        [FINDING_POLICY_ERROR] = "repair that line in the policy's folder, and push the folder",
        [FINDING_POLICY_NOT_LOADED] = "repair that line in the policy's folder, and push the folder",
        [FINDING_MALFORMED] = "correct that value in the object",
        [FINDING_CYCLE] = "change spec.parent, or the label bursar.dev/parent, of one tenant in the cycle",
        [FINDING_PARENT_NOT_FOUND] = "correct the parent's name, or create a GPUBudget of that name",
        [FINDING_PARENT_LABEL_IGNORED] = "remove or change the GPUBudget's spec.parent, or else the label",
        [FINDING_UNKNOWN_CLASS] = "correct the name, or create the class",
        [FINDING_CLASS_CONFLICT] = "give both nodeSelectors one label with different values, or delete one class",
        [FINDING_UNGUARDED] = "correct or drop the key or class, or change that value of the chart",
        [FINDING_UNKNOWN_RESOURCE] = "correct the key, or the GPUClass",
        [FINDING_NO_PRICE] = "add spec.prices to the GPUClass, with 0 if it is free",
        [FINDING_NO_NAMESPACE] = "correct its name, create the namespace, or name it as a parent",
        [FINDING_GUARANTEE_TOO_LARGE] = "lower a guarantee, or raise what the message says they exceed",
        [FINDING_GUARANTEE_WITHOUT_LIMIT] = "give it a parent that has a limit on the same key",
    };
    if (reason != FINDING_UNCLASSED_RESOURCE)
        return remedies[reason];
    return DOCTOR_TEXT(
        doctor, "to add the missing GPUClasses, and budgets in Audit where there are none, run: %s | %s apply -f -",
        doctor_program(doctor, "bursar init"), doctor_program(doctor, "kubectl"));
}

struct visit {
    struct doctor doctor;
    struct finder finder;
    struct quotas quotas;
    struct strings resources, device_classes; /* All that are not guarded. */
    size_t trial_budgets;
    bool policy_fails, has_nvidia;
};

static void note_unguarded(struct finder *finder, const struct finding *finding) {
    struct visit *visit = CONTAINER_OF(finder, struct visit, finder);
    list_add_new(&visit->resources, finding->resource, &visit->doctor.source->arena);
    list_add_new(&visit->device_classes, finding->device_class, &visit->doctor.source->arena);
}

static void tell_finding(struct finder *finder, const struct finding *finding) {
    struct visit *visit = CONTAINER_OF(finder, struct visit, finder);
    visit->policy_fails |= finding->reason == FINDING_POLICY_ERROR || finding->reason == FINDING_POLICY_NOT_LOADED;
    visit->doctor.check = finding_name(finding->reason);
    struct doctor *doctor = &visit->doctor;
    const struct settings *settings = &doctor->source->settings;
    const char *remedy =
        finding->resource ? doctor_extend(doctor, "resourcePrefixes", settings->resource_prefixes, visit->resources)
        : finding->device_class
            ? doctor_extend(doctor, "dra.deviceClassSuffixes", settings->device_class_suffixes, visit->device_classes)
            : remedy_for(doctor, finding->reason);
    doctor_tell(doctor, RESULT_PROBLEM, remedy, "%s %s%s%s: %s", kind_info[finding->kind].name,
                str_or(finding->namespace, ""), finding->namespace ? "/" : "", finding->name, finding->text);
}

static bool see(void *context, const struct manifest *manifest, struct error *err) {
    struct visit *visit = context;
    if (manifest_is(manifest, "GPUBudget", BURSAR_API))
        visit->trial_budgets += !str_eq(str_or(json_text(manifest->object, "spec.enforcement"), "Deny"), "Deny");
    const cJSON *resource;
    cJSON_ArrayForEach (resource, json_map(manifest->object, "status.allocatable"))
        visit->has_nvidia |=
            str_starts(resource->string, "nvidia.com/gpu") || str_starts(resource->string, "nvidia.com/mig-");
    visit->has_nvidia |= str_eq(json_text(manifest->object, "spec.driver"), "gpu.nvidia.com");
    return quotas_add(&visit->quotas, visit->doctor.source, manifest, err);
}

static const char *end_trial(struct doctor *doctor, const char *value) {
    return DOCTOR_TEXT(doctor, "when the trial is over, %s", doctor_upgrade(doctor, value));
}

static void check_settings(struct doctor *doctor) {
    const struct source *source = doctor->source;
    const struct settings *settings = &source->settings;
    size_t before = doctor->problems;
    doctor->check = "Settings";
    if (source->remote && !source->settings_map)
        doctor_tell(doctor, RESULT_PROBLEM, "install the chart, or say where it is with --operator-namespace",
                    "namespace %s has no ConfigMap " SETTINGS_CONFIGMAP, settings->namespace);
    if (settings->enforcement != ENFORCE_DENY)
        doctor_tell(doctor, RESULT_PROBLEM, end_trial(doctor, "enforcement=Deny"),
                    "enforcement is %s, so no budget refuses anything", enforcement_name(settings->enforcement));
    if (settings->fail_open)
        doctor_tell(doctor, RESULT_PROBLEM, end_trial(doctor, "failurePolicy=Fail"),
                    "failurePolicy is Ignore, so GPU pods pass unchecked while no replica answers");
    if (doctor->problems == before && source->settings_map)
        doctor_tell(doctor, RESULT_OK, NULL, "enforcement is Deny, and failurePolicy is Fail");
}

/* A quota with scopes limits something that no budget can, such as the GPUs of one priority. */
static void check_quota(struct doctor *doctor, const struct quota *quota) {
    if (quota->scoped) {
        doctor_tell(doctor, RESULT_NOTE, NULL, "%s/%s also limits %s, for the pods in its scopes", quota->namespace,
                    quota->name, quota->spelling);
        return;
    }
    const char *patch = DOCTOR_TEXT(doctor, "{\"spec\":{\"hard\":{\"%s\":null}}}", quota->spelling);
    doctor_tell(
        doctor, RESULT_PROBLEM,
        DOCTOR_TEXT(doctor,
                    "once a GPUBudget in Deny has the limit, run: %s -n %s patch resourcequota/%s --type=merge -p %s",
                    doctor_program(doctor, "kubectl"), doctor_word(doctor, quota->namespace),
                    doctor_word(doctor, quota->name), doctor_word(doctor, patch)),
        "%s/%s also counts %s: it refuses by its own count, in which a migrating VM is two", quota->namespace,
        quota->name, quota->spelling);
}

static bool see_toolkit(void *context, const struct manifest *manifest, struct error *err) {
    (void)err;
    const cJSON *each;
    cJSON_ArrayForEach (each, json_list(manifest->object, "spec.toolkit.env"))
        if (str_eq(json_text(each, "name"), "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED"))
            *(bool *)context = str_eq(json_text(each, "value"), "false") &&
                               !cJSON_IsFalse(json_at(manifest->object, "spec.toolkit.enabled"));
    return true;
}

/* Admission sees a pod's environment but not its image's. A node's setting shows only where the GPU Operator makes it.
 */
static void check_toolkit(struct doctor *doctor) {
    static const struct resource policies = {"ClusterPolicy", "clusterpolicies", {"nvidia.com/v1"}};
    bool closed = false;
    source_list(doctor->source, &policies, (struct listing){.each = see_toolkit, .context = &closed},
                &(struct error){""});
    doctor->check = "ContainerToolkit";
    if (closed)
        doctor_tell(doctor, RESULT_OK, NULL,
                    "the GPU Operator has it ignore NVIDIA_VISIBLE_DEVICES in unprivileged containers");
    else
        doctor_tell(doctor, RESULT_NOTE,
                    "on the GPU nodes, give the device plugin DEVICE_LIST_STRATEGY=cdi-cri (or volume-mounts, with "
                    "accept-nvidia-visible-devices-as-volume-mounts = true), and then set "
                    "accept-nvidia-visible-devices-envvar-when-unprivileged = false in "
                    "/etc/nvidia-container-runtime/config.toml",
                    "by NVIDIA's defaults, an image that sets NVIDIA_VISIBLE_DEVICES gets GPUs that its pod did not "
                    "ask for, and no budget counts them");
}

/* False if the objects could not be read, for another cause than a missing right. */
static bool check_objects(struct visit *visit, struct error *err) {
    struct doctor *doctor = &visit->doctor;
    struct offline *cluster =
        source_load(doctor->source, &(struct source_query){KIND_BIT(KIND_POD), QUOTA_KINDS, see, visit}, err);
    doctor->check = "Budgets";
    if (!cluster) {
        doctor_tell(doctor, RESULT_SKIPPED, NULL, "%s", err->text);
        return doctor->source->forbidden;
    }
    size_t before = doctor->problems;
    visit->finder = (struct finder){.found = note_unguarded};
    explain_each_finding(engine_explainer(offline_engine(cluster)), &visit->finder);
    visit->finder = (struct finder){tell_finding, .suggestions = 20};
    explain_each_finding(engine_explainer(offline_engine(cluster)), &visit->finder);
    struct engine_stats stats = engine_stats(offline_engine(cluster));
    doctor->check = "Policy";
    if (!visit->policy_fails)
        doctor_tell(doctor, RESULT_OK, NULL, "%s loads, and works for every tenant", stats.policy_hash);
    doctor->check = "Budgets";
    if (doctor->problems == before)
        doctor_tell(doctor, RESULT_OK, NULL, "no findings (classes: %zu, budgets: %zu)", stats.objects[KIND_CLASS],
                    stats.objects[KIND_BUDGET]);
    if (visit->trial_budgets)
        doctor_tell(doctor, RESULT_NOTE, NULL, "in Audit or Warn, and so refusing nothing: %zu", visit->trial_budgets);
    doctor->check = "ResourceQuota";
    for (size_t i = 0; i < visit->quotas.count; i++)
        check_quota(doctor, &visit->quotas.items[i]);
    if (visit->has_nvidia)
        check_toolkit(doctor);
    return true;
}

static bool print(const struct doctor *doctor, enum format format, struct error *err) {
    const struct table *results = &doctor->results;
    if (!format_is_for_people(format) || results->arena.failed)
        return table_print(results, format, err);
    int width = 0;
    for (size_t i = 0; i < results->count; i += WIDTH)
        width = (int)max64(width, (int64_t)strlen(results->cells[i + CHECK].text));
    for (size_t i = 0; i < results->count; i += WIDTH) {
        const struct cell *row = &results->cells[i];
        output_print(stdout, row[RESULT].colour, "%-7s", row[RESULT].text);
        output_print(stdout, COLOUR_NONE, "  %-*s  %s\n", width, row[CHECK].text, row[MESSAGE].text);
        if (row[REMEDY].text)
            output_print(stdout, COLOUR_BOLD, "%*s  fix: %s\n", width + 9, "", row[REMEDY].text);
    }
    if (doctor->problems)
        output_print(stdout, COLOUR_RED, "\n%zu problem%s.\n", doctor->problems, doctor->problems == 1 ? "" : "s");
    else
        output_print(stdout, COLOUR_GREEN, "\nNo problem found.\n");
    return true;
}

int command_doctor(struct invocation *call, struct error *err) {
    const struct flag flags[] = {OUTPUT_FLAG(&call->output), FLAGS_OF(source_flags(&call->source)), {0}};
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    struct visit visit = {.doctor = {&call->source, .results = {.columns = COLUMNS}}};
    bool ok = source_open(&call->source, err);
    if (ok) {
        check_settings(&visit.doctor);
        doctor_check_install(&visit.doctor);
        ok = check_objects(&visit, err) && (!call->source.arena.failed || error_no_memory(err)) &&
             print(&visit.doctor, call->format, err);
    }
    table_free(&visit.doctor.results);
    if (!ok)
        return EXIT_USAGE;
    *err->text = '\0';
    return visit.doctor.problems ? EXIT_NO : EXIT_YES;
}
