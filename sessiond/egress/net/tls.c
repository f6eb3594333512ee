#include "sessiond/egress/net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

enum {
    DAY_S = 86400,
    VALID_DAYS = 365,
    MAX_HELLO = 64 << 10,
    HELLO_MS = 30000,
    MAX_CERTIFICATES = 128,
};

struct tls {
    EVP_PKEY *authority_key;
    X509 *authority;
    EVP_PKEY *site_key; /* one for all the sites that we stand in for */
    SSL_CTX *server;
    struct trust *trust;
    SSL_CTX *peek;
    GString *trusted;
    GMutex lock;              /* for `certificates` */
    GHashTable *certificates; /* by name, so that the browser need not verify a new one each time */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL, SSL_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)

/* `extensions` alternates names and values. With no authority yet, it signs itself. */
static X509 *issue(const struct tls *tls, EVP_PKEY *key, const char *common_name,
                   const char *const *extensions)
{
    g_autoptr(X509) made = X509_new();
    g_autoptr(BIGNUM) serial = BN_new();
    X509 *issuer = tls->authority ?: made;
    X509V3_CTX context;

    if (!made || !serial || !BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) ||
        !BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(made)) ||
        !X509_set_version(made, X509_VERSION_3) ||
        !X509_gmtime_adj(X509_getm_notBefore(made), -DAY_S) ||
        !X509_gmtime_adj(X509_getm_notAfter(made), (long)VALID_DAYS * DAY_S) ||
        !X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                    (const unsigned char *)common_name, -1, -1, 0) ||
        !X509_set_issuer_name(made, X509_get_subject_name(issuer)) || !X509_set_pubkey(made, key))
        return NULL;
    X509V3_set_ctx(&context, issuer, made, NULL, NULL, 0);
    for (; *extensions; extensions += 2) {
        X509_EXTENSION *extension = X509V3_EXT_nconf(NULL, &context, extensions[0], extensions[1]);
        bool added = extension && X509_add_ext(made, extension, -1);

        X509_EXTENSION_free(extension);
        if (!added)
            return NULL;
    }
    return X509_sign(made, tls->authority_key, EVP_sha256()) ? g_steal_pointer(&made) : NULL;
}

static void append_pem(GString *text, X509 *certificate)
{
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());
    char *data;

    if (memory && PEM_write_bio_X509(memory, certificate)) {
        long size = BIO_get_mem_data(memory, &data);

        g_string_append_len(text, data, size);
    }
}

/* Only certificates are passed on: the file may also hold a private key. */
static int trust(struct tls *tls, const char *pem, struct failure *failure)
{
    g_autoptr(BIO) memory = BIO_new_mem_buf(pem, -1);
    int count = 0;

    for (X509 *each; memory && (each = PEM_read_bio_X509(memory, NULL, NULL, "")); count++) {
        trust_add(tls->trust, each);
        append_pem(tls->trusted, each);
        X509_free(each);
    }
    ERR_clear_error();
    if (count == 0)
        return refuse(failure, 500, "invalid_ca",
                      "the daemon's --ca holds no certificate; give it a PEM file");
    return 0;
}

static int note_protocols(SSL *ssl, int *alert, void *unused)
{
    struct hello *hello = SSL_get_app_data(ssl);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    const unsigned char *list;
    size_t size = 0;

    SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &list,
                              &size);
    /* After the list's length, each name follows its own. */
    for (size_t at = 2; at < size && at + list[at] < size; at += 1U + list[at]) {
        g_autofree char *name = g_strndup((const char *)list + at + 1, list[at]);

        if (*name)
            g_strv_builder_add(names, name);
    }
    g_strfreev(hello->protocols);
    hello->protocols = g_strv_builder_end(names);
    return SSL_CLIENT_HELLO_SUCCESS;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *size,
                           const unsigned char *offered, unsigned offered_size, void *unused)
{
    const char *protocol = SSL_get_app_data(ssl);

    if (!protocol)
        return SSL_TLSEXT_ERR_NOACK;
    *chosen = (const unsigned char *)protocol;
    *size = (unsigned char)strlen(protocol);
    return SSL_TLSEXT_ERR_OK;
}

