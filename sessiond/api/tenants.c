#include "sessiond/api/tenants.h"

#include "sessiond/api/access/launchers.h"
#include "sessiond/api/fleet/gossip.h"

void on_launcher_add(struct request *request)
{
    json_auto_t *news = NULL;
    json_t *launcher = NULL;
    struct failure failure;

    if (launchers_add(request->body, &launcher, &news, &failure) < 0) {
        respond_failure(request, &failure);
        return;
    }
    gossip_tell(news, launcher);
    respond_json(request, 201, launcher);
}

void on_launcher_list(struct request *request)
{
    respond_json(request, 200, json_pack("{s:o}", "tokens", launchers_list()));
}

void on_launcher_revoke(struct request *request)
{
    json_auto_t *news = NULL;
    struct failure failure;

    gossip_catch_up();
    if (launchers_revoke(request->item, &news, &failure) < 0) {
        respond_failure(request, &failure);
        return;
    }

    json_t *reply = json_pack("{s:b}", "revoked", true);
    gossip_tell(news, reply);
    respond_json(request, 200, reply);
}
