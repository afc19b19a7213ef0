/* cuDNN's fused attention, which never stores the scores. Its engines know the work by the shape of
 * its graph, so these are the very graphs that NVIDIA's front end makes, step for step. */
#include <cmath>
#include <limits>

#include "kernels/kernels.h"
#include "libraries/engines.h"
#include "libraries/libraries.h"

namespace thc {
namespace {

using Value = Graph::Value;

/* What NVIDIA's front end refuses, or works around, although cuDNN would not decline it. */
bool isSupported(const THAttention &how, bool backward) {
  int version = cudnnVersion(), major = majorCapability(how.q->device);
  int64_t widest = backward || version <= 90900 ? (major == 9 ? 256 : 128) : 256;
  for (const THTensor *x : {how.q, how.v})
    if (x->size[3] % 8 != 0 || x->size[3] > widest) return false;
  if (major < 8 || version < 90600 || version == 91000 || version == 91001) return false;
  return !backward || how.k->size[2] % 128 == 0 || version > 91500;
}

bool hidesKeys(const THAttention &how) { return how.causal && how.offset < how.k->size[2] - 1; }

/* One query is a step of decoding, whose keys are never as many twice. Causal masks must end in a
 * corner of the scores. */
bool suits(const THAttention &how, bool backward) {
  int64_t queries = how.q->size[2], keys = how.k->size[2];
  return TH_isNarrow(how.q->dtype) && !how.mask && !how.dropout.key && queries > 1 && keys > 1 &&
         how.scale > 0 && (!hidesKeys(how) || how.offset == 0 || how.offset == keys - queries) &&
         isSupported(how, backward);
}

/* Rows are contiguous and aligned, and none is repeated. */
bool isReadable(const THTensor &x) {
  for (int d = 0; d < 3; d++)
    if (x.size[d] > 1 && (x.stride[d] == 0 || x.stride[d] * TH_dtypeSize(x.dtype) % ALIGNMENT != 0))
      return false;
  return x.stride[3] == 1 && isAligned(x) && TH_extent(&x) <= INT32_MAX;
}

/* x, or room for it. A dimension of size 1 gets a stride that cuDNN cannot object to. */
THTensor placed(Work &work, const THTensor &x) {
  THTensor view = isReadable(x) ? x : work.tensor(x.dtype, x.shape);
  for (int d = 2; d >= 0; d--)
    if (view.size[d] == 1) view.stride[d] = contiguousLayout(x.shape).stride[d];
  return view;
}

THTensor staged(Work &work, const THTensor &x) {
  THTensor view = placed(work, x);
  if (view.storage != x.storage) copy(&view, &x);
  return view;
}

void deliver(const THTensor &result, const THTensor &view) {
  if (view.storage != result.storage) copy(&result, &view);
}

THTensor flipped(const THTensor &x) { return transposed(x, 2, 3); }

/* The layout of a matrix for each head of the queries. */
THTensor perHead(const THAttention &how, int64_t rows, int64_t columns) {
  return contiguousLayout(shapeOf({how.q->size[0], how.q->size[1], rows, columns}));
}

THTensor perQuery(const THAttention &how) { return perHead(how, how.q->size[2], 1); }

Value scoresOf(Graph &graph, const THAttention &how, const Value &rows, const Value &columns) {
  THTensor layout = perHead(how, how.q->size[2], how.k->size[2]);
  return graph.multiply(graph.temporary(CUDNN_DATA_FLOAT, layout), rows, columns);
}

Value hide(Graph &graph, const THAttention &how, const Value &scores) {
  if (!hidesKeys(how)) return scores;
  Value query = graph.indices(scores, 2), key = graph.indices(scores, 3);
  if (how.offset > 0) {
    query = graph.pointwise(CUDNN_POINTWISE_ADD, {query, graph.constant((int32_t)how.k->size[2])});
    query = graph.pointwise(CUDNN_POINTWISE_SUB, {query, graph.constant((int32_t)how.q->size[2])});
  }
  Value seen = graph.pointwise(graph.temporary(CUDNN_DATA_BOOLEAN, scores.layout),
                               CUDNN_POINTWISE_CMP_GE, {query, key});
  float never = cudnnVersion() < 91000 ? std::numeric_limits<float>::lowest() : -INFINITY;
  return graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph.constant(never), seen});
}

/* The tensors of a pass, by slot. The keys, and in the gradient the values, are transposed. */
struct Forward {
  enum { OUT, LOG_SUM_EXP, Q, KEYS, V, COUNT };
  const THAttention &how;
  THTensor tensors[COUNT];

  void describe(Graph &graph) const {
    auto given = [&](int slot) { return graph.tensor(slot, tensors[slot]); };
    auto reduced = [&](cudnnReduceTensorOp_t kind, const Value &x) {
      return graph.reduce(graph.temporary(CUDNN_DATA_FLOAT, perQuery(how)), kind, x);
    };
    Value q = given(Q), x = scoresOf(graph, how, q, given(KEYS));
    x = graph.pointwise(CUDNN_POINTWISE_MUL, {x, graph.constant((float)how.scale)});
    x = hide(graph, how, x);
    Value top = reduced(CUDNN_REDUCE_TENSOR_MAX, x);
    x = graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {x, top})});
    Value sum = reduced(CUDNN_REDUCE_TENSOR_ADD, x);
    graph.pointwise(given(LOG_SUM_EXP), CUDNN_POINTWISE_ADD,
                    {top, graph.pointwise(CUDNN_POINTWISE_LOG, {sum})});
    x = graph.pointwise(graph.temporary(q.type, x.layout), CUDNN_POINTWISE_DIV, {x, sum});
    graph.multiply(given(OUT), x, given(V));
  }
};

