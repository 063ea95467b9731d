/* The least that a webhook can do, on the same server as bursar: it copies the request's uid into a fixed answer.
 *
 *     floor HOST:PORT CERTIFICATE KEY
 *
 * /admit says yes and /refuse says no. Several processes may share the address. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "webhook/server.h"

enum { MAX_PEM_BYTES = 64 * 1024, MAX_UID = 64 };

static void handle(void *context, struct server_call *call) {
    (void)context;
    static const char key[] = "\"uid\":\"";
    const char *uid = strstr(call->body, key); /* The API server writes the request's own uid first. */
    if (!uid) {
        server_answer(call, 400, "text/plain", "no uid\n", strlen("no uid\n"));
        return;
    }
    uid += strlen(key);
    const char *verdict =
        str_eq(call->path, "/admit") ? "true" : "false,\"status\":{\"code\":403,\"message\":\"the floor says no\"}";
    char answer[256 + MAX_UID];
    int length = snprintf(answer, sizeof answer,
                          "{\"apiVersion\":\"admission.k8s.io/v1\",\"kind\":\"AdmissionReview\","
                          "\"response\":{\"uid\":\"%.*s\",\"allowed\":%s}}",
                          (int)min64((int64_t)strcspn(uid, "\""), MAX_UID), uid, verdict);
    server_answer(call, 200, "application/json", answer, (size_t)length);
}

static bool start(const char *address, const char *certificate_path, const char *key_path, struct error *err) {
    if (!str_starts(address, "127."))
        return error_set(err, "%s is not a loopback address", address);
    struct buf certificate = {0}, key = {0};
    struct server_options options = {.address = address, .reuse_port = true, .tls = true, .handle = handle};
    struct server *server = server_new(uv_default_loop(), &options, err);
    bool ok = server && file_read(certificate_path, MAX_PEM_BYTES, &certificate, err) &&
              file_read(key_path, MAX_PEM_BYTES, &key, err) &&
              server_set_certificate(server, buf_text(&certificate), buf_text(&key), err);
    if (ok)
        server_listen(server);
    buf_free(&certificate);
    buf_free(&key);
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("Usage: floor HOST:PORT CERTIFICATE KEY\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct error err;
    if (!start(argv[1], argv[2], argv[3], &err)) {
        fprintf(stderr, "floor: %s\n", err.text);
        return 1;
    }
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
