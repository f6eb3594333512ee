#include "sessiond/keeper/oversight/links.h"

#include "sessiond/keeper/oversight/approvals.h"
#include "sessiond/keeper/oversight/takeover.h"
#include "sessiond/keeper/session.h"

char *link_make(uint32_t serial)
{
    if (!session.links)
        return NULL;

    g_autofree char *token =
        role_sign_token(get_text(session.links, "key"), session.id, ROLE_LINK, serial);
    return g_strconcat(get_text(session.links, "prefix"), token, NULL);
}

int link_check(struct client *client, struct failure *failure)
{
    const json_t *approval = approval_of_link(client->serial);
    const char *state = get_text(approval, "state") ?: "over";

    if (!g_str_equal(state, "pending") && !takeover_is_held_by(client))
        return refuse(failure, 401, "unauthorized", "this link was for one approval, which is %s",
                      state);
    g_free(client->by);
    client->by = g_strconcat("link-", get_text(approval, "id") ?: "ended", NULL);
    return 0;
}

bool links_may_take_over(void)
{
    return get_bool(json_object_get(session.spec, "notify"), "takeover");
}

int link_check_takeover(const struct client *client, struct failure *failure)
{
    if (client->role != ROLE_LINK)
        return 0;
    if (!links_may_take_over())
        return refuse(failure, 403, "forbidden",
                      "this link only decides its approval; the owner can let links take over "
                      "with notify.takeover");
    if (takeover_is_active() && !takeover_is_held_by(client))
        return refuse(failure, 409, "takeover", "another person has control of the desktop");
    return 0;
}

static void cut_if_ended(struct client *client, void *user)
{
    struct failure failure;

    if (client->role == ROLE_LINK && (client->traits & CLIENT_WATCHES) &&
        link_check(client, &failure) < 0)
        client_cut(client, &failure);
}

void links_cut_ended(void)
{
    clients_visit(cut_if_ended, NULL);
}
