/* `mayfly token`: a session's named tokens. */
#include "clients/cli/client/client.h"
#include "clients/cli/commands/commands.h"
#include "common/fields.h"

static int make(struct invocation *invocation, const char *role, struct failure *failure)
{
    json_auto_t *body = json_pack("{s:o, s:o*}", "role", json_string_nocheck(role), "name",
                                  json_string_nocheck(option_text(invocation, "name")));

    if (option_copy_duration(invocation, "ttl", body, "ttl_s", failure) < 0)
        return -EINVAL;

    json_auto_t *made = api_call(invocation, "POST", "/tokens", body, failure);
    if (!made)
        return -EIO;
    say_outcome(invocation, made, "%s", get_text(made, "viewer_url") ?: get_text(made, "token") ?: "");
    return 0;
}

static int list(struct invocation *invocation, struct failure *failure)
{
    json_auto_t *reply = api_call(invocation, "GET", "/tokens", NULL, failure);
    json_t *token;
    size_t i;

    if (!reply)
        return -EIO;
    if (invocation->json) {
        say_json(reply);
        return 0;
    }
    json_array_foreach (json_object_get(reply, "tokens"), i, token)
        say("%-16s %-8s %s", get_text(token, "name") ?: "", get_text(token, "role") ?: "",
            get_text(token, "expires_at") ?: "-");
    return 0;
}

static int end(struct invocation *invocation, const char *name, struct failure *failure)
{
    g_autoptr(GString) path =
        g_string_append_uri_escaped(g_string_new("/tokens/"), name, NULL, FALSE);
    json_auto_t *reply = api_call(invocation, "DELETE", path->str, NULL, failure);

    if (!reply)
        return -EIO;
    say_outcome(invocation, reply, "Revoked %s", name);
    return 0;
}

int run_token(struct invocation *invocation, struct failure *failure)
{
    if (word(invocation, 0))
        return make(invocation, word(invocation, 0), failure);
    if (option_given(invocation, "name") || option_given(invocation, "ttl"))
        return misuse(failure, "give a role: agent, watch, review, live or approve");
    if (option_given(invocation, "revoke"))
        return end(invocation, option_text(invocation, "revoke"), failure);
    return list(invocation, failure);
}
