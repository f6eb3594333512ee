#include "guest-agent/surface/surface.h"

static const struct surface *usual;

const struct surface *surface_default(void)
{
    return usual;
}

void surface_set_default(const struct surface *surface)
{
    usual = surface;
}

void content_clear(Content *content)
{
    json_decref(content->heading);
    json_decref(content->omitted);
    outline_free(content->outline);
    g_free(content->text);
    *content = (Content){ 0 };
}

void subject_free(Subject *subject)
{
    if (!subject)
        return;
    surface_of(subject)->release(subject);
    ref_release(subject->ref);
    g_free(subject->role);
    g_free(subject->name);
    g_free(subject);
}
