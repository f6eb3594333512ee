/* Runs the tools that catalog.h describes. */
#pragma once

#include "sessiond/api/mcp/call.h"

/* The result of a tool that exists. A failure is a result too, and says what to do next. */
json_t *tools_call(struct request *request, const char *name, json_t *arguments);

/* drive.c */
tool_function tool_screenshot, tool_act, tool_navigate, tool_ask_person;
/* standing.c */
tool_function tool_status, tool_read_page;
/* granted.c */
tool_function tool_exec, tool_read_file, tool_write_file, tool_clipboard;
/* desktops.c */
tool_function tool_open_desktop, tool_close_desktop;

/* What the desktop may reach, what to type for its secrets, and when it ends. */
void tool_say_rules(struct tool_call *call);

/* The approvals that are pending and, with `decided`, the last few that are not. */
void tool_say_approvals(struct tool_call *call, bool decided);
