/* tls_secret.h: the Secret that holds the webhook's certificate, read into a struct and written from one.
 * Ownership: a tls_secret's strings live in its arena; {0} is a Secret that does not exist. */
#pragma once

#include "base/json.h"
#include "base/rv.h"
#include "net/x509.h"

struct tls_pair {
    const char *certificate, *key; /* Empty if missing. */
    const char *flaw;              /* Why it cannot be served, expiry aside; NULL if it can. */
    const char *ca;                /* Its issuer in the Secret's bundle, or NULL. */
    struct x509_facts facts;
};

struct tls_secret {
    struct arena arena;
    rv_t rv;
    const char *type;
    const char *metadata;    /* What others have put there, as metadata_put_foreign leaves it. */
    struct tls_pair current; /* tls.crt and tls.key */
    struct tls_pair next;    /* next.crt and next.key, while their CA is being published. */
    const char *bundle;      /* ca.crt: what every caBundle has to be. */
    const char *request;     /* The value of the annotation bursar.dev/rotate, or NULL. */
    bool serving_request;    /* The rotation under way began after that request. */
};

/* With a `name`, a pair must be good for that DNS name and come from a CA in the bundle. A flaw is no failure:
 * false means no resourceVersion, or no memory. */
bool tls_secret_read(struct tls_secret *secret, const cJSON *object, const char *name, struct error *err);

/* The body of a POST or, with an `rv`, of a PUT. */
void tls_secret_put(struct buf *out, const struct tls_secret *secret, const char *object_name);
