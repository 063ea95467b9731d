#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "daemon/daemon.h"
#include "model/names.h"
#include "model/slice.h"

enum { MAX_CA_BYTES = 1024 * 1024, SHORTEST_CERTIFICATE_MS = 10 * SECOND_MS };

struct serve {
    struct daemon_options options;
    struct kubeconfig_options source;
    struct strings prefixes, admin_groups, launcher_creators, suffixes, scheduler_users;
    const char *namespace, *operator_user, *client_ca, *certificates, *policy_settings, *enforcement, *failure_policy,
        *log_level;
    bool help;

    struct arena arena;
    struct buf client_ca_text;
    struct kubeconfig kubeconfig;
    char host_name[256], own_user[sizeof "system:serviceaccount::bursar" + SUBDOMAIN_MAX];
};

static bool read_flags(struct serve *serve, int count, char **arguments, struct error *err) {
    struct daemon_options *options = &serve->options;
    struct settings *settings = &options->settings;
    const struct flag flags[] = {
        {"kubeconfig", FLAG_TEXT, &serve->source.path, "FILE",
         "Default: the pod's service account, else KUBECONFIG, else ~/.kube/config."},
        {"context", FLAG_TEXT, &serve->source.context, "NAME", "The kubeconfig's context."},
        {"namespace", FLAG_TEXT, &serve->namespace, "NAME",
         "The operator's own. Default: the service account's, else bursar-system."},
        {"listen", FLAG_TEXT, &options->listen, "HOST:PORT", "Where the webhooks are served. Default :9443."},
        {"metrics-listen", FLAG_TEXT, &options->metrics_listen, "HOST:PORT",
         "Where /healthz, /readyz and /metrics are served. Default :8080."},
        {"reuse-port", FLAG_BOOL, &options->reuse_port, NULL, "Share the webhooks' address with other replicas."},
        {"identity", FLAG_TEXT, &options->identity, "NAME", "This replica in the Lease. Default: the host's name."},
        {"service", FLAG_TEXT, &options->service, "NAME", "The Service that the certificate is for. Default bursar."},
        {"webhook-configuration", FLAG_TEXT, &options->webhook_configuration, "NAME",
         "The configuration whose caBundle is filled. Default bursar."},
        {"certificates", FLAG_CHOICE, &serve->certificates, "self|external",
         "Who writes the Secret bursar-tls and the caBundle. Default self."},
        {"certificate-lifetime", FLAG_DURATION, &options->certificate_lifetime_ms, "DURATION", "Default 8760h."},
        {"client-ca", FLAG_TEXT, &serve->client_ca, "FILE", "Take reviews only from clients that this CA signed."},
        {"policy-configmap", FLAG_TEXT, &settings->policy_configmap, "NAME", "Default " POLICY_CONFIGMAP "."},
        {"policy-settings", FLAG_TEXT, &serve->policy_settings, "JSON", "An object, which Lua sees as `settings`."},
        {"time-zone", FLAG_TEXT, &settings->time_zone, "ZONE", "Of the time that Lua sees. Default UTC."},
        {"enforcement", FLAG_CHOICE, &serve->enforcement, "Deny|Warn|Audit",
         "Caps every budget and every refusal from Lua. Default Deny."},
        {"failure-policy", FLAG_CHOICE, &serve->failure_policy, "Fail|Ignore",
         "That of the webhooks. With Ignore, what cannot be judged is admitted. Default Fail."},
        {"resource-prefix", FLAG_LIST, &serve->prefixes, "PREFIX",
         "Resource names that are guarded. May be repeated; replaces the defaults."},
        {"cozystack", FLAG_BOOL, &settings->cozystack, NULL, "Also take tenants and budgets from Cozystack."},
        {"lost-grace", FLAG_DURATION, &settings->lost_grace_ms, "DURATION",
         "How long a node may be not Ready or short before claims leave it. Default 5m."},
        {"claims", FLAG_BOOL, &settings->claims, NULL, "Take orders for held GPUs and place them. Default true."},
        {"launcher-creator", FLAG_LIST, &serve->launcher_creators, "USER",
         "KubeVirt's controller. May be repeated; replaces the defaults."},
        {"admin-group", FLAG_LIST, &serve->admin_groups, "GROUP",
         "Whose members may repair claims. May be repeated; replaces the defaults."},
        {"operator-user", FLAG_TEXT, &serve->operator_user, "USER",
         "Default: the service account bursar of --namespace."},
        {"attach-grace", FLAG_DURATION, &settings->attach_grace_ms, "DURATION",
         "How long an attachment waits for its VMI. Default 2m."},
        {"list-grace", FLAG_DURATION, &settings->list_grace_ms, "DURATION",
         "How long a new launcher may be missing from its VMI's activePods. Default 1m."},
        {"refusal-grace", FLAG_DURATION, &settings->refusal_grace_ms, "DURATION",
         "How long a pinned launcher may be unschedulable. Default 1m."},
        {"reject-for", FLAG_DURATION, &settings->reject_for_ms, "DURATION",
         "How long a node that refused a launcher is avoided. Default 10m."},
        {"starve-after", FLAG_DURATION, &settings->starve_after_ms, "DURATION",
         "How long a set of claims waits before it earmarks a node. Default 10m."},
        {"dra", FLAG_BOOL, &settings->dra, NULL, "Read and guard resource.k8s.io where it is served. Default true."},
        {"device-class-suffix", FLAG_LIST, &serve->suffixes, "SUFFIX",
         "DeviceClasses that are guarded. May be repeated; replaces the defaults."},
        {"scheduler-user", FLAG_LIST, &serve->scheduler_users, "USER",
         "Who makes the claims of extended resources. May be repeated; replaces the default."},
        {"partition-attribute", FLAG_LIST, &settings->partition_attributes, "DRIVER=ATTRIBUTE",
         "What types a driver's partitions in the metrics; DRIVER= for none. May be repeated. Default "
         "gpu.nvidia.com=gpu.nvidia.com/profile."},
        {"log-level", FLAG_CHOICE, &serve->log_level, "debug|info|warn|error", "Default info, which logs decisions."},
        {"help", FLAG_BOOL, &serve->help, NULL, "Print this."},
        {0},
    };
    serve->help = count == 1 && str_eq(arguments[0], "-h");
    if (!serve->help && !flags_parse(flags, count, arguments, &serve->arena, err))
        return false;
    if (serve->help) {
        puts("Runs the operator. The Helm chart sets these flags.\n\nUsage: bursar serve [FLAGS]\n");
        flags_print_help(flags, stdout);
    }
    return true;
}

