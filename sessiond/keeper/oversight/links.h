/* A webhook's link. It reads and decides one approval, and ends with it. If the spec's `notify`
 * has `takeover`, it may also take the desktop meanwhile, and then lasts until it hands back. */
#pragma once

#include "sessiond/keeper/core/client.h"

/* Refuses a link that has ended, and else names the client for the log. */
int link_check(struct client *client, struct failure *failure);

/* Refuses a link that may not take over, or that would displace another person. */
int link_check_takeover(const struct client *client, struct failure *failure);

/* Ends the live views of links that have ended. */
void links_cut_ended(void);
