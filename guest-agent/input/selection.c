#include "guest-agent/input/selection.h"

#include <X11/Xatom.h>
#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/input/seat.h"

enum {
    MAX_FORMS = 64,
    MAX_FORM_BYTES = 8 << 20, /* what one request to X can hold */
    MAX_COPY_BYTES = 32 << 20,
    COPY_MS = 5000,
};

/* One read of another program's selection. */
struct transfer {
    Window window;
    Atom property;
    Form *form;
    size_t limit;
    int64_t deadline_ms;
    bool is_refused;
};

static Atom targets, incremental;
static GHashTable *offers; /* arrays of Form, by selection */
static unsigned deliveries;

void form_free(Form *form)
{
    if (form)
        g_string_free(form->bytes, TRUE);
    g_free(form);
}

static Form *new_form(Atom target, const char *bytes)
{
    return g_memdup2(&(Form){ target, target, 8, g_string_new(bytes) }, sizeof(Form));
}

static size_t item_size(int format)
{
    return format == 32 ? sizeof(long) : format == 16 ? sizeof(short) : 1;
}

GPtrArray *selection_forms_of(const char *text)
{
    GPtrArray *forms = g_ptr_array_new_with_free_func((GDestroyNotify)form_free);
    g_autofree char *latin1 = g_convert(text, -1, "ISO-8859-1", "UTF-8", NULL, NULL, NULL);

    g_ptr_array_add(forms, new_form(seat_atom("UTF8_STRING"), text));
    g_ptr_array_add(forms, new_form(seat_atom("text/plain;charset=utf-8"), text));
    if (latin1)
        g_ptr_array_add(forms, new_form(XA_STRING, latin1));
    return forms;
}

static bool write_target(const GPtrArray *forms, Window window, Atom property, Atom target)
{
    g_autofree Atom *known = g_new(Atom, forms->len + 1);

    known[0] = targets;
    for (guint i = 0; i < forms->len; i++) {
        const Form *form = forms->pdata[i];

        known[i + 1] = form->target;
        if (form->target != target)
            continue;
        XChangeProperty(seat.display, window, property, form->type, form->format, PropModeReplace,
                        (unsigned char *)form->bytes->str,
                        (int)(form->bytes->len / item_size(form->format)));
        deliveries++;
        return true;
    }
    if (target == targets)
        XChangeProperty(seat.display, window, property, XA_ATOM, 32, PropModeReplace,
                        (unsigned char *)known, (int)forms->len + 1);
    return target == targets;
}

static void answer_request(const XEvent *event)
{
    const XSelectionRequestEvent *request = &event->xselectionrequest;
    void *forms = NULL;

    if (event->type != SelectionRequest ||
        !g_hash_table_lookup_extended(offers, GSIZE_TO_POINTER(request->selection), NULL, &forms))
        return;

    Atom property = request->property != None ? request->property : request->target;
    bool written = write_target(forms, request->requestor, property, request->target);
    XEvent answer = { .xselection = { .type = SelectionNotify,
                                      .requestor = request->requestor,
                                      .selection = request->selection,
                                      .target = request->target,
                                      .property = written ? property : None,
                                      .time = request->time } };

    XSendEvent(seat.display, request->requestor, False, NoEventMask, &answer);
}

void selection_start(void)
{
    targets = seat_atom("TARGETS");
    incremental = seat_atom("INCR");
    offers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    seat_listen(answer_request);
}

void selection_offer(Atom selection, GPtrArray *forms)
{
    XSetSelectionOwner(seat.display, selection, forms ? seat.window : None, CurrentTime);
    /* A request that is already on its way still gets an answer. */
    g_hash_table_insert(offers, GSIZE_TO_POINTER(selection), forms ?: g_ptr_array_new());
}

unsigned selection_count_deliveries(void)
{
    return deliveries;
}

