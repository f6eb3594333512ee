#include "sessiond/keeper/oversight/links.h"

#include "sessiond/keeper/core/session.h"
#include "sessiond/keeper/oversight/approvals.h"

int link_check(struct client *client, struct failure *failure)
{
    const json_t *approval = approval_of_link(client->serial);
    const char *state = get_text(approval, "state") ?: "over";

    if (!g_str_equal(state, "pending") && !client_has_taken_over(client))
        return refuse(failure, 401, "unauthorized", "this link was for one approval, which is %s",
                      state);
    g_free(client->by);
    client->by = g_strconcat("link-", get_text(approval, "id") ?: "ended", NULL);
    return 0;
}

int link_check_takeover(const struct client *client, struct failure *failure)
{
    if (client->role != ROLE_LINK)
        return 0;
    if (!session.spec.links_may_take_over)
        return refuse(failure, 403, "forbidden",
                      "this link only decides its approval; the owner can let links take over "
                      "with notify.takeover");
    if (session_is_taken_over() && !client_has_taken_over(client))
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
