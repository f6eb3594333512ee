/* The one session that this keeper keeps. */
#pragma once

#include "common/channel.h"
#include "common/fields.h"
#include "sessiond/record/record.h"
#include "sessiond/sandbox/guest.h"

enum session_state {
    SESSION_STARTING,
    SESSION_RUNNING,
    SESSION_PAUSED,
    SESSION_CLOSING,
};

enum {
    CLICK_PATIENCE_MS = 5000 /* for a click under way: as long as the guest gives a hung page */
};

struct session {
    const char *id;
    enum session_state state;
    bool opened; /* it was handed to its owner, so its end gets a receipt */
    json_t *entry;
    json_t *spec;   /* with its secrets' values, for a fork */
    json_t *host;   /* the daemon's settings */
    json_t *origin; /* of a fork: what its reply said of the parent */
    json_t *links;  /* {"prefix", "key"} of the webhook's links, or NULL if it gets none */
    int state_fd;

    struct record *record;
    struct helper *vault;
    struct helper *egress;
    struct helper *viewer;
    struct guest *guest;
    int clicks_under_way; /* they have had their answers, and not yet all their effects */

    json_t *placeholders;
    char *page_error;
    char *record_trouble; /* why the record stopped, which forbids resuming */
};

extern struct session session;

/* Calls guest-agent. */
uint64_t guest_call(const char *op, struct message request, channel_reply *on_reply, void *user);

bool session_has_grant(const char *grant);
int session_width(void);
int session_height(void);
