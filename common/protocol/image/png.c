/* Each band is a run of deflate blocks that refers to nothing before it and ends on a byte, in an
 * IDAT chunk of its own. A file is those chunks between a zlib header and a combined checksum. */
#include "common/protocol/image/png.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <libyuv/convert_from_argb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <zlib.h>

#include "common/protocol/image/tandem.h"

enum {
    BAND_ROWS = 32,
    BANDS_FOR_TWO = 4, /* fewer do not repay the waking of a second thread */
    RGB = 3,
    FILTER_NONE = 0,
    FILTER_UP = 2,
    SAMPLE_EVERY = 5,
    GENTLE_STEP = 15,
    CHUNK_OVERHEAD = 12,
    DEFLATE_SLACK = 1024, /* the headers of stored blocks, for a band that does not compress */
    FILE_OVERHEAD = 128,
};

struct band {
    GByteArray *chunk; /* NULL until encoded, and once stale */
    uint32_t adler;
    size_t filtered_size;
};

/* One thread's. */
struct workspace {
    struct isal_zstream stream;
    uint8_t level_buffer[ISAL_DEF_LVL1_DEFAULT];
    uint8_t *filtered; /* a band as RGB, each row after the name of its filter */
    uint8_t *deflated;
    uint8_t memory[];
};

struct png {
    struct image image;
    struct workspace *workspaces[TANDEM_LANES]; /* kept, since fresh memory is slow to touch */
    atomic_int next_band;
    int band_count;
    struct band bands[];
};

static struct workspace *workspace_new(int width)
{
    size_t part = ((size_t)width * RGB + 1) * BAND_ROWS + DEFLATE_SLACK;
    struct workspace *work = g_malloc(sizeof(*work) + 2 * part);

    work->filtered = work->memory;
    work->deflated = work->filtered + part;
    return work;
}

struct png *png_new(struct image image)
{
    int count = (image.height + BAND_ROWS - 1) / BAND_ROWS;
    struct png *png = g_malloc0(sizeof(*png) + count * sizeof(struct band));

    png->image = image;
    png->band_count = count;
    for (int lane = 0; lane < TANDEM_LANES; lane++)
        png->workspaces[lane] = workspace_new(image.width);
    return png;
}

void png_free(struct png *png)
{
    for (int i = 0; png && i < png->band_count; i++)
        g_clear_pointer(&png->bands[i].chunk, g_byte_array_unref);
    for (int lane = 0; png && lane < TANDEM_LANES; lane++)
        g_free(png->workspaces[lane]);
    g_free(png);
}

void png_invalidate(struct png *png, struct rect area)
{
    int last = MIN((area.y + area.height - 1) / BAND_ROWS, png->band_count - 1);

    for (int i = area.y / BAND_ROWS; i <= last; i++)
        g_clear_pointer(&png->bands[i].chunk, g_byte_array_unref);
}

static void append_number(GByteArray *out, uint32_t number)
{
    uint32_t big = GUINT32_TO_BE(number);

    g_byte_array_append(out, (const uint8_t *)&big, sizeof(big));
}

static void append_chunk(GByteArray *out, const char type[static 4], const void *data, size_t size)
{
    append_number(out, (uint32_t)size);
    g_byte_array_append(out, (const uint8_t *)type, 4);
    g_byte_array_append(out, data, (unsigned)size);
    append_number(out, crc32_gzip_refl(0, out->data + out->len - size - 4, size + 4));
}

VECTORIZED static void subtract(uint8_t *restrict row, const uint8_t *restrict above, size_t size)
{
    for (size_t i = 0; i < size; i++)
        row[i] -= above[i];
}

/* Differences from the row above shrink a photograph, whose steps are mostly gentle, but text
 * compresses better as it is. Samples the green channel. */
static bool is_smooth(const uint8_t *rows, size_t stride, int height)
{
    int balance = 0;

    for (int y = 1; y < height; y += SAMPLE_EVERY) {
        const uint8_t *row = rows + y * stride, *above = row - stride;

        for (size_t green = 2; green < stride; green += (size_t)SAMPLE_EVERY * RGB) {
            int step = abs(row[green] - above[green]);
            balance += (step > 0) - 2 * (step > GENTLE_STEP);
        }
    }
    return balance > 0;
}

