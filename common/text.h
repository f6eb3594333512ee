/* Untrusted text, made safe for where it is going. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdbool.h>

/* Inside a variadic function: its arguments after `format`, formatted into a new string. */
#define TEXT_FORMAT(format)                                    \
    ({                                                         \
        va_list arguments;                                     \
        va_start(arguments, format);                           \
        char *formatted = g_strdup_vprintf(format, arguments); \
        va_end(arguments);                                     \
        formatted;                                             \
    })

/* A JSON string of any bytes: invalid UTF-8 becomes U+FFFD. NULL gives JSON null. */
json_t *text_json(const char *text);

/* A valid UTF-8 copy of at most `limit` bytes. */
char *text_cut(const char *text, size_t limit);

/* A copy for a terminal or a log line: control and direction characters become escapes. */
char *text_printable(const char *text);

/* The entry of the NULL-ended `names` that `typed` most likely meant, or NULL if none is near. */
const char *text_nearest(const char *typed, const char *const *names);

/* `size` bytes from the kernel's generator, as lower-case hexadecimal. */
char *text_random_hex(size_t size);

/* As lower-case hexadecimal. */
char *text_sha256(const char *text);

/* The bytes that padded base64 stands for, or NULL if `text` is anything else. */
GBytes *text_from_base64(const char *text);
