#include "common/protocol/image/image.h"

#include <string.h>
#include <sys/mman.h>
#include <turbojpeg.h>

enum {
    FULL_CHROMA_QUALITY = 90 /* from here on, halved chroma would be the largest loss */
};

static struct image map_image(int width, int height, int flags)
{
    struct image image = { NULL, width, height, width };

    image.pixels = mmap(NULL, image_bytes(image), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (image.pixels == MAP_FAILED)
        g_error("no memory for a picture of %dx%d", width, height);
    return image;
}

struct image image_new(int width, int height)
{
    return map_image(width, height, 0);
}

struct image image_new_resident(int width, int height)
{
    return map_image(width, height, MAP_POPULATE);
}

void image_clear(struct image *image)
{
    if (image->pixels)
        munmap(image->pixels, image_bytes(*image));
    *image = (struct image){ 0 };
}

void image_copy(struct image to, struct image from)
{
    for (int y = 0; y < from.height; y++)
        memcpy(image_row(to, y), image_row(from, y), from.width * sizeof(uint32_t));
}

GBytes *image_jpeg(struct image image, int quality)
{
    int sampling = quality >= FULL_CHROMA_QUALITY ? TJSAMP_444 : TJSAMP_420;
    unsigned long size = tjBufSize(image.width, image.height, sampling);
    tjhandle encoder = tjInitCompress();

    if (!encoder)
        return NULL;

    g_autofree unsigned char *jpeg = g_malloc(size);
    int r = tjCompress2(encoder, (const unsigned char *)image.pixels, image.width,
                        image.stride * (int)sizeof(uint32_t), image.height, TJPF_BGRX, &jpeg, &size,
                        sampling, quality, TJFLAG_NOREALLOC);
    tjDestroy(encoder);
    return r < 0 ? NULL : g_bytes_new(jpeg, size);
}
