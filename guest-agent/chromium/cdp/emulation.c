#include "guest-agent/chromium/cdp/emulation.h"

#include "common/fields.h"

enum {
    PHONE_WIDTH = 390,
    PHONE_HEIGHT = 844,
    TOUCH_POINTS = 5,
    ACCURACY_METRES = 10,
};

static json_t *position; /* NULL without the grant; empty if the owner gave no location */
static const char *color_scheme;

void emulation_configure(const json_t *settings)
{
    json_t *location = DIG(settings, "location");

    if (!has_text(DIG(settings, "grants"), "geolocation"))
        return;
    position = json_copy(location) ?: json_object();
    if (location)
        json_object_set_new(position, "accuracy", json_integer(ACCURACY_METRES));
}

void emulation_apply(const Target *target)
{
    if (position)
        devtools_send(target->session, "Emulation.setGeolocationOverride", json_incref(position));
    if (color_scheme)
        devtools_send(target->session, "Emulation.setEmulatedMedia",
                      json_pack("{s[{ssss}]}", "features", "name", "prefers-color-scheme", "value",
                                color_scheme));
}

void emulation_set_dark(bool dark)
{
    color_scheme = dark ? "dark" : "light";
}

bool emulation_set_phone(Target *page, bool phone, int room, int64_t deadline)
{
    page->tab->is_phone = phone;
    devtools_send(page->session, "Emulation.setTouchEmulationEnabled",
                  json_pack("{sb si}", "enabled", phone, "maxTouchPoints", TOUCH_POINTS));
    /* With the "mobile" gestures a tap waits for a second one, and the next action overtakes it. */
    devtools_send(page->session, "Emulation.setEmitTouchEventsForMouse",
                  json_pack("{sb ss}", "enabled", phone, "configuration", "desktop"));

    json_auto_t *reply =
        phone
            ? target_ask(page, "Emulation.setDeviceMetricsOverride",
                         json_pack("{si si si sb}", "width", PHONE_WIDTH, "height",
                                   MIN(room, PHONE_HEIGHT), "deviceScaleFactor", 0, "mobile", true),
                         deadline)
            : target_ask(page, "Emulation.clearDeviceMetricsOverride", NULL, deadline);
    return reply;
}
