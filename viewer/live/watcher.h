/* One VNC client. It has a thread and a canvas of its own, so that it can only delay itself.
 * These functions and the events belong to the main loop. */
#pragma once

#include <jansson.h>

#include "viewer/scene/scene.h"

struct watcher;

struct watcher_events {
    /* Gives the `input` or `clipboard` notice for the keeper. False hangs up on the client. */
    bool (*notice)(const char *op, json_t *fields, void *user);
    /* The last event. The owner still frees the watcher. */
    void (*left)(int64_t client, void *user);
    void *user;
};

/* Takes `fd`. `password` may be NULL. NULL if there is no room for a thread. */
struct watcher *watcher_new(int64_t client, int fd, const char *password, struct scene *scene,
                            struct watcher_events events);

/* Hangs up, whatever the client is doing. */
void watcher_free(struct watcher *watcher);

void watcher_changed(struct watcher *watcher, const struct rect *areas, size_t count);
void watcher_offer_clipboard(struct watcher *watcher, const char *text);