static bool check_names(const struct serve *serve, struct error *err) {
    const struct daemon_options *options = &serve->options;
    if (serve->namespace && !name_is_label(serve->namespace))
        return error_set(err, "--namespace: \"%.64s\" is not a namespace's name", serve->namespace);
    if (!name_is_label(options->service))
        return error_set(err, "--service: \"%.64s\" is not a Service's name", options->service);
    if (!name_is_subdomain(options->webhook_configuration))
        return error_set(err, "--webhook-configuration: \"%.64s\" is not a name", options->webhook_configuration);
    const char *configmap = options->settings.policy_configmap;
    if (!name_is_subdomain(configmap) || str_eq(configmap, POLICY_LAST_GOOD_CONFIGMAP))
        return error_set(err, "--policy-configmap: \"%.64s\" cannot be the policy's ConfigMap", configmap);
    for (size_t i = 0; i < serve->prefixes.count; i++)
        if (!strchr(serve->prefixes.items[i], '/'))
            return error_set(err, "--resource-prefix: \"%.64s\" needs a slash, as in nvidia.com/",
                             serve->prefixes.items[i]);
    for (size_t i = 0; i < options->settings.partition_attributes.count; i++) {
        const char *pair = options->settings.partition_attributes.items[i], *equals = strchr(pair, '=');
        if (!equals || equals == pair || (equals[1] && !attribute_name_is_valid(equals + 1)))
            return error_set(err, "--partition-attribute: want DRIVER=DOMAIN/NAME or DRIVER=, got \"%.128s\"", pair);
    }
    return true;
}

