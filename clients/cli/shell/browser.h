/* The user's own web browser. */
#pragma once

#include "clients/cli/shell/command.h"

/* Shows `url` in it, or says why it cannot. */
bool browser_show(const char *url);

/* Prints a link and, for a person at a terminal who did not ask for --print, shows it. */
void browser_offer(const struct invocation *invocation, const char *url);
