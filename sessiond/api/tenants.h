/* /v1/tokens: the owner makes and revokes launchers, on every host of a fleet. */
#pragma once

#include "sessiond/api/http/request.h"

void on_launcher_add(struct request *request);
void on_launcher_list(struct request *request);
void on_launcher_revoke(struct request *request);
