#include "net/kubeconfig.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "codec/yaml.h"
#include "net/base64.h"

enum { MAX_FILE = 16 << 20 };
static const char SERVICE_ACCOUNT[] = "/var/run/secrets/kubernetes.io/serviceaccount";

/* A file's contents, or one of its clusters, users or contexts. Paths in it are relative to the file. */
struct entry {
    const char *file;
    const cJSON *tree;
};

struct loader {
    struct kubeconfig *config;
    struct arena scratch; /* The files, with everyone else's credentials. */
    struct entry *files;
    size_t count;
    struct error *err;
};

static const char *unless_empty(const char *text) {
    return text && *text ? text : NULL;
}

static const char *setting(const cJSON *tree, const char *key) {
    return unless_empty(json_text(tree, key));
}

static const char *keep(struct loader *loader, const cJSON *tree, const char *key) {
    return arena_strdup(&loader->config->arena, setting(tree, key));
}

static const char *keep_path(struct loader *loader, struct entry entry, const char *path) {
    const char *slash = strrchr(entry.file, '/');
    int folder = slash && *path != '/' ? (int)(slash + 1 - entry.file) : 0;
    return arena_printf(&loader->config->arena, "%.*s%s", folder, entry.file, path);
}

static bool keep_file(struct loader *loader, const char *path, const char **out) {
    struct buf text = {0};
    bool ok = path ? file_read(path, MAX_FILE, &text, loader->err) : error_no_memory(loader->err);
    if (ok && text.length == 0)
        ok = error_set(loader->err, "%s is empty", path);
    *out = ok ? arena_strdup(&loader->config->arena, buf_text(&text)) : NULL;
    buf_free(&text);
    return ok && (*out || error_no_memory(loader->err));
}

static bool keep_base64(struct loader *loader, const char *text, const char **out) {
    char *joined = arena_array(&loader->scratch, strlen(text) + 1, 1);
    for (char *end = joined; end && *text; text++)
        if (*text != '\n' && *text != '\r')
            *end++ = *text;
    *out = joined ? base64_text(&loader->config->arena, joined) : NULL;
    if (!*out)
        return error_no_memory(loader->err);
    return **out || error_set(loader->err, "not base64");
}

/* The setting KEY-data, or the file that the setting KEY names. A pipe is no *file, as it can be read only once. */
static bool keep_pem(struct loader *loader, struct entry entry, const char *key, const char **out, const char **file) {
    const char *data_key = arena_printf(&loader->scratch, "%s-data", key);
    if (!data_key)
        return error_no_memory(loader->err);
    const char *data = setting(entry.tree, data_key), *path = setting(entry.tree, key);
    if (data && path)
        return error_set(loader->err, "%s and %s are both set", key, data_key);
    if (!data && !path)
        return true;
    struct stat about;
    path = path ? keep_path(loader, entry, path) : NULL;
    *file = path && stat(path, &about) == 0 && S_ISREG(about.st_mode) ? path : NULL;
    bool ok = data ? keep_base64(loader, data, out) : keep_file(loader, path, out);
    if (ok && !strstr(str_or(*out, ""), "-----BEGIN "))
        ok = error_set(loader->err, "not PEM");
    return ok || error_wrap(loader->err, "%s", data ? data_key : key);
}

/* Leaves `before` free places at the start, and a NULL at the end. */
static bool keep_strings(struct loader *loader, const cJSON *tree, const char *key, size_t before,
                         struct strings *out) {
    const cJSON *list = json_list(tree, key), *item;
    *out = (struct strings){ARENA_NEW(&loader->config->arena, const char *, before + json_count(list) + 1), before};
    if (!out->items)
        return error_no_memory(loader->err);
    cJSON_ArrayForEach (item, list) {
        if (!cJSON_IsString(item))
            return error_set(loader->err, "%s: want strings; put numbers and booleans in quotes", key);
        out->items[out->count++] = arena_strdup(&loader->config->arena, item->valuestring);
    }
    return true;
}

