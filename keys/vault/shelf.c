#include "keys/vault/shelf.h"

#include "common/clock.h"
#include "common/fields.h"
#include "common/text.h"
#include "keys/vault/transfer.h"

enum {
    MAX_CHECKPOINTS = 100,
    ID_BYTES = 8,
    /* All checkpoints' maps and names together may take this much of the vault's memory. */
    QUOTA_PER_MEMORY_BYTE = 4,
    LEAST_MEMORY = 64 << 20,
};

struct shelf {
    struct tree *const *tree; /* the vault may replace it until it is mounted */
    json_t *listing;          /* what `checkpoints` answers, oldest first */
    GPtrArray *checkpoints;   /* in the same order */
};

static uint64_t memory_left(const struct shelf *shelf)
{
    uint64_t left = MAX(store_quota((*shelf->tree)->store) / QUOTA_PER_MEMORY_BYTE, LEAST_MEMORY);

    for (size_t i = 0; i < shelf->checkpoints->len; i++)
        left -= ((const struct checkpoint *)shelf->checkpoints->pdata[i])->memory;
    return left;
}

static int take(struct shelf *shelf, GBytes *attachment, struct checkpoint **out,
                struct failure *failure)
{
    if (shelf->checkpoints->len >= MAX_CHECKPOINTS)
        return refuse(failure, 409, "too_many_checkpoints",
                      "a session holds at most %d checkpoints: delete one", MAX_CHECKPOINTS);

    int r = checkpoint_take(*shelf->tree, attachment, memory_left(shelf), out);
    if (r == -ENOMEM)
        return refuse(failure, 409, "too_many_checkpoints",
                      "the checkpoints' lists of files would take more than a quarter of disk_mb "
                      "in memory: delete a checkpoint");
    return r < 0 ? fail_to_store(failure, r, "take the checkpoint") : 0;
}

static void on_checkpoint(struct call *call, struct message *request, void *user)
{
    struct shelf *shelf = user;
    struct checkpoint *checkpoint;
    struct failure failure;

    if (take(shelf, request->blob, &checkpoint, &failure) < 0) {
        call_fail(call, &failure);
        return;
    }

    g_autofree char *id = g_strdup(get_text(request->body, "id")) ?: text_random_hex(ID_BYTES);
    json_t *entry =
        json_pack("{s:s, s:o, s:I, s:I}", "id", id, "time", clock_json(clock_wall_ms()), "bytes",
                  (json_int_t)checkpoint->bytes, "inodes", (json_int_t)checkpoint->items->len);
    json_array_append(shelf->listing, entry);
    g_ptr_array_add(shelf->checkpoints, checkpoint);
    call_reply(call, MESSAGE(entry));
}

static void on_list(struct call *call, struct message *request, void *user)
{
    const struct shelf *shelf = user;

    call_reply(call, MESSAGE(json_pack("{s:O}", "checkpoints", shelf->listing)));
}

/* The index of the checkpoint that the request names, or -1 once the call was refused. */
static int find(const struct shelf *shelf, struct call *call, const struct message *request)
{
    const char *id = get_text(request->body, "checkpoint");

    for (unsigned i = 0; i < shelf->checkpoints->len; i++)
        if (g_strcmp0(id, get_text(json_array_get(shelf->listing, i), "id")) == 0)
            return (int)i;
    call_refuse(call, 404, "unknown_checkpoint",
                "the session has no checkpoint with that id: list its checkpoints");
    return -1;
}

static void on_delete(struct call *call, struct message *request, void *user)
{
    struct shelf *shelf = user;
    int index = find(shelf, call, request);

    if (index < 0)
        return;
    json_array_remove(shelf->listing, (size_t)index);
    checkpoint_unref(g_ptr_array_remove_index(shelf->checkpoints, (unsigned)index));
    call_reply(call, MESSAGE(json_object()));
}

static void on_export(struct call *call, struct message *request, void *user)
{
    const struct shelf *shelf = user;
    json_t *folders = json_object_get(request->body, "folders");
    int index = find(shelf, call, request);

    if (index >= 0)
        transfer_out(
            call,
            exporter_new(shelf->checkpoints->pdata[index], json_is_array(folders) ? folders : NULL),
            message_take_fd(request, 0));
}

void shelf_serve(struct channel *channel, struct tree *const *tree)
{
    static const struct channel_op ops[] = {
        { "checkpoint", on_checkpoint },
        { "checkpoints", on_list },
        { "checkpoint_delete", on_delete },
        { "export", on_export },
        { NULL },
    };
    static struct shelf shelf;

    shelf = (struct shelf){ tree, json_array(), g_ptr_array_new() };
    channel_serve(channel, ops, &shelf);
}
