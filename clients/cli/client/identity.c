#include "clients/cli/client/identity.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "clients/cli/shell/output.h"
#include "common/fields.h"
#include "keys/evidence/age.h"

char *identity_own_path(void)
{
    return g_build_filename(g_get_user_config_dir(), "mayfly", "identity.txt", NULL);
}

char *identity_run_keygen(const char *option, const char *path, struct failure *failure)
{
    g_autofree char *program = age_find("age-keygen", failure);
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;
    int status = -1;

    if (!program)
        return NULL;
    if (g_spawn_sync(NULL, (char **)NAMES(program, option, path), NULL, 0, NULL, NULL, &output,
                     &errors, &status, NULL) &&
        status == 0)
        return g_steal_pointer(&output);
    failure_set(failure, 500, "age_failed", "%s: %.*s", path ?: "age-keygen",
                (int)strcspn(errors ?: "", "\n"), errors ?: "");
    return NULL;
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
        g_autofree char *made = identity_run_keygen("-o", path, failure);

        if (!made)
            return NULL;
        remark("Made the age identity %s. Back it up: nothing else opens your kept records.", path);
    }

    g_autofree char *keys = identity_run_keygen("-y", path, failure);
    if (!keys)
        return NULL;

    g_auto(GStrv) lines = g_strsplit(g_strstrip(keys), "\n", -1);
    json_t *recipients = json_array();
    for (char **line = lines; *line; line++)
        json_array_append_new(recipients, json_string(*line));
    return recipients;
}
