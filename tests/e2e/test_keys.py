"""Key names and chords, the order of a batch, and a person's keyboard."""

import json

import pytest

from harness import until
from harness.stage import Stage, key, typing
from harness.vnc import Vnc

FIELD = "<textarea id=field autofocus spellcheck=false cols=60 rows=9></textarea>"
SWALLOW = "<input autofocus onkeydown='return false'>"
SPELLINGS = [
    ("enter", "Enter", ""), ("ENTER", "Enter", ""), ("Return", "Enter", ""), ("ESC", "Escape", ""),
    ("Escape", "Escape", ""), ("ArrowLeft", "ArrowLeft", ""), ("UP", "ArrowUp", ""),
    ("PageDown", "PageDown", ""), ("Page_Down", "PageDown", ""), ("Backspace", "Backspace", ""),
    ("DEL", "Delete", ""), ("SPACE", " ", ""), ("KP_Enter", "Enter", ""), ("Numpad4", "4", ""),
    ("f2", "F2", ""), ("F13", "F13", ""), (".", ".", ""), ("?", "?", "shift"), ("A", "A", "shift"),
    ("é", "é", ""), ("option+Left", "ArrowLeft", "alt"), ("cmd+a", "a", "ctrl"),
    ("meta+k", "k", "meta"), ("ctrl+/", "/", "ctrl"), (["CTRL", "K"], "k", "ctrl"),
    ("ctrl+shift+k", "K", "ctrl+shift"), ("shift+Tab", "Tab", "shift"),
    ("ctrl++", "+", "ctrl+shift")]


@pytest.fixture(scope="module")
def stage(daemon):
    with Stage(daemon, grants=["clipboard"]) as opened:
        yield opened


@pytest.fixture
def field(stage):
    stage.show(FIELD)
    return lambda: stage.js("field.value")


@pytest.fixture
def person(stage, field):
    with Vnc.open(stage.session, "review") as vnc:
        stage.session.request("POST", "/takeover", role="review").ok()
        yield vnc
        hand_back(stage)


def hand_back(stage):
    stage.session.request("DELETE", "/takeover", role="review")


def presses(stage):
    return [press for press in stage.events("keydown", "key", "modifiers")
            if press[0] not in ("Control", "Alt", "Shift", "Meta")]


def test_each_spelling_gives_its_key_and_no_other_modifier(stage):
    stage.show(SWALLOW)
    stage.act(*(key(spelling) for spelling, _, _ in SPELLINGS))
    assert presses(stage) == [(name, modifiers) for _, name, modifiers in SPELLINGS]
    stage.assert_nothing_is_held()


def test_an_unknown_key_presses_nothing(stage):
    stage.show(SWALLOW)
    reply = stage.session.request("POST", "/actions", {"actions": [key("a"), key("ctrl+Nonesuch")]})
    assert reply.error == (400, "unknown_key") and "Nonesuch" in reply.message
    stage.act(key("z"))
    assert stage.events("keydown", "key") == ["z"]


def test_a_list_of_keys_is_one_chord(stage, field):
    stage.act(typing("old"), key(["CTRL", "A"]), typing("new"))
    assert field() == "new"


def test_repeat_presses_that_many_times(stage, field):
    stage.act(key("x", repeat=40), key("Backspace", repeat=3), key("shift+Left", repeat=2),
              key("y"))
    assert field() == "x" * 35 + "y"


def test_a_hold_lasts_and_does_not_repeat(stage, field):
    stage.act(key("k", "hold_key", ms=800))
    assert field() == "k"
    assert stage.events("keyup", "time")[0] - stage.events("keydown", "time")[0] >= 799


def test_a_chord_leaves_down_what_was_held_before_it(stage):
    stage.show(SWALLOW)
    stage.act(key("ctrl", "key_down"), key("ctrl+b"), key("K"), key("ctrl", "key_up"), key("b"))
    assert presses(stage) == [("b", "ctrl"), ("k", "ctrl"), ("b", "")]


def test_a_dropped_hold_lets_go(stage, field):
    actions = [key("ctrl+shift+k", "hold_key", ms=300000)]
    batch = stage.session.send("POST", "/actions", {"actions": actions})
    until(lambda: stage.js("keys.size") == 3)
    batch.close()
    stage.assert_nothing_is_held()


def test_a_failed_batch_lets_go(stage, field):
    actions = [key("alt", "key_down"), stage.at("mouse_down", 20, 20),
               {"type": "click", "ref": "0"}]
    results = stage.session.request("POST", "/actions", {"actions": actions}).ok().json["results"]
    assert [result["ok"] for result in results] == [True, True, False]
    stage.assert_nothing_is_held()
    stage.act(typing("tea"))
    assert field() == "tea"


