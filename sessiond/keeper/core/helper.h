/* One of the keeper's programs outside the sandbox: the vault, egress or the viewer. */
#pragma once

#include "common/channel.h"

struct helper {
    const char *name;
    pid_t pid;
    struct channel *channel;
    bool dismissed;
    guint patience;
    channel_event *on_gone;
    void *user;
};

/* NULL on failure. If it ends before helper_dismiss, the session fails. */
struct helper *helper_start(const char *name, struct failure *failure);

/* From now on its end is expected. */
void helper_dismiss(struct helper *helper);

/* Kills it, frees it once it is gone, and then calls `on_gone` (may be NULL). Takes NULL. */
void helper_end(struct helper *helper, channel_event *on_gone, void *user);

/* Calls `op`, and once it is answered or `ms` have passed, empties `*slot` and does helper_end. */
void helper_end_after(struct helper **slot, const char *op, unsigned ms, channel_event *on_gone);
