-- Prints an invented cluster with its use in March 2027, for the picture of the report in the README.
local json = require("dkjson")

local items = {}

local function add(kind, name, spec)
  local version = ({ Namespace = "v1", GPUClass = "gpu.cozystack.io/v1alpha1" })[kind] or "bursar.dev/v1alpha1"
  items[#items + 1] = { apiVersion = version, kind = kind, metadata = { name = name }, spec = spec }
end

for _, class in ipairs({ "a100", "h100", "l4" }) do
  add(
    "GPUClass",
    class,
    { source = { devicePlugin = { resourceName = "nvidia.com/gpu" } }, nodeSelector = { gpu = class } }
  )
end
add("GPUBudget", "research", { limits = { h100 = 32 } })
add("GPUBudget", "product", { limits = { total = 40 } })

-- Each tenant's budget, its usual units of each class, and the share of them that it uses at weekends.
local tenants = {
  {
    "vision",
    { parent = "research", hours = { period = "Month", limits = { h100 = 6500 } } },
    { h100 = 13, a100 = 4 },
    0.6,
  },
  { "language", { parent = "research", limits = { h100 = 20 } }, { h100 = 12 }, 0.9 },
  {
    "students",
    { parent = "research", hours = { period = "Week", limits = { total = 800 } } },
    { a100 = 3, l4 = 3 },
    0.3,
  },
  { "search", { parent = "product", limits = { l4 = 16 } }, { l4 = 9, a100 = 2 }, 0.7 },
  { "speech", { parent = "product" }, { a100 = 7 }, 0.4 },
}
for i, tenant in ipairs(tenants) do
  local name, budget, usual, weekend = table.unpack(tenant)
  local seconds = {}
  for day = 1, 25 do
    local factor = ((day - 1) % 7 >= 5 and weekend or 1) * (0.7 + day / 80 + 0.15 * math.sin(day * i + i))
    local keys = { total = 0 }
    for class, units in pairs(usual) do
      keys[class] = math.floor(units * factor * 86400)
      keys.total = keys.total + keys[class]
    end
    seconds[("2027-03-%02d"):format(day)] = keys
  end
  add("Namespace", name)
  add("GPUBudget", name, budget)
  add("GPUUsage", "2027-03." .. name, {
    namespace = name,
    month = "2027-03",
    parents = { budget.parent },
    meteredUntil = "2027-03-26T00:00:00Z",
    seconds = seconds,
  })
end
print(json.encode({ apiVersion = "v1", kind = "List", items = items }))
