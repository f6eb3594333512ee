#pragma once

enum role {
    ROLE_OWNER = 1 << 0,
    ROLE_LAUNCHER = 1 << 1,
    ROLE_AGENT = 1 << 2,
    ROLE_WATCH = 1 << 3,
    ROLE_REVIEW = 1 << 4,
    ROLE_LIVE = 1 << 5,
    ROLE_APPROVE = 1 << 6,
    ROLE_METRICS = 1 << 7,
};

#define ROLES_OF_A_SESSION (ROLE_AGENT | ROLE_WATCH | ROLE_REVIEW | ROLE_LIVE | ROLE_APPROVE)

const char *role_name(enum role role);

/* 0 for NULL or an unknown name. */
enum role role_from_name(const char *name);
