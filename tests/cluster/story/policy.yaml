data:
  budgets.lua: |
    local default = require("default.budgets")

    -- A tenant with a deadline gets a quarter more.
    local function limits(tenant, now)
      local allowed = default.limits(tenant, now)
      if tenant.labels.deadline and allowed.h100 then
        allowed.h100 = allowed.h100 * 1.25
      end
      return allowed
    end

    return { limits = limits }
  admission.lua: |
    local function review(request)
      if request.name:match("^miner") then
        return "refuse", "these GPUs are for research"
      end
    end

    return { review = review }
