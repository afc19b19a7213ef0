---Deals the public names out to the pages of the reference, in the order of the source.
local catalogue = require 'th.catalogue'
local classes = require 'torch.internal.classes'
local names = require 'tools.manual.names'
local reference = require 'th.reference'

-- A path, a title, and any further paths. A name goes to the page with the longest path that its
-- source file's starts with. What none takes stays on its package's own page.
local TOPICS = {
   { 'torch/tensor/', 'Tensor' },
   { 'torch/tensor/views', 'Views' },
   { 'torch/math/construct', 'Making tensors' },
   { 'torch/math/operators', 'Operators' },
   { 'torch/math/pointwise', 'Element-wise maths' },
   { 'torch/math/reduce', 'Reductions' },
   { 'torch/math/order', 'Sorting' },
   { 'torch/math/index', 'Indexing' },
   { 'torch/math/products', 'Products' },
   { 'torch/math/convolve', 'Convolution' },
   { 'torch/math/linalg', 'Linear algebra', 'torch/linalg' },
   { 'torch/random', 'Random numbers' },
   { 'torch/autograd', 'Autograd' },
   { 'torch/data/', 'Loading data' },
   { 'torch/distributed/', 'Distributed' },
   { 'torch/storage', 'Storage' },
   { 'torch/io/', 'Files', 'torch/safetensors', 'torch/pytorch', 'torch/numpy', 'torch/hub' },
   { 'torch/class', 'Classes' },
   { 'torch/utils/', 'Utilities', 'torch/profile' },
   { 'nn/Module', 'Module', 'nn/state' },
   { 'nn/containers/', 'Containers' },
   { 'nn/layers/linear/', 'Linear layers' },
   { 'nn/layers/activation/', 'Activations', 'nn/legacy/cudnn' },
   { 'nn/layers/convolution/', 'Convolutions' },
   { 'nn/layers/pooling/', 'Pooling' },
   { 'nn/layers/normalization/', 'Normalisation' },
   { 'nn/layers/noise/', 'Dropout and noise' },
   { 'nn/layers/shape/', 'Shape layers' },
   { 'nn/layers/resample/', 'Padding and upsampling' },
   { 'nn/layers/reduction/', 'Reduction layers' },
   { 'nn/layers/table/', 'Table layers' },
   { 'nn/layers/', 'Modern layers' },
   { 'nn/criterions/', 'Losses', 'nn/Criterion' },
   { 'nn/functional/', 'Functional' },
   { 'nn/Graph', 'Graph' },
   { 'nn/utils', 'Utilities', 'nn/clip' },
   { 'nn/tools/', 'Tools', 'nn/THNN' },
   { 'optim/classic/', 'Methods' },
   { 'optim/modern/', 'Optimizers and schedulers' },
   { 'optim/report/', 'Reports' },
   { 'vision/datasets/', 'Datasets' },
   { 'vision/models/', 'Models' },
   { 'vision/transforms/', 'Transforms' },
   { 'vision/transforms/functional/', 'Functional transforms' },
}

local OPERATORS = { 'add', 'sub', 'mul', 'div', 'mod', 'pow', 'unm' }

---@class manual.Listing
---@field name string
---@field entry th.Entry
---@field owner? string the class whose heading it stands under
---@field order string sorts as the source does

---@class manual.Page
---@field package string
---@field title string
---@field path string below the manual's root
---@field introduction? string
---@field listings manual.Listing[]

local index = catalogue.read()

local function sourceOf(comment) return comment.path:match('.*/lua/5%.1/(.*)') end

