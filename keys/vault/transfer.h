/* Moves a stream over a descriptor from the main loop, a piece at a time, so that neither a large
 * checkpoint nor a stalled peer holds up the file system. Both answer `call`, end early if it is
 * cancelled, and take `fd`. */
#pragma once

#include "common/channel.h"
#include "keys/vault/stream.h"

/* Takes `exporter`. Answers {"size"} once all is written. */
void transfer_out(struct call *call, struct exporter *exporter, int fd);

/* Takes `importer`. Reads to the end, sets `*complete` if all was well, and answers with the
 * attachment. */
void transfer_in(struct call *call, struct importer *importer, int fd, bool *complete);
