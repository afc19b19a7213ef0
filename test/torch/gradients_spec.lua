-- Torch7's differentiable functions, in each call form that they have.
local gradcheck = require 'test.support.gradcheck'

-- A row is a name, its arguments and its forms: f is torch.name(...), r the same with a result
-- argument, m a method, i a method in place. An argument that is a list of sizes is differentiated.
local V, M, W, S, B = { 3 }, { 2, 3 }, { 3, 2 }, { 3, 3 }, { 2, 2, 2 }
local picks, rows = torch.LongTensor { 2, 1, 2 }, torch.LongTensor { { 3, 1 }, { 2, 3 } }
local mask = torch.ByteTensor { { 1, 0, 1 }, { 0, 0, 1 } }

local cases = {
   { 'add', { M, 2 }, 'fri' },
   { 'add', { M, 2, V }, 'fri' },
   { 'csub', { M, 2, W }, 'fri' },
   { 'mul', { M, 2 }, 'fri' },
   { 'div', { M, 2 }, 'fri' },
   { 'pow', { M, 1.5 }, 'fri' },
   { 'pow', { 2.5, M }, 'fr' },
   { 'fmod', { M, 0.37 }, 'fri' },
   { 'remainder', { M, -0.37 }, 'fri' },
   { 'lshift', { M, 2 }, 'fri' },
   { 'rshift', { M, 2 }, 'fri' },
   { 'clamp', { M, 0.4, 0.6 }, 'fri' },
   { 'cmax', { M, 0.5 }, 'fri' },
   { 'cmin', { M, 0.5 }, 'fri' },
   { 'lerp', { V, V, 0.3 }, 'fri' },
   { 'addcmul', { V, 2, V, V }, 'fri' },
   { 'addcdiv', { V, 2, V, V }, 'fri' },

   { 'mm', { M, W }, 'fr' },
   { 'mv', { M, V }, 'fr' },
   { 'ger', { V, V }, 'fr' },
   { 'bmm', { B, B }, 'fr' },
   { 'dot', { M, W }, 'fm' },
   { 'cross', { M, M, 2 }, 'fr' },
   { 'addmm', { S, 2, W, M }, 'fri' },
   { 'addmv', { V, 2, S, V }, 'fri' },
   { 'addr', { S, 2, V, V }, 'fri' },
   { 'baddbmm', { B, 2, B, B }, 'fri' },
   { 'addbmm', { { 2, 2 }, 2, B, B }, 'fri' },
   { 'conv2', { S, { 2, 2 }, 'F' }, 'fr' },
   { 'xcorr2', { S, { 2, 2 } }, 'fr' },
   { 'conv3', { B, { 1, 2, 2 } }, 'fr' },
   { 'xcorr3', { B, { 1, 2, 2 }, 'F' }, 'fr' },

   { 'norm', { M, 3 }, 'fm' },
   { 'norm', { M, 1.5, 2 }, 'frm' },
   { 'dist', { M, M, 3 }, 'fm' },
   { 'renorm', { M, 2, 1, 0.5 }, 'fri' },
   { 'trace', { S }, 'fm' },
   { 'kthvalue', { M, 2, 2 }, 'fRm' },
   { 'topk', { M, 2, 2 }, 'fRm' },

   { 'cat', { M, M, 1 }, 'frm' },
   { 'diag', { V, 1 }, 'frm' },
   { 'diag', { S }, 'frm' },
   { 'tril', { S }, 'frm' },
   { 'triu', { S, 1 }, 'frm' },
   { 'reshape', { M, 3, 2 }, 'frm' },
   { 'repeatTensor', { M, 2, 1 }, 'frm' },
   { 'squeeze', { { 2, 1, 3 } }, 'fm' },
   { 'narrow', { M, 2, 2, 2 }, 'm' },
   { 'select', { M, 2, 2 }, 'm' },
   { 'sub', { M, 1, 1, 2, 3 }, 'm' },
   { 'transpose', { M, 1, 2 }, 'm' },
   { 't', { M }, 'm' },
   { 'permute', { B, 3, 1, 2 }, 'm' },
   { 'unfold', { M, 2, 2, 1 }, 'm' },
   { 'view', { M, -1 }, 'fm' },
   { 'expand', { { 2, 1 }, 2, 3 }, 'fm' },
   { 'clone', { M }, 'm' },
   { 'contiguous', { M }, 'm' },

   { 'index', { M, 2, picks }, 'm' },
   { 'gather', { M, 2, rows }, 'frm' },
   { 'maskedSelect', { M, mask }, 'm' },
   { 'maskedFill', { M, mask, 2 }, 'i' },
   { 'maskedCopy', { M, mask, V }, 'i' },
   { 'indexAdd', { M, 2, picks, M }, 'i' },
   { 'indexCopy', { M, 2, picks, M }, 'i' },
   { 'indexFill', { M, 2, picks, 2 }, 'i' },
   { 'scatter', { M, 2, rows, { 2, 2 } }, 'i' },

   { 'inverse', { S }, 'fr' },
   { 'gesv', { W, S }, 'f' },
   { 'trtrs', { W, S }, 'f' },
   { 'potrs', { W, S }, 'fr' },
   { 'potri', { S }, 'fr' },
   { 'gels', { W, W }, 'f' },
   { 'gels', { M, M }, 'f' },
   { 'gels', { V, S }, 'f' },
}

