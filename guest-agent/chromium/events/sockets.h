/* The pages' WebSockets: whether an answer to what a batch sent is plausibly coming. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

void sockets_on_event(const char *method, json_t *params);

/* A batch begins, and its actions are over. */
void sockets_begin(void);
void sockets_end_actions(void);

/* Until when a first answer is expected, on clock_ms. */
int64_t sockets_answer_due(void);

/* The same, with the moments in which further messages usually follow one. */
int64_t sockets_due(void);

/* When the last of those answers came. */
int64_t sockets_answered_at(void);
