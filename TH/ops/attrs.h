/* The attributes that the passes of the graph compiler read. Those of other ops are their own. */
#pragma once

#include "TH/convolution.h"
#include "TH/random.h"
#include "engine/op.h"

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
