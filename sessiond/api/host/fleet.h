/* This host's place among its peers, the pods of one StatefulSet. Without --fleet there are none,
 * and nothing is ever elsewhere. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

#define FLEET_HEADER "Mayfly-Peer"

/* Reads --fleet and the fleet's secret, and gives the state directory the fleet's signing key. */
int fleet_configure(struct failure *failure);

/* The headless Service's name, which every peer's certificate must have. NULL outside a fleet. */
const char *fleet_service(void);

/* A secret for one purpose that every host derives alike, in hexadecimal. */
char *fleet_derive(const char *purpose);

/* Whether a FLEET_HEADER's value shows that its sender has the fleet's secret. */
bool fleet_is_proof(const char *given);

/* `size` random bytes in hexadecimal. In a fleet the last three digits are this host's ordinal. */
char *fleet_new_id(size_t size);

/* The name, within the Service, of the host that made `id`. NULL if it is this one, or none. */
char *fleet_host_of(const char *id);
