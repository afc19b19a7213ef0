/* Torch7's C interface, for the source of rocks that were written against it. Each function is a
 * few calls of Moonflow's TH, which new code should use instead. */
#ifndef TH7_H
#define TH7_H

#include "THGeneral.h"
#include "THTypes.h"

#define THTensor TH_CONCAT_3(TH, Real, Tensor)
#define THStorage TH_CONCAT_3(TH, Real, Storage)
#define THTensor_(name) TH_CONCAT_4(TH, Real, Tensor_, name)
#define THStorage_(name) TH_CONCAT_4(TH, Real, Storage_, name)
#define THVector_(name) TH_CONCAT_4(TH, Real, Vector_, name)
#define THBlas_(name) TH_CONCAT_4(TH, Real, Blas_, name)

#define TH_FUNCTION(result, name, parameters, ...) TH_API result name parameters;
#include "THUntyped.def"
#define TH_GENERIC_FILE "THTyped.def"
#include "THGenerateAllTypes.h"
#undef TH_FUNCTION

#define THTensor_fastGet1d(x, i) ((x)->storage->data[(x)->storageOffset + (i) * (x)->stride[0]])
#define THTensor_fastGet2d(x, i, j) (&THTensor_fastGet1d(x, i))[(j) * (x)->stride[1]]
#define THTensor_fastGet3d(x, i, j, k) (&THTensor_fastGet2d(x, i, j))[(k) * (x)->stride[2]]
#define THTensor_fastGet4d(x, i, j, k, l) (&THTensor_fastGet3d(x, i, j, k))[(l) * (x)->stride[3]]
#define THTensor_fastSet1d(x, i, value) (THTensor_fastGet1d(x, i) = (value))
#define THTensor_fastSet2d(x, i, j, value) (THTensor_fastGet2d(x, i, j) = (value))
#define THTensor_fastSet3d(x, i, j, k, value) (THTensor_fastGet3d(x, i, j, k) = (value))
#define THTensor_fastSet4d(x, i, j, k, l, value) (THTensor_fastGet4d(x, i, j, k, l) = (value))

#include "THTensorApply.h"

#endif
