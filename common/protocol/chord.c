#include "common/protocol/chord.h"

#include <string.h>
#include <xkbcommon/xkbcommon.h>

#include "common/text.h"

enum {
    MAX_SPELLING_BYTES = 256,
    UNICODE_KEYSYMS = 0x01000000,
    LAST_CHARACTER = 0x10ffff
};

struct alias {
    const char *name; /* lower case, with no separators */
    uint32_t keysym;
};

/* chord_format writes these names. */
static const struct alias modifiers[] = {
    { "ctrl", XKB_KEY_Control_L },
    { "shift", XKB_KEY_Shift_L },
    { "alt", XKB_KEY_Alt_L },
    { "super", XKB_KEY_Super_L },
};

/* Names of the DOM, Playwright, PyAutoGUI and macOS. They win over X's own. */
static const struct alias aliases[] = {
    { "control", XKB_KEY_Control_L },
    { "ctl", XKB_KEY_Control_L },
    { "cmd", XKB_KEY_Control_L },
    { "command", XKB_KEY_Control_L },
    { "controlormeta", XKB_KEY_Control_L },
    { "cmdorctrl", XKB_KEY_Control_L },
    { "controlleft", XKB_KEY_Control_L },
    { "controlright", XKB_KEY_Control_R },
    { "ctrlleft", XKB_KEY_Control_L },
    { "ctrlright", XKB_KEY_Control_R },
    { "ctrll", XKB_KEY_Control_L },
    { "ctrlr", XKB_KEY_Control_R },
    { "shiftleft", XKB_KEY_Shift_L },
    { "shiftright", XKB_KEY_Shift_R },
    { "option", XKB_KEY_Alt_L },
    { "opt", XKB_KEY_Alt_L },
    { "altleft", XKB_KEY_Alt_L },
    { "altright", XKB_KEY_Alt_R },
    { "altgr", XKB_KEY_ISO_Level3_Shift },
    { "altgraph", XKB_KEY_ISO_Level3_Shift },
    { "meta", XKB_KEY_Super_L },
    { "win", XKB_KEY_Super_L },
    { "windows", XKB_KEY_Super_L },
    { "metaleft", XKB_KEY_Super_L },
    { "metaright", XKB_KEY_Super_R },
    { "metal", XKB_KEY_Super_L },
    { "metar", XKB_KEY_Super_R },
    { "winleft", XKB_KEY_Super_L },
    { "winright", XKB_KEY_Super_R },
    { "enter", XKB_KEY_Return },
    { "return", XKB_KEY_Return },
    { "linefeed", XKB_KEY_Return },
    { "escape", XKB_KEY_Escape },
    { "esc", XKB_KEY_Escape },
    { "tab", XKB_KEY_Tab },
    { "space", XKB_KEY_space },
    { "spacebar", XKB_KEY_space },
    { "backspace", XKB_KEY_BackSpace },
    { "bksp", XKB_KEY_BackSpace },
    { "delete", XKB_KEY_Delete },
    { "del", XKB_KEY_Delete },
    { "insert", XKB_KEY_Insert },
    { "ins", XKB_KEY_Insert },
    { "home", XKB_KEY_Home },
    { "end", XKB_KEY_End },
    { "pageup", XKB_KEY_Prior },
    { "pgup", XKB_KEY_Prior },
    { "pagedown", XKB_KEY_Next },
    { "pgdn", XKB_KEY_Next },
    { "pgdown", XKB_KEY_Next },
    { "arrowleft", XKB_KEY_Left },
    { "arrowright", XKB_KEY_Right },
    { "arrowup", XKB_KEY_Up },
    { "arrowdown", XKB_KEY_Down },
    { "leftarrow", XKB_KEY_Left },
    { "rightarrow", XKB_KEY_Right },
    { "uparrow", XKB_KEY_Up },
    { "downarrow", XKB_KEY_Down },
    { "capslock", XKB_KEY_Caps_Lock },
    { "caps", XKB_KEY_Caps_Lock },
    { "numlock", XKB_KEY_Num_Lock },
    { "scrolllock", XKB_KEY_Scroll_Lock },
    { "printscreen", XKB_KEY_Print },
    { "prtsc", XKB_KEY_Print },
    { "prtscr", XKB_KEY_Print },
    { "contextmenu", XKB_KEY_Menu },
    { "apps", XKB_KEY_Menu },
    { "backquote", XKB_KEY_grave },
    { "backtick", XKB_KEY_grave },
    { "quote", XKB_KEY_apostrophe },
    { "tilde", XKB_KEY_asciitilde },
    { "dash", XKB_KEY_minus },
    { "hyphen", XKB_KEY_minus },
    { "equals", XKB_KEY_equal },
    { "dot", XKB_KEY_period },
    { "hash", XKB_KEY_numbersign },
    { "pipe", XKB_KEY_bar },
    { "forwardslash", XKB_KEY_slash },
    { "numpadenter", XKB_KEY_KP_Enter },
    { "numpaddecimal", XKB_KEY_KP_Decimal },
    { "numpadadd", XKB_KEY_KP_Add },
    { "numpadsubtract", XKB_KEY_KP_Subtract },
    { "numpadmultiply", XKB_KEY_KP_Multiply },
    { "numpaddivide", XKB_KEY_KP_Divide },
    { "add", XKB_KEY_KP_Add },
    { "subtract", XKB_KEY_KP_Subtract },
    { "browserback", XKB_KEY_XF86Back },
    { "browserforward", XKB_KEY_XF86Forward },
    { "browserrefresh", XKB_KEY_XF86Reload },
    { "volumeup", XKB_KEY_XF86AudioRaiseVolume },
    { "volumedown", XKB_KEY_XF86AudioLowerVolume },
    { "volumemute", XKB_KEY_XF86AudioMute },
    { "mediaplaypause", XKB_KEY_XF86AudioPlay },
};

