#include "guest-agent/outline/outline.h"

#include "common/fields.h"

enum {
    MAX_OMITTED = 20
};

Scope *scope_hold(Scope *scope)
{
    return g_rc_box_acquire(scope);
}

void scope_release(Scope *scope)
{
    if (scope)
        g_rc_box_release_full(scope, scope->clear);
}

static void clear_node(void *data)
{
    struct node *node = data;

    scope_release(node->scope);
    g_free(node->role);
    g_free(node->name);
    g_free(node->title);
    g_free(node->hint);
    g_free(node->caption);
    json_decref(node->states);
}

Outline *outline_new(void)
{
    Outline *outline = g_new(Outline, 1);

    *outline = (Outline){ g_array_new(FALSE, FALSE, sizeof(struct node)), json_array() };
    g_array_set_clear_func(outline->nodes, clear_node);
    return outline;
}

void outline_free(Outline *outline)
{
    if (!outline)
        return;
    g_array_unref(outline->nodes);
    json_decref(outline->omitted);
    g_free(outline);
}

int outline_add(Outline *outline, struct node node)
{
    node.end = outline_size(outline) + 1;
    node.row = node.row_text = NO_NODE;
    g_array_append_val(outline->nodes, node);
    return node.end - 1;
}

void outline_omit(Outline *outline, const char *sentence)
{
    if (!has_text(outline->omitted, sentence) && json_array_size(outline->omitted) < MAX_OMITTED)
        json_array_append_new(outline->omitted, json_string(sentence));
}

void outline_close(Outline *outline)
{
    for (int i = outline_size(outline) - 1; i >= 0; i--) {
        const struct node *node = outline_at(outline, i);
        struct node *parent = node->parent == NO_NODE ? NULL : outline_at(outline, node->parent);

        if (parent)
            parent->end = MAX(parent->end, node->end);
    }
}

bool node_has_title(const struct node *node)
{
    return g_strv_contains(NAMES("group", "radiogroup", "dialog", "alertdialog", "alert", "status",
                                 "log", "region", "form", "search", "navigation", "main", "banner",
                                 "contentinfo", "complementary", "article", "figure", "list",
                                 "toolbar", "tabpanel", "application", "document"),
                           node->role);
}
