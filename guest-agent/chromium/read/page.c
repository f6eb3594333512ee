#include "guest-agent/chromium/read/page.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/chromium/read/prompt.h"
#include "guest-agent/chromium/read/text.h"
#include "guest-agent/chromium/read/tree.h"
#include "guest-agent/desktop/stacking.h"
#include "guest-agent/desktop/windows.h"
#include "guest-agent/outline/listing.h"
#include "guest-agent/outline/refs.h"

enum {
    READ_MS = 15 * 1000,
    /* A page that takes longer than this over a trifle is hanging. */
    ANSWER_MS = 5000,
    READ_TRIES = 3,
    DEFAULT_NODES = 2000,
    MAX_NODES = 20 * 1000,
};

enum format {
    FORMAT_TREE,
    FORMAT_OUTLINE,
    FORMAT_TEXT,
    FORMAT_NONE,
};

struct query {
    enum format format;
    const char *ref;
    struct listing listing;
};

static int64_t read_count(struct fields *f, const char *name, int min, int max, int fallback)
{
    const char *text = fields_text(f, name, 16, NULL);
    gint64 count = fallback;

    if (text && !g_ascii_string_to_signed(text, 10, min, max, &count, NULL))
        fields_refuse(f, name, "invalid_field", "must be a whole number from %d to %d", min, max);
    return count;
}

static int read_query(json_t *args, struct query *query, struct failure *failure)
{
    struct fields f = fields_open(
        args, "", NAMES("format", "filter", "visible", "ref", "offset", "limit"), failure);

    query->format = fields_choice(&f, "format", NAMES("tree", "outline", "text", "none"), 0);
    query->listing.interactive = fields_choice(&f, "filter", NAMES("all", "interactive"), 0);
    query->listing.visible = fields_choice(&f, "visible", NAMES("false", "true"), 0);
    query->ref = fields_text(&f, "ref", 40, NULL);
    query->listing.offset = read_count(&f, "offset", 0, INT32_MAX, 0);
    query->listing.limit = read_count(&f, "limit", 1, MAX_NODES, DEFAULT_NODES);
    query->listing.as_text = query->format == FORMAT_OUTLINE;
    return f.error;
}

/* One of the two is set after a read. */
struct content {
    Outline *outline;
    char *text;
    json_t *omitted;
    struct view view;
};

static bool read_content(Target *page, enum format format, struct content *content)
{
    int64_t deadline = clock_ms() + READ_MS;

    if (!view_of_page(page, clock_ms() + ANSWER_MS, &content->view))
        return false;
    json_array_clear(content->omitted);
    if (format == FORMAT_TEXT)
        content->text = text_of_page(page, 0, content->omitted, deadline);
    else if ((content->outline = tree_read(page, &content->view, deadline)))
        json_array_extend(content->omitted, content->outline->omitted);
    return content->text || content->outline;
}

static int add_nodes(json_t *reply, const Outline *outline, const struct query *query,
                     struct failure *failure)
{
    struct listing listing = query->listing;

    refs_sweep();
    listing.root = query->ref ? refs_locate(outline, query->ref) : NO_NODE;
    if (query->ref && listing.root == NO_NODE)
        return refuse(failure, 409, "stale_ref",
                      "no element has the ref \"%s\" now: read the whole page again", query->ref);
    listing_add(reply, outline, &listing);
    return 0;
}

static int add_content(json_t *reply, Tab *tab, const struct query *query, struct failure *failure)
{
    g_autoptr(Target) page = target_hold(tab->page);
    json_auto_t *omitted = json_array();
    struct content content = { .omitted = omitted };
    bool is_read = false;

    for (int tries = 0; !is_read && tries < READ_TRIES; tries++) {
        unsigned document = page->document;

        is_read = read_content(page, query->format, &content);
        if (page->document == document)
            break;
    }
    /* With a dialog, that is all that there is to read. */
    if (!is_read && !tab->dialog)
        return target_refuse(page, failure);

    g_autofree char *text = content.text;
    g_autoptr(Outline) outline = content.outline ?: outline_new();

    if (is_read)
        json_object_set_new(reply, "viewport", rect_json(content.view.shown));
    if (json_array_size(omitted) > 0)
        json_object_set(reply, "omitted", omitted);
    if (stacking_has(WINDOW_PICKER))
        json_object_set_new(reply, "blocked_by", json_string("picker"));
    else if (windows_browser_has_focus() && prompt_is_open(page, clock_ms() + ANSWER_MS))
        json_object_set_new(reply, "blocked_by", json_string("prompt"));
    if (query->format == FORMAT_TEXT)
        return json_object_set_new(reply, "text", json_string(text ?: ""));
    return add_nodes(reply, outline, query, failure);
}

json_t *page_list_tabs(const Tab *active)
{
    json_t *list = json_array();

    for (const GList *link = tabs_all(); link; link = link->next) {
        const Tab *tab = link->data;

        json_array_append_new(list, json_pack("{ss% ss ss sb}", "id", tab->id,
                                              strnlen(tab->id, TAB_ID_SHOWN), "url", tab->url,
                                              "title", tab->title, "active", tab == active));
    }
    return list;
}

void page_serve(struct call *call, struct message *request)
{
    struct failure failure;
    struct query query;
    g_autoptr(Tab) tab =
        read_query(request->body, &query, &failure) < 0 ? NULL : active_require(&failure);
    json_auto_t *content = json_object();

    if (!tab || (query.format != FORMAT_NONE && add_content(content, tab, &query, &failure) < 0)) {
        call_fail(call, &failure);
        return;
    }

    json_t *reply = json_pack("{ss ss sb sO* so}", "url", tab->url, "title", tab->title, "loading",
                              tab->loading, "dialog", tab->dialog, "tabs", page_list_tabs(tab));
    json_object_update(reply, content);
    call_reply(call, MESSAGE(reply));
}
