#pragma once

#include <stdbool.h>

/* `mayfly doctor`: tries each requirement and prints the findings. Returns the exit status, which
 * is 1 if a session could not start. Warnings and risks leave it 0. */
int doctor_run(bool json);