static bool add_file(struct loader *loader, const char *path) {
    struct buf text = {0};
    const struct yaml_document *document = NULL;
    bool ok = file_read(path, MAX_FILE, &text, loader->err) &&
              (yaml_read(&loader->scratch, text.data, text.length, &document, loader->err) ||
               error_wrap(loader->err, "%s", path));
    buf_free(&text);
    if (ok && document && !cJSON_IsObject(document->tree))
        return error_set(loader->err, "%s: want a mapping with clusters, users and contexts", path);
    if (ok)
        loader->files[loader->count++] = (struct entry){path, document ? document->tree : NULL};
    return ok;
}

/* Only a file that a flag names has to exist. */
static bool read_files(struct loader *loader, const char *explicit) {
    const char *listed = unless_empty(getenv("KUBECONFIG")), *home = unless_empty(getenv("HOME"));
    loader->files = ARENA_NEW(&loader->scratch, struct entry, listed ? strlen(listed) : 1);
    char *paths = listed ? arena_strdup(&loader->scratch, listed)
                  : home ? arena_printf(&loader->scratch, "%s/.kube/config", home)
                         : NULL;
    if (loader->scratch.failed)
        return error_no_memory(loader->err);
    if (explicit)
        return add_file(loader, explicit);
    for (const char *path; (path = strsep(&paths, listed ? ":" : ""));)
        if (*path && (access(path, F_OK) == 0 || errno != ENOENT) && !add_file(loader, path))
            return false;
    return true;
}

/* The first file that has the name wins, with its whole entry. */
static bool find(struct loader *loader, const char *list, const char *kind, const char *name, struct entry *out) {
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < loader->count; i++) {
        const cJSON *items = json_list(loader->files[i].tree, list), *item;
        cJSON_ArrayForEach (item, items) {
            const char *candidate = str_or(json_text(item, "name"), "");
            *out = (struct entry){loader->files[i].file, json_map(item, kind)};
            if (str_eq(candidate, name))
                return true;
            nearest_offer(&nearest, candidate);
        }
    }
    if (nearest.best)
        return error_set(loader->err, "no %s \"%s\"; did you mean \"%s\"?", kind, name, nearest.best);
    return error_set(loader->err, "no %s \"%s\"", kind, name);
}

static bool read_cluster(struct loader *loader, struct entry cluster) {
    struct kubeconfig *config = loader->config;
    const char *server = setting(cluster.tree, "server");
    if (!server)
        return error_set(loader->err, "it has no server");
    bool has_scheme = strstr(server, "://") != NULL;
    if (has_scheme && !str_starts(server, "https://") && !str_starts(server, "http://"))
        return error_set(loader->err, "server: want an https or http URL, got \"%.200s\"", server);
    config->tls_server_name = keep(loader, cluster.tree, "tls-server-name");
    config->proxy_url = keep(loader, cluster.tree, "proxy-url");
    config->insecure = json_true(cluster.tree, "insecure-skip-tls-verify");
    if (!keep_pem(loader, cluster, "certificate-authority", &config->ca, &config->ca_file))
        return false;
    if (config->ca && config->insecure)
        return error_set(loader->err, "a certificate authority and insecure-skip-tls-verify are both set");
    int length = (int)strlen(server);
    while (length && server[length - 1] == '/')
        length--;
    const char *scheme = config->ca || config->insecure ? "https://" : "http://";
    config->server = arena_printf(&config->arena, "%s%.*s", has_scheme ? "" : scheme, length, server);
    return config->server || error_no_memory(loader->err);
}

static bool keep_cluster_config(struct loader *loader, const cJSON *cluster, struct exec_plugin *exec) {
    const cJSON *extensions = json_list(cluster, "extensions"), *item;
    cJSON_ArrayForEach (item, extensions) {
        if (!str_eq(json_text(item, "name"), "client.authentication.k8s.io/exec"))
            continue;
        struct buf text = {0};
        json_put_tree(&text, json_get(item, "extension"));
        exec->cluster_config = text.failed ? NULL : arena_strdup(&loader->config->arena, text.data);
        buf_free(&text);
        return exec->cluster_config || error_no_memory(loader->err);
    }
    return true;
}

