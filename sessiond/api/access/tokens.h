/* Who a request is from. A session's tokens are signed, not stored, so they outlast a restart. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "common/failure.h"
#include "sessiond/state/role.h"
#include "sessiond/state/state.h"

struct caller {
    enum role role;                /* 0 without a token */
    char session[SESSION_ID_SIZE]; /* of a session's token */
    uint32_t serial;               /* of a named token, which its keeper must still accept */
    json_t *launcher;              /* of a launcher's token: see launchers.h. Owned */
};

/* Loads, or on first use makes, the owner's token and the key that signs sessions' tokens. */
int tokens_load(struct failure *failure);
const char *tokens_owner(void);

char *token_mint(const char *session, enum role role, uint32_t serial);

/* Lets a keeper sign the links of its own approvals, and no other token. */
char *token_key_for_links(const char *session);

/* The viewer's address for a session's token. */
char *token_link(const char *session, const char *token);

/* False if `token` is not one of ours. Takes the same time however much of it is right. */
bool token_identify(const char *token, struct caller *caller);

/* A new string that is the same for each use of a token, and differs between tokens. */
char *caller_key(const struct caller *caller);
