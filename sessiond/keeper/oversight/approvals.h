/* Questions that wait for a person. */
#pragma once

#include "sessiond/keeper/client.h"

struct approval;

struct verdict {
    const char *id;
    const char *state; /* allowed, denied, expired or cancelled */
    const char *answer;
    bool allowed;
    bool handed_back; /* a person had the desktop while it waited */
};

/* Runs exactly once, possibly from inside approval_cancel. */
typedef void approval_decided(const struct verdict *verdict, void *user);

/* `subject` is lent: {"kind", "summary"} and what else the reviewer sees. NULL on failure. */
struct approval *approval_ask(json_t *subject, int64_t timeout_s, approval_decided *on_decided,
                              void *user, struct failure *failure);
struct approval *approval_ask_for_action(json_t *action, int64_t timeout_s,
                                         approval_decided *on_decided, void *user,
                                         struct failure *failure);

/* Does nothing to one that is settled. Takes NULL. */
void approval_cancel(struct approval *approval);
void approvals_cancel_all(void);

/* A takeover has begun or ended. It stops the approvals' clocks, and decides nothing. */
void approvals_note_takeover(void);

/* Lends the approval, in any state, that a link's token names. NULL once it is forgotten. */
const json_t *approval_of_link(uint32_t serial);

/* The timeout of the spec's rule {"action": name}, or 0 if there is none. Takes NULL. */
int64_t approval_rule_for(const char *name);

/* 0 if it was allowed, else the 403 that says why not. */
int verdict_refusal(const struct verdict *verdict, struct failure *failure);

bool approvals_are_pending(void);
json_t *approvals_pending_ids(void);

/* Adds a `stalled` event for each plain site with so many held requests that Chromium's scheduler
 * keeps its loads of low priority waiting. No setting lifts that limit. */
void approvals_report_stalls(json_t *events);

/* Serves egress's `hold`. */
void approvals_hold(struct call *call, struct message *request, void *user);

void approvals_list(struct client *client);
void approvals_get(struct client *client);
void approvals_picture(struct client *client);
void approvals_decide(struct client *client);
