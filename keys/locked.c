#include "keys/locked.h"

#include <errno.h>
#include <glib.h>
#include <openssl/crypto.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_ORDER = 5,
    ORDERS = 22,
    OPENSSL_STACK_NEED = 64 << 10,
};

/* Precedes each piece of the heap. A piece, with this header, is 2^order bytes. */
struct piece {
    _Alignas(16) size_t order;
    struct piece *next_free;
};

static struct {
    GMutex lock;
    uint8_t *base;
    size_t used;
    struct piece *free[ORDERS];
} heap;

static uintptr_t stack_low, stack_high;

static size_t piece_room(const struct piece *piece)
{
    return ((size_t)1 << piece->order) - sizeof(*piece);
}

static void *heap_allocate(size_t size, const char *file, int line)
{
    if (size == 0 || size > LOCKED_HEAP_SIZE)
        return NULL;

    size_t order = MAX(SMALLEST_ORDER, g_bit_storage(size + sizeof(struct piece) - 1));
    if (order >= ORDERS)
        return NULL;

    g_mutex_lock(&heap.lock);
    struct piece *piece = heap.free[order];
    if (piece) {
        heap.free[order] = piece->next_free;
    } else if (((size_t)1 << order) <= LOCKED_HEAP_SIZE - heap.used) {
        piece = (struct piece *)(heap.base + heap.used);
        piece->order = order;
        heap.used += (size_t)1 << order;
    }
    g_mutex_unlock(&heap.lock);
    return piece ? piece + 1 : NULL;
}

static void heap_release(void *memory, const char *file, int line)
{
    if (!memory)
        return;

    struct piece *piece = (struct piece *)memory - 1;
    explicit_bzero(memory, piece_room(piece));
    g_mutex_lock(&heap.lock);
    piece->next_free = heap.free[piece->order];
    heap.free[piece->order] = piece;
    g_mutex_unlock(&heap.lock);
}

static void *heap_resize(void *memory, size_t size, const char *file, int line)
{
    size_t room = memory ? piece_room((struct piece *)memory - 1) : 0;

    if (size > 0 && size <= room)
        return memory;

    void *moved = heap_allocate(size, file, line);
    if (!moved && size > 0)
        return NULL;
    if (moved && memory)
        memcpy(moved, memory, room);
    heap_release(memory, file, line);
    return moved;
}

static int lock_heap(void)
{
    void *base =
        mmap(NULL, LOCKED_HEAP_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (base == MAP_FAILED)
        return -errno;
    /* On fault: a page is locked before it holds anything, and an unused one costs nothing. */
    if (mlock2(base, LOCKED_HEAP_SIZE, MLOCK_ONFAULT) < 0 ||
        madvise(base, LOCKED_HEAP_SIZE, MADV_DONTDUMP) < 0 ||
        madvise(base, LOCKED_HEAP_SIZE, MADV_WIPEONFORK) < 0) {
        int r = -errno;
        munmap(base, LOCKED_HEAP_SIZE);
        return r;
    }
    heap.base = base;
    return 0;
}

/* The kernel maps a stack as it is touched, and only what is mapped can be locked. */
__attribute__((noinline, no_sanitize_address)) static void grow_stack(void)
{
    uint8_t room[LOCKED_STACK_SIZE];

    explicit_bzero(room, sizeof(room));
}

static int lock_stack(void)
{
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t low = ((uintptr_t)__builtin_frame_address(0) - LOCKED_STACK_SIZE + page) & -page;
    /* The kernel puts these bytes above main's frame. */
    uintptr_t high = getauxval(AT_RANDOM);

    if (gettid() != getpid())
        return -EPERM;
    grow_stack();
    if (mlock2((void *)low, high - low, MLOCK_ONFAULT) < 0) /* NOLINT(performance-no-int-to-ptr) */
        return -errno;
    stack_low = low;
    stack_high = high;
    return 0;
}

int locked_init(void)
{
    int r = lock_stack() ?: lock_heap();

    if (r < 0)
        return r;
    return CRYPTO_set_mem_functions(heap_allocate, heap_resize, heap_release) ? 0 : -EBUSY;
}

bool locked_stack_is_current(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);

    return here > stack_low + OPENSSL_STACK_NEED && here < stack_high;
}

__attribute__((noinline, no_sanitize_address)) void locked_stack_wipe(void)
{
    if (!locked_stack_is_current())
        return;

    size_t size = (uintptr_t)__builtin_frame_address(0) - stack_low;
    explicit_bzero(__builtin_alloca(size), size);
}
