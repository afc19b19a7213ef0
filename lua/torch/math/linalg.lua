---Solvers and factorisations of float and double matrices, through LAPACK. As in Torch7, most
---matrix results are column-major. A `triangle` is 'U' for the upper one or 'L' for the lower.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local isLetter = require 'torch.internal.isLetter'

local C, scope = TH.C, TH.scope

-- Where TH leaves the results after the first.
local second, third = ffi.new('THTensor *[1]'), ffi.new('THTensor *[1]')

---Calls `change` on each of the values that is a tensor, in Lua or in C.
local function changeTensors(change, ...)
   local values = table.pack(...)
   for i = 1, values.n do
      local isTensor = type(values[i]) == 'cdata' or handles.kindOf(values[i]) == 'tensor'
      if isTensor and values[i] ~= nil then values[i] = change(values[i]) end
   end
   return unpack(values, 1, values.n)
end

local function toHost(x) return C.TH_toDevice(scope, x, C.TH_CPU) end

---LAPACK runs on the CPU, so matrices on a device go there and their results come back.
local function onAnyDevice(body)
   return function(first, ...)
      local device = handles.header(first).device
      if device == C.TH_CPU then return body(first, ...) end
      local function back(x) return C.TH_toDevice(scope, x, device) end
      return changeTensors(back, body(changeTensors(toHost, first, ...)))
   end
end

---@param name string
---@param gives string
---@param signature string
---@param body function
local function lapack(name, gives, signature, body)
   define(name) { { signature, onAnyDevice(body) }, gives = gives, functionOnly = true }
end

---The x for which a x = b, and the LU factors of a.
---```lua
---local a, b = torch.Tensor { { 2, 0 }, { 0, 4 } }, torch.Tensor { { 2 }, { 8 } }
---print((torch.gesv(b, a))) --> {{1}, {2}}
---```
lapack(
   'gesv',
   'columns columns',
   'tensor b, tensor a',
   function(b, a) return C.TH_gesv(scope, b, a, second), second[0] end
)

---The x that brings a x closest to b, the shortest if there are many, and the factors of a.
lapack(
   'gels',
   'columns columns',
   'tensor b, tensor a',
   function(b, a) return C.TH_gels(scope, b, a, second), second[0] end
)

---The x for which a x = b with one triangle of a, and a copy of a. `transpose` 'T' solves a' x = b,
---and `diagonal` 'U' takes the diagonal for ones.
lapack(
   'trtrs',
   'columns columns',
   'tensor b, tensor a, string triangle = "U", string transpose = "N", string diagonal = "N"',
   function(b, a, triangle, transpose, diagonal)
      local upper, unit =
         isLetter(triangle, 'U', 'L', 'trtrs'), isLetter(diagonal, 'U', 'N', 'trtrs')
      local x = C.TH_trtrs(scope, b, a, upper, isLetter(transpose, 'T', 'N', 'trtrs'), unit)
      return x, C.TH_transpose(scope, C.TH_clone(scope, C.TH_transpose(scope, a, 0, 1)), 0, 1)
   end
)

---The inverse of a square matrix.
---```lua
---print(torch.inverse(torch.Tensor { { 2, 1 }, { 1, 1 } })) --> {{1, -1}, {-1, 2}}
---```
lapack('inverse', 'columns', 'tensor a', function(a) return C.TH_inverse(scope, a) end)

---The Cholesky factor of a positive definite matrix.
lapack(
   'potrf',
   'columns',
   'tensor a, string triangle = "U"',
   function(a, triangle) return C.TH_potrf(scope, a, isLetter(triangle, 'U', 'L', 'potrf')) end
)

---The x for which a x = b, given the Cholesky factor of a.
lapack(
   'potrs',
   'columns',
   'tensor b, tensor factor, string triangle = "U"',
   function(b, factor, triangle)
      return C.TH_potrs(scope, b, factor, isLetter(triangle, 'U', 'L', 'potrs'))
   end
)

---The inverse of a, given its Cholesky factor.
lapack('potri', 'columns', 'tensor factor, string triangle = "U"', function(factor, triangle)
   local upper = isLetter(triangle, 'U', 'L', 'potri')
   return C.TH_potri(scope, factor, upper)
end)

---The Cholesky factor with pivoting, and the order of the rows as an IntTensor.
lapack(
   'pstrf',
   'columns columns',
   'tensor a, string triangle = "U"',
   function(a, triangle)
      return C.TH_pstrf(scope, a, isLetter(triangle, 'U', 'L', 'pstrf'), second), second[0]
   end
)

---The eigenvalues of a symmetric matrix in ascending order, and for `job` 'V' its eigenvectors.
lapack(
   'symeig',
   'columns columns',
   'tensor a, string job = "N", string triangle = "U"',
   function(a, job, triangle)
      local withVectors = isLetter(job, 'V', 'N', 'symeig')
      local upper = isLetter(triangle, 'U', 'L', 'symeig')
      return C.TH_symeig(scope, a, withVectors, upper, second), second[0]
   end
)

---The eigenvalues as rows of a real and an imaginary part, and for `job` 'V' the eigenvectors.
lapack(
   'eig',
   'tensor columns',
   'tensor a, string job = "N"',
   function(a, job) return C.TH_eig(scope, a, isLetter(job, 'V', 'N', 'eig'), second), second[0] end
)

---The u, s and v of a = u diag(s) v'. For `job` 'A', u and v are square.
---```lua
---local a = torch.randn(4, 3)
---local u, s, v = torch.svd(a)
---print(a:dist(u * torch.diag(s) * v:t()) < 1e-10) --> true
---```
lapack(
   'svd',
   'columns tensor tensor',
   'tensor a, string job = "S"',
   function(a, job)
      return C.TH_svd(scope, a, isLetter(job, 'A', 'S', 'svd'), second, third), second[0], third[0]
   end
)

---The q and r of the thin factorisation a = q r.
lapack(
   'qr',
   'columns tensor',
   'tensor a',
   function(a) return C.TH_qr(scope, a, second), second[0] end
)

---`torch.qr` as one matrix of r and Householder reflectors, and the reflectors' factors tau.
lapack(
   'geqrf',
   'columns columns',
   'tensor a',
   function(a) return C.TH_geqrf(scope, a, second), second[0] end
)

---The q that the results of `torch.geqrf` stand for.
lapack(
   'orgqr',
   'columns',
   'tensor reflectors, tensor tau',
   function(reflectors, tau) return C.TH_orgqr(scope, reflectors, tau) end
)

---q c with the q of `torch.orgqr`, or for `side` 'R' c q. `transpose` 'T' uses q'.
lapack(
   'ormqr',
   'columns',
   'tensor reflectors, tensor tau, tensor c, string side = "L", string transpose = "N"',
   function(reflectors, tau, c, side, transpose)
      local left = isLetter(side, 'L', 'R', 'ormqr')
      return C.TH_ormqr(scope, reflectors, tau, c, left, isLetter(transpose, 'T', 'N', 'ormqr'))
   end
)
