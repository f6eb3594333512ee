/* Separable resampling: each row of the result is blended from source rows, then along itself. */
#include <math.h>
#include <string.h>

#include "common/protocol/image/image.h"

enum {
    CHANNELS = 4,
    RADIUS = 2, /* of the filter, in pixels of the coarser picture */
};

typedef float channels __attribute__((vector_size(CHANNELS * sizeof(float)), aligned(4)));

/* Along one axis, result pixel i blends `taps` source pixels from `first[i]` on. */
struct kernel {
    int taps;
    int *first;
    float *weights;
};

static double catmull_rom(double distance)
{
    double d = fabs(distance);

    if (d < 1)
        return (1.5 * d - 2.5) * d * d + 1;
    return d < RADIUS ? ((-0.5 * d + 2.5) * d - 4) * d + 2 : 0;
}

static struct kernel kernel_new(int to, int from)
{
    double step = (double)from / to;
    double stretch = MAX(step, 1); /* when shrinking, no source pixel may fall between the taps */
    int taps = MIN((int)ceil(2 * RADIUS * stretch), from);
    struct kernel kernel = { taps, g_new(int, to), g_new(float, (size_t)to *taps) };

    for (int i = 0; i < to; i++) {
        double centre = (i + 0.5) * step - 0.5, sum = 0;
        int first = CLAMP((int)floor(centre - RADIUS * stretch) + 1, 0, from - taps);
        float *weights = kernel.weights + (size_t)i * taps;

        for (int t = 0; t < taps; t++)
            sum += weights[t] = (float)catmull_rom((first + t - centre) / stretch);
        for (int t = 0; t < taps; t++)
            weights[t] /= (float)sum;
        kernel.first[i] = first;
    }
    return kernel;
}

static void kernel_clear(struct kernel *kernel)
{
    g_free(kernel->first);
    g_free(kernel->weights);
}

VECTORIZED static void add_row(float *restrict sums, const uint8_t *restrict row, float weight,
                               int count)
{
    for (int i = 0; i < count; i++)
        sums[i] += weight * (float)row[i];
}

VECTORIZED static void blend_along(channels *restrict to, const channels *restrict from,
                                   const struct kernel *kernel, int width)
{
    const float *weight = kernel->weights;

    for (int x = 0; x < width; x++) {
        const channels *source = from + kernel->first[x];
        channels sum = { 0.5F, 0.5F, 0.5F, 0.5F };

        for (int t = 0; t < kernel->taps; t++)
            sum += source[t] * *weight++;
        to[x] = sum;
    }
}

VECTORIZED static void store_row(uint8_t *restrict row, const float *restrict sums, int count)
{
    for (int i = 0; i < count; i++) {
        int value = (int)sums[i];
        row[i] = (uint8_t)CLAMP(value, 0, UINT8_MAX);
    }
}

void image_scale(struct image to, struct image from)
{
    __attribute__((cleanup(kernel_clear))) struct kernel across = kernel_new(to.width, from.width);
    __attribute__((cleanup(kernel_clear))) struct kernel down = kernel_new(to.height, from.height);
    g_autofree channels *blended = g_new(channels, from.width);
    g_autofree channels *result = g_new(channels, to.width);

    for (int y = 0; y < to.height; y++) {
        memset(blended, 0, from.width * sizeof(*blended));
        for (int t = 0; t < down.taps; t++)
            add_row((float *)blended, (const uint8_t *)image_row(from, down.first[y] + t),
                    down.weights[(size_t)y * down.taps + t], from.width * CHANNELS);
        blend_along(result, blended, &across, to.width);
        store_row((uint8_t *)image_row(to, y), (const float *)result, to.width * CHANNELS);
    }
}
