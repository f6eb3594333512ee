#include "guest-agent/browser/tree.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "common/text.h"
#include "guest-agent/browser/refs.h"

enum {
    MAX_NESTING = 600,
    MAX_NODES = 100 * 1000,
    MAX_TEXT_BYTES = 2000,
    /* A frame of another site that hangs is left out. */
    FRAME_MS = 3000,
};

/* One target's share of the work. */
struct process {
    Target *target;
    struct view top;
    json_t *snapshot;
    json_t *out;
    int64_t deadline;
};

struct placement {
    struct rect box;
    bool clickable;
};

struct document {
    const struct process *process;
    const char *frame;
    struct view view;
    GHashTable *nodes;      /* by the accessibility tree's ids */
    GHashTable *placements; /* by DOM node */
};

/* What a node inherits from those above it. */
struct lineage {
    int depth, nesting;
    const char *said; /* the nearest listed ancestor's name */
};

static bool read_process(Target *target, const struct view *top, struct lineage above, json_t *out,
                         int64_t deadline);
static bool read_document(const struct process *process, const char *frame, const struct view *view,
                          struct lineage above);

static json_t *find_snapshot(json_t *snapshot, const char *frame)
{
    size_t i = 0;
    json_t *document = NULL;

    json_array_foreach (DIG(snapshot, "documents"), i, document) {
        json_t *id = json_array_get(DIG(snapshot, "strings"), (size_t)get_int(document, "frameId"));

        if (is(json_string_value(id), frame))
            return document;
    }
    return NULL;
}

static void *node_key(json_t *snapshot, json_t *index)
{
    json_t *ids = DIG(snapshot, "nodes", "backendNodeId");

    return GSIZE_TO_POINTER(
        json_integer_value(json_array_get(ids, (size_t)json_integer_value(index))));
}

/* A snapshot's boxes are in screen pixels, from the document's corner. */
static GHashTable *place_nodes(json_t *snapshot, struct position origin)
{
    GHashTable *placements = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    double left = origin.x - json_number_value(DIG(snapshot, "scrollOffsetX"));
    double top = origin.y - json_number_value(DIG(snapshot, "scrollOffsetY"));
    size_t i = 0;
    json_t *index = NULL;

    json_array_foreach (DIG(snapshot, "layout", "nodeIndex"), i, index) {
        json_t *bounds = json_array_get(DIG(snapshot, "layout", "bounds"), i);
        struct placement *placement = g_new0(struct placement, 1);

        placement->box = view_round(left + number_at(bounds, 0), top + number_at(bounds, 1),
                                    number_at(bounds, 2), number_at(bounds, 3));
        g_hash_table_insert(placements, node_key(snapshot, index), placement);
    }
    json_array_foreach (DIG(snapshot, "nodes", "isClickable", "index"), i, index) {
        struct placement *placement = g_hash_table_lookup(placements, node_key(snapshot, index));

        if (placement)
            placement->clickable = true;
    }
    return placements;
}

static json_t *property_of(json_t *node, const char *name)
{
    size_t i = 0;
    json_t *property = NULL;

    json_array_foreach (DIG(node, "properties"), i, property)
        if (is(get_text(property, "name"), name))
            return DIG(property, "value", "value");
    return NULL;
}

static void set_text(json_t *entry, const char *name, const char *text)
{
    g_autofree char *cut = text_cut(text, MAX_TEXT_BYTES);

    json_object_set_new(entry, name, json_string(cut));
}

static void add_states(json_t *entry, json_t *node)
{
    /* These say something when false, too. */
    const char *const *both_ways = NAMES("checked", "pressed", "expanded");
    json_t *value = DIG(node, "value", "value");

    if (json_is_number(value))
        json_object_set(entry, "value", value);
    else if (json_string_length(value) > 0)
        set_text(entry, "value", json_string_value(value));
    for (const char *const *name = NAMES("checked", "pressed", "expanded", "selected", "disabled",
                                         "focused", "required", "readonly", "invalid", "modal");
         *name; name++) {
        json_t *state = property_of(node, *name);
        bool off = json_is_false(state) || is(json_string_value(state), "false");

        if (state && (!off || g_strv_contains(both_ways, *name)))
            json_object_set_new(entry, *name,
                                is(json_string_value(state), "mixed") ? json_string("mixed")
                                                                      : json_boolean(!off));
    }
    if (is(get_text(entry, "role"), "heading") && property_of(node, "level"))
        json_object_set(entry, "level", property_of(node, "level"));
    if (is(get_text(entry, "role"), "link") && json_is_string(property_of(node, "url")))
        set_text(entry, "url", json_string_value(property_of(node, "url")));
}

static bool is_interactive(json_t *node, const char *role, const struct placement *placement)
{
    const char *const *roles =
        NAMES("button", "link", "checkbox", "radio", "switch", "textbox", "searchbox", "combobox",
              "option", "menuitem", "tab", "slider");

    return g_strv_contains(roles, role) || json_is_true(property_of(node, "focusable")) ||
           (placement && placement->clickable);
}

static bool is_worth_listing(const char *role, const char *name, bool interactive, const char *said)
{
    const char *const *never =
        NAMES("RootWebArea", "LineBreak", "ListMarker", "MenuListPopup", "LabelText");
    const char *const *plain =
        NAMES("generic", "none", "paragraph", "group", "rowgroup", "strong", "emphasis", "code",
              "sectionheader", "sectionfooter", "Legend", "image");

    if (is(role, "StaticText"))
        return *name && !strstr(said, name);
    if (g_strv_contains(never, role) || g_str_has_prefix(role, "LayoutTable"))
        return false;
    return interactive || *name || !g_strv_contains(plain, role);
}

