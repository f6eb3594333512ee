#include "common/protocol/rect.h"

#include "common/fields.h"

enum {
    FARTHEST = 100 * 1000 * 1000
};

static int read_side(const json_t *box, const char *name)
{
    return (int)CLAMP(get_int(box, name), -FARTHEST, FARTHEST);
}

struct rect rect_from_json(const json_t *box)
{
    return (struct rect){ read_side(box, "x"), read_side(box, "y"), read_side(box, "width"),
                          read_side(box, "height") };
}

json_t *rect_json(struct rect r)
{
    return json_pack("{sisisisi}", "x", r.x, "y", r.y, "width", r.width, "height", r.height);
}
