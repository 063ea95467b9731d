-- What these samples hold.
return {
  kinds = { GPUBudget = 5, GPUClaim = 4, GPUClass = 3, GPUDevice = 1, GPUUsage = 1, ResourcePoolStatusRequest = 1 },
  -- Each limit, as { used, limit }. The policy adds 2 to vision's h100.
  budgets = {
    busy = { h100 = { 0, 30 }, l40s = { 0, 30 } },
    research = { h100 = { 6, 16 }, total = { 13.75, 40 } },
    speech = { ["a10-4q"] = { 1, 1 }, l40s = { 3, 4 }, total = { 1.75, 2.5 } },
    stray = { h100 = { 0, 1 } },
    vision = { h100 = { 6, 8 }, ["nvidia.com/gpu"] = { 6, 12 } },
  },
  modes = { busy = "Deny", research = "Deny", speech = "Warn", stray = "Audit", vision = "Deny" },
  hours = { research = "total 100000 Month Deny", vision = "h100 5000 Week Audit" },
  free = { h100 = 3, ["a10-4q"] = 0, l40s = 3 },
  claims = {
    desktop = "Lost on v1, waiting: Capacity",
    legacy = "Bound on n1",
    next = "Pending, waiting: Budget",
    ["trainer-gpu-1"] = "Attached on n1",
    workstation = "Attached on n1",
  },
  pools = "7/3/1/3", -- In all, allocated, unavailable and available.
  seconds = { archive = 12 }, -- Of h100.
  policy_hash = "67918a7b9dd1990f",
  policy_specs = 5,
  floors = 10,
  holds = 8,
  held = { h100 = 10, l40s = 3 },
}
