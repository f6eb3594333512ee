#include "guest-agent/chromium/read/excerpt.h"

#include "common/fields.h"
#include "guest-agent/chromium/read/accessible.h"
#include "guest-agent/chromium/read/element.h"
#include "guest-agent/desktop/task.h"

/* Whole, a document is read about twice as fast for each node. */
enum {
    LARGE = 4000,
    TOO_LARGE_FOR_ONE_READ = 15000,
};

bool excerpt_is_needed(Frame *frame, const struct focus *focus, int64_t deadline)
{
    bool is_narrow = focus->visible || focus->find || focus->root;

    if (!is_narrow && !focus->may_stop)
        return false;

    g_autoptr(Element) document = element_of_document(frame, deadline);
    json_auto_t *count = document ? element_call(document, "countElements", NULL, deadline) : NULL;
    return json_integer_value(count) > (is_narrow ? LARGE : TOO_LARGE_FOR_ONE_READ);
}

/* The ref's node, or the element of the frame that leads to it. NULL if it is not in `frame`. */
static Element *find_anchor(Frame *frame, const Ref *ref, int64_t deadline)
{
    int64_t node = ref ? ref->id : 0;

    for (const Frame *at = ref ? (Frame *)ref->scope : NULL; at; node = at->owner, at = at->parent)
        if (is(at->id, frame->id))
            return element_of_node(frame, node, deadline);
    return NULL;
}

/* Texts are most of the nodes, and the browser need not be asked what one says. */
static json_t *describe_text(const char *words, json_t *parent)
{
    static GRegex *spaces;

    spaces = spaces ?: g_regex_new("[ \\t\\r\\n]+", 0, 0, NULL);

    g_autofree char *plain = g_regex_replace_literal(spaces, words, -1, 0, " ", 0, NULL);

    return accessible_is_hidden(parent)
               ? json_object()
               : json_pack("{s{ss} s{ss}}", "role", "value", "StaticText", "name", "value", plain);
}

/* All elements are asked for at once, and tied together as their DOM nodes are. */
static json_t *read_nodes(Target *target, json_t *taken, json_t *parents, int64_t deadline)
{
    g_autoptr(GPtrArray) commands = g_ptr_array_new_with_free_func((GDestroyNotify)devtools_forget);
    json_auto_t *tree = json_array();
    guint answered = 0;

    for (size_t i = 1; i < json_array_size(taken); i++) {
        json_t *dom = DIG(json_array_get(taken, i), "value");

        if (!get_text(dom, "nodeValue"))
            g_ptr_array_add(
                commands,
                devtools_begin(target->session, "Accessibility.getPartialAXTree",
                               json_pack("{sIsb}", "backendNodeId", get_int(dom, "backendNodeId"),
                                         "fetchRelatives", false)));
    }
    for (size_t i = 0; i + 1 < json_array_size(taken); i++) {
        json_t *dom = DIG(json_array_get(taken, i + 1), "value");
        json_t *parent =
            json_array_get(tree, (size_t)json_integer_value(json_array_get(parents, i)));
        const Command *command = get_text(dom, "nodeValue") ? NULL : commands->pdata[answered++];

        if (command &&
            (!TASK_UNTIL(command->done || !target_is_running(target), deadline) || !command->done))
            return NULL;

        json_t *node = command ? json_copy(json_array_get(DIG(command->result, "nodes"), 0))
                               : describe_text(get_text(dom, "nodeValue"), parent);
        node = node ?: json_object();
        json_object_update_new(node, json_pack("{so sI s[]}", "nodeId", json_sprintf("%zu", i),
                                               "backendDOMNodeId", get_int(dom, "backendNodeId"),
                                               "childIds"));
        json_array_append(DIG(parent, "childIds"), DIG(node, "nodeId"));
        json_array_append_new(tree, node);
    }
    return json_incref(tree);
}

/* As a snapshot marks them. */
static json_t *find_listeners(const Element *document, json_t *ids, int64_t deadline)
{
    json_auto_t *reply = target_ask(
        document->frame->target, "DOMDebugger.getEventListeners",
        json_pack("{ss si sb}", "objectId", document->object, "depth", -1, "pierce", true),
        deadline);
    g_autoptr(GHashTable) listening = g_hash_table_new(NULL, NULL);
    json_t *places = json_array();
    size_t i = 0;
    json_t *item = NULL;

    json_array_foreach (DIG(reply, "listeners"), i, item)
        if (g_strv_contains(NAMES("click", "mousedown", "mouseup"), get_text(item, "type") ?: ""))
            g_hash_table_add(listening, GSIZE_TO_POINTER(get_int(item, "backendNodeId")));
    json_array_foreach (ids, i, item)
        if (g_hash_table_contains(listening, GSIZE_TO_POINTER(json_integer_value(item))))
            json_array_append_new(places, json_integer((json_int_t)i));
    return json_pack("{so}", "index", places);
}

json_t *excerpt_read(Frame *frame, const struct focus *focus, const struct view *view,
                     int64_t deadline)
{
    g_autoptr(Element) document = element_of_document(frame, deadline);
    g_autoptr(Element) anchor = find_anchor(frame, focus->root ?: focus->start, deadline);
    json_auto_t *taken =
        document ? element_call_for_nodes(document, "takeExcerpt",
                                          json_pack("[{sb ss? sb sf}]", "visible", focus->visible,
                                                    "find", focus->find, "isRoot",
                                                    focus->root != NULL, "zoom", view->zoom),
                                          anchor, deadline)
                 : NULL;
    json_auto_t *excerpt = json_loads(get_text(json_array_get(taken, 0), "value") ?: "", 0, NULL);
    json_t *described = json_array_get(DIG(excerpt, "documents"), 0);
    json_t *nodes = DIG(described, "nodes");

    if (!document || !nodes)
        return NULL;

    json_t *ids = json_array();
    for (size_t i = 1; i < json_array_size(taken); i++)
        json_array_append_new(
            ids, json_integer(get_int(DIG(json_array_get(taken, i), "value"), "backendNodeId")));
    json_object_set_new(nodes, "backendNodeId", ids);
    json_object_set_new(nodes, "isClickable", find_listeners(document, ids, deadline));
    json_object_set_new(described, "frameId",
                        json_integer((json_int_t)json_array_size(DIG(excerpt, "strings"))));
    json_array_append_new(DIG(excerpt, "strings"), json_string(frame->id));
    return json_object_set_new(
               excerpt, "tree",
               read_nodes(frame->target, taken, DIG(nodes, "parentIndex"), deadline)) < 0
               ? NULL
               : json_incref(excerpt);
}
