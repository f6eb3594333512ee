#include "viewer/mux/webm.h"

#include <libavformat/avformat.h>

#include "common/io.h"

struct webm {
    AVFormatContext *format;
    AVPacket *packet;
};

static const AVRational milliseconds = { 1, 1000 };

static int write_header(struct webm *webm, int width, int height)
{
    int r = avformat_alloc_output_context2(&webm->format, NULL, "webm", NULL);

    if (r < 0)
        return r;

    AVStream *stream = avformat_new_stream(webm->format, NULL);
    webm->packet = av_packet_alloc();
    if (!stream || !webm->packet || avio_open_dyn_buf(&webm->format->pb) < 0)
        return AVERROR(ENOMEM);
    webm->format->pb->seekable = AVIO_SEEKABLE_NORMAL;
    webm->format->flags |= AVFMT_FLAG_BITEXACT; /* no random ids: one stream, one file */
    stream->time_base = milliseconds;
    stream->codecpar->codec_type = AVMEDIA_TYPE_VIDEO;
    stream->codecpar->codec_id = AV_CODEC_ID_VP8;
    stream->codecpar->width = width;
    stream->codecpar->height = height;
    /* Untold, players take a picture of this size for BT.709, and shift its colours. */
    stream->codecpar->color_space = AVCOL_SPC_SMPTE170M;
    stream->codecpar->color_range = AVCOL_RANGE_MPEG;
    stream->codecpar->color_primaries = AVCOL_PRI_BT709;
    stream->codecpar->color_trc = AVCOL_TRC_IEC61966_2_1;
    return avformat_write_header(webm->format, NULL);
}

int webm_open(int width, int height, struct webm **webm)
{
    struct webm *made = g_new0(struct webm, 1);

    av_log_set_level(AV_LOG_QUIET);

    int r = write_header(made, width, height);
    if (r < 0) {
        webm_free(made);
        return r;
    }
    *webm = made;
    return 0;
}

int webm_add(struct webm *webm, const struct webm_frame *frame, int64_t until_ms)
{
    AVPacket *packet = webm->packet;

    packet->data = frame->data;
    packet->size = (int)frame->size;
    packet->pts = packet->dts = frame->t_ms;
    packet->duration = until_ms - frame->t_ms;
    packet->flags = frame->is_key ? AV_PKT_FLAG_KEY : 0;
    av_packet_rescale_ts(packet, milliseconds, webm->format->streams[0]->time_base);
    return av_write_frame(webm->format, packet);
}

int webm_finish(struct webm *webm, int out_fd)
{
    int r = av_write_trailer(webm->format);
    uint8_t *file;

    if (r < 0)
        return r;

    int size = avio_get_dyn_buf(webm->format->pb, &file);
    return webm->format->pb->error ?: io_write_all(out_fd, file, size);
}

void webm_free(struct webm *webm)
{
    uint8_t *file = NULL;

    if (!webm)
        return;
    if (webm->format && webm->format->pb)
        avio_close_dyn_buf(webm->format->pb, &file);
    av_free(file);
    avformat_free_context(webm->format);
    av_packet_free(&webm->packet);
    g_free(webm);
}
