/* X's selections: offering content, and fetching another program's. */
#pragma once

#include <X11/Xlib.h>
#include <glib.h>
#include <stdint.h>

/* The content of a selection in one of its forms, which X calls targets. */
typedef struct form {
    Atom target, type;
    int format; /* 8, 16 or 32; Xlib keeps the last in longs */
    GString *bytes;
} Form;

void form_free(Form *form);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Form, form_free)

void selection_start(void);

/* A new array of Form. */
GPtrArray *selection_forms_of(const char *text);

/* Takes `forms`. With NULL, the selection is left empty. */
void selection_offer(Atom selection, GPtrArray *forms);

/* Goes up whenever a program takes what is offered. */
unsigned selection_count_deliveries(void);

/* 0, with NULL in `*out` if the owner has no such form; or -EFBIG, -ETIMEDOUT or -ECANCELED. */
int selection_fetch(Atom selection, Atom target, size_t limit, int64_t deadline_ms, Form **out);

/* Every form that the owner hands over within the limits, to offer later. NULL if there is none. */
GPtrArray *selection_copy(Atom selection);
