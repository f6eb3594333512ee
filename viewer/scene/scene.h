/* What watchers and the recording see: the guest's frame with its pointer on top.
 *
 * The scene follows the screen feed, which is untrusted. It lives on the main loop, and only
 * scene_bounds and scene_paint may be called from other threads. */
#pragma once

#include "common/protocol/image/image.h"

struct scene;

struct scene_events {
    /* The areas may reach past the screen. */
    void (*changed)(const struct rect *areas, size_t count, void *user);
    /* The feed broke its protocol and was dropped. */
    void (*broken)(const char *message, void *user);
    void *user;
};

/* Black until a feed brings a frame. */
struct scene *scene_new(int width, int height, struct scene_events events);
void scene_free(struct scene *scene);

/* Takes `fd` as the feed, in place of any other. The last picture stays until it brings one. */
void scene_follow(struct scene *scene, int fd);

/* Calls `done`, perhaps at once, when the guest has sent all that is on its screen, or has had
 * its chance to: it may be paused. */
void scene_sync(struct scene *scene, void (*done)(void *user), void *user);

struct rect scene_bounds(const struct scene *scene);

/* Fills `image` with the part of the scene whose top left corner is at `x`, `y`. */
void scene_paint(struct scene *scene, struct image image, int x, int y);
