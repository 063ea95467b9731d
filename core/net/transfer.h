/* transfer.h: one request and what has come of it so far. libcurl's callbacks only fill this in; the client tells the
 * request's owner afterwards, when it is safe for the owner to send and cancel. */
#pragma once

#include "base/buf.h"
#include "net/endpoint.h"

struct transfer {
    struct arena arena;
    struct api_request request; /* A copy. */
    CURL *handle;               /* Borrowed, while it runs. */
    int status;                 /* 0 until the headers are in, and again after a failure. */
    int64_t retry_after_ms;
    struct buf body; /* If it streams: what the owner has not been given yet. */
    struct buf warnings;
    bool streams;
    const char *error;
    char detail[CURL_ERROR_SIZE];
};

/* Both are false when out of memory. */
bool transfer_init(struct transfer *transfer, const struct api_request *request);
bool transfer_attach(struct transfer *transfer, CURL *handle, const struct endpoint *endpoint,
                     const struct credentials *credentials);

void transfer_finish(struct transfer *transfer, CURLcode result, const struct endpoint *endpoint);
void transfer_fail(struct transfer *transfer, const char *error);
CURL *transfer_detach(struct transfer *transfer); /* The handle, with no options. */
struct api_response transfer_response(const struct transfer *transfer);
void transfer_free(struct transfer *transfer);
