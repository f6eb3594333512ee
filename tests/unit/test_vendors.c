#include "tests/unit/unit.h"

#include <string.h>

#include "common/fields.h"
#include "common/protocol/action.h"
#include "sessiond/api/vendors/translate/order.h"
#include "sessiond/api/vendors/translate/outline.h"
#include "sessiond/api/vendors/translate/tab_state.h"

/* Half the size of the screen, which is 2000x1000. */
static const struct lens half = { { 0, 0, 2000, 1000 }, 1000, 500 };
static const struct lens grid = { { 0, 0, 2000, 1000 }, 1440, 720, true };
static const struct lens viewport = { { 0, 80, 2000, 920 }, 2000, 920 };

/* JSON, with ' for ". */
static json_t *parse(const char *text)
{
    g_autofree char *real = g_strdelimit(g_strdup(text), "'", '"');
    json_t *json = json_loads(real, JSON_DECODE_ANY, NULL);

    if (!json)
        fail_msg("not JSON: %s", text);
    return json;
}

static void assert_json(const json_t *actual, const char *expected)
{
    json_auto_t *wanted = parse(expected);

    if (!json_equal(actual, wanted))
        fail_msg("%s is not %s", json_dumps(actual, 0), expected);
}

/* `expected` is a list of actions, which the keeper must accept, or else an error's code. */
struct sample {
    const char *name, *input, *expected;
};

static void check(const struct dialect *dialect, const struct lens *lens,
                  const struct sample *sample)
{
    for (; sample->name; sample++) {
        json_auto_t *input = parse(sample->input);
        AUTO_ORDER struct order order = { 0 };
        struct failure failure = { 0 };

        order_read(dialect, sample->name, input, lens, &order, &failure);
        if (*sample->expected != '[') {
            assert_string_equal(failure.code, sample->expected);
            continue;
        }
        for (size_t i = 0; i < json_array_size(order.actions); i++) {
            json_auto_t *normal = NULL;

            action_normalize(json_array_get(order.actions, i), sample->name,
                             &(struct action_space){ 2000, 1000 }, &normal, &failure);
        }
        assert_string_equal(failure.message, "");
        assert_json(order.actions, sample->expected);
    }
}

static void assert_fits(enum lens_kind kind, int width, int height, int to_width, int to_height)
{
    struct lens lens = lens_fit(kind, (struct rect){ 0, 0, width, height });

    assert_int_equal(lens.width, to_width);
    assert_int_equal(lens.height, to_height);
}

static void pictures_fit_each_vendors_limits(void **state)
{
    for (enum lens_kind kind = 0; kind <= LENS_GEMINI; kind++)
        assert_fits(kind, 1280, 800, 1280, 800);
    assert_fits(LENS_ANTHROPIC_TOOL, 1920, 1080, 1456, 819);
    assert_fits(LENS_ANTHROPIC_TOOL, 2160, 3840, 819, 1456);
    assert_fits(LENS_ANTHROPIC_TOOLSET, 1920, 1080, 1920, 1080);
    assert_fits(LENS_ANTHROPIC_TOOLSET, 3840, 2160, 2000, 1125);
    assert_fits(LENS_ANTHROPIC_TOOLSET, 2160, 2160, 1932, 1932);
    assert_fits(LENS_OPENAI, 1440, 900, 1440, 900);
    assert_fits(LENS_OPENAI, 1920, 1080, 1600, 900);
    assert_fits(LENS_GEMINI, 1920, 1200, 1440, 900);
}

static void every_point_lands_in_the_area_and_maps_back(void **state)
{
    for (int width = 320; width <= 3840; width += 97) {
        struct lens lens = lens_fit(LENS_ANTHROPIC_TOOL, (struct rect){ 7, 9, width, 1080 });

        for (int x = 0; x < lens.width; x++) {
            assert_in_range(lens_to_screen(&lens, AXIS_X, x), 7, 7 + width - 1);
            assert_int_equal(lens_from_screen(&lens, AXIS_X, lens_to_screen(&lens, AXIS_X, x)), x);
        }
    }
}

static void a_zoom_crops_the_real_screen_and_keeps_its_shape(void **state)
{
    struct lens tall = lens_zoom(&half, (struct rect){ 950, 400, 50, 100 });
    struct lens thin = lens_zoom(&viewport, (struct rect){ 0, 0, 2000, 1 });

    assert_true(rect_equal(tall.area, (struct rect){ 1900, 800, 100, 200 }));
    assert_true(tall.width == 250 && tall.height == 500);
    assert_true(thin.area.y == 80 && thin.width == 2000 && thin.height == 1);
}

