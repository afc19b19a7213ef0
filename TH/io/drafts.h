/* Drafts: the hidden files that are written beside those that they will replace. */
#pragma once

#include <limits.h>
#include <sys/types.h>

/* Creates a draft for `target`, whose first `folder` bytes name its folder, and first removes the
 * drafts that dead processes have left there. Returns a descriptor, or -1 with errno set. The draft
 * is safe from others for as long as that stays open. */
int TH_createDraft(const char *target, int folder, mode_t permissions, char draft[PATH_MAX]);
