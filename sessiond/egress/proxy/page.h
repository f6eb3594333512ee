/* What the guest gets in place of a site's reply. Its message is also in the header Mayfly-Refused,
 * or in Mayfly-Failed for a status of 500 and above. */
#pragma once

#include "common/failure.h"
#include "sessiond/egress/http/head.h"
#include "sessiond/egress/net/transport.h"

/* Fills an empty `head`, and returns the body. */
char *page_make(const struct failure *failure, struct head *head);

/* Sends it in HTTP/1.1, after which the connection must close. */
void page_send(struct transport *guest, const struct failure *failure, bool head_only);
