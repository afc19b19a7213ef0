/* hdf5-server: holds one file at a time open with libhdf5. protocol.h says why. */
#pragma once

#include <hdf5.h>
#include <stdbool.h>

#include "protocol.h"

/* channel.c: requests, answers and failures. */

void openChannel(void);
bool receiveRequest(Request *request);
bool receivePayload(void *data, int64_t length);
void answer(const void *data, int64_t length);
void answerText(const char *format, ...) __attribute__((format(printf, 1, 2)));
void endAnswer(bool isDone);

/* These set the reason that the request fails for, unless it has one, and return false. The second
 * adds what libhdf5 has complained of. */
bool refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool failTo(const char *action);

/* Whether libhdf5's complaint is that a path leads nowhere. If so, it is forgotten. */
bool wasNotFound(void);

/* Returns `id`, and closes it at the end of the request. */
hid_t temporary(hid_t id);

/* limits.c: what keeps a damaged file from taking the machine. */

void setUpLimits(void);

/* Allows the time and the memory for the next step, which handles about this many bytes. */
void allow(double bytes);

/* file.c */

extern hid_t file;
extern int64_t fileSize;

void setUpLibrary(void);
bool openFile(const Request *request);
bool closeFile(void);

/* For when the program has gone. */
void abandonFile(void);

/* A change begins by checking that the disk has room for it, and ends with a flush. */
bool beginChange(double bytes);
bool endChange(void);

/* Notes that the file lacks something that was meant for it, and returns false. */
bool spoil(void);

/* elements.c */

/* How a dataset's elements are read. */
typedef struct Element {
  const char *name; /* a tensor type such as "Int", "UInt" for one without a sign, or "String" */
  hid_t type;       /* in memory, which the dataset owns */
  int64_t bytes;
  H5T_class_t class;
} Element;

bool chooseElement(hid_t stored, Element *element);
hid_t typeOfTensor(THDtype dtype);

/* datasets.c */

enum { CHUNK_CACHE_BYTES = 16 << 20 }; /* for each compressed dataset */

typedef struct Dataset {
  char *path;
  hid_t id;
  Element element;
  int rank;
  bool isChunked, isNull;
  int64_t size[TH_MAX_DIMS], chunk[TH_MAX_DIMS];
  hsize_t mostRows;
} Dataset;

/* Valid until the next call, or NULL. It is refused unless all its elements lie in this file. */
Dataset *openDataset(const char *path);
void closeDatasets(void);
bool describe(const Request *request);
bool list(const Request *request);

/* tiles.c */

/* Some whole rows of a box, with memory for their elements. */
typedef struct Band {
  const Dataset *dataset;
  Box box;
  int64_t tile[TH_MAX_DIMS]; /* the most that one call of libhdf5 moves */
  int64_t count, bytes;
  char *elements;
} Band;

typedef bool BandVisitor(const Band *band, void *context);

double countElements(const Box *box);
double countChunks(const Dataset *dataset, const Box *box);
double chunkBytes(const Dataset *dataset);

/* Visits the bands of a box in order, for elements of `elementBytes` in memory. */
bool forEachBand(const Dataset *dataset, const Box *box, int64_t elementBytes, BandVisitor *visit,
                 void *context);

/* Moves a band's elements, which have the given type, from the file or to it. */
bool transferBand(const Band *band, hid_t type, hid_t properties, bool writes);

/* read.c and write.c */

bool checkRead(const Request *request);
bool readBox(const Request *request);
bool makeGroup(const Request *request);
bool writeDataset(const Request *request);
bool appendRows(const Request *request);
