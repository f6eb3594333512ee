/* The ops behind grants_serve, each a channel_handler. */
#pragma once

#include "common/channel.h"

void ports_listen(struct call *call, struct message *request, void *user);
void ports_dial(struct call *call, struct message *request, void *user);
