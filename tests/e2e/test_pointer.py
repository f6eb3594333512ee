"""Clicks, drags and scrolling, as a page sees them."""

import pytest

from harness import until
from harness.stage import Stage, key, loaded_cores, typing

TALL = "<div style='width: 20000px; height: 20000px'></div>"
CARD = """<div draggable=true style='width: 80px; height: 80px; background: red'
  ondragstart='event.dataTransfer.setData("text", "card")'></div>
<div id=zone style='left: 600px; top: 200px; width: 16px; height: 16px; background: blue'
  ondragover='return false'
  ondrop='this.title += event.dataTransfer.getData("text"); return false'></div>"""
# Like the libraries: the move that passes 5 px only starts the sort, and a timer finds the target.
SORTING = """let held, start, last, timer;
list.onmousedown = e => { held = e.target; start = e.clientY; last = timer = null; return false; };
list.onmousemove = e => {
  if (timer) last = e;
  else if (held && Math.abs(e.clientY - start) > 5) timer = setInterval(() => {
    const over = last && document.elementFromPoint(last.clientX, last.clientY);
    if (over && over != held) over.after(held);
  }, 50);
};
list.onmouseup = () => { held = null; clearInterval(timer); }"""


@pytest.fixture(scope="module")
def stage(daemon):
    with Stage(daemon, screen={"width": 1920, "height": 1080}) as opened:
        yield opened


def test_count_gives_double_and_triple_clicks(stage):
    stage.show("")
    stage.act(*(stage.at("click", 50, 50, count=count) for count in (2, 3, 1)))
    assert stage.events("click", "detail") == [1, 2, 1, 2, 3, 1]


def test_separate_clicks_on_one_spot_stay_single(stage):
    stage.show("")
    stage.act(stage.at("click", 50, 50), *[{"type": "click"}] * 4)
    stage.act({"type": "mouse_down"}, {"type": "mouse_up"})
    assert stage.events("click", "detail", "modifiers", "x", "y") == [(1, "", 50, 50)] * 6


def test_separate_clicks_stay_single_in_gtk(daemon):
    app = ["zenity", "--text-info", "--editable"]
    click = {"type": "click", "x": 640, "y": 400}
    with daemon.open(app=app, grants=["clipboard"]) as session:
        def copied(*actions):
            session.request("PUT", "/clipboard", {"text": "nothing"}).ok()
            session.act(*actions, key("ctrl+c"))
            return session.request("GET", "/clipboard").ok().json["text"]

        session.act(click, typing("word"))
        assert copied(click, click) == "nothing"
        assert copied({**click, "count": 3}) == "word"


def test_each_button_is_its_own(stage):
    stage.show("<div style='inset: 0' onmouseup='return false' oncontextmenu='return false'></div>")
    names = ["left", "middle", "wheel", "right", "back", "forward"]
    stage.act(*(stage.at("click", 50, 50, button=name) for name in names))
    assert stage.events("mousedown", "button") == [0, 1, 1, 2, 3, 4]


@pytest.mark.parametrize("action", [
    {"type": "click", "button": "lfet"}, {"type": "scroll", "direction": "dwon"},
    {"type": "click", "x": 1920, "y": 5}, {"type": "drag", "path": [[5, 5], [5, -1]]}])
def test_a_bad_pointer_action_is_refused_with_its_batch(stage, action):
    stage.show("")
    actions = [stage.at("click", 50, 50), action]
    assert stage.session.request("POST", "/actions", {"actions": actions}).status == 400
    stage.act(stage.at("click", 70, 70))
    assert stage.events("click", "x") == [70]


def test_modifiers_last_for_their_action_only(stage):
    stage.show("")
    stage.act(stage.at("click", 50, 50, modifiers="ctrl+shift"), stage.at("click", 50, 50),
              stage.at("scroll", 50, 50, dy=1, modifiers="shift"),
              stage.drag((50, 50), (60, 50), modifiers=["ALT"]))
    assert stage.events("mouseup", "modifiers") == ["ctrl+shift", "", "alt"]
    assert stage.events("wheel", "modifiers") == ["shift"]
    stage.assert_nothing_is_held()


