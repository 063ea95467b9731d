-- The order in which waiting jobs start. From the root down, the next comes from the child that uses the least
-- for its share.
local queue = {}

-- A tenant with twice the share of a sibling gets twice its GPUs while both wait. It is asked once a minute.
-- With nil, its share is its guarantee, or else the mean of its siblings' shares.
---@param _tenant bursar.Tenant
---@param _now bursar.Time
---@return number?
function queue.share(_tenant, _now)
  return nil
end

-- Within a namespace, the job with the higher number goes first, and then the older one. It is asked when a job joins.
---@param job bursar.Job
---@return number
function queue.priority(job)
  return job.priority
end

return queue
