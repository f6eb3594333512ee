/* One thread for all encoding. It gives way to whatever else wakes, such as an action or the live
 * view, but keeps a share of a busy processor. */
#pragma once

typedef void background_step(void *user);

/* From the main loop: `work` (may be NULL) runs on that thread, and then `done` on the main loop.
 * They run and finish in the order of these calls. */
void background_run(background_step *work, background_step *done, void *user);
