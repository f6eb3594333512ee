#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "common/log.h"
#include "keys/evidence/kept.h"
#include "keys/evidence/receipt.h"
#include "sessiond/state/state.h"

enum {
    RECEIPT_VERSION = 1
};

static char *ending_name(const char *id)
{
    return g_strdup_printf("receipts/%s.json", id);
}

json_t *ending_write(int state_fd, const json_t *entry, const struct ending *ending)
{
    const char *id = get_text(entry, "id");
    json_auto_t *payload = json_pack(
        "{s:i, s:s, s:s?, s:o, s:s, s:s, s:s?, s:O?, s:O?}", "version", RECEIPT_VERSION, "session",
        id, "opened_at", get_text(entry, "opened_at"), "closed_at", clock_json(clock_wall_ms()),
        "reason", ending->reason, "key", ending->key_destroyed ? "destroyed" : "inferred",
        "policy_sha256", get_text(entry, "policy_sha256"), "record", ending->record, "risks",
        ending->risks);
    struct failure failure;
    json_t *receipt = receipt_sign(state_fd, payload, &failure);

    if (!receipt) {
        log_warning("session %s has no receipt: %s", id, failure.message);
        return NULL;
    }

    json_auto_t *stored = json_pack("{s:s, s:s*, s:O}", "reason", ending->reason, "launcher",
                                    get_text(entry, "launcher"), "receipt", receipt);
    g_autofree char *name = ending_name(id);
    int r = kept_append_receipt(state_fd, id, receipt);
    if (r < 0)
        log_errno(r, "session %s: cannot add the receipt to the kept record", id);
    r = state_write(state_fd, name, stored);
    if (r < 0)
        log_errno(r, "session %s: cannot store the receipt", id);
    return receipt;
}

json_t *ending_read(int state_fd, const char *id)
{
    g_autofree char *name = ending_name(id);
    json_t *ending = NULL;

    return session_id_is_valid(id) && state_read(state_fd, name, &ending) == 0 ? ending : NULL;
}

int ending_explain(const json_t *ending, struct failure *failure)
{
    static const char *const explanations[][2] = {
        { "closed", "it was closed on request" },
        { "ttl", "it expired at the end of its ttl_s" },
        { "idle", "it expired, idle for longer than its idle_s" },
        { "terminated", "its keeper was told to stop" },
        { "failed", "one of its processes failed; the daemon's log names it" },
        { "crashed", "its keeper or its host crashed" },
    };
    const char *reason = get_text(ending, "reason") ?: "closed";
    const char *explanation = reason;

    for (size_t i = 0; i < G_N_ELEMENTS(explanations); i++)
        if (strcmp(reason, explanations[i][0]) == 0)
            explanation = explanations[i][1];
    return refuse(failure, 410, "closed", "the session has ended: %s", explanation);
}
