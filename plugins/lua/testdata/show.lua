-- Shows the results of the function "case", or its error, on one line.
local function show(value)
  if type(value) == "string" then return '"' .. value .. '"' end
  if type(value) ~= "table" then return tostring(value) end
  local fields = {}
  for key, field in pairs(value) do fields[#fields + 1] = tostring(key) .. "=" .. show(field) end
  table.sort(fields)
  return "{" .. table.concat(fields, " ") .. "}"
end

local function report(ok, ...)
  local results = {not ok and "error" or nil}
  for i = 1, select("#", ...) do results[#results + 1] = show((select(i, ...))) end
  return table.concat(results, " ")
end

return report(pcall(case))
