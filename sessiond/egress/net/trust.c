#include "sessiond/egress/net/trust.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

enum {
    MAX_FETCHES = 5, /* for one chain, as in Chromium */
    MAX_KEPT = 64,
};

/* Chromium's. With DHE on offer, an old server would choose it, with a group that is too small. */
#define CIPHERS                                                                          \
    "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE-RSA-AES128-SHA:ECDHE-RSA-AES256-SHA:"             \
    "ECDHE-ECDSA-AES128-SHA:ECDHE-ECDSA-AES256-SHA:AES128-GCM-SHA256:AES256-GCM-SHA384:" \
    "AES128-SHA:AES256-SHA:@SECLEVEL=1"

struct trust {
    SSL_CTX *context;
    GMutex lock;      /* for `kept` */
    GHashTable *kept; /* what was fetched, by its URL. It is trusted no more than the site is */
};

struct handshake {
    struct trust *trust;
    const struct host *host;
    const struct issuer_source *issuers;
    struct failure unfetched;
};

typedef STACK_OF(X509) Chain;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL, SSL_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PKCS7, PKCS7_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE_CTX, X509_STORE_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AUTHORITY_INFO_ACCESS, AUTHORITY_INFO_ACCESS_free)

/* Authorities publish DER, PKCS #7 or PEM. */
static bool add_certificates(Chain *chain, GBytes *bytes)
{
    const unsigned char *data = g_bytes_get_data(bytes, NULL);
    int size = (int)g_bytes_get_size(bytes);
    g_autoptr(BIO) text = BIO_new_mem_buf(data, size);
    g_autoptr(PKCS7) bundle = d2i_PKCS7(NULL, &(const unsigned char *){ data }, size);

    if (bundle)
        return PKCS7_type_is_signed(bundle) && bundle->d.sign &&
               X509_add_certs(chain, bundle->d.sign->cert, X509_ADD_FLAG_UP_REF);

    X509 *one = d2i_X509(NULL, &data, size)
                    ?: text ? PEM_read_bio_X509(text, NULL, NULL, "")
                            : NULL;
    bool added = one && X509_add_cert(chain, one, X509_ADD_FLAG_UP_REF);
    X509_free(one);
    return added;
}

static bool add_from(struct handshake *handshake, Chain *chain, const char *url)
{
    struct trust *trust = handshake->trust;

    g_mutex_lock(&trust->lock);
    GBytes *kept = g_hash_table_lookup(trust->kept, url);
    g_autoptr(GBytes) bytes = kept ? g_bytes_ref(kept) : NULL;
    g_mutex_unlock(&trust->lock);

    bytes =
        bytes ?: handshake->issuers->fetch(url, handshake->issuers->user, &handshake->unfetched);
    if (!bytes || !add_certificates(chain, bytes))
        return false;
    g_mutex_lock(&trust->lock);
    if (g_hash_table_size(trust->kept) == MAX_KEPT)
        g_hash_table_remove_all(trust->kept);
    g_hash_table_insert(trust->kept, g_strdup(url), g_bytes_ref(bytes));
    g_mutex_unlock(&trust->lock);
    return true;
}

/* The certificate at which the chain breaks off, or NULL if that is not what is wrong with it. */
static X509 *find_orphan(X509_STORE_CTX *real, Chain *chain)
{
    g_autoptr(X509_STORE_CTX) trial = X509_STORE_CTX_new();

    if (!trial || !X509_STORE_CTX_init(trial, X509_STORE_CTX_get0_store(real),
                                       X509_STORE_CTX_get0_cert(real), chain))
        return NULL;
    X509_STORE_CTX_set_flags(trial, X509_V_FLAG_PARTIAL_CHAIN);
    if (X509_verify_cert(trial) > 0)
        return NULL;

    int error = X509_STORE_CTX_get_error(trial);
    return error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
                   error == X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE
               ? X509_STORE_CTX_get_current_cert(trial)
               : NULL;
}

static bool add_issuer(struct handshake *handshake, Chain *chain, X509 *orphan, int *fetches)
{
    g_autoptr(AUTHORITY_INFO_ACCESS) places = X509_get_ext_d2i(orphan, NID_info_access, NULL, NULL);

    for (int i = 0; i < sk_ACCESS_DESCRIPTION_num(places) && *fetches < MAX_FETCHES; i++) {
        const ACCESS_DESCRIPTION *place = sk_ACCESS_DESCRIPTION_value(places, i);

        if (OBJ_obj2nid(place->method) != NID_ad_ca_issuers || place->location->type != GEN_URI)
            continue;

        const ASN1_IA5STRING *uri = place->location->d.uniformResourceIdentifier;
        g_autofree char *url =
            g_strndup((const char *)ASN1_STRING_get0_data(uri), (size_t)ASN1_STRING_length(uri));
        ++*fetches;
        if (add_from(handshake, chain, url))
            return true;
    }
    return false;
}

