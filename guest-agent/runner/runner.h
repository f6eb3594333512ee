/* guest-runner: process 1 of the sandbox that all of a session's commands share, so that one can
 * find and stop what another left running.
 *
 * It takes two notices on CHANNEL_FD. `run {argv, env, cwd, stop_others}` comes with the
 * descriptors below. `discard` comes with pipes that processes in the background still write to. */
#pragma once

enum {
    /* After standard input, output and error: a SOCK_SEQPACKET socket. It carries two ints,
     * RUNNER_STARTED and then the exit code. Shutting it down kills the command and its children.
     */
    RUNNER_STATUS_FD = 3,
    RUNNER_FD_COUNT,
};

enum {
    RUNNER_STARTED = -1
};
