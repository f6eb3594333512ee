/* The host's user ids that a session gets under root. */
#pragma once

#include <sys/types.h>

/* 0 if we are not root. UID_NONE if no id is free; uid_for_helpers then gives the same. */
uid_t uid_for_guest(void);

/* For the keeper's other programs: 0 if we are not root, else a user id that is this session's
 * own and not the guest's. */
uid_t uid_for_helpers(void);

/* The overflow id, which has no rights. */
#define UID_NONE ((uid_t)65534)