static bool read_exec(struct loader *loader, struct entry entry, const cJSON *cluster) {
    struct arena *arena = &loader->config->arena;
    const cJSON *variables = json_list(entry.tree, "env"), *variable;
    const char *command = setting(entry.tree, "command"), *version = setting(entry.tree, "apiVersion");
    const char *mode = str_or(setting(entry.tree, "interactiveMode"), "IfAvailable");
    if (!command)
        return error_set(loader->err, "it has no command");
    if (!str_eq(version, "client.authentication.k8s.io/v1") && !str_eq(version, "client.authentication.k8s.io/v1beta1"))
        return error_set(loader->err, "apiVersion: want client.authentication.k8s.io/v1 or v1beta1, got \"%.100s\"",
                         str_or(version, ""));
    if (!str_eq(mode, "IfAvailable") && !str_eq(mode, "Never") && !str_eq(mode, "Always"))
        return error_set(loader->err, "interactiveMode: want Never, IfAvailable or Always, got \"%.64s\"", mode);
    struct exec_plugin *exec = ARENA_NEW(arena, struct exec_plugin, 1);
    const char **environment = ARENA_NEW(arena, const char *, json_count(variables));
    if (!exec || !environment)
        return error_no_memory(loader->err);
    loader->config->exec = exec;
    exec->api_version = keep(loader, entry.tree, "apiVersion");
    exec->install_hint = keep(loader, entry.tree, "installHint");
    exec->interactive = str_eq(mode, "Never") ? EXEC_NEVER : str_eq(mode, "Always") ? EXEC_ALWAYS : EXEC_IF_AVAILABLE;
    exec->wants_cluster = json_true(entry.tree, "provideClusterInfo");
    exec->environment.items = environment;
    cJSON_ArrayForEach (variable, variables) {
        const char *name = setting(variable, "name"), *value = json_text(variable, "value");
        if (!name || !value)
            return error_set(loader->err, "env: want a name and a value that are strings");
        environment[exec->environment.count++] = arena_printf(arena, "%s=%s", name, value);
    }
    if (!keep_strings(loader, entry.tree, "args", 1, &exec->arguments))
        return false;
    exec->arguments.items[0] = strchr(command, '/') ? keep_path(loader, entry, command) : arena_strdup(arena, command);
    return keep_cluster_config(loader, cluster, exec);
}

static bool read_user(struct loader *loader, struct entry user, const cJSON *cluster) {
    struct kubeconfig *config = loader->config;
    config->as_user = keep(loader, user.tree, "as");
    config->as_uid = keep(loader, user.tree, "as-uid");
    if (!keep_strings(loader, user.tree, "as-groups", 0, &config->as_groups))
        return false;
    if (json_count(json_map(user.tree, "as-user-extra")))
        return error_set(loader->err, "as-user-extra is not supported");
    if (!str_starts(config->server, "https://")) /* Like kubectl, send no credentials in the clear. */
        return true;
    if (!keep_pem(loader, user, "client-certificate", &config->certificate, &config->certificate_file) ||
        !keep_pem(loader, user, "client-key", &config->key, &config->key_file))
        return false;
    if (config->certificate && !config->key)
        return error_set(loader->err, "it has a client certificate and no client key");
    const char *token_file = setting(user.tree, "tokenFile");
    config->token = keep(loader, user.tree, "token");
    config->token_file = token_file ? keep_path(loader, user, token_file) : NULL;
    if (config->token || token_file || config->certificate)
        return true;
    const cJSON *exec = json_map(user.tree, "exec");
    if (exec)
        return read_exec(loader, (struct entry){user.file, exec}, cluster) || error_wrap(loader->err, "exec");
    if (json_map(user.tree, "auth-provider") || setting(user.tree, "username"))
        return error_set(loader->err, "auth-provider and passwords are not supported; use a token, a certificate or "
                                      "an exec plugin");
    return true;
}