@pytest.mark.parametrize("reveal", [
    "show()", "setTimeout(show)", "requestAnimationFrame(show)",
    "with (new MessageChannel) port1.onmessage = show, port2.postMessage(0)"])
def test_a_click_reaches_what_its_own_move_reveals(stage, reveal):
    stage.show("""<div id=row style='width: 300px; height: 30px'><button id=item
        style='width: 100%; height: 30px; visibility: hidden' onclick='this.value++'></div>""",
               f"""const show = () => item.style.visibility = "visible";
        row.onmouseenter = () => Function("show", "{reveal}")(show);
        row.onmouseleave = () => item.style.visibility = "hidden";""")
    stage.act(*[stage.at("move", 500, 500), stage.at("click", 20, 10)] * 20)
    assert stage.js("item.value") == "20"


@pytest.mark.parametrize("effect", ["transition: all .2s", "animation: appear .2s"])
def test_a_click_reaches_what_its_own_move_fades_in(stage, effect):
    stage.show(f"""<style>#item {{ visibility: hidden; opacity: 0; width: 300px; height: 30px }}
        #row:hover #item {{ visibility: visible; opacity: 1; {effect} }}
        @keyframes appear {{ from {{ visibility: hidden }} }}</style>
        <div id=row><button id=item onclick='this.value++'></div>""")
    stage.act(*[stage.at("move", 500, 500), stage.at("click", 20, 10)] * 20)
    assert stage.js("item.value") == "20"


def test_a_click_reaches_the_menu_that_a_hover_opens(stage):
    stage.show("""<style>#item { display: none } #menu:hover #item { display: block }</style>
        <div id=menu><div style='width: 99px; height: 30px'></div>
        <button id=item style='width: 99px; height: 30px' onclick='this.title = "hit"'></div>""")
    stage.act(stage.at("move", 500, 500), stage.at("move", 20, 10), stage.at("click", 20, 45))
    assert stage.js("item.title") == "hit"


def test_a_result_says_where_the_pointer_is(stage):
    result = stage.act({"type": "move", "x": 420, "y": 310}, {"type": "cursor_position"})["results"]
    assert (result[1]["x"], result[1]["y"]) == (420, 310)