local function addAll(names, arguments, forms)
   for name in names:gmatch('%S+') do
      table.insert(cases, { name, arguments, forms })
   end
end

addAll('abs acos asin atan ceil cinv cos cosh exp floor frac log log1p neg round', { V }, 'fri')
addAll('rsqrt sigmoid sign sin sinh sqrt tan tanh trunc', { V }, 'fri')
addAll('add csub cmul cdiv cpow cfmod cremainder cmax cmin atan2 clshift crshift', { V, V }, 'fri')
addAll('sum prod mean var std max min norm', { M }, 'fm')
addAll('sum prod mean var std cumsum cumprod', { M, 2 }, 'frm')
addAll('max min median mode sort', { M, 2 }, 'fRm')

local FORMS = {
   f = function(name, ...) return torch[name](...) end,
   r = function(name, ...) return torch[name](torch.Tensor(), ...) end,
   R = function(name, ...) return torch[name](torch.Tensor(), torch.LongTensor(), ...) end,
   m = function(name, x, ...) return x[name](x, ...) end,
   i = function(name, x, ...)
      local copy = x:clone()
      copy[name](copy, ...)
      return copy
   end,
}

-- Elements from 0.2 to 0.8, and square matrices that are far from singular.
local function drawn(sizes)
   local x = torch.rand(unpack(sizes)) * 0.6 + 0.2
   return sizes == S and x + torch.eye(3) * 2 or x
end

local function check(name, arguments, form)
   local inputs = {}
   for _, argument in ipairs(arguments) do
      if type(argument) == 'table' then table.insert(inputs, drawn(argument)) end
   end
   gradcheck(function(...)
      local given, leaves = {}, { ... }
      for i, argument in ipairs(arguments) do
         given[i] = type(argument) == 'table' and table.remove(leaves, 1) or argument
      end
      -- Squaring makes the gradient that arrives depend on the inputs, as second derivatives need.
      return FORMS[form](name, unpack(given)) ^ 2
   end, inputs, { second = form == 'f' or form == 'i', tolerance = 1e-5 })
end

describe('the gradients of', function()
   for _, case in ipairs(cases) do
      local name, arguments, forms = unpack(case)
      it(('%s with %d arguments agree with finite differences'):format(name, #arguments), function()
         for form in forms:gmatch('.') do
            check(name, arguments, form)
         end
      end)
   end

   -- The signs of vectors are arbitrary, so only their squares are compared.
   local function squares(...)
      local parts = {}
      for i, x in ipairs { ... } do
         parts[i] = x:clone():view(-1) ^ 2
      end
      return torch.cat(parts)
   end

   for _, sizes in ipairs { M, W, S } do
      it(('svd and qr of %dx%d agree with finite differences'):format(unpack(sizes)), function()
         for _, f in ipairs {
            function(a) return squares(torch.svd(a)) end,
            function(a) return (select(2, torch.svd(a, 'A'))) end,
            function(a) return squares(torch.qr(a)) end,
            function(a) return squares((torch.qr(a))) end,
            function(a) return squares(select(2, torch.qr(a))) end,
         } do
            gradcheck(f, { drawn(sizes) }, { second = true, tolerance = 1e-5 })
         end
      end)
   end

   it('symeig and potrf agree with finite differences on symmetric matrices', function()
      for _, f in ipairs {
         function(a) return squares(torch.symeig(a + a:t(), 'V')) end,
         function(a) return (torch.symeig(a + a:t(), 'N', 'L')) end,
         function(a) return torch.potrf(a + a:t()) end,
      } do
         gradcheck(f, { drawn(S) }, { second = true, tolerance = 1e-5 })
      end
   end)

   it('a factorisation that has none are an error that names it', function()
      for _, name in ipairs { 'eig', 'geqrf', 'pstrf' } do
         local result = torch[name](torch.eye(2):requireGrad())
         assert.raises(function() result:sum():backward() end, name, 'no derivative')
      end
   end)
end)
