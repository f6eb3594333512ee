/* What looks at JSON before jansson does. The bounds agree with the tree, and mending a DevTools
 * message changes only text that jansson would refuse. */
#include "common/bounds.h"
#include "guest-agent/chromium/cdp/devtools.h"
#include "tests/fuzz/support/input.h"

/* NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth */
static int depth_of(json_t *json)
{
    void *member = json_object_iter(json);
    int deepest = 0;

    for (size_t i = 0; member || i < json_array_size(json); i++) {
        int depth = depth_of(member ? json_object_iter_value(member) : json_array_get(json, i));

        deepest = MAX(deepest, depth);
        member = json_object_iter_next(json, member);
    }
    return deepest + (json_is_object(json) || json_is_array(json));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *text = g_strndup((const char *)bytes, size);
    json_auto_t *plain = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    json_auto_t *mended = devtools_parse(text, strlen(text));

    (void)bounds_hold((const char *)bytes, size, BOUNDS_REQUEST_DEPTH);
    if (plain)
        check_same_json(plain, mended);
    if (mended) {
        int depth = depth_of(mended);

        g_assert(bounds_hold(text, strlen(text), depth));
        g_assert(!bounds_hold(text, strlen(text), depth - 1));
    }
    return 0;
}
