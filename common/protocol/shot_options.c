#include "common/protocol/shot_options.h"

#include "common/fields.h"

enum {
    DEFAULT_QUALITY = 85,
    REGION_NUMBERS = 4,
    MAX_REGION_TEXT = 64,
    MAX_REF_BYTES = 64,
};

static const char *const formats[] = { [SHOT_PNG] = "png", [SHOT_JPEG] = "jpeg", NULL };

const char *shot_format_name(enum shot_format format)
{
    return formats[format];
}

static bool numbers_from_text(const json_t *json, gint64 numbers[static REGION_NUMBERS])
{
    if (json_string_length(json) > MAX_REGION_TEXT)
        return false;

    g_auto(GStrv) parts = g_strsplit(json_string_value(json), ",", -1);
    if (g_strv_length(parts) != REGION_NUMBERS)
        return false;
    for (size_t i = 0; i < REGION_NUMBERS; i++)
        if (!g_ascii_string_to_signed(g_strstrip(parts[i]), 10, G_MININT64, G_MAXINT64, &numbers[i],
                                      NULL))
            return false;
    return true;
}

static bool numbers_from_array(const json_t *json, gint64 numbers[static REGION_NUMBERS])
{
    if (json_array_size(json) != REGION_NUMBERS)
        return false;
    for (size_t i = 0; i < REGION_NUMBERS; i++) {
        if (!json_is_integer(json_array_get(json, i)))
            return false;
        numbers[i] = json_integer_value(json_array_get(json, i));
    }
    return true;
}

static struct rect read_region(struct fields *f, struct rect screen)
{
    json_t *json = fields_get(f, "region");
    gint64 n[REGION_NUMBERS];

    if (!json)
        return screen;
    if (!(json_is_string(json) ? numbers_from_text(json, n) : numbers_from_array(json, n))) {
        fields_refuse(f, "region", "invalid_field",
                      "must be four whole numbers: x, y, width and height");
        return screen;
    }
    if (n[0] < 0 || n[1] < 0 || n[2] < 1 || n[3] < 1 || n[2] > screen.width - n[0] ||
        n[3] > screen.height - n[1]) {
        fields_refuse(f, "region", "out_of_range",
                      "x, y, width and height must name at least one pixel, and none outside the "
                      "%dx%d screen",
                      screen.width, screen.height);
        return screen;
    }
    return (struct rect){ (int)n[0], (int)n[1], (int)n[2], (int)n[3] };
}

/* The other side of a picture whose side `given` stands for `along` pixels of the region. */
static int proportional(struct fields *f, const char *name, int given, int along, int across)
{
    int other = MAX(1, (given * across + along / 2) / along);

    if (other > SHOT_MAX_SIDE)
        fields_refuse(f, name, "out_of_range",
                      "makes the picture's other side %d pixels, and the most is %d: ask for less",
                      other, SHOT_MAX_SIDE);
    return other;
}

int shot_options_read(json_t *json, const char *place, int screen_width, int screen_height,
                      struct shot_options *options, struct failure *failure)
{
    struct fields f = fields_open(json, place,
                                  NAMES("format", "width", "height", "region", "cursor", "quality",
                                        "ref", "full_page", "marks"),
                                  failure);
    struct shot_options o = { .format = fields_choice(&f, "format", formats, SHOT_PNG) };

    o.region = read_region(&f, (struct rect){ 0, 0, screen_width, screen_height });
    o.width = (int)fields_int(&f, "width", 1, SHOT_MAX_SIDE, 0);
    o.height = (int)fields_int(&f, "height", 1, SHOT_MAX_SIDE, 0);
    o.cursor = fields_bool(&f, "cursor", false);
    if (o.format == SHOT_JPEG)
        o.quality = (int)fields_int(&f, "quality", 1, 100, DEFAULT_QUALITY);
    else if (fields_get(&f, "quality"))
        fields_refuse(&f, "quality", "invalid_field",
                      "PNG is lossless: leave it out, or set format to jpeg");

    o.ref = fields_text(&f, "ref", MAX_REF_BYTES, NULL);
    o.full_page = fields_bool(&f, "full_page", false);
    o.marks = fields_bool(&f, "marks", false);
    if (o.ref && fields_get(&f, "region"))
        fields_refuse(&f, "ref", "invalid_field", "give either ref or region");
    if (o.full_page && (o.ref || o.marks || o.cursor || fields_get(&f, "region")))
        fields_refuse(&f, "full_page", "invalid_field",
                      "goes with none of ref, region, marks and cursor");

    if (o.ref || o.full_page) {
        o.width = o.width ?: SHOT_MAX_SIDE;
        o.height = o.height ?: SHOT_MAX_PAGE_SIDE;
    } else if (!o.width && !o.height) {
        o.width = o.region.width;
        o.height = o.region.height;
    } else if (!o.height) {
        o.height = proportional(&f, "width", o.width, o.region.width, o.region.height);
    } else if (!o.width) {
        o.width = proportional(&f, "height", o.height, o.region.height, o.region.width);
    }
    if (f.error < 0)
        return f.error;
    *options = o;
    return 0;
}
