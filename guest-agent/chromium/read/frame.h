/* One document of a frame, with the chain of frames around it. */
#pragma once

#include "guest-agent/chromium/cdp/target.h"
#include "guest-agent/outline/outline.h"

/* Counted. */
typedef struct frame {
    Scope scope;
    Target *target;    /* held: the process that runs it */
    unsigned document; /* the target's, when the frame was found */
    char *id;
    struct frame *parent; /* held; NULL at the top of a tab */
    int64_t owner;        /* its element in the parent */
} Frame;

Frame *frame_hold(Frame *frame);
void frame_release(Frame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Frame, frame_release)

Frame *frame_top(Target *page);

/* From a task: the frame that the element `owner` holds, or NULL. */
Frame *frame_inside(Frame *parent, int64_t owner, int64_t deadline);

bool frame_is_gone(const Frame *frame);

/* Whether no frame of its process lies around it. */
bool frame_begins_process(const Frame *frame);

/* The frame's deadline: one of another site that hangs is given up after a few seconds. */
int64_t frame_deadline(const Frame *frame, int64_t deadline);

/* Says that a read went without this frame. Returns a new string. */
char *frame_explain_omission(const Frame *frame);
