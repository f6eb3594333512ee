/* The guest's seccomp filters. They name what is refused, since a guest may run any program. */
#pragma once

enum filter {
    /* All of the guest: no kernel interface that a desktop has no use for. */
    FILTER_OUTER,
    /* On top of that, in inner sandboxes: no mounts and no set-id files, and then either */
    FILTER_DESKTOP, /* no extended attributes, since Chromium's sandbox needs user namespaces, */
    FILTER_PLAIN,   /* or no user namespaces. */
    FILTER_BROWSER, /* As FILTER_DESKTOP, and no list of the network's interfaces. */
};

/* Returns a descriptor of the compiled filter, for bubblewrap's --seccomp, or a negative errno. */
int filter_open(enum filter filter);
