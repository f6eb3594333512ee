#include "sessiond/api/sessions/ended.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/fields.h"
#include "keys/evidence/kept.h"
#include "sessiond/api/fleet/gather.h"
#include "sessiond/api/host/host.h"
#include "sessiond/api/host/retention.h"
#include "sessiond/state/ending.h"

/* The session's ending, or NULL once the request is answered. */
static json_t *require_ending(struct request *request)
{
    json_t *ending = ending_read(host.state_fd, request->session);

    if (!ending)
        respond_error(request, 409, "still_running", "the session has not ended yet");
    return ending;
}

void on_receipt(struct request *request)
{
    json_auto_t *ending = require_ending(request);

    if (ending)
        respond_json(request, 200, json_incref(json_object_get(ending, "receipt")));
}

static void refuse_no_record(struct request *request)
{
    respond_error(request, 404, "no_record",
                  "no record is kept; ask for one with \"keep\" at open");
}

void on_record(struct request *request)
{
    g_autofree char *path = kept_path(request->session);
    g_autofree char *name = g_strconcat("mayfly-", request->session, ".tar", NULL);
    json_auto_t *ending = require_ending(request);
    AUTO_CLOSE int fd = openat(host.state_fd, path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (!ending)
        return;
    if (fd < 0 || fstat(fd, &status) < 0) {
        refuse_no_record(request);
        return;
    }
    respond(request, 200, "application/x-tar",
            MHD_create_response_from_fd64((uint64_t)status.st_size, take_fd(&fd)));
    respond_as_attachment(request, name);
}

void on_record_delete(struct request *request)
{
    g_autofree char *path = kept_path(request->session);
    json_auto_t *ending = require_ending(request);

    if (ending && unlinkat(host.state_fd, path, 0) < 0)
        refuse_no_record(request);
    else if (ending)
        respond_json(request, 200, json_pack("{s:b}", "deleted", true));
}

void on_prune(struct request *request)
{
    struct failure failure;
    struct fields f =
        fields_open(request->body, "", NAMES("older_than_s", "receipts", "dry_run"), &failure);

    fields_require(&f, "older_than_s");

    struct pruning pruning = { fields_int(&f, "older_than_s", 0, UINT32_MAX, 0),
                               get_text(request->caller.launcher, "id"),
                               fields_bool(&f, "receipts", false),
                               fields_bool(&f, "dry_run", false) };
    if (f.error < 0) {
        respond_failure(request, &failure);
    } else if (pruning.launcher && pruning.receipts) {
        respond_error(request, 403, "forbidden", "receipts: only the owner deletes receipts");
    } else {
        json_t *counts = retention_prune(&pruning);

        gather_pruned(request, counts);
        respond_json(request, 200, counts);
    }
}
