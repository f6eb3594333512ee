#include "viewer/mux/webm.h"

#include <libavformat/avformat.h>
#include <sys/mman.h>

#include "common/io.h"
#include "common/scope.h"

/* libavformat 61 made the bytes that it hands to a writer constant. */
#if LIBAVFORMAT_VERSION_MAJOR < 61
typedef uint8_t written_byte;
#else
typedef const uint8_t written_byte;
#endif

enum {
    BUFFER_SIZE = 64 << 10
};

struct webm {
    int fd; /* a memfd */
    AVFormatContext *format;
    AVPacket *packet;
};

static const AVRational milliseconds = { 1, 1000 };

static int on_write(void *user, written_byte *data, int size)
{
    const struct webm *webm = user;

    return io_write_all(webm->fd, data, size) ?: size;
}

static int64_t on_seek(void *user, int64_t offset, int whence)
{
    const struct webm *webm = user;
    off_t place = lseek(webm->fd, offset, whence);

    return place < 0 ? -errno : place;
}

static int write_header(struct webm *webm, int width, int height)
{
    int r = avformat_alloc_output_context2(&webm->format, NULL, "webm", NULL);

    if (r < 0)
        return r;

    AVStream *stream = avformat_new_stream(webm->format, NULL);
    webm->packet = av_packet_alloc();
    webm->format->pb =
        avio_alloc_context(av_malloc(BUFFER_SIZE), BUFFER_SIZE, 1, webm, NULL, on_write, on_seek);
    if (!stream || !webm->packet || !webm->format->pb || !webm->format->pb->buffer)
        return AVERROR(ENOMEM);
    webm->format->flags |= AVFMT_FLAG_BITEXACT; /* no random ids: one stream, one file */
    stream->time_base = milliseconds;
    stream->avg_frame_rate = (AVRational){ 1000, WEBM_FRAME_MS };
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
    made->fd = memfd_create("webm", MFD_CLOEXEC);

    int r = made->fd < 0 ? -errno : write_header(made, width, height);
    if (r < 0) {
        webm_free(made);
        return r;
    }
    *webm = made;
    return 0;
}

int webm_add(struct webm *webm, const struct webm_frame *frame)
{
    AVPacket *packet = webm->packet;

    packet->data = frame->data;
    packet->size = (int)frame->size;
    packet->pts = packet->dts = frame->t_ms;
    packet->duration = WEBM_FRAME_MS;
    packet->flags = frame->is_key ? AV_PKT_FLAG_KEY : 0;
    av_packet_rescale_ts(packet, milliseconds, webm->format->streams[0]->time_base);
    return av_write_frame(webm->format, packet);
}

int webm_finish(struct webm *webm, int out_fd)
{
    g_autofree uint8_t *buffer = g_malloc(BUFFER_SIZE);
    int r = av_write_trailer(webm->format);

    for (off_t sent = 0; r >= 0;) {
        ssize_t size = pread(webm->fd, buffer, BUFFER_SIZE, sent);

        if (size <= 0)
            return size < 0 ? -errno : 0;
        r = io_write_all(out_fd, buffer, size);
        sent += size;
    }
    return r;
}

void webm_free(struct webm *webm)
{
    if (!webm)
        return;
    if (webm->format && webm->format->pb) {
        av_freep(&webm->format->pb->buffer);
        avio_context_free(&webm->format->pb);
    }
    close_fd(&webm->fd);
    avformat_free_context(webm->format);
    av_packet_free(&webm->packet);
    g_free(webm);
}
