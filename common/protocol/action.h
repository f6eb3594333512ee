/* The API's actions: what is valid, and the one form in which the rest of Mayfly sees them.
 *
 * The table in action.c has each type's fields. In a normal action, coordinates are screen pixels
 * and defaults are filled in; only `x` and `y`, `ref`, `modifiers` and `request` may be absent.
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

/* A new NULL-ended array of every type. The names are lent. */
const char **action_types(void);

/* The grant that a normal action needs, or NULL. */
const char *action_grant(const json_t *action);

/* A copy of a normal action for the audit log. Typed text, and a key that would type a
 * character, give way to `length`. */
json_t *action_redact(json_t *action);