static bool is_converted(const XEvent *event, void *user)
{
    struct transfer *transfer = user;

    if (!event || event->type != SelectionNotify || event->xselection.requestor != transfer->window)
        return false;
    transfer->is_refused = event->xselection.property == None;
    return true;
}

static bool is_next_piece(const XEvent *event, void *user)
{
    return event && event->type == PropertyNotify && event->xproperty.state == PropertyNewValue &&
           event->xproperty.window == ((struct transfer *)user)->window;
}

static int await(struct transfer *transfer, seat_condition *condition)
{
    return seat_wait(condition, transfer, (int)MAX(transfer->deadline_ms - clock_ms(), 0));
}

/* Takes what the owner wrote, which asks it for more. Gives the items taken, or -EFBIG. */
static int take_piece(struct transfer *transfer)
{
    Form *form = transfer->form;
    unsigned long count = 0, left = 0;
    unsigned char *data = NULL;
    Atom type = None;
    int format = 0;

    if (XGetWindowProperty(seat.display, transfer->window, transfer->property, 0,
                           (long)transfer->limit / 4, True, AnyPropertyType, &type, &format, &count,
                           &left, &data) != Success)
        return 0;
    if (count > 0) {
        form->type = type;
        form->format = format;
    }
    if (type != incremental)
        g_string_append_len(form->bytes, (char *)data, (gssize)(count * item_size(format)));
    XFree(data);
    return left > 0 || form->bytes->len > transfer->limit ? -EFBIG : (int)count;
}

static int receive(struct transfer *transfer)
{
    int r = await(transfer, is_converted);

    if (r < 0 || transfer->is_refused)
        return r;
    r = take_piece(transfer);
    if (transfer->form->type != incremental)
        return MIN(r, 0);
    do {
        r = await(transfer, is_next_piece);
        if (r == 0)
            r = take_piece(transfer);
    } while (r > 0);
    return r;
}

int selection_fetch(Atom selection, Atom target, size_t limit, int64_t deadline_ms, Form **out)
{
    g_autoptr(Form) form = new_form(target, NULL);
    /* A window of its own, so that nothing of a read that was given up gets into this one. */
    struct transfer transfer = { seat_scratch_window(), selection, form, limit, deadline_ms };

    XConvertSelection(seat.display, selection, target, selection, transfer.window, CurrentTime);

    int r = receive(&transfer);
    XDestroyWindow(seat.display, transfer.window);
    *out = r < 0 || transfer.is_refused ? NULL : g_steal_pointer(&form);
    return r;
}

/* The others ask about the selection, or tell its owner to do something. */
static bool is_content(Atom target)
{
    for (const char *const *name = NAMES("TARGETS", "MULTIPLE", "TIMESTAMP", "SAVE_TARGETS",
                                         "DELETE", "INSERT_SELECTION", "INSERT_PROPERTY");
         *name; name++)
        if (target == seat_atom(*name))
            return false;
    return true;
}

GPtrArray *selection_copy(Atom selection)
{
    int64_t deadline_ms = clock_ms() + COPY_MS;
    g_autoptr(Form) list = NULL;
    size_t room = MAX_COPY_BYTES;

    selection_fetch(selection, targets, MAX_FORM_BYTES, deadline_ms, &list);
    if (!list || list->format != 32)
        return NULL;

    GPtrArray *forms = g_ptr_array_new_with_free_func((GDestroyNotify)form_free);
    for (size_t i = 0; i < MIN(list->bytes->len / sizeof(Atom), MAX_FORMS); i++) {
        Form *form = NULL;
        Atom target;

        memcpy(&target, list->bytes->str + i * sizeof(Atom), sizeof(Atom));
        if (is_content(target) && clock_ms() < deadline_ms)
            selection_fetch(selection, target, MIN(room, MAX_FORM_BYTES), deadline_ms, &form);
        if (form) {
            room -= form->bytes->len;
            g_ptr_array_add(forms, form);
        }
    }
    return forms;
}
