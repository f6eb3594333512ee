#include "guest-agent/screen/baseline.h"

struct baseline {
    struct image frame, copy;
    struct tiles *copied;  /* where `copy` holds the baseline; elsewhere the frame still does */
    struct tiles *scratch; /* empty between calls */
};

struct baseline *baseline_new(struct image frame)
{
    struct baseline *baseline = g_new(struct baseline, 1);

    *baseline = (struct baseline){ frame, .copied = tiles_new(frame.width, frame.height),
                                   .scratch = tiles_new(frame.width, frame.height) };
    return baseline;
}

void baseline_mark(struct baseline *baseline)
{
    if (!baseline->copy.pixels)
        baseline->copy = image_new(baseline->frame.width, baseline->frame.height);
    tiles_reset(baseline->copied);
}

void baseline_preserve(struct baseline *baseline, const struct tiles *changes)
{
    if (!baseline->copy.pixels)
        return;
    for (int i = 0; i < changes->count; i++) {
        if (!rect_is_empty(changes->boxes[i]) && rect_is_empty(baseline->copied->boxes[i])) {
            tiles_add(baseline->scratch, &changes->boxes[i], 1);
            tiles_add(baseline->copied, &changes->boxes[i], 1);
        }
    }
    tiles_copy(baseline->scratch, baseline->copy, baseline->frame);
    tiles_reset(baseline->scratch);
}

GArray *baseline_diff(struct baseline *baseline, struct rect area)
{
    struct rect run;

    for (int i = 0; tiles_next_run(baseline->copied, &i, &run);)
        tiles_add_differences(baseline->scratch, baseline->copy, baseline->frame,
                              rect_intersect(run, area));
    return tiles_take_groups(baseline->scratch);
}