static bool apply_flags(struct serve *serve, struct error *err) {
    struct daemon_options *options = &serve->options;
    struct settings *settings = &options->settings;
    if (!check_names(serve, err))
        return false;
    if (!time_zone_check(settings->time_zone, err))
        return error_wrap(err, "--time-zone");
    if (options->certificate_lifetime_ms < SHORTEST_CERTIFICATE_MS)
        return error_set(err, "--certificate-lifetime: want at least 10s");
    settings->policy_settings = json_parse(&serve->arena, serve->policy_settings, strlen(serve->policy_settings), err);
    if (settings->policy_settings && !cJSON_IsObject(settings->policy_settings))
        error_set(err, "want a JSON object");
    if (!cJSON_IsObject(settings->policy_settings))
        return error_wrap(err, "--policy-settings");
    if (serve->client_ca && !file_read(serve->client_ca, MAX_CA_BYTES, &serve->client_ca_text, err))
        return error_wrap(err, "--client-ca");
    options->client_ca = serve->client_ca ? buf_text(&serve->client_ca_text) : NULL;
    options->external_certificates = str_eq(serve->certificates, "external");
    settings->fail_open = str_eq(serve->failure_policy, "Ignore");
    enforcement_parse(serve->enforcement, &settings->enforcement);
    if (serve->prefixes.count)
        settings->resource_prefixes = serve->prefixes;
    if (serve->admin_groups.count)
        settings->admin_groups = serve->admin_groups;
    if (serve->launcher_creators.count)
        settings->launcher_creators = serve->launcher_creators;
    if (serve->suffixes.count)
        settings->device_class_suffixes = serve->suffixes;
    if (serve->scheduler_users.count)
        settings->scheduler_users = serve->scheduler_users;
    if (!options->identity)
        options->identity = gethostname(serve->host_name, sizeof serve->host_name - 1) ? "bursar" : serve->host_name;
    enum log_level level = LOG_INFO;
    log_level_parse(serve->log_level, &level);
    log_set_level(level);
    return true;
}

static int run(struct serve *serve, struct error *err) {
    struct kubeconfig *kubeconfig = &serve->kubeconfig;
    if (!apply_flags(serve, err) || !kubeconfig_load(kubeconfig, &serve->source, err))
        return EXIT_USAGE;
    struct settings *settings = &serve->options.settings;
    settings->namespace =
        str_or(serve->namespace, str_or(kubeconfig->in_cluster ? kubeconfig->namespace : NULL, settings->namespace));
    snprintf(serve->own_user, sizeof serve->own_user, "system:serviceaccount:%s:bursar", settings->namespace);
    settings->operator_user = str_or(serve->operator_user, serve->own_user);
    serve->options.kubeconfig = kubeconfig;
    bool ok = daemon_run(&serve->options, err);
    kubeconfig_free(kubeconfig);
    return ok ? EXIT_YES : EXIT_USAGE;
}

int command_serve(int count, char **arguments, struct error *err) {
    struct serve serve = {
        .options = {.settings = settings_default(),
                    .listen = ":9443",
                    .metrics_listen = ":8080",
                    .service = "bursar",
                    .webhook_configuration = "bursar",
                    .certificate_lifetime_ms = (int64_t)365 * 24 * HOUR_MS},
        .policy_settings = "{}",
    };
    int status = !read_flags(&serve, count, arguments, err) ? EXIT_USAGE : serve.help ? EXIT_YES : run(&serve, err);
    buf_free(&serve.client_ca_text);
    arena_free(&serve.arena);
    return status;
}
