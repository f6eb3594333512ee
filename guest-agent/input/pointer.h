/* The pointer, and who holds its buttons. Whatever waits here gives 0 or -ECANCELED. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/protocol/rect.h"

/* X's numbers. */
enum button {
    BUTTON_LEFT = 1,
    BUTTON_MIDDLE,
    BUTTON_RIGHT,
    WHEEL_UP,
    WHEEL_DOWN,
    WHEEL_LEFT,
    WHEEL_RIGHT,
    BUTTON_BACK,
    BUTTON_FORWARD,
};

void pointer_start(void);
struct point pointer_position(void);
void pointer_move(struct point to);

/* Presses a button for the agent, in a way that no program joins to the click before. With a
 * `count` above 1, whole clicks come first that every program joins to it. */
int pointer_press(enum button button, int count);
void pointer_lift(enum button button);
bool pointer_is_dragging(void);

/* If so, says where. */
bool pointer_last_pressed_browser(struct point *at);

/* One notch. */
void pointer_turn_wheel(enum button direction);

/* An RFB pointer event: bit n of `buttons` is button n + 1. */
void pointer_human(int64_t sender, struct point at, unsigned buttons);

void pointer_release(int64_t sender);
