/* This host's place among its peers, the pods of one StatefulSet. Without --fleet there are none,
 * and nothing is ever elsewhere. */
#pragma once

#include "sessiond/api/request.h"

#define FLEET_HEADER "Mayfly-Peer"

/* Reads --fleet and the fleet's secret, and gives the state directory the fleet's signing key. */
int fleet_configure(struct failure *failure);

/* The headless Service's name, which every peer's certificate must have. NULL outside a fleet. */
const char *fleet_service(void);

/* A secret for one purpose that every host derives alike, in hexadecimal. */
char *fleet_derive(const char *purpose);

/* Sets `from_peer` if the request has the fleet's proof, and refuses a wrong one. */
int fleet_identify_peer(struct request *request, struct failure *failure);

/* `size` random bytes in hexadecimal. In a fleet the last three digits are this host's ordinal. */
char *fleet_new_id(size_t size);

/* The name, within the Service, of the host that made `id`. NULL if it is this one, or none. */
char *fleet_host_of(const char *id);
