/* A WebM of VP8 frames, built in memory: its duration and index are only known at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* What each frame claims to last; it shows until the next. Without a claim Chromium guesses
     * from the gaps, and a seek then lands on an earlier picture. */
    WEBM_FRAME_MS = 40
};

struct webm;

struct webm_frame {
    uint8_t *data;
    size_t size;
    int64_t t_ms;
    bool is_key;
};

/* All return 0 or a negative error of libavformat's. */
int webm_open(int width, int height, struct webm **webm);
int webm_add(struct webm *webm, const struct webm_frame *frame);
int webm_finish(struct webm *webm, int out_fd);
void webm_free(struct webm *webm);
