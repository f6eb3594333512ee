/* mayfly-mux [END_MS]: the record's video stream on standard input, WebM on standard output.
 * The video lasts until END_MS, or just past its last frame. A cut last frame is left out. */
#include <glib.h>
#include <libavutil/error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/confine.h"
#include "common/fields.h"
#include "common/log.h"
#include "viewer/mux/repeat.h"
#include "viewer/mux/webm.h"
#include "viewer/video_stream.h"

#define MAX_T_MS (INT64_C(1) << 40)

enum {
    EXIT_MISUSE = 2,
};

struct entry {
    struct webm_frame frame;
    int width, height;
};

static void entry_clear(struct entry *entry)
{
    g_clear_pointer(&entry->frame.data, g_free);
}

/* 1 with a frame, 0 at the end or where the stream was cut. */
static int read_entry(struct entry *entry, struct failure *failure)
{
    struct video_header header;

    if (fread(&header, sizeof(header), 1, stdin) != 1)
        return 0;

    size_t size = GUINT32_FROM_LE(header.size);
    uint64_t t_ms = GUINT64_FROM_LE(header.t_ms);
    int width = GUINT16_FROM_LE(header.width), height = GUINT16_FROM_LE(header.height);
    bool is_ours = memcmp(header.magic, VIDEO_MAGIC, sizeof(header.magic)) == 0;
    if (is_ours && header.version != VIDEO_VERSION)
        return refuse(failure, 400, "bad_video", "the video is of version %d: use a newer Mayfly",
                      header.version);
    if (!is_ours || size == 0 || size > VIDEO_MAX_FRAME || t_ms > MAX_T_MS ||
        MIN(width, height) < 1 || MAX(width, height) > VIDEO_MAX_SIDE)
        return refuse(failure, 400, "bad_video", "the input is damaged, or is no video stream");

    g_autofree uint8_t *data = g_malloc(size);
    if (fread(data, size, 1, stdin) != 1)
        return 0;
    *entry = (struct entry){
        { g_steal_pointer(&data), size, (int64_t)t_ms,
          GUINT32_FROM_LE(header.flags) & VIDEO_KEY_FRAME },
        width,
        height,
    };
    return 1;
}

static int check_written(int r, struct failure *failure)
{
    return r < 0 ? refuse(failure, 500, "internal", "cannot write the video: %s", av_err2str(r))
                 : 0;
}

/* Adds `entry` and all that follow it. It is left as the last, without its data. */
static int add_frames(struct webm *webm, struct entry *entry, struct failure *failure)
{
    for (;;) {
        int64_t last_ms = entry->frame.t_ms;
        int r = check_written(webm_add(webm, &entry->frame), failure);

        entry_clear(entry);
        r = r ?: read_entry(entry, failure);
        if (r <= 0)
            return r;
        if (entry->frame.t_ms <= last_ms)
            return refuse(failure, 400, "bad_video", "the video's frames are out of order");
    }
}

static int add_ending(struct webm *webm, const struct entry *last, int64_t end_ms,
                      struct failure *failure)
{
    struct webm_frame ending = { .t_ms = end_ms - WEBM_FRAME_MS };

    if (ending.t_ms <= last->frame.t_ms)
        return 0;

    g_autoptr(GBytes) repeat = repeat_frame(last->width, last->height);
    if (!repeat)
        return refuse(failure, 500, "internal", "the video encoder failed");
    ending.data = (uint8_t *)g_bytes_get_data(repeat, &ending.size);
    return check_written(webm_add(webm, &ending), failure);
}

static int mux(int64_t end_ms, struct failure *failure)
{
    __attribute__((cleanup(entry_clear))) struct entry entry = { 0 };
    struct webm *webm = NULL;
    int r = read_entry(&entry, failure);

    if (r <= 0)
        return r ?: refuse(failure, 400, "bad_video", "the video has no frame yet");
    entry.frame.t_ms = 0; /* players count from the first frame, and their time must be t_ms */
    r = check_written(webm_open(entry.width, entry.height, &webm), failure);
    r = r ?: add_frames(webm, &entry, failure);
    r = r ?: add_ending(webm, &entry, end_ms, failure);
    r = r ?: check_written(webm_finish(webm, STDOUT_FILENO), failure);
    webm_free(webm);
    return r;
}

int main(int argc, char **argv)
{
    const struct confinement confinement = { .system_calls = NAMES("memfd_create") };
    struct failure failure;
    gint64 end_ms = 0;

    if (argc > 2 ||
        (argc == 2 && !g_ascii_string_to_signed(argv[1], 10, 0, MAX_T_MS, &end_ms, NULL))) {
        log_warning("usage: mayfly-mux [END_MS] <stream >video.webm");
        return EXIT_MISUSE;
    }
    if (confine(&confinement, &failure) < 0 || mux(end_ms, &failure) < 0) {
        log_warning("%s", failure.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
