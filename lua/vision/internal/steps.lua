---Running a transform, which may be one of ours or anything else that a program can call.
local Encoded = require 'vision.internal.Encoded'

local steps = {}

---The `forward` methods that take an Encoded. It is the method that is marked, and not the class,
---so that one that a program overrides gets a tensor.
---@type table<function, true>
steps.takesEncoded = {}

local function hasForward(value) return type(value) == 'table' and value.forward ~= nil end

---@type torch.OptionKind
steps.KIND = {
   text = 'a transform or a function',
   accepts = function(value)
      if type(value) ~= 'table' then return type(value) == 'function' end
      -- `ToTensor` in place of `ToTensor()`.
      if rawequal(value.__constructor, value) then return false end
      return hasForward(value) or (getmetatable(value) or {}).__call ~= nil
   end,
}

---@param transform? table|function
---@param x any
---@param labels? torch.Tensor those of a batch
---@return any x an Encoded only if x is one, and the transform has not looked at it
---@return torch.Tensor? labels
function steps.run(transform, x, labels)
   if not transform then return x, labels end
   if not hasForward(transform) then return (transform(Encoded.decoded(x))), labels end
   if not steps.takesEncoded[transform.forward] then x = Encoded.decoded(x) end
   local result, mixed = transform:forward(x, labels)
   return result, labels and (mixed or labels)
end

---What a dataset gives for an image and its class.
---@param dataset vision.DatasetOptions
---@param picture any
---@param class integer
---@return any picture
---@return any target
function steps.sample(dataset, picture, class)
   picture = Encoded.decoded((steps.run(dataset.transform, picture)))
   return picture, (steps.run(dataset.targetTransform, class))
end

return steps
