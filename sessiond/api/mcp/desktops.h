/* Which desktops a model may use, and the policy of those that it opens.
 *
 * An agent's token has its one session. A launcher's or the owner's opens desktops under the spec
 * in the Mayfly-Spec header, which is part of the client's settings; without one, under all that
 * the launcher's ceiling allows, and for the owner under no permission at all. No argument of a
 * tool reaches the spec. A handle works only for the token and the policy that opened it. */
#pragma once

#include "sessiond/api/mcp/call.h"

bool desktops_by_handle(const struct request *request);

/* The grants of the caller's desktops. Fails if the token was revoked or the header is bad. */
int desktops_grants(struct request *request, json_t **out, struct failure *failure);

/* Sets the call's session. */
int desktops_choose(struct tool_call *call);

tool_function tool_open_desktop, tool_close_desktop;
