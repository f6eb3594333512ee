/* DevTools for Playwright and Puppeteer. Each client gets a browser-level session of its own on
 * our one pipe, and sees it as the root. */
#pragma once

#include <jansson.h>

#include "common/channel.h"

/* A task_handler for `cdp`. */
void bridge_serve(struct call *call, struct message *request);

/* Passes a message from the browser to its client, if it is for one. */
bool bridge_divert(char *text, size_t size);

bool bridge_has_clients(void);

/* Ends every client's connection. */
void bridge_cut(void);
