/* The session's named tokens. sessiond checks their signatures; only we know if they still hold. */
#pragma once

#include "sessiond/keeper/core/client.h"

/* 401 for a revoked or expired one. Gives the client its token's name. */
int named_tokens_check(struct client *client, struct failure *failure);

void named_tokens_add(struct client *client);
void named_tokens_list(struct client *client);
void named_tokens_revoke(struct client *client);
