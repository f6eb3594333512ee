/* This installation: serve, start, stop, demo and completion. */
#include <fcntl.h>
#include <stdio.h>

#include "clients/cli/client/daemon.h"
#include "clients/cli/client/home.h"
#include "clients/cli/commands/commands.h"
#include "common/fields.h"
#include "common/io.h"
#include "common/process.h"

enum {
    MAX_SCRIPT = 64 << 10
};

int run_serve(struct invocation *invocation, struct failure *failure)
{
    g_autofree char *program = process_installed_path("libexec/mayfly/sessiond");

    g_ptr_array_insert(invocation->words, 0, program);
    execv(program, (char **)invocation->words->pdata);
    return fail_errno(failure, -errno, "cannot run %s", program);
}

static int require_own(struct failure *failure)
{
    if (home_is_remote())
        return refuse(failure, 409, "remote", "MAYFLY_URL is set, and this is for your own daemon");
    return 0;
}

int run_start(struct invocation *invocation, struct failure *failure)
{
    for (unsigned i = 0; word(invocation, i); i++)
        if (g_str_has_prefix(word(invocation, i), "--state-dir"))
            return misuse(failure, "set MAYFLY_STATE_DIR instead, so that every command finds it");
    return require_own(failure)
               ?: daemon_start(word(invocation, 0) ? invocation->words : NULL, failure);
}

int run_stop(struct invocation *invocation, struct failure *failure)
{
    return require_own(failure) ?: daemon_stop(failure);
}

int run_demo(struct invocation *invocation, struct failure *failure)
{
    g_autofree char *data = process_installed_path("share/mayfly");
    g_autofree char *self = process_installed_path("bin/mayfly");

    /* Python takes the module from the current folder, and with -E and -s from nowhere else. */
    if (chdir(data) < 0)
        return fail_errno(failure, -errno, "Mayfly's installation lacks %s", data);
    execl("/usr/bin/python3", "/usr/bin/python3", "-BEs", "-m", "demo", self, NULL);
    return fail_errno(failure, -errno, "cannot run /usr/bin/python3, which the demo needs");
}

int run_completion(struct invocation *invocation, struct failure *failure)
{
    const char *shell = word(invocation, 0);

    if (!g_strv_contains(NAMES("bash", "zsh", "fish"), shell))
        return misuse(failure, "the shell must be bash, zsh or fish, not \"%s\"", shell);

    g_autofree char *name = g_strconcat("share/mayfly/completion/mayfly.", shell, NULL);
    g_autofree char *path = process_installed_path(name);
    g_autoptr(GBytes) script = NULL;
    int r = io_read_file(AT_FDCWD, path, MAX_SCRIPT, &script);

    if (r < 0)
        return fail_errno(failure, r, "cannot read %s", path);
    printf("%.*s", (int)g_bytes_get_size(script), (const char *)g_bytes_get_data(script, NULL));
    return 0;
}
