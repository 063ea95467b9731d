#include "base/api.h"

#include "base/json.h"

bool api_failure(const struct api_response *response, struct error *err) {
    if (response->status == 0)
        return error_set(err, "%s", str_or(response->error, "no answer"));
    struct arena arena = {0};
    const char *message = json_text(json_parse(&arena, response->body, response->length, NULL), "message");
    message = str_or(message, response->body);
    error_set(err, "%d: %.*s", response->status, (int)min64((int64_t)strcspn(message, "\r\n"), 400), message);
    arena_free(&arena);
    return false;
}

struct error api_error(const struct api_response *response) {
    struct error err;
    api_failure(response, &err);
    return err;
}

struct api_call *api_send(struct api *api, struct api_request request, struct buf *path, struct buf *body) {
    struct buf none = {0};
    path = path ? path : &none;
    body = body ? body : &none;
    request.path = str_or(path->data, request.path);
    request.body = body->data;
    request.length = body->length;
    struct api_call *call = path->failed || body->failed ? NULL : api->send(api, &request);
    buf_free(path);
    buf_free(body);
    return call;
}

int64_t api_backoff_ms(int failures, int64_t retry_after_ms, uint64_t *random) {
    if (retry_after_ms > 0)
        return retry_after_ms;
    int64_t longest = min64((int64_t)200 << max64(0, min64(failures - 1, 8)), (int64_t)5 * SECOND_MS);
    return random_between(random, longest / 2, longest);
}

void api_put_parameter(struct buf *query, const char *name, const char *value) {
    if (!value)
        return;
    buf_printf(query, "%s%s=", query->length ? "&" : "", name);
    for (; *value; value++) {
        unsigned char c = (unsigned char)*value;
        if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || strchr("-._~", c))
            buf_putc(query, *value);
        else
            buf_printf(query, "%%%02X", c);
    }
}
