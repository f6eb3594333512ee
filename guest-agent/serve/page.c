#include "guest-agent/serve/page.h"

#include "common/fields.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/outline/listing.h"
#include "guest-agent/surface/surface.h"

enum {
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

static int add_nodes(Content *content, const struct query *query, struct failure *failure)
{
    struct listing listing = query->listing;

    content->outline = content->outline ?: outline_new();
    listing.root = query->ref ? refs_locate(content->outline, query->ref) : NO_NODE;
    if (query->ref && listing.root == NO_NODE)
        return refuse(failure, 409, "stale_ref",
                      "no element has the ref \"%s\" now: read the whole page again", query->ref);
    listing_add(content->heading, content->outline, &listing);
    return 0;
}

static int read_page(const struct query *query, Content *content, struct failure *failure)
{
    static const enum reading readings[] = {
        [FORMAT_TREE] = READ_NODES,
        [FORMAT_OUTLINE] = READ_NODES,
        [FORMAT_TEXT] = READ_TEXT,
        [FORMAT_NONE] = READ_HEADING,
    };
    int r = surface_default()->read(readings[query->format], content, failure);

    if (r < 0 || query->format == FORMAT_NONE)
        return r;
    if (json_array_size(content->omitted) > 0)
        json_object_set(content->heading, "omitted", content->omitted);
    if (query->format == FORMAT_TEXT)
        return json_object_set_new(content->heading, "text", json_string(content->text ?: ""));
    return add_nodes(content, query, failure);
}

static void serve_page(struct call *call, struct message *request)
{
    g_auto(Content) content = { 0 };
    struct failure failure;
    struct query query;

    if (read_query(request->body, &query, &failure) < 0 ||
        read_page(&query, &content, &failure) < 0)
        call_fail(call, &failure);
    else
        call_reply(call, MESSAGE(json_incref(content.heading)));
}

void page_serve(struct channel *channel)
{
    task_serve(channel, "page", serve_page);
}
