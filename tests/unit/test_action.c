#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>
#include <xkbcommon/xkbcommon.h>

#include "common/protocol/action.h"
#include "common/protocol/chord.h"

static const struct action_space screen = { 1920, 1080 };

/* JSON with single quotes, which needs no escapes in C. */
static json_t *parse(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *json = json_loads(quoted, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

    assert_non_null(json);
    return json;
}

static void assert_json(const json_t *actual, const json_t *expected)
{
    g_autofree char *left = json_dumps(actual, JSON_SORT_KEYS);
    g_autofree char *right = json_dumps(expected, JSON_SORT_KEYS);

    assert_string_equal(left, right);
}

/* Also checks that the normal form is its own. */
static json_t *normalize(json_t *action, const struct action_space *space)
{
    json_auto_t *again = NULL;
    struct failure failure;
    json_t *normal = NULL;

    if (action_normalize(action, "a", space, &normal, &failure) < 0 ||
        action_normalize(normal, "a", &screen, &again, &failure) < 0)
        fail_msg("%s", failure.message);
    assert_json(again, normal);
    return normal;
}

static void assert_normal(const struct action_space *space, const char *text, const char *expected)
{
    json_auto_t *action = parse(text), *wanted = parse(expected);
    json_auto_t *normal = normalize(action, space);

    assert_json(normal, wanted);
}

static void assert_json_refused(json_t *action, const struct action_space *space, const char *code,
                                const char *words)
{
    struct failure failure;
    json_t *normal = NULL;

    assert_int_equal(action_normalize(action, "a", space, &normal, &failure), -EINVAL);
    assert_null(normal);
    assert_int_equal(failure.status, 400);
    assert_string_equal(failure.code, code);
    if (!strstr(failure.message, words))
        fail_msg("\"%s\" lacks \"%s\"", failure.message, words);
}

static void assert_refused(const char *text, const char *code, const char *words)
{
    json_auto_t *action = parse(text);

    assert_json_refused(action, &screen, code, words);
}

static void assert_keys(const char *spelling, const char *expected)
{
    json_auto_t *action = json_pack("{ssss}", "type", "key", "keys", spelling);
    json_auto_t *normal = normalize(action, &screen);

    assert_string_equal(get_text(normal, "keys"), expected);
}

static void defaults_are_filled_in(void **state)
{
    static const char *const cases[][2] = {
        { "{'type':'click'}", "{'type':'click','button':'left','count':1}" },
        { "{'type':'click','ref':7,'button':'wheel','modifiers':null}",
          "{'type':'click','ref':'7','button':'middle','count':1}" },
        { "{'type':'move','x':1919.0,'y':0,'modifiers':['CTRL','Shift']}",
          "{'type':'move','x':1919,'y':0,'modifiers':'ctrl+shift'}" },
        { "{'type':'mouse_up','modifiers':''}", "{'type':'mouse_up','button':'left'}" },
        { "{'type':'drag','path':[[1,2],[3,4]]}",
          "{'type':'drag','path':[[1,2],[3,4]],'button':'left'}" },
        { "{'type':'scroll','dy':-3}", "{'type':'scroll','dx':0,'dy':-3,'unit':'notch'}" },
        { "{'type':'key','keys':['CTRL','A']}", "{'type':'key','keys':'ctrl+a','repeat':1}" },
        { "{'type':'hold_key','keys':'shift','ms':0}",
          "{'type':'hold_key','keys':'shift','ms':0}" },
        { "{'type':'ask_human','message':'?','request':{'host':'a','method':'POST','path':'/'}}",
          "{'type':'ask_human','message':'?','timeout_s':600,"
          "'request':{'host':'a','method':'POST','path':'/'}}" },
        { "{'type':'cursor_position'}", "{'type':'cursor_position'}" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_normal(&screen, cases[i][0], cases[i][1]);
}

static void faults_are_named_and_never_mended(void **state)
{
    static const char *const cases[][3] = {
        { "[]", "invalid_field", "a must be a JSON object" },
        { "{}", "missing_field", "a.type" },
        { "{'type':'clik'}", "unknown_action", "\"click\"" },
        { "{'type':'click','buton':'left'}", "unknown_field", "\"button\"" },
        { "{'type':'click','button':'lfet'}", "invalid_field", "left" },
        { "{'type':'click','count':4}", "invalid_field", "1 to 3" },
        { "{'type':'click','x':5}", "missing_field", "a.y" },
        { "{'type':'click','x':1920,'y':0}", "out_of_bounds", "0 to 1919" },
        { "{'type':'click','x':0,'y':-1}", "out_of_bounds", "0 to 1079" },
        { "{'type':'click','x':1e300,'y':0}", "out_of_bounds", "a.x" },
        { "{'type':'click','x':0.5,'y':0}", "invalid_field", "whole number" },
        { "{'type':'click','x':'5','y':0}", "invalid_field", "whole number" },
        { "{'type':'click','x':1,'y':1,'ref':'e1'}", "invalid_field", "either" },
        { "{'type':'click','modifiers':'ctrl+a'}", "invalid_field", "key_down" },
        { "{'type':'drag','path':[[1,1]]}", "invalid_field", "two points" },
        { "{'type':'drag','path':[[1,1],[2]]}", "invalid_field", "path[1]" },
        { "{'type':'drag','path':[[1,1],[2,1080]]}", "out_of_bounds", "path[1]" },
        { "{'type':'scroll'}", "missing_field", "dx, dy" },
        { "{'type':'scroll','direction':'dwon'}", "unknown_field", "direction" },
        { "{'type':'scroll','dy':1001}", "invalid_field", "1000" },
        { "{'type':'type'}", "missing_field", "a.text" },
        { "{'type':'type','text':'é\\u001b'}", "invalid_text",
          "character 2 is the control U+001B" },
        { "{'type':'type','text':'\\u0085'}", "invalid_text", "U+0085" },
        { "{'type':'type','text':'a\\u0000b'}", "invalid_field", "a.text" },
        { "{'type':'key','keys':'a','repeat':0}", "invalid_field", "1 to 1000" },
        { "{'type':'key','keys':[]}", "invalid_field", "at least one" },
        { "{'type':'key','keys':['a',1]}", "invalid_field", "keys[1]" },
        { "{'type':'key','keys':'a+A'}", "invalid_field", "each once" },
        { "{'type':'key','keys':'a+b+c+d+e+f+g+h+i'}", "invalid_field", "at most 8" },
        { "{'type':'hold_key','keys':'a'}", "missing_field", "a.ms" },
        { "{'type':'wait','ms':300001}", "invalid_field", "300000" },
        { "{'type':'ask_human','message':''}", "invalid_field", "a.message" },
        { "{'type':'ask_human','message':'?','request':{'host':'a'}}", "missing_field",
          "a.request.method" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1], cases[i][2]);
}

static void only_web_addresses_can_be_navigated_to(void **state)
{
    const char *const *refused =
        NAMES("file:///etc/passwd", "javascript:1", "chrome://settings", "view-source:http://a",
              "example.com", "http://", "http:///x", " http://a", "http://a\n", "");

    for (; *refused; refused++) {
        json_auto_t *action = json_pack("{ssss}", "type", "navigate", "url", *refused);

        assert_json_refused(action, &screen, "invalid_url", "https://");
    }
    for (const char *const *url = NAMES("HTTPS://a/?q=b c", "http://[::1]:80", "back"); *url;
         url++) {
        json_auto_t *action = json_pack("{ssss}", "type", "navigate", "url", *url);
        json_auto_t *normal = normalize(action, &screen);

        assert_json(normal, action);
    }
}

static void a_space_maps_to_the_middle_of_its_cell(void **state)
{
    struct action_space grid = { 1920, 1080, 1000, 1000 }, thumbnail = { 1920, 1080, 192, 108 };
    json_auto_t *outside = parse("{'type':'move','x':1000,'y':0}");

    assert_normal(&grid, "{'type':'drag','path':[[0,0],[999,999]]}",
                  "{'type':'drag','path':[[0,0],[1919,1079]],'button':'left'}");
    assert_normal(&thumbnail, "{'type':'scroll','x':0,'y':107,'dy':50,'unit':'pixel'}",
                  "{'type':'scroll','x':5,'y':1075,'dx':0,'dy':50,'unit':'pixel'}");
    assert_json_refused(outside, &grid, "out_of_bounds", "1000x1000 space");
}

static void every_spelling_holds_in_any_case(void **state)
{
    static const char *const cases[][2] = {
        { "Enter", "Return" },
        { "Return", "Return" },
        { "Esc", "Escape" },
        { "ArrowLeft", "Left" },
        { "Up", "Up" },
        { "PageDown", "Next" },
        { "Page_Down", "Next" },
        { "page down", "Next" },
        { "Backspace", "BackSpace" },
        { "Del", "Delete" },
        { "Space", "space" },
        { " ", "space" },
        { "F12", "F12" },
        { "CapsLock", "Caps_Lock" },
        { "KP_Enter", "KP_Enter" },
        { "Numpad5", "KP_5" },
        { "KeyQ", "q" },
        { "Digit7", "7" },
        { "Backslash", "\\" },
        { "BracketLeft", "[" },
        { ".", "." },
        { "+", "plus" },
        { "-", "-" },
        { "option+Left", "alt+Left" },
        { "cmd+a", "ctrl+a" },
        { "Meta+Win_Right", "super+Super_R" },
        { "Control+T", "ctrl+t" },
        { "Control_L+/", "ctrl+/" },
        { "ctrl++", "ctrl+plus" },
        { "ctrl+minus", "ctrl+-" },
        { "ctrl + Shift + t", "ctrl+shift+t" },
        { "t+ctrl", "ctrl+t" },
        { "ctrl+É", "ctrl+é" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *upper = g_ascii_strup(cases[i][0], -1);
        g_autofree char *lower = g_ascii_strdown(cases[i][0], -1);

        assert_keys(cases[i][0], cases[i][1]);
        assert_keys(upper, cases[i][1]);
        assert_keys(lower, cases[i][1]);
    }
    assert_keys("A", "A");
}

static void unknown_keys_are_refused(void **state)
{
    const char *const *spelling = NAMES(
        "ctrl+Nonesuch", "", "ctrl+", "hello", "ctrl+a ctrl+c", "\x1b", "0x12345", "U0007", "UD800",
        "VoidSymbol", "Terminate_Server", "Pointer_EnableKeys", "ISO_Next_Group", "XF86Ungrab");

    for (; *spelling; spelling++) {
        json_auto_t *action = json_pack("{ssss}", "type", "key", "keys", *spelling);

        assert_json_refused(action, &screen, "unknown_key", "a.keys");
    }
    assert_refused("{'type':'key','keys':'Entr'}", "unknown_key", "did you mean \"enter\"");
}

/* The keeper sends the normal form on, and the guest reads it again. */
static void every_keysym_survives_its_normal_form(void **state)
{
    for (uint32_t low = 1; low <= 0xffff; low++) {
        for (uint32_t high = 0; high <= 0x01000000; high += 0x01000000) {
            if (!keysym_is_key(high | low) || (high && low % 13 && low > 0x3000))
                continue;

            json_auto_t *action =
                json_pack("{ssso}", "type", "key", "keys", json_sprintf("shift+0x%x", high | low));
            if ((high | low) != XKB_KEY_Shift_L)
                json_decref(normalize(action, &screen));
        }
    }
}

static void the_log_gets_no_typed_character(void **state)
{
    static const char *const cases[][2] = {
        { "{'type':'type','text':'pé🙂'}", "{'type':'type','length':3}" },
        { "{'type':'key','keys':'p','repeat':2}", "{'type':'key','length':1,'repeat':2}" },
        { "{'type':'key_down','keys':'shift+p'}", "{'type':'key_down','length':1}" },
        { "{'type':'key_up','keys':'KP_7'}", "{'type':'key_up','length':1}" },
        { "{'type':'key_up','keys':'space'}", "{'type':'key_up','length':1}" },
        { "{'type':'key_up','keys':'ctrl+l'}", "{'type':'key_up','keys':'ctrl+l'}" },
        { "{'type':'key_up','keys':'shift+Tab'}", "{'type':'key_up','keys':'shift+Tab'}" },
        { "{'type':'navigate','url':'http://u:p@w@a/@b'}",
          "{'type':'navigate','url':'http://a/@b'}" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *action = parse(cases[i][0]), *before = parse(cases[i][0]);
        json_auto_t *redacted = action_redact(action), *expected = parse(cases[i][1]);

        assert_json(redacted, expected);
        assert_json(action, before);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_filled_in),
        cmocka_unit_test(faults_are_named_and_never_mended),
        cmocka_unit_test(only_web_addresses_can_be_navigated_to),
        cmocka_unit_test(a_space_maps_to_the_middle_of_its_cell),
        cmocka_unit_test(every_spelling_holds_in_any_case),
        cmocka_unit_test(unknown_keys_are_refused),
        cmocka_unit_test(every_keysym_survives_its_normal_form),
        cmocka_unit_test(the_log_gets_no_typed_character),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