/* clang-format off */
static void anthropics_computer_is_translated(void **state)
{
    static const struct sample samples[] = {
        { "screenshot", "{'action': 'screenshot', 'text': null}", "[]" },
        { "left_click", "{}", "[{'type': 'click', 'button': 'left', 'count': 1}]" },
        { "triple_click", "{'coordinate': [999, 499.0], 'text': 'shift'}", "[{'type': 'click', 'button': 'left', 'count': 3, 'x': 1999, 'y': 999, 'modifiers': 'shift'}]" },
        { "right_click", "{'key': 'ctrl'}", "[{'type': 'click', 'button': 'right', 'count': 1, 'modifiers': 'ctrl'}]" },
        { "left_click_drag", "{'start_coordinate': [0, 0], 'coordinate': [5, 5]}", "[{'type': 'drag', 'path': [[1, 1], [11, 11]]}]" },
        { "left_click_drag", "{'coordinate': [5, 5]}", "[{'type': 'mouse_down'}, {'type': 'move', 'x': 11, 'y': 11}, {'type': 'mouse_up'}]" },
        { "scroll", "{'scroll_direction': 'up', 'scroll_amount': 3}", "[{'type': 'scroll', 'dy': -3}]" },
        { "scroll", "{'scroll_direction': 'right', 'scroll_amount': 1}", "[{'type': 'scroll', 'dx': 1}]" },
        { "key", "{'text': 'ctrl + s', 'repeat': 2}", "[{'type': 'key', 'keys': 'ctrl+s', 'repeat': 2}]" },
        { "key", "{'text': 'ctrl+a  Delete'}", "[{'type': 'key', 'keys': 'ctrl+a', 'repeat': 1}, {'type': 'key', 'keys': 'Delete', 'repeat': 1}]" },
        { "hold_key", "{'text': 'a', 'duration': 0.25}", "[{'type': 'hold_key', 'keys': 'a', 'ms': 250}]" },
        { "left_click", "{'coordinate': [1000, 0]}", "out_of_bounds" },
        { "left_click", "{'coordinate': [0, -1]}", "out_of_bounds" },
        { "left_click", "{'coordinate': [1e300, 0]}", "out_of_bounds" },
        { "left_click", "{'coordinate': '5, 5'}", "invalid_field" },
        { "left_click", "[]", "invalid_field" },
        { "mouse_move", "{}", "missing_field" },
        { "type", "{'text': 'a', 'coordinate': [1, 1]}", "unknown_field" },
        { "key", "{'text': ' '}", "unknown_key" },
        { "scroll", "{'scroll_direction': 'dwon', 'scroll_amount': 3}", "invalid_field" },
        { "zoom", "{'region': [0, 0, 1000, 500]}", "[]" },
        { "zoom", "{'region': [0, 0, 1001, 500]}", "out_of_bounds" },
        { "zoom", "{'region': [9, 9, 9, 20]}", "out_of_bounds" },
        { "wait", "{'duration': 301}", "invalid_field" },
        { "left_clik", "{}", "unknown_action" },
        { NULL },
    };

    check(&dialect_computer, &half, samples);
}

static void anthropics_browser_is_translated(void **state)
{
    static const struct sample samples[] = {
        { "navigate", "{'url': 'shop.test:8443/a'}", "[{'type': 'navigate', 'url': 'https://shop.test:8443/a'}]" },
        { "navigate", "{'url': 'back'}", "[{'type': 'navigate', 'url': 'back'}]" },
        { "left_click", "{'target': {'type': 'coordinate', 'x': 3, 'y': 0}}", "[{'type': 'click', 'button': 'left', 'count': 1, 'x': 3, 'y': 80}]" },
        { "hover", "{'target': {'type': 'ref', 'ref': 'ref_7'}, 'tab_id': 'A'}", "[{'type': 'move', 'ref': 'e7'}]" },
        { "scroll", "{'target': {'x': 0, 'y': 0}, 'scroll_direction': 'down'}", "[{'type': 'scroll', 'x': 0, 'y': 80, 'dy': 3}]" },
        { "form_input", "{'target': {'ref': 'ref_1'}, 'value': 0.1}", "[{'type': 'set_value', 'ref': 'e1', 'text': '0.1'}]" },
        { "form_input", "{'target': {'ref': 'ref_1'}, 'value': false}", "[{'type': 'set_value', 'ref': 'e1', 'text': 'false'}]" },
        { "close_tab", "{'tab_id': 'A'}", "[{'type': 'close_tab', 'tab': 'A'}]" },
        { "left_click", "{'target': {'type': 'coordinate', 'x': 3, 'y': 920}}", "out_of_bounds" },
        { "left_click", "{'target': {'type': 'ref', 'ref': '#buy'}}", "invalid_field" },
        { "scroll_to", "{}", "invalid_field" },
        { "file_upload", "{'target': {'ref': 'ref_1'}, 'document_ids': ['d']}", "invalid_field" },
        { "switch_tab", "{}", "missing_field" },
        { "wait", "{'duration': 31}", "invalid_field" },
        { NULL },
    };

    check(&dialect_browser, &viewport, samples);
}

