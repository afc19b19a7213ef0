#include "graph/borders.h"

#include "core/tensor.h"
#include "global/storage.h"

bool TH_addBorder(THGraph *graph, THCrossing where, const THShape *whole, const THPlacement *p) {
  if (TH_isLocal(p)) return true;
  if (!TH_makeRoom(&graph->borders, sizeof(THBorder), graph->borderCount, &graph->borderRoom))
    return false;
  graph->borders[graph->borderCount++] = (THBorder){where, *whole, *p};
  return true;
}

const THBorder *TH_findBorder(const THGraph *graph, THCrossing where) {
  for (int i = 0; i < graph->borderCount; i++)
    if (memcmp(&graph->borders[i].where, &where, sizeof where) == 0) return &graph->borders[i];
  return NULL;
}

bool TH_hasGlobals(const THGraph *graph, const THBlock *block) {
  if (!TH_dispatch) return false;
  for (int i = 0; i < graph->stateCount; i++)
    if (TH_globalOf(&graph->states[i].tensor)) return true;
  for (int i = 0; i < block->count; i++)
    if (block->at[i]->call.op->flags & TH_OP_PLACES) return true;
  return graph->borderCount > 0;
}

THTensor *TH_entering(THScope *s, THTensor *x, const THTensor *like, const THPlacement *p,
                      bool isWritten) {
  THAside aside = TH_enterPieces(s);
  THTensor *piece = TH_fetch(s, x, p, 0);
  THTensor *vector = TH_storedPiece(s, piece, like, p).local;
  if (vector && isWritten && TH_count(vector) > 0 &&
      (!TH_globalOf(x) || vector->storage != TH_globalOf(x)->piece.storage))
    TH_setError(TH_INVALID, "a graph cannot change %s, which is only a part of a global tensor",
                TH_describe(x));
  aside.mark = TH_mark(s);
  return TH_leavePieces(s, &aside) ? vector : NULL;
}

THTensor *TH_leaving(THScope *s, THTensor *vector, const THBorder *border) {
  if (!vector || !border) return vector;
  THTensor *x = TH_newHeader(s, vector->dtype, vector->device);
  if (!x || !TH_declare(x, vector->dtype, &border->whole)) return NULL;
  THPiece stored = {vector, .placement = TH_storedPlacement(&border->placement, x)};
  return TH_attachGlobal(x, &stored) ? x : NULL;
}
