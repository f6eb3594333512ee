/* The check that precedes every action on a ref. Call these from a task. */
#pragma once

#include "guest-agent/surface/surface.h"

/* Refuses unless the node is what the agent read, and its surface takes input. */
Subject *check_ref(const char *name, struct failure *failure);

/* For an action without the pointer: also refuses a node behind a modal dialog. */
Subject *check_usable(const char *name, struct failure *failure);

int check_refuse_gone(const char *name, struct failure *failure);
