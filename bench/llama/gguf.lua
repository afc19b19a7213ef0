---A GGUF file for llama.cpp with the shapes of a Llama, and the types that its quantiser would
---choose. The weights repeat one random row, since their values do not affect its speed.
local ffi = require 'ffi'

local function packed(ctype, value)
   return ffi.string(ffi.new(ctype .. '[1]', value), ffi.sizeof(ctype))
end
local function u32(n) return packed('uint32_t', n) end
local function u64(n) return packed('uint64_t', n) end
local function text(s) return u64(#s) .. s end

local function bytesOf(x) return ffi.string(x:data(), x:nElement() * x:elementSize()) end

local function block(bytes)
   return bytesOf(torch.FloatTensor({ 0.002 }):half())
      .. bytesOf(torch.ByteTensor(bytes):random(0, 127):mul(2):add(1))
end

local function weights() return torch.FloatTensor(32):normal(0, 0.05) end

---Each type's number, and 32 of its weights.
local TYPES = {
   F32 = { 0, bytesOf(torch.FloatTensor(32):fill(1)) },
   F16 = { 1, bytesOf(weights():half()) },
   Q4_0 = { 2, block(16) },
   Q8_0 = { 8, block(32) },
   BF16 = { 30, bytesOf(weights():bfloat16()) },
}

local function settingsOf(config)
   local function count(n) return u32(4) .. u32(n) end
   local function number(x) return u32(6) .. packed('float', x) end
   return {
      ['general.architecture'] = u32(8) .. text 'llama',
      ['tokenizer.ggml.model'] = u32(8) .. text 'none',
      ['llama.vocab_size'] = count(config.vocab_size),
      ['llama.context_length'] = count(config.max_position_embeddings),
      ['llama.embedding_length'] = count(config.hidden_size),
      ['llama.feed_forward_length'] = count(config.intermediate_size),
      ['llama.block_count'] = count(config.num_hidden_layers),
      ['llama.attention.head_count'] = count(config.num_attention_heads),
      ['llama.attention.head_count_kv'] = count(config.num_key_value_heads),
      ['llama.attention.layer_norm_rms_epsilon'] = number(config.rms_norm_eps),
      ['llama.rope.freq_base'] = number(config.rope_theta),
   }
end

---@return table[] tensors the name, the type and the sizes of each, the innermost first
local function tensorsOf(config, kind)
   local width, inner = config.hidden_size, config.intermediate_size
   local keys = width / config.num_attention_heads * config.num_key_value_heads
   local tensors = {
      { 'token_embd', kind == 'Q4_0' and 'Q8_0' or kind, width, config.vocab_size },
      { 'output_norm', 'F32', width },
   }
   for layer = 0, config.num_hidden_layers - 1 do
      for _, tensor in ipairs {
         { 'attn_norm', 'F32', width },
         { 'attn_q', kind, width, width },
         { 'attn_k', kind, width, keys },
         { 'attn_v', kind, width, keys },
         { 'attn_output', kind, width, width },
         { 'ffn_norm', 'F32', width },
         { 'ffn_gate', kind, width, inner },
         { 'ffn_up', kind, width, inner },
         { 'ffn_down', kind, inner, width },
      } do
         tensor[1] = ('blk.%d.%s'):format(layer, tensor[1])
         table.insert(tensors, tensor)
      end
   end
   return tensors
end

local function aligned(bytes) return bytes .. ('\0'):rep(-#bytes % 32) end

---@param path string
---@param config table a `config.json` with a tied head
---@param kind 'F16'|'BF16'|'Q8_0'|'Q4_0'
return function(path, config, kind)
   local header, elements, offset, settings = {}, {}, 0, 0
   for key, value in pairs(settingsOf(config)) do
      header[#header + 1], settings = text(key) .. value, settings + 1
   end
   for i, tensor in ipairs(tensorsOf(config, kind)) do
      local name, type, columns, rows =
         tensor[1] .. '.weight', TYPES[tensor[2]], tensor[3], tensor[4]
      local sizes = rows and u32(2) .. u64(columns) .. u64(rows) or u32(1) .. u64(columns)
      header[#header + 1] = text(name) .. sizes .. u32(type[1]) .. u64(offset)
      elements[i] = aligned(type[2]:rep(columns * (rows or 1) / 32))
      offset = offset + #elements[i]
   end
   local file = assert(io.open(path, 'wb'))
   assert(
      file:write(
         aligned('GGUF' .. u32(3) .. u64(#elements) .. u64(settings) .. table.concat(header))
      )
   )
   assert(file:write(unpack(elements)))
   assert(file:close())
end
