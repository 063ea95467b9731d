#include "net/x509.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <stdio.h>

static const char PEM_BEGIN[] = "-----BEGIN CERTIFICATE-----";

/* libcurl shares OpenSSL's queue of errors, and would take one left there for its own. So every way out clears it. */
static bool fail(struct error *err, const char *what) {
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return error_set(err, "%s: %s", what, str_or(reason, "out of memory"));
}

/* Frees the BIO. */
static const char *take_text(struct arena *arena, BIO *bio, bool written) {
    char *data = NULL;
    long length = written ? BIO_get_mem_data(bio, &data) : 0;
    const char *text = length > 0 ? arena_strndup(arena, data, (size_t)length) : NULL;
    BIO_free(bio);
    return text;
}

static const char *certificate_text(struct arena *arena, const X509 *certificate) {
    BIO *bio = BIO_new(BIO_s_mem());
    return take_text(arena, bio, bio && PEM_write_bio_X509(bio, certificate));
}

static const char *key_text(struct arena *arena, const EVP_PKEY *key) {
    BIO *bio = BIO_new(BIO_s_mem());
    return take_text(arena, bio, bio && PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL));
}

/* Given as the passphrase, or OpenSSL would ask the terminal for one. */
static char no_passphrase[] = "";

static X509 *next_certificate(BIO *bio) {
    return bio ? PEM_read_bio_X509(bio, NULL, NULL, no_passphrase) : NULL;
}

static X509 *read_certificate(const char *text) {
    BIO *bio = BIO_new_mem_buf(text, -1);
    X509 *certificate = next_certificate(bio);
    BIO_free(bio);
    return certificate;
}

static EVP_PKEY *read_key(const char *text) {
    BIO *bio = BIO_new_mem_buf(text, -1);
    EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, NULL, no_passphrase) : NULL;
    BIO_free(bio);
    return key;
}

static int64_t time_ms(const ASN1_TIME *time) {
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? (int64_t)timegm(&parts) * SECOND_MS : 0;
}

struct extension {
    int nid;
    const char *value;
};

struct blueprint {
    const char *role;
    EVP_PKEY *key, *signer;
    X509 *issuer; /* NULL for one that signs itself. */
    int64_t from_ms, until_ms;
    const struct extension *extensions; /* Ends with {0}. */
};

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions) {
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    bool ok = true;
    for (; ok && extensions->nid; extensions++) {
        X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, extensions->nid, extensions->value);
        ok = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return ok;
}

static X509 *build(const struct blueprint *plan) {
    uint64_t serial = 0;
    if (RAND_bytes((unsigned char *)&serial, sizeof serial) != 1)
        return NULL;
    serial |= 1;
    char subject[64]; /* Unique, so that two CAs in one bundle are never taken for each other. */
    snprintf(subject, sizeof subject, "bursar %s %016" PRIx64, plan->role, serial);
    X509 *made = X509_new();
    X509 *issuer = plan->issuer ? plan->issuer : made;
    if (made && X509_set_version(made, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial) &&
        X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC, (unsigned char *)subject, -1, -1,
                                   0) &&
        X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
        ASN1_TIME_set(X509_getm_notBefore(made), plan->from_ms / SECOND_MS) &&
        ASN1_TIME_set(X509_getm_notAfter(made), plan->until_ms / SECOND_MS) && X509_set_pubkey(made, plan->key) &&
        add_extensions(made, issuer, plan->extensions) && X509_sign(made, plan->signer, EVP_sha256()))
        return made;
    X509_free(made);
    return NULL;
}

