#include "guest-agent/screen/capture.h"

#include <glib-unix.h>
#include <stdlib.h>
#include <xcb/damage.h>
#include <xcb/shm.h>
#include <xcb/xfixes.h>
#include <xcb/xinput.h>

#include "common/protocol/image/frame.h"

enum {
    DEPTH = 24,
    MAX_AREAS = 16, /* past this, one look at their extent is cheaper */
    EVENT_TYPE = 0x7f,
};

struct capture {
    xcb_connection_t *x;
    xcb_window_t root;
    xcb_damage_damage_t damage;
    xcb_xfixes_region_t region;
    xcb_pixmap_t pixmap; /* whose pixels are those of `image` */
    xcb_gcontext_t copier;
    uint8_t cursor_event;
    capture_event *on_news;
    struct image image;
    GArray *areas;
    bool shape_is_stale;
    struct pointer pointer;
};

struct image capture_image(const struct capture *capture)
{
    return capture->image;
}

const struct pointer *capture_pointer(const struct capture *capture)
{
    return &capture->pointer;
}

/* Every event that we select means the same: look again. */
static void take_events(struct capture *capture, xcb_generic_event_t *(*next)(xcb_connection_t *))
{
    bool any = false;

    for (xcb_generic_event_t *event; (event = next(capture->x)); free(event)) {
        any |= event->response_type != 0;
        if ((event->response_type & EVENT_TYPE) == capture->cursor_event)
            capture->shape_is_stale = true;
    }
    if (any)
        capture->on_news();
}

static gboolean on_readable(int fd, GIOCondition condition, void *user)
{
    struct capture *capture = user;

    take_events(capture, xcb_poll_for_event);
    return !xcb_connection_has_error(capture->x);
}

static void list_areas(GArray *areas, const xcb_xfixes_fetch_region_reply_t *region,
                       struct rect screen)
{
    int count = xcb_xfixes_fetch_region_rectangles_length(region);
    const xcb_rectangle_t *damaged = xcb_xfixes_fetch_region_rectangles(region);

    if (count > MAX_AREAS) {
        damaged = &region->extents;
        count = 1;
    }
    g_array_set_size(areas, 0);
    for (const xcb_rectangle_t *d = damaged; d < damaged + count; d++) {
        struct rect area = rect_intersect((struct rect){ d->x, d->y, d->width, d->height }, screen);
        if (!rect_is_empty(area))
            g_array_append_val(areas, area);
    }
}

/* Damage is cleared before the pixels are copied, so what is drawn between is reported again. */
static xcb_void_cookie_t copy_damaged(struct capture *capture)
{
    xcb_connection_t *x = capture->x;

    xcb_damage_subtract(x, capture->damage, XCB_NONE, capture->region);
    xcb_xfixes_set_gc_clip_region(x, capture->copier, capture->region, 0, 0);
    return xcb_copy_area_checked(x, capture->root, capture->pixmap, capture->copier, 0, 0, 0, 0,
                                 capture->image.width, capture->image.height);
}

/* Returns whether there was a shape to get: X has none until a client sets one. */
static bool fetch_shape(struct capture *capture)
{
    struct pointer *pointer = &capture->pointer;
    g_autofree xcb_xfixes_get_cursor_image_reply_t *shape = xcb_xfixes_get_cursor_image_reply(
        capture->x, xcb_xfixes_get_cursor_image(capture->x), NULL);

    capture->shape_is_stale = false;
    if (!shape)
        return false;

    /* Of an outsize shape, keep the part round the hot spot. */
    struct rect kept = { 0, 0, MIN(shape->width, POINTER_MAX_SIDE),
                         MIN(shape->height, POINTER_MAX_SIDE) };
    kept.x = CLAMP(shape->xhot - kept.width / 2, 0, shape->width - kept.width);
    kept.y = CLAMP(shape->yhot - kept.height / 2, 0, shape->height - kept.height);

    struct image whole = { xcb_xfixes_get_cursor_image_cursor_image(shape), shape->width,
                           shape->height, shape->width };
    image_copy((struct image){ pointer->pixels, kept.width, kept.height, kept.width },
               image_crop(whole, kept));
    pointer->width = kept.width;
    pointer->height = kept.height;
    pointer->hot_x = MIN(shape->xhot - kept.x, kept.width);
    pointer->hot_y = MIN(shape->yhot - kept.y, kept.height);
    return true;
}

int capture_update(struct capture *capture, struct capture_news *news)
{
    xcb_connection_t *x = capture->x;
    struct pointer *pointer = &capture->pointer;
    xcb_void_cookie_t copied = copy_damaged(capture);
    xcb_xfixes_fetch_region_cookie_t region_asked = xcb_xfixes_fetch_region(x, capture->region);
    xcb_query_pointer_cookie_t place_asked = xcb_query_pointer(x, capture->root);
    g_autofree xcb_xfixes_fetch_region_reply_t *region =
        xcb_xfixes_fetch_region_reply(x, region_asked, NULL);
    g_autofree xcb_query_pointer_reply_t *place = xcb_query_pointer_reply(x, place_asked, NULL);
    g_autofree xcb_generic_error_t *error = xcb_request_check(x, copied);

    if (!region || !place || error)
        return -EPIPE;
    list_areas(capture->areas, region, image_bounds(capture->image));
    take_events(capture, xcb_poll_for_queued_event);
    *news = (struct capture_news){
        .areas = capture->areas,
        .pointer_moved = place->root_x != pointer->x || place->root_y != pointer->y,
        .pointer_reshaped = capture->shape_is_stale && fetch_shape(capture),
    };
    pointer->x = place->root_x;
    pointer->y = place->root_y;
    take_events(capture, xcb_poll_for_queued_event); /* the socket will not announce these again */
    return 0;
}

