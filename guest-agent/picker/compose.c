/* GTK 3's built-in input method keeps 16 bits of a keysym, and so takes "＠" (U+FF20) for the
 * Compose key and some sixty other characters for dead keys. The guest turns that method off, but
 * Chromium makes one of its own for password fields. */
#include "guest-agent/picker/compose.h"

#include <glib-object.h>

enum {
    KEY_PRESS = 8,
    CONTROL_OR_ALT = 1 << 2 | 1 << 3,
    UNICODE_KEYSYMS = 0x01000000,
    SLOTS_BEFORE_FILTER = 8,
};

/* The starts of GdkEventKey and GtkIMContextClass, whose layout is frozen. */
struct key_event {
    int type;
    void *window;
    gint8 send_event;
    guint32 time;
    guint state, keyval;
};

typedef gboolean key_filter(GObject *context, struct key_event *event);

struct context_class {
    GObjectClass parent;
    GCallback slots[SLOTS_BEFORE_FILTER];
    key_filter *filter_keypress;
};

GType gtk_im_context_simple_get_type(void);

static key_filter *filter_with_composing;

static gboolean filter(GObject *context, struct key_event *event)
{
    gunichar character = event->keyval ^ UNICODE_KEYSYMS;
    char text[8] = "";

    if (event->type != KEY_PRESS || event->state & CONTROL_OR_ALT || !g_unichar_validate(character))
        return filter_with_composing(context, event);
    g_unichar_to_utf8(character, text);
    g_signal_emit_by_name(context, "commit", text);
    return TRUE;
}

void compose_bypass(void)
{
    struct context_class *class = g_type_class_ref(gtk_im_context_simple_get_type());

    filter_with_composing = class->filter_keypress;
    class->filter_keypress = filter;
}