static json_t *describe(const struct document *document, json_t *node, const char *role,
                        const struct placement *placement)
{
    int64_t id = get_int(node, "backendDOMNodeId");
    json_t *entry = json_object();

    if (id)
        json_object_set_new(entry, "ref",
                            refs_name(document->process->target, document->frame, id));
    json_object_set_new(entry, "role",
                        json_string(is(role, "StaticText")             ? "text"
                                    : g_str_has_prefix(role, "Iframe") ? "iframe"
                                                                       : role));
    if (placement && !rect_is_empty(placement->box))
        json_object_set_new(entry, "box", rect_json(placement->box));
    if (placement && !rect_is_empty(placement->box) &&
        rect_is_empty(rect_intersect(placement->box, document->view.shown)))
        json_object_set_new(entry, "offscreen", json_true());
    add_states(entry, node);
    return entry;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than MAX_NESTING */

static void read_frame(const struct process *process, int64_t owner, struct lineage above)
{
    json_auto_t *reply = target_ask(process->target, "DOM.describeNode",
                                    json_pack("{sI}", "backendNodeId", owner), process->deadline);
    const char *frame = get_text(DIG(reply, "node"), "frameId");
    g_autoptr(Target) other = target_hold(tabs_find_frame(frame));
    struct view view;

    if (!frame || !view_inside(process->target, &process->top, owner, process->deadline, &view))
        return;
    above.said = "";
    if (other)
        read_process(other, &view, above, process->out,
                     MIN(process->deadline, clock_ms() + FRAME_MS));
    else
        read_document(process, frame, &view, above);
}

static void read_node(const struct document *document, json_t *node, struct lineage above)
{
    json_t *out = document->process->out;
    const char *role = get_text(DIG(node, "role"), "value") ?: "none";
    g_autofree char *name = g_strstrip(g_strdup(get_text(DIG(node, "name"), "value") ?: ""));
    int64_t id = get_int(node, "backendDOMNodeId");
    const struct placement *placement =
        g_hash_table_lookup(document->placements, GSIZE_TO_POINTER(id));
    bool interactive = is_interactive(node, role, placement);
    bool ignored = get_bool(node, "ignored");
    size_t i = 0;
    json_t *child = NULL;

    if (!node || is(role, "InlineTextBox") || is(role, "ListMarker") ||
        ++above.nesting > MAX_NESTING || json_array_size(out) >= MAX_NODES)
        return;
    if (!ignored && is_worth_listing(role, name, interactive, above.said)) {
        json_t *entry = describe(document, node, role, placement);

        set_text(entry, "name", name);
        json_object_set_new(entry, "depth", json_integer(above.depth++));
        if (interactive)
            json_object_set_new(entry, "interactive", json_true());
        json_array_append_new(out, entry);
        above.said = name;
        /* A field's text is its value. */
        if (is(json_string_value(property_of(node, "editable")), "plaintext"))
            return;
    }
    if (!ignored && g_str_has_prefix(role, "Iframe"))
        read_frame(document->process, id, above);
    json_array_foreach (DIG(node, "childIds"), i, child) {
        void *found = NULL;

        /* Taken out, so that no node is read twice whatever the page claims. */
        g_hash_table_steal_extended(document->nodes, json_string_value(child) ?: "", NULL, &found);
        read_node(document, found, above);
    }
}

static bool read_document(const struct process *process, const char *frame, const struct view *view,
                          struct lineage above)
{
    json_auto_t *reply = target_ask(process->target, "Accessibility.getFullAXTree",
                                    json_pack("{ss}", "frameId", frame), process->deadline);
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) placements =
        place_nodes(find_snapshot(process->snapshot, frame), view->origin);
    size_t i = 0;
    json_t *node = NULL;

    json_array_foreach (DIG(reply, "nodes"), i, node)
        g_hash_table_insert(nodes, (char *)(get_text(node, "nodeId") ?: ""), node);
    read_node(&(struct document){ process, frame, *view, nodes, placements },
              json_array_get(DIG(reply, "nodes"), 0), above);
    return reply;
}

static bool read_process(Target *target, const struct view *top, struct lineage above, json_t *out,
                         int64_t deadline)
{
    unsigned document = target->document;
    size_t had = json_array_size(out);
    json_auto_t *snapshot = target_ask(target, "DOMSnapshot.captureSnapshot",
                                       json_pack("{s[]}", "computedStyles"), deadline);
    struct process process = { target, *top, snapshot, out, deadline };

    if (snapshot && read_document(&process, target->frame, top, above) &&
        target->document == document)
        return true;
    /* Nodes of one document must not get the references of the next. */
    while (json_array_size(out) > had)
        json_array_remove(out, json_array_size(out) - 1);
    return false;
}

/* NOLINTEND(misc-no-recursion) */

json_t *tree_read(Target *page, const struct view *view, int64_t deadline)
{
    json_auto_t *out = json_array();

    refs_sweep();
    if (!read_process(page, view, (struct lineage){ .said = "" }, out, deadline))
        return NULL;
    return json_incref(out);
}
