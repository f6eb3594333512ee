#pragma once

#include <stdint.h>

enum role {
    ROLE_OWNER = 1 << 0,
    ROLE_LAUNCHER = 1 << 1,
    ROLE_AGENT = 1 << 2,
    ROLE_WATCH = 1 << 3,
    ROLE_REVIEW = 1 << 4,
    ROLE_LIVE = 1 << 5,
    ROLE_APPROVE = 1 << 6,
    ROLE_METRICS = 1 << 7,
    ROLE_LINK = 1 << 8, /* a webhook's link. Its serial is that of its approval */
};

#define ROLES_OF_A_SESSION \
    (ROLE_AGENT | ROLE_WATCH | ROLE_REVIEW | ROLE_LIVE | ROLE_APPROVE | ROLE_LINK)

const char *role_name(enum role role);

/* 0 for NULL or an unknown name. */
enum role role_from_name(const char *name);

/* A session's token in that role, signed with `key`. */
char *role_sign_token(const char *key, const char *session, enum role role, uint32_t serial);
