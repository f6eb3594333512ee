/* The table of commands, and the functions behind it. */
#pragma once

#include "clients/cli/command.h"
#include "clients/cli/spec.h"

/* Ends with a NULL name. */
extern const struct command commands[];

typedef int command_function(struct invocation *invocation, struct failure *failure);

/* sessions.c */
command_function run_open, run_ls, run_status, run_allow, run_pause, run_resume, run_close,
    run_receipt;
/* Prints the reply to an open or a fork. */
void say_opened(const struct invocation *invocation, json_t *opened);
/* Connects the invocation, starting the daemon if need be. The reply to the open, or NULL. */
json_t *open_with_spec(struct invocation *invocation, struct spec *spec, struct failure *failure);

/* checkpoints.c */
command_function run_checkpoint, run_fork, run_reset, run_save;
/* drive.c */
command_function run_page, run_shot, run_click, run_type, run_key, run_scroll, run_go, run_do;
/* exec.c and files.c */
command_function run_exec, run_put, run_get, run_diff;
/* watch.c and events.c */
command_function run_view, run_video, run_approvals, run_approve, run_deny, run_log;
/* verify.c and replay.c */
command_function run_verify, run_replay;
/* tokens.c */
command_function run_token;
/* daemon.c */
command_function run_serve, run_start, run_stop;
/* mcp.c */
command_function run_mcp;
