#include "sessiond/machine/folders.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "common/fields.h"

enum {
    MAX_FOLDERS = 16,
    MAX_HOST_PATH = 2048,
    MAX_GUEST_PATH = 255,
};

static const char *const modes[] = { "read", "copy", "write", NULL };

static bool holds(const char *outer, const char *inner)
{
    size_t length = strlen(outer);

    return g_str_equal(outer, "/") ||
           (strncmp(outer, inner, length) == 0 && (inner[length] == '/' || inner[length] == '\0'));
}

bool folders_overlap(const char *one, const char *other)
{
    return holds(one, other) || holds(other, one);
}

static char *read_host(struct fields *f, const char *state_dir)
{
    fields_require(f, "host");

    const char *typed = fields_text(f, "host", MAX_HOST_PATH, NULL);
    if (f->error < 0)
        return NULL;
    if (typed[0] != '/') {
        fields_refuse(f, "host", "invalid_folder", "%s is not an absolute path", typed);
        return NULL;
    }

    g_autofree char *state = realpath(state_dir, NULL) ?: g_canonicalize_filename(state_dir, NULL);
    char *host = realpath(typed, NULL);
    if (!host)
        fields_refuse(f, "host", "invalid_folder", "cannot find %s on the daemon's host: %s", typed,
                      strerror(errno));
    else if (!g_file_test(host, G_FILE_TEST_IS_DIR))
        fields_refuse(f, "host", "invalid_folder",
                      "%s is not a folder: grant its folder, or send it with PUT /files", typed);
    else if (!g_utf8_validate(host, -1, NULL))
        fields_refuse(f, "host", "invalid_folder", "%s leads to a path that is not UTF-8", typed);
    else if (folders_overlap(host, state))
        fields_refuse(f, "host", "invalid_folder",
                      "%s overlaps the state directory %s, which holds the owner's token: grant a "
                      "narrower folder",
                      typed, state);
    else if (holds("/proc", host) || holds("/sys", host) ||
             (holds("/dev", host) && !g_str_has_prefix(host, "/dev/shm/")))
        fields_refuse(f, "host", "invalid_folder",
                      "%s belongs to the kernel: grant a folder of files", typed);
    return host;
}

static char *read_guest(struct fields *f, const char *host)
{
    g_autofree char *fallback = g_path_get_basename(host);
    const char *typed = fields_text(f, "guest", MAX_GUEST_PATH, fallback);
    g_auto(GStrv) parts = g_strsplit(typed, "/", -1);
    g_autofree char *rooted = g_canonicalize_filename(typed, "/");

    if (typed[0] == '/' || rooted[1] == '\0' || g_strv_contains((const char *const *)parts, ".."))
        fields_refuse(f, "guest", "invalid_folder",
                      "\"%s\" is not a path below the guest's home: write one like \"project\"",
                      typed);
    return g_strdup(rooted + 1);
}

static int validate_folder(json_t *folders, size_t index, const char *state_dir,
                           struct failure *failure)
{
    g_autofree char *place = g_strdup_printf("folders[%zu]", index);
    struct fields f =
        fields_open(json_array_get(folders, index), place, NAMES("host", "guest", "mode"), failure);
    g_autofree char *host = read_host(&f, state_dir);

    if (f.error < 0)
        return f.error;

    g_autofree char *guest = read_guest(&f, host);
    int mode = fields_choice(&f, "mode", modes, 0);
    for (size_t i = 0; i < index; i++)
        if (folders_overlap(guest, get_text(json_array_get(folders, i), "guest")))
            fields_refuse(&f, "guest", "invalid_folder",
                          "\"%s\" overlaps folders[%zu]: give each folder a place of its own",
                          guest, i);
    if (f.error < 0)
        return f.error;
    json_array_set_new(folders, index,
                       json_pack("{ssssss}", "host", host, "guest", guest, "mode", modes[mode]));
    return 0;
}

int folders_validate(json_t *folders, const char *state_dir, struct failure *failure)
{
    if (!folders || json_is_null(folders))
        return 0;
    if (!json_is_array(folders) || json_array_size(folders) > MAX_FOLDERS)
        return refuse(failure, 400, "invalid_folder", "folders: must be a list of at most %d",
                      MAX_FOLDERS);
    for (size_t i = 0; i < json_array_size(folders); i++) {
        int r = validate_folder(folders, i, state_dir, failure);
        if (r < 0)
            return r;
    }
    return 0;
}
