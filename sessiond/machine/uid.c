#include "sessiond/machine/uid.h"

#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/scope.h"

/* Neither Debian nor systemd hands these out. The second is for containers with 65536 ids. */
static const struct range {
    uid_t first;
    uid_t pairs;
} ranges[] = { { 0x70000000, 1 << 22 }, { 60578, 303 } };

static bool is_mapped(const char *map_path, const struct range *range)
{
    g_autofree char *map = NULL;

    if (!g_file_get_contents(map_path, &map, NULL, NULL))
        return false;
    for (char *at = map;;) {
        unsigned long first = strtoul(at, &at, 10);
        (void)strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);

        if (count == 0)
            return false;
        if (first <= range->first && range->first + 2UL * range->pairs <= first + count)
            return true;
    }
}

/* An abstract socket's name is a lock that all daemons see and that ends with this process. */
static bool claim(uid_t uid)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    AUTO_CLOSE int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    g_snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "mayfly-uid-%u", uid);
    if (lock < 0 || getpwuid(uid) || getpwuid(uid + 1) || getgrgid(uid) || getgrgid(uid + 1) ||
        bind(lock, (struct sockaddr *)&address, sizeof(address)) < 0)
        return false;
    (void)take_fd(&lock);
    return true;
}

static uid_t claim_pair(void)
{
    for (const struct range *range = ranges; range < ranges + G_N_ELEMENTS(ranges); range++) {
        if (!is_mapped("/proc/self/uid_map", range) || !is_mapped("/proc/self/gid_map", range))
            continue;
        for (uid_t i = 0; i < MIN(range->pairs, 4096); i++) {
            uid_t uid = range->first + 2 * (((uid_t)getpid() + i) % range->pairs);

            if (claim(uid))
                return uid;
        }
    }
    return UID_NONE;
}

uid_t uid_for_guest(void)
{
    static uid_t claimed;

    if (geteuid() == 0 && claimed == 0)
        claimed = claim_pair();
    return claimed;
}

uid_t uid_for_helpers(void)
{
    uid_t guest = uid_for_guest();

    return guest == 0 || guest == UID_NONE ? guest : guest + 1;
}
