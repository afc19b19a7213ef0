/* Reading a box of numbers or of strings. */
#include <string.h>

#include "server/server.h"

/* A damaged size looks like a dataset that is mostly unwritten, and could ask for any amount of
 * memory and time. So one read may give only so much more than the file holds for it. Deflate
 * shrinks nothing by more than 1032. */
static const double FREE_BYTES = 256 << 20, MOST_INFLATION = 2048, BYTES_FOR_A_CHUNK = 1024;

static bool isPlausible(const Dataset *dataset, const Box *box) {
  double bytes = countElements(box) * (double)dataset->element.bytes;
  if (bytes < chunkBytes(dataset)) bytes = chunkBytes(dataset);
  double cost = bytes + BYTES_FOR_A_CHUNK * countChunks(dataset, box);
  if (cost <= FREE_BYTES) return true;
  double held = (double)H5Dget_storage_size(dataset->id);
  if (held > (double)fileSize) held = (double)fileSize;
  return cost <= FREE_BYTES + MOST_INFLATION * held ||
         refuse(
             "the file holds %.0f bytes for a read of %.0f: it is damaged, or else the dataset "
             "is mostly unwritten and must be read in parts",
             held, bytes);
}

static const Dataset *openToRead(const Request *request) {
  const Dataset *dataset = openDataset(request->name);
  if (!dataset) return NULL;
  const Box *box = &request->box;
  bool isInside = box->rank == dataset->rank;
  for (int d = 0; isInside && d < box->rank; d++)
    isInside = box->start[d] + box->size[d] <= dataset->size[d];
  if (!isInside) return refuse("the dataset's size has changed"), NULL;
  return isPlausible(dataset, box) ? dataset : NULL;
}

bool checkRead(const Request *request) { return openToRead(request) != NULL; }

/* libhdf5 leaves the memory as it is for what was never written, if the dataset has no fill. */
static bool fetch(const Band *band) {
  memset(band->elements, 0, band->bytes);
  return transferBand(band, band->dataset->element.type, H5P_DEFAULT, false) || failTo("read");
}

static bool answerNumbers(const Band *band, void *unused) {
  (void)unused;
  if (!fetch(band)) return false;
  answer(band->elements, band->bytes);
  return true;
}

static void answerString(const char *text, size_t length) {
  answerText("%zu:", length);
  answer(text, (int64_t)length);
}

static bool answerFixedStrings(const Band *band, void *unused) {
  (void)unused;
  if (!fetch(band)) return false;
  const Element *element = &band->dataset->element;
  H5T_str_t padding = H5Tget_strpad(element->type);
  for (int64_t i = 0; i < band->count; i++) {
    const char *text = band->elements + i * element->bytes;
    size_t length =
        padding == H5T_STR_NULLTERM ? strnlen(text, element->bytes) : (size_t)element->bytes;
    while (length > 0 && text[length - 1] == (padding == H5T_STR_SPACEPAD ? ' ' : 0)) length--;
    answerString(text, length);
  }
  return true;
}

/* Those of a damaged file could all be the same long one. */
static bool answerVariableStrings(const Band *band, void *context) {
  double *bytesLeft = context;
  if (!fetch(band)) return false;
  char **strings = (char **)band->elements;
  for (int64_t i = 0; i < band->count; i++) {
    size_t length = strings[i] ? strlen(strings[i]) : 0;
    if ((*bytesLeft -= (double)length) >= 0) answerString(strings[i] ? strings[i] : "", length);
    H5free_memory(strings[i]);
  }
  return *bytesLeft >= 0 || refuse("the file is damaged: its strings are longer than it is");
}

bool readBox(const Request *request) {
  const Dataset *dataset = openToRead(request);
  if (!dataset) return false;
  const Element *element = &dataset->element;
  BandVisitor *visit = answerNumbers;
  if (element->class == H5T_STRING)
    visit = H5Tis_variable_str(element->type) > 0 ? answerVariableStrings : answerFixedStrings;
  double bytesLeft = FREE_BYTES + (double)fileSize;
  return forEachBand(dataset, &request->box, element->bytes, visit, &bytesLeft);
}
