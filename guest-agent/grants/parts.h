/* The ops behind grants_serve, each a channel_handler. */
#pragma once

#include "common/channel.h"

void ports_listen(struct call *call, struct message *request, void *user);
void ports_dial(struct call *call, struct message *request, void *user);
void exec_run(struct call *call, struct message *request, void *user);
void runners_freeze(struct call *call, struct message *request, void *user);
void files_get(struct call *call, struct message *request, void *user);
void files_put(struct call *call, struct message *request, void *user);
void copies_diff(struct call *call, struct message *request, void *user);
