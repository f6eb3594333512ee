/* guest-diff: what the guest changed in a copied folder. The guest may still be changing it, so no
 * lookup follows a link. All functions return 0 or a negative errno. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "common/failure.h"

/* The host's folder, the guest's view of it, and the overlay's layer of all that it touched. */
struct layers {
    int original;
    int copy;
    int upper;
};

/* One file or link. A mode of 0 means that it is absent on that side. */
struct change {
    char *path;
    struct stat before;
    struct stat after;
};

/* Fills `*changes` with struct change pointers, ordered by path. */
int compare_layers(const struct layers *layers, GPtrArray **changes, struct failure *failure);

/* Returns a descriptor of a file's bytes or a link's target; empty if `status` says absent. */
int content_open(int layer, const char *path, const struct stat *status);
/* Returns a descriptor of anything in a layer. */
int content_open_path(int layer, const char *path, int flags);

/* Whether the file holds a NUL. */
bool binary_is(int fd);
/* What follows the modes in the patch of a change whose two sides these descriptors hold. */
int binary_write(const struct change *change, int before, int after, int out);

int export_patch(const struct layers *layers, const GPtrArray *changes, int out);
int export_tar(const struct layers *layers, const GPtrArray *changes, int out);