@pytest.mark.parametrize("busy", [0, 60])
def test_keys_follow_a_menu_or_bar_that_the_batch_opens(stage, busy):
    stage.show(FIELD + "<select id=list style='top: 300px'><option>a<option>b<option>c</select>")
    stage.js(f"busy = {busy}")
    stage.act(
        typing("old"), stage.at("click", 200, 80, button="right"), key("a"), typing("new"),
        key("ctrl+f"), typing("sought"), key("Escape"),
        stage.at("click", 10, 310), key("Down"), key("Down"), key("Enter"))
    assert stage.js("[field.value, list.value]") == ["new", "c"]


def test_keys_follow_a_context_menu_that_first_checks_the_spelling(stage):
    stage.show(FIELD.replace("spellcheck=false", ""))
    stage.act(typing("start"))
    for word in "one two three four five six seven eight nine ten".split():
        stage.act(stage.at("click", 200, 80, button="right"), key("a"), typing(word))
        assert stage.js("field.value") == word


def test_keys_follow_a_menu_of_the_pages_own(stage):
    stage.show("<div style='width: 99px; height: 99px' oncontextmenu='field.focus(); return false'>"
               "</div><input id=field style='top: 200px'>")
    stage.act(stage.at("click", 50, 50, button="right"), typing("own"))
    assert stage.js("field.value") == "own"


def test_keys_follow_a_click_into_a_busy_frame_of_another_process(stage):
    frame = """<body style="margin: 0"><input oninput="top.postMessage(this.value, `*`)"><script>
        setInterval(() => { for (const end = Date.now() + 100; Date.now() < end;); }, 20);
        top.postMessage("ready", "*")</script>"""
    stage.show(f"{FIELD}<iframe sandbox=allow-scripts style='top: 300px' srcdoc='{frame}'>",
               "globalThis.framed = ''; onmessage = event => framed = event.data")
    until(lambda: stage.js("framed"))
    for letter in "abc":
        stage.act(stage.at("click", 140, 312), typing(letter),
                  stage.at("click", 200, 80), typing(letter))
    stage.act(typing("d\tZ"), key("ctrl+f"), typing("sought"), key("Escape"))
    assert stage.js("field.value") == "abcd"
    until(lambda: stage.js("framed") == "Z")


def test_keys_follow_clicks_between_two_programs(daemon):
    app = ["xterm", "-geometry", "20x5+900+500", "-e", "sh", "-c", "cat > typed"]
    with Stage(daemon, app=app, grants=["files"]) as stage:
        stage.show(FIELD)
        for _ in range(3):
            stage.act(stage.at("click", 200, 80), typing("页"),
                      {"type": "click", "x": 950, "y": 560}, typing("终"))
        stage.act(key("Enter"))
        assert stage.js("field.value") == "页页页"
        until(lambda: stage.session.request("GET", "/files/typed").body == "终终终\n".encode())


def test_text_follows_a_dialog_that_the_batch_opens(stage):
    stage.show("<button autofocus onclick='globalThis.answered = prompt()'>Ask</button>")
    stage.act(stage.at("click", 10, 10), typing("Zoë\n"))
    assert stage.js("answered") == "Zoë"


def test_text_follows_a_tab_that_the_batch_opens(stage, field):
    stage.site.pages["/other"] = "<title>Other</title>"
    stage.act(key(["CTRL", "T"]), typing(f"{stage.site.url}/other?q=é\n"))
    assert stage.site.wait_for("/other").path == "/other?q=%C3%A9"
    stage.act(key("ctrl+w"), typing("back"))
    assert field() == "back"


def test_a_takeover_stops_text_and_says_how_much_was_sent(stage, field):
    text = "Wort für Wort " * 10000
    batch = stage.session.send("POST", "/actions", {"actions": [typing(text)]})
    until(field)
    stage.session.request("POST", "/takeover", role="review").ok()
    reply = json.load(batch.getresponse())
    hand_back(stage)
    stage.assert_nothing_is_held()
    assert f"{len(field())} of {len(text)} characters" in str(reply)


def test_a_person_types_any_script(person, field):
    text = "".join(map(chr, range(0x410, 0x450))) + " Hello, 東京 🙂?"
    person.type(text)
    person.press(0x6C1)  # Cyrillic_a: noVNC sends these older keysyms
    person.press(0xFFE5)  # Caps_Lock, which the viewer has applied already
    person.press("shift", "/")  # as on a German keyboard
    person.type("x.")
    until(lambda: field().endswith("."))
    assert field() == text + "а/x."


