/* Each step gets processor time and memory in proportion to its work. A step that spins is ended by
 * SIGPROF, and one that asks for too much memory is denied it. Waiting for a slow disk is free. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "server/server.h"

static const double MIB = 1 << 20;

/* The rate is below that of the slowest compression. A large file may have large groups, which
 * are listed in one step. */
static const double LEAST_SECONDS = 2, BYTES_PER_SECOND = 2e5, MOST_SECONDS_FOR_FILE = 60;

static struct rlimit inherited;
static double bytesAtStart;

void setUpLimits(void) {
  char pages[32] = "";
  FILE *sizes = fopen("/proc/self/statm", "r");
  if (sizes && fgets(pages, sizeof pages, sizes))
    bytesAtStart = strtod(pages, NULL) * getpagesize();
  if (sizes) fclose(sizes);
  getrlimit(RLIMIT_AS, &inherited);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

void allow(double bytes) {
  double forFile = fmin(fileSize / (4 * MIB), MOST_SECONDS_FOR_FILE);
  double seconds = fmin(LEAST_SECONDS + forFile + bytes / BYTES_PER_SECOND, 1e8);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = (time_t)seconds}, NULL);

  /* The caches hold what is in the file, inflated. */
  double caches = fmin(1024.0 * fileSize, 2048 * MIB);
  double memory = bytesAtStart + 256 * MIB + caches + 4 * bytes;
  struct rlimit limit = inherited;
  if (memory < (double)limit.rlim_cur) limit.rlim_cur = (rlim_t)memory;
  setrlimit(RLIMIT_AS, &limit);
}
