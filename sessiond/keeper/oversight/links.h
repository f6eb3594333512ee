/* A webhook's link. It reads and decides one approval, and ends with it. If the spec's `notify`
 * has `takeover`, it may also take the desktop meanwhile, and then lasts until it hands back. */
#pragma once

#include "sessiond/keeper/client.h"

/* The link for the approval of that serial, or NULL if the session's opener may not review. */
char *link_make(uint32_t serial);

/* Refuses a link that has ended, and else names the client for the log. */
int link_check(struct client *client, struct failure *failure);

/* Whether the owner let links see the screen and take over. */
bool links_may_take_over(void);

/* Refuses a link that may not take over, or that would displace another person. */
int link_check_takeover(const struct client *client, struct failure *failure);

/* Ends the live views of links that have ended. */
void links_cut_ended(void);
