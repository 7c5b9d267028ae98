-- What the programs of lua.txt can use. One of them follows as the function "case".
local lines = {}

local function show(value, depth)
  if type(value) == "number" then return value ~= value and "nan" or string.format("%.17g", value) end
  if type(value) == "string" then return '"' .. value .. '"' end
  if type(value) == "boolean" or value == nil then return tostring(value) end
  if type(value) ~= "table" or depth > 4 then return type(value) end
  local fields = {}
  for key, field in pairs(value) do fields[#fields + 1] = show(key, depth + 1) .. "=" .. show(field, depth + 1) end
  table.sort(fields)
  return "{" .. table.concat(fields, " ") .. "}"
end

local function log(...)
  local shown = {}
  for i = 1, select("#", ...) do shown[i] = show((select(i, ...)), 0) end
  lines[#lines + 1] = table.concat(shown, " ")
end

local function pass(...) return ... end

-- An object of the first kind has every metamethod, and one of the second only a few.
local kinds = {{}, {}}
for name in ("add sub mul div mod pow unm concat eq lt le len index newindex call tostring"):gmatch("%a+") do
  kinds[1]["__" .. name] = function(...) log(name, ...) return name, 2 end
end
kinds[2].__lt, kinds[2].__add, kinds[2].__index = kinds[1].__lt, function() end, {k = 5}
local function object(kind) return setmetatable({kind}, kinds[kind]) end