static struct handshake *handshake_of(X509_STORE_CTX *store)
{
    return SSL_get_app_data(
        X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
}

/* OpenSSL lets no wildcard stand for a label with an underscore, and browsers do. */
static int forgive_underscores(int valid, X509_STORE_CTX *store)
{
    const struct handshake *handshake = handshake_of(store);

    if (valid || !handshake || X509_STORE_CTX_get_error(store) != X509_V_ERR_HOSTNAME_MISMATCH)
        return valid;

    g_autofree char *name = g_strdup(handshake->host->name);
    char *matched = NULL;
    for (char *at = name; *at && *at != '.'; at++)
        if (*at == '_')
            *at = 'x';
    valid =
        X509_check_host(X509_STORE_CTX_get0_cert(store), name, 0,
                        X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT,
                        &matched) == 1 &&
        *matched == '*';
    OPENSSL_free(matched);
    if (valid)
        X509_STORE_CTX_set_error(store, X509_V_OK);
    return valid;
}

static int verify(X509_STORE_CTX *store, void *unused)
{
    struct handshake *handshake = handshake_of(store);
    Chain *sent = X509_STORE_CTX_get0_untrusted(store);
    int fetches = 0;

    /* A site may shake hands again later. It then sends a chain that we keep already, or fails. */
    if (!handshake || !handshake->issuers)
        return X509_verify_cert(store);

    Chain *chain = X509_chain_up_ref(sent);
    for (X509 *orphan; chain && (orphan = find_orphan(store, chain));)
        if (!add_issuer(handshake, chain, orphan, &fetches))
            break;
    ERR_clear_error();
    X509_STORE_CTX_set0_untrusted(store, chain);

    int valid = X509_verify_cert(store);
    X509_STORE_CTX_set0_untrusted(store, sent);
    sk_X509_pop_free(chain, X509_free);
    return valid;
}

struct trust *trust_new(void)
{
    SSL_CTX *context = transport_new_context(TLS_client_method());

    if (!context || !SSL_CTX_set_cipher_list(context, CIPHERS)) {
        SSL_CTX_free(context);
        return NULL;
    }
    /* Some servers renegotiate to ask for a certificate that they can do without. */
    SSL_CTX_clear_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_options(context, SSL_OP_LEGACY_SERVER_CONNECT);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, forgive_underscores);
    SSL_CTX_set_cert_verify_callback(context, verify, NULL);
    /* The hashed folder is read on demand; parsing the whole bundle would slow every start. */
    SSL_CTX_set_default_verify_dir(context);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);

    struct trust *trust = g_new0(struct trust, 1);
    trust->context = context;
    trust->kept =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_mutex_init(&trust->lock);
    return trust;
}

void trust_free(struct trust *trust)
{
    if (!trust)
        return;
    SSL_CTX_free(trust->context);
    g_hash_table_unref(trust->kept);
    g_mutex_clear(&trust->lock);
    g_free(trust);
}

void trust_add(struct trust *trust, X509 *authority)
{
    X509_STORE_add_cert(SSL_CTX_get_cert_store(trust->context), authority);
}

static bool offer(SSL *ssl, const char *const *protocols)
{
    g_autoptr(GString) list = g_string_new(NULL);

    for (; protocols && *protocols; protocols++)
        g_string_append(g_string_append_c(list, (char)strlen(*protocols)), *protocols);
    return SSL_set_alpn_protos(ssl, (const unsigned char *)list->str, (unsigned)list->len) == 0;
}

static bool expect(SSL *ssl, const struct host *host)
{
    SSL_set_hostflags(ssl,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    if (address_parse(host->name, &(struct address){ 0 }))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host->name);
    return SSL_set_tlsext_host_name(ssl, host->name) && SSL_set1_host(ssl, host->name);
}

int trust_connect(struct trust *trust, struct transport *site, const struct host *host,
                  const char *const *protocols, const struct issuer_source *issuers,
                  struct failure *failure)
{
    struct handshake handshake = { trust, host, issuers };
    g_autoptr(SSL) ssl = SSL_new(trust->context);

    if (!ssl || !expect(ssl, host) || !offer(ssl, protocols))
        return fail_errno(failure, -ENOMEM, "cannot start TLS");
    SSL_set_app_data(ssl, &handshake);
    SSL_set_connect_state(ssl);

    int r = transport_start_tls(site, g_steal_pointer(&ssl));
    long verified = SSL_get_verify_result(site->tls);
    SSL_set_app_data(site->tls, NULL);
    if (verified != X509_V_OK && handshake.unfetched.status)
        return refuse(failure, 502, "bad_certificate",
                      "The certificate of %s cannot be trusted: the site does not send its "
                      "issuer's, which could not be fetched either. %s",
                      host->name, handshake.unfetched.message);
    if (verified != X509_V_OK)
        return refuse(failure, 502, "bad_certificate",
                      "The certificate of %s cannot be trusted: %s. For a private authority, start "
                      "the daemon with --ca.",
                      host->name, X509_verify_cert_error_string(verified));
    if (r < 0)
        return refuse(failure, 502, "tls_failed",
                      "The TLS handshake with %s failed: %s. Check that port %d speaks HTTPS.",
                      host->name, g_strerror(-r), host->port);
    return 0;
}