static int greet_extensions(struct capture *capture, struct failure *failure)
{
    xcb_extension_t *const needed[] = { &xcb_shm_id, &xcb_xfixes_id, &xcb_damage_id,
                                        &xcb_input_id };
    xcb_connection_t *x = capture->x;

    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        xcb_prefetch_extension_data(x, needed[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
        const xcb_query_extension_reply_t *extension = xcb_get_extension_data(x, needed[i]);
        if (!extension || !extension->present)
            return refuse(failure, 503, "host_unsupported",
                          "the X server lacks MIT-SHM, XFIXES, DAMAGE or XInput: install the "
                          "distribution's xvfb package");
    }
    xcb_discard_reply(x, xcb_xfixes_query_version(x, 4, 0).sequence);
    xcb_discard_reply(x, xcb_damage_query_version(x, 1, 1).sequence);
    /* From 2.1 on, raw motion arrives even while a menu or a drag has grabbed the pointer. */
    xcb_discard_reply(x, xcb_input_xi_query_version(x, 2, 2).sequence);
    capture->cursor_event =
        xcb_get_extension_data(x, &xcb_xfixes_id)->first_event + XCB_XFIXES_CURSOR_NOTIFY;
    return 0;
}

/* A System V segment could be overwritten by any X client. A memfd is the server's and ours. */
static int share_image(struct capture *capture, const xcb_screen_t *screen, struct failure *failure)
{
    xcb_connection_t *x = capture->x;
    int fd = frame_create(screen->width_in_pixels, screen->height_in_pixels, &capture->image);

    if (fd < 0)
        return fail_errno(failure, fd, "cannot make memory for the screen");

    xcb_shm_seg_t segment = xcb_generate_id(x);
    capture->pixmap = xcb_generate_id(x);
    capture->copier = xcb_generate_id(x);
    xcb_shm_attach_fd(x, segment, fd, false);
    xcb_shm_create_pixmap(x, capture->pixmap, capture->root, capture->image.width,
                          capture->image.height, DEPTH, segment, 0);

    const uint32_t settings[] = { XCB_SUBWINDOW_MODE_INCLUDE_INFERIORS, false };
    g_autofree xcb_generic_error_t *error = xcb_request_check(
        x, xcb_create_gc_checked(x, capture->copier, capture->pixmap,
                                 XCB_GC_SUBWINDOW_MODE | XCB_GC_GRAPHICS_EXPOSURES, settings));
    return error ? fail_errno(failure, -EIO, "the X server cannot share memory") : 0;
}

static void select_events(struct capture *capture)
{
    xcb_connection_t *x = capture->x;
    struct {
        xcb_input_event_mask_t head;
        uint32_t mask;
    } motion = { { XCB_INPUT_DEVICE_ALL_MASTER, 1 }, XCB_INPUT_XI_EVENT_MASK_RAW_MOTION };

    capture->region = xcb_generate_id(x);
    capture->damage = xcb_generate_id(x);
    xcb_xfixes_create_region(x, capture->region, 0, NULL);
    /* A window's new damage starts as the whole of it, which brings the first picture. */
    xcb_damage_create(x, capture->damage, capture->root, XCB_DAMAGE_REPORT_LEVEL_NON_EMPTY);
    xcb_xfixes_select_cursor_input(x, capture->root, XCB_XFIXES_CURSOR_NOTIFY_MASK_DISPLAY_CURSOR);
    xcb_input_xi_select_events(x, capture->root, 1, &motion.head);
    xcb_flush(x);
}

static int set_up(struct capture *capture, struct failure *failure)
{
    if (xcb_connection_has_error(capture->x))
        return fail_errno(failure, -ECONNREFUSED, "cannot reach the X server");

    const xcb_screen_t *screen = xcb_setup_roots_iterator(xcb_get_setup(capture->x)).data;
    if (screen->root_depth != DEPTH)
        return fail_errno(failure, -ENOTSUP, "the X screen is not %d bits deep", DEPTH);
    capture->root = screen->root;
    return greet_extensions(capture, failure) ?: share_image(capture, screen, failure);
}

int capture_open(const char *display, capture_event *on_news, struct capture **capture,
                 struct failure *failure)
{
    g_autofree struct capture *made = g_new0(struct capture, 1);

    made->x = xcb_connect(display, NULL);

    int r = set_up(made, failure);
    if (r < 0) {
        image_clear(&made->image);
        xcb_disconnect(made->x);
        return r;
    }
    made->on_news = on_news;
    made->areas = g_array_new(FALSE, FALSE, sizeof(struct rect));
    made->shape_is_stale = true;
    select_events(made);
    g_unix_fd_add(xcb_get_file_descriptor(made->x), G_IO_IN, on_readable, made);
    *capture = g_steal_pointer(&made);
    return 0;
}
