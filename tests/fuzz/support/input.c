#include "tests/fuzz/support/input.h"

#include <poll.h>

enum {
    MAX_DESCRIPTORS = 64
};

struct input input_take(struct input *input, size_t size)
{
    struct input taken = { input->at, MIN(size, input->left) };

    input->at += taken.left;
    input->left -= taken.left;
    return taken;
}

uint8_t input_byte(struct input *input)
{
    return input->left > 0 ? *input_take(input, 1).at : 0;
}

struct input input_line(struct input *input)
{
    const uint8_t *end = memchr(input->at, '\n', input->left);
    struct input line = input_take(input, end ? (size_t)(end - input->at) : input->left);

    input_byte(input);
    return line;
}

char *input_text(struct input *input)
{
    struct input line = input_line(input);

    return g_strndup((const char *)line.at, line.left);
}

json_t *input_json(struct input *input)
{
    struct input line = input_line(input);

    return json_loadb((const char *)line.at, line.left, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY,
                      NULL);
}

bool bytes_hold(const void *bytes, size_t size, const char *text)
{
    return size > 0 && memmem(bytes, size, text, strlen(text));
}

void check_refusal(const struct failure *failure)
{
    json_auto_t *json = failure_json(failure);

    if (!json || failure->status / 100 != 4 || !*failure->code || !*failure->message)
        g_error("a bad refusal: %d %s: %s", failure->status, failure->code, failure->message);
}

void check_same_json(const json_t *one, const json_t *other)
{
    if (!json_equal(one, other))
        g_error("%s is not %s", json_dumps(one, JSON_ENCODE_ANY),
                json_dumps(other, JSON_ENCODE_ANY));
}

int count_descriptors(void)
{
    struct pollfd fds[MAX_DESCRIPTORS];

    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        fds[fd] = (struct pollfd){ fd, 0, 0 };
    /* With no event asked for, only those that are closed or hung up answer. */
    return MAX_DESCRIPTORS - poll(fds, MAX_DESCRIPTORS, 0);
}
