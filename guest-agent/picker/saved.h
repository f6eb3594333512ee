/* Tells guest-agent of the files that the browser saves through its picker. */
#pragma once

/* Call it before the browser learns of the choice. The path is sent once the file is written. */
void saved_expect(const char *path);
