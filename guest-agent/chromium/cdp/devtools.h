/* The DevTools protocol on the browser's pipe. A NULL `session` is the browser itself. Every
 * function consumes `params`, which may be NULL. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct devtools_listener {
    /* Sees each message first, unparsed, and says whether it was for somebody else. */
    bool (*divert)(char *text, size_t size);
    void (*on_event)(const char *session, const char *method, json_t *params);
    void (*on_close)(void);
};

/* A command that is under way. */
typedef struct command {
    int id;
    bool done;
    json_t *result; /* NULL if it failed */
} Command;

/* Takes `fd`. Tasks wake after each message. */
void devtools_connect(int fd, const struct devtools_listener *listener);
bool devtools_is_connected(void);

/* Sends a command whose answer does not matter. */
void devtools_send(const char *session, const char *method, json_t *params);

/* Sends somebody else's command: `size` bytes of `text`, then `ending`. */
void devtools_forward(const char *text, size_t size, const char *ending);

Command *devtools_begin(const char *session, const char *method, json_t *params);
void devtools_forget(Command *command);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Command, devtools_forget)

/* From a task: the result, or NULL after an error or at `deadline`. */
json_t *devtools_ask(const char *session, const char *method, json_t *params, int64_t deadline);

/* Parses a message. Escapes that have no place in a C string of UTF-8, which are NUL and halves
 * of surrogate pairs, are first overwritten in `text` with U+FFFD's. */
json_t *devtools_parse(char *text, size_t size);

/* The value at a path of names: DIG(event, "request", "url"). NULL if there is none. */
#define DIG(json, ...) devtools_dig(json, (const char *const[]){ __VA_ARGS__, NULL })
json_t *devtools_dig(const json_t *json, const char *const *names);

/* Whether two texts, of which the first may be NULL, are the same. */
static inline bool is(const char *text, const char *expected)
{
    return g_strcmp0(text, expected) == 0;
}
