#include "common/files/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "common/files/file.h"
#include "common/io.h"

#define BEGIN "-----BEGIN "
#define END "-----END "
#define DASHES "-----"

enum {
    LINE_LENGTH = 64
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)

static char *write_block(const char *label, const char *body, const char *body_end)
{
    GString *block = g_string_new(NULL);
    size_t digits = 0;

    g_string_printf(block, BEGIN "%s" DASHES, label);
    for (const char *at = body; at < body_end; at++) {
        if (g_ascii_isspace(*at))
            continue;
        if (digits++ % LINE_LENGTH == 0)
            g_string_append_c(block, '\n');
        g_string_append_c(block, *at);
    }
    g_string_append_printf(block, "\n" END "%s" DASHES "\n", label);
    return g_string_free(block, FALSE);
}

/* The blocks whose label ends with `kind`, of which there must be one. */
static GPtrArray *read_blocks(const char *path, const char *kind, struct failure *failure)
{
    g_autofree char *text = file_read_ascii(path, failure);
    g_autofree char *name = g_ascii_strdown(kind, -1);
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_null_terminated(0, g_free, TRUE);

    if (!text && strcmp(failure->code, "invalid_text") != 0)
        return NULL;
    if (!text || !strstr(text, BEGIN)) {
        failure_set(failure, 400, "invalid_file",
                    "%s is not a PEM file in UTF-8; if it is DER, convert it with `openssl %s "
                    "-inform der`",
                    path, strcmp(kind, "CERTIFICATE") == 0 ? "x509" : "pkey");
        return NULL;
    }

    g_auto(GStrv) parts = g_strsplit(text, BEGIN, -1);
    for (char **part = parts + 1; *part; part++) {
        const char *dashes = strstr(*part, DASHES);
        g_autofree char *label = g_strndup(*part, dashes ? (size_t)(dashes - *part) : 0);
        const char *end = dashes ? strstr(dashes + strlen(DASHES), END) : NULL;

        if (!end) {
            failure_set(failure, 400, "invalid_file", "%s is cut short: block %td has no END line",
                        path, part - parts);
            return NULL;
        }
        if (g_str_has_suffix(label, kind))
            g_ptr_array_add(blocks, write_block(label, dashes + strlen(DASHES), end));
    }
    if (blocks->len == 0) {
        failure_set(failure, 400, "invalid_file", "%s holds no %s%s", path, name,
                    strstr(text, "PRIVATE KEY" DASHES) ? ", but a private key" : "");
        return NULL;
    }
    return g_steal_pointer(&blocks);
}

static X509 *parse_certificate(const char *pem)
{
    g_autoptr(BIO) bio = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(bio, NULL, NULL, "");

    ERR_clear_error();
    return certificate;
}

char *pem_read_certificates(const char *path, struct failure *failure)
{
    g_autoptr(GPtrArray) blocks = read_blocks(path, "CERTIFICATE", failure);

    for (guint i = 0; blocks && i < blocks->len; i++) {
        g_autoptr(X509) certificate = parse_certificate(blocks->pdata[i]);

        if (!certificate) {
            failure_set(failure, 400, "invalid_file",
                        "%s: certificate %u is damaged, or is not a plain CERTIFICATE; export it "
                        "again with `openssl x509`",
                        path, i + 1);
            return NULL;
        }
    }
    return blocks ? g_strjoinv("", (char **)blocks->pdata) : NULL;
}

static EVP_PKEY *parse_key(const char *path, const char *pem, struct failure *failure)
{
    g_autoptr(BIO) bio = BIO_new_mem_buf(pem, -1);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *key = strstr(pem, "PRIVATE KEY" DASHES) ? PEM_read_bio_PrivateKey(bio, NULL, NULL, "")
                                                      : PEM_read_bio_PUBKEY(bio, NULL, NULL, "");

    ERR_clear_error();
    if (!key && strstr(pem, "ENCRYPTED"))
        failure_set(failure, 400, "invalid_file",
                    "%s: the key has a passphrase; `openssl pkey` writes it without one", path);
    else if (!key)
        failure_set(failure, 400, "invalid_file", "%s: the key is damaged; copy it again", path);
    return key;
}

char *pem_read_key(const char *path, struct failure *failure)
{
    g_autoptr(GPtrArray) blocks = read_blocks(path, "KEY", failure);
    g_autoptr(EVP_PKEY) key = blocks ? parse_key(path, blocks->pdata[0], failure) : NULL;

    return key ? g_strdup(blocks->pdata[0]) : NULL;
}

char *pem_read_key_of(const char *path, const char *certificates, struct failure *failure)
{
    g_autoptr(GPtrArray) blocks = read_blocks(path, "PRIVATE KEY", failure);
    g_autoptr(EVP_PKEY) key = blocks ? parse_key(path, blocks->pdata[0], failure) : NULL;
    g_autoptr(X509) first = parse_certificate(certificates);

    if (!key)
        return NULL;
    if (X509_check_private_key(first, key) != 1) {
        ERR_clear_error();
        failure_set(failure, 400, "invalid_file",
                    "%s is not the key of the first certificate; a chain starts with the server's",
                    path);
        return NULL;
    }
    return g_strdup(blocks->pdata[0]);
}

char *pem_lend_certificates(const char *path, struct failure *failure)
{
    g_autofree char *pem = pem_read_certificates(path, failure);
    int fd = pem ? io_memory_file(pem, strlen(pem)) : -EINVAL;

    if (pem && fd < 0)
        fail_errno(failure, fd, "cannot hold %s in memory", path);
    return fd < 0 ? NULL : g_strdup_printf("/proc/self/fd/%d", fd);
}
