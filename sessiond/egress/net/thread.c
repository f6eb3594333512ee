#include "sessiond/egress/net/thread.h"

enum {
    STACK_SIZE = 2 << 20 /* jansson parses by recursion, 2048 levels deep at most */
};

bool thread_start(void *(*run)(void *data), void *data, pthread_t *joinable)
{
    pthread_attr_t attributes;
    pthread_t detached;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (!joinable)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    int error = pthread_create(joinable ?: &detached, &attributes, run, data);
    pthread_attr_destroy(&attributes);
    return error == 0;
}
