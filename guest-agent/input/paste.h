/* The action `insert_text` outside pages: the text is lent to the clipboard for one paste. */
#pragma once

/* 0, or -ENODATA if the focused program did not paste, -ENXIO, -ETIMEDOUT or -ECANCELED. */
int paste_send(const char *text);
