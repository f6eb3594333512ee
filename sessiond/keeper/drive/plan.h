/* A batch of actions, checked whole before any of it runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/failure.h"

struct plan {
    json_t *actions;    /* normalised, in screen pixels */
    json_t *screenshot; /* its options, or NULL for none */
    json_t *page;       /* the query that reads the page afterwards, or NULL */
    bool confirm;       /* false: a last click need not have reached its page */
    int64_t quiet_ms;
    int64_t max_ms;    /* 0: do not wait for the screen to settle */
    int64_t linger_ms; /* how long a batch with a key outlasts its client; -1: to its end */
};

int plan_read(json_t *body, struct plan *plan, struct failure *failure);
void plan_clear(struct plan *plan);
