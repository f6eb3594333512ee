/* libvncserver, whose TRUE is -1, made to live beside GLib. */
#pragma once

#include <glib.h>

#undef FALSE
#undef TRUE
#include <rfb/rfb.h>
#include <rfb/rfbregion.h>
#undef FALSE
#undef TRUE
#define FALSE 0
#define TRUE 1
