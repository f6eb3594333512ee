#include "viewer/live/greeting.h"

#include <poll.h>
#include <string.h>
#include <sys/random.h>

#include "common/clock.h"
#include "common/io.h"
#include "viewer/live/vnc.h"

enum {
    PATIENCE_MS = 120000, /* a person may be typing the password */
    CHOICE_SINCE = 7,     /* minor versions: before this, the server names the security type */
    REASONS_SINCE = 8,
};

struct greeting {
    int fd;
    int64_t deadline_ms;
};

static bool receive(const struct greeting *g, void *data, size_t size)
{
    for (size_t got = 0; got < size;) {
        int64_t left_ms = g->deadline_ms - clock_ms();

        if (left_ms <= 0 || poll(&(struct pollfd){ g->fd, POLLIN, 0 }, 1, (int)left_ms) <= 0)
            return false;

        ssize_t n = read(g->fd, (char *)data + got, size - got);
        if (n <= 0)
            return false;
        got += n;
    }
    return true;
}

static bool say(const struct greeting *g, const void *data, size_t size)
{
    return io_write_all(g->fd, data, size) == 0;
}

static bool say_number(const struct greeting *g, uint32_t number)
{
    uint32_t big = GUINT32_TO_BE(number);

    return say(g, &big, sizeof(big));
}

/* The minor version in use, or 0. Any but the two newer ones means 3.3, as RFC 6143 asks. */
static int agree_version(const struct greeting *g)
{
    char version[sz_rfbProtocolVersionMsg + 1] = "RFB 003.008\n";

    if (!say(g, version, sz_rfbProtocolVersionMsg) ||
        !receive(g, version, sz_rfbProtocolVersionMsg) || !g_str_has_prefix(version, "RFB 003."))
        return 0;
    if (g_str_has_suffix(version, ".008\n"))
        return REASONS_SINCE;
    return g_str_has_suffix(version, ".007\n") ? CHOICE_SINCE : 3;
}

static bool agree_security(const struct greeting *g, int minor, uint8_t type)
{
    uint8_t offer[] = { 1, type }, chosen;

    if (minor < CHOICE_SINCE)
        return say_number(g, type);
    return say(g, offer, sizeof(offer)) && receive(g, &chosen, 1) && chosen == type;
}

/* A connection gets one try at a new challenge, so the comparison's timing tells nothing. */
static bool check_password(const struct greeting *g, const char *password)
{
    uint8_t challenge[CHALLENGESIZE], response[CHALLENGESIZE];

    if (getrandom(challenge, sizeof(challenge), 0) != sizeof(challenge) ||
        !say(g, challenge, sizeof(challenge)) || !receive(g, response, sizeof(response)))
        return false;

    /* The library leaves the bytes as they were if its cipher fails. */
    bool echoed = memcmp(challenge, response, sizeof(response)) == 0;
    rfbEncryptBytes(challenge, (char *)password);
    return !echoed && memcmp(challenge, response, sizeof(response)) == 0;
}

bool greeting_exchange(int fd, const char *password)
{
    static const char reason[] = "wrong password";
    const struct greeting g = { fd, clock_ms() + PATIENCE_MS };
    int minor = agree_version(&g);

    if (!minor || !agree_security(&g, minor, password ? rfbSecTypeVncAuth : rfbSecTypeNone))
        return false;
    if (!password)
        return minor < REASONS_SINCE || say_number(&g, rfbVncAuthOK);
    if (check_password(&g, password))
        return say_number(&g, rfbVncAuthOK);
    if (say_number(&g, rfbVncAuthFailed) && minor >= REASONS_SINCE &&
        say_number(&g, strlen(reason)))
        say(&g, reason, strlen(reason));
    return false;
}
