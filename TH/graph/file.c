/* Graph files: a header, the IR as text, the host's note, the elements of each state in the order
 * of the text, and a CRC-32 of all that. Numbers are little-endian. The IR is the captured one, as
 * what the passes make of it suits one machine. Version 2 has more ops and types than version 1,
 * and sizes that vary. */
#include <stdlib.h>
#include <zlib.h>

#include "core/tensor.h"
#include "graph/borders.h"
#include "graph/structure.h"
#include "graph/text.h"
#include "io/file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "numbers are written as they lie in memory");

enum { FIRST_VERSION = 1, VERSION = 2, MOST_TEXT = 1 << 28 };

static const char MAGIC[8] = "MOONGRPH";

typedef struct Header {
  char magic[8];
  uint64_t version, textBytes, noteBytes, dataBytes;
} Header;

typedef struct Stream {
  THFile file;
  uLong checksum;
} Stream;

static uint64_t bytesOf(const THTensor *x) {
  return (uint64_t)TH_extent(x) << TH_dtypeShift(x->dtype);
}

static uint64_t dataBytesOf(const THBlock *block) {
  uint64_t total = 0;
  for (int i = 0; i < block->count; i++)
    if (block->at[i]->call.op == &TH_stateOp &&
        __builtin_add_overflow(total, bytesOf(block->at[i]->call.out[0]), &total))
      return UINT64_MAX;
  return total;
}

static bool checkSelfContained(const THBlock *block) {
  for (int i = 0; i < block->count; i++) {
    if (block->at[i]->call.op != &TH_hostOp) continue;
    const char *place = block->at[i]->place;
    return TH_fail("a file cannot hold the call of a Lua function at %s",
                   place ? place : "an unknown place");
  }
  return true;
}

/* ---- Saving ---- */

static bool put(Stream *out, const void *data, uint64_t bytes) {
  if (bytes == 0) return true;
  out->checksum = crc32_z(out->checksum, data, bytes);
  return TH_writeBytes(&out->file, data, (int64_t)bytes);
}

static bool putState(THScope *s, Stream *out, const THTensor *state) {
  int64_t mark = TH_mark(s);
  THTensor span = *state;
  TH_declare(&span, state->dtype, TH_SHAPE(TH_extent(state)));
  span.offset = state->offset;
  const THTensor *elements = TH_toDevice(s, &span, TH_CPU);
  bool ok = elements && TH_readable(elements) && put(out, TH_data(elements), bytesOf(elements));
  TH_release(s, mark);
  return ok;
}

static bool putAll(THScope *s, Stream *out, const THGraph *graph, const char *text,
                   const char *note) {
  const THBlock *block = graph->captured;
  Header header = {"", VERSION, strlen(text), strlen(note), dataBytesOf(block)};
  memcpy(header.magic, MAGIC, sizeof MAGIC);
  if (header.textBytes > MOST_TEXT || header.noteBytes > MOST_TEXT)
    return TH_fail("the text of a graph can have up to %d bytes", MOST_TEXT);
  bool ok = put(out, &header, sizeof header) && put(out, text, header.textBytes) &&
            put(out, note, header.noteBytes);
  for (int i = 0; ok && i < block->count; i++)
    if (block->at[i]->call.op == &TH_stateOp)
      ok = putState(s, out, &graph->states[TH_slotOf(&block->at[i]->call)].tensor);
  return ok && put(out, &(uint32_t){(uint32_t)out->checksum}, sizeof(uint32_t));
}

bool TH_saveGraph(THScope *s, const THGraph *graph, const char *path, const char *note) {
  if (TH_failed()) return false;
  if (TH_hasGlobals(graph, graph->captured))
    return TH_fail("a file cannot hold a graph of global tensors");
  Stream out = {{0}};
  char *text = !checkSelfContained(graph->captured) ? NULL
               : graph->recipe                      ? TH_copyText(graph->recipe)
                                                    : TH_blockText(graph->captured, TH_printBlock);
  bool ok = text && TH_openReplacement(&out.file, path) &&
            putAll(s, &out, graph, text, note ? note : "") && TH_commitFile(&out.file);
  TH_abandonFile(&out.file);
  free(text);
  return ok || TH_failedIn(path);
}

/* ---- Loading ---- */

