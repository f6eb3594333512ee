#include <string.h>

#include "guest-agent/screen/baseline.h"
#include "guest-agent/screen/shots.h"
#include "tests/unit/unit.h"

static int read_options(const char *text, struct shot_options *options, struct failure *failure)
{
    json_auto_t *json = json_loads(text, 0, NULL);

    assert_non_null(json);
    return shot_options_read(json, "screenshot", 1280, 800, options, failure);
}

static struct shot_options options_of(const char *text)
{
    struct shot_options options;
    struct failure failure;

    assert_int_equal(read_options(text, &options, &failure), 0);
    return options;
}

static void one_side_keeps_the_proportions(void **state)
{
    assert_int_equal(options_of("{}").height, 800);
    assert_int_equal(options_of("{\"width\": 1024}").height, 640);
    assert_int_equal(options_of("{\"height\": 400}").width, 640);
    assert_int_equal(options_of("{\"width\": 100, \"height\": 7}").height, 7);
    assert_int_equal(options_of("{\"width\": 400, \"region\": \"1, 2, 40, 10\"}").height, 100);
    assert_int_equal(options_of("{\"width\": 1, \"region\": [0, 799, 1280, 1]}").height, 1);
}

static void bad_options_are_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        { "{\"region\": [1, 0, 1280, 800]}", "screenshot.region" },
        { "{\"region\": [-1, 0, 1, 1]}", "screenshot.region" },
        { "{\"region\": [0, 0, 0, 1]}", "screenshot.region" },
        { "{\"region\": [0, 0, 4294967297, 1]}", "screenshot.region" },
        { "{\"region\": [9223372036854775807, 0, 1, 1]}", "screenshot.region" },
        { "{\"region\": [0.5, 0, 1, 1]}", "screenshot.region" },
        { "{\"region\": \"0,0,1\"}", "screenshot.region" },
        { "{\"region\": \"0,0,1,1px\"}", "screenshot.region" },
        { "{\"region\": true}", "screenshot.region" },
        { "{\"width\": 0}", "screenshot.width" },
        { "{\"width\": 4096, \"region\": [0, 0, 1, 800]}", "screenshot.width" },
        { "{\"quality\": 50}", "screenshot.quality" },
        { "{\"format\": \"gif\"}", "screenshot.format" },
        { "{\"widht\": 5}", "width" },
    };
    struct shot_options options;
    struct failure failure;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_int_equal(read_options(cases[i][0], &options, &failure), -EINVAL);
        assert_int_equal(failure.status, 400);
        assert_non_null(strstr(failure.message, cases[i][1]));
    }
}

static void a_screenshot_is_reused_only_while_what_it_shows_is_unchanged(void **state)
{
    static struct pointer pointer = { 50, 50, 0, 0, 1, 1, { 0xffffffff } };
    static struct shots *shots; /* lives as long as the process, as in the guest */
    AUTO_IMAGE struct image frame = image_new(1280, 800);
    struct shot_options options = options_of("{\"region\": [0, 0, 9, 9], \"cursor\": true}");

    shots = shots_new(frame, &pointer);
    g_autoptr(GBytes) first = shots_take(shots, &options);

    shots_frame_changed(shots, (struct rect){ 9, 0, 5, 5 });
    g_autoptr(GBytes) after_change_outside = shots_take(shots, &options);
    assert_ptr_equal(after_change_outside, first);

    frame.pixels[8] = 1;
    shots_frame_changed(shots, (struct rect){ 8, 0, 1, 1 });
    g_autoptr(GBytes) after_change = shots_take(shots, &options);
    assert_false(g_bytes_equal(after_change, first));

    pointer.x = pointer.y = 4;
    shots_pointer_changed(shots);
    g_autoptr(GBytes) after_move = shots_take(shots, &options);
    assert_false(g_bytes_equal(after_move, after_change));

    options.cursor = false;
    g_autoptr(GBytes) without_pointer = shots_take(shots, &options);
    assert_true(g_bytes_equal(without_pointer, after_change));
}

static void set_pixel(struct baseline *baseline, struct image frame, int x, int y, uint32_t colour)
{
    g_autofree struct tiles *changes = tiles_new(frame.width, frame.height);

    tiles_add(changes, &(struct rect){ x, y, 1, 1 }, 1);
    baseline_preserve(baseline, changes);
    image_row(frame, y)[x] = colour;
}

static void a_baseline_sees_only_what_differs_from_its_last_mark(void **state)
{
    static struct baseline *baseline;
    AUTO_IMAGE struct image frame = image_new(100, 70);

    baseline = baseline_new(frame);
    baseline_mark(baseline);
    set_pixel(baseline, frame, 3, 3, 1);
    baseline_mark(baseline);
    set_pixel(baseline, frame, 4, 3, 2);
    set_pixel(baseline, frame, 99, 69, 3);
    set_pixel(baseline, frame, 98, 69, 4);
    set_pixel(baseline, frame, 4, 3, 0);

    g_autoptr(GArray) boxes = baseline_diff(baseline, image_bounds(frame));
    assert_int_equal(boxes->len, 1);
    assert_true(rect_equal(g_array_index(boxes, struct rect, 0), (struct rect){ 98, 69, 2, 1 }));

    g_autoptr(GArray) beside = baseline_diff(baseline, (struct rect){ 0, 0, 98, 70 });
    assert_int_equal(beside->len, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_side_keeps_the_proportions),
        cmocka_unit_test(bad_options_are_refused_by_name),
        cmocka_unit_test(a_screenshot_is_reused_only_while_what_it_shows_is_unchanged),
        cmocka_unit_test(a_baseline_sees_only_what_differs_from_its_last_mark),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
