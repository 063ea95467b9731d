-- bursar counts nvidia.com/gpumem as it is written. HAMi gives that much on each of a container's GPUs, and by default
-- a whole GPU's memory if there is no amount. This refuses the requests for which the two would differ.
local GPU, MEMORY, PERCENTAGE = "nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage"

---@param container table
---@return boolean
local function gets_what_is_counted(container)
  local limits = (container.resources or {}).limits or {}
  local gpus, memory = tostring(limits[GPU] or 0), tostring(limits[MEMORY] or 0)
  return not limits[PERCENTAGE] and (gpus == "0" or (gpus == "1" and memory ~= "0"))
end

---@param request bursar.Request
---@return bursar.Opinion?
---@return string?
local function review(request)
  if request.kind ~= "Pod" then
    return nil
  end
  for _, list in ipairs({ "initContainers", "containers" }) do
    for _, container in ipairs(request.object.spec[list] or {}) do
      if not gets_what_is_counted(container) then
        return "refuse", ("container %s must ask for one %s and an amount of %s"):format(container.name, GPU, MEMORY)
      end
    end
  end
  return nil
end

return { review = review }
