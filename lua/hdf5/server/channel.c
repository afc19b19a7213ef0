/* The server's end of the socket, and the state of the request in progress. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/server.h"

enum { MOST_TEMPORARIES = 32, BUFFER = 1 << 16 };

static FILE *output;
static int64_t unread;
static char reason[LONGEST_MESSAGE], complaint[LONGEST_MESSAGE / 2];
static hid_t complaintKind, temporaries[MOST_TEMPORARIES];
static int temporaryCount;

static herr_t noteInnermost(unsigned depth, const H5E_error2_t *error, void *unused) {
  (void)depth, (void)unused;
  if (*complaint || !error->desc) return 0;
  /* A failed system call is told at length, with the system's own words in quotes. */
  const char *quoted = strstr(error->desc, "error message = '");
  const char *text = quoted ? strchr(quoted, '\'') + 1 : error->desc;
  snprintf(complaint, sizeof complaint, "%.*s", (int)strcspn(text, quoted ? "'" : "\n"), text);
  complaintKind = error->min_num;
  return 0;
}

static herr_t noteComplaint(hid_t stack, void *unused) {
  return H5Ewalk2(stack, H5E_WALK_UPWARD, noteInnermost, unused);
}

void openChannel(void) {
  static char buffer[BUFFER];
  output = fdopen(STDIN_FILENO, "w");
  if (!output) _exit(EXIT_FAILURE);
  setvbuf(output, buffer, _IOFBF, sizeof buffer);
  H5Eset_auto2(H5E_DEFAULT, noteComplaint, NULL);
}

static bool receive(char *data, int64_t length) {
  for (ssize_t got; length > 0; data += got, length -= got)
    if ((got = recv(STDIN_FILENO, data, length, MSG_WAITALL)) <= 0) return false;
  return true;
}

bool receiveRequest(Request *request) {
  if (!receive((char *)request, offsetof(Request, name))) return false;
  *reason = *complaint = 0;
  unread = request->payload;
  return receive(request->name, request->nameBytes);
}

bool receivePayload(void *data, int64_t length) {
  unread -= length;
  return (unread >= 0 && receive(data, length)) || refuse("the data broke off");
}

static void sendFrame(int kind, const void *data, int64_t length) {
  Frame frame = {kind, length};
  fwrite(&frame, sizeof frame, 1, output);
  fwrite(data, 1, length, output);
}

void answer(const void *data, int64_t length) { sendFrame(DATA, data, length); }

void answerText(const char *format, ...) {
  char text[LONGEST_MESSAGE];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof text, format, values);
  va_end(values);
  answer(text, (int64_t)strlen(text));
}

void endAnswer(bool isDone) {
  char dropped[BUFFER];
  while (unread > 0 && receivePayload(dropped, unread < BUFFER ? unread : BUFFER)) continue;
  while (temporaryCount > 0) H5Idec_ref(temporaries[--temporaryCount]);
  sendFrame(isDone ? DONE : FAILED, reason, isDone ? 0 : (int64_t)strlen(reason));
  fflush(output);
}

bool refuse(const char *format, ...) {
  if (*reason) return false;
  va_list values;
  va_start(values, format);
  vsnprintf(reason, sizeof reason, format, values);
  va_end(values);
  return false;
}

bool failTo(const char *action) {
  unsigned major, minor, release;
  if (!strstr(complaint, "version"))
    return refuse("cannot %s: %s", action, *complaint ? complaint : "the file is damaged");
  H5get_libversion(&major, &minor, &release);
  return refuse("cannot %s: the file is damaged, or in a format too new for libhdf5 %u.%u.%u (%s)",
                action, major, minor, release, complaint);
}

bool wasNotFound(void) {
  if (*reason || (complaintKind != H5E_NOTFOUND && complaintKind != H5E_NLINKS)) return false;
  *complaint = 0;
  return true;
}

hid_t temporary(hid_t id) {
  if (id >= 0 && temporaryCount < MOST_TEMPORARIES) temporaries[temporaryCount++] = id;
  return id;
}
