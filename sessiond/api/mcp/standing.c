/* The tools that answer in text: the desktop's status, and the page. */
#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/protocol/node.h"
#include "sessiond/api/mcp/call.h"

enum {
    MAX_WAIT_S = 600,
    DECISIONS_SHOWN = 3,
    MAX_TABS_SHOWN = 20,
    NODES_AT_ONCE = 600,
};

void tool_say_rules(struct tool_call *call)
{
    const json_t *network = json_object_get(call->status, "network");
    const char *name;
    json_t *placeholder;

    tool_say_list(call, "It may reach: ", json_object_get(network, "allow"), "");
    tool_say(call, "Hosts not listed here are blocked, but for that of a page it opened with.");
    tool_say_list(call, "It may not reach: ", json_object_get(network, "deny"), "");
    tool_say_list(call, "Grants: ", json_object_get(call->status, "grants"), "");
    json_object_foreach (json_object_get(call->status, "placeholders"), name, placeholder)
        tool_say(call, "For the secret \"%s\", type %s (the real value is put in on the way out).",
                 name, json_string_value(placeholder) ?: "");
    tool_say(call, "It ends at %s, or after %" PRId64 " s without use. It is now %s.",
             get_text(call->status, "expires_at") ?: "",
             get_int(json_object_get(call->status, "enforced"), "idle_s"),
             get_text(call->status, "now") ?: "");
}

void tool_say_approvals(struct tool_call *call, bool decided)
{
    struct tool_call aside = *call; /* its failure must not replace the call's */
    AUTO_MESSAGE struct message answer = { 0 };
    bool any_pending = false;
    json_t *approval;
    size_t i;

    if (tool_ask(&aside, "approvals", NULL, &answer) < 0)
        return;

    const json_t *approvals = json_object_get(answer.body, "approvals");
    json_array_foreach (approvals, i, approval) {
        const char *state = get_text(approval, "state") ?: "";
        const char *said = get_text(approval, "answer");
        bool pending = strcmp(state, "pending") == 0;

        any_pending |= pending;
        if (pending || (decided && i + DECISIONS_SHOWN >= json_array_size(approvals)))
            tool_say(call, "Approval %s is %s: %s%s%s", get_text(approval, "id") ?: "", state,
                     get_text(approval, "summary") ?: "(not shown)", said ? "; the answer: " : "",
                     said ?: "");
    }
    if (any_pending)
        tool_say(call, "A person must decide, in the viewer or with `mayfly approve`. Do not "
                       "repeat the step or leave the page: call status with wait_s.");
}

static bool waits_on_person(const json_t *status)
{
    return json_is_object(json_object_get(status, "takeover")) ||
           json_array_size(json_object_get(status, "pending_approvals")) > 0 ||
           g_strcmp0(get_text(status, "state"), "running") != 0;
}

/* Whatever a person does is logged, so the log's growth is the signal to look again. What the log
 * says is not for an agent, and is thrown away. */
static int await_person(struct tool_call *call, int64_t deadline_ms)
{
    AUTO_MESSAGE struct message log = { 0 };
    AUTO_CLOSE int link =
        tool_begin(call, "events", json_pack("{s:{s:b}}", "query", "follow", true), &log);
    int r = MIN(link, 0) ?: tool_refresh_status(call);
    char discarded[32 << 10];

    while (r == 0 && waits_on_person(call->status) && clock_ms() < deadline_ms) {
        int64_t left_ms = deadline_ms - clock_ms();
        ssize_t got =
            tool_read(call, log.fds[0], discarded, sizeof(discarded), (int)MAX(left_ms, 0));

        r = got < 0 && got != -ETIMEDOUT ? (int)got : tool_refresh_status(call);
        if (got == 0)
            break;
    }
    return r;
}

int tool_status(struct tool_call *call)
{
    int64_t wait_s = fields_int(&call->arguments, "wait_s", 0, MAX_WAIT_S, 0);
    int r = call->arguments.error;

    if (r == 0 && wait_s > 0 && waits_on_person(call->status))
        r = await_person(call, clock_ms() + wait_s * 1000);
    if (r < 0)
        return r;
    if (json_is_object(json_object_get(call->status, "takeover")))
        tool_say(call, "A person has control of the desktop. Call status with wait_s.");
    else
        tool_say(call, "The desktop is %s.", get_text(call->status, "state") ?: "");
    if (g_strcmp0(get_text(call->status, "app"), "exited") == 0)
        tool_say(call, "Its app has ended.");
    tool_say_approvals(call, true);
    tool_say_rules(call);
    tool_say_list(call, "Blocked so far: ", json_object_get(call->status, "blocked"), "");
    return 0;
}

