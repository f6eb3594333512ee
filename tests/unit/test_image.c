#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "common/protocol/image/frame.h"
#include "common/protocol/image/png.h"
#include "common/protocol/image/pointer.h"
#include "common/scope.h"
#include "tests/unit/unit.h"

#define COLOUR 0xffffffU

static void fill(struct image image, uint32_t colour)
{
    for (int y = 0; y < image.height; y++)
        for (int x = 0; x < image.width; x++)
            image_row(image, y)[x] = colour;
}

static void scribble(struct image image, GRand *random)
{
    for (int y = 0; y < image.height; y++)
        for (int x = 0; x < image.width; x++)
            image_row(image, y)[x] = g_rand_int(random);
}

static uint32_t number_at(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* Decodes with zlib, which shares no code with the encoder, and checks every checksum. */
static void assert_png_shows(GBytes *file, struct image image)
{
    size_t size, row_size = (size_t)image.width * 3 + 1;
    const uint8_t *bytes = g_bytes_get_data(file, &size);
    g_autoptr(GByteArray) packed = g_byte_array_new();
    uLongf unpacked = row_size * image.height;
    g_autofree uint8_t *rows = g_malloc(unpacked);

    assert_int_equal(number_at(bytes + 16), image.width);
    assert_int_equal(number_at(bytes + 20), image.height);
    for (const uint8_t *chunk = bytes + 8; chunk < bytes + size; chunk += number_at(chunk) + 12) {
        uint32_t length = number_at(chunk);

        assert_int_equal(number_at(chunk + 8 + length), crc32(0, chunk + 4, length + 4));
        if (memcmp(chunk + 4, "IDAT", 4) == 0)
            g_byte_array_append(packed, chunk + 8, length);
    }
    assert_int_equal(uncompress(rows, &unpacked, packed->data, packed->len), Z_OK);
    assert_int_equal(unpacked, row_size * image.height);
    for (int y = 0; y < image.height; y++) {
        uint8_t *row = rows + y * row_size;

        assert_true(row[0] == 0 || (row[0] == 2 && y > 0));
        for (size_t i = 1; row[0] == 2 && i < row_size; i++)
            row[i] += (row - row_size)[i];
        for (int x = 0; x < image.width; x++)
            assert_int_equal(number_at(row + (size_t)x * 3) & COLOUR,
                             image_row(image, y)[x] & COLOUR);
    }
}

static void png_is_exact_for_flat_noisy_and_smooth_pictures_of_any_size(void **state)
{
    static const int sizes[][2] = { { 1, 1 },     { 3, 32 },   { 17, 33 },
                                    { 4096, 65 }, { 1, 4096 }, { 641, 803 } };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        AUTO_IMAGE struct image image = image_new(sizes[i][0], sizes[i][1]);
        g_autoptr(GBytes) flat = image_png(image);

        assert_png_shows(flat, image);
        scribble(image, random);

        g_autoptr(GBytes) noisy = image_png(image);
        assert_png_shows(noisy, image);
        for (int n = 0; n < image.width * image.height; n++)
            image.pixels[n] &= 0xff07ff;

        g_autoptr(GBytes) smooth = image_png(image);
        assert_png_shows(smooth, image);
    }
}

static void png_is_never_stale_whichever_rows_change(void **state)
{
    AUTO_IMAGE struct image image = image_new(9, 100);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    struct png *png = png_new(image);

    for (int y = 0; y < image.height; y++) {
        struct rect area = { 2, y, 5, MIN(1 + y % 3, image.height - y) };

        scribble(image_crop(image, area), random);
        png_invalidate(png, area);

        g_autoptr(GBytes) file = png_encode(png);
        assert_png_shows(file, image);
    }
    png_free(png);
}

static void png_keeps_the_bands_that_did_not_change(void **state)
{
    AUTO_IMAGE struct image image = image_new(9, 100);
    struct png *png = png_new(image);
    g_autoptr(GBytes) before = png_encode(png);

    image_row(image, 99)[0] = COLOUR;
    png_invalidate(png, (struct rect){ 0, 0, 1, 1 });

    g_autoptr(GBytes) after = png_encode(png);
    assert_true(g_bytes_equal(before, after));
    png_free(png);
}