bool x509_issue(struct arena *arena, struct strings names, int64_t unix_ms, int64_t lifetime_ms,
                struct x509_issued *issued, struct error *err) {
    *issued = (struct x509_issued){0};
    struct buf alternatives = {0};
    for (size_t i = 0; i < names.count; i++)
        buf_printf(&alternatives, "%sDNS:%s", i ? "," : "", names.items[i]);
    const struct extension of_ca[] = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                      {NID_key_usage, "critical,keyCertSign"},
                                      {NID_subject_key_identifier, "hash"},
                                      {0}};
    const struct extension of_server[] = {{NID_basic_constraints, "critical,CA:FALSE"},
                                          {NID_key_usage, "critical,digitalSignature"},
                                          {NID_ext_key_usage, "serverAuth"},
                                          {NID_authority_key_identifier, "keyid"},
                                          {NID_subject_alt_name, buf_text(&alternatives)},
                                          {0}};
    int64_t from_ms = unix_ms - X509_BACKDATE_MS, until_ms = unix_ms + lifetime_ms;
    EVP_PKEY *ca_key = EVP_EC_gen("P-256"), *key = EVP_EC_gen("P-256");
    X509 *ca = NULL, *server = NULL;
    if (ca_key && key && !alternatives.failed)
        ca = build(&(struct blueprint){"CA", ca_key, ca_key, NULL, from_ms, until_ms, of_ca});
    if (ca)
        server = build(&(struct blueprint){"webhook", key, ca_key, ca, from_ms, until_ms, of_server});
    if (server)
        *issued =
            (struct x509_issued){certificate_text(arena, ca), certificate_text(arena, server), key_text(arena, key)};
    X509_free(server);
    X509_free(ca);
    EVP_PKEY_free(key);
    EVP_PKEY_free(ca_key);
    buf_free(&alternatives);
    return (issued->ca && issued->certificate && issued->key) || fail(err, "make a certificate");
}

static const char *first_dns_name(struct arena *arena, const X509 *certificate) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const char *found = NULL;
    for (int i = 0; !found && i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        if (name->type == GEN_DNS)
            found = arena_strndup(arena, (const char *)ASN1_STRING_get0_data(name->d.dNSName),
                                  (size_t)ASN1_STRING_length(name->d.dNSName));
    }
    GENERAL_NAMES_free(names);
    return found;
}

bool x509_inspect(struct arena *arena, const char *certificate, const char *key, const char *name,
                  struct x509_facts *facts, struct error *err) {
    *facts = (struct x509_facts){0};
    X509 *parsed = read_certificate(certificate);
    EVP_PKEY *private = read_key(key);
    bool ok = false;
    if (!parsed) {
        error_set(err, "the certificate is not valid PEM");
    } else if (!private) {
        error_set(err, "the key is not valid PEM, or has a passphrase");
    } else if (X509_check_private_key(parsed, private) != 1) {
        error_set(err, "the key does not belong to the certificate");
    } else {
        facts->not_before_ms = time_ms(X509_get0_notBefore(parsed));
        facts->not_after_ms = time_ms(X509_get0_notAfter(parsed));
        facts->first_name = first_dns_name(arena, parsed);
        facts->has_name = X509_check_host(parsed, name, 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) == 1;
        ok = true;
    }
    EVP_PKEY_free(private);
    X509_free(parsed);
    ERR_clear_error();
    return ok;
}

static bool vouches_for(X509 *ca, X509 *certificate) {
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    bool ok = store && context && X509_STORE_add_cert(store, ca) &&
              X509_STORE_set_flags(store, X509_V_FLAG_NO_CHECK_TIME) &&
              X509_STORE_set_purpose(store, X509_PURPOSE_SSL_SERVER) &&
              X509_STORE_CTX_init(context, store, certificate, NULL) && X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    return ok;
}

const char *x509_find_issuer(struct arena *arena, const char *certificate, const char *bundle, int64_t *expires_ms) {
    X509 *parsed = read_certificate(certificate);
    BIO *bio = BIO_new_mem_buf(bundle, -1);
    const char *found = NULL;
    for (X509 *ca; parsed && !found && (ca = next_certificate(bio)); X509_free(ca)) {
        if (!vouches_for(ca, parsed))
            continue;
        found = certificate_text(arena, ca);
        if (expires_ms)
            *expires_ms = min64(*expires_ms, time_ms(X509_get0_notAfter(ca)));
    }
    BIO_free(bio);
    X509_free(parsed);
    ERR_clear_error();
    return found;
}

void x509_merge(struct buf *out, const char *bundle, int64_t unix_ms, size_t most) {
    size_t count = 0;
    for (const char *at = buf_text(out); (at = strstr(at, PEM_BEGIN)); at++)
        count++;
    struct arena arena = {0};
    BIO *bio = BIO_new_mem_buf(bundle, -1);
    out->failed |= !bio;
    for (X509 *ca; count < most && (ca = next_certificate(bio)); X509_free(ca)) {
        const char *text = certificate_text(&arena, ca);
        out->failed |= !text;
        if (text && time_ms(X509_get0_notAfter(ca)) > unix_ms && !strstr(buf_text(out), text)) {
            buf_puts(out, text);
            count++;
        }
    }
    BIO_free(bio);
    arena_free(&arena);
    ERR_clear_error();
}
