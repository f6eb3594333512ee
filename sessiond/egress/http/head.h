/* The start line and headers of an HTTP message, in the order and case in which they came. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct header {
    GString *name;
    GString *value;
};

struct head {
    const char *method; /* of a request */
    int status;         /* of a response */
    GString *line;      /* a request's target, or a response's reason */
    GArray *headers;    /* struct header */
};

void head_init(struct head *head);
void head_clear(struct head *head);

static inline struct header *head_at(const struct head *head, guint index)
{
    return &g_array_index(head->headers, struct header, index);
}

/* Names are compared in any case, and with _ as -, which is how many servers read them. */
bool header_is(const struct header *header, const char *name);
/* The first value of that name, or NULL. */
const char *head_get(const struct head *head, const char *name);
guint head_count(const struct head *head, const char *name);
void head_add(struct head *head, const char *name, const char *value);
/* Leaves one header of that name, where the first one stood. */
void head_set(struct head *head, const char *name, const char *value);
void head_remove(struct head *head, const char *name);

/* Appends the headers and the empty line. */
void head_append_headers(const struct head *head, GString *out);
