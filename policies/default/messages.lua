-- What bursar says when it refuses or warns. C has already decided; these functions only choose the words.
-- C puts "exceeded quota: " before a budget's refusal, whatever is written here.
local messages = {}

---"2 of GPUClass h100", or "2 of nvidia.com/gpu" where no single class is meant.
---@param r bursar.OverBudget|bursar.NoNodeFits|bursar.Order
---@return string
local function request(r)
  local unclassed = r.device_class and "DeviceClass " .. r.device_class or r.resource
  return r.count .. " of " .. (r.class and "GPUClass " .. r.class or unclassed)
end

---@param items string[]
---@return string[]
local function sorted(items)
  table.sort(items)
  return items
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
  return "{" .. table.concat(sorted(pairs_of), ", ") .. "}"
end

---What is in use, apart from what `bursar check` or `bursar why` only tries out.
---@param r bursar.OverBudget|bursar.OverPersonalLimit|bursar.WorkloadOverBudget|bursar.JobWaits
---@return string
local function in_use(r)
  if (r.planned or 0) == 0 then
    return r.used .. " is in use"
  end
  return ("%.10g is in use (new pods and claims would add %s more)"):format(r.used - r.planned, r.planned)
end

---"tenant vision", or "ada in tenant vision" for a personal limit.
---@param r {tenant: string, user: string?}
---@return string
local function whose(r)
  return (r.user and r.user .. " in " or "") .. "tenant " .. r.tenant
end

---"budget h100 of tenant vision is 8", or the same of a personal limit.
---@param r bursar.OverPersonalLimit|bursar.WorkloadOverBudget|bursar.JobWaits
---@return string
local function limit_is(r)
  return ("%s %s of %s is %s"):format(r.user and "the personal limit" or "budget", r.key, whose(r), r.limit)
end

---Who uses the budget in the requester's own namespace.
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
end

