#include "sessiond/api/access/tokens.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <string.h>

#include "common/fields.h"
#include "common/io.h"
#include "common/text.h"
#include "sessiond/api/access/launchers.h"
#include "sessiond/api/host/fleet.h"
#include "sessiond/api/host/host.h"

enum {
    MIN_TOKEN_LENGTH = 16,
    MAX_TOKEN_LENGTH = 512,
    SIGNATURE_DIGITS = 40
};

static char *owner_token;
static char *metrics_token; /* or NULL */
static char *signing_secret;

static int read_secret(int dir_fd, const char *name, char **out)
{
    g_autoptr(GBytes) content = NULL;
    int r = io_read_file(dir_fd, name, MAX_TOKEN_LENGTH, &content);

    if (r < 0)
        return r;

    const char *text = g_bytes_get_data(content, NULL);
    g_autofree char *secret =
        g_strstrip(g_strdup(g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text));
    if (strlen(secret) < MIN_TOKEN_LENGTH || !g_regex_match_simple("^[!-~]+$", secret, 0, 0))
        return -EBADMSG;
    *out = g_steal_pointer(&secret);
    return 0;
}

static int read_or_make_secret(const char *name, const char *prefix, char **out)
{
    int r = read_secret(host.state_fd, name, out);

    if (r != -ENOENT)
        return r;

    g_autofree char *digits = text_random_hex(32);
    *out = g_strconcat(prefix, digits, NULL);
    return io_replace_file(host.state_fd, name, *out, strlen(*out));
}

int tokens_load(struct failure *failure)
{
    const char *name = host.token_file ?: "owner-token";
    int r = host.token_file ? read_secret(AT_FDCWD, name, &owner_token)
                            : read_or_make_secret(name, "mf.owner.", &owner_token);

    if (r == 0 && host.metrics_token_file) {
        name = host.metrics_token_file;
        r = read_secret(AT_FDCWD, name, &metrics_token);
    }
    if (r == 0 && g_strcmp0(metrics_token, owner_token) == 0)
        return refuse(failure, 500, "invalid_file", "%s must not hold the owner's token", name);
    if (r == 0 && fleet_service()) {
        signing_secret = fleet_derive("session tokens");
    } else if (r == 0) {
        name = "token-key";
        r = read_or_make_secret(name, "", &signing_secret);
    }
    if (r == -EBADMSG || r == -EFBIG)
        return refuse(failure, 500, "invalid_file",
                      "%s must hold one token of %d to %d visible ASCII characters", name,
                      MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH);
    return r < 0 ? fail_errno(failure, r, "cannot load %s", name) : 0;
}

const char *tokens_owner(void)
{
    return owner_token;
}

char *token_mint(const char *session, enum role role, uint32_t serial)
{
    g_autofree char *claim = g_strdup_printf("mf.%s.%s.%u", role_name(role), session, serial);
    g_autofree char *signature = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)signing_secret, strlen(signing_secret), claim, -1);

    return g_strdup_printf("%s.%.*s", claim, SIGNATURE_DIGITS, signature);
}

char *token_link(const char *session, const char *token)
{
    return g_strdup_printf("%s/view/%s#token=%s", host.public_url, session, token);
}

static bool same_secret(const char *given, const char *expected)
{
    g_autofree char *one = text_sha256(given);
    g_autofree char *other = text_sha256(expected);

    return CRYPTO_memcmp(one, other, strlen(one)) == 0;
}

static bool identify_session_token(const char *token, struct caller *caller)
{
    g_auto(GStrv) parts = g_strsplit(token, ".", 5);
    guint64 serial;

    if (g_strv_length(parts) != 5 || !(role_from_name(parts[1]) & ROLES_OF_A_SESSION) ||
        !session_id_is_valid(parts[2]) ||
        !g_ascii_string_to_unsigned(parts[3], 10, 0, UINT32_MAX, &serial, NULL))
        return false;

    g_autofree char *expected = token_mint(parts[2], role_from_name(parts[1]), (uint32_t)serial);
    if (!same_secret(token, expected))
        return false;
    caller->role = role_from_name(parts[1]);
    caller->serial = (uint32_t)serial;
    g_strlcpy(caller->session, parts[2], sizeof(caller->session));
    return true;
}

bool token_identify(const char *token, struct caller *caller)
{
    if (same_secret(token, owner_token))
        caller->role = ROLE_OWNER;
    else if (metrics_token && same_secret(token, metrics_token))
        caller->role = ROLE_METRICS;
    else if (!identify_session_token(token, caller) && (caller->launcher = launchers_find(token)))
        caller->role = ROLE_LAUNCHER;
    return caller->role != 0;
}

char *caller_key(const struct caller *caller)
{
    return g_strdup_printf("%s %s %u", role_name(caller->role),
                           get_text(caller->launcher, "id") ?: caller->session, caller->serial);
}