static int note_name(SSL *ssl, int *alert, void *unused)
{
    struct hello *hello = SSL_get_app_data(ssl);

    hello->seen = true;
    hello->name = g_strdup(SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name));
    *alert = SSL_AD_USER_CANCELLED;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int set_up(struct tls *tls, const char *extra_ca, struct failure *failure)
{
    static const char *const authority[] = { "basicConstraints",
                                             "critical,CA:TRUE,pathlen:0",
                                             "keyUsage",
                                             "critical,keyCertSign",
                                             "subjectKeyIdentifier",
                                             "hash",
                                             NULL };

    tls->trusted = g_string_new(NULL);
    g_mutex_init(&tls->lock);
    tls->certificates =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)X509_free);
    tls->authority_key = EVP_EC_gen("P-256");
    tls->site_key = EVP_EC_gen("P-256");
    tls->server = transport_new_context(TLS_server_method());
    tls->trust = trust_new();
    tls->peek = transport_new_context(TLS_server_method());
    if (tls->authority_key)
        tls->authority = issue(tls, tls->authority_key, "Mayfly session authority", authority);
    if (!tls->authority || !tls->site_key || !tls->server || !tls->trust || !tls->peek)
        return fail_errno(failure, -ENOMEM, "cannot make the session's certificate authority");
    append_pem(tls->trusted, tls->authority);
    SSL_CTX_set_tlsext_servername_callback(tls->peek, note_name);
    SSL_CTX_set_client_hello_cb(tls->peek, note_protocols, NULL);
    SSL_CTX_set_alpn_select_cb(tls->server, choose_protocol, NULL);
    return extra_ca && *extra_ca ? trust(tls, extra_ca, failure) : 0;
}

int tls_new(const char *extra_ca, struct tls **out, struct failure *failure)
{
    struct tls *tls = g_new0(struct tls, 1);
    int r = set_up(tls, extra_ca, failure);

    if (r < 0)
        tls_free(tls);
    else
        *out = tls;
    return r;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    EVP_PKEY_free(tls->authority_key);
    EVP_PKEY_free(tls->site_key);
    X509_free(tls->authority);
    SSL_CTX_free(tls->server);
    trust_free(tls->trust);
    SSL_CTX_free(tls->peek);
    g_string_free(tls->trusted, TRUE);
    g_hash_table_unref(tls->certificates);
    g_mutex_clear(&tls->lock);
    g_free(tls);
}

const char *tls_trusted_pem(const struct tls *tls)
{
    return tls->trusted->str;
}

struct trust *tls_trust(const struct tls *tls)
{
    return tls->trust;
}

void hello_clear(struct hello *hello)
{
    g_clear_pointer(&hello->name, g_free);
    g_clear_pointer(&hello->protocols, g_strfreev);
}

bool hello_offers(const struct hello *hello, const char *protocol)
{
    return protocol && hello->protocols &&
           g_strv_contains((const char *const *)hello->protocols, protocol);
}

/* OpenSSL does the parsing, in a handshake that goes nowhere and stops at the name. */
int tls_peek(const struct tls *tls, struct transport *client, struct hello *hello)
{
    g_autoptr(SSL) ssl = SSL_new(tls->peek);
    guint fed = 0;

    if (!ssl)
        return -ENOMEM;
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_app_data(ssl, hello);
    for (;;) {
        BIO_write(SSL_get_rbio(ssl), client->in->data + fed, (int)(client->in->len - fed));
        fed = client->in->len;

        int error = SSL_get_error(ssl, SSL_accept(ssl));
        ERR_clear_error();
        if (hello->seen)
            return 0;
        if (error != SSL_ERROR_WANT_READ || fed > MAX_HELLO)
            return -EPROTO;
        if (transport_fill(client, HELLO_MS) <= 0)
            return -ECONNRESET;
    }
}

static bool is_address(const struct host *host)
{
    return address_parse(host->name, &(struct address){ 0 });
}

static X509 *issue_for(const struct tls *tls, const struct host *host)
{
    g_autofree char *names =
        g_strconcat(is_address(host) ? "IP:" : "DNS:", host->name,
                    host->kind == HOST_LOCALHOST ? ",IP:127.0.0.1,IP:::1" : "", NULL);
    const char *const extensions[] = {
        "subjectAltName", names, "extendedKeyUsage", "serverAuth", "authorityKeyIdentifier",
        "keyid",          NULL
    };

    return issue(tls, tls->site_key, "Mayfly session", extensions);
}

static bool present(struct tls *tls, SSL *ssl, const struct host *host)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&tls->lock);
    X509 *certificate = g_hash_table_lookup(tls->certificates, host->name);

    if (!certificate && (certificate = issue_for(tls, host))) {
        if (g_hash_table_size(tls->certificates) == MAX_CERTIFICATES)
            g_hash_table_remove_all(tls->certificates);
        g_hash_table_insert(tls->certificates, g_strdup(host->name), certificate);
    }
    return certificate && SSL_use_cert_and_key(ssl, certificate, tls->site_key, NULL, 1);
}

int tls_accept(struct tls *tls, struct transport *client, const struct host *host,
               const char *protocol)
{
    g_autoptr(SSL) ssl = SSL_new(tls->server);

    if (!ssl || !present(tls, ssl, host))
        return -ENOMEM;
    SSL_set_app_data(ssl, (char *)protocol); /* only this one handshake reads it */
    SSL_set_accept_state(ssl);
    return transport_start_tls(client, g_steal_pointer(&ssl));
}
