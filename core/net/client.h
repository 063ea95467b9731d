/* client.h: `struct api` over libcurl on a libuv loop.
 * A request on an open connection is on the wire when `send` returns. Callbacks run in the loop's poll phase, so a
 * check handle sees their effects in the same turn. The client keeps the loop alive only while a call is open.
 * libcurl sends a request again, up to five times, if a reused connection closes before any byte of the answer, so a
 * write can meet its own first attempt as a 409.
 * Ownership: the config is borrowed until client_close. */
#pragma once

#include <uv.h>

#include "base/api.h"
#include "net/kubeconfig.h"

enum {
    CLIENT_MAX_BODY = 16 << 20, /* Of an answer that is collected. */
    CLIENT_GENERAL_CONNECTIONS = 4,
};

struct client;
/* Reads the token file or runs the exec plugin, and fails if that does. It does not connect yet. */
struct client *client_new(uv_loop_t *loop, const struct kubeconfig *config, struct error *err);
struct api *client_api(struct client *client);
bool client_is_cut_off(
    const struct client *client); /* A call has failed, and nothing has come from the server since. */

/* Cancels every call, so their owners must be freed first or never cancel. Accepts NULL, and may be called from a
 * callback. The memory is freed once the loop has run again. */
void client_close(struct client *client);
