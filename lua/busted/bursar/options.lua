-- A misspelt option would make a spec test something else, so every table of options is checked.

---@generic T: table
---@param given T?
---@param types table<string, type> the type of each option that exists
---@return T
return function(given, types)
  if given ~= nil and type(given) ~= "table" then
    error(("options must be a table, not a %s"):format(type(given)), 3)
  end
  for name, value in pairs(given or {}) do
    if not types[name] then
      local names = {}
      for known in pairs(types) do
        names[#names + 1] = known
      end
      table.sort(names)
      error(("there is no option '%s'; there are %s"):format(name, table.concat(names, ", ")), 3)
    elseif type(value) ~= types[name] then
      error(("option '%s' must be a %s, not a %s"):format(name, types[name], type(value)), 3)
    end
  end
  return given or {}
end
