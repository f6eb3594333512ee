/* What the keeper may ask of the guest besides its desktop. The keeper checks the grants. */
#pragma once

#include "common/channel.h"

/* Serves listen, dial, exec, freeze_exec, file_get, file_put and diff. */
void grants_serve(struct channel *channel);