struct Backward {
  enum { GRAD_Q, GRAD_K, GRAD_V, SUMS, DOTS, Q, KEYS, VALUES, OUT, GRAD_OUT, LOG_SUM_EXP, COUNT };
  const THAttention &how;
  THTensor tensors[COUNT];

  /* weights' x, summed over the heads that share one of the result's. */
  void sumQueries(Graph &graph, int slot, const Value &weights, const Value &x) const {
    Value result = graph.tensor(slot, tensors[slot]), left = graph.transpose(weights, x.type);
    if (how.q->size[1] == how.k->size[1]) return (void)graph.multiply(result, left, x);
    Value each = graph.temporary(x.type, perHead(how, how.k->size[2], x.layout.size[3]));
    graph.reduce(result, CUDNN_REDUCE_TENSOR_ADD, graph.multiply(each, left, x));
  }

  void describe(Graph &graph) const {
    auto given = [&](int slot) { return graph.tensor(slot, tensors[slot]); };
    Value q = given(Q), keys = given(KEYS), g = given(GRAD_OUT);
    Value scale = graph.constant((float)how.scale);
    Value terms = graph.temporary(CUDNN_DATA_FLOAT, contiguousLayout(g.layout.shape));
    Value dots =
        graph.reduce(graph.temporary(CUDNN_DATA_FLOAT, perQuery(how)), CUDNN_REDUCE_TENSOR_ADD,
                     graph.pointwise(terms, CUDNN_POINTWISE_MUL, {g, given(OUT)}));
    dots = graph.pointwise(given(DOTS), CUDNN_POINTWISE_MUL, {dots, graph.constant(1.0f)});

    Value x = graph.pointwise(CUDNN_POINTWISE_MUL, {scoresOf(graph, how, q, keys), scale});
    x = graph.pointwise(CUDNN_POINTWISE_SUB, {x, given(LOG_SUM_EXP)});
    Value weights = graph.pointwise(CUDNN_POINTWISE_EXP, {hide(graph, how, x)});
    sumQueries(graph, GRAD_V, weights, g);

    x = graph.pointwise(CUDNN_POINTWISE_SUB, {scoresOf(graph, how, g, given(VALUES)), dots});
    x = graph.pointwise(CUDNN_POINTWISE_MUL, {x, weights});
    x = graph.pointwise(CUDNN_POINTWISE_MUL, {x, scale});
    sumQueries(graph, GRAD_K, x, q);
    x = graph.multiply(given(SUMS), x, graph.transpose(keys, CUDNN_DATA_FLOAT));
    graph.pointwise(given(GRAD_Q), CUDNN_POINTWISE_IDENTITY, {x});
  }
};

template <typename Direction>
bool tryRunning(const Direction &pass, const char *name) {
  Job job = {{},
             0,
             [&pass](Graph &graph) { pass.describe(graph); },
             name,
             {pass.how.scale, hidesKeys(pass.how) ? (double)pass.how.offset : -1}};
  for (int slot = 0; slot < Direction::COUNT; slot++) job.tensors[slot] = &pass.tensors[slot];
  Refusal refusal;
  return tryJob(job, &refusal);
}

THTensor statisticsOf(const THAttention &how) {
  return reshaped(*how.logSumExp, perQuery(how).shape);
}

} // namespace

bool tryFlashAttention(const THTensor &out, const THAttention &how) {
  if (!suits(how, false) || !isAligned(*how.logSumExp)) return false;
  Work work(out.device);
  Forward pass = {how,
                  {placed(work, out), statisticsOf(how), staged(work, *how.q),
                   flipped(staged(work, *how.k)), staged(work, *how.v)}};
  if (!tryRunning(pass, "attend")) return false;
  deliver(out, pass.tensors[pass.OUT]);
  return true;
}

/* It adds up the gradient of the queries by atomic steps, in an order that varies. */
bool tryFlashAttentionGrad(const THTensor &gradQ, const THTensor &gradK, const THTensor &gradV,
                           const THTensor &gradOut, const THAttention &how) {
  if (!how.out || !suits(how, true) || !isAligned(*how.logSumExp) ||
      THC_switch(THC_CUDNN_DETERMINISTIC))
    return false;
  Work work(gradQ.device);
  Backward pass = {
      how,
      {placed(work, gradQ), placed(work, gradK), placed(work, gradV),
       work.tensor(TH_FLOAT, gradQ.shape), work.tensor(TH_FLOAT, perQuery(how).shape),
       staged(work, *how.q), flipped(staged(work, *how.k)), flipped(staged(work, *how.v)),
       staged(work, *how.out), staged(work, gradOut), statisticsOf(how)}};
  if (!tryRunning(pass, "differentiate an attention")) return false;
  deliver(gradQ, pass.tensors[pass.GRAD_Q]);
  deliver(gradK, pass.tensors[pass.GRAD_K]);
  deliver(gradV, pass.tensors[pass.GRAD_V]);
  return true;
}

} // namespace thc
