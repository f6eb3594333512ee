#include "guest-agent/chromium/events/sockets.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/devtools.h"

enum {
    MAX_SOCKETS = 256,
    ANSWER_MS = 1000,
    FOLLOW_MS = 350,
    /* A socket that has left this many messages in a row unanswered only reports. */
    MAX_MISSES = 2,
    /* A page that goes on sending after the actions is keeping its line open. */
    MAX_LATE_MESSAGES = 2,
};

struct socket {
    int64_t sent_ms;     /* 0 unless the batch sent on it */
    int64_t answered_ms; /* 0 until something has come since */
    int misses;
};

static GHashTable *sockets; /* by the browser's id */
static bool acting;
static int late_messages;

static GHashTable *table(void)
{
    return sockets = sockets ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void count_miss(struct socket *socket)
{
    if (socket->sent_ms && !socket->answered_ms && clock_ms() >= socket->sent_ms + ANSWER_MS)
        socket->misses++;
}

static void on_sent(const char *id)
{
    struct socket *socket = g_hash_table_lookup(table(), id);

    if (!acting && late_messages++ >= MAX_LATE_MESSAGES)
        return;
    if (!socket) {
        /* The sockets of a page that goes are not always reported as closed. */
        if (g_hash_table_size(sockets) >= MAX_SOCKETS)
            g_hash_table_remove_all(sockets);
        socket = g_new0(struct socket, 1);
        g_hash_table_insert(sockets, g_strdup(id), socket);
    }
    count_miss(socket);
    socket->sent_ms = clock_ms();
    socket->answered_ms = 0;
}

static void on_received(const char *id)
{
    struct socket *socket = g_hash_table_lookup(table(), id);

    if (socket && socket->sent_ms && clock_ms() < socket->sent_ms + ANSWER_MS) {
        socket->answered_ms = clock_ms();
        socket->misses = 0;
    }
}

void sockets_on_event(const char *method, json_t *params)
{
    const char *id = get_text(params, "requestId") ?: "";

    if (is(method, "Network.webSocketCreated") || is(method, "Network.webSocketFrameSent"))
        on_sent(id);
    else if (is(method, "Network.webSocketHandshakeResponseReceived") ||
             is(method, "Network.webSocketFrameReceived"))
        on_received(id);
    else if (is(method, "Network.webSocketClosed"))
        g_hash_table_remove(table(), id);
}

static void forget_message(void *id, void *value, void *user)
{
    struct socket *socket = value;

    count_miss(socket);
    socket->sent_ms = socket->answered_ms = 0;
}

void sockets_begin(void)
{
    g_hash_table_foreach(table(), forget_message, NULL);
    acting = true;
}

void sockets_end_actions(void)
{
    acting = false;
    late_messages = 0;
}

struct times {
    int64_t answer_due, answered;
};

static void add_times(void *id, void *value, void *user)
{
    const struct socket *socket = value;
    struct times *times = user;

    times->answered = MAX(times->answered, socket->answered_ms);
    if (socket->sent_ms && !socket->answered_ms && socket->misses < MAX_MISSES)
        times->answer_due = MAX(times->answer_due, socket->sent_ms + ANSWER_MS);
}

static struct times find_times(void)
{
    struct times times = { 0 };

    g_hash_table_foreach(table(), add_times, &times);
    return times;
}

int64_t sockets_answer_due(void)
{
    return find_times().answer_due;
}

int64_t sockets_due(void)
{
    struct times times = find_times();

    return MAX(times.answer_due, times.answered ? times.answered + FOLLOW_MS : 0);
}

int64_t sockets_answered_at(void)
{
    return find_times().answered;
}
