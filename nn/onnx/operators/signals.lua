---Spectra of short frames, and their windows. A complex number is a last dimension of 2.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'

local C, ops, operator = TH.C, arrays.ops, define.operator

---The transform is a product with a matrix, whose size is the square of this.
local LONGEST_FRAME = 8192

---The coefficients of the cosines that each is a sum of.
local WINDOWS =
   { Hann = { 0.5, -0.5 }, Hamming = { 25 / 46, -21 / 46 }, Blackman = { 0.42, -0.5, 0.08 } }

for name, terms in pairs(WINDOWS) do
   local about = { 'size:setting', periodic = define.flag(1), output_datatype = define.type(1) }
   operator(name .. 'Window', about, function(a, size)
      local count = arrays.numberOf(size)
      local turns =
         ops.divScalar(arrays.range(size, 0, count, C.TH_DOUBLE), count - (a.periodic and 0 or 1))
      local sum = arrays.full(turns, {}, 0)
      for k, term in ipairs(terms) do
         sum = ops.addScaled(sum, ops.cos(ops.mulScalar(turns, 2 * math.pi * (k - 1))), term)
      end
      return arrays.cast(sum, define.dtypeOf(a.output_datatype))
   end)
end

---What each of `length` elements, and each of its parts, adds to the two parts of each bin.
local function basisOf(x, length, parts, bins)
   local turn = ops.mulScalar(arrays.range(x, 0, length, C.TH_DOUBLE), 2 * math.pi / length)
   local cos, sin = arrays.castLike(ops.cos(turn), x), arrays.castLike(ops.sin(turn), x)
   local steps = ops.mul(ops.unsqueeze(arrays.range(x, 0, length), 1), arrays.range(x, 0, bins))
   local phases = ops.addScalar(ops.remainderScalar(steps, length), 1)
   local real, imaginary = arrays.stack({ cos, ops.neg(sin) }, 1), arrays.stack({ sin, cos }, 1)
   local rows = arrays.list(
      parts,
      function(i) return arrays.take(i == 1 and real or imaginary, 0, phases) end
   )
   return arrays.reshape(arrays.stack(rows, 0), { parts * length, bins * 2 })
end

local STFT =
   { 'signal frame_step:number window:fixed? frame_length:number?', onesided = define.flag(1) }
operator('STFT', STFT, function(a, x, step, window, length)
   x = arrays.rankOf(x) == 2 and ops.unsqueeze(x, 2) or x
   length = length or window and window:nElement() or arrays.sizeOf(x, 1)
   local parts, bins = arrays.sizeOf(x, 2), a.onesided and math.floor(length / 2) + 1 or length
   if parts > 2 then TH.raise('a number of its signal has %d parts', parts) end
   if length > LONGEST_FRAME then TH.raise('a frame can have up to %d samples', LONGEST_FRAME) end
   local frames = ops.unfold(x, 1, length, step)
   frames = ops.flatten(window and ops.mul(frames, window) or frames, 2, 3)
   local spectra = ops.matmul(frames, basisOf(x, length, parts, bins))
   return arrays.reshape(spectra, { arrays.sizeOf(x, 0), arrays.sizeOf(frames, 1), bins, 2 })
end)
