/* Linked into a test build of the vault, so that test_vault_key.py can search for its key. */
#include <signal.h>

int __wrap_RAND_priv_bytes(unsigned char *bytes, int size);
_Noreturn void __wrap__exit(int status);
_Noreturn void __real__exit(int status);

/* Computed byte by byte, so that the program's image holds no copy. */
int __wrap_RAND_priv_bytes(unsigned char *bytes, int size)
{
    for (volatile int i = 0; i < size; i++)
        bytes[i] = (unsigned char)(i * i * 73 + i * 19 + 41);
    return 1;
}

/* Holds still after the wipe, while its memory can be read. */
void __wrap__exit(int status)
{
    (void)raise(SIGSTOP);
    __real__exit(status);
}
