#include "net/transfer.h"

#include <strings.h>

#include "net/client.h"

enum { LONGEST_RETRY_S = 60, MOST_WARNING_BYTES = 64 * 1024 };

bool transfer_init(struct transfer *transfer, const struct api_request *request) {
    *transfer = (struct transfer){.request = *request};
    struct arena *arena = &transfer->arena;
    struct api_request *copy = &transfer->request;
    arena_reserve(arena, request->length + 2048); /* The headers follow, with a token of about 1 KiB. */
    copy->method = arena_strdup(arena, request->method);
    copy->path = arena_strdup(arena, request->path);
    copy->content_type = arena_strdup(arena, request->content_type);
    copy->accept = arena_strdup(arena, request->accept);
    copy->body = request->body ? arena_strndup(arena, request->body, request->length) : NULL;
    return !arena->failed;
}

/* Warning: 299 - "a quoted text" */
static void keep_warning(struct buf *warnings, const char *line, size_t length) {
    const char *end = line + length, *at = memchr(line, '"', length);
    if (!at || warnings->length > MOST_WARNING_BYTES)
        return;
    for (at++; at < end && *at != '"'; at++) {
        at += *at == '\\' && at + 1 < end;
        buf_putc(warnings, *at);
    }
    buf_putc(warnings, '\n');
}

static size_t on_header(const char *line, size_t size, size_t count, void *context) {
    struct transfer *transfer = context;
    long status = 0;
    if (count > strlen("warning:") && strncasecmp(line, "warning:", strlen("warning:")) == 0)
        keep_warning(&transfer->warnings, line, count);
    if (count && (*line == '\r' || *line == '\n'))
        curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 200) {
        curl_off_t wait_s = 0;
        curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &wait_s);
        transfer->retry_after_ms = max64(0, min64(wait_s, LONGEST_RETRY_S)) * SECOND_MS;
        transfer->status = (int)status;
        transfer->streams = status == 200 && transfer->request.data;
    }
    return size * count;
}

static size_t on_body(const char *bytes, size_t size, size_t count, void *context) {
    struct transfer *transfer = context;
    if (transfer->body.length + size * count > CLIENT_MAX_BODY) {
        transfer->error = arena_printf(&transfer->arena, "the answer is larger than %d MiB", CLIENT_MAX_BODY >> 20);
        return 0;
    }
    buf_add(&transfer->body, bytes, size * count);
    return transfer->body.failed ? 0 : size * count;
}

bool transfer_attach(struct transfer *transfer, CURL *handle, const struct endpoint *endpoint,
                     const struct credentials *credentials) {
    transfer->handle = handle;
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    return endpoint_prepare(endpoint, handle, &transfer->request, credentials, &transfer->arena);
}

/* Before 8.17, libcurl counts the closed connections that a handle has met until it is reset, and fails the request
 * that meets the sixth. */
CURL *transfer_detach(struct transfer *transfer) {
    CURL *handle = transfer->handle;
    curl_easy_reset(handle);
    transfer->handle = NULL;
    return handle;
}

void transfer_fail(struct transfer *transfer, const char *error) {
    transfer->status = 0;
    transfer->error = str_or(arena_strdup(&transfer->arena, error), "out of memory");
}

/* libcurl's words for a failure to connect include how long it took, which would make each retry look like news. */
static const char *describe(const struct transfer *transfer, CURLcode result) {
    long cause = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_OS_ERRNO, &cause);
    if (result == CURLE_WRITE_ERROR)
        return str_or(transfer->error, "out of memory");
    if (result == CURLE_OPERATION_TIMEDOUT)
        return "the connection timed out";
    if (result == CURLE_COULDNT_CONNECT)
        return cause ? strerror((int)cause) : "cannot connect";
    return transfer->detail[0] ? transfer->detail : curl_easy_strerror(result);
}

void transfer_finish(struct transfer *transfer, CURLcode result, const struct endpoint *endpoint) {
    if (result == CURLE_OK && transfer->status)
        return;
    struct error err;
    error_set(&err, "%s%s: %s", endpoint->authority, *endpoint->proxy ? " through a proxy" : "",
              result == CURLE_OK ? "the answer was cut short" : describe(transfer, result));
    transfer_fail(transfer, err.text);
}

struct api_response transfer_response(const struct transfer *transfer) {
    if (transfer->status == 0)
        return (struct api_response){.error = transfer->error, .body = ""};
    return (struct api_response){.status = transfer->status,
                                 .body = buf_text(&transfer->body),
                                 .length = transfer->body.length,
                                 .retry_after_ms = transfer->retry_after_ms,
                                 .warnings = transfer->warnings.data};
}

void transfer_free(struct transfer *transfer) {
    buf_free(&transfer->body);
    buf_free(&transfer->warnings);
    arena_free(&transfer->arena);
}
