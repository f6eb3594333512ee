#include "sessiond/egress/net/dial.h"

#include <netdb.h>
#include <poll.h>
#include <string.h>

#include "common/clock.h"

enum {
    CONNECT_MS = 20000,
    HEAD_START_MS = 250, /* what one address gets before the next joins the race */
};

bool destination_is(const struct destination *destination, const struct host *host)
{
    return destination->host.port == host->port && strcmp(destination->host.name, host->name) == 0;
}

static bool has_address(const struct destination *destination, const struct address *address)
{
    for (size_t i = 0; i < destination->count; i++)
        if (memcmp(&destination->addresses[i], address, sizeof(*address)) == 0)
            return true;
    return false;
}

bool destination_covers(const struct destination *whole, const struct destination *part)
{
    for (size_t i = 0; i < part->count; i++)
        if (!has_address(whole, &part->addresses[i]))
            return false;
    return destination_is(whole, &part->host) && whole->in_guest == part->in_guest;
}

static void add(struct destination *destination, const struct address *address, bool own)
{
    destination->addresses[destination->count] = *address;
    destination->own[destination->count++] = own;
}

int destination_resolve(struct destination *destination, struct failure *failure)
{
    static const struct address loopback_v4 = { { [10] = 0xff, 0xff, 127, 0, 0, 1 } };
    static const struct address loopback_v6 = { { [15] = 1 } };
    const struct host *host = &destination->host;
    struct addrinfo *found;
    struct address address;

    destination->count = 0;
    if (host->kind == HOST_LOCALHOST) {
        add(destination, &loopback_v4, true);
        add(destination, &loopback_v6, true);
        return 0;
    }
    if (host->kind == HOST_ADDRESS) {
        add(destination, &host->address, address_is_own(&host->address));
        return 0;
    }

    int r = getaddrinfo(host->name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    if (r != 0)
        return refuse(failure, 502, "name_not_found",
                      "The name %s could not be resolved: %s. Check its spelling.", host->name,
                      gai_strerror(r));
    for (const struct addrinfo *each = found;
         each && destination->count < DESTINATION_MAX_ADDRESSES; each = each->ai_next)
        if (address_from_socket(each->ai_addr, &address))
            add(destination, &address, address_is_own(&address));
    freeaddrinfo(found);
    return 0;
}

struct host destination_address(const struct destination *destination, size_t index)
{
    char text[INET6_ADDRSTRLEN];
    struct host host = { 0 };

    address_format(&destination->addresses[index], text);
    host_parse_name(text, &host);
    host.port = destination->host.port;
    return host;
}

bool destination_matches(const struct destination *destination, const struct rule *rule)
{
    if (rule_matches(rule, &destination->host))
        return true;
    if (rule->kind != RULE_ADDRESSES && rule->kind != RULE_LOCALHOST)
        return false;
    for (size_t i = 0; i < destination->count; i++) {
        struct host host = destination_address(destination, i);

        if (rule_matches(rule, &host) ||
            rule_has_address(rule, &destination->addresses[i], host.port))
            return true;
    }
    return false;
}

static int start_connecting(const struct address *address, int port)
{
    struct sockaddr_storage target;
    socklen_t size = address_to_socket(address, port, &target);
    AUTO_CLOSE int fd = socket(target.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || (connect(fd, (struct sockaddr *)&target, size) < 0 && errno != EINPROGRESS))
        return -errno;
    return take_fd(&fd);
}

/* `fds` starts with the watched socket. Returns the winner, and leaves the losers to the caller. */
static int race(const struct destination *destination, struct pollfd *fds, size_t *started)
{
    int64_t deadline = clock_ms() + CONNECT_MS;
    size_t running = 0;
    int error = 0;

    while (running > 0 || *started < destination->count) {
        if (*started < destination->count) {
            int fd = start_connecting(&destination->addresses[*started], destination->host.port);

            fds[++*started] = (struct pollfd){ MAX(fd, -1), POLLOUT, 0 };
            if (fd < 0) {
                error = error ?: fd;
                continue;
            }
            running++;
        }

        int left = (int)(deadline - clock_ms());
        if (left <= 0)
            return -ETIMEDOUT;
        if (poll(fds, *started + 1, *started < destination->count ? HEAD_START_MS : left) <= 0)
            continue;
        if (fds[0].revents)
            return -ECANCELED;
        for (size_t i = 1; i <= *started; i++) {
            int outcome = 0;

            if (!fds[i].revents)
                continue;
            getsockopt(fds[i].fd, SOL_SOCKET, SO_ERROR, &outcome, &(socklen_t){ sizeof(outcome) });
            if (outcome == 0)
                return take_fd(&fds[i].fd);
            error = -outcome;
            close_fd(&fds[i].fd);
            running--;
        }
    }
    return error ?: -EHOSTUNREACH;
}

int destination_dial(const struct destination *destination, int watched_fd, struct failure *failure)
{
    struct pollfd fds[DESTINATION_MAX_ADDRESSES + 1] = { { watched_fd, POLLRDHUP, 0 } };
    char name[HOST_MAX_TEXT];
    size_t started = 0;
    int fd = race(destination, fds, &started);

    for (size_t i = 1; i <= started; i++)
        close_fd(&fds[i].fd);
    if (fd < 0)
        failure_set(failure, fd == -ETIMEDOUT ? 504 : 502, "unreachable",
                    "Could not connect to %s: %s. Check that its server is running.",
                    host_format(&destination->host, 0, name), g_strerror(-fd));
    return fd;
}
