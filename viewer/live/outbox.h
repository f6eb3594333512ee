/* A short queue of notices from a thread to the main loop. A thread that fills it waits. */
#pragma once

#include <jansson.h>

struct outbox;

/* Runs on the main loop and takes `fields`. It may free the outbox. */
typedef void outbox_handler(const char *op, json_t *fields, void *user);

struct outbox *outbox_new(outbox_handler *handler, void *user);

/* Takes `fields`. `op` must be static. */
void outbox_post(struct outbox *outbox, const char *op, json_t *fields);

/* From now on outbox_post never waits, and drops what it is given. */
void outbox_close(struct outbox *outbox);
void outbox_free(struct outbox *outbox);
