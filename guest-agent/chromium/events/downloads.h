/* The files that the browser has saved in the guest's Downloads. */
#pragma once

#include <jansson.h>
#include <sys/stat.h>

#include "common/channel.h"
#include "common/protocol/layout.h"

#define DOWNLOADS_FOLDER GUEST_HOME "/Downloads"

/* Serves `downloads`, and sends `download` notices. */
void downloads_serve(struct channel *channel);

/* Asks a browser for its download events. A DevTools client that leaves turns them off. */
void downloads_attach(void);

/* Makes these parameters of Browser.setDownloadBehavior save files as we do. */
void downloads_direct(json_t *params);
void downloads_on_event(const char *method, json_t *params);

/* Opens a plain file under home, by a path with no link in it. */
int downloads_open_in_home(const char *path, struct stat *status);

/* The browser has gone, and with it what was unfinished. */
void downloads_abandon(void);

/* Until when a download that has just begun is worth waiting for, on clock_ms. */
int64_t downloads_due(void);

/* Tells the agent, once, of each that takes longer. */
void downloads_report_unfinished(void);
