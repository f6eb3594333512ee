#include "guest-agent/desktop/motion.h"
#include "tests/unit/unit.h"

enum {
    FRAME_MS = 16,
    FRAMES = 120,
};

/* How many of the last second's frames were worth waiting for. */
static int count_late(struct rect box, int step)
{
    struct motion motion = { 0 };
    int awaited = 0;

    for (int frame = 0; frame < FRAMES; frame++, box.x += step)
        if (motion_note(&motion, box, (int64_t)frame * FRAME_MS) && frame >= FRAMES / 2)
            awaited++;
    return awaited;
}

static void a_caret_is_never_awaited(void **state)
{
    struct motion motion = { 0 };

    assert_false(motion_note(&motion, (struct rect){ 10, 10, 1, 15 }, 0));
    assert_true(motion_note(&motion, (struct rect){ 10, 10, 2, 2 }, 0));
}

static void only_a_small_thing_that_stays_put_is_a_spinner(void **state)
{
    assert_int_equal(count_late((struct rect){ 10, 10, 40, 40 }, 0), 0);
    assert_int_equal(count_late((struct rect){ 10, 10, 40, 40 }, 3), FRAMES / 2);
    assert_int_equal(count_late((struct rect){ 10, 10, 200, 40 }, 0), FRAMES / 2);
}

static void a_place_that_has_rested_is_awaited_again(void **state)
{
    struct motion motion = { 0 };
    struct rect box = { 10, 10, 20, 20 };

    for (int64_t now = 0; now <= 1000; now += 100)
        assert_int_equal(motion_note(&motion, box, now), now < 500);
    assert_true(motion_note(&motion, box, 2000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_caret_is_never_awaited),
        cmocka_unit_test(only_a_small_thing_that_stays_put_is_a_spinner),
        cmocka_unit_test(a_place_that_has_rested_is_awaited_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
