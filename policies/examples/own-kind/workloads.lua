-- A Simulation runs one coordinator and spec.workers workers, which must start together.
-- role.yaml lets bursar read it.

---@type table<string, bursar.Kind>
return {
  ["Simulation.example.com"] = {
    resource = "simulations",
    versions = { "v1" },
    gang = true,
    roles = function(simulation)
      local spec = simulation.spec
      return {
        { name = "coordinator", template = spec.coordinator },
        { name = "worker", template = spec.worker, count = spec.workers, minimum = spec.minWorkers },
      }
    end,
  },
}
