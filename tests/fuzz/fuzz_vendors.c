/* A model's call, and what the guest says of its page. A call is refused or points only at what
 * the model was shown, and the page becomes text and tabs that the vendor's API takes.
 *
 * Two bytes choose the dialect and the screen. Then come the verb, its input and the page. */
#include "common/fields.h"
#include "common/protocol/action.h"
#include "sessiond/api/vendors/translate/order.h"
#include "sessiond/api/vendors/translate/outline.h"
#include "sessiond/api/vendors/translate/tab_state.h"
#include "tests/fuzz/support/input.h"

static bool lies_within(struct rect inner, struct rect outer)
{
    return !rect_is_empty(inner) && rect_equal(rect_intersect(inner, outer), inner);
}

static void check_action(json_t *action, struct rect area)
{
    const struct action_space space = { area.x + area.width, area.y + area.height };
    json_auto_t *normal = NULL;
    struct failure failure;

    if (json_object_get(action, "x"))
        g_assert(lies_within(
            (struct rect){ (int)get_int(action, "x"), (int)get_int(action, "y"), 1, 1 }, area));
    if (action_normalize(action, "", &space, &normal, &failure) < 0)
        g_assert_cmpstr(failure.code, !=, "out_of_bounds");
}

static void check_text(char *text)
{
    g_assert(*text && g_utf8_validate(text, -1, NULL));
    g_assert(g_utf8_strlen(text, -1) <= OUTLINE_MAX_CHARACTERS);
    g_free(text);
}

static void check_tabs(const json_t *state)
{
    json_auto_t *block = tab_state_block(state, json_object_get(state, "before"), false, true);
    json_auto_t *ids = json_object();
    const json_t *tabs = json_object_get(block, "tabs");
    size_t active = 0;

    for (size_t i = 0; i < json_array_size(tabs); i++) {
        json_object_set(ids, get_text(json_array_get(tabs, i), "tab_id"), json_true());
        active += get_bool(json_array_get(tabs, i), "active");
    }
    g_assert(tabs && json_object_size(ids) == json_array_size(tabs));
    g_assert(active == (json_array_size(tabs) > 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct dialect *const dialects[] = { &dialect_computer, &dialect_browser,
                                                      &dialect_openai, &dialect_gemini };
    static const enum lens_kind lenses[] = { LENS_ANTHROPIC_TOOL, LENS_ANTHROPIC_TOOLSET,
                                             LENS_OPENAI, LENS_GEMINI };
    struct input input = { bytes, size };
    size_t vendor = input_byte(&input) % G_N_ELEMENTS(dialects);
    int shape = input_byte(&input);
    struct rect area = { 0, vendor == 1 ? 87 : 0, 3840 - shape % 16 * 233, 240 + shape / 16 * 233 };
    struct lens lens = lens_fit(lenses[vendor], area);
    g_autofree char *typed = input_text(&input);
    g_autofree char *verb = g_utf8_make_valid(typed, -1);
    json_auto_t *call = input_json(&input);
    json_auto_t *page = input_json(&input);
    AUTO_ORDER struct order order = { 0 };
    struct failure failure;

    if (order_read(dialects[vendor], verb, call, &lens, &order, &failure) < 0) {
        check_refusal(&failure);
        check_text(outline_respell(failure.message));
        return 0;
    }
    for (size_t i = 0; i < json_array_size(order.actions); i++)
        check_action(json_array_get(order.actions, i), area);
    if (order.zoom.width > 0)
        g_assert(lies_within(order.zoom.area, area) && order.zoom.width <= lens.width &&
                 order.zoom.height > 0 && order.zoom.height <= lens.height);
    if (order.report == REPORT_TREE)
        check_text(outline_tree(page, &lens, order.depth));
    else if (order.report == REPORT_MATCHES)
        check_text(outline_find(page, &lens, order.wanted));
    else if (order.report == REPORT_TABS)
        check_tabs(page);
    return 0;
}
