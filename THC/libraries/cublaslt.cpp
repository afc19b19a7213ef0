/* Products with an epilogue, by cuBLASLt. */
#include <cublasLt.h>

#include <cmath>
#include <map>
#include <mutex>
#include <string>

#include "libraries/cublas.h"

namespace thc {
namespace {

/* The descriptors of one call. They lie in place, and so need no destroying. */
class Call {
 public:
  Call(const Product &product, const THTensor &result, const THEpilogue &epilogue,
       cublasLtEpilogue_t kind)
      : p(product), out(result), addend(epilogue.residual) {
    const void *bias = addressOf(epilogue.bias);
    const THTensor &c = addend ? *addend : out;
    int64_t rows = out.size[2], columns = out.size[1];
    note(
        cublasLtMatmulDescInit(&how, computeTypeOf(p.dtype), cudaTypeOf(TH_computedType(p.dtype))));
    set(CUBLASLT_MATMUL_DESC_TRANSA, p.left.operation);
    set(CUBLASLT_MATMUL_DESC_TRANSB, p.right.operation);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, kind);
    if (bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    note(cublasLtMatmulPreferenceInit(&preference));
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, (uint64_t)p.workspaceBytes);
    /* The other schemes add up the parts of a 16-bit product in 16 bits. */
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    lay(A, p.left, rows, p.depth);
    lay(B, p.right, p.depth, columns);
    lay(C, {addressOf(&c), CUBLAS_OP_N, rowPitch(c)}, rows, columns);
    lay(D, {addressOf(&out), CUBLAS_OP_N, rowPitch(out)}, rows, columns);
  }

  bool choose() {
    int count = 0;
    return sound &&
           note(cublasLtMatmulAlgoGetHeuristic(handle, &how, &layouts[A], &layouts[B], &layouts[C],
                                               &layouts[D], &preference, 1, &chosen, &count)) &&
           count > 0;
  }

  bool run(double alpha) {
    Scalar scale(p.dtype, alpha), kept(p.dtype, addend ? 1 : 0);
    return note(cublasLtMatmul(handle, &how, &scale, p.left.data, &layouts[A], p.right.data,
                               &layouts[B], &kept, addressOf(addend ? addend : &out), &layouts[C],
                               addressOf(&out), &layouts[D], &chosen.algo, p.workspace,
                               p.workspaceBytes, p.stream));
  }

  /* Whether the chosen algorithm's ReLU passes a NaN on. A capture cannot find out. */
  bool keepsNans(cublasLtEpilogue_t kind) try {
    static std::mutex lock;
    static auto &verdicts = *new std::map<std::string, bool>; /* outlives threads at exit */
    std::string key((const char *)&chosen.algo, sizeof chosen.algo);
    key += {(char)out.device, (char)p.dtype, (char)kind, (char)p.left.operation,
            (char)p.right.operation};
    std::lock_guard<std::mutex> guard(lock);
    if (auto known = verdicts.find(key); known != verdicts.end()) return known->second;
    if (captureOn(out.device) || !run(NAN)) return false;
    bool keeps = beginsWithNan(out);
    return !TH_failed() && (verdicts[key] = keeps);
  } catch (const std::bad_alloc &) {
    return false;
  }

 private:
  enum { A, B, C, D };

  bool note(cublasStatus_t status) { return sound &= status == CUBLAS_STATUS_SUCCESS; }

  template <typename T>
  void set(cublasLtMatmulDescAttributes_t name, T value) {
    note(cublasLtMatmulDescSetAttribute(&how, name, &value, sizeof value));
  }

  template <typename T>
  void prefer(cublasLtMatmulPreferenceAttributes_t name, T value) {
    note(cublasLtMatmulPreferenceSetAttribute(&preference, name, &value, sizeof value));
  }

  /* A layout has the sizes of the matrix as it is stored. Unless it is told otherwise, the
   * heuristic takes each to be aligned to 256 bytes. */
  void lay(int which, const Operand &x, int64_t rows, int64_t columns) {
    if (x.operation == CUBLAS_OP_T) std::swap(rows, columns);
    note(cublasLtMatrixLayoutInit(&layouts[which], cudaTypeOf(p.dtype), rows, columns, x.pitch));
    uint32_t bits = (uint32_t)(uintptr_t)x.data | 256;
    prefer(
        (cublasLtMatmulPreferenceAttributes_t)(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + which),
        bits & -bits);
  }

  const Product &p;
  const cublasLtHandle_t handle = (cublasLtHandle_t)p.handle; /* which cuBLAS's manual allows */
  const THTensor &out, *const addend;
  bool sound = true;
  cublasLtMatmulDescOpaque_t how = {};
  cublasLtMatrixLayoutOpaque_t layouts[4] = {};
  cublasLtMatmulPreferenceOpaque_t preference = {};
  cublasLtMatmulHeuristicResult_t chosen = {};
};

/* The bits of an activation, or -1. The GELU is the one by tanh, and no accuracy is stated for it,
 * so it is not given floats that are to stay exact. */
int activationBits(THRow row, THDtype dtype) {
  if (row == TH_NO_ROW) return 0;
  if (row == TH_ROW_relu) return CUBLASLT_EPILOGUE_RELU;
  return row == TH_ROW_geluTanh && usesTensorCores(dtype) ? CUBLASLT_EPILOGUE_GELU : -1;
}

} // namespace

bool tryEpilogue(const Product &product, const THTensor &out, double alpha,
                 const THEpilogue &epilogue) {
  const THTensor *bias = epilogue.bias;
  int bits = activationBits(epilogue.activation.row, out.dtype);
  if (bits < 0 || out.dtype != product.dtype || out.size[0] > 1 ||
      (bias && !(TH_isContiguous(bias) && isAligned(*bias))) ||
      (epilogue.residual && !rowPitch(*epilogue.residual)))
    return false;
  if (bias) bits |= CUBLASLT_EPILOGUE_BIAS;
  auto kind = bits ? (cublasLtEpilogue_t)bits : CUBLASLT_EPILOGUE_DEFAULT;
  Call call(product, out, epilogue, kind);
  return call.choose() && (!(bits & CUBLASLT_EPILOGUE_RELU) || call.keepsNans(kind)) &&
         !TH_failed() && call.run(alpha);
}

} // namespace thc
