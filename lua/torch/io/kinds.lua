---What a file that is not in Torch7's format is, by how it starts.
local Range = require 'torch.io.Range'

local kinds = {}

---So many bytes tell.
kinds.HEAD = 262

---@alias torch.internal.FileKind 'safetensors'|'zip'|'pickle'|'tar'|'npy'|'onnx'

-- A safetensors file comes first, as its length can look like any other start.
local SIGNS = {
   {
      '^....%z%z%z%z{',
      'it is a safetensors file, which torch.safetensors.load reads',
      'safetensors',
   },
   { '^PK\3\4', 'it is a zip archive', 'zip' },
   { '^PK\5\6', 'it is an empty zip archive', 'zip' },
   { '^\128[\2-\5]', 'it is a Python pickle, such as an early file of PyTorch', 'pickle' },
   { '^' .. ('.'):rep(257) .. 'ustar', 'it is a tar archive', 'tar' },
   { '^\147NUMPY', 'it is a file of NumPy, which torch.numpy.load reads', 'npy' },
   { '^\8[\1-\31][\18\58\66]', 'it is an ONNX model, which torch.onnx.load reads', 'onnx' },
   { '^$', 'it is empty' },
   { '^\31\139', 'it is compressed with gzip; unpack it first' },
   { '^[%s\239\187\191]*<', 'it is an HTML page, as a failed download leaves' },
   { '^version https://git%-lfs', 'it is a Git LFS pointer; fetch the file with git lfs pull' },
}

---@param head string
---@return torch.internal.FileKind? kind if it is one that can be read
---@return string? description
function kinds.of(head)
   for _, sign in ipairs(SIGNS) do
      if head:find(sign[1]) then return sign[3], sign[2] end
   end
end

---The same for an open file, which must be able to seek.
---@param stream torch.internal.Stream
---@return torch.internal.FileKind?
---@return string? description
function kinds.ofFile(stream)
   local file = Range.ofFile(stream)
   return kinds.of(file:readString(math.min(file.size, kinds.HEAD)))
end

---Whether `torch.save` of some release of PyTorch writes files of a kind.
---@param kind? torch.internal.FileKind
---@return boolean
function kinds.mayBePytorch(kind) return kind == 'zip' or kind == 'pickle' or kind == 'tar' end

return kinds
