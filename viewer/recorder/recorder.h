/* Records the scene at a variable rate: a frame for each change, and nothing while it is still. */
#pragma once

#include "common/channel.h"
#include "viewer/scene/scene.h"

struct recorder;

/* Takes `record_fd`. `origin_ms` is clock_ms() at t_ms 0. `on_failure` runs for each frame that is
 * lost; a later change or flush tries again. */
struct recorder *recorder_new(struct scene *scene, int record_fd, int64_t origin_ms,
                              void (*on_failure)(const char *message));

void recorder_changed(struct recorder *recorder, const struct rect *areas, size_t count);

/* Answers `call` once the scene as it is now, but for a blink, is in the record. */
void recorder_flush(struct recorder *recorder, struct call *call);