/* Names such as "KeyA", "Digit1" and "Numpad1". */
static const struct family {
    const char *prefix;
    char first, last;
    uint32_t keysym;
} families[] = {
    { "key", 'a', 'z', XKB_KEY_a },
    { "digit", '0', '9', XKB_KEY_0 },
    { "numpad", '0', '9', XKB_KEY_KP_0 },
    { "num", '0', '9', XKB_KEY_KP_0 },
};

bool keysym_is_modifier(uint32_t keysym)
{
    if (keysym == XKB_KEY_Caps_Lock || keysym == XKB_KEY_Shift_Lock)
        return false;
    return (keysym >= XKB_KEY_Shift_L && keysym <= XKB_KEY_Hyper_R) ||
           keysym == XKB_KEY_ISO_Level3_Shift;
}

uint32_t keysym_from_character(uint32_t character)
{
    if (character == '\n' || character == '\r')
        return XKB_KEY_Return;
    if (character == '\t')
        return XKB_KEY_Tab;
    /* Not the older named keysyms: programs disagree about which characters some of them mean. */
    return character <= 0xff ? character : UNICODE_KEYSYMS | character;
}

static uint32_t find_alias(const char *name)
{
    char folded[MAX_SPELLING_BYTES + 1];
    size_t length = 0;

    for (; *name; name++)
        if (!strchr("_- ", *name))
            folded[length++] = g_ascii_tolower(*name);
    folded[length] = '\0';

    for (size_t i = 0; i < G_N_ELEMENTS(modifiers); i++)
        if (strcmp(folded, modifiers[i].name) == 0)
            return modifiers[i].keysym;
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (strcmp(folded, aliases[i].name) == 0)
            return aliases[i].keysym;
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        const struct family *family = &families[i];
        size_t end = strlen(family->prefix);

        if (length == end + 1 && g_str_has_prefix(folded, family->prefix) &&
            folded[end] >= family->first && folded[end] <= family->last)
            return family->keysym + folded[end] - family->first;
    }
    return XKB_KEY_NoSymbol;
}

