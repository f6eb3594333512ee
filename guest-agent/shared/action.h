/* The API's actions: what is valid, and the one form in which the rest of Mayfly sees them.
 *
 * A normal action has `type` and, in screen pixels (brackets mark what may be absent):
 *
 *     click                  [x, y | ref], button, count, [modifiers]
 *     move                   x, y | ref, [modifiers]
 *     mouse_down, mouse_up   [x, y], button, [modifiers]
 *     drag                   path, button, [modifiers]
 *     scroll                 [x, y], dx, dy, unit, [modifiers]
 *     type                   text
 *     key                    keys, repeat
 *     key_down, key_up       keys
 *     hold_key               keys, ms
 *     cursor_position
 *     wait                   ms
 *     navigate               url
 *     new_tab
 *     switch_tab, close_tab  tab
 *     scroll_to              ref
 *     set_value              ref, text
 *     upload                 ref, paths
 *     evaluate               text
 *     ask_human              message, timeout_s, [request {host, method, path}]
 *
 * `keys` and `modifiers` are strings as chord_format writes them; `ref` is a string. */
#pragma once

#include "common/failure.h"

enum {
    ACTION_MAX_TEXT_BYTES = 256 << 10,
    ACTION_MAX_PATH_POINTS = 1000,
    ACTION_MAX_REPEAT = 1000,
    ACTION_MAX_MS = 300 * 1000,
    ACTION_MAX_NOTCHES = 1000,
    ACTION_MAX_SCROLL_PIXELS = 100 * 1000,
};

struct action_space {
    int screen_width, screen_height;
    int width, height; /* the picture or grid that coordinates refer to; 0 for the screen */
};

/* Checks one action, whose `place` in the request is such as "actions[2]", and gives its normal
 * form. That form, in the screen's own space, normalises to itself. */
int action_normalize(json_t *action, const char *place, const struct action_space *space,
                     json_t **out, struct failure *failure);

/* The grant that a normal action needs, or NULL. */
const char *action_grant(const json_t *action);

/* A copy of a normal action for the audit log. Typed text, and a key that would type a
 * character, give way to `length`. */
json_t *action_redact(json_t *action);
