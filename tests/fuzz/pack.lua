-- Usage: pack.lua KB FORBIDDEN...
-- Prints the files that standard input names in the format of targets.h, but for those that have a forbidden text.
local room, kept, left_out = tonumber(arg[1]) * 1000, 0, 0

for path in io.lines() do
  local file = assert(io.open(path, "rb"))
  local bytes = file:read("a")
  file:close()
  local text = bytes:gsub("[^\n -$&-~]", function(byte)
    return ("%%%%%02X"):format(byte:byte())
  end) .. "\n%%\n"
  local wanted = #text <= room
  for i = 2, #arg do
    wanted = wanted and not bytes:find(arg[i], 1, true)
  end
  if wanted then
    io.write(text)
    room, kept = room - #text, kept + 1
  else
    left_out = left_out + 1
  end
end
io.stderr:write(("kept %d inputs and left out %d\n"):format(kept, left_out))
