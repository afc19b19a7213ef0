---Estimates of the diagonal of the Hessian, by which to scale learning rates (LeCun et al.,
---"Efficient BackProp"). After `nn.hessian.enable()`, modules have three more methods, which are to
---second derivatives what the backward passes are to gradients:
---
---    module:initDiagHessianParameters()
---    module:updateDiagHessianInput(input, diagHessianOutput)   -- sets diagHessianInput
---    module:accDiagHessianParameters(input, diagHessianOutput) -- diagHessianWeight, ...Bias
---
---`parameters` and `getParameters` then return those estimates as a third value.
---@class nn.hessian
nn.hessian = {}

---Adds the methods. Calling it again does nothing.
function nn.hessian.enable() require 'nn.tools.internal.hessian' end
