/* The second frame of a blank video, with every block switched off, holds no coefficient or motion.
 * It therefore depends on nothing in the frames that it was made after. */
#include "viewer/mux/repeat.h"

#include <string.h>
#include <vpx/vp8cx.h>
#include <vpx/vpx_encoder.h>

enum {
    BLOCK_SIDE = 16,
    GREY = 128,
    FASTEST = -16,
};

static GBytes *encode(vpx_codec_ctx_t *codec, const vpx_image_t *picture, int index)
{
    const vpx_codec_cx_pkt_t *packet;
    vpx_codec_iter_t iterator = NULL;

    if (vpx_codec_encode(codec, picture, index, 1, 0, VPX_DL_REALTIME))
        return NULL;
    while ((packet = vpx_codec_get_cx_data(codec, &iterator)))
        if (packet->kind == VPX_CODEC_CX_FRAME_PKT)
            return g_bytes_new(packet->data.frame.buf, packet->data.frame.sz);
    return NULL;
}

static GBytes *encode_second(vpx_codec_ctx_t *codec, unsigned width, unsigned height)
{
    unsigned columns = (width + BLOCK_SIDE - 1) / BLOCK_SIDE;
    unsigned rows = (height + BLOCK_SIDE - 1) / BLOCK_SIDE;
    size_t size = (size_t)rows * columns * BLOCK_SIDE * BLOCK_SIDE * 3 / 2;
    g_autofree uint8_t *grey = memset(g_malloc(size), GREY, size);
    g_autofree uint8_t *none = g_malloc0_n(rows, columns);
    vpx_active_map_t active = { none, rows, columns };
    vpx_image_t picture;

    if (!vpx_img_wrap(&picture, VPX_IMG_FMT_I420, width, height, BLOCK_SIDE, grey) ||
        vpx_codec_control(codec, VP8E_SET_CPUUSED, FASTEST))
        return NULL;
    g_bytes_unref(encode(codec, &picture, 0));
    if (vpx_codec_control(codec, VP8E_SET_ACTIVEMAP, &active))
        return NULL;
    return encode(codec, &picture, 1);
}

GBytes *repeat_frame(int width, int height)
{
    vpx_codec_enc_cfg_t config;
    vpx_codec_ctx_t codec;

    if (vpx_codec_enc_config_default(vpx_codec_vp8_cx(), &config, 0))
        return NULL;
    config.g_w = width;
    config.g_h = height;
    config.g_lag_in_frames = 0;
    config.rc_min_quantizer = config.rc_max_quantizer = 0; /* which turns the loop filter off */
    config.kf_mode = VPX_KF_DISABLED;
    if (vpx_codec_enc_init(&codec, vpx_codec_vp8_cx(), &config, 0))
        return NULL;

    GBytes *frame = encode_second(&codec, width, height);
    vpx_codec_destroy(&codec);
    return frame;
}
