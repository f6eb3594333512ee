/* An action or a screenshot's options, or else a key's name. The normal form is its own normal
 * form, lies on the screen, and reaches the log without typed text. */
#include "common/fields.h"
#include "common/protocol/action.h"
#include "common/protocol/shot_options.h"
#include "tests/fuzz/support/input.h"

enum {
    WIDTH = 1280,
    HEIGHT = 800,
};

static void check_action(json_t *action, int space_side)
{
    const struct action_space space = { WIDTH, HEIGHT, space_side, space_side };
    json_auto_t *normal = NULL;
    json_auto_t *again = NULL;
    struct failure failure;

    if (action_normalize(action, "actions[0]", &space, &normal, &failure) < 0) {
        check_refusal(&failure);
        return;
    }
    if (action_normalize(normal, "", &(struct action_space){ WIDTH, HEIGHT }, &again, &failure) < 0)
        g_error("the normal form is refused: %s", failure.message);
    check_same_json(normal, again);

    json_auto_t *redacted = action_redact(normal);
    g_assert(redacted && !json_object_get(redacted, "text"));
}

static void check_shot(json_t *json)
{
    const struct rect screen = { 0, 0, WIDTH, HEIGHT };
    struct shot_options options;
    struct failure failure;

    if (shot_options_read(json, "screenshot", WIDTH, HEIGHT, &options, &failure) < 0) {
        check_refusal(&failure);
        return;
    }
    g_assert(rect_equal(rect_intersect(options.region, screen), options.region));
    g_assert(!rect_is_empty(options.region) && MIN(options.width, options.height) > 0);
    g_assert(options.width <= SHOT_MAX_SIDE);
    g_assert(options.height <=
             (options.ref || options.full_page ? SHOT_MAX_PAGE_SIDE : SHOT_MAX_SIDE));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = { bytes, size };
    struct input name = input;
    json_auto_t *json = input_json(&input);

    if (!json) {
        g_autofree char *keys = input_text(&name);

        json = json_pack("{s:s, s:s}", "type", "key", "keys", keys);
    }
    if (json) {
        check_action(json, input_byte(&input) * 16);
        check_shot(json);
    }
    return 0;
}
