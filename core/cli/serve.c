/* serve.c: `bursar serve`, which turns flags into the daemon's options. */
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/shared/command.h"
#include "cli/shared/settings_flags.h"
#include "daemon/certificates.h"
#include "daemon/daemon.h"
#include "model/names.h"

enum { MAX_CA_BYTES = 1024 * 1024 };

struct serve {
    struct daemon_options options;
    struct kubeconfig_options source;
    struct settings_flags given;
    const char *client_ca, *certificates, *log_level;
    struct strings api_server_cidrs;

    struct buf client_ca_text;
    struct kubeconfig kubeconfig;
    char host_name[256], own_user[sizeof "system:serviceaccount::bursar" + SUBDOMAIN_MAX];
};

static const struct command_help HELP = {
    "Runs the operator. The Helm chart sets these flags.",
    .examples = "bursar serve --kubeconfig ~/.kube/config --enforcement Audit\n",
};

static bool read_flags(struct serve *serve, struct invocation *call, struct error *err) {
    struct daemon_options *options = &serve->options;
    const struct flag flags[] = {
        {"kubeconfig", FLAG_TEXT, &serve->source.path, "FILE",
         "Default: the pod's service account, else KUBECONFIG, else ~/.kube/config."},
        {"context", FLAG_TEXT, &serve->source.context, "NAME", "The kubeconfig's context."},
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
        {"api-server-cidr", FLAG_LIST, &serve->api_server_cidrs, "CIDR",
         "Take reviews from there, even from what seems a tenant's pod. May be repeated."},
        {"log-level", FLAG_CHOICE, &serve->log_level, "debug|info|warn|error", "Default info, which logs decisions."},
        FLAGS_OF(settings_flags(&serve->given, &options->settings)),
        {0},
    };
    return command_parse(call, &HELP, flags, err);
}

static bool check_names(const struct serve *serve, struct error *err) {
    const struct daemon_options *options = &serve->options;
    if (!name_is_label(options->service))
        return error_set(err, "--service: \"%.64s\" is not a Service's name", options->service);
    if (!name_is_subdomain(options->webhook_configuration))
        return error_set(err, "--webhook-configuration: \"%.64s\" is not a name", options->webhook_configuration);
    return true;
}

static bool read_cidrs(struct serve *serve, struct arena *arena, struct error *err) {
    struct strings texts = serve->api_server_cidrs;
    struct cidr *cidrs = ARENA_NEW(arena, struct cidr, texts.count);
    if (arena->failed)
        return error_no_memory(err);
    for (size_t i = 0; i < texts.count; i++)
        if (!cidr_parse(texts.items[i], &cidrs[i]))
            return error_set(err, "--api-server-cidr: want a CIDR such as 10.0.0.0/28, got \"%.64s\"", texts.items[i]);
    serve->options.api_server_cidrs = cidrs;
    serve->options.api_server_cidr_count = texts.count;
    return true;
}

static bool apply_flags(struct serve *serve, struct arena *arena, struct error *err) {
    struct daemon_options *options = &serve->options;
    if (!check_names(serve, err) || !read_cidrs(serve, arena, err) ||
        !settings_flags_apply(&serve->given, &options->settings, arena, err))
        return false;
    if (options->certificate_lifetime_ms < CERTIFICATE_SHORTEST_MS)
        return error_set(err, "--certificate-lifetime: want at least 10s");
    if (serve->client_ca && !file_read(serve->client_ca, MAX_CA_BYTES, &serve->client_ca_text, err))
        return error_wrap(err, "--client-ca");
    options->client_ca = serve->client_ca ? buf_text(&serve->client_ca_text) : NULL;
    options->external_certificates = str_eq(serve->certificates, "external");
    if (!options->identity)
        options->identity = gethostname(serve->host_name, sizeof serve->host_name - 1) ? "bursar" : serve->host_name;
    enum log_level level = LOG_INFO;
    log_level_parse(serve->log_level, &level);
    log_set_level(level);
    return true;
}

static int run(struct serve *serve, struct arena *arena, struct error *err) {
    struct kubeconfig *kubeconfig = &serve->kubeconfig;
    if (!apply_flags(serve, arena, err) || !kubeconfig_load(kubeconfig, &serve->source, err))
        return EXIT_USAGE;
    struct settings *settings = &serve->options.settings;
    settings->namespace = str_or(serve->given.namespace,
                                 str_or(kubeconfig->in_cluster ? kubeconfig->namespace : NULL, settings->namespace));
    snprintf(serve->own_user, sizeof serve->own_user, "system:serviceaccount:%s:bursar", settings->namespace);
    settings->operator_user = str_or(serve->given.operator_user, serve->own_user);
    serve->options.kubeconfig = kubeconfig;
    bool ok = daemon_run(&serve->options, err);
    kubeconfig_free(kubeconfig);
    return ok ? EXIT_YES : EXIT_USAGE;
}

int command_serve(struct invocation *call, struct error *err) {
    struct serve serve = {
        .options = {.settings = settings_default(),
                    .listen = ":9443",
                    .metrics_listen = ":8080",
                    .service = "bursar",
                    .webhook_configuration = "bursar",
                    .certificate_lifetime_ms = CERTIFICATE_DEFAULT_MS},
    };
    /* A tenant may be able to create a namespace of any name, so the KubeVirt object says where the controller is. */
    serve.options.settings.launcher_creators.count = 0;
    int status = read_flags(&serve, call, err) ? run(&serve, &call->arena, err) : call->status;
    buf_free(&serve.client_ca_text);
    return status;
}
