---The normalizers and pre-tokenizers of tokenizer.json, each as steps of an engine.
local option = require 'torch.internal.options'
local patterns = require 'transformers.internal.tokenizer.patterns'

local flag, text = option.flag, option.text

local steps = {}

---Adds the steps of one component.
---@class transformers.StepAdder
---@field rewrite fun(rewrite: string, argument?: string)
---@field replace fun(kind: string, pattern: string, content: string)
---@field split fun(kind: string, pattern: string, behavior: string, invert?: boolean)

---@alias transformers.StepReader fun(add: transformers.StepAdder, part: transformers.Part)

---@return transformers.StepReader
local function rewriting(rewrite)
   return function(add) add.rewrite(rewrite) end
end

---@type table<string, transformers.StepReader>
local normalizers = {
   NFD = rewriting('TOK_NFD'),
   NFKD = rewriting('TOK_NFKD'),
   NFC = rewriting('TOK_NFC'),
   NFKC = rewriting('TOK_NFKC'),
   Lowercase = rewriting('TOK_LOWERCASE'),
   StripAccents = rewriting('TOK_DROP_MARKS'),
   ByteLevel = rewriting('TOK_SPELL_BYTES'),
}

function normalizers.BertNormalizer(add, part)
   local lowercase = part:get('lowercase', flag, true)
   if part:get('clean_text', flag, true) then add.rewrite('TOK_CLEAN') end
   if part:get('handle_chinese_chars', flag, true) then add.rewrite('TOK_SPACE_CHINESE') end
   if part:get('strip_accents', flag, lowercase) then
      add.rewrite('TOK_NFD')
      add.rewrite('TOK_DROP_NONSPACING')
   end
   if lowercase then add.rewrite('TOK_LOWERCASE') end
end

function normalizers.Strip(add, part)
   if part:need('strip_left', flag) then add.replace('TOK_REGEX', [[\A\s+]], '') end
   -- Trying only the start of each run keeps this linear.
   if part:need('strip_right', flag) then add.replace('TOK_REGEX', [[(?<!\s)\s++\z]], '') end
end

function normalizers.Nmt(add)
   add.replace('TOK_REGEX', [[[\x01-\x08\x0B\x0E-\x1F\x7F\x8F\x9F]+]], '')
   local spaces = [[\t\n\f\r\x{1680}\x{200B}-\x{200F}\x{2028}\x{2029}\x{2581}\x{FEFF}\x{FFFD}]]
   add.replace('TOK_REGEX', '[' .. spaces .. ']', ' ')
end

function normalizers.Prepend(add, part) add.rewrite('TOK_PREPEND', part:need('prepend', text)) end

function normalizers.Replace(add, part)
   local kind, pattern = patterns.read(part)
   add.replace(kind, pattern, part:need('content', text))
end

function normalizers.Precompiled(add, part)
   add.rewrite('TOK_CHARSMAP', part:need('precompiled_charsmap', text))
end

---@type table<string, transformers.StepReader>
local preTokenizers = {}

local BEHAVIOR = option.oneOf {
   Removed = 'TOK_REMOVED',
   Isolated = 'TOK_ISOLATED',
   MergedWithPrevious = 'TOK_MERGED_WITH_PREVIOUS',
   MergedWithNext = 'TOK_MERGED_WITH_NEXT',
   Contiguous = 'TOK_CONTIGUOUS',
}

function preTokenizers.Split(add, part)
   local kind, pattern = patterns.read(part)
   add.split(kind, pattern, part:need('behavior', BEHAVIOR), part:get('invert', flag))
end

function preTokenizers.WhitespaceSplit(add) add.split('TOK_WHITESPACE', '', 'TOK_REMOVED') end

function preTokenizers.Whitespace(add)
   local word = patterns.WORD .. [[\x{200C}\x{200D}]]
   add.split('TOK_REGEX', ('[%s]+|[^%s\\s]+'):format(word, word), 'TOK_REMOVED', true)
end

function preTokenizers.Punctuation(add, part)
   add.split('TOK_PUNCTUATION', '', part:get('behavior', BEHAVIOR, 'TOK_ISOLATED'))
end

function preTokenizers.BertPreTokenizer(add)
   add.split('TOK_WHITESPACE', '', 'TOK_REMOVED')
   add.split('TOK_PUNCTUATION', '', 'TOK_ISOLATED')
end

function preTokenizers.Digits(add, part)
   local isEachAlone = part:need('individual_digits', flag)
   add.split('TOK_NUMERIC', '', isEachAlone and 'TOK_ISOLATED' or 'TOK_CONTIGUOUS')
end

function preTokenizers.CharDelimiterSplit(add, part)
   add.split('TOK_LITERAL', part:need('delimiter', steps.CHARACTER), 'TOK_REMOVED')
end

local GPT2_WORDS = [['s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+]]

function preTokenizers.ByteLevel(add, part)
   if part:need('add_prefix_space', flag) then add.rewrite('TOK_BEGIN_WITH', ' ') end
   if part:get('use_regex', flag, true) then add.split('TOK_REGEX', GPT2_WORDS, 'TOK_ISOLATED') end
   add.rewrite('TOK_SPELL_BYTES')
end

local function isCharacter(value)
   return type(value) == 'string' and value:find('^[^\128-\191][\128-\191]*$') ~= nil
end

---@type torch.OptionKind
steps.CHARACTER = { text = 'one character', accepts = isCharacter }

local SCHEME =
   option.oneOf { always = 'TOK_BEGIN_WITH', first = 'TOK_BEGIN_TEXT_WITH', never = false }

---The settings of a Metaspace, which is both a pre-tokenizer and a decoder.
---@param part transformers.Part
---@return string replacement what stands for a space
---@return string|false prepending the rewrite that puts one first
function steps.metaspace(part)
   local prepending = part:get('prepend_scheme', SCHEME, 'TOK_BEGIN_WITH')
   return part:need('replacement', steps.CHARACTER),
      part:get('add_prefix_space', flag, true) and prepending
end

function preTokenizers.Metaspace(add, part)
   local replacement, prepending = steps.metaspace(part)
   add.replace('TOK_LITERAL', ' ', replacement)
   if prepending then add.rewrite(prepending, replacement) end
   if part:get('split', flag, true) then
      add.split('TOK_LITERAL', replacement, 'TOK_MERGED_WITH_NEXT')
   end
end

---@param engine transformers.Engine
---@param stage string
---@param name string what to blame
---@return transformers.StepAdder
local function adder(engine, stage, name)
   local add = {}
   function add.rewrite(rewrite, argument)
      engine:call(name, 'addRewrite', stage, rewrite, argument or '', #(argument or ''))
   end
   function add.replace(kind, pattern, content)
      engine:call(name, 'addReplace', stage, kind, pattern, #pattern, content, #content)
   end
   function add.split(kind, pattern, behavior, invert)
      engine:call(name, 'addSplit', kind, pattern, #pattern, behavior, invert or false)
   end
   return add
end

---@param engine transformers.Engine
---@param description transformers.Part tokenizer.json
function steps.addAll(engine, description)
   for _, part in ipairs(description:components('normalizer')) do
      part:choose(normalizers)(adder(engine, 'TOK_NORMALIZER', part.name), part)
   end
   for _, part in ipairs(description:components('pre_tokenizer')) do
      part:choose(preTokenizers)(adder(engine, 'TOK_PRE_TOKENIZER', part.name), part)
   end
end

return steps
