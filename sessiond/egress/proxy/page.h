/* What the guest gets in place of a site's reply. */
#pragma once

#include "common/failure.h"
#include "sessiond/egress/net/stream.h"

/* Sends a whole response, after which the connection must close. Its message is also in the header
 * Mayfly-Refused, or in Mayfly-Failed for a status of 500 and above. */
void page_send(struct stream *client, const struct failure *failure, bool head_only);