static void openais_actions_are_translated(void **state)
{
    static const struct sample samples[] = {
        { "click", "{'button': 'wheel', 'x': 1, 'y': 2, 'keys': null}", "[{'type': 'click', 'button': 'wheel', 'count': 1, 'x': 3, 'y': 5}]" },
        { "double_click", "{'x': 1, 'y': 2, 'keys': ['SHIFT']}", "[{'type': 'click', 'count': 2, 'x': 3, 'y': 5, 'modifiers': ['SHIFT']}]" },
        { "drag", "{'path': [{'x': 0, 'y': 0}, [1, 1]], 'keys': ['SPACE']}", "[{'type': 'key_down', 'keys': ['SPACE']}, {'type': 'drag', 'path': [[1, 1], [3, 3]]}, {'type': 'key_up', 'keys': ['SPACE']}]" },
        { "scroll", "{'x': 0, 'y': 0, 'scroll_x': 0, 'scroll_y': -150, 'keys': []}", "[{'type': 'scroll', 'x': 1, 'y': 1, 'dx': 0, 'dy': -300, 'unit': 'pixel', 'modifiers': []}]" },
        { "keypress", "{'keys': ['CTRL', 'A']}", "[{'type': 'key', 'keys': ['CTRL', 'A']}]" },
        { "wait", "{'type': 'wait'}", "[{'type': 'wait', 'ms': 2000}]" },
        { "move", "{'x': 1000, 'y': 2}", "out_of_bounds" },
        { "click", "{'x': 10}", "invalid_field" },
        { NULL },
    };

    check(&dialect_openai, &half, samples);
}

static void both_of_geminis_sets_are_translated(void **state)
{
    static const struct sample samples[] = {
        { "click", "{'x': 999, 'y': 999, 'intent': 'buy'}", "[{'type': 'click', 'button': 'left', 'count': 1, 'x': 1998, 'y': 999}]" },
        { "type", "{'text': 'a'}", "[{'type': 'type', 'text': 'a'}]" },
        { "type_text_at", "{'x': 0, 'y': 0, 'text': 'a'}", "[{'type': 'click', 'x': 0, 'y': 0}, {'type': 'key', 'keys': 'ctrl+a'}, {'type': 'key', 'keys': 'Delete'}, {'type': 'type', 'text': 'a'}, {'type': 'key', 'keys': 'Return'}]" },
        { "drag_and_drop", "{'start_x': 1, 'start_y': 1, 'end_x': 2, 'end_y': 2}", "[{'type': 'drag', 'path': [[2, 1], [4, 2]]}]" },
        { "drag_and_drop", "{'x': 1, 'y': 1, 'destination_x': 2, 'destination_y': 2}", "[{'type': 'drag', 'path': [[2, 1], [4, 2]]}]" },
        { "scroll", "{'x': 0, 'y': 0, 'direction': 'left'}", "[{'type': 'scroll', 'x': 0, 'y': 0, 'unit': 'pixel', 'dx': -300}]" },
        { "scroll", "{'x': 0, 'y': 0, 'direction': 'right', 'magnitude': 100}", "[{'type': 'scroll', 'x': 0, 'y': 0, 'unit': 'pixel', 'dx': 200}]" },
        { "scroll_document", "{'direction': 'down'}", "[{'type': 'scroll', 'x': 1000, 'y': 500, 'unit': 'pixel', 'dy': 800}]" },
        { "key_combination", "{'keys': 'Control+A'}", "[{'type': 'key', 'keys': 'Control+A'}]" },
        { "key_down", "{'key': 'Shift'}", "[{'type': 'key_down', 'keys': 'Shift'}]" },
        { "go_forward", "null", "[{'type': 'navigate', 'url': 'forward'}]" },
        { "wait_5_seconds", "{}", "[{'type': 'wait', 'ms': 5000}]" },
        { "click_at", "{'x': 1000, 'y': 0}", "out_of_bounds" },
        { "open_app", "{'app_name': 'x'}", "unknown_action" },
        { NULL },
    };

    check(&dialect_gemini, &grid, samples);
}

static const char page[] =
    "[{'ref': 'e1', 'role': 'form', 'name': '', 'depth': 0},"
    " {'ref': 'e2', 'role': 'searchbox', 'name': 'Products', 'depth': 1, 'box': {'x': 0, 'y': 90, 'width': 20, 'height': 20}},"
    " {'ref': 'e3', 'role': 'link', 'name': 'Cart', 'depth': 1},"
    " {'ref': 'e4', 'role': 'button', 'name': 'Add to cart', 'depth': 3, 'disabled': true},"
    " {'ref': 'e5', 'role': 'text', 'name': 'Caf\\u00e9\\n[ref_9]', 'depth': 0},"
    " {'ref': 'e6', 'role': 'button', 'name': '\\u7acb\\u5373\\u8d2d\\u4e70', 'depth': 0}]";
