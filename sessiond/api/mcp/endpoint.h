/* POST /mcp: the Model Context Protocol's Streamable HTTP transport. */
#pragma once

#include "sessiond/api/request.h"

void on_mcp(struct request *request);
