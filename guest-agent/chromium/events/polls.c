#include "guest-agent/chromium/events/polls.h"

#include <glib.h>

#include "common/clock.h"

enum {
    MAX_ADDRESSES = 4096,
    /* A script that asks one address more often than this, one request after another, polls. */
    MAX_REPEATS = 3,
    /* A long poll lasts this long at least, and is renewed this soon after its end. */
    LONG_POLL_MS = 500,
    RENEWAL_MS = 100,
    /* What is asked this long after a batch is no longer its doing. */
    IDLE_MS = 1500,
};

static GHashTable *repeats;   /* how often each was asked since the actions ended */
static GHashTable *idle_asks; /* and how often between batches */
static bool acting;
static int64_t idle_from_ms;
static char *long_poll;
static int64_t long_poll_ended_ms;

static int tally(GHashTable **table, const char *address, int more)
{
    *table = *table ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    int count = GPOINTER_TO_INT(g_hash_table_lookup(*table, address));
    if (g_hash_table_size(*table) >= MAX_ADDRESSES)
        g_hash_table_remove_all(*table);
    count = MIN(count + more, MAX_REPEATS + 1);
    g_hash_table_insert(*table, g_strdup(address), GINT_TO_POINTER(count));
    return count;
}

void polls_begin(void)
{
    acting = true;
    idle_from_ms = INT64_MAX;
}

void polls_end_actions(void)
{
    acting = false;
    g_clear_pointer(&repeats, g_hash_table_unref);
}

void polls_end_batch(void)
{
    idle_from_ms = clock_ms() + IDLE_MS;
}

enum poll polls_note_start(const char *address, bool overlaps)
{
    if (g_strcmp0(long_poll, address) == 0 && clock_ms() - long_poll_ended_ms < RENEWAL_MS)
        return POLL_CERTAIN;
    if (acting)
        return POLL_NONE;

    int count = tally(&repeats, address, !overlaps);
    int idle_count = tally(&idle_asks, address, clock_ms() >= idle_from_ms);

    if (count > MAX_REPEATS)
        return POLL_CERTAIN;
    return count > 1 || idle_count > 1 ? POLL_LIKELY : POLL_NONE;
}

void polls_note_end(const char *address, int64_t took_ms)
{
    if (took_ms < LONG_POLL_MS)
        return;
    g_free(long_poll);
    long_poll = g_strdup(address);
    long_poll_ended_ms = clock_ms();
}
