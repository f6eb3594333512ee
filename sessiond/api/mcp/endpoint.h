/* POST /mcp: the Model Context Protocol's Streamable HTTP transport. */
#pragma once

#include "sessiond/api/http/request.h"

void on_mcp(struct request *request);