def test_a_persons_dead_keys_compose(stage, person, field):
    acute, circumflex = 0xFE51, 0xFE52
    for keys in ([acute], ["e"], [circumflex], ["shift", "O"], [circumflex], [" "], ["."]):
        person.press(*keys)
    until(lambda: field().endswith(".") and stage.js("keys.size") == 0)
    assert field() == "éÔ^."


def test_only_the_viewer_repeats_a_key(stage, person, field):
    person.key("k", True)
    until(field)
    stage.js("new Promise(done => setTimeout(done, 800))")
    person.key("k", False)
    for down in (True, True, True, True, False):
        person.key("j", down)
    person.type(".")
    until(lambda: field().endswith("."))
    assert field() == "kjjjj."


def test_a_key_that_comes_up_under_another_name_is_let_go(stage, person, field):
    for pressed, released in ("?/", "Éé"):
        for name, down in [("shift", True), (pressed, True), ("shift", False), (released, False)]:
            person.key(name, down)
    until(lambda: field() == "?É" and stage.js("keys.size") == 0)


def test_a_viewer_cannot_send_the_servers_own_keys(person, field):
    for keysym in (0xFED5, 0xFEF9, 0xFE08, 0, 0xFFFFFFFF):
        person.press(keysym)
    person.type("ok")
    until(lambda: field() == "ok")


def test_a_viewer_that_drops_holds_nothing(stage, person, field):
    person.key("ctrl", True)
    person.pointer(*stage.point(20, 20), buttons=1)
    until(lambda: stage.events("mousedown", "modifiers") == ["ctrl"])
    person.close()
    until(lambda: stage.events("mouseup", "button") and stage.js("keys.size") == 0)
    hand_back(stage)
    stage.act(typing("tea"), stage.at("click", 20, 20))
    assert field() == "tea"
    assert stage.events("click", "modifiers", "detail")[-1] == ("", 1)


def test_a_modifier_held_past_the_hand_back_does_not_latch(stage, person, field):
    person.key("ctrl", True)
    until(lambda: stage.js("keys.size"))
    hand_back(stage)
    batch = stage.session.send("POST", "/actions", {"actions": [typing("tea " * 50)]})
    person.key("ctrl", False)
    assert json.load(batch.getresponse())["results"][0]["ok"]
    assert field() == "tea " * 50
    stage.assert_nothing_is_held()


def test_a_viewer_pastes_and_copies_any_script(stage, person, field):
    person.copy("Łódź 東京 €5")
    until(lambda: stage.session.request("GET", "/clipboard", role="owner").json.get("text")
          == "Łódź 東京 €5")
    person.press("ctrl", "v")
    person.type("!")
    person.press("ctrl", "a")
    person.press("ctrl", "c")
    until(lambda: person.clipboard() == "Łódź 東京 €5!")
    assert field() == "Łódź 東京 €5!"


def test_the_clipboard_works_both_ways_and_typing_leaves_it_alone(stage, field):
    stage.session.request("PUT", "/clipboard", {"text": "één\n"}).ok()
    stage.act(typing("東京 "), key("ctrl+v"), key("ctrl+a"), key("ctrl+c"))
    assert field() == "東京 één\n"
    assert stage.session.request("GET", "/clipboard").ok().json == {"text": "東京 één\n"}


def test_a_large_clipboard_is_whole_or_refused(stage):
    def copy(count):
        stage.show(FIELD, f"""field.oncopy = event => {{
            event.clipboardData.setData("text/plain", "é".repeat({count})); return false; }}""")
        stage.act(key("ctrl+c"))
        return stage.session.request("GET", "/clipboard")

    assert copy(600000).error == (413, "too_large")
    assert copy(500000).ok().json["text"] == "é" * 500000


def test_no_clipboard_crosses_without_the_grant(daemon):
    with Stage(daemon) as stage, Vnc.open(stage.session, "review") as person:
        stage.show(FIELD)
        stage.session.request("POST", "/takeover", role="review").ok()
        person.copy("outside")
        person.frame()
        person.frame()
        person.press("ctrl", "v")
        person.type("inside")
        person.press("ctrl", "a")
        person.press("ctrl", "x")
        person.press("ctrl", "v")
        person.type(".")
        until(lambda: stage.js("field.value").endswith("."))
        person.frame()
        assert stage.js("field.value") == "inside." and person.texts.empty()
