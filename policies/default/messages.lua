-- What bursar says when it refuses or warns. C has already decided; these functions only choose the words.
-- C puts "exceeded quota: " before a budget's refusal, whatever is written here.
local messages = {}

---"2 of GPUClass h100", or "2 of nvidia.com/gpu" where no single class is meant.
---@param r bursar.OverBudget|bursar.NoNodeFits
---@return string
local function order(r)
  return r.count .. " of " .. (r.class and "GPUClass " .. r.class or r.resource)
end

---A selector as it is written in YAML: {pool: a100}.
---@param labels table<string, string>
---@return string
local function selector(labels)
  local pairs_of = {}
  for key, value in pairs(labels) do
    local plain = value:find("^%a") and value ~= "true" and value ~= "false"
    pairs_of[#pairs_of + 1] = key .. ": " .. (plain and value or '"' .. value .. '"')
  end
  table.sort(pairs_of)
  return "{" .. table.concat(pairs_of, ", ") .. "}"
end

---Who uses the budget in the requester's own namespace, and how much of the use may soon be free.
---@param r bursar.OverBudget
---@param advice string[]
local function describe_use(r, advice)
  local holders, rest = {}, r.used_here
  for i, holder in ipairs(r.holders) do
    holders[i] = (holder.kind == "Pod" and "pod" or holder.kind) .. " " .. holder.name .. " holds " .. holder.amount
    rest = rest - holder.amount
  end
  if #holders > 0 then
    local others = rest >= 0.001 and (", others hold %.10g"):format(rest) or ""
    advice[#advice + 1] = "In this namespace: " .. table.concat(holders, ", ") .. others .. "."
  end
  if r.terminating > 0 then
    advice[#advice + 1] = r.terminating .. " of the use is terminating."
  end
  if r.held > 0 then
    advice[#advice + 1] = r.held
      .. " of the use is held for requests that were just admitted; "
      .. "if they were not stored, it is free within a minute."
  end
end

---What would be admitted instead.
---@param r bursar.OverBudget
---@param advice string[]
local function describe_ways_out(r, advice)
  local room = {}
  if r.fits > 0 and r.fits < r.count then
    room[1] = r.fits .. " would fit now"
  end
  for _, other in ipairs(r.alternatives) do
    room[#room + 1] = other.class .. " has " .. other.left .. " left"
  end
  if #room > 0 then
    advice[#advice + 1] = table.concat(room, "; ") .. "."
  end
  local choices = {}
  for i, choice in ipairs(r.selectors) do
    choices[i] = "nodeSelector " .. selector(choice.nodeSelector) .. " for " .. choice.class
  end
  if #choices > 0 then
    advice[#advice + 1] = "The pod could run on several classes and is charged to each; add "
      .. table.concat(choices, " or ")
      .. "."
  end
end

---A request does not fit a budget. Under Warn and Audit it is admitted all the same.
---@param r bursar.OverBudget
---@return string
function messages.over_budget(r)
  local verb = r.enforcement == "Deny" and " refused" or " would be refused"
  local text = order(r) .. verb .. ": budget " .. r.key .. " of tenant " .. r.tenant .. " is " .. r.limit
  text = text .. " and " .. r.used .. " is in use."
  local advice = {}
  if r.requested ~= r.count then
    advice[1] = "This request would add " .. r.requested .. "."
  end
  describe_use(r, advice)
  describe_ways_out(r, advice)
  return #advice > 0 and text .. "\n" .. table.concat(advice, " ") or text
end

---A pod fits its budgets but no node. It is admitted, since an autoscaler may add one.
---@param r bursar.NoNodeFits
---@return string
function messages.no_node_fits(r)
  local taint = r.taint and r.taint.key .. (r.taint.value ~= "" and "=" .. r.taint.value or "") .. ":" .. r.taint.effect
  local causes = {
    no_nodes = "no node offers it",
    selector = "none of its nodes matches the pod's node name, selector or affinity",
    too_large = "no node has more than " .. r.most,
    unavailable = "the nodes that are large enough are cordoned or not Ready",
    taint = "the pod does not tolerate the taint " .. (taint or ""),
    busy = r.most > 0 and "the nodes are busy; no node has more than " .. r.most .. " free" or "all its nodes are busy",
  }
  return order(r) .. " fits no node now: " .. causes[r.cause]
end

---What a dry run says of each tenant that has limits, the nearest first.
---@param r bursar.BudgetLeft
---@return string
function messages.budget_left(r)
  local parts = {}
  for i, budget in ipairs(r.budgets) do
    parts[i] = budget.key .. " has " .. budget.left .. " of " .. budget.limit .. " left"
  end
  return "budget of tenant " .. r.tenant .. " before this request: " .. table.concat(parts, ", ")
end

---The limits of a tenant in the request's lineage cannot be known.
---@param r bursar.BudgetsUnavailable
---@return string
function messages.budgets_unavailable(r)
  return "the GPU budgets of tenant " .. r.tenant .. " cannot be read: " .. r.cause
end

---admission.lua raised an error for this request.
---@param r bursar.PolicyFailed
---@return string
function messages.policy_failed(r)
  return "the GPU policy failed for this request: " .. r.cause
end

return messages
