/* Running the functions of data/scripts on a node, in a world that the page cannot see. Call these
 * from a task. */
#pragma once

#include "guest-agent/chromium/read/frame.h"

typedef struct element {
    Frame *frame; /* held */
    char *object; /* its id in our world */
} Element;

void element_free(Element *element);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Element, element_free)

/* Each is NULL if there is no such node, or the frame does not answer. */
Element *element_of_node(Frame *frame, int64_t node, int64_t deadline);
Element *element_of_document(Frame *frame, int64_t deadline);

/* Takes over a DevTools RemoteObject of `frame`. NULL if that is a plain value. */
Element *element_of_object(Frame *frame, json_t *object);

/* The frame that a frame's element holds, or NULL. */
Frame *element_enter(const Element *owner, int64_t deadline);

/* The document of the innermost frame that has the page's focus, or NULL. */
Element *element_of_focus(Target *page, int64_t deadline);

/* Calls `function(node, ...arguments)`, and takes `arguments`: an array or NULL. Gives the value,
 * with null for undefined, or NULL if the frame did not answer. */
json_t *element_call(const Element *element, const char *function, json_t *arguments,
                     int64_t deadline);

/* The same in two halves, for a function that waits for what the caller does in between. */
Command *element_begin(const Element *element, const char *function, json_t *arguments);
json_t *element_value(const Command *command); /* lent */

/* Gives the result as a RemoteObject. `others` are elements of the frame, which follow as
 * arguments, or NULL. */
json_t *element_call_for_object(const Element *element, const char *function, json_t *arguments,
                                const GPtrArray *others, int64_t deadline);

/* For a function that yields an array: its items as {type, value}, where a node's value has its
 * backendNodeId. `other` follows as an argument, unless it is NULL. */
json_t *element_call_for_nodes(const Element *element, const char *function, json_t *arguments,
                               const Element *other, int64_t deadline);
