#include "sessiond/egress/http/decoder.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <zlib.h>
#include <zstd.h>

enum {
    OUTPUT_SIZE = 32 << 10,
    ZLIB_OR_GZIP = MAX_WBITS + 32,
    ZSTD_WINDOW_LOG = 23, /* 8 MiB, the most that HTTP allows */
};

struct decoder {
    /* Takes from `*in`, and returns how much it put into `out`, or a negative errno. */
    int (*step)(struct decoder *decoder, const uint8_t **in, size_t *left);
    z_stream zlib;
    bool zlib_started;
    BrotliDecoderState *brotli;
    ZSTD_DCtx *zstd;
    uint8_t out[OUTPUT_SIZE];
};

static int step_zlib(struct decoder *decoder, const uint8_t **in, size_t *left)
{
    z_stream *zlib = &decoder->zlib;

    if (!decoder->zlib_started) {
        /* Some servers send "deflate" without zlib's header. */
        bool wrapped = **in == 0x1f || (**in & 0x0f) == Z_DEFLATED;

        if (inflateInit2(zlib, wrapped ? ZLIB_OR_GZIP : -MAX_WBITS) != Z_OK)
            return -ENOMEM;
        decoder->zlib_started = true;
    }
    zlib->next_in = *in;
    zlib->avail_in = (uInt)*left;
    zlib->next_out = decoder->out;
    zlib->avail_out = OUTPUT_SIZE;

    int r = inflate(zlib, Z_SYNC_FLUSH);
    if (r == Z_STREAM_END)
        r = inflateReset(zlib); /* another member may follow */
    *in = zlib->next_in;
    *left = zlib->avail_in;
    return r == Z_OK || r == Z_BUF_ERROR ? OUTPUT_SIZE - (int)zlib->avail_out : -EBADMSG;
}

static int step_brotli(struct decoder *decoder, const uint8_t **in, size_t *left)
{
    uint8_t *out = decoder->out;
    size_t room = OUTPUT_SIZE;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(decoder->brotli, left, in, &room, &out, NULL);

    if (result == BROTLI_DECODER_RESULT_SUCCESS)
        *left = 0;
    return result == BROTLI_DECODER_RESULT_ERROR ? -EBADMSG : OUTPUT_SIZE - (int)room;
}

static int step_zstd(struct decoder *decoder, const uint8_t **in, size_t *left)
{
    ZSTD_inBuffer input = { *in, *left, 0 };
    ZSTD_outBuffer output = { decoder->out, OUTPUT_SIZE, 0 };

    if (ZSTD_isError(ZSTD_decompressStream(decoder->zstd, &output, &input)))
        return -EBADMSG;
    *in += input.pos;
    *left -= input.pos;
    return (int)output.pos;
}

struct decoder *decoder_new(const char *encoding)
{
    g_autofree char *name = g_ascii_strdown(encoding ?: "", -1);
    g_autofree struct decoder *decoder = g_new0(struct decoder, 1);

    if (g_str_equal(name, "gzip") || g_str_equal(name, "x-gzip") || g_str_equal(name, "deflate")) {
        decoder->step = step_zlib;
    } else if (g_str_equal(name, "br") &&
               (decoder->brotli = BrotliDecoderCreateInstance(NULL, NULL, NULL))) {
        decoder->step = step_brotli;
    } else if (g_str_equal(name, "zstd") && (decoder->zstd = ZSTD_createDCtx())) {
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
        decoder->step = step_zstd;
    } else if (*name && !g_str_equal(name, "identity")) {
        return NULL;
    }
    return g_steal_pointer(&decoder);
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->zlib_started)
        inflateEnd(&decoder->zlib);
    if (decoder->brotli)
        BrotliDecoderDestroyInstance(decoder->brotli);
    ZSTD_freeDCtx(decoder->zstd);
    g_free(decoder);
}

int decoder_feed(struct decoder *decoder, const char *data, size_t size, decoder_output *output,
                 void *user)
{
    const uint8_t *in = (const uint8_t *)data;
    int made = 0;

    if (!decoder->step)
        return output(data, size, user);
    while (size > 0 || made > 0) {
        made = decoder->step(decoder, &in, &size);

        int r = made > 0 ? output((const char *)decoder->out, (size_t)made, user) : made;
        if (r < 0)
            return r;
    }
    return 0;
}
