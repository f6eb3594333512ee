/* The host's user ids that a session gets under root. */
#pragma once

#include <sys/types.h>

/* 0 if we are not root. UID_NONE if no id is free; guest_helper_uid then gives the same. */
uid_t uid_for_guest(void);

/* The overflow id, which has no rights. */
#define UID_NONE ((uid_t)65534)
