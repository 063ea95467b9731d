/* certificates.h: keeps the webhook's certificate in the Secret bursar-tls, and its CA in the webhook configurations.
 * Every replica runs this, with no leader; docs/certificates.md has the protocol. No I/O of its own, and no clock.
 * Invariants: (C1) a replica gives up a valid certificate only for one whose CA the configurations show;
 *             (C2) every write names the resourceVersion that it was decided on;
 *             (C3) nothing is written while the Secret is sound, no rotation is due and the configurations agree.
 * Ownership:  the options' strings are copied. Errors are logged and tried again. */
#pragma once

#include "base/api.h"

#define CERTIFICATE_DEFAULT_MS ((int64_t)365 * 24 * HOUR_MS)
#define CERTIFICATE_SHORTEST_MS ((int64_t)10 * SECOND_MS)

struct certificates_options {
    const char *namespace;
    const char *service;       /* The certificate is for SERVICE.NAMESPACE.svc. */
    const char *configuration; /* The name of the validating and the mutating one. Either may be absent. */
    bool external;             /* Someone else writes the Secret and the caBundles: only read the Secret. */
    int64_t lifetime_ms;       /* 0 means the default, and less than the shortest means that. */
    uint64_t seed;
    void *context;
    /* The PEM pair to serve from now on, borrowed for the call. Runs inside certificates_step. After false it is
     * offered again later. */
    bool (*serve)(void *context, const char *certificate, const char *key, struct error *err);
};

struct certificates;
struct certificates *certificates_new(struct api *api,
                                      const struct certificates_options *options); /* NULL: no memory. */
void certificates_free(struct certificates *certificates);                         /* Accepts NULL. */

/* Call after every turn of the loop. Starts what is due, and returns when (instant.ms) to be called at the latest. */
int64_t certificates_step(struct certificates *certificates, struct instant now);

/* Why the replica is not ready, as of the last step. NULL if it serves a certificate that has not expired and, unless
 * `external`, the configurations that exist trust it. */
const char *certificates_trouble(const struct certificates *certificates);

int64_t certificates_expiry(const struct certificates *certificates); /* Of the served one, in Unix ms; 0 for none. */
