/* The whole of egress for one connection, with memory in place of sockets, resolver and keeper.
 *
 * The session may reach shop.example and open.example. The field "password" of a POST to
 * shop.example/login and the header X-Key of /api/ get PROXY_SECRET. A POST to /pay is held and
 * denied, and a PUT is held and allowed. */
#pragma once

#include "sessiond/egress/http/reader.h"
#include "tests/fuzz/support/input.h"

#define PROXY_SECRET_START "hunter2hunter2"
#define PROXY_SECRET PROXY_SECRET_START " \"&/é"

/* What one side was sent. */
struct transcript {
    char host[HOST_NAME_MAX];
    GString *bytes;
};

/* Every site answers with `reply`. Reads bring `piece` bytes at most. Returns an array of struct
 * transcript: the guest's, then one for each connection to a site. */
GArray *proxy_run(struct input request, struct input reply, size_t piece);

/* A transport that holds these bytes, and then ends. */
struct transport proxy_replay(const GString *bytes);
