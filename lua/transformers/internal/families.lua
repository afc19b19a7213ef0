---The families of models, by the `model_type` of their configurations.
local tablex = require 'pl.tablex'

---What loading, saving and adapting need to know of a family.
---@class transformers.Family
---@field Model function makes a `transformers.Model` whose parameters are blanks
---@field Body fun(config: transformers.Config): nn.Block
---@field prefix string the name of the body, which a file without a head leaves out
---@field architectures table<transformers.Head, string> Hugging Face's class for each head
---@field words? string the name of the body's table of tokens
---@field adapted string[] the layers that LoRA adapts by default, as in PEFT
---@field derived string[] how the names end of tensors that some files have, and nothing reads
---@field renamed? string[][] patterns and replacements that give the layers' names in adapters
---@field isTied? boolean whether the language head is by default that table
---@field isTransposed? boolean whether files have the body's matrices as inputs x outputs
---@field splits? fun(body: nn.Block, config: table): table<string, torch.Sbp> how the layers'
---weights are shared out
---@field links? fun(body: nn.Block, head: nn.Module): table[] each a function and the modules that
---it takes
---@field summary? table how a sequence is classified

---@type table<string, transformers.Family>
local families = {}

for _, file in ipairs { 'bert', 'gpt2', 'llama', 'vit' } do
   tablex.update(families, require('transformers.models.' .. file))
end

return families
