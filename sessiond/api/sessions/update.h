/* PATCH of a session. The keeper is given only whole lists of rules, checked here. */
#pragma once

#include "sessiond/api/http/request.h"

void on_update(struct request *request);
