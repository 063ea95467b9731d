#include "cli/policy/check.h"

#include "cli/shared/command.h"
#include "cli/shared/policy_dir.h"
#include "explain/why.h"

enum { MOST_SHOWN = 10 };

static const struct command_help HELP = {
    "Loads a policy folder under the operator's settings, and tries it on every tenant and node, and on a sample GPU\n"
    "request in every namespace. Errors name the file and the line. Specs are left out. Exits with 1 if it does not\n"
    "load or fails; refusing the sample is no failure.",
    "DIR", 1, 1,
    "bursar policy check my-policy\nbursar policy check my-policy --from tenants.yaml\n"
    "bursar policy check my-policy --load-only\n"};

struct results {
    struct finder finder;
    struct offline *cluster;
    size_t errors, warnings;
    bool out_of_memory;
};

static void show_finding(struct finder *finder, const struct finding *finding) {
    struct results *results = CONTAINER_OF(finder, struct results, finder);
    bool error = finding->reason == FINDING_POLICY_ERROR;
    bool of_tenant = finding->kind == KIND_BUDGET || finding->kind == KIND_NAMESPACE || finding->kind == KIND_RELEASE;
    if ((error || of_tenant) && ++*(error ? &results->errors : &results->warnings) <= MOST_SHOWN)
        output_print(stdout, error ? COLOUR_RED : COLOUR_YELLOW, "%s: %s (%s %s)\n", error ? "error" : "warning",
                     finding->text, kind_info[finding->kind].name, finding->name);
}

static void try_admission(void *context, const struct namespace_use *use) {
    struct results *results = context;
    if (str_eq(use->key, "total") && !offline_gave_up(results->cluster, NULL)) /* Each namespace has that key once. */
        results->out_of_memory |= !explain_try_admission(engine_explainer(offline_engine(results->cluster)),
                                                         use->namespace, &results->finder);
}

int policy_check_folder(struct source *source, const char *dir, struct labels *files, struct error *err) {
    if (!policy_dir_read(dir, &source->arena, files, err))
        return EXIT_USAGE;
    if (!files->count) {
        error_set(err, "%s has no policy files; bursar policy new makes some", dir);
        return EXIT_USAGE;
    }
    struct offline *cluster = offline_new(&source->settings, *files, source->now_ms, err);
    if (!cluster) {
        error_wrap(err, "the policy in %s does not load", dir);
        return EXIT_NO;
    }
    struct source_query query = {.without = KIND_BIT(KIND_POD) | KIND_BIT(KIND_RESOURCE_CLAIM) | KIND_BIT(KIND_VMI) |
                                            KIND_BIT(KIND_VM)};
    int status = EXIT_USAGE;
    if (source_fill(source, &query, &cluster, 1, err)) {
        struct engine *engine = offline_engine(cluster);
        struct results results = {.finder = {show_finding, MOST_SHOWN}, .cluster = cluster};
        explain_each_finding(engine_explainer(engine), &results.finder);
        explain_each_namespace_use(engine_explainer(engine), try_admission, &results);
        struct engine_stats stats = engine_stats(engine);
        if (results.errors > MOST_SHOWN || results.warnings > MOST_SHOWN)
            output_print(stdout, COLOUR_DIM, "Only the first are shown, of %zu errors and %zu warnings.\n",
                         results.errors, results.warnings);
        if (results.out_of_memory)
            error_no_memory(err);
        else if (results.errors)
            error_set(err, "the policy in %s fails", dir);
        else
            output_print(stdout, COLOUR_GREEN,
                         "Policy %s loads, and works for every tenant (namespaces: %zu, budgets: %zu, nodes: %zu).\n",
                         stats.policy_hash, stats.objects[KIND_NAMESPACE], stats.objects[KIND_BUDGET],
                         stats.objects[KIND_NODE]);
        status = results.out_of_memory ? EXIT_USAGE : results.errors ? EXIT_NO : EXIT_YES;
    }
    if (offline_gave_up(cluster, err)) {
        error_wrap(err, "the policy in %s fails", dir);
        status = EXIT_NO;
    }
    offline_free(cluster);
    return status;
}

int command_policy_check(struct invocation *call, struct error *err) {
    bool load_only = false;
    const struct flag flags[] = {{"load-only", FLAG_BOOL, &load_only, NULL, "Read no cluster, and try no tenant."},
                                 FLAGS_OF(source_flags(&call->source)),
                                 {0}};
    if (!command_parse(call, &HELP, flags, err))
        return call->status;
    if (call->source.policy_dir) {
        error_set(err, "--policy has no use here: DIR is the policy");
        return EXIT_USAGE;
    }
    const char *nothing = "/dev/null";
    if (load_only)
        call->source.from = (struct strings){&nothing, 1};
    struct labels files;
    return source_open(&call->source, err) ? policy_check_folder(&call->source, call->operand, &files, err)
                                           : EXIT_USAGE;
}