---How much of the use may soon be free.
---@param r bursar.OverBudget|bursar.OverPersonalLimit
---@param advice string[]
local function describe_passing(r, advice)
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
    room[1] = r.fits .. ((r.planned or 0) == 0 and " would fit now" or " would fit beside those")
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
  local text = request(r) .. verb .. ": budget " .. r.key .. " of tenant " .. r.tenant .. " is " .. r.limit
  text = text .. " and " .. in_use(r) .. "."
  local advice = {}
  if r.requested ~= r.count then
    advice[1] = "This request would add " .. r.requested .. "."
  end
  if r.class_missing then
    advice[#advice + 1] = "The GPUClass of that key does not exist, so it counts every GPU that may have no class."
  end
  describe_use(r, advice)
  describe_passing(r, advice)
  describe_ways_out(r, advice)
  return #advice > 0 and text .. "\n" .. table.concat(advice, " ") or text
end

---A request does not fit the limit that each person in a tenant has.
---@param r bursar.OverPersonalLimit
---@return string
function messages.over_personal_limit(r)
  local verb = r.enforcement == "Deny" and "refused" or "would be refused"
  local text = ("%s of %s %s: %s and %s."):format(r.requested, r.key, verb, limit_is(r), in_use(r))
  local advice = {}
  describe_passing(r, advice)
  return #advice > 0 and text .. "\n" .. table.concat(advice, " ") or text
end

---A budget limits shared memory, and how much of it the pod would get is not known.
---@param r bursar.MemoryUnknown
---@return string
function messages.memory_unknown(r)
  return ("budget %s of tenant %s cannot tell how much memory this pod's %s would get: "):format(
    r.key,
    r.tenant,
    r.resource
  ) .. ("ask for an amount of %s in each container, or give every GPUClass that it may run on a spec.memory"):format(
    r.memory
  )
end

---@param r bursar.VisibleDevices
---@return string
function messages.visible_devices(r)
  return ("container %s sets %s, which takes GPUs past the budget of tenant %s: "):format(
    r.container,
    r.variable,
    r.tenant
  ) .. ("remove the variable, and ask for %s in resources.limits"):format(r.resource)
end

---@param r bursar.AboutKey
---@return string
function messages.fraction_changed(r)
  return "annotation " .. r.key .. " sets what the pod is charged, so it cannot change; create a new pod"
end

---@param r bursar.ForcedDeletion
---@return string
function messages.forced_deletion(r)
  local why = ("pod %s cannot be removed with a grace period of 0: "):format(r.name)
    .. ("its containers could keep their GPUs without counting against the budget of tenant %s.\n"):format(r.tenant)
  if r.terminating then
    return why .. "It is terminating, and goes as soon as they have stopped. If it is stuck, ask an administrator."
  end
  return why .. ("To stop it as fast as possible: kubectl delete pod %s --now -n %s"):format(r.name, r.namespace)
end

---@param r bursar.UnderBudget
---@return string
function messages.grace_period_needed(r)
  return "with a postStart hook or a probe's long grace period, the containers could outlive the pod "
    .. ("and keep GPUs that the budget of tenant %s does not count; "):format(r.tenant)
    .. "set spec.terminationGracePeriodSeconds to 1 or more"
end

---An edit takes Kubernetes' finalizer from a ResourceClaim.
---@param r bursar.UnderBudget
---@return string
function messages.claim_allocated(r)
  return ("ResourceClaim %s is allocated, and without its finalizer its pods could keep GPUs that "):format(r.name)
    .. ("the budget of tenant %s does not count; delete those pods, and Kubernetes removes it"):format(r.tenant)
end

local THIS = {
  Day = "today",
  Week = "this week",
  Month = "this month",
  Quarter = "this quarter",
  Year = "this year",
  Dates = "the dates of the budget",
}

-- Hours between two dates are not renewed.
local RAISED = "the budget is changed"

---@param r bursar.Hours|bursar.HoursLeft
---@return string
local function renewal(r)
  if r.period == "Dates" then
    return r.renews and "they start on " .. r.renews or "they are not renewed"
  end
  return "they are renewed on " .. r.renews
end

---@param r bursar.Hours
---@return string
local function hours_of(r)
  return (r.user and "their %s personal hours of %s" or "its %s hours of %s"):format(r.limit, r.key)
end

---A budget of hours is spent. Under Warn and Audit the request is admitted all the same.
---A waiting claim's status quotes this, so it leaves out `r.used`, which keeps growing.
---@param r bursar.Hours
---@return string
function messages.hours_spent(r)
  local verb = r.enforcement == "Deny" and "is refused" or "would be refused"
  local spent = ("%s has spent %s for %s."):format(whose(r), hours_of(r), THIS[r.period])
  if r.period == "Dates" and r.limit == 0 then
    spent = ("%s has no hours of %s today, since they run between two dates."):format(whose(r), r.key)
  end
  local ends = r.renews and ("%s starts in %s"):format(r.renews, r.time_zone) or RAISED
  local running = r.evicts and "the pods that use them are evicted" or "what runs is left alone"
  return ("%s New work %s until %s; %s."):format(spent, verb, ends, running)
end

---At least 80% of a budget of hours is used.
---@param r bursar.Hours
---@return string
function messages.hours_low(r)
  return ("%s has used %.1f of %s for %s; %s%s"):format(
    whose(r),
    math.floor(r.used * 10 + 1e-6) / 10,
    hours_of(r),
    THIS[r.period],
    renewal(r),
    r.evicts and ". If they are spent before then, the pods that use them are evicted." or ""
  )
end

---Hours that evict will be spent within ten minutes, or have turned out to be spent.
---@param r bursar.Hours
---@return string
function messages.hours_ending(r)
  local hours = ("its %s hours of %s for %s"):format(r.limit, r.key, THIS[r.period])
  if r.used >= r.limit then
    return ("tenant %s has spent %s. The pods that use them are evicted within ten minutes."):format(r.tenant, hours)
  end
  return ("at the present rate, tenant %s will have spent %s within ten minutes."):format(r.tenant, hours)
    .. " The pods that use them are then evicted."
end

---Hours that evict will be low or spent once a grant has lapsed.
---@param r bursar.GrantLapsing
---@return string
function messages.grant_lapsing(r)
  local used = ("tenant %s has used %.1f hours of %s"):format(r.tenant, math.floor(r.used * 10 + 1e-6) / 10, r.key)
  return ("%s, and its limit falls to %s when a grant lapses at %s."):format(used, r.limit, r.lapses)
    .. " Once the hours are spent, the pods that use them are evicted."
end

---Under Warn and Audit, a pod gets no time limit.
---@param r bursar.MaxRuntime
---@return string
function messages.max_runtime(r)
  return ("the pod would be stopped after %s, the maxRuntime of tenant %s, under Deny"):format(r.limit, r.tenant)
end

---Whole cents, with the currency if the classes name one.
---@param amount number
---@param r {currency: string?}
---@return string
local function money(amount, r)
  return ("%.2f"):format(math.floor(amount * 100 + 1e-4) / 100) .. (r.currency and " " .. r.currency or "")
end

---@param r bursar.Money|bursar.JobWaits
---@return string
local function money_of(r)
  return ("its %s%s"):format(money(r.limit, r), r.key == "total" and "" or " on " .. r.key)
end

---@param r bursar.Money|bursar.MoneyLeft
---@return string
local function money_renewal(r)
  if r.period == "Dates" then
    return r.renews and "it starts on " .. r.renews or "it is not renewed"
  end
  return "it is renewed on " .. r.renews
end

---A limit of `spend` is reached. As with hours, this leaves out `r.used`.
---@param r bursar.Money
---@return string
function messages.money_spent(r)
  local verb = r.enforcement == "Deny" and "is refused" or "would be refused"
  local spent = ("%s has spent %s for %s."):format(whose(r), money_of(r), THIS[r.period])
  if r.period == "Dates" and r.limit == 0 then
    spent = ("%s has no money to spend today, since its budget runs between two dates."):format(whose(r))
  end
  local ends = r.renews and ("%s starts in %s"):format(r.renews, r.time_zone) or RAISED
  return ("%s New work %s until %s; what runs is left alone."):format(spent, verb, ends)
end

---At least 80% of a limit of `spend` is used.
---@param r bursar.Money
---@return string
function messages.money_low(r)
  local text = "%s has spent %s of %s for %s; %s"
  return text:format(whose(r), money(r.used, {}), money_of(r), THIS[r.period], money_renewal(r))
end

---What a dry run says of each tenant that has a limit of `spend`, the nearest first.
---@param r bursar.MoneyLeft
---@return string
function messages.money_left(r)
  local parts = {}
  for i, budget in ipairs(r.budgets) do
    parts[i] = ("%s has %s of %s left"):format(budget.key, money(budget.left, {}), money(budget.limit, r))
  end
  return ("money of %s for %s: %s; %s"):format(whose(r), THIS[r.period], table.concat(parts, ", "), money_renewal(r))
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
  return request(r) .. " fits no node now: " .. causes[r.cause]
end

---What a dry run says of each tenant that has limits, the nearest first.
---@param r bursar.BudgetLeft
---@return string
function messages.budget_left(r)
  local parts = {}
  for i, budget in ipairs(r.budgets) do
    parts[i] = budget.key .. " has " .. budget.left .. " of " .. budget.limit .. " left"
    if (budget.for_others or 0) > 0 then
      parts[i] = parts[i] .. " (" .. budget.for_others .. " more is guaranteed to others or kept for them)"
    end
  end
  local budget = r.user and "personal limit of " or "budget of "
  return budget .. whose(r) .. " before this request: " .. table.concat(parts, ", ")
end

---What a dry run says of each tenant that has a budget of hours, the nearest first.
---@param r bursar.HoursLeft
---@return string
function messages.hours_left(r)
  local parts = {}
  for i, budget in ipairs(r.budgets) do
    parts[i] = ("%s has %.10g of %s hours left"):format(
      budget.key,
      math.floor(budget.left * 10 + 1e-6) / 10,
      budget.limit
    )
  end
  return ("%s of %s for %s: %s; %s"):format(
    r.user and "personal hours" or "budget",
    whose(r),
    THIS[r.period],
    table.concat(parts, ", "),
    renewal(r)
  )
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

-- Advice on workloads, which are admitted all the same.

---@param r bursar.WorkloadOverBudget
---@return string
local function shortage(r)
  local notes = {
    GuaranteedToOthers = ", the rest is guaranteed to other tenants,",
    RoomKept = ", the rest is kept for a job that has waited longer,",
  }
  local use = in_use(r) .. (r.evicts and " (those that fit will evict preemptible pods)" or notes[r.reason] or "")
  return limit_is(r) .. ", " .. use .. " and " .. (r.count == 1 and "it" or "each") .. " needs " .. r.each
end

---Not all of the pods that a workload runs at once will fit a budget.
---@param r bursar.WorkloadOverBudget
---@return string
function messages.workload_over_budget(r)
  local subject, denies = r.workload_kind .. " " .. r.name, r.enforcement == "Deny"
  if r.waits then
    local they = r.count == 1 and "It" or r.fits > 0 and "The rest" or "They"
    local head = r.count == 1 and subject .. " does not fit"
      or ("%d of %d pods of %s fit"):format(r.fits, r.count, subject)
    local gang = r.gang_size > 1 and (", and %d must start together"):format(r.gang_size) or ""
    local outcome = r.too_large and "will wait until that limit is raised." or "will wait until there is room."
    return ("%s: %s%s. %s %s"):format(head, shortage(r), gang, they, outcome)
  elseif r.count == 1 then
    local outcome = denies and "It will not start until there is room." or "It will run over budget."
    return subject .. " does not fit: " .. shortage(r) .. ". " .. outcome
  end
  local outcome = denies and "will not start until there is room." or "will run over budget."
  local head = r.fits .. " of " .. r.count .. " pods of " .. subject .. " fit: "
  return head .. shortage(r) .. (r.fits > 0 and ". The rest " or ". They ") .. outcome
end

---A Deployment's pods fit, but not the new ones that a rolling update starts beside the old.
---@param r bursar.WorkloadOverBudget
---@return string
function messages.surge_over_budget(r)
  local outcome = r.enforcement ~= "Deny" and "go over budget" or r.stalls and "stall" or "be slowed"
  local head = "the rolling update of " .. r.workload_kind .. " " .. r.name .. " will " .. outcome
  local surge = r.fits .. " of " .. r.count .. " new pods fit beside the old"
  return head .. ", as " .. surge .. ": " .. shortage(r) .. ". Set maxSurge to 0 and maxUnavailable to 1 or more."
end

---No node would take a workload's next pod.
---@param r bursar.WorkloadFitsNoNode
---@return string
function messages.workload_fits_no_node(r)
  local subject = r.workload_kind .. " " .. r.name
  local head = r.stalls and "the rolling update of " .. subject .. " will stall, waiting"
    or "new pods of " .. subject .. " will wait"
  local advice = r.stalls and r.busy and " Set maxSurge to 0 and maxUnavailable to 1 or more." or ""
  return head .. " for a node: " .. r.cause .. "." .. advice
end

---@param r bursar.WorkloadHoursSpent
---@return string
function messages.workload_hours_spent(r)
  if r.waits then
    local text = "new pods of %s %s will wait until %s: the %s of %s are spent."
    return text:format(r.workload_kind, r.name, r.renews or RAISED, r.user and "personal hours" or "hours", whose(r))
  end
  local outcome = r.enforcement == "Deny" and " will not start: " or " will run over budget: "
  return "new pods of " .. r.workload_kind .. " " .. r.name .. outcome .. r.cause
end

---@param r bursar.WorkloadHoursSpent
---@return string
function messages.workload_money_spent(r)
  if r.waits then
    local text = "new pods of %s %s will wait until %s: the money of %s is spent."
    return text:format(r.workload_kind, r.name, r.renews or RAISED, whose(r))
  end
  return messages.workload_hours_spent(r)
end

-- DRA's ResourceClaims.

---A request for all devices, or in a mode that bursar does not know. It goes with the refusal, or as a warning.
---@param r bursar.AboutRequest
---@return string
function messages.counts_as_most(r)
  return "request "
    .. r.request
    .. " has no exact count, so it counts "
    .. r.count
    .. " devices, the most that a claim can hold"
end

---@param r bursar.AboutRequest
---@return string
function messages.unknown_request(r)
  return "request " .. r.request .. " names no DeviceClass in a way that bursar knows, so it is not counted"
end

---@return string
function messages.reserved_request_names()
  return "only the scheduler may name all of a claim's requests container-N-request-M; rename the requests"
end

---@param r bursar.SchedulersClaim
---@return string
function messages.schedulers_claim(r)
  return "ResourceClaim "
    .. r.claim
    .. " was made by the scheduler for another pod, which pays for it; "
    .. "use a claim of your own"
end

---The pod is admitted, but the claim that Kubernetes then makes for it will not fit.
---@param r bursar.TemplateOverBudget
---@return string
function messages.template_over_budget(r)
  local outcome = r.enforcement == "Deny" and "be refused and this pod would stay Pending" or "exceed a budget"
  return "the ResourceClaim from template " .. r.template .. " would " .. outcome .. ": " .. r.cause
end

-- GPUClaims, and the templates of VMIs.

---@return string
function messages.claims_off()
  return "GPU claims are switched off on this cluster"
end

---@param r bursar.AboutClaim
---@return string
function messages.name_shared(r)
  return r.claim_kind .. " " .. r.claim .. " already exists; GPUClaim and GPUDevice share their names"
end

---@param r bursar.AboutClass
---@return string
function messages.class_missing(r)
  return "GPUClass " .. r.class .. " does not exist"
end

---@param r bursar.AboutClass
---@return string
function messages.class_deleted(r)
  return "GPUClass " .. r.class .. " is being deleted; choose another class"
end

---@param r bursar.AboutClass
---@return string
function messages.class_is_dra(r)
  return "GPUClass " .. r.class .. " is served through DRA; request it with a ResourceClaim"
end

---@param r bursar.AboutClass
---@return string
function messages.class_in_conflict(r)
  return "GPUClass " .. r.class .. " is out of service: GPUClass " .. r.earlier .. " has its resource name"
end

---@param r bursar.Order
---@return string
function messages.over_max_count(r)
  return request(r) .. " refused: one VM is limited to maxCount " .. r.most
end

---@param r bursar.Order
---@return string
function messages.not_entitled(r)
  return request(r) .. " refused: namespace " .. r.namespace .. " is not entitled to vGPU"
end

---@param r bursar.Order
---@return string
function messages.class_full(r)
  return request(r) .. " refused: the class has " .. r.most .. " free units"
end

---@param r bursar.Order
---@return string
function messages.no_node_has(r)
  return request(r) .. " refused: no node has more than " .. r.most .. " free units"
end

-- What only the operator or KubeVirt may write.

---@param r bursar.AboutKey
---@return string
function messages.mark_forbidden(r)
  return "only the operator sets or changes label " .. r.key
end

---@param r bursar.AboutKey
---@return string
function messages.finalizer_forbidden(r)
  return "only the operator removes finalizer " .. r.key
end

---@param r bursar.Message
---@return string
function messages.status_forbidden(r)
  return "only the operator writes the status of a " .. r.kind
end

---@return string
function messages.owner_forbidden()
  return "only KubeVirt makes a VirtualMachineInstance the owner of a GPU pod"
end

---@return string
function messages.gate_forbidden()
  return "only the operator lifts the GPU scheduling gate"
end

-- VMIs with references, and their launchers.

---@return string
function messages.vmi_unnamed()
  return "claim references need metadata.name, not generateName"
end

---@param r bursar.WithCause
---@return string
function messages.bad_annotation(r)
  return "annotation gpu.cozystack.io/claims: " .. r.cause
end

---@param r bursar.AboutClaim
---@return string
function messages.claim_is_own_template(r)
  return "GPUClaim " .. r.claim .. " is the name of claimTemplate " .. r.entry .. " of this VMI"
end

---@param r bursar.AboutClaim
---@return string
function messages.claim_missing(r)
  return "GPUClaim " .. r.claim .. " does not exist"
end

---@param r bursar.AboutClaim
---@return string
function messages.claim_deleted(r)
  return r.claim_kind .. " " .. r.claim .. " is being deleted"
end

---@param r bursar.AboutClaim
---@return string
function messages.claim_in_use(r)
  return r.claim_kind .. " " .. r.claim .. " is in use by VMI " .. r.vmi
end

---@param r bursar.AboutClaim
---@return string
function messages.claim_is_template(r)
  return r.claim_kind .. " " .. r.claim .. " belongs to a claimTemplate"
end

---@param r bursar.AboutClaim
---@return string
function messages.template_name_taken(r)
  return "claimTemplate " .. r.entry .. " needs the name " .. r.claim .. ", which another " .. r.claim_kind .. " has"
end

---@param r bursar.WithItems
---@return string
function messages.mixed_vgpu(r)
  return "one VM cannot mix vGPU classes: " .. table.concat(sorted(r.items), ", ")
end

---@param r bursar.Order
---@return string
function messages.not_permitted(r)
  return "GPUClass " .. r.class .. ": " .. r.resource .. " is missing from KubeVirt's permittedHostDevices"
end

---@param r bursar.Order
---@return string
function messages.larger_than_nodes(r)
  return request(r) .. " refused: the largest node has " .. r.most
end

---@param r bursar.Order
---@return string
function messages.too_many_gpus(r)
  return "a VMI takes at most " .. r.most .. " GPUs"
end

---@param r bursar.WithItems
---@return string
function messages.own_gpus(r)
  return "a VMI with claim references cannot also list GPUs; remove " .. table.concat(r.items, ", ")
end

---@return string
function messages.references_changed()
  return "the VMI's claim references are no longer those that it was admitted with; restart it"
end

---@param r bursar.AboutNode
---@return string
function messages.no_controller(r)
  return "no VirtualMachineInstance controls launcher " .. r.pod
end

---@param r bursar.AboutClaim
---@return string
function messages.owner_gone(r)
  return "the launcher's owner, VMI " .. r.vmi .. ", is gone"
end

-- Pods that could take held units.

---@param r bursar.Order
---@return string
function messages.direct_forbidden(r)
  return "GPUClass " .. r.class .. " forbids direct requests for " .. r.resource .. "; use a GPUClaim"
end

---@param r bursar.NoNodeFits
---@return string
function messages.held_by_claims(r)
  return request(r) .. " refused: the only units that could serve it are held by claims"
end

-- The binder's conditions and Events.

---The message of a Waiting condition, for the reasons that have no words above.
---@param r bursar.AboutNode
---@return string
function messages.waiting(r)
  local node = "node " .. (r.node or "")
  local texts = {
    Disabled = messages.claims_off(),
    NodeLost = node .. " is gone or not Ready, and the VM may still run there",
    Cordoned = node .. " is cordoned, and the claims either must stay there or fit no other node",
    Queued = "the only node that fits is kept for a claim that has waited longer",
    NodeRejected = "the only nodes that fit have lately refused this VM's pod",
    NodeAffinity = "the nodes that have the units do not suit the pod's selector, affinity, tolerations or volumes",
    Displaced = "a pod took its units on " .. node .. ", and no other node has enough free",
  }
  return texts[r.reason] or "no eligible node has enough free units"
end

---@param r bursar.WithCause
---@return string
function messages.release_refused(r)
  return "the launcher could not be released: " .. r.cause
end

---For the claims; and, with `pod`, for the Node.
---@param r bursar.AboutNode
---@return string
function messages.displaced(r)
  if r.pod then
    return "pod " .. r.pod .. " took GPUs that a claim held, so the claim has to leave"
  end
  return "a pod took its units on node " .. r.node .. ", so it has to leave"
end

---@param r bursar.AboutNode
---@return string
function messages.restarted(r)
  local causes = {
    lost = "is gone or not Ready",
    unserved = "no longer serves its GPUClass",
    short = "has too few units",
    cordoned = "is cordoned",
    rejected = "cannot take its pod",
  }
  return "restarted, so that its claims can leave node " .. r.node .. ", which " .. causes[r.cause]
end

---@param r bursar.RoomKept
---@return string
function messages.room_kept(r)
  return ("%s of %s refused: budget %s of tenant %s is %s and %s is in use. "):format(
    r.requested,
    r.key,
    r.key,
    r.tenant,
    r.limit,
    r.used
  ) .. "The rest is kept for a job that has waited longer."
end

---@param r bursar.RoomKept
---@return string
function messages.guaranteed_to_others(r)
  local budget = ("budget %s of tenant %s is %s and %s is in use."):format(r.key, r.tenant, r.limit, r.used)
  return ("%s of %s refused: %s The rest is guaranteed to other tenants. "):format(r.requested, r.key, budget)
    .. 'A pod with the label bursar.dev/preemptible: "true" may borrow what they lend, and can be evicted.'
end

---@param r bursar.Evicted
---@return string
function messages.evicted(r)
  if r.reason == "HoursSpent" then
    return ("pod %s is evicted: the GPU-hours of its tenant, or of one above it, are spent."):format(r.name)
  elseif r.reason == "MaxRuntime" then
    return ("pod %s is evicted: it has not stopped since its budget's maxRuntime ran out."):format(r.name)
  end
  local why = "it had borrowed GPUs that are guaranteed to another tenant, which wants them back"
  if r.reason == "Priority" then
    why = ("pod %s has a higher priority, and needs its GPUs"):format(r.job)
  elseif r.reason == "RoomKept" then
    why = "it had filled in room that was kept for a job that has waited longer, which can now start"
  end
  return ("preemptible pod %s is evicted: %s."):format(r.name, why)
end

---@param r bursar.JobWaits
---@return string
function messages.job_waits(r)
  local single = r.kind == "Pod" and "the pod" or "the claim"
  local job = r.gang and ("gang %s, of %d pods,"):format(r.gang, r.pods) or single
  local waits = job .. (r.new and " will wait" or " waits")
  local budget = r.tenant and limit_is(r)
  if r.reason == "TooLarge" then
    local needs = ("%s needs %s of %s, but %s."):format(job, r.requested, r.key, budget)
    return needs .. " It cannot start unless that limit is raised."
  elseif r.reason == "OverBudget" or r.reason == "OverPersonalLimit" or r.reason == "RoomKept" then
    local kept = r.reason == "RoomKept" and " The rest is kept for a job that has waited longer." or ""
    return ("%s for %s of %s: %s and %s.%s"):format(waits, r.requested, r.key, budget, in_use(r), kept)
  elseif r.reason == "GuaranteedToOthers" then
    local wanted = ("%s for %s of %s: %s and %s."):format(waits, r.requested, r.key, budget, in_use(r))
    return wanted .. " The rest is guaranteed to other tenants."
  elseif r.reason == "Evicting" and r.new then
    return job .. " will start once preemptible pods have been evicted for it."
  elseif r.reason == "Evicting" then
    return waits .. " until the preemptible pods that make way for it have stopped."
  elseif r.reason == "HoursSpent" then
    local text = "%s until %s: the %s hours of %s of tenant %s are spent."
    return text:format(waits, r.renews or RAISED, r.limit, r.key, r.tenant)
  elseif r.reason == "MoneySpent" then
    return ("%s until %s: %s has spent %s."):format(waits, r.renews or RAISED, whose(r), money_of(r))
  elseif r.reason == "PersonalHoursSpent" then
    local text = "%s until %s: %s has spent their %s personal hours of %s."
    return text:format(waits, r.renews or RAISED, whose(r), r.limit, r.key)
  elseif r.reason == "BudgetsUnavailable" then
    return ("%s until the limits of tenant %s can be read: %s"):format(waits, r.tenant, r.cause)
  elseif r.reason == "WaitingForNodes" then
    return job .. " fits its budget but not the free nodes, and waits until an earlier gang has all its nodes."
  elseif r.reason == "SchedulingGate" then
    return job .. " joins the queue once its other scheduling gates are lifted."
  elseif r.reason == "WaitingForClaims" then
    return job .. " joins the queue once its ResourceClaims have been made from their templates."
  end
  return waits .. " for its turn."
end

---@param r bursar.GangUnknown
---@return string
function messages.gang_unknown(r)
  local alone = "the pod waits by itself rather than with its gang: "
  if not r.owner_kind then
    return alone .. r.cause
  elseif r.forbidden then
    local remedy = "That takes a ClusterRole with the label bursar.dev/aggregate-to-workload-reader."
    return ("%sbursar may not read %s %s. %s"):format(alone, r.owner_kind, r.owner, remedy)
  end
  return ("%sits size comes from %s %s, and %s"):format(alone, r.owner_kind, r.owner, r.cause)
end

---@param r bursar.AboutKey
---@return string
function messages.queue_forbidden(r)
  if r.key == "bursar.dev/budget" then
    return "only bursar may lift the scheduling gate bursar.dev/budget. "
      .. "It does so when it is the pod's turn; `bursar queue` shows its place."
  end
  return "only bursar may set, change or remove the annotation " .. r.key
end

---@param r bursar.AboutClaim
---@return string
function messages.claim_waits_with_pod(r)
  return "ResourceClaim " .. r.claim .. " was made for one pod that went through the queue, and no other pod can use it"
end

return messages
