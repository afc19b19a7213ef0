/* The limit that Linux's control groups put on the processor time of this process. */
#pragma once

/* How many cores' worth of time the process may use, perhaps a fraction, or else infinity. It is
 * read once. */
double THCpu_quota(void);
