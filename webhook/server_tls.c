#include "webhook/server_tls.h"

#include <gnutls/x509.h>
#include <stdlib.h>

#include "base/table.h"

struct server_tls_pair {
    gnutls_certificate_credentials_t credentials;
    size_t sessions;
    struct server_tls_pair *next;
};

struct server_tls {
    char *client_ca;
    struct server_tls_pair *current, *replaced;
};

static gnutls_datum_t datum(const char *text) {
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static void pair_free(struct server_tls_pair *pair) {
    if (pair && pair->credentials)
        gnutls_certificate_free_credentials(pair->credentials);
    free(pair);
}

/* A pair that has no certificate yet, and trusts the clients' CA. */
static struct server_tls_pair *pair_new(const char *client_ca, struct error *err) {
    struct server_tls_pair *pair = calloc(1, sizeof *pair);
    if (!pair || gnutls_certificate_allocate_credentials(&pair->credentials) < 0) {
        free(pair);
        error_no_memory(err);
        return NULL;
    }
    if (!client_ca)
        return pair;
    gnutls_datum_t pem = datum(client_ca);
    int count = gnutls_certificate_set_x509_trust_mem(pair->credentials, &pem, GNUTLS_X509_FMT_PEM);
    if (count > 0)
        return pair;
    error_set(err, "client CA: %s", count < 0 ? gnutls_strerror(count) : "no PEM certificate in it");
    pair_free(pair);
    return NULL;
}

struct server_tls *server_tls_new(const char *client_ca, struct error *err) {
    struct server_tls_pair *probe = pair_new(client_ca, err);
    if (!probe)
        return NULL;
    pair_free(probe);
    struct server_tls *tls = calloc(1, sizeof *tls);
    if (tls && (!client_ca || (tls->client_ca = strdup(client_ca))))
        return tls;
    free(tls);
    error_no_memory(err);
    return NULL;
}

/* Not done on detaching: the session is destroyed only after that. */
static void free_unused_pairs(struct server_tls *tls) {
    for (struct server_tls_pair **link = &tls->replaced, *pair; (pair = *link);) {
        if (pair->sessions) {
            link = &pair->next;
        } else {
            *link = pair->next;
            pair_free(pair);
        }
    }
}

void server_tls_free(struct server_tls *tls) {
    if (!tls)
        return;
    free_unused_pairs(tls);
    pair_free(tls->current);
    free(tls->client_ca);
    free(tls);
}

bool server_tls_set(struct server_tls *tls, const char *certificate, const char *key, struct error *err) {
    struct server_tls_pair *pair = pair_new(tls->client_ca, err);
    if (!pair)
        return false;
    gnutls_datum_t certificate_pem = datum(certificate), key_pem = datum(key);
    int code = gnutls_certificate_set_x509_key_mem(pair->credentials, &certificate_pem, &key_pem, GNUTLS_X509_FMT_PEM);
    if (code < 0) {
        pair_free(pair);
        return error_set(err, "certificate and key: %s", gnutls_strerror(code));
    }
    if (tls->current)
        LL_PREPEND(tls->replaced, tls->current);
    tls->current = pair;
    free_unused_pairs(tls);
    return true;
}

bool server_tls_has_pair(const struct server_tls *tls) {
    return tls->current != NULL;
}

struct server_tls_pair *server_tls_attach(struct server_tls *tls, gnutls_session_t session) {
    static gnutls_typed_vdata_st for_clients = {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT,
                                                0};
    if (tls->client_ca) {
        /* libmicrohttpd's own option only asks for a certificate, and checks none. */
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
        gnutls_session_set_verify_cert2(session, &for_clients, 1, 0);
    }
    if (gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->current->credentials) < 0)
        return NULL;
    tls->current->sessions++;
    return tls->current;
}

void server_tls_detach(struct server_tls_pair *pair) {
    if (pair)
        pair->sessions--;
}

bool server_tls_established(gnutls_session_t session) {
    char *description = gnutls_session_get_desc(session); /* There is none until the handshake is over. */
    bool established = description != NULL;
    gnutls_free(description);
    return established;
}