static void say_heading(struct tool_call *call, const json_t *page)
{
    const json_t *tabs = json_object_get(page, "tabs");
    const json_t *dialog = json_object_get(page, "dialog");
    const json_t *omitted = json_object_get(page, "omitted");

    tool_say(call, "Page: %.2000s%s\nTitle: %.300s", get_text(page, "url") ?: "",
             get_bool(page, "loading") ? " (still loading)" : "", get_text(page, "title") ?: "");
    for (size_t i = 0; i < MIN(json_array_size(tabs), MAX_TABS_SHOWN); i++)
        if (!get_bool(json_array_get(tabs, i), "active"))
            tool_say(call, "Another tab: %.300s", get_text(json_array_get(tabs, i), "url") ?: "");
    if (json_is_object(dialog))
        tool_say(call, "A dialog is open; answer it with act. It says: %.2000s",
                 get_text(dialog, "message") ?: "");
    if (get_text(page, "blocked_by"))
        tool_say(call, "A %s of the browser's own keeps input from the page: take a screenshot.",
                 g_strcmp0(get_text(page, "blocked_by"), "picker") == 0 ? "file picker" : "prompt");
    for (size_t i = 0; i < MIN(json_array_size(omitted), MAX_TABS_SHOWN); i++)
        tool_say(call, "%.400s", json_string_value(json_array_get(omitted, i)) ?: "");
    tool_say(call, "The page's own words follow.\n");
}

static void say_more(struct tool_call *call, int64_t offset)
{
    tool_say(call, "\nThere is more: call again with offset %" PRId64 ".", offset);
}

/* The offset is in bytes. */
static void say_text(struct tool_call *call, const char *text, int64_t offset)
{
    const char *start = text + MIN((size_t)offset, strlen(text));

    while ((*start & 0xc0) == 0x80)
        start++;

    const char *end = start + tool_say_part(call, start);
    if (*end)
        say_more(call, end - text);
}

/* Replaces the node's box with its centre, in the model's pixels. */
static void map_box(json_t *node, const struct lens *lens)
{
    struct rect box = rect_from_json(json_object_get(node, "box"));

    if (json_object_get(node, "box"))
        json_object_set_new(node, "box",
                            json_pack("{s:i, s:i}", "x",
                                      lens_from_screen(lens, AXIS_X, box.x + box.width / 2), "y",
                                      lens_from_screen(lens, AXIS_Y, box.y + box.height / 2)));
}

/* Says as many whole nodes as fit, and at least one. Returns how many. */
static size_t say_nodes(struct tool_call *call, const json_t *nodes, bool indent)
{
    struct lens lens = tool_lens(call);
    g_autoptr(GString) text = g_string_new(NULL);
    json_t *node;
    size_t count;

    json_array_foreach (nodes, count, node) {
        size_t before = text->len;

        map_box(node, &lens);
        node_print_outline(text, node, indent ? get_int(node, "depth") : 0);
        if (text->len > MAX_TOOL_TEXT && count > 0) {
            g_string_truncate(text, before);
            break;
        }
    }
    tool_say_part(call, text->str);
    return count;
}

static int read_outline(struct tool_call *call, bool controls, const char *ref, int64_t offset)
{
    AUTO_MESSAGE struct message page = { 0 };
    json_t *parts =
        json_pack("{s:{s:s, s:s*, s:o, s:o}}", "query", "filter", controls ? "interactive" : "all",
                  "ref", ref, "offset", json_sprintf("%" PRId64, offset), "limit",
                  json_sprintf("%d", NODES_AT_ONCE));
    int r = tool_ask(call, "page", parts, &page);

    if (r < 0)
        return r;
    say_heading(call, page.body);

    int64_t next = offset + (int64_t)say_nodes(call, json_object_get(page.body, "tree"), !controls);
    if (next < get_int(page.body, "total"))
        say_more(call, next);
    return 0;
}

int tool_read_page(struct tool_call *call)
{
    enum {
        OUTLINE,
        CONTROLS,
        TEXT,
        CONSOLE
    };
    struct fields *f = &call->arguments;
    int format = fields_choice(f, "format", NAMES("outline", "controls", "text", "console"), 0);
    const char *ref = fields_text(f, "ref", 40, NULL);
    int64_t offset = fields_int(f, "offset", 0, INT32_MAX, 0);
    AUTO_MESSAGE struct message answer = { 0 };

    if (ref && format > CONTROLS)
        fields_refuse(f, "ref", "invalid_field", "goes with the formats outline and controls");
    if (f->error < 0)
        return f->error;
    if (format <= CONTROLS)
        return read_outline(call, format == CONTROLS, ref, offset);

    int r =
        format == TEXT
            ? tool_ask(call, "page", json_pack("{s:{s:s}}", "query", "format", "text"), &answer)
            : tool_ask(call, "console", json_pack("{s:{s:s}}", "query", "logs", "true"), &answer);
    if (r < 0)
        return r;

    g_autofree char *console = format == CONSOLE ? json_dumps(answer.body, 0) : NULL;
    if (!console)
        say_heading(call, answer.body);
    say_text(call, console ?: get_text(answer.body, "text") ?: "", offset);
    return 0;
}
