#include "sessiond/egress/site/pool.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/fields.h"

#define LOCK(pool) G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&(pool)->lock)

struct waiter {
    const struct need *need;
    int wake_fd;
};

void pool_init(struct pool *pool)
{
    *pool = (struct pool){ .max_idle = 1 };
    g_mutex_init(&pool->lock);
}

void pool_empty(struct pool *pool)
{
    g_queue_clear_full(&pool->links, (GDestroyNotify)link_free);
}

void pool_clear(struct pool *pool)
{
    pool_empty(pool);
    g_mutex_clear(&pool->lock);
}

static bool is_for(const struct need *need, const struct destination *destination, bool tls)
{
    return need->tls == tls && destination_is(destination, &need->route->destination.host);
}

static struct waiter *first_waiter(const struct pool *pool, const struct destination *destination,
                                   bool tls)
{
    for (const GList *each = pool->waiters.head; each; each = each->next)
        if (is_for(((struct waiter *)each->data)->need, destination, tls))
            return each->data;
    return NULL;
}

/* Only the first in a site's line is woken. It wakes the next as it leaves. */
static void wake(const struct pool *pool, const struct destination *destination, bool tls)
{
    const struct waiter *waiter = first_waiter(pool, destination, tls);

    if (waiter)
        eventfd_write(waiter->wake_fd, 1);
}

static void sweep(struct pool *pool)
{
    guint idle = 0;

    for (GList *each = pool->links.head, *next; each; each = next) {
        struct link *link = each->data;

        next = each->next;
        if (link->users == 0 && (link->retired || ++idle > pool->max_idle ||
                                 clock_ms() - link->idle_since_ms > LINK_IDLE_MS)) {
            g_queue_delete_link(&pool->links, each);
            link_free(link);
        }
    }
}

/* Whether it could take a request now. */
static bool is_ready(struct link *link)
{
    if (link->retired || (link->users > 0 && !link->shared))
        return false;
    link->retired = !link_is_alive(link);
    return !link->retired;
}

void pool_add(struct pool *pool, const struct route *route, struct transport *site)
{
    struct link *link = link_new(&route->destination, site->tls != NULL);
    struct failure ignored;
    LOCK(pool);

    link->retired = link_start(link, route, site, &ignored) < 0;
    link->shared = link->http2 != NULL;
    link->idle_since_ms = clock_ms();
    g_queue_push_head(&pool->links, link);
}

bool pool_recall(struct pool *pool, const struct host *host, struct destination *known)
{
    LOCK(pool);

    sweep(pool);
    for (const GList *each = pool->links.head; each; each = each->next) {
        struct link *link = each->data;

        if (destination_is(&link->destination, host) && (link->users > 0 || is_ready(link))) {
            *known = link->destination;
            return true;
        }
    }
    return false;
}

/* A link that is ready, or else a new one if the site has room for it. */
static struct link *find(struct pool *pool, const struct need *need, bool *is_new)
{
    const struct destination *destination = &need->route->destination;
    int busy = 0;

    for (const GList *each = pool->links.head; each; each = each->next) {
        struct link *link = each->data;

        if (!is_for(need, &link->destination, link->tls))
            continue;
        busy += link->users > 0 && !link->shared;
        if (!is_ready(link))
            continue;
        if (!need->fresh && destination_covers(destination, &link->destination))
            return link;
        link->retired = true;
    }
    /* A server with one thread would wait on an idle connection, and never see the new one. */
    sweep(pool);
    *is_new = busy < POOL_LINKS_PER_SITE;
    if (!*is_new)
        return NULL;
    g_queue_push_head(&pool->links, link_new(destination, need->tls));
    return pool->links.head->data;
}

static int await(struct pool *pool, struct waiter *waiter)
{
    struct route *route = waiter->need->route;

    if (waiter->wake_fd < 0 && (waiter->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return -errno;

    struct pollfd fds[] = { { waiter->wake_fd, POLLIN, 0 }, { route->watched_fd, POLLRDHUP, 0 } };
    g_mutex_unlock(&pool->lock);
    transport_close(&route->early);

    int ready = (int)TEMP_FAILURE_RETRY(poll(fds, 2, -1));
    eventfd_read(waiter->wake_fd, &(eventfd_t){ 0 });
    g_mutex_lock(&pool->lock);
    return ready < 0 || fds[1].revents ? -ECANCELED : 0;
}

static int reserve(struct pool *pool, const struct need *need, struct link **out, bool *is_new)
{
    const struct destination *destination = &need->route->destination;
    struct waiter waiter = { need, -1 };
    struct link *link = NULL;
    int r = 0;
    LOCK(pool);

    g_queue_push_tail(&pool->waiters, &waiter);
    while (r == 0 && (first_waiter(pool, destination, need->tls) != &waiter ||
                      !(link = find(pool, need, is_new))))
        r = await(pool, &waiter);
    g_queue_remove(&pool->waiters, &waiter);
    close_fd(&waiter.wake_fd);
    wake(pool, destination, need->tls);
    if (!link)
        return r;
    link->users++;
    *out = link;
    return 0;
}

static int connect_link(struct pool *pool, const struct need *need, struct link *link,
                        struct failure *failure)
{
    const char *const *protocols = need->http2 ? NAMES("h2", "http/1.1") : NAMES("http/1.1");
    struct transport site = TRANSPORT_CLOSED;
    int r = link_dial(need->route, need->tls, protocols, &site, failure)
                ?: link_start(link, need->route, &site, failure);
    LOCK(pool);

    link->shared = link->http2 != NULL;
    if (link->shared)
        wake(pool, &link->destination, link->tls);
    return r;
}

int pool_take(struct pool *pool, const struct need *need, struct link **out,
              struct failure *failure)
{
    struct link *link = NULL;
    bool is_new = false;
    int r = reserve(pool, need, &link, &is_new);

    if (!link)
        return fail_errno(failure, r, "no connection to the site became free");
    if (is_new && (r = connect_link(pool, need, link, failure)) < 0) {
        pool_return(pool, link, false);
        return r;
    }
    transport_close(&need->route->early);
    if (!link->http2)
        link->transport.watched_fd = need->route->watched_fd;
    *out = link;
    return !is_new;
}

void pool_return(struct pool *pool, struct link *link, bool reusable)
{
    LOCK(pool);

    link->users--;
    link->retired |= !reusable;
    link->idle_since_ms = clock_ms();
    g_queue_remove(&pool->links, link);
    g_queue_push_head(&pool->links, link);
    wake(pool, &link->destination, link->tls);
    sweep(pool);
}
