#include "sessiond/api/access/tokens.h"

#include <openssl/crypto.h>
#include <string.h>

#include "common/fields.h"
#include "common/files/file.h"
#include "common/io.h"
#include "common/text.h"
#include "sessiond/api/access/launchers.h"
#include "sessiond/api/host/fleet.h"
#include "sessiond/api/host/host.h"

enum {
    MIN_TOKEN_LENGTH = 16,
    MAX_TOKEN_LENGTH = 512
};

static char *owner_token;
static char *metrics_token; /* or NULL */
static char *signing_secret;

static int read_token(const char *path, char **out, struct failure *failure)
{
    g_autofree char *token = file_read_line(path, failure);

    if (!token)
        return -EINVAL;
    if (strlen(g_strstrip(token)) < MIN_TOKEN_LENGTH || strlen(token) > MAX_TOKEN_LENGTH ||
        !g_regex_match_simple("^[!-~]+$", token, 0, 0))
        return refuse(failure, 500, "invalid_file",
                      "%s must hold one token of %d to %d visible ASCII characters, with no space",
                      path, MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH);
    *out = g_steal_pointer(&token);
    return 0;
}

static int read_or_make_secret(const char *name, const char *prefix, char **out,
                               struct failure *failure)
{
    g_autofree char *path = g_build_filename(host.state_dir, name, NULL);

    if (access(path, F_OK) == 0 || errno != ENOENT)
        return read_token(path, out, failure) < 0 ? host_blame_flag("--state-dir", failure) : 0;

    g_autofree char *digits = text_random_hex(32);
    *out = g_strconcat(prefix, digits, NULL);

    int r = io_replace_file(host.state_fd, name, *out, strlen(*out));
    return r < 0 ? fail_errno(failure, r, "cannot write %s", path) : 0;
}

int tokens_load(struct failure *failure)
{
    if (host.token_file && read_token(host.token_file, &owner_token, failure) < 0)
        return host_blame_flag("--token-file", failure);
    if (host.metrics_token_file && read_token(host.metrics_token_file, &metrics_token, failure) < 0)
        return host_blame_flag("--metrics-token-file", failure);
    if (!owner_token && read_or_make_secret("owner-token", "mf.owner.", &owner_token, failure) < 0)
        return -EINVAL;
    if (g_strcmp0(metrics_token, owner_token) == 0)
        return refuse(failure, 500, "invalid_file", "%s must not hold the owner's token",
                      host.metrics_token_file);
    if (!fleet_service())
        return read_or_make_secret("token-key", "", &signing_secret, failure);
    signing_secret = fleet_derive("session tokens");
    return 0;
}

const char *tokens_owner(void)
{
    return owner_token;
}

char *token_key_for_links(const char *session)
{
    g_autofree char *purpose = g_strconcat("links of ", session, NULL);

    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)signing_secret,
                                     strlen(signing_secret), purpose, -1);
}

char *token_mint(const char *session, enum role role, uint32_t serial)
{
    g_autofree char *link_key = role == ROLE_LINK ? token_key_for_links(session) : NULL;

    return role_sign_token(link_key ?: signing_secret, session, role, serial);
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
