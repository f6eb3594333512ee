#include "sessiond/api/sessions/update.h"

#include "common/fields.h"
#include "sessiond/api/host/host.h"
#include "sessiond/api/sessions/link.h"
#include "sessiond/api/sessions/sessions.h"
#include "sessiond/policy/policy.h"
#include "sessiond/spec/ceiling.h"

static int resolve_edit(struct request *request, struct failure *failure)
{
    json_auto_t *status = NULL;
    int r = session_status(request, request->session, -1, &status, failure);

    return r ?: policy_network_edit(request->body, json_object_get(status, "network"), failure);
}

static int update(struct request *request, struct failure *failure)
{
    const json_t *ceiling = json_object_get(request->caller.launcher, "ceiling");
    struct fields f =
        fields_open(request->body, "", NAMES("ttl_s", "network", "edit_network"), failure);
    json_t *edit = fields_get(&f, "edit_network");
    AUTO_MESSAGE struct message answer = { 0 };
    /* So that no other change comes between an edit's reading and its writing. */
    AUTO_CLOSE int turn = entry_lock(host.state_fd, request->session);

    if (turn < 0 && turn != -ENOENT) /* if the session has just ended, its link says why */
        return fail_errno(failure, turn, "cannot lock the session's entry");
    if (edit && fields_get(&f, "network"))
        fields_refuse(&f, "edit_network", "invalid_field", "give this or \"network\", not both");

    int r = f.error ?: edit ? resolve_edit(request, failure) : 0;
    json_t *network = fields_get(&f, "network");

    json_object_del(request->body, "edit_network"); /* a null one */
    if (r == 0 && network)
        r = policy_network_normalize(network, host.port, failure);
    if (r == 0 && network && ceiling)
        r = ceiling_apply_network(ceiling, network, failure);

    AUTO_CLOSE int link = r ?: link_ask(request, NULL, &answer, failure);
    return MIN(link, 0);
}

void on_update(struct request *request)
{
    struct failure failure;

    if (update(request, &failure) < 0)
        respond_failure(request, &failure);
    else
        on_status(request);
}