static void scaling_keeps_a_flat_colour_at_any_ratio(void **state)
{
    static const int sides[] = { 1, 2, 7, 64, 301 };

    for (size_t i = 0; i < G_N_ELEMENTS(sides) * G_N_ELEMENTS(sides); i++) {
        int one = sides[i / G_N_ELEMENTS(sides)], other = sides[i % G_N_ELEMENTS(sides)];
        AUTO_IMAGE struct image from = image_new(one, other), to = image_new(other, one);

        fill(from, 0xff8001);
        image_scale(to, from);
        for (int n = 0; n < one * other; n++)
            assert_int_equal(to.pixels[n] & COLOUR, 0xff8001);
    }
}

static void shrinking_loses_no_thin_line_and_leaves_it_in_place(void **state)
{
    AUTO_IMAGE struct image from = image_new(100, 1), to = image_new(20, 1);

    for (int x = 0; x < from.width; x++) {
        fill(from, 0);
        from.pixels[x] = 0xff;
        image_scale(to, from);
        assert_in_range(to.pixels[x / 5], 30, 70);
    }
}

static void enlarging_keeps_an_edge_sharp_and_does_not_wrap_round(void **state)
{
    AUTO_IMAGE struct image from = image_new(8, 1), to = image_new(32, 1);

    fill(image_crop(from, (struct rect){ 4, 0, 4, 1 }), 0xff);
    image_scale(to, from);
    for (int x = 0; x < 14; x++) {
        assert_int_equal(to.pixels[x], 0);
        assert_int_equal(to.pixels[31 - x], 0xff);
    }
}

static void the_pointer_is_blended_and_clipped(void **state)
{
    static struct pointer pointer = { 10, 20, 1, 1, 2, 2, { 0, 0, 0, 0x80800000 } };
    AUTO_IMAGE struct image image = image_new(2, 1);

    fill(image, 0x0000fe);
    pointer_paint(&pointer, image, 10, 20);
    pointer_paint(&pointer, image, 500, 500);
    assert_int_equal(image.pixels[0], 0x80007f);
    assert_int_equal(image.pixels[1], 0x0000fe);
}

static void a_frame_is_shared_and_cannot_shrink(void **state)
{
    AUTO_IMAGE struct image ours = { 0 }, theirs = { 0 };
    AUTO_CLOSE int fd = frame_create(4, 4, &ours);

    assert_int_equal(frame_map(fd, 4, 4, &theirs), 0);
    ours.pixels[15] = 7;
    assert_int_equal(theirs.pixels[15], 7);
    assert_int_equal(ftruncate(fd, 0), -1);
}

static void a_frame_that_could_fault_is_not_mapped(void **state)
{
    AUTO_IMAGE struct image small = { 0 }, mapped = { 0 };
    AUTO_CLOSE int sealed = frame_create(4, 3, &small);
    AUTO_CLOSE int unsealed = memfd_create("frame", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    AUTO_CLOSE int device = open("/dev/zero", O_RDONLY | O_CLOEXEC);

    assert_int_equal(ftruncate(unsealed, sizeof(uint32_t[4][4])), 0);
    assert_int_equal(frame_map(sealed, 4, 4, &mapped), -EBADF);
    assert_int_equal(frame_map(unsealed, 4, 4, &mapped), -EBADF);
    assert_int_equal(frame_map(device, 4, 4, &mapped), -EBADF);
    assert_int_equal(frame_map(-1, 4, 4, &mapped), -EBADF);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(png_is_exact_for_flat_noisy_and_smooth_pictures_of_any_size),
        cmocka_unit_test(png_is_never_stale_whichever_rows_change),
        cmocka_unit_test(png_keeps_the_bands_that_did_not_change),
        cmocka_unit_test(scaling_keeps_a_flat_colour_at_any_ratio),
        cmocka_unit_test(shrinking_loses_no_thin_line_and_leaves_it_in_place),
        cmocka_unit_test(enlarging_keeps_an_edge_sharp_and_does_not_wrap_round),
        cmocka_unit_test(the_pointer_is_blended_and_clipped),
        cmocka_unit_test(a_frame_is_shared_and_cannot_shrink),
        cmocka_unit_test(a_frame_that_could_fault_is_not_mapped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
