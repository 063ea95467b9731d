/* client.h: the engine's own requests to the API server, one object or one short list each, and its Events. */
#pragma once

#include "base/api.h"
#include "cluster/cluster.h"

/* Something that the owner of an object should hear of. Borrowed for the call. */
struct notice {
    enum kind kind;
    const char *namespace, *name, *uid, *reason, *text;
    const char *api_version, *kind_name; /* In place of the kind. */
    bool of_queue;
};

/* What carries them. */
struct client {
    struct api *api;
    void *context;
    void (*tell)(void *context, const struct notice *notice, struct instant now); /* Optional. */
};
void client_connect(struct cluster *cluster, const struct client *client);
bool client_is_connected(const struct cluster *cluster); /* False before that, and after client_abandon. */
size_t client_in_flight(const struct cluster *cluster);

void client_tell(struct cluster *cluster, enum kind kind, const char *namespace, const char *name, const char *uid,
                 const char *reason, const char *text);

void client_announce(struct cluster *cluster, const struct notice *notice);
void client_announce_with_owner(struct cluster *cluster, struct notice notice,
                                const char *owner); /* As in struct stored. */

/* How long a write of ours is waited for in the cache before it is decided on again. */
enum { RETRY_WRITE_MS = 2 * SECOND_MS };

/* A write that the leader should make. It needs no answer: until its effect shows in the cache, it is
 * wanted again each second. */
struct write {
    const char *method;
    struct buf path, body;
};

/* The write of a ConfigMap in the operator's namespace: an update of the version `rv`, or with NULL a create. */
void client_write_map(const struct cluster *cluster, const char *name, const rv_t *rv, struct labels files,
                      struct write *write);

struct call_result {
    int status;          /* 0 if there was no answer. */
    const cJSON *object; /* On success. */
    const char *error;   /* Otherwise. */
};

struct call_request {
    const char *method;
    enum kind kind;
    const char *resource;    /* In place of the kind. */
    const char *api_version; /* Of `resource`; NULL for the core group. */
    const char *namespace, *name;
    const char *subresource;
    const char *labels; /* A selector, for a list of at most 100. */
    const char *content_type;
    struct buf *body; /* Freed by client_send. */
    int64_t timeout_ms;
    bool in_bulk; /* Its sender limits how many there are, so client_in_flight leaves it out. Its answer is not read. */

    /* Optional. Gets the request back, with copies of its namespace, name and `about`. */
    void (*done)(void *caller, const struct call_request *request, const struct call_result *result);
    void *caller, *context;
    const char *about;
};

#define MERGE_PATCH "application/merge-patch+json"
#define JSON_PATCH "application/json-patch+json"

/* False if it could not be sent; `done` is then not called. Failures of calls that have no `done` are logged. */
bool client_send(struct cluster *cluster, const struct call_request *request);
void client_abandon(struct cluster *cluster); /* Fails each that is under way, and all later ones. */

/* The body of a DELETE. */
struct delete_options {
    const char *uid;
    rv_t rv;         /* 0 for any version. */
    int64_t grace_s; /* 0 for the object's own. */
    bool dry_run;
};
void client_put_delete_options(struct buf *body, struct delete_options options);

/* These are conditional on the version `rv`, and forget the answer: the watch brings it. */
void client_set_finalizer(struct cluster *cluster, enum kind kind, const char *namespace, const char *name, rv_t rv,
                          struct strings finalizers, bool wanted);
void client_delete(struct cluster *cluster, enum kind kind, const char *namespace, const char *name, const char *uid,
                   rv_t rv);
void client_fence(struct cluster *cluster, enum kind kind, const char *namespace, const char *name, rv_t rv);