bool keysym_is_key(uint32_t keysym)
{
    uint32_t character = keysym ^ UNICODE_KEYSYMS;
    char name[64];

    if (character <= LAST_CHARACTER)
        return g_unichar_validate(character) && !g_unichar_iscntrl(character);
    /* These would end the X server, or switch its modes: layouts, mouse keys, sticky keys. */
    if ((keysym >= XKB_KEY_ISO_Lock && keysym < XKB_KEY_ISO_Left_Tab &&
         keysym != XKB_KEY_ISO_Level3_Shift) ||
        (keysym >= XKB_KEY_First_Virtual_Screen && keysym <= XKB_KEY_Pointer_DfltBtnPrev) ||
        (keysym >= XKB_KEY_AccessX_Enable && keysym <= XKB_KEY_AudibleBell_Enable) ||
        (keysym >= XKB_KEY_XF86Switch_VT_1 && keysym <= XKB_KEY_XF86LogGrabInfo) ||
        keysym == XKB_KEY_Mode_switch || keysym == XKB_KEY_Shift_Lock)
        return false;
    return keysym != XKB_KEY_NoSymbol && keysym != XKB_KEY_VoidSymbol &&
           xkb_keysym_get_name(keysym, name, sizeof name) > 0 && !g_str_has_prefix(name, "0x");
}

static uint32_t find_x_name(const char *name)
{
    uint32_t keysym = xkb_keysym_from_name(name, XKB_KEYSYM_NO_FLAGS);

    if (keysym == XKB_KEY_NoSymbol)
        keysym = xkb_keysym_from_name(name, XKB_KEYSYM_CASE_INSENSITIVE);
    return keysym_is_key(keysym) ? keysym : XKB_KEY_NoSymbol;
}

static uint32_t find_keysym(const char *name)
{
    if (g_utf8_strlen(name, -1) == 1) {
        uint32_t character = g_utf8_get_char(name);

        if (g_unichar_iscntrl(character) && !strchr("\n\r\t", *name))
            return XKB_KEY_NoSymbol;
        return keysym_from_character(character);
    }

    uint32_t keysym = find_alias(name);
    return keysym != XKB_KEY_NoSymbol ? keysym : find_x_name(name);
}

static void refuse_unknown(struct fields *f, const char *field, const char *name)
{
    const char *names[G_N_ELEMENTS(modifiers) + G_N_ELEMENTS(aliases) + 1] = { NULL };
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autofree char *shown = text_printable(name);
    size_t count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(modifiers); i++)
        names[count++] = modifiers[i].name;
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        names[count++] = aliases[i].name;

    const char *nearest = *name ? text_nearest(lower, names) : NULL;
    if (nearest)
        fields_refuse(f, field, "unknown_key", "unknown key \"%s\"; did you mean \"%s\"?", shown,
                      nearest);
    else
        fields_refuse(f, field, "unknown_key",
                      "unknown key \"%s\"; give one chord, such as \"Enter\", \"PageDown\" or "
                      "\"ctrl+l\", and use the type action for text",
                      shown);
}

static void add_key(struct fields *f, const char *field, char *name, struct chord *chord)
{
    uint32_t keysym = find_keysym(strlen(name) > 1 ? g_strstrip(name) : name);

    if (keysym == XKB_KEY_NoSymbol)
        refuse_unknown(f, field, name);
    else if (chord->count == CHORD_MAX_KEYS)
        fields_refuse(f, field, "invalid_field", "a chord has at most %d keys", CHORD_MAX_KEYS);
    else
        chord->keysyms[chord->count++] = keysym;
}

