/* The events that nothing announces, found by looking around at the end of a batch. */
#pragma once

/* Takes what is open now for known. */
void survey_start(void);

/* From a task: reports the tabs and windows that have come or gone since, and slow downloads. */
void survey_take(void);

/* From a task. This one asks the page, so it is for batches that have waited for that. */
void survey_prompt(void);
