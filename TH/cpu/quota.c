/* A group's limit holds for all the groups below it, so the quota is the least on the way from the
 * process's own group up to the highest that it can see. */
#include "cpu/quota.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The process's place in the hierarchy that controls processor time. */
typedef struct {
  int version;
  char path[PATH_MAX];
} Group;

/* Whether a list with commas names the controller. */
static bool hasCpu(char *list) {
  while (list)
    if (strcmp(strsep(&list, ","), "cpu") == 0) return true;
  return false;
}

/* What follows the folder `top` in a path, or NULL if the path leads elsewhere. A group outside
 * the process's cgroup namespace has a path that starts with "/..". */
static const char *below(const char *top, const char *path) {
  size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
  if (strncmp(path, top, length) != 0) return NULL;
  const char *rest = path + length;
  return (*rest == '/' || !*rest) && strncmp(rest, "/..", 3) != 0 ? rest : NULL;
}

/* Lines are "number:controllers:path". Version 2 lists none, and has those that version 1 lacks. */
static Group findGroup(void) {
  Group group = {0};
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return group;
  for (char line[PATH_MAX]; group.version != 1 && fgets(line, sizeof line, file);) {
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    if (!rest) continue;
    int version = !*controllers ? 2 : hasCpu(controllers) ? 1 : 0;
    if (!version) continue;
    group.version = version;
    snprintf(group.path, sizeof group.path, "%s", strsep(&rest, "\n"));
  }
  fclose(file);
  return group;
}

/* The word of a file at `index`, from 0, as a number. It is 0 for "max" or a missing file. */
static double readNumber(const char *folder, const char *name, int index) {
  char path[2 * PATH_MAX], text[64] = "";
  if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX) return 0;
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  char *next = fgets(text, sizeof text, file);
  fclose(file);
  long long number = 0;
  for (int i = 0; next && i <= index; i++) number = strtoll(next, &next, 10);
  return (double)number;
}

static double limitOf(const char *folder, int version) {
  double time = readNumber(folder, version == 1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
  if (time <= 0) return INFINITY;
  double period =
      version == 1 ? readNumber(folder, "cpu.cfs_period_us", 0) : readNumber(folder, "cpu.max", 1);
  return period > 0 ? time / period : INFINITY;
}

/* The least limit from the folder `path` of a mount up to the mount's own. */
static double limitAlong(const char *mount, const char *path, int version) {
  char folder[2 * PATH_MAX];
  if (snprintf(folder, sizeof folder, "%s%s", mount, path) >= PATH_MAX) return INFINITY;
  double least = limitOf(folder, version);
  for (char *slash; (slash = strrchr(folder + strlen(mount), '/'));) {
    *slash = '\0';
    least = fmin(least, limitOf(folder, version));
  }
  return least;
}

/* In a mount's path, a space or a backslash is written as a backslash and three octal digits. */
static char *unescape(char *path) {
  char *to = path;
  for (const char *from = path; *from; from++) {
    bool isCode = *from == '\\' && strspn(from + 1, "01234567") >= 3;
    *to++ = (char)(isCode ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0') : *from);
    if (isCode) from += 3;
  }
  *to = '\0';
  return path;
}

/* A line is "id parent device top mount ... - type source options", where `top` is the group that
 * the mount shows: in a container, its own. Returns NaN unless the mount holds the group. */
static double limitInMount(char *line, const Group *group) {
  char *tail = strstr(line, " - ");
  if (!tail) return NAN;
  tail += strlen(" - ");
  if (strcmp(strsep(&tail, " "), group->version == 1 ? "cgroup" : "cgroup2") != 0) return NAN;
  strsep(&tail, " ");
  if (group->version == 1 && !hasCpu(strsep(&tail, "\n"))) return NAN;
  for (int i = 0; i < 3; i++) strsep(&line, " ");
  char *top = strsep(&line, " "), *mount = strsep(&line, " ");
  const char *path = mount ? below(unescape(top), group->path) : NULL;
  return path ? limitAlong(unescape(mount), path, group->version) : NAN;
}

/* It stops at the first that serves: a host of containers has thousands of mounts after that. */
static double limitInMounts(const Group *group) {
  FILE *file = fopen("/proc/self/mountinfo", "re");
  if (!file) return INFINITY;
  double limit = NAN;
  char *line = NULL;
  for (size_t size = 0; isnan(limit) && getline(&line, &size, file) > 0;)
    limit = limitInMount(line, group);
  free(line);
  fclose(file);
  return isnan(limit) ? INFINITY : limit;
}

static double quota = INFINITY;

static void readQuota(void) {
  Group group = findGroup();
  if (!below("/", group.path)) return;
  if (group.version) quota = limitInMounts(&group);
  /* A sandbox may put its own group in the usual place, over the mounts that came before. */
  quota = fmin(quota, limitAlong("/sys/fs/cgroup", group.path, 2));
}

double THCpu_quota(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, readQuota);
  return quota;
}