---Whether a method only overrides one that an ancestor describes.
local function isOverride(name, owner)
   local known = index.subjects[name]
   if known and not known.field and #known.comment.prose > 0 then return false end
   for class in catalogue.lineage(index.classes[owner] and index.classes[owner].parent) do
      if reference.lookup(class.class .. name:sub(#owner + 1)) then return true end
   end
   return false
end

---The public names, with one for all types of tensor or storage, and without overrides.
local function listedNames()
   local listed = {}
   for _, name in ipairs(names()) do
      local owner, member = name:match('^(.*)%.([^.]+)$')
      local family = owner:match('^torch%.%w*(Tensor)$') or owner:match('^torch%.%w*(Storage)$')
      owner = family and 'torch.' .. family or owner
      local isTwin = family == 'Tensor' and torch[member] and index.subjects['torch.' .. member]
      local own = index.subjects[owner .. '.' .. member]
      if isTwin and own and #own.comment.prose > 0 then isTwin = false end
      local isPrivate = own and own.comment.isPrivate
      if not isTwin and not isPrivate and not isOverride(name, owner) then
         listed[family == 'Storage' and member == 'string' and name or owner .. '.' .. member] =
            owner
      end
   end
   for _, operator in ipairs(OPERATORS) do
      listed['torch.Tensor.__' .. operator .. '__'] = 'torch.Tensor'
   end
   return listed
end

local function orderOf(name, comment)
   local place = 0
   for i, subject in ipairs(comment.subjects) do
      if subject.name == name then place = i end
   end
   return ('%s %5d %3d %s'):format(
      sourceOf(comment):gsub('init%.lua$', '!'),
      comment.line,
      place,
      name
   )
end

---The methods of a class follow it. Those of tensors are too many, and go by topic.
---@return manual.Listing
local function listingOf(name, owner)
   local entry = assert(reference.lookup(name), name .. ' has no entry')
   local comment = index.subjects[name] and index.subjects[name].comment or entry.comment
   local order = orderOf(name, index.classes[name] or comment)
   local isMethod = index.subjects[name] and index.subjects[name].subject.isMethod
   if
      owner == 'torch.Tensor' or not (isMethod or classes.byName[owner] or owner == 'torch.Storage')
   then
      return { name = name, entry = entry, order = order }
   end
   local class = assert(reference.lookup(owner), owner .. ' has no entry').comment
   return {
      name = name,
      entry = entry,
      owner = owner,
      order = orderOf(owner, class) .. ' ' .. order,
   }
end

---The comment at the head of a file, if it stands for the whole file.
local function introductionOf(source)
   for _, comment in ipairs(index.comments) do
      if sourceOf(comment) == source then
         local isHead = comment.line == #comment.prose + 1 and #comment.subjects == 0
         return isHead and reference.proseOf(comment) or nil
      end
   end
end

---@return manual.Page[] pages each package's own, then its topics
---@return table<string, manual.Page> byPrefix
local function emptyPages()
   local pages, byPrefix = {}, {}
   local function add(name, prefix, title, file, introduction)
      local path = ('reference/%s/%s.md'):format(name, file)
      byPrefix[prefix] =
         { package = name, title = title, path = path, introduction = introduction, listings = {} }
      table.insert(pages, byPrefix[prefix])
   end
   for _, name in ipairs(catalogue.PACKAGES) do
      add(name, name .. '/', name, 'index', reference.lookup(name).description)
      for _, topic in ipairs(TOPICS) do
         local prefix, title = topic[1], topic[2]
         if prefix:match('^%a+') == name then
            add(name, prefix, title, title:lower():gsub(' ', '-'), introductionOf(prefix .. '.lua'))
            for i = 3, #topic do
               byPrefix[topic[i]] = byPrefix[prefix]
            end
         end
      end
   end
   return pages, byPrefix
end

---@return manual.Page[]
return function()
   local pages, byPrefix = emptyPages()
   for name, owner in pairs(listedNames()) do
      local listing = listingOf(name, owner)
      local prefix = listing.order
      while not byPrefix[prefix] do
         prefix = prefix:sub(1, -2)
      end
      table.insert(byPrefix[prefix].listings, listing)
   end
   local filled = {}
   for _, page in ipairs(pages) do
      table.sort(page.listings, function(a, b) return a.order < b.order end)
      if #page.listings > 0 or page.title == page.package then table.insert(filled, page) end
   end
   return filled
end
