local function review(request)
  if request.name:match("^miner") then
    return "refuse", "these GPUs are for research"
  elseif (request.charge.h100 or 0) > 4 then
    return "warn", "that is a large request"
  end
end

return { review = review }
