#include "sessiond/keeper/oversight/named_tokens.h"

#include "common/clock.h"
#include "sessiond/keeper/core/session.h"

enum {
    MAX_TOKENS = 1000,
    MAX_NAME = 64
};

struct token {
    json_t *shown; /* {"id", "name", "role", "expires_at"}; NULL once it no longer holds */
    guint expiry;
};

static const struct failure withdrawn = { 401, "unauthorized",
                                          "this token was revoked or has expired" };
static struct token tokens[MAX_TOKENS + 1]; /* by serial; 0 stands for the session's own three */
static uint32_t last_serial;

int named_tokens_check(struct client *client, struct failure *failure)
{
    if (client->serial == 0)
        return 0;
    if (client->serial > last_serial || !tokens[client->serial].shown) {
        *failure = withdrawn;
        return -EACCES;
    }
    g_free(client->by);
    client->by = g_strdup(get_text(tokens[client->serial].shown, "name"));
    return 0;
}

static struct token *find(const char *name_or_id)
{
    for (struct token *token = tokens + 1; token <= tokens + last_serial; token++)
        if (g_strcmp0(get_text(token->shown, "name"), name_or_id) == 0)
            return token;
    for (struct token *token = tokens + 1; token <= tokens + last_serial; token++)
        if (g_strcmp0(get_text(token->shown, "id"), name_or_id) == 0)
            return token;
    return NULL;
}

static void log_change(const struct token *token, const char *by, bool revoked)
{
    record_log(session.record, "token",
               json_pack("{s:s*, s:s, s:s, s:b}", "by", by, "name", get_text(token->shown, "name"),
                         "role", get_text(token->shown, "role"), "revoked", revoked));
}

static void cut_if_its_own(struct client *client, void *token)
{
    if (client->role != ROLE_LINK && client->serial == (struct token *)token - tokens)
        client_cut(client, &withdrawn);
}

static void withdraw(struct token *token, const char *by)
{
    log_change(token, by, true);
    g_clear_handle_id(&token->expiry, g_source_remove);
    json_decref(g_steal_pointer(&token->shown));
    clients_visit(cut_if_its_own, token);
}

static gboolean on_expiry(void *token)
{
    withdraw(token, NULL);
    return G_SOURCE_REMOVE;
}

void named_tokens_add(struct client *client)
{
    const char *const *roles = NAMES("agent", "watch", "review", "live", "approve");
    struct failure failure;
    struct fields f = fields_open(client->body, "", NAMES("role", "name", "ttl_s"), &failure);

    fields_require(&f, "role");

    const char *role = roles[fields_choice(&f, "role", roles, 0)];
    g_autofree char *id = g_strdup_printf("%s-%u", role, last_serial + 1);
    const char *name = fields_text(&f, "name", MAX_NAME, id);
    int64_t ttl_s = fields_int(&f, "ttl_s", 1, SPEC_MAX_SECONDS, 0);

    if (!*name || role_from_name(name) == ROLE_OWNER)
        fields_refuse(&f, "name", "invalid_field", "the log needs a name other than \"%s\"", name);
    if (f.error < 0) {
        client_fail(client, &failure);
    } else if (find(name)) {
        client_refuse(client, 409, "name_taken", "a token is already named \"%s\"", name);
    } else if (last_serial == MAX_TOKENS) {
        client_refuse(client, 429, "too_many_tokens", "a session makes at most %d", MAX_TOKENS);
    } else {
        struct token *token = &tokens[++last_serial];

        token->shown =
            json_pack("{s:s, s:s, s:s, s:o?}", "id", id, "name", name, "role", role, "expires_at",
                      ttl_s ? clock_json(clock_wall_ms() + ttl_s * 1000) : NULL);
        token->expiry = ttl_s ? g_timeout_add((guint)ttl_s * 1000, on_expiry, token) : 0;
        log_change(token, client->by, false);

        json_t *reply = json_copy(token->shown);
        json_object_set_new(reply, "serial", json_integer(last_serial));
        client_reply(client, MESSAGE(reply));
    }
}

void named_tokens_list(struct client *client)
{
    json_t *list = json_array();

    for (uint32_t serial = 1; serial <= last_serial; serial++)
        json_array_append(list, tokens[serial].shown);
    client_reply(client, MESSAGE(json_pack("{s:o}", "tokens", list)));
}

void named_tokens_revoke(struct client *client)
{
    struct token *token = find(client->item);

    if (!token) {
        client_refuse(client, 404, "unknown_token", "no token of this session has that name or id");
        return;
    }
    withdraw(token, client->by);
    client_reply(client, MESSAGE(json_pack("{s:b}", "revoked", true)));
}
