#include "clients/cli/shell/browser.h"

#include <fcntl.h>
#include <string.h>

#include "clients/cli/shell/command.h"
#include "clients/cli/shell/output.h"
#include "common/fields.h"
#include "common/io.h"
#include "common/process.h"

/* An argument is visible to every user of the host, so the browser is given a private file that
 * leads on to the link and its token. */
static char *write_signpost(const char *url)
{
    g_autofree char *folder = g_build_filename(g_get_user_runtime_dir(), "mayfly", NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, url, -1);
    g_autofree char *path = g_strdup_printf("%s/view-%.16s.html", folder, digest);
    g_autofree char *page = g_markup_printf_escaped(
        "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url=%s\"><title>Mayfly</title>",
        url);

    if (g_mkdir_with_parents(folder, 0700) < 0 ||
        io_replace_file(AT_FDCWD, path, page, strlen(page)) < 0)
        return NULL;
    return g_steal_pointer(&path);
}

bool browser_show(const char *url)
{
    const char *chosen = setting("BROWSER");
    g_autofree char *program = g_find_program_in_path(chosen ?: "xdg-open");
    bool is_web = g_str_has_prefix(url, "http://") || g_str_has_prefix(url, "https://");
    bool has_screen = chosen || setting("DISPLAY") || setting("WAYLAND_DISPLAY");
    g_autofree char *signpost = program && is_web && has_screen ? write_signpost(url) : NULL;
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "MAYFLY_TOKEN");
    pid_t pid;

    if (!signpost || process_spawn(&(struct spawn){ .argv = NAMES(program, signpost),
                                                    .envp = (const char *const *)environment,
                                                    .fds = { -1, -1, -1 },
                                                    .fd_count = 3,
                                                    .outlive = true },
                                   &pid) < 0) {
        remark("No browser can be started here; open the link yourself, or set BROWSER.");
        return false;
    }
    return true;
}

void browser_offer(const struct invocation *invocation, const char *url)
{
    json_auto_t *link = json_pack("{s:s}", "url", url);

    say_outcome(invocation, link, "%s", url);
    if (isatty(STDOUT_FILENO) && !invocation->json && !option_given(invocation, "print"))
        browser_show(url);
}