@pytest.mark.parametrize("space", [(1280, 720), (1000, 1000)])
def test_a_scaled_picture_or_grid_hits_small_targets(stage, space):
    width, height = stage.js("[innerWidth, innerHeight]")
    corners = [(x, y) for x in (8, width - 16) for y in (8, height - 16)]
    stage.show("".join(
        f"<i onclick='this.remove()' style='left: {x}px; top: {y}px; padding: 4px'></i>"
        for x, y in corners))
    centres = [stage.point(x + 4, y + 4) for x, y in corners]
    stage.act(*({"type": "click", "x": x * space[0] // 1920, "y": y * space[1] // 1080}
                for x, y in centres), space={"width": space[0], "height": space[1]})
    assert stage.js("document.querySelectorAll('i').length") == 0


def test_an_action_may_name_its_own_space(stage):
    move = {"type": "move", "x": 1, "y": 1, "space": {"width": 2, "height": 2}}
    reply = stage.session.act(move, {"type": "cursor_position"}, space={"width": 9, "height": 9})
    assert reply["results"][1] == {"ok": True, "x": 1440, "y": 810}


def test_an_html_drag_drops_on_loaded_cores(stage):
    stage.show(CARD)
    with loaded_cores():
        stage.act(*[stage.drag((40, 40), (608, 208))] * 2)
    assert stage.js("zone.title") == "cardcard"


def test_a_drag_made_of_single_actions_drops_on_a_busy_page(stage):
    stage.show(CARD)
    stage.js("busy = 40")
    stage.act(stage.at("mouse_down", 40, 40), stage.at("move", 608, 208), {"type": "mouse_up"})
    assert stage.js("zone.title") == "card"


def test_a_drag_moves_a_slider(stage):
    stage.show("<input id=range type=range value=10 style='width: 1016px; margin: 0'>")
    stage.act(stage.drag((108, 8), (808, 8)))
    assert stage.js("range.value") == "80"


def test_a_drag_sorts_a_list(stage):
    items = "".join(f"<div style='height: 30px; width: 200px'>{name}</div>" for name in "abcd")
    stage.show(f"<div id=list>{items}</div>", SORTING)
    stage.act(stage.drag((50, 15), (50, 75)))
    assert stage.js("list.textContent") == "bcad"


def test_a_drag_visits_each_point_in_order(stage):
    path = [(100, 100), (300, 120), (301, 121), (150, 260)]
    stage.show("<canvas width=500 height=500></canvas>")
    stage.act(stage.drag(*path))
    drawn = [(x, y) for x, y, held in stage.events("mousemove", "x", "y", "buttons") if held]
    assert list(dict.fromkeys(point for point in drawn if point in path[1:])) == path[1:]
    assert stage.events("mousedown", "x", "y") + stage.events("mouseup", "x", "y") == path[::3]


def test_a_drag_after_a_click_selects_by_letters(stage):
    stage.show("<pre style='margin: 0; font-size: 30px'>aaa<span id=part>bb cc</span>ddd</pre>")
    left, right = stage.js("[part.offsetLeft, part.offsetLeft + part.offsetWidth]")
    stage.act(stage.at("click", left, 15), stage.drag((left, 15), (right, 15)))
    assert stage.js("getSelection().toString()") == "bb cc"


def test_a_dropped_drag_lets_go(stage):
    stage.show("")
    drag = stage.drag(*[(50, 50), (400, 400)] * 500, modifiers="shift")
    batch = stage.session.send("POST", "/actions", {"actions": [drag]})
    until(lambda: stage.events("mousedown", "button"))
    batch.close()
    stage.assert_nothing_is_held()


@pytest.mark.parametrize("amount, moved", [
    ({"dy": 3}, [0, 360]), ({"dx": 2}, [240, 0]), ({"dx": -1, "dy": -20}, [-120, -2400]),
    ({"dy": 0}, [0, 0]), ({"dy": 0, "unit": "pixel"}, [0, 0]),
    ({"dy": 360, "unit": "pixel"}, [0, 360]), ({"dy": 20, "unit": "pixel"}, [0, 20]),
    ({"dx": -333, "unit": "pixel"}, [-333, 0]),
    ({"dy": 20, "unit": "pixel", "modifiers": "shift"}, [120, 0]),
    ({"dx": 1, "dy": 4001, "unit": "pixel"}, [1, 4001])])
def test_scrolling_is_exact_and_done_before_the_next_click(stage, amount, moved):
    stage.show(TALL, """scrollTo(5000, 5000);
        document.body.firstChild.onclick = () =>
            globalThis.moved = [scrollX - 5000, scrollY - 5000]""")
    stage.act(stage.at("scroll", 300, 300, **amount), {"type": "click"})
    assert stage.js("moved") == moved


def test_pixels_scroll_what_is_under_the_pointer(stage):
    stage.show(TALL + """<div id=box style='left: 100px; top: 100px; width: 60px; height: 60px;
        overflow: auto'><div style='height: 999px'></div></div>""")
    stage.act(stage.at("scroll", 105, 105, dy=45, unit="pixel"))
    assert stage.js("[box.scrollTop, scrollY]") == [45, 0]


def test_a_triple_click_that_moves_the_focus_loses_no_press_on_loaded_cores(daemon):
    with Stage(daemon, app=["xterm", "-geometry", "20x5+900+500"]) as stage, loaded_cores():
        for round in range(20):
            aside = round % 2 * 30
            stage.act({"type": "click", "x": 950 + aside, "y": 560})
            stage.js("events = []")
            stage.act(stage.at("click", 300 + aside, 300, count=3), {"type": "cursor_position"})
            assert stage.events("mousedown", "detail") == [1, 2, 3]
