#include "clients/cli/client/identity.h"

#include <fcntl.h>
#include <gio/gio.h>
#include <string.h>
#include <sys/file.h>

#include "clients/cli/shell/output.h"
#include "common/fields.h"
#include "keys/evidence/age.h"
#include "keys/evidence/identities.h"

char *identity_own_path(void)
{
    return g_build_filename(g_get_user_config_dir(), "mayfly", "identity.txt", NULL);
}

/* The output of age-keygen, with up to two arguments and `input` on its standard input. */
static char *run_keygen(const char *option, const char *path, const char *input,
                        struct failure *failure)
{
    g_autofree char *program = age_find("age-keygen", failure);
    g_autoptr(GError) error = NULL;
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;

    if (!program)
        return NULL;

    g_autoptr(GSubprocess) keygen =
        g_subprocess_newv(NAMES(program, option, path),
                          G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                              G_SUBPROCESS_FLAGS_STDERR_PIPE,
                          &error);
    if (keygen && g_subprocess_communicate_utf8(keygen, input, NULL, &output, &errors, &error) &&
        g_subprocess_get_successful(keygen))
        return g_steal_pointer(&output);

    const char *why = error ? error->message : errors ?: "";
    failure_set(failure, 500, "age_failed", "%s: %.*s", path ?: "age-keygen",
                (int)strcspn(why, "\n"), why);
    return NULL;
}

char *identity_make(struct failure *failure)
{
    return run_keygen(NULL, NULL, NULL, failure);
}

json_t *identity_recipients(struct failure *failure)
{
    g_autofree char *path = identity_own_path();
    g_autofree char *folder = g_path_get_dirname(path);
    AUTO_CLOSE int turn = g_mkdir_with_parents(folder, 0700) < 0
                              ? -1
                              : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (turn < 0 || flock(turn, LOCK_EX) < 0) {
        fail_errno(failure, -errno, "cannot make %s", folder);
        return NULL;
    }
    if (access(path, F_OK) < 0) {
        g_autofree char *made = run_keygen("-o", path, NULL, failure);

        if (!made)
            return NULL;
        remark("Made the age identity %s. Back it up: nothing else opens your kept records.", path);
    }

    g_autofree char *identities = identities_read(path, failure);
    g_autofree char *keys = identities ? run_keygen("-y", NULL, identities, failure) : NULL;
    if (!keys)
        return NULL;

    g_auto(GStrv) lines = g_strsplit(g_strstrip(keys), "\n", -1);
    json_t *recipients = json_array();
    for (char **line = lines; *line; line++)
        json_array_append_new(recipients, json_string(*line));
    return recipients;
}
