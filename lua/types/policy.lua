---@meta
-- What a policy's functions are given, for lua-language-server. docs/lua.md explains each field.
-- luacheck: globals settings json, no unused args

---@alias bursar.Enforcement "Deny"|"Warn"|"Audit"
---@alias bursar.Opinion "warn"|"refuse"

---@alias bursar.Period "Day"|"Week"|"Month"|"Quarter"|"Year"

---@class bursar.HoursBudget
---@field period bursar.Period? "Month" if unset
---@field from string? the first day, such as "2027-03-01"; with `until`, in place of the period
---@field until string? the last day
---@field limits table<string, number>
---@field enforcement bursar.Enforcement? that of the other limits if unset
---@field whenSpent "Finish"|"Evict"|nil "Finish" if unset

---Limits for each person in the tenant's subtree.
---@class bursar.PerUser
---@field limits table<string, number>?
---@field hours bursar.HoursBudget?

---@class bursar.Budget
---@field perUser bursar.PerUser?
---@field hours bursar.HoursBudget?
---@field spend bursar.HoursBudget? its limits are money
---@field parent string?
---@field enforcement bursar.Enforcement
---@field whenFull "Refuse"|"Wait"|nil
---@field preemptible boolean?
---@field maxRuntime integer? in seconds
---@field guaranteed table<string, number>
---@field limits table<string, number>
---@field labels table<string, string> the GPUBudget's alone: read these in a rule that raises a limit
---@field annotations table<string, string> likewise

---A grant that is in force. bursar adds it to what `limits` returns, or below a manager to `budget` beforehand.
---@class bursar.Grant
---@field reason string?
---@field from string? as it is written
---@field until string likewise
---@field limits table<string, number>
---@field hours table<string, number>

---@class bursar.Job
---@field namespace string
---@field name string of its pod, or of a gang's oldest
---@field priority integer that pod's
---@field pods integer
---@field since integer when it joined the queue, in Unix seconds
---@field charge table<string, number> of all its pods, by class and as `total`

---@class bursar.Tenant
---@field name string
---@field labels table<string, string> its namespace's, overlaid with its GPUBudget's
---@field annotations table<string, string> likewise
---@field parent bursar.Tenant? not in `parent`; nil at a root, and for a parent that does not exist
---@field budget bursar.Budget? its GPUBudget
---@field release table<string, number>? the GPU quotas of its Cozystack HelmRelease
---@field grants bursar.Grant[] not in `parent`, nor on parents
---@field hours_used table<"day"|"week"|"month", table<string, number>> by key; not in `parent`, nor on parents
---@field spend_used table<"day"|"week"|"month", table<string, number>> likewise, what they cost by class and as `total`

---The second result of `limits`.
---@class bursar.LimitOptions
---@field hours bursar.HoursBudget? in place of the GPUBudget's
---@field spend bursar.HoursBudget? likewise; its limits are money
---@field whenFull "Refuse"|"Wait"|nil likewise
---@field guaranteed table<string, number>? likewise
---@field preemptible boolean? likewise
---@field perUser bursar.PerUser? likewise
---@field maxRuntime integer|string|nil likewise, in seconds or such as "48h"
---@field enforcement bursar.Enforcement?

---In the configured time zone.
---@class bursar.Time
---@field unix integer seconds
---@field year integer
---@field month integer 1 to 12
---@field day integer 1 to 31
---@field weekday integer 1 is Monday and 7 is Sunday
---@field hour integer 0 to 23
---@field minute integer 0 to 59

---An absent string is "".
---@class bursar.Toleration
---@field key string
---@field operator "Equal"|"Exists"
---@field value string
---@field effect string

---@class bursar.Class
---@field name string
---@field vendor string?
---@field model string?
---@field mode "passthrough"|"vgpu"
---@field profile string?
---@field resource string? Its source, if that is a device plugin.
---@field deviceClass string? Its source, if that is DRA.
---@field weight number
---@field nodeSelector table<string, string>
---@field tolerations bursar.Toleration[]

---An absent string is "".
---@class bursar.Taint
---@field key string
---@field value string
---@field effect string

---@class bursar.Place
---@field kind "node"|"device"
---@field name string
---@field labels table<string, string>? a node's

---@class bursar.Request
---@field kind string "Pod", "ResourceClaim", "GPUClaim" or "GPUDevice"
---@field namespace string
---@field name string
---@field operation "CREATE"|"UPDATE"
---@field dry_run boolean
---@field user string
---@field groups string[]
---@field tenant bursar.Tenant
---@field charge table<string, number> by class name, "total" and resource name
---@field usage table<string, number> the same for the tenant's subtree; advice only, as requests may race
---@field now bursar.Time
---@field object table the whole object, converted only as far as it is read

---For `user` and `is_controller` of admission.lua.
---@class bursar.UserRequest
---@field kind string of a pod, a claim or a workload, such as "Job"
---@field namespace string
---@field name string
---@field operation "CREATE"|"UPDATE"
---@field user string
---@field groups string[]
---@field cluster_wide boolean the user is another namespace's service account, and may do this in every namespace
---@field object table the whole object, converted only as far as it is read

---The chart's policy.settings, and `cozystack`.
---@type { cozystack: boolean, [string]: any }
settings = {}

json = {}

---JSON's null: an empty table, equal only to itself.
json.null = {}

---As `type`, but "object", "array" or "null" for a table that came from JSON.
---@param value any
---@return string
function json.type(value) end
