/* What the guest has reported for the agent's next reply. */
#pragma once

#include "sessiond/guest/guest.h"

/* Follows a new guest. */
void events_serve_guest(struct guest *guest);

/* Those since this was last called. */
json_t *events_take(void);

bool events_app_has_ended(void);
