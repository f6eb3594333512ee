/* Between a struct head and the fields of HTTP/2, which have pseudo-headers and no case. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "sessiond/egress/http/head.h"

/* Adds a received field to `head`, pseudo-headers too. False if HTTP/1 could not carry it. */
bool pseudo_receive(struct head *head, const uint8_t *name, size_t name_size, const uint8_t *value,
                    size_t value_size);

/* Rewrites what was received as Chromium writes it in HTTP/1.1. With `whole_url`, the target is as
 * for a proxy. */
bool pseudo_finish_request(struct head *head, bool whole_url);
bool pseudo_finish_response(struct head *head);

/* Arrays of nghttp2_nv. A head with no status is a trailer. */
GArray *pseudo_fields_of_request(const struct head *head, bool tls, const char *target);
GArray *pseudo_fields_of_response(const struct head *head);
