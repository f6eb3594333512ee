#include "clients/cli/client/client.h"
#include "clients/cli/commands/commands.h"
#include "common/fields.h"

int run_prune(struct invocation *invocation, struct failure *failure)
{
    bool dry_run = option_given(invocation, "dry-run");
    json_auto_t *body = json_pack("{s:b, s:b}", "receipts", option_given(invocation, "receipts"),
                                  "dry_run", dry_run);

    if (!option_given(invocation, "older-than"))
        return misuse(failure, "say what may go, as in --older-than 30d");
    if (option_copy_duration(invocation, "older-than", body, "older_than_s", failure) < 0)
        return -EINVAL;

    json_auto_t *pruned = api_call(invocation, "POST", "/v1/prune", body, failure);
    if (!pruned)
        return -EIO;

    g_autofree char *size = g_format_size((guint64)get_int(pruned, "bytes"));
    g_autofree char *missed = format_value(json_object_get(pruned, "unreachable"));
    int records = (int)get_int(pruned, "records"), receipts = (int)get_int(pruned, "receipts");
    say_outcome(invocation, pruned, "%s %d kept record%s and %d receipt%s (%s)",
                dry_run ? "Would delete" : "Deleted", records, records == 1 ? "" : "s", receipts,
                receipts == 1 ? "" : "s", size);
    if (json_array_size(json_object_get(pruned, "unreachable")) > 0)
        remark("These hosts of the fleet did not answer: %s", missed);
    return 0;
}
