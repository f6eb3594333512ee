#include "common/bounds.h"

bool bounds_hold(const char *text, size_t size, int max_depth)
{
    size_t values = 1;
    bool quoted = false;
    int depth = 0;

    for (size_t i = 0; i < size; i++) {
        char c = text[i];

        if (c == '"' || quoted) {
            quoted ^= c == '"';
            i += c == '\\';
            continue;
        }

        bool opens = c == '[' || c == '{';
        depth += opens - (c == ']' || c == '}');
        values += opens || c == ',';
        if (depth > max_depth || values > BOUNDS_MAX_VALUES)
            return false;
    }
    return true;
}
