#include "net/credentials.h"

#include "base/file.h"
#include "base/log.h"
#include "net/exec_plugin.h"

enum { MAX_TOKEN = 1 << 20, REREAD_MS = MINUTE_MS, RETRY_MS = 5 * SECOND_MS };

/* A line break in a token would start a header of its own. */
static bool check_token(const char *token, struct error *err) {
    for (; token && *token; token++)
        if ((unsigned char)*token < ' ' || *token == 0x7f)
            return error_set(err, "the token has a control character");
    return true;
}

static bool read_token(const char *path, struct arena *arena, const char **token, struct error *err) {
    struct buf file = {0};
    bool ok = file_read(path, MAX_TOKEN, &file, err);
    const char *text = buf_text(&file);
    text += str_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    text += strspn(text, " \t\r\n");
    size_t length = strlen(text);
    while (length && strchr(" \t\r\n", text[length - 1]))
        length--;
    *token = arena_strndup(arena, text, length);
    buf_free(&file);
    if (ok && length == 0)
        return error_set(err, "%s is empty", path);
    return ok && (*token || error_no_memory(err));
}

static bool fetch(const struct kubeconfig *config, struct arena *arena, struct exec_credential *out,
                  struct error *err) {
    *out = (struct exec_credential){config->token, config->certificate, config->key, NEVER};
    if (config->exec && !exec_plugin_run(config, arena, out, err))
        return false;
    if (config->token_file && !read_token(config->token_file, arena, &out->token, err)) {
        out->token = config->token;
        if (!config->token)
            return error_wrap(err, "token file");
    }
    return check_token(out->token, err);
}

static void renew(struct credentials *credentials, struct instant now) {
    const struct kubeconfig *config = credentials->config;
    struct arena arena = {0};
    struct exec_credential fresh;
    struct error err;
    credentials->failure.text[0] = '\0';
    credentials->expires_unix_ms = NEVER;
    if (!fetch(config, &arena, &fresh, &err)) {
        arena_free(&arena);
        credentials->due_ms = now.ms + RETRY_MS;
        if (config->token_file && credentials->token)
            log_warn("keeping the old token", "error", err.text);
        else
            credentials->failure = err;
        return;
    }
    arena_free(&credentials->arena);
    credentials->arena = arena;
    credentials->token = fresh.token;
    credentials->certificate = fresh.certificate;
    credentials->key = fresh.key;
    credentials->generation++;
    credentials->expires_unix_ms = fresh.expires_unix_ms;
    credentials->due_ms = config->token_file ? now.ms + REREAD_MS : NEVER;
}

bool credentials_refresh(struct credentials *credentials, struct instant now, struct error *err) {
    if (now.ms >= credentials->due_ms || now.unix_ms >= credentials->expires_unix_ms)
        renew(credentials, now);
    return !credentials->failure.text[0] || error_set(err, "%s", credentials->failure.text);
}

void credentials_rejected(struct credentials *credentials, uint64_t generation) {
    if (generation == credentials->generation && !credentials->failure.text[0])
        credentials->due_ms = 0;
}

void credentials_free(struct credentials *credentials) {
    arena_free(&credentials->arena);
    *credentials = (struct credentials){0};
}
