/* What is on the screen: a copy kept by XDamage, screenshots of it, and the viewer's feed.
 *
 * There is one screen per process, served on the default GLib main loop over an X connection of
 * its own. Only pixels that really changed count, and the pointer is never among them. */
#pragma once

#include <glib.h>

#include "common/protocol/shot_options.h"

/* Connects to `display` (such as ":0"), and feeds the viewer on `feed_fd`, which it takes (-1 for
 * none). */
int screen_start(const char *display, int feed_fd, struct failure *failure);

/* A file of the screen as it is now, with `marks` (see marks.h) unless that is NULL. */
GBytes *screen_shoot(const struct shot_options *options, const GArray *marks,
                     struct failure *failure);

/* Gets tight boxes round the pixels that changed since its last call. Must not call screen_sync. */
typedef void screen_listener(const struct rect *changed, size_t count, void *user);

void screen_listen(screen_listener *listener, void *user);

/* Takes in all that the X server has drawn so far. Listeners run before it returns. */
void screen_sync(void);

/* Syncs, and then takes nothing in until the next sync or screenshot. */
void screen_doze(void);

/* Syncs, and makes the screen as it is now the baseline. */
void screen_mark(void);

/* An array of struct rect: tight boxes round what differs from the baseline, as of the last sync.
 * Changes more than 16 pixels apart get separate boxes. What changed and changed back gets none. */
GArray *screen_diff(void);

/* Whether a pixel of `area` does. */
bool screen_differs(struct rect area);

struct rect screen_bounds(void);

/* Whether `area` is all of one colour, as of the last sync. */
bool screen_is_plain(struct rect area);

/* Encodes a screenshot like the last one ahead of the request: for use while waiting for quiet. */
void screen_prepare_shot(void);
