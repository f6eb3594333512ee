#pragma once

#include "sessiond/keeper/core/client.h"

/* Whether anything is under way that keeps the session from being idle. */
bool status_is_busy(void);

/* {"by", "since", "yours"}, or JSON null. */
json_t *status_takeover_json(const struct client *client);

json_t *status_json(const struct client *client);
void status_get(struct client *client);

/* The little that any token may know: the session's state and screen, and its own role. */
void status_get_caller(struct client *client);

/* PATCH. sessiond has normalised `network` and checked it against the caller's ceiling. */
void status_update(struct client *client);
