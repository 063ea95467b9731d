#include "net/exec_plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "net/base64.h"

enum { MAX_OUTPUT = 1 << 20, PATIENCE_MS = MINUTE_MS };

static void put_cluster(struct buf *out, const struct kubeconfig *config) {
    buf_puts(out, ",\"cluster\":{");
    json_put_member(out, "server", config->server);
    json_put_member(out, "tls-server-name", config->tls_server_name);
    json_put_member(out, "proxy-url", config->proxy_url);
    base64_put_member(out, "certificate-authority-data", config->ca);
    if (config->insecure)
        buf_puts(out, ",\"insecure-skip-tls-verify\":true");
    if (config->exec->cluster_config)
        buf_printf(out, ",\"config\":%s", config->exec->cluster_config);
    buf_putc(out, '}');
}

static const char *exec_info(const struct kubeconfig *config, bool interactive, struct arena *arena) {
    struct buf out = {0};
    buf_puts(&out, "KUBERNETES_EXEC_INFO={\"kind\":\"ExecCredential\"");
    json_put_member(&out, "apiVersion", config->exec->api_version);
    buf_printf(&out, ",\"spec\":{\"interactive\":%s", interactive ? "true" : "false");
    if (config->exec->wants_cluster)
        put_cluster(&out, config);
    buf_puts(&out, "}}");
    const char *info = out.failed ? NULL : arena_strdup(arena, out.data);
    buf_free(&out);
    return info;
}

static void add_unless_set(struct strings *environment, const char *variable) {
    size_t name = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], variable, name) == 0)
            return;
    environment->items[environment->count++] = variable;
}

static const char **environment_for(const struct kubeconfig *config, bool interactive, struct arena *arena) {
    struct strings given = config->exec->environment;
    size_t inherited = 0;
    while (environ[inherited])
        inherited++;
    const char *info = exec_info(config, interactive, arena);
    struct strings all = {ARENA_NEW(arena, const char *, inherited + given.count + 2), 0};
    if (!info || arena->failed)
        return NULL;
    add_unless_set(&all, info);
    for (size_t i = given.count; i > 0; i--)
        add_unless_set(&all, given.items[i - 1]);
    for (size_t i = 0; i < inherited; i++)
        add_unless_set(&all, environ[i]);
    return all.items;
}

/* Returns 0 or an errno. bursar ignores SIGPIPE, which a child would inherit: a pipeline in a plugin's script might
 * then never end. */
static int spawn(const struct exec_plugin *exec, const char **environment, bool interactive, int output, pid_t *pid) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    int cause = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!cause && !interactive)
        cause = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!cause)
        cause = posix_spawnp(pid, exec->arguments.items[0], &actions, &attributes, (char *const *)exec->arguments.items,
                             (char *const *)environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

static bool read_output(int input, bool interactive, struct buf *out, struct error *err) {
    int64_t deadline_ms = clock_now().ms + PATIENCE_MS;
    while (out->length <= MAX_OUTPUT && !out->failed) {
        int wait_ms = interactive ? -1 : (int)max64(0, deadline_ms - clock_now().ms);
        int ready = poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, wait_ms);
        if (ready == 0)
            return error_set(err, "no answer within %d s", PATIENCE_MS / SECOND_MS);
        char block[4096];
        ssize_t length = ready > 0 ? read(input, block, sizeof block) : -1;
        if (length == 0)
            return true;
        if (length > 0)
            buf_add(out, block, (size_t)length);
        else if (errno != EINTR)
            return error_set(err, "%s", strerror(errno));
    }
    return out->failed ? error_no_memory(err) : error_set(err, "it printed more than %d MiB", MAX_OUTPUT >> 20);
}

static bool run(const struct kubeconfig *config, struct arena *arena, struct buf *out, struct error *err) {
    const struct exec_plugin *exec = config->exec;
    bool interactive = exec->interactive != EXEC_NEVER && isatty(STDIN_FILENO);
    if (exec->interactive == EXEC_ALWAYS && !interactive)
        return error_set(err, "its interactiveMode is Always, and standard input is not a terminal");
    const char **environment = environment_for(config, interactive, arena);
    if (!environment)
        return error_no_memory(err);
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(err, "%s", strerror(errno));
    pid_t pid = 0;
    int cause = spawn(exec, environment, interactive, ends[1], &pid);
    close(ends[1]);
    bool ok = !cause && read_output(ends[0], interactive, out, err);
    close(ends[0]);
    if (cause == ENOENT && exec->install_hint)
        return error_set(err, "%s. %s", strerror(cause), exec->install_hint);
    if (cause)
        return error_set(err, "%s", strerror(cause));
    if (!ok)
        kill(pid, SIGKILL);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (ok && WIFSIGNALED(status))
        return error_set(err, "it was ended by signal %d", WTERMSIG(status));
    return ok && (status == 0 || error_set(err, "it exited with status %d", WEXITSTATUS(status)));
}

static const char *status_text(const cJSON *reply, const char *key) {
    const char *text = json_text(json_get(reply, "status"), key);
    return text && *text ? text : NULL;
}

static bool decode(const struct exec_plugin *exec, const cJSON *reply, struct exec_credential *out, struct error *err) {
    if (!str_eq(json_text(reply, "kind"), "ExecCredential") ||
        !str_eq(json_text(reply, "apiVersion"), exec->api_version))
        return error_set(err, "want an ExecCredential of %s", exec->api_version);
    *out = (struct exec_credential){status_text(reply, "token"), status_text(reply, "clientCertificateData"),
                                    status_text(reply, "clientKeyData"), NEVER};
    if (!out->certificate != !out->key || (!out->token && !out->certificate))
        return error_set(err, "want a token, or a certificate with its key");
    const char *expiry = status_text(reply, "expirationTimestamp");
    return !expiry || timestamp_parse(expiry, &out->expires_unix_ms) ||
           error_set(err, "expirationTimestamp: want an RFC 3339 time, got \"%.64s\"", expiry);
}

bool exec_plugin_run(const struct kubeconfig *config, struct arena *arena, struct exec_credential *out,
                     struct error *err) {
    *out = (struct exec_credential){0};
    struct buf output = {0};
    const cJSON *reply = run(config, arena, &output, err) ? json_parse(arena, output.data, output.length, err) : NULL;
    buf_free(&output);
    return (reply && decode(config->exec, reply, out, err)) ||
           error_wrap(err, "credential plugin %s", config->exec->arguments.items[0]);
}
