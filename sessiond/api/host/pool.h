/* The warm pool: desktops of the default shape that belong to nobody yet. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/failure.h"
#include "sessiond/state/state.h"

/* A keeper that waits for its `start`. */
struct spare {
    char id[SESSION_ID_SIZE];
    pid_t pid;
    int link;
};

/* Keeps `host.pool` desktops ready from now on, as far as there is room. */
int pool_start(struct failure *failure);

/* Every open lies between these two, so that refilling keeps out of its way. */
void pool_note_opening(void);
void pool_note_opened(void);

/* Moves out the oldest ready desktop, if there is one and the normalised `spec` has its shape. */
bool pool_take(const json_t *spec, struct spare *out);

/* For a desktop that was taken and then told nothing. */
void pool_put_back(const struct spare *spare);

/* Ends one desktop and waits until its memory is free. False if there is none. */
bool pool_yield_one(void);

/* Ends the desktops that, with the sessions, are past --max-sessions. */
void pool_yield_places(void);
