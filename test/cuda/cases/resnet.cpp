/* A small ResNet, trained by SGD with momentum on one batch. */
#include "harness.h"

namespace {

constexpr int64_t BATCH = 8, CLASSES = 4;

class ResNet {
 public:
  ResNet(THScope *scope, THDevice device, Layout layout)
      : s(scope), draws(scope, device, TH_FLOAT, CONTIGUOUS) {
    images = draws.input({BATCH, 3, 16, 16});
    if (layout == CHANNELS_LAST) images = TH_channelsLast(s, images, TH_FLOAT);
    labels = draws.whole(TH_FLOAT, {BATCH}, 1, CLASSES); /* as Torch7 programs have them */
    TH_setRecording(s, false);
    loss(); /* makes the parameters */
    TH_setRecording(s, true);
  }

  /* Takes a step, and leaves the loss before it in `record`, on the device. */
  void step(THTensor *record) {
    int64_t mark = TH_mark(s);
    THTensor *value = loss(), *seed = nullptr;
    THUpdate how = {TH_UPDATE_SGD, 0.08, 1e-4, 0, 0.9};
    for (size_t i = 1; i < sets.size(); i += 5) TH_fill(s, sets[i], 0);
    expect(TH_copy(s, record, TH_detach(s, value)) && TH_backward(s, 1, &value, &seed, 0) &&
           TH_updateAll(s, &how, sets.size() / 5, sets.data()));
    TH_release(s, mark);
  }

 private:
  THTensor *parameter(const Sizes &sizes, double low, double high) {
    if (5 * used == sets.size()) {
      THTensor *x = TH_clone(s, draws.input(sizes, low, high));
      sets.insert(sets.end(),
                  {x, TH_zeros(s, x, &x->shape), TH_zeros(s, x, &x->shape), nullptr, nullptr});
      expect(TH_requireGrad(x, sets[5 * used + 1]));
    }
    return sets[5 * used++];
  }

  /* A convolution and a batch normalisation, and if `relu` also the residual and a ReLU. */
  THTensor *unit(THTensor *x, int64_t planes, int64_t size, int64_t stride, bool relu,
                 THTensor *residual = nullptr) {
    expect(x);
    THConvolution how = {{stride, stride}, {size / 2, size / 2}, {1, 1}, 1};
    double bound = sqrt(6.0 / (double)(x->size[1] * size * size));
    x = TH_convolution(s, x, parameter({planes, x->size[1], size, size}, -bound, bound), nullptr,
                       &how);
    THTensor *weight = parameter({planes}, 1, 1), *bias = parameter({planes}, 0, 0), *moments[2];
    return relu ? TH_batchNormRelu(s, x, weight, bias, residual, nullptr, nullptr, 1e-5, moments)
                : TH_batchNormMeasured(s, x, weight, bias, 1e-5, moments);
  }

  THTensor *block(THTensor *x, int64_t planes, int64_t stride) {
    THTensor *shortcut = stride == 1 ? x : unit(x, planes, 1, stride, false);
    return unit(unit(x, planes, 3, stride, true), planes, 3, 1, true, shortcut);
  }

  THTensor *loss() {
    THPooling halving = {2, {3, 3}, {2, 2}, {1, 1}, {1, 1}},
              global = {2, {4, 4}, {1, 1}, {0, 0}, {1, 1}};
    used = 0;
    THTensor *x = TH_maxPool(s, TH_relu(s, unit(images, 8, 3, 1, false)), &halving, nullptr);
    x = TH_averagePool(s, block(block(x, 8, 1), 16, 2), &global);
    THTensor *weight = parameter({CLASSES, 16}, -0.25, 0.25), *bias = parameter({CLASSES}, 0, 0);
    x = TH_linear(s, TH_reshape(s, x, TH_SHAPE(BATCH, 16)), weight, bias);
    return TH_crossEntropy(s, x, labels, nullptr, -100, 0, TH_LOSS_MEAN);
  }

  THScope *s;
  Trial draws;
  THTensor *images, *labels;
  std::vector<THTensor *> sets; /* as TH_updateAll takes them */
  size_t used = 0;
};

std::vector<double> train(THScope *s, THDevice device, Layout layout, int64_t steps) {
  ResNet net(s, device, layout);
  THTensor *losses = TH_empty(s, TH_FLOAT, device, TH_SHAPE(steps));
  for (int64_t i = 0; i < steps; i++) net.step(TH_select(s, losses, 0, i));
  return valuesOf(s, losses);
}

} // namespace

/* A rounding can flip a ReLU or a maximum, and training then amplifies the difference. */
CASE("resnet: trains to the CPU's losses, in both layouts") {
  std::vector<double> wanted = train(s, TH_CPU, CONTIGUOUS, 14);
  EXPECT(wanted.back() < wanted.front() / 2);
  expectClose(wanted, train(s, GPU, CONTIGUOUS, 14), 2e-3, "the loss");
  expectClose(wanted, train(s, GPU, CHANNELS_LAST, 14), 2e-3, "the channels-last loss");
}

CASE("resnet: a steady step neither allocates nor waits") {
  if (TH_backendOf(GPU)->uncached) skip("the cache is off");
  ResNet net(s, GPU, CONTIGUOUS);
  THTensor *loss = TH_empty(s, TH_FLOAT, GPU, TH_SCALAR_SHAPE);
  THMemoryStats before, after;
  net.step(loss);
  TH_memoryStats(GPU, &before);
  THCCounts first = isEmulated() ? emulatedCounts() : THCCounts{};
  net.step(loss);
  TH_memoryStats(GPU, &after);
  EXPECT(after.systemRequests == before.systemRequests && after.liveBytes == before.liveBytes);
  if (!isEmulated()) return;
  THCCounts second = emulatedCounts();
  EXPECT(second.launches > first.launches && second.waits == first.waits);
  EXPECT(second.allocations == first.allocations && second.rankings == first.rankings);
}
