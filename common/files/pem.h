/* PEM files, read whatever their indentation and line ends, and written out again in the strict
 * form that every TLS library takes. Each function gives NULL on failure. */
#pragma once

#include "common/failure.h"

/* The file's certificates in their order, and nothing else of it. At least one. */
char *pem_read_certificates(const char *path, struct failure *failure);

/* The file's first key, private or public. */
char *pem_read_key(const char *path, struct failure *failure);

/* The file's private key, which must be that of the first of `certificates`. */
char *pem_read_key_of(const char *path, const char *certificates, struct failure *failure);

/* For a library that wants a path: one at which this process can read those certificates for as
 * long as it runs. */
char *pem_lend_certificates(const char *path, struct failure *failure);