static bool read_context(struct loader *loader, const char *name) {
    for (size_t i = 0; !name && i < loader->count; i++)
        name = setting(loader->files[i].tree, "current-context");
    if (!name)
        return error_set(loader->err, "no current-context is set; choose one with --context");
    struct entry context = {0}, cluster = {0}, user = {0};
    if (!find(loader, "contexts", "context", name, &context))
        return false;
    loader->config->context = arena_strdup(&loader->config->arena, name);
    loader->config->namespace = keep(loader, context.tree, "namespace");
    const char *cluster_name = str_or(setting(context.tree, "cluster"), ""), *user_name = setting(context.tree, "user");
    if (!find(loader, "clusters", "cluster", cluster_name, &cluster) ||
        (user_name && !find(loader, "users", "user", user_name, &user)))
        return error_wrap(loader->err, "context %s", name);
    if (!read_cluster(loader, cluster))
        return error_wrap(loader->err, "%s: cluster %s", cluster.file, cluster_name);
    return !user_name || read_user(loader, user, cluster.tree) ||
           error_wrap(loader->err, "%s: user %s", user.file, user_name);
}

static bool in_pod(struct loader *loader, const char *folder) {
    const char *token = arena_printf(&loader->scratch, "%s/token", folder);
    return unless_empty(getenv("KUBERNETES_SERVICE_HOST")) && unless_empty(getenv("KUBERNETES_SERVICE_PORT")) &&
           token && access(token, F_OK) == 0;
}

static bool read_service_account(struct loader *loader, const char *folder) {
    struct kubeconfig *config = loader->config;
    const char *host = str_or(getenv("KUBERNETES_SERVICE_HOST"), ""), *namespace;
    bool ipv6 = strchr(host, ':') != NULL;
    config->in_cluster = true;
    config->server = arena_printf(&config->arena, "https://%s%s%s:%s", ipv6 ? "[" : "", host, ipv6 ? "]" : "",
                                  str_or(getenv("KUBERNETES_SERVICE_PORT"), ""));
    config->token_file = arena_printf(&config->arena, "%s/token", folder);
    if (keep_file(loader, arena_printf(&loader->scratch, "%s/namespace", folder), &namespace))
        config->namespace = unless_empty(arena_strndup(&config->arena, namespace, strcspn(namespace, " \r\n")));
    config->ca_file = arena_printf(&config->arena, "%s/ca.crt", folder);
    return keep_file(loader, config->ca_file, &config->ca) || error_wrap(loader->err, "service account");
}

static bool load(struct loader *loader, const struct kubeconfig_options *options) {
    const char *folder = str_or(options->service_account, SERVICE_ACCOUNT);
    const char *path = unless_empty(options->path), *context = unless_empty(options->context);
    bool has_account = !path && !context && in_pod(loader, folder);
    if (has_account && !options->files_first)
        return read_service_account(loader, folder);
    if (!read_files(loader, path))
        return error_wrap(loader->err, "kubeconfig");
    if (loader->count)
        return read_context(loader, context) || error_wrap(loader->err, "kubeconfig");
    if (has_account)
        return read_service_account(loader, folder);
    return error_set(loader->err, "no kubeconfig at %s; name one with --kubeconfig or KUBECONFIG",
                     str_or(unless_empty(getenv("KUBECONFIG")), "~/.kube/config"));
}

bool kubeconfig_load(struct kubeconfig *config, const struct kubeconfig_options *options, struct error *err) {
    *config = (struct kubeconfig){0};
    struct loader loader = {.config = config, .err = err};
    bool ok = load(&loader, options);
    if (config->arena.failed || loader.scratch.failed)
        ok = error_no_memory(err);
    arena_free(&loader.scratch);
    if (!ok)
        kubeconfig_free(config);
    return ok;
}

void kubeconfig_free(struct kubeconfig *config) {
    arena_free(&config->arena);
    *config = (struct kubeconfig){0};
}