static void add_keys(struct fields *f, const char *field, const char *text, struct chord *chord)
{
    do {
        /* A plus sign where a name should begin is that key, as in "ctrl++". */
        size_t length = *text ? 1 + strcspn(text + 1, "+") : 0;
        g_autofree char *name = g_strndup(text, length);

        add_key(f, field, name, chord);
        text += length;
    } while (*text++);
}

/* Puts modifiers first, and reads the letters of a combination without case: "CTRL+T" is not
 * "ctrl+shift+t". */
static struct chord tidy(struct fields *f, const char *field, const struct chord *written)
{
    struct chord chord = { 0 };

    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < written->count; i++) {
            uint32_t keysym = written->keysyms[i];

            if (keysym_is_modifier(keysym) != (pass == 0))
                continue;
            if (written->count > 1)
                keysym = xkb_keysym_to_lower(keysym);
            for (size_t j = 0; j < chord.count; j++)
                if (chord.keysyms[j] == keysym)
                    fields_refuse(f, field, "invalid_field",
                                  "a chord holds its keys together, so it names each once; use "
                                  "repeat or a second action");
            chord.keysyms[chord.count++] = keysym;
        }
    return f->error < 0 ? (struct chord){ 0 } : chord;
}

struct chord chord_read(struct fields *f, const char *name)
{
    json_t *value = fields_get(f, name);
    struct chord chord = { 0 };

    if (json_is_array(value)) {
        json_t *names = fields_texts(f, name, CHORD_MAX_KEYS, MAX_SPELLING_BYTES);

        for (size_t i = 0; i < json_array_size(names); i++)
            add_keys(f, name, json_string_value(json_array_get(names, i)), &chord);
        if (chord.count == 0)
            fields_refuse(f, name, "invalid_field", "must name at least one key");
    } else if (fields_text(f, name, MAX_SPELLING_BYTES, NULL)) {
        add_keys(f, name, json_string_value(value), &chord);
    }
    return tidy(f, name, &chord);
}

struct chord chord_read_modifiers(struct fields *f, const char *name)
{
    json_t *value = fields_get(f, name);

    if ((json_is_string(value) && json_string_length(value) == 0) ||
        (json_is_array(value) && json_array_size(value) == 0))
        return (struct chord){ 0 };

    struct chord chord = chord_read(f, name);
    for (size_t i = 0; i < chord.count; i++)
        if (!keysym_is_modifier(chord.keysyms[i]))
            fields_refuse(f, name, "invalid_field",
                          "may name only ctrl, shift, alt and super; hold another key with "
                          "key_down");
    return chord;
}

static void append_name(GString *text, uint32_t keysym)
{
    uint32_t character = xkb_keysym_to_utf32(keysym);
    char name[64];

    for (size_t i = 0; i < G_N_ELEMENTS(modifiers); i++)
        if (modifiers[i].keysym == keysym) {
            g_string_append(text, modifiers[i].name);
            return;
        }
    if (character != '+' && g_unichar_isgraph(character) && !g_unichar_isspace(character) &&
        keysym_from_character(character) == keysym) {
        g_string_append_unichar(text, character);
        return;
    }
    xkb_keysym_get_name(keysym, name, sizeof name);
    if (find_keysym(name) == keysym)
        g_string_append(text, name);
    else
        g_string_append_printf(text, "0x%x", keysym); /* an alias has taken X's name for it */
}

char *chord_format(const struct chord *chord)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < chord->count; i++) {
        if (i > 0)
            g_string_append_c(text, '+');
        append_name(text, chord->keysyms[i]);
    }
    return g_string_free(text, FALSE);
}

bool chord_types_character(const struct chord *chord)
{
    bool types = false;

    for (size_t i = 0; i < chord->count; i++) {
        uint32_t keysym = chord->keysyms[i];

        if (keysym_is_modifier(keysym) && keysym >= XKB_KEY_Control_L)
            return false;
        types |= !g_unichar_iscntrl(xkb_keysym_to_utf32(keysym));
    }
    return types;
}
