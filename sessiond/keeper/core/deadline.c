#include "sessiond/keeper/core/deadline.h"

#include <glib-unix.h>
#include <signal.h>
#include <sys/timerfd.h>
#include <time.h>

#include "common/clock.h"
#include "sessiond/keeper/core/session.h"

static int timer = -1;
static timer_t alarm_clock; /* the kernel continues us at the deadline, even if nobody else can */
static int64_t started_ms;
static int64_t expires_ms;
static int64_t expires_wall_ms;
static int64_t active_ms;
static bool (*has_work)(void);

static bool in_use(void)
{
    return session.state != SESSION_RUNNING || has_work();
}

static int64_t idle_deadline_ms(void)
{
    return in_use() ? INT64_MAX : active_ms + session.spec.idle_s * 1000;
}

static void arm(void)
{
    if (timer < 0)
        return;

    int64_t left = MAX(MIN(expires_ms, idle_deadline_ms()) - clock_ms(), 1);
    struct itimerspec when = { .it_value = { left / 1000, left % 1000 * 1000000 } };
    timerfd_settime(timer, 0, &when, NULL);
    timer_settime(alarm_clock, 0, &when, NULL);
}

static gboolean on_timer(int fd, GIOCondition condition, void *user)
{
    int64_t now = clock_ms();

    if (now < expires_ms && now < idle_deadline_ms()) {
        arm();
        return G_SOURCE_CONTINUE;
    }
    session_close(now >= expires_ms ? "ttl" : "idle", NULL);
    return G_SOURCE_REMOVE;
}

int deadline_start(bool (*is_busy)(void))
{
    struct sigevent wake = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };

    has_work = is_busy;
    if (timer_create(CLOCK_BOOTTIME, &wake, &alarm_clock) < 0)
        return -errno;
    timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer < 0)
        return -errno;
    g_unix_fd_add(timer, G_IO_IN, on_timer, NULL);
    started_ms = active_ms = clock_ms();
    deadline_extend(session.spec.ttl_s);
    return 0;
}

void deadline_extend(int64_t ttl_s)
{
    expires_ms = clock_ms() + ttl_s * 1000;
    expires_wall_ms = clock_wall_ms() + ttl_s * 1000;
    deadline_note_activity();
}

int64_t deadline_age_s(void)
{
    return (clock_ms() - started_ms) / 1000;
}

void deadline_note_activity(void)
{
    active_ms = clock_ms();
    arm();
}

json_t *deadline_json(void)
{
    int64_t now = clock_wall_ms();
    int64_t to_wall = now - clock_ms();

    /* The shown time stays the same from call to call, unless the wall clock was stepped. */
    if (ABS(expires_ms + to_wall - expires_wall_ms) > 1000)
        expires_wall_ms = expires_ms + to_wall;
    return json_pack("{s:o, s:o, s:o?}", "now", clock_json(now), "expires_at",
                     clock_json(expires_wall_ms), "idle_expires_at",
                     in_use() ? NULL : clock_json(idle_deadline_ms() + to_wall));
}
