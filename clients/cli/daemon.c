/* serve, start and stop. */
#include "clients/cli/commands.h"
#include "clients/cli/help.h"
#include "clients/cli/home.h"
#include "common/fields.h"
#include "common/process.h"

static bool wants_help(const struct invocation *invocation)
{
    return g_strv_contains(NAMES("--help", "-h"), word(invocation, 0) ?: "");
}

int run_serve(struct invocation *invocation, struct failure *failure)
{
    g_autofree char *program = process_installed_path("libexec/mayfly/sessiond");

    if (wants_help(invocation)) {
        help_print(invocation->command);
        return 0;
    }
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
    if (wants_help(invocation)) {
        help_print(invocation->command);
        return 0;
    }
    for (unsigned i = 0; word(invocation, i); i++)
        if (g_str_has_prefix(word(invocation, i), "--state-dir"))
            return misuse(failure, "set MAYFLY_STATE_DIR instead, so that every command finds it");
    return require_own(failure)
               ?: home_start_daemon(word(invocation, 0) ? invocation->words : NULL, failure);
}

int run_stop(struct invocation *invocation, struct failure *failure)
{
    return require_own(failure) ?: home_stop_daemon(failure);
}
