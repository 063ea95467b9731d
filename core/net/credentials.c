#include "net/credentials.h"

#include "base/file.h"
#include "base/log.h"
#include "net/exec_plugin.h"
#include "net/x509.h"

enum { MAX_TOKEN = 1 << 20, MAX_PEM = 16 << 20, REREAD_MS = MINUTE_MS, RETRY_MS = 5 * SECOND_MS };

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

static void swap(struct buf *a, struct buf *b) {
    struct buf kept = *a;
    *a = *b;
    *b = kept;
}

static void choose_pems(struct credentials *credentials) {
    credentials->ca = str_or(credentials->newer_ca.data, credentials->config->ca);
    credentials->certificate = str_or(credentials->newer_certificate.data, credentials->certificate);
    credentials->key = str_or(credentials->newer_key.data, credentials->key);
}

static bool reread_ca(struct credentials *credentials, struct error *err) {
    const char *path = credentials->config->ca_file;
    struct buf text = {0}, first = {0};
    bool ok = file_read(path, MAX_PEM, &text, err);
    if (ok && !str_eq(buf_text(&text), credentials->ca)) {
        x509_merge(&first, buf_text(&text), 0, 1);
        ok = first.length || error_set(err, "%s has no certificate", path);
        if (ok)
            swap(&credentials->newer_ca, &text);
        credentials->generation += ok;
    }
    buf_free(&text);
    buf_free(&first);
    return ok;
}

/* The two files are not replaced at one moment, so a pair is taken only if it fits together. */
static bool reread_pair(struct credentials *credentials, struct error *err) {
    const struct kubeconfig *config = credentials->config;
    struct buf certificate = {0}, key = {0};
    struct arena arena = {0};
    bool ok = file_read(config->certificate_file, MAX_PEM, &certificate, err) &&
              file_read(config->key_file, MAX_PEM, &key, err);
    if (ok && !str_eq(buf_text(&certificate), credentials->certificate)) {
        ok = x509_inspect(&arena, buf_text(&certificate), buf_text(&key), "", &(struct x509_facts){0}, err);
        if (ok) {
            swap(&credentials->newer_certificate, &certificate);
            swap(&credentials->newer_key, &key);
        }
        credentials->generation += ok;
    }
    arena_free(&arena);
    buf_free(&certificate);
    buf_free(&key);
    return ok;
}

static void reread_pems(struct credentials *credentials, struct instant now) {
    const struct kubeconfig *config = credentials->config;
    struct error err;
    if (config->ca_file && !reread_ca(credentials, &err))
        log_warn("keeping the old certificate authority", "error", err.text);
    if (config->certificate_file && config->key_file && !reread_pair(credentials, &err))
        log_warn("keeping the old client certificate", "error", err.text);
    choose_pems(credentials);
    credentials->files_due_ms = now.ms + REREAD_MS;
}

bool credentials_refresh(struct credentials *credentials, struct instant now, struct error *err) {
    if (now.ms >= credentials->due_ms || now.unix_ms >= credentials->expires_unix_ms)
        renew(credentials, now);
    choose_pems(credentials);
    if (now.ms >= credentials->files_due_ms)
        reread_pems(credentials, now);
    return !credentials->failure.text[0] || error_set(err, "%s", credentials->failure.text);
}

void credentials_rejected(struct credentials *credentials, uint64_t generation) {
    if (generation == credentials->generation && !credentials->failure.text[0])
        credentials->due_ms = credentials->files_due_ms = 0;
}

void credentials_free(struct credentials *credentials) {
    arena_free(&credentials->arena);
    buf_free(&credentials->newer_ca);
    buf_free(&credentials->newer_certificate);
    buf_free(&credentials->newer_key);
    *credentials = (struct credentials){0};
}
