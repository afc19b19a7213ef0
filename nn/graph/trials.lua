---The sizes at which a function is captured, to learn how its ops follow from them.
---
---Dimensions may be tied to each other, as the batches of images and of labels are. So this first
---finds *moves*: sets of dimensions that the function lets change together, either by one amount or
---by one factor. The trials are those moves, alone and combined.
local trials = {}

---The sizes of the dynamic dimensions, in one list.
---@alias nn.graph.Sizes integer[]

---@class nn.graph.Move
---@field places integer[] in a list of sizes
---@field scales boolean

---Captures the function, and returns whether it takes those sizes.
---@alias nn.graph.Attempt fun(sizes: nn.graph.Sizes): boolean

local NEAR_STEPS, NEAR_FACTORS = { 1, -1, 2, 3, -2, 6, 13, 36, 251 }, { 2, 1 / 2, 3, 5, 7 }

---Odd, and past the numbers that programs compare sizes with.
local FAR_SIZES = { 67, 1031, 4099, 65537 }

---Among more dimensions of one size, only some sets are tried.
local LARGEST_SEARCH = 4

local function leastOf(sizes, places)
   local least = math.huge
   for _, place in ipairs(places) do
      least = math.min(least, sizes[place])
   end
   return least
end

---@param move nn.graph.Move
---@return nn.graph.Sizes? sizes unless one would be no whole number of at least `least`
local function moved(sizes, move, amount, least)
   sizes = { unpack(sizes) }
   for _, place in ipairs(move.places) do
      local size = move.scales and sizes[place] * amount or sizes[place] + amount
      sizes[place] = math.floor(size + 0.5)
      if sizes[place] < (least or 2) or math.abs(size - sizes[place]) > 1e-6 then return nil end
   end
   return sizes
end

---The sizes after a move that brings the least of its dimensions to `target`.
local function movedTo(sizes, move, target)
   local least = leastOf(sizes, move.places)
   return moved(sizes, move, move.scales and target / least or target - least, 1)
end

---The places of a list's items that have the same key, for each key.
local function groupsOf(places, keyOf)
   local groups, groupOf = {}, {}
   for _, place in ipairs(places) do
      local key = keyOf[place]
      groupOf[key] = groupOf[key] or {}
      table.insert(groupOf[key], place)
      if #groupOf[key] == 1 then table.insert(groups, groupOf[key]) end
   end
   return groups
end

local function joined(a, b) return table.move(b, 1, #b, #a + 1, { unpack(a) }) end

---All sets of some places but the empty one, the smallest first.
local function subsetsOf(places)
   local sets, from = { {} }, { 1 }
   for at, set in ipairs(sets) do
      for i = from[at], #places do
         sets[#sets + 1], from[#sets + 1] = joined(set, { places[i] }), i + 1
      end
   end
   return { unpack(sets, 2) }
end

local function placesOf(sizes)
   local places = {}
   for place = 1, #sizes do
      places[place] = place
   end
   return places
end

---The sets that may be moves, the likeliest first: those of one size, and then those of two.
local function candidatesOf(sizes, dims)
   local alike, mixed = {}, {}
   local classes = groupsOf(placesOf(sizes), sizes)
   for _, class in ipairs(classes) do
      local sets = #class <= LARGEST_SEARCH and subsetsOf(class)
         or joined(groupsOf(class, dims), { class })
      for _, set in ipairs(sets) do
         for _, earlier in ipairs(alike) do
            table.insert(mixed, joined(earlier, set))
         end
      end
      alike = joined(alike, sets)
   end
   return joined(joined(alike, mixed), { placesOf(sizes) })
end

---A size of 1 is broadcast, and so hides its ties. Finds sizes near the given ones that have none.
---@param sizes nn.graph.Sizes
---@param attempt nn.graph.Attempt
---@return nn.graph.Sizes?
function trials.withoutOnes(sizes, attempt)
   local ones, others = {}, {}
   for place, size in ipairs(sizes) do
      table.insert(size == 1 and ones or others, place)
   end
   if #ones == 0 then return sizes end
   for _, tied in ipairs(joined(joined({ {} }, groupsOf(others, sizes)), { others })) do
      for _, scales in ipairs { true, false } do
         local larger = moved(sizes, { places = joined(ones, tied), scales = scales }, 2)
         if larger and attempt(larger) then return larger end
      end
   end
end

local function findMove(sizes, places, attempt)
   for _, scales in ipairs { false, true } do
      local move, amounts =
         { places = places, scales = scales }, scales and NEAR_FACTORS or NEAR_STEPS
      for i = 1, 2 do
         local other = moved(sizes, move, amounts[i])
         if other and attempt(other) then return move end
      end
   end
end

---@param sizes nn.graph.Sizes
---@param dims integer[] the dimension that each is of
---@param attempt nn.graph.Attempt
---@return nn.graph.Move[] moves
---@return integer? place of a size that none of them changes
function trials.findMoves(sizes, dims, attempt)
   local moves, moving = {}, {}
   for _, places in ipairs(candidatesOf(sizes, dims)) do
      local isNew = false
      for _, place in ipairs(places) do
         isNew = isNew or not moving[place]
      end
      local move = isNew and findMove(sizes, places, attempt)
      moves[#moves + 1] = move or nil
      for _, place in ipairs(move and places or {}) do
         moving[place] = true
      end
   end
   for place = 1, #sizes do
      if not moving[place] then return moves, place end
   end
   return moves
end

---Tries sizes around the given ones, and the smallest.
---@param sizes nn.graph.Sizes
---@param moves nn.graph.Move[]
---@param most number the largest step to try
---@param attempt nn.graph.Attempt
function trials.tryNear(sizes, moves, most, attempt)
   local function succeeds(other) return other and attempt(other) end
   local taken, smallest = {}, sizes
   for i, move in ipairs(moves) do
      taken[i] = {}
      for _, amount in ipairs(move.scales and NEAR_FACTORS or NEAR_STEPS) do
         if amount <= most and succeeds(moved(sizes, move, amount)) then
            table.insert(taken[i], amount)
         end
      end
      succeeds(movedTo(sizes, move, 2))
      if succeeds(movedTo(sizes, move, 1)) then
         smallest = movedTo(smallest, move, 1) or smallest
      end
   end
   succeeds(smallest)
   for round = 1, #moves > 1 and 3 or 0 do
      local other = sizes
      for i, move in ipairs(moves) do
         other = moved(other, move, taken[i][(round + i) % math.min(#taken[i], 6) + 1]) or other
      end
      succeeds(other)
   end
end

---Tries each move alone, to far sizes and to some that are given.
---@param sizes nn.graph.Sizes
---@param moves nn.graph.Move[]
---@param targets integer[]
---@param most number the largest size to try
---@param attempt nn.graph.Attempt
function trials.tryFar(sizes, moves, targets, most, attempt)
   for _, move in ipairs(moves) do
      local least = leastOf(sizes, move.places)
      for _, target in ipairs(joined(FAR_SIZES, targets)) do
         local other = target <= most and movedTo(sizes, move, target)
         if not (other and attempt(other)) and move.scales and target <= most then
            attempt(assert(moved(sizes, move, math.ceil(target / least))))
         end
      end
   end
end

return trials
