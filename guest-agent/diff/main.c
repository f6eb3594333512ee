/* Serves one `diff {folder, format}` call on CHANNEL_FD, and exits. */
#include <fcntl.h>
#include <glib-unix.h>
#include <stdlib.h>

#include "common/channel.h"
#include "common/fields.h"
#include "common/protocol/layout.h"
#include "common/text.h"
#include "guest-agent/diff/diff.h"

enum {
    ANSWER_MS = 60000
};

enum format {
    FORMAT_LIST,
    FORMAT_PATCH,
    FORMAT_TAR,
};

static char *choose_folder(struct fields *f)
{
    json_auto_t *copies = json_loads(getenv(GUEST_SETTING_COPIES) ?: "[]", 0, NULL);
    const char *only =
        json_array_size(copies) == 1 ? json_string_value(json_array_get(copies, 0)) : NULL;
    const char *folder = fields_text(f, "folder", PATH_MAX, only);
    g_autofree char *names = json_dumps(copies, 0);

    if (json_array_size(copies) == 0)
        fields_refuse(f, "folder", "unknown_folder",
                      "the session has no folder with the mode `copy`, so nothing to compare");
    else if (!folder || !has_text(copies, folder))
        fields_refuse(f, "folder", "unknown_folder", "must be one of the copied folders: %s",
                      names);
    return g_strdup(folder);
}

static int open_layer(const char *folder, const char *layer)
{
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    g_autofree char *path = g_build_filename(GUEST_COPIES, name, layer, NULL);

    return open(path, O_PATH | O_CLOEXEC);
}

static json_t *describe(const char *folder, const GPtrArray *changes)
{
    json_t *list = json_array();

    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        const char *verb = !change->before.st_mode ? "added"
                           : change->after.st_mode ? "modified"
                                                   : "deleted";
        mode_t mode = change->after.st_mode ?: change->before.st_mode;

        json_array_append_new(list,
                              json_pack("{sosssssI}", "path", text_json(change->path), "change",
                                        verb, "type", S_ISLNK(mode) ? "link" : "file", "size",
                                        (json_int_t)change->after.st_size));
    }
    return json_pack("{ssso}", "folder", folder, "changes", list);
}

static int serve(struct channel *channel, struct call *call, struct message *request,
                 struct failure *failure)
{
    struct fields f = fields_open(request->body, "", NAMES("folder", "format"), failure);
    enum format format = fields_choice(&f, "format", NAMES("list", "patch", "tar"), FORMAT_LIST);
    g_autofree char *folder = choose_folder(&f);
    g_autoptr(GPtrArray) changes = NULL;

    if (f.error < 0)
        return f.error;

    struct layers layers = { open_layer(folder, "original"), open_layer(folder, "copy"),
                             open_layer(folder, "upper") };
    int r = compare_layers(&layers, &changes, failure);
    if (r < 0)
        return r;
    if (format == FORMAT_LIST) {
        call_reply(call, MESSAGE(describe(folder, changes)));
        return 0;
    }

    AUTO_CLOSE int out = message_take_fd(request, 0);
    call_reply(call, MESSAGE(NULL));
    channel_drain(channel, ANSWER_MS);
    g_unix_set_fd_nonblocking(out, FALSE, NULL);
    (void)(format == FORMAT_TAR ? export_tar : export_patch)(&layers, changes, out);
    return 0;
}

static void on_diff(struct call *call, struct message *request, void *channel)
{
    struct failure failure;

    if (serve(channel, call, request, &failure) < 0)
        call_fail(call, &failure);
    channel_drain(channel, ANSWER_MS);
    exit(0);
}

static void on_closed(void *user)
{
    exit(0);
}

int main(void)
{
    struct channel *channel = channel_new(CHANNEL_FD, on_closed, NULL);

    channel_serve_op(channel, "diff", on_diff, channel);
    for (;;)
        g_main_context_iteration(NULL, TRUE);
}
