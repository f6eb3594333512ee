/* The keeper's one way to its guest: start, channel, freeze, kill.
 *
 * Everything runs on the thread's GLib main loop, never blocks and never touches the vault's file
 * system. No callback runs from inside the call that was given it, or after guest_free, and
 * guest_free is safe inside any of them. The caller's environment supplies PATH and
 * MAYFLY_BROWSER. */
#pragma once

#include <stdbool.h>

#include "common/channel.h"

struct guest;

/* All of it is lent for the call, but `vault` must outlive the guest's start. */
struct guest_plan {
    const char *id;
    json_t *spec; /* with its defaults, and `folders` as folders_validate left it */
    const char *state_dir;
    const char *base_dir;  /* NULL: our own base */
    struct channel *vault; /* started and not yet mounted: a second guest needs a second vault */
};

/* `failure` is NULL on success. */
typedef void guest_outcome(const struct failure *failure, void *user);

/* Never NULL. `on_ready` runs once: when guest-agent runs, or with the reason why it will not.
 * After a successful start, `on_end` runs at most once, with a failure, if the guest ends by itself
 * or closes its channel. Neither runs after guest_kill. Either way, call guest_kill next. */
struct guest *guest_start(const struct guest_plan *plan, guest_outcome *on_ready,
                          guest_outcome *on_end, void *user);

/* To guest-agent. The guest owns it. Never NULL; calls fail with "gone" once the guest is. */
struct channel *guest_channel(struct guest *guest);

/* Stops or resumes every process of the guest, guest-agent included. `done` may be NULL. */
void guest_freeze(struct guest *guest, bool frozen, guest_outcome *done, void *user);

/* Has the kernel hand every page that the guest wrote to the vault. For a frozen guest, and
 * one call at a time. */
void guest_flush(struct guest *guest, guest_outcome *done, void *user);

/* Kills the guest in any state. `on_gone` gets NULL once every process is gone, or a failure after
 * 5 s. That means a stalled vault: kill it, and call this again. */
void guest_kill(struct guest *guest, guest_outcome *on_gone, void *user);

/* Kills what is left, frees the channel and removes the cgroups. Takes NULL. */
void guest_free(struct guest *guest);

/* A new object for the API's `enforced`: the limits in force, `pause` and `own_uid`. */
json_t *guest_enforced(const struct guest *guest);
