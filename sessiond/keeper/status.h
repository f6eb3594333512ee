#pragma once

#include "sessiond/keeper/client.h"

json_t *status_json(const struct client *client);
void status_get(struct client *client);

/* The little that any token may know: the session's state and screen, and its own role. */
void status_get_caller(struct client *client);

/* PATCH. sessiond has normalised `network` and held it against the caller's ceiling. */
void status_update(struct client *client);
