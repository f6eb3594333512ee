#include <string.h>

#include "common/protocol/image/tiles.h"
#include "common/protocol/pace.h"
#include "tests/unit/unit.h"

enum {
    WIDTH = 100,
    HEIGHT = 70,
};

#define RECT(...) ((struct rect){ __VA_ARGS__ })

static void assert_groups(struct tiles *tiles, const struct rect *expected, size_t count)
{
    g_autoptr(GArray) groups = tiles_take_groups(tiles);

    assert_int_equal(groups->len, count);
    assert_memory_equal(groups->data, expected, count * sizeof(*expected));
    assert_true(rect_is_empty(tiles->extent));
}

static void every_single_pixel_is_found_exactly(void **state)
{
    AUTO_IMAGE struct image one = image_new(WIDTH, HEIGHT), other = image_new(WIDTH, HEIGHT);
    g_autofree struct tiles *tiles = tiles_new(WIDTH, HEIGHT);

    for (int n = 0; n < WIDTH * HEIGHT; n++) {
        other.pixels[n] = 1U << n % 24;
        tiles_add_differences(tiles, one, other, image_bounds(one));
        assert_groups(tiles, &RECT(n % WIDTH, n / WIDTH, 1, 1), 1);
        other.pixels[n] = 0;
    }
}

static void the_unused_byte_is_no_change(void **state)
{
    AUTO_IMAGE struct image one = image_new(WIDTH, HEIGHT), other = image_new(WIDTH, HEIGHT);
    g_autofree struct tiles *tiles = tiles_new(WIDTH, HEIGHT);

    other.pixels[5] = 0xff000000;
    tiles_add_differences(tiles, one, other, image_bounds(one));
    assert_groups(tiles, NULL, 0);
}

static void near_changes_share_a_box_and_far_ones_do_not(void **state)
{
    const struct rect expected[] = { { 10, 10, 12, 15 }, { 40, 10, 1, 15 } };
    g_autofree struct tiles *tiles = tiles_new(WIDTH, HEIGHT);

    tiles_add(tiles, &RECT(10, 12, 7, 9), 1);
    tiles_add(tiles, &RECT(21, 10, 1, 15), 1);
    tiles_add(tiles, &expected[1], 1);
    assert_groups(tiles, expected, 2);
}

static void areas_are_clipped_to_the_screen(void **state)
{
    g_autofree struct tiles *tiles = tiles_new(WIDTH, HEIGHT);

    tiles_add(tiles, &RECT(-50, -50, 10, 10), 1);
    tiles_add(tiles, &RECT(90, 60, 128, 128), 1);
    assert_groups(tiles, &RECT(90, 60, 10, 10), 1);
}

static void runs_end_with_their_row(void **state)
{
    g_autofree struct tiles *tiles = tiles_new(WIDTH, HEIGHT);
    struct rect run;
    int index = 0;

    tiles_add(tiles, &RECT(85, 3, 15, 1), 1);
    tiles_add(tiles, &RECT(0, 16, 1, 1), 1);
    assert_true(tiles_next_run(tiles, &index, &run) && rect_equal(run, RECT(80, 0, 20, 16)));
    assert_true(tiles_next_run(tiles, &index, &run) && rect_equal(run, RECT(0, 16, 16, 16)));
    assert_false(tiles_next_run(tiles, &index, &run));
}

static void differences_are_looked_for_only_in_the_area(void **state)
{
    AUTO_IMAGE struct image one = image_new(WIDTH, HEIGHT), other = image_new(WIDTH, HEIGHT);
    g_autofree struct tiles *tiles = tiles_new(WIDTH, HEIGHT);

    memset(other.pixels, 1, image_bytes(other));
    tiles_add_differences(tiles, one, other, RECT(13, 29, 40, 20));
    assert_groups(tiles, &RECT(13, 29, 40, 20), 1);
    tiles_add_differences(tiles, one, other, RECT(-20, 0, 20, 20));
    assert_groups(tiles, NULL, 0);
}

static void a_burst_of_updates_is_not_delayed_and_a_stream_is_paced(void **state)
{
    int64_t now = 1000, due = 0;

    for (int i = 0; i < PACE_BURST; i++) {
        assert_true(due <= now);
        due = pace_next(due, now, 10);
    }
    for (int i = 0; i < 20; i++) {
        assert_int_equal(due, now + 10);
        now = due;
        due = pace_next(due, now, 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_single_pixel_is_found_exactly),
        cmocka_unit_test(the_unused_byte_is_no_change),
        cmocka_unit_test(differences_are_looked_for_only_in_the_area),
        cmocka_unit_test(near_changes_share_a_box_and_far_ones_do_not),
        cmocka_unit_test(areas_are_clipped_to_the_screen),
        cmocka_unit_test(runs_end_with_their_row),
        cmocka_unit_test(a_burst_of_updates_is_not_delayed_and_a_stream_is_paced),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
