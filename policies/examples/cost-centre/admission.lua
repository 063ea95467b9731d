-- Whatever takes a GPU must say who pays: a cost-centre label on the object, or else on its tenant.
local LABEL = "cost-centre"
local FORMAT, EXAMPLE = "^cc%-%d%d%d%d$", "cc-1234"

---@param request bursar.Request
---@return bursar.Opinion?
---@return string?
local function review(request)
  local labels = request.object.metadata.labels or {}
  local centre = labels[LABEL] or request.tenant.labels[LABEL]
  if not centre then
    return "refuse", ("add the label %s to this %s or to namespace %s"):format(LABEL, request.kind, request.namespace)
  end
  if not centre:match(FORMAT) then
    return "refuse", ("label %s is %q; it must look like %s"):format(LABEL, centre, EXAMPLE)
  end
  return nil
end

return { review = review }
