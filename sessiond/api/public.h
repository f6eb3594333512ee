/* The routes that need no token. */
#pragma once

#include "sessiond/api/http/request.h"

void on_asset(struct request *request);
void on_health(struct request *request);
/* 503 while the host drains, or has yet to join its fleet. A full host is ready: it relays. */
void on_ready(struct request *request);
void on_signing_key(struct request *request);
void on_preflight(struct request *request);
