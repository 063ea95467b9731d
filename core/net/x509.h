/* x509.h: making and reading certificates with OpenSSL. Everything is PEM text, and time is an argument.
 * Ownership: results live in the arena. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/clock.h"

/* A certificate is valid from this long before it is made, for the sake of clocks that are behind. */
enum { X509_BACKDATE_MS = HOUR_MS };

struct x509_issued {
    const char *ca, *certificate, *key;
};

/* A new CA, and a server's certificate from it for the DNS names. Both are ECDSA P-256 and expire together. The CA's
 * key is thrown away, so nothing else can ever be signed with it. */
bool x509_issue(struct arena *arena, struct strings names, int64_t unix_ms, int64_t lifetime_ms,
                struct x509_issued *issued, struct error *err);

struct x509_facts {
    int64_t not_before_ms, not_after_ms;
    const char *first_name; /* Its first DNS name, or NULL. */
    bool has_name;          /* Whether it is good for the name asked about. */
};

/* Reads the first certificate of a chain. Fails unless `key` is its private key. */
bool x509_inspect(struct arena *arena, const char *certificate, const char *key, const char *name,
                  struct x509_facts *facts, struct error *err);

/* The CA in `bundle` that vouches for `certificate` as a server's, whatever the time. NULL if there is none, which
 * running out of memory looks like too. `expires_ms`, if not NULL, is lowered to the CA's expiry. */
const char *x509_find_issuer(struct arena *arena, const char *certificate, const char *bundle, int64_t *expires_ms);

/* Appends the certificates of `bundle` that have not expired and are not in `out` yet, until `out` has `most`. */
void x509_merge(struct buf *out, const char *bundle, int64_t unix_ms, size_t most);
