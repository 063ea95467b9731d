/* kubeconfig.h: where the API server is and who we are there, from a service account or as kubectl finds it.
 * Ownership: every string lives in the arena, and one that is not set is NULL. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct exec_plugin {
    const char *api_version, *install_hint;
    struct strings arguments;   /* The command first, and a NULL after the last. */
    struct strings environment; /* NAME=value */
    enum { EXEC_IF_AVAILABLE, EXEC_NEVER, EXEC_ALWAYS } interactive;
    bool wants_cluster;
    const char *cluster_config; /* JSON from the cluster's extension for plugins. */
};

struct kubeconfig {
    struct arena arena;
    bool in_cluster;
    const char *context;
    const char *namespace; /* The context's or the service account's. */

    const char *server; /* A URL with no slash at its end. */
    const char *ca;     /* PEM. Without it the system's authorities are trusted. */
    const char *tls_server_name, *proxy_url;
    bool insecure;

    const char *certificate, *key;                     /* PEM */
    const char *ca_file, *certificate_file, *key_file; /* Where each was read, if it has a file of its own. */
    const char *token, *token_file;
    const struct exec_plugin *exec;
    const char *as_user, *as_uid;
    struct strings as_groups;
};

struct kubeconfig_options {
    const char *path;    /* --kubeconfig; else the files of KUBECONFIG, merged; else ~/.kube/config. */
    const char *context; /* --context */
    /* With neither of those, a pod's service account comes before the files. This puts it after them, as in kubectl. */
    bool files_first;
    const char *service_account; /* Its folder; NULL for the usual one. */
};

/* On failure there is nothing to free. */
bool kubeconfig_load(struct kubeconfig *config, const struct kubeconfig_options *options, struct error *err);
void kubeconfig_free(struct kubeconfig *config);
