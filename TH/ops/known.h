/* The ops that the passes of the graph compiler know by their addresses, and the attributes that
 * they read. Of any other op they know only the traits. */
#pragma once

#include "TH/convolution.h"
#include "TH/random.h"
#include "engine/op.h"

extern const THOp TH_viewOp, TH_permuteOp, TH_narrowOp, TH_expandOp; /* views.c */
extern const THOp TH_fullOp, TH_copyOp, TH_channelsLastOp;           /* copy.c */
extern const THOp TH_catOp, TH_spreadOp, TH_overwriteOp;
extern const THOp TH_gemmOp, TH_linearOp, TH_convolutionOp;
extern const THOp TH_fusedLinearOp, TH_fusedConvolutionOp; /* epilogue.c */
/* Each without and with its activation. */
extern const THOp TH_batchNormOps[2], TH_measuredBatchNormOps[2], TH_groupNormOps[2];

TH_ATTRS(Full, THDtype dtype; THDevice device; THShape shape; double value;);
TH_ATTRS(Gemm, double alpha, beta;);
TH_ATTRS(Cat, int dim; bool contiguous;);
TH_ATTRS(BatchNorm, double epsilon; bool measured, relu;);
TH_ATTRS(GroupNorm, int64_t groups; double epsilon; bool silu;);

/* Of the products in fused.h. `weight` is the shape that a packed weight had, and `row`, `a` and
 * `b` are the activation. */
TH_ATTRS(Product, THConvolution how; THShape weight; double a, b; THRow row;);

/* The generator is held as its address. With 0, each run uses its own thread's. */
TH_ATTRS(Random, THAddress generator; THDistribution distribution; THDtype dtype; THDevice device; THShape shape;
         double a, b;);

/* TH_indexSelect of a matrix's rows, with a sparse gradient. */
THTensor *TH_sparseSelect(THScope *s, THTensor *x, THTensor *rows);

/* The dense gradient of such a selection: zeros like x, with `source` added to those rows. */
THTensor *TH_unselect(THScope *s, const THTensor *x, THTensor *rows, THTensor *source);

/* The indices of an embedding, as longs beside its weight. `name` is for errors. */
THTensor *TH_rowNumbers(THScope *s, const char *name, const THTensor *weight, THTensor *indices);
