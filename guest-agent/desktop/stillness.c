#include "guest-agent/desktop/stillness.h"

#include "common/clock.h"
#include "guest-agent/desktop/motion.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/screen/screen.h"

static struct motion motion;
static int64_t moved_ms;

static void on_change(const struct rect *changed, size_t count, void *user)
{
    int64_t now = clock_ms();

    for (size_t i = 0; i < count; i++)
        if (motion_note(&motion, changed[i], now))
            moved_ms = now;
    task_wake();
}

static bool is_whole_column(struct rect box, int x)
{
    return screen_differs((struct rect){ x, box.y, 1, 1 }) &&
           screen_differs((struct rect){ x, box.y + box.height / 2, 1, 1 }) &&
           screen_differs((struct rect){ x, box.y + box.height - 1, 1, 1 });
}

/* A caret that moved a little shares one box with the place that it left. */
static size_t count_carets(struct rect box)
{
    struct rect edge = { box.x, box.y, 1, box.height };
    struct rect between = { box.x + 1, box.y, box.width - 2, box.height };

    if (motion_is_caret(box))
        return 1;
    if (motion_is_caret(edge) && is_whole_column(box, box.x) &&
        is_whole_column(box, box.x + box.width - 1) && !screen_differs(between))
        return 2;
    return 0;
}

bool stillness_has_changed(void)
{
    g_autoptr(GArray) boxes = screen_diff();
    size_t carets = 0;

    for (size_t i = 0; i < boxes->len; i++) {
        size_t count = count_carets(g_array_index(boxes, struct rect, i));

        if (count == 0)
            return true;
        carets += count;
    }
    /* One caret may have gone and another come. */
    return carets > 2;
}

bool stillness_await(int64_t quiet_ms, int64_t deadline)
{
    int64_t began = clock_ms();

    do {
        screen_sync();
        if (clock_ms() >= MAX(began, moved_ms) + quiet_ms)
            return true;
    } while (task_wait(MIN(deadline, MAX(began, moved_ms) + quiet_ms)) || !task_is_over(deadline));
    return false;
}

bool stillness_await_change(int64_t deadline)
{
    return TASK_UNTIL(stillness_has_changed(), deadline);
}

int64_t stillness_since(void)
{
    return moved_ms;
}

void stillness_start(void)
{
    screen_listen(on_change, NULL);
}