/* Returns the size of `work->filtered`. The first row never refers to the band above. */
static size_t filter_band(struct workspace *work, struct image band)
{
    size_t size = (size_t)band.width * RGB, stride = size + 1;

    ARGBToRAW((const uint8_t *)band.pixels, band.stride * (int)sizeof(uint32_t), work->filtered + 1,
              (int)stride, band.width, band.height);

    bool smooth = is_smooth(work->filtered, stride, band.height);
    for (int y = band.height - 1; y >= 0; y--) {
        uint8_t *row = work->filtered + y * stride;

        row[0] = smooth && y > 0 ? FILTER_UP : FILTER_NONE;
        if (row[0] == FILTER_UP)
            subtract(row + 1, row + 1 - stride, size);
    }
    return stride * band.height;
}

/* Leaves the band stale if the compressor fails. */
static void encode_band(struct band *band, struct workspace *work, struct image image, int top)
{
    struct isal_zstream *stream = &work->stream;
    struct rect rows = { 0, top, image.width, MIN(BAND_ROWS, image.height - top) };
    size_t size = filter_band(work, image_crop(image, rows));

    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = work->level_buffer;
    stream->level_buf_size = sizeof(work->level_buffer);
    stream->flush = FULL_FLUSH;
    stream->next_in = work->filtered;
    stream->avail_in = (uint32_t)size;
    stream->next_out = work->deflated;
    stream->avail_out = (uint32_t)size + DEFLATE_SLACK;
    if (isal_deflate_stateless(stream) != COMP_OK)
        return;

    band->chunk = g_byte_array_sized_new(stream->total_out + CHUNK_OVERHEAD);
    append_chunk(band->chunk, "IDAT", work->deflated, stream->total_out);
    band->adler = isal_adler32(1, work->filtered, size);
    band->filtered_size = size;
}

static void encode_bands(int lane, void *user)
{
    struct png *png = user;

    for (int i; (i = png->next_band++) < png->band_count;)
        if (!png->bands[i].chunk)
            encode_band(&png->bands[i], png->workspaces[lane], png->image, i * BAND_ROWS);
}

static void encode_stale(struct png *png)
{
    int stale = 0;

    for (int i = 0; i < png->band_count; i++)
        stale += !png->bands[i].chunk;
    png->next_band = 0;
    if (stale >= BANDS_FOR_TWO)
        tandem_run(encode_bands, png);
    else
        encode_bands(0, png);
}

static void append_start(GByteArray *file, struct image image)
{
    static const uint8_t signature[] = { 0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n' };
    static const uint8_t zlib_header[] = { 0x78, 0x01 };
    struct __attribute__((packed)) {
        uint32_t width, height;
        uint8_t depth, colour_type, compression, filtering, interlacing;
    } header = { GUINT32_TO_BE(image.width), GUINT32_TO_BE(image.height), 8, 2 };

    g_byte_array_append(file, signature, sizeof(signature));
    append_chunk(file, "IHDR", &header, sizeof(header));
    append_chunk(file, "IDAT", zlib_header, sizeof(zlib_header));
}

static void append_end(GByteArray *file, uint32_t adler)
{
    struct __attribute__((packed)) {
        uint8_t empty_last_block[2];
        uint32_t adler;
    } trailer = { { 0x03, 0x00 }, GUINT32_TO_BE(adler) };

    append_chunk(file, "IDAT", &trailer, sizeof(trailer));
    append_chunk(file, "IEND", "", 0);
}

GBytes *png_encode(struct png *png)
{
    unsigned size = FILE_OVERHEAD;
    uLong adler = 1;

    encode_stale(png);
    for (int i = 0; i < png->band_count; i++) {
        struct band *band = &png->bands[i];

        if (!band->chunk)
            return NULL;
        size += band->chunk->len;
        adler = adler32_combine(adler, band->adler, (z_off_t)band->filtered_size);
    }

    GByteArray *file = g_byte_array_sized_new(size);
    append_start(file, png->image);
    for (int i = 0; i < png->band_count; i++)
        g_byte_array_append(file, png->bands[i].chunk->data, png->bands[i].chunk->len);
    append_end(file, (uint32_t)adler);
    return g_byte_array_free_to_bytes(file);
}

GBytes *image_png(struct image image)
{
    struct png *png = png_new(image);
    GBytes *file = png_encode(png);

    png_free(png);
    return file;
}
