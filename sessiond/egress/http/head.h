/* The start line and headers of an HTTP message, in the order and case in which they came. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    HEAD_MAX_SIZE = 256 << 10, /* Chromium's limit */
    HEAD_MAX_REQUEST_HEADERS = 256,
    HEAD_MAX_RESPONSE_HEADERS = 8192,
    HEAD_MAX_METHOD = 64,
};

enum {
    STATUS_SWITCHING = 101,
    STATUS_PROXY_LOGIN = 407,
};

struct header {
    GString *name;
    GString *value;
};

struct head {
    char *method;    /* of a request */
    int status;      /* of a response */
    GString *line;   /* a request's target, or a response's reason */
    GArray *headers; /* struct header */
};

#define AUTO_HEAD __attribute__((cleanup(head_clear)))

void head_init(struct head *head);
void head_clear(struct head *head);
/* Replaces `to` with `from`, which is left empty. */
void head_move(struct head *to, struct head *from);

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
/* The Content-Length, or a negative number if there is not just one that is a number. */
gint64 head_length(const struct head *head);
/* Leaves one Content-Length, or none if `length` is negative. */
void head_set_length(struct head *head, gint64 length);

/* The values between the commas of all headers of that name, spelled with its hyphens. */
GStrv head_list(const struct head *head, const char *name);
/* Whether one of those is `value`, in any case. */
bool head_lists(const struct head *head, const char *name, const char *value);
/* Whether a header has that name with _ for -. */
bool head_has_lookalike(const struct head *head, const char *name);

bool head_is_token(const char *text);
bool head_is_method(const char *text);
bool head_is_target(const char *text);

/* Appends the headers and the empty line. */
void head_append_headers(const struct head *head, GString *out);