static bool take(Stream *in, void *data, uint64_t bytes) {
  if (bytes == 0) return true;
  if (TH_take(&in->file, data, (int64_t)bytes) != (int64_t)bytes)
    return TH_fail("the file is cut short");
  in->checksum = crc32_z(in->checksum, data, bytes);
  return true;
}

/* Checks the whole file before any of it is believed, and leaves it just after the header. */
static bool checkFile(Stream *in, Header *header) {
  if (TH_take(&in->file, header, sizeof *header) < (int64_t)sizeof MAGIC ||
      memcmp(header->magic, MAGIC, sizeof MAGIC) != 0)
    return TH_fail("this is not a graph file");
  if (!TH_seekFile(&in->file, 0) || !take(in, header, sizeof *header)) return false;
  if (header->version < FIRST_VERSION || header->version > VERSION)
    return TH_fail("the file has version %" PRIu64
                   " of the format, and this Moonflow reads versions %d to %d",
                   header->version, FIRST_VERSION, VERSION);
  if (header->textBytes > MOST_TEXT || header->noteBytes > MOST_TEXT ||
      header->dataBytes > INT64_MAX / 2)
    return TH_fail("the file is damaged: its header has impossible sizes");
  char chunk[1 << 16];
  for (uint64_t left = header->textBytes + header->noteBytes + header->dataBytes, n; left > 0;
       left -= n)
    if (!take(in, chunk, n = left < sizeof chunk ? left : sizeof chunk)) return false;
  uint32_t found = (uint32_t)in->checksum, stated;
  if (!take(in, &stated, sizeof stated)) return false;
  if (found != stated || TH_peekByte(&in->file) >= 0)
    return TH_fail("the file is damaged: its checksum is wrong");
  return TH_seekFile(&in->file, sizeof *header);
}

static char *takeText(Stream *in, uint64_t bytes) {
  char *text = TH_failed() ? NULL : TH_calloc(bytes + 1, 1);
  if (text && take(in, text, bytes)) return text;
  return free(text), NULL;
}

static bool hasFreeSizes(const THGraph *graph) {
  for (int i = 0; i < graph->inputCount; i++)
    for (int d = 0; d < TH_graphInput(graph, i)->dim; d++)
      if (((const Source *)TH_sourceCall(TH_graphInput(graph, i))->attrs)->least[d] > 0)
        return true;
  return false;
}

static bool takeSource(THScope *s, Stream *in, THGraph *graph, const THCall *c) {
  TH_makeForInference((Source *)c->attrs);
  if (c->op == &TH_inputOp) return true;
  const THTensor *like = c->out[0];
  THTensor *x = TH_empty(s, like->dtype, TH_CPU, TH_SHAPE(TH_extent(like)));
  if (!x || !take(in, TH_data(x), bytesOf(x)) || !(x = TH_toDevice(s, x, like->device)))
    return false;
  TH_copyGeometry(x, like);
  bool ok = TH_addState(graph, x, NULL) >= 0;
  TH_release(s, 0);
  return ok;
}

static bool takeGraph(THScope *s, Stream *in, THGraph *graph) {
  Header header;
  if (!checkFile(in, &header)) return false;
  char *text = takeText(in, header.textBytes);
  graph->note = takeText(in, header.noteBytes);
  bool ok = graph->note && TH_setCaptured(graph, TH_parseBlock(text, NULL)) &&
            checkSelfContained(graph->captured);
  graph->isLoaded = true;
  if (ok && hasFreeSizes(graph))
    graph->recipe = text;
  else
    free(text);
  if (ok && dataBytesOf(graph->captured) != header.dataBytes)
    return TH_fail("the file is damaged: its weights do not fit its graph");
  for (int i = 0; ok && i < graph->captured->count; i++)
    if (TH_isSource(&graph->captured->at[i]->call))
      ok = takeSource(s, in, graph, &graph->captured->at[i]->call);
  return ok;
}

THGraph *TH_loadGraph(const char *path, const char *passes) {
  if (TH_failed()) return NULL;
  Stream in = {{0}};
  THScope *s = TH_newScope();
  THGraph *graph = TH_newGraph();
  bool ok = s && graph && TH_openDiskFile(&in.file, path, true, false) &&
            takeGraph(s, &in, graph) && TH_compileGraph(graph, TH_GRAPH_FORWARD, passes);
  TH_abandonFile(&in.file);
  TH_freeScope(s);
  if (ok) return graph;
  TH_blame(path);
  return TH_freeGraph(graph), NULL;
}
