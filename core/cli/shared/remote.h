/* remote.h: blocking requests to the API server, one at a time, for commands.
 * Errors: a failure has the server's words, as in "403: pods is forbidden: ...", and remote_status tells which it was.
 */
#pragma once

#include "base/api.h"
#include "cli/shared/manifest.h"
#include "codec/kinds.h"
#include "net/kubeconfig.h"

/* A collection of the API server. */
struct resource {
    const char *kind, *plural;               /* "Deployment", "deployments" */
    const char *versions[KIND_MAX_VERSIONS]; /* apiVersions, tried in order until one is served. */
};
struct resource resource_of(enum kind kind);

struct remote;

/* Finds the cluster as kubectl does. It does not connect yet. */
struct remote *remote_open(struct kubeconfig_options options, struct error *err);
void remote_close(struct remote *remote); /* Accepts NULL. */
const struct kubeconfig *remote_config(const struct remote *remote);

/* The HTTP status of the last request, or 0 if it had no answer. */
int remote_status(const struct remote *remote);
const char *remote_warnings(const struct remote *remote); /* Of the last answer, each ended by a line feed. */

/* Whether the last answer was a 403. If so it clears *err, for a caller that can go on without. */
static inline bool remote_forbade(const struct remote *remote, struct error *err) {
    if (remote_status(remote) == 403)
        *err->text = '\0';
    return remote_status(remote) == 403;
}

/* The path of a collection or an object in the resource's first version, and then `query`. It lasts until the next
 * path is made, as for a get or a list. NULL when out of memory, which fails the request. */
const char *remote_path(struct remote *remote, struct resource resource, const char *namespace, const char *name,
                        const char *query);

/* True for a 2xx. Of `request`, the callbacks and the context are ignored, and a `length` of 0 is that of the text.
 * The body of any answer, a refusal too, is appended to `answer`, which may be NULL. */
bool remote_send(struct remote *remote, struct api_request request, struct buf *answer, struct error *err);

/* The same, with the answer parsed into the arena. NULL on failure. */
const cJSON *remote_json(struct remote *remote, struct api_request request, struct arena *arena, struct error *err);

/* One object. That it, or its whole kind, does not exist is no failure: *object is then NULL. */
bool remote_get(struct remote *remote, const struct resource *resource, const char *namespace, const char *name,
                struct arena *arena, const cJSON **object, struct error *err);

/* Creates an object, as `put` writes it, in a dry run. *answer is in the arena: the object as it would be stored, or
 * after false the server's Status, or NULL if it gave none. */
bool remote_try_create(struct remote *remote, const cJSON *object, void (*put)(struct buf *out, const cJSON *object),
                       struct arena *arena, const cJSON **answer, struct error *err);
/* The part of a refusal that one of bursar's webhooks wrote. NULL for anyone else's, and for NULL. */
const char *remote_our_words(const char *refusal);

struct listing {
    const char *namespace;       /* NULL for all. */
    const char *labels, *fields; /* Selectors, not escaped. May be NULL. */
    manifest_fn *each;           /* It must make no request itself. */
    void *context;
};

/* Page by page and streamed, with progress on standard error if that is a terminal and the list is slow. A kind that is
 * not served is empty, and leaves remote_status at 404; but a server with no core kinds is an error. */
bool remote_list(struct remote *remote, const struct resource *resource, struct listing listing, struct error *err);
