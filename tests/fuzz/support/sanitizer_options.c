/* Linked into each program of a sanitized build, since most of them start with no environment. */
#include <sanitizer/asan_interface.h>

/* The leak checker needs ptrace and /proc, which a confined program has given up. No test expects
 * this exit code. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0:exitcode=86:quarantine_size_mb=32";
}
