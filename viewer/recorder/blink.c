#include "viewer/recorder/blink.h"

#include <string.h>

bool blink_repeats(struct blink *blink, struct scene *scene, struct rect area)
{
    uint32_t look[G_N_ELEMENTS(blink->looks[0])] = { 0 };

    if (!rect_equal(area, blink->area))
        blink->known = 0;
    blink->area = area;
    if (area.width > BLINK_MAX_WIDTH || area.height > BLINK_MAX_HEIGHT)
        return false;

    scene_paint(scene, (struct image){ look, area.width, area.height, area.width }, area.x, area.y);
    for (int i = 0; i < blink->known; i++)
        if (memcmp(look, blink->looks[i], sizeof(look)) == 0)
            return true;
    blink->known %= (int)G_N_ELEMENTS(blink->looks); /* a third look is no blink: start over */
    memcpy(blink->looks[blink->known++], look, sizeof(look));
    return false;
}
