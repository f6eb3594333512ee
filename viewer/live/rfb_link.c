#include "viewer/live/rfb_link.h"

#include <fcntl.h>
#include <glib-unix.h>

#include "common/io.h"
#include "common/scope.h"

enum {
    STALL_LIMIT_S = 25,
    LAST_WAIT_MS = 5000, /* the library's own, after that; it cannot be shorter */
};

/* The library sets up its process-wide mutexes afresh for each screen. */
static GMutex library_lock;

static rfbScreenInfoPtr screen_new(struct image canvas)
{
    rfbLogEnable(FALSE);

    rfbScreenInfoPtr screen =
        rfbGetScreen(NULL, NULL, canvas.width, canvas.height, 8, 3, sizeof(uint32_t));
    if (!screen)
        return NULL;
    screen->frameBuffer = (char *)canvas.pixels;
    screen->serverFormat.redShift = 16;
    screen->serverFormat.blueShift = 0;
    screen->serverFormat.depth = screen->depth = 24;
    screen->desktopName = "Mayfly";
    screen->alwaysShared = TRUE;
    screen->cursor = NULL; /* it is painted into the canvas */
    screen->deferUpdateTime = 0;
    screen->maxClientWait = LAST_WAIT_MS;
    return screen;
}

/* A shutdown wakes a thread that blocks in write, but not one that waits in the library's select.
 */
static bool make_blocking(int fd)
{
    const struct timeval limit = { STALL_LIMIT_S, 0 };

    return g_unix_set_fd_nonblocking(fd, FALSE, NULL) &&
           setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) == 0;
}

/* A new client spends 100 ms looking for a WebSocket request, and then sends its own greeting.
 * So it is made on a stand-in that has already said "RFB", and then moved to the real socket. */
static rfbClientPtr client_new(rfbScreenInfoPtr screen, int fd)
{
    AUTO_CLOSE int stand_in = -1, other_end = -1;

    if (io_socket_pair(&stand_in, &other_end) < 0 || io_write_all(other_end, "RFB ", 4) < 0)
        return NULL;

    rfbClientPtr client = rfbNewClient(screen, take_fd(&stand_in));
    if (!client || !make_blocking(fd) || dup3(fd, client->sock, O_CLOEXEC) < 0)
        return NULL;
    client->protocolMajorVersion = rfbProtocolMajorVersion;
    client->protocolMinorVersion = rfbProtocolMinorVersion;
    client->state = RFB_INITIALISATION;
    return client;
}

rfbClientPtr rfb_link_new(int fd, struct image canvas)
{
    g_mutex_lock(&library_lock);

    rfbScreenInfoPtr screen = screen_new(canvas);
    rfbClientPtr client = screen ? client_new(screen, fd) : NULL;
    if (screen && !client)
        rfbScreenCleanup(screen);
    g_mutex_unlock(&library_lock);
    return client;
}

void rfb_link_free(rfbClientPtr client)
{
    if (!client)
        return;

    rfbScreenInfoPtr screen = client->screen;
    g_mutex_lock(&library_lock);
    rfbClientConnectionGone(client); /* the screen's cleanup passes over a client that is closed */
    rfbScreenCleanup(screen);
    g_mutex_unlock(&library_lock);
}
