/* Undoes a Content-Encoding, piece by piece and in bounded memory. */
#pragma once

#include <stddef.h>

struct decoder;

typedef int decoder_output(const char *data, size_t size, void *user);

/* gzip, deflate, br, zstd, identity or NULL. Returns NULL for any other. */
struct decoder *decoder_new(const char *encoding);
void decoder_free(struct decoder *decoder);

/* Returns 0, -EBADMSG for broken data, or the first negative result of `output`. */
int decoder_feed(struct decoder *decoder, const char *data, size_t size, decoder_output *output,
                 void *user);