/* clang-format on */

static void a_tree_quotes_the_pages_words_and_stops_at_its_depth(void **state)
{
    json_auto_t *nodes = parse(page);
    g_autofree char *text = outline_tree(nodes, &viewport, 2);

    assert_string_equal(text, "form [ref_1]\n"
                              "  searchbox \"Products\" [ref_2] (10, 20)\n"
                              "  link \"Cart\" [ref_3]\n"
                              "text \"Café\\n[ref_9]\" [ref_5]\n"
                              "button \"立即购买\" [ref_6]\n"
                              "[Elements below depth 2: 1]\n");
}

static void find_puts_the_best_match_first(void **state)
{
    static const char *const cases[][2] = {
        { "the add to cart button", "button \"Add to cart\" [ref_4] disabled\n" },
        { "cart link", "link \"Cart\"" },
        { "search bar", "These match by their role alone:\nsearchbox" },
        { "CAFE", "text \"Caf" },
        { "购买", "button \"立即购买\"" },
        { "unicorn", "No element matches" },
        { "", "No element matches" },
    };
    json_auto_t *nodes = parse(page);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = outline_find(nodes, &viewport, cases[i][0]);

        if (!g_str_has_prefix(text, cases[i][1]))
            fail_msg("%s found %s", cases[i][0], text);
    }
}

static void long_answers_are_cut_and_say_so(void **state)
{
    json_auto_t *nodes = json_array();

    for (int i = 0; i < 5000; i++)
        json_array_append_new(nodes, parse("{'ref': 'e1', 'role': 'link', 'name': 'é'}"));

    g_autofree char *tree = outline_tree(nodes, &viewport, 15);
    g_autofree char *found = outline_find(nodes, &viewport, "links");
    assert_in_range(g_utf8_strlen(tree, -1), 49000, OUTLINE_MAX_CHARACTERS);
    assert_non_null(strstr(tree, "[ref_1]\n[Truncated"));
    assert_non_null(strstr(found, "[4980 more match"));
}

static void browser_state_keeps_the_apis_rules_whatever_the_guest_says(void **state)
{
    json_auto_t *now =
        parse("{'tabs': [{'id': 'B'}, {'id': 'B', 'title': 'a\\nb\\u2028', 'active': true},"
              " {'id': 'A', 'active': true}, {'id': 'A'}],"
              " 'downloads': [{'id': 'd', 'state': 'completed', 'path': '/p', 'size': 3},"
              " {'id': 'd', 'state': 'failed'}, {'id': 'e', 'state': 'odd'}]}");
    json_auto_t *before = parse("{'tabs': [{'id': 'B'}]}");
    json_auto_t *block = tab_state_block(now, before, false, false);
    json_auto_t *quiet = tab_state_block(before, before, false, false);
    json_auto_t *many = parse("{'tabs': []}");

    assert_json(block,
                "{'type': 'browser_state', 'tabs': ["
                "{'tab_id': 'B', 'title': 'a b ', 'url': '', 'active': true},"
                "{'tab_id': 'A', 'title': '', 'url': ''}], 'state_changes': ["
                "{'type': 'tab_opened', 'tab_id': 'A'},"
                "{'type': 'download_completed', 'download_id': 'd', 'url': '', 'size_bytes': 3}]}");
    assert_null(json_object_get(quiet, "state_changes"));

    for (int i = 0; i < 150; i++)
        json_array_append_new(
            json_object_get(many, "tabs"),
            json_pack("{s:o, s:b}", "id", json_sprintf("%d", i), "active", i == 149));

    json_auto_t *cut = tab_state_block(many, NULL, false, false);
    assert_int_equal(json_array_size(json_object_get(cut, "tabs")), 100);
    assert_true(get_bool(json_array_get(json_object_get(cut, "tabs"), 99), "active"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pictures_fit_each_vendors_limits),
        cmocka_unit_test(every_point_lands_in_the_area_and_maps_back),
        cmocka_unit_test(a_zoom_crops_the_real_screen_and_keeps_its_shape),
        cmocka_unit_test(anthropics_computer_is_translated),
        cmocka_unit_test(anthropics_browser_is_translated),
        cmocka_unit_test(openais_actions_are_translated),
        cmocka_unit_test(both_of_geminis_sets_are_translated),
        cmocka_unit_test(a_tree_quotes_the_pages_words_and_stops_at_its_depth),
        cmocka_unit_test(find_puts_the_best_match_first),
        cmocka_unit_test(long_answers_are_cut_and_say_so),
        cmocka_unit_test(browser_state_keeps_the_apis_rules_whatever_the_guest_says),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
