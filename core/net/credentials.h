/* credentials.h: keeps the token, client certificate and certificate authority of a kubeconfig fresh.
 * Ownership: the config is borrowed. The strings last until the next refresh. */
#pragma once

#include "base/buf.h"
#include "base/clock.h"
#include "net/kubeconfig.h"

/* Start as {.config = config}. */
struct credentials {
    const struct kubeconfig *config;
    const char *token, *certificate, *key, *ca; /* NULL for none. */
    uint64_t generation;                        /* Moves when they are replaced; 0 until they are first read. */

    struct arena arena;
    int64_t due_ms;
    int64_t expires_unix_ms; /* A plugin's. The monotonic clock stands still while a laptop sleeps. */
    struct error failure;    /* Of the last attempt, if it left nothing to use. */

    struct buf newer_ca, newer_certificate, newer_key; /* Empty until their files differ from the config. */
    int64_t files_due_ms;
};

/* Call before each request. Reads the files again once a minute, and keeps what it has if one is unusable. Runs a
 * plugin again when its answer expires. False means that there is nothing to send. */
bool credentials_refresh(struct credentials *credentials, struct instant now, struct error *err);

/* The server answered 401 to a request that carried this generation. */
void credentials_rejected(struct credentials *credentials, uint64_t generation);
void credentials_free(struct credentials *credentials);
