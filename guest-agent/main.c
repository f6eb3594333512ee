/* The one program of ours in the sandbox: it runs the desktop and answers the keeper. */
#include <glib.h>
#include <signal.h>

#include "common/channel.h"

static void on_close(void *loop)
{
    g_main_loop_quit(loop);
}

int main(void)
{
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);

    (void)signal(SIGPIPE, SIG_IGN);
    struct channel *channel = channel_new(CHANNEL_FD, on_close, loop);

    g_main_loop_run(loop);
    channel_free(channel);
    return 0;
}
