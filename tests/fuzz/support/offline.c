/* Takes the place of the one question that rules put to the host's network. */
#include "sessiond/policy/address.h"

bool __wrap_address_is_own(const struct address *address); /* NOLINT: the linker's name */

bool __wrap_address_is_own(const struct address *address) /* NOLINT */
{
    return address->bytes[ADDRESS_BITS / 8 - 1] == 77;
}
