#include "guest-agent/input/typing.h"

#include <X11/keysym.h>
#include <glib.h>

#include "guest-agent/input/barrier.h"
#include "guest-agent/input/keyboard.h"
#include "guest-agent/input/seat.h"

/* How far we run ahead of a program, and of a page. What is queued cannot be called back. */
enum {
    KEYS_AHEAD = 32,
    PAGE_KEYS_AHEAD = 192,
    BINDING_LOOKAHEAD = 1024
};

struct typist {
    const gunichar *characters;
    const uint32_t *keysyms;
    struct progress *progress;
    long unseen, unseen_by_page;
};

/* Comes between two keys. Tab and Return may move the focus to where the rest is meant to go. */
static int keep_pace(struct typist *typist, uint32_t previous)
{
    bool moves_focus = previous == XK_Return || previous == XK_Tab;
    int r = seat_is_cancelled() ? -ECANCELED : 0;

    if (r == 0 && (++typist->unseen >= KEYS_AHEAD || moves_focus)) {
        typist->unseen = 0;
        r = barrier_wait_for_keys();
    }
    if (r == 0 && (++typist->unseen_by_page >= PAGE_KEYS_AHEAD || moves_focus)) {
        typist->unseen_by_page = 0;
        r = barrier_wait(0);
    }
    return r == 0 && typist->unseen == 0 ? barrier_require_focus() : r;
}

static void skip_end_of_crlf(struct typist *typist)
{
    const gunichar *next = typist->characters + typist->progress->sent;

    if (next[-1] == '\r' && next[0] == '\n')
        typist->progress->sent++;
}

/* Types as much as can have keys at one time. */
static int type_run(struct typist *typist)
{
    struct progress *progress = typist->progress;
    int r = keymap_provide(typist->keysyms + progress->sent,
                           (int)MIN(progress->total - progress->sent, BINDING_LOOKAHEAD));

    for (long end = progress->sent + r; r >= 0 && progress->sent < end;) {
        uint32_t keysym = typist->keysyms[progress->sent++];

        keyboard_tap(keymap_find(keysym));
        skip_end_of_crlf(typist);
        r = progress->sent < progress->total ? keep_pace(typist, keysym) : 0;
    }
    return r;
}

int typing_send(const char *text, struct progress *progress)
{
    g_autofree gunichar *characters = g_utf8_to_ucs4_fast(text, -1, &progress->total);
    g_autofree uint32_t *keysyms = g_new0(uint32_t, progress->total + 1);
    struct typist typist = { characters, keysyms, progress };
    int r = barrier_require_focus();

    progress->unit = "characters";
    for (long i = 0; i < progress->total; i++)
        keysyms[i] = keysym_from_character(characters[i]);

    keyboard_begin_text();
    while (r == 0 && progress->sent < progress->total)
        r = type_run(&typist);
    keyboard_end_text();
    return r;
}
