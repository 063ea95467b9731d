/* server_tls.h: the server's certificates, for GnuTLS. A session borrows the pair that it began with, so a replaced
 * pair lives on until its last connection has closed. */
#pragma once

#include <gnutls/gnutls.h>

#include "base/error.h"

struct server_tls;
struct server_tls_pair;

struct server_tls *server_tls_new(const char *client_ca, struct error *err); /* PEM text, or NULL to ask for none. */
void server_tls_free(struct server_tls *tls);                                /* Accepts NULL. After every session. */

bool server_tls_set(struct server_tls *tls, const char *certificate, const char *key, struct error *err);
bool server_tls_has_pair(const struct server_tls *tls);

/* Before the handshake: gives the session the current pair and the rule for clients. NULL if that failed. */
struct server_tls_pair *server_tls_attach(struct server_tls *tls, gnutls_session_t session);
void server_tls_detach(struct server_tls_pair *pair); /* Accepts NULL. */

bool server_tls_established(gnutls_session_t session);
