/* The body of a request or a reply, which is read once and as it arrives. */
#pragma once

#include <stddef.h>

/* A negative errno stops the body. */
typedef int body_sink(const char *data, size_t size, void *user);

struct body {
    /* Hands the body to `sink` as it arrives. 0 if it was whole. */
    int (*pour)(void *state, body_sink *sink, void *user);
    /* Has a `pour` on another thread give up. Only a request in HTTP/2 has it. */
    void (*stop)(void *state);
    void (*free)(void *state); /* only a reply has it */
    void *state;
};
