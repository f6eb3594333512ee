#include "guest-agent/browser/page.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/browser/active.h"
#include "guest-agent/browser/tree.h"
#include "guest-agent/shared/node.h"

enum {
    READ_MS = 15 * 1000,
    /* A page that takes longer than this over a trifle is hanging. */
    ANSWER_MS = 5000,
    READ_TRIES = 3,
    DEFAULT_NODES = 2000,
    MAX_NODES = 20 * 1000,
};

#define MAX_TEXT_CHARACTERS "1000000"

enum format {
    FORMAT_TREE,
    FORMAT_OUTLINE,
    FORMAT_TEXT,
    FORMAT_NONE,
};

struct query {
    enum format format;
    bool interactive, visible;
    const char *ref;
    int64_t offset, limit;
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
    query->interactive = fields_choice(&f, "filter", NAMES("all", "interactive"), 0);
    query->visible = fields_choice(&f, "visible", NAMES("false", "true"), 0);
    query->ref = fields_text(&f, "ref", 40, NULL);
    query->offset = read_count(&f, "offset", 0, INT32_MAX, 0);
    query->limit = read_count(&f, "limit", 1, MAX_NODES, DEFAULT_NODES);
    return f.error;
}

/* The nodes that the query asks for, before `offset` and `limit`. NULL if `ref` names none. */
static json_t *select_nodes(json_t *nodes, const struct query *query)
{
    size_t start = 0;

    while (query->ref && !is(get_text(json_array_get(nodes, start), "ref"), query->ref))
        if (++start >= json_array_size(nodes))
            return NULL;

    json_t *selected = json_array();
    int64_t floor = query->ref ? get_int(json_array_get(nodes, start), "depth") : -1;

    for (size_t i = start; i < json_array_size(nodes); i++) {
        json_t *node = json_array_get(nodes, i);

        if (i > start && get_int(node, "depth") <= floor)
            break;
        if ((!query->interactive || get_bool(node, "interactive")) &&
            (!query->visible || (DIG(node, "box") && !get_bool(node, "offscreen"))))
            json_array_append(selected, node);
    }
    return selected;
}

static void add_nodes(json_t *reply, json_t *nodes, const struct query *query)
{
    size_t total = json_array_size(nodes);
    size_t end = MIN(total, (size_t)(query->offset + query->limit));
    g_autoptr(GString) outline = g_string_new(NULL);
    json_auto_t *tree = json_array();

    for (size_t i = (size_t)query->offset; i < end; i++) {
        json_t *node = json_array_get(nodes, i);

        if (query->format == FORMAT_OUTLINE)
            node_print_outline(outline, node, query->interactive ? 0 : get_int(node, "depth"));
        else
            json_array_append(tree, node);
    }
    json_object_set_new(reply, "total", json_integer((json_int_t)total));
    json_object_set_new(reply, "truncated", json_boolean(end < total));
    if (query->format == FORMAT_OUTLINE)
        json_object_set_new(reply, "outline", json_string(outline->str));
    else
        json_object_set(reply, "tree", tree);
}

static json_t *read_content(Target *page, enum format format, struct view *view)
{
    int64_t deadline = clock_ms() + READ_MS;

    if (!view_of_frame(page, page->frame, clock_ms() + ANSWER_MS, view))
        return NULL;
    if (format != FORMAT_TEXT)
        return tree_read(page, view, deadline);
    return target_evaluate(page, page->frame,
                           "((document.body ?? document.documentElement)?.innerText ?? '')"
                           ".slice(0, " MAX_TEXT_CHARACTERS ")",
                           deadline);
}

static int add_content(json_t *reply, Tab *tab, const struct query *query, struct failure *failure)
{
    g_autoptr(Target) page = target_hold(tab->page);
    json_auto_t *content = NULL;
    struct view view;

    for (int tries = 0; !content && tries < READ_TRIES; tries++) {
        unsigned document = page->document;

        content = read_content(page, query->format, &view);
        if (page->document == document)
            break;
    }
    /* The dialog is then all that there is to read. */
    if (!content && tab->dialog)
        content = query->format == FORMAT_TEXT ? json_string("") : json_array();
    else if (!content)
        return target_refuse(page, failure);
    else
        json_object_set_new(reply, "viewport", rect_json(view.shown));
    if (query->format == FORMAT_TEXT)
        return json_object_set(reply, "text", content);

    json_auto_t *nodes = select_nodes(content, query);
    if (!nodes)
        return refuse(failure, 409, "stale_ref",
                      "no element has the ref \"%s\" now: read the whole page again", query->ref);
    add_nodes(reply, nodes, query);
    return 0;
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
