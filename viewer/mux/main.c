/* mayfly-mux [END_MS]: the record's video stream on standard input, WebM on standard output. */
#include <glib.h>
#include <stdlib.h>

#include "common/confine.h"
#include "common/fields.h"
#include "common/log.h"
#include "viewer/mux/mux.h"

enum {
    EXIT_MISUSE = 2,
};

int main(int argc, char **argv)
{
    const struct confinement confinement = { .system_calls = NAMES("memfd_create") };
    struct failure failure;
    gint64 end_ms = 0;

    if (argc > 2 ||
        (argc == 2 && !g_ascii_string_to_signed(argv[1], 10, 0, MUX_MAX_T_MS, &end_ms, NULL))) {
        log_warning("usage: mayfly-mux [END_MS] <stream >video.webm");
        return EXIT_MISUSE;
    }
    if (confine(&confinement, &failure) < 0 ||
        mux_stream(stdin, end_ms, STDOUT_FILENO, &failure) < 0) {
        log_warning("%s", failure.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
