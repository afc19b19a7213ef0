/* Loading this library turns the CPU into a back end without the kernels of any op that can be
 * lowered. `busted --run=lowered` runs the layers' specs on it. */
#include "core/backend.h"

__attribute__((constructor)) static void enter(void) {
  static THBackend backend;
  static THKernels tables[TH_DTYPE_COUNT];
  backend = *TH_backendOf(TH_CPU);
  for (THDtype dtype = 0; dtype < TH_DTYPE_COUNT; dtype++) {
    THKernels *k = &tables[dtype];
    *k = *backend.kernels[dtype];
    k->batchNorm = NULL, k->batchNormGrad = NULL;
    k->layerNorm = NULL, k->layerNormGrad = NULL;
    k->groupNorm = NULL, k->groupNormGrad = NULL;
    k->softmax = NULL, k->softmaxGrad = NULL;
    k->crossEntropy = NULL, k->crossEntropyGrad = NULL;
    k->attention = NULL, k->attentionGrad = NULL, k->attentionMaskGrad = NULL;
    k->rotary = NULL, k->searchSorted = NULL;
    k->distances = NULL, k->distancesGrad = NULL;
    k->ctc = NULL, k->ctcGrad = NULL;
    k->gridSample = NULL, k->gridSampleGrad = NULL;
    k->bagSums = NULL, k->bagWinners = NULL;
    k->cell = NULL, k->cellGrad = NULL;
    backend.kernels[dtype] = k;
  }
  TH_enterBackend(TH_CPU, &backend);
}
