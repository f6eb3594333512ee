/* A node of a page's tree as a line of text. The page's words are quoted as JSON, so they cannot
 * pass for a line or a ref of ours. Any shape of node is tolerated. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Appends `role "name" [REF] PLACE state=value …`, indented by `depth`. The caller spells `ref` and
 * `place`, and either may be NULL. */
void node_print(GString *text, json_t *node, int64_t depth, const char *ref, const char *place);

/* The same in the API's `outline` format: its own ref, and `@x,y` for its box's middle. */
void node_print_outline(GString *text, json_t *node, int64_t depth);

/* A page that was read in the format `compact` or `changes`, with what the read left out. */
char *node_print_page(const json_t *page);
