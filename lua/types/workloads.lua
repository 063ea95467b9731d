---@meta
-- What workloads.lua returns: a table of kinds, each under its KIND.GROUP. docs/lua.md has an example.

---@class bursar.Kind
---@field resource string its plural name, such as "simulations"
---@field versions string[] up to three, such as "v1", in the order to ask for them
---@field short_name string? for `bursar why`
---@field roles bursar.Roles? absent for a kind that is only read with `get`
---@field gang boolean|bursar.FindGang? true if the pods that it controls directly start together
---@field pod_group boolean? it only groups pods that something else makes, and is asked after the other kinds
---@field cluster_scoped boolean?

---@alias bursar.Roles fun(object: table, context: bursar.KindContext): bursar.Role[], bursar.About?

---Which object of the kind a pod belongs to: none if there is no name. With a size, that object is not read.
---@alias bursar.FindGang fun(pod: table): { name: string?, uid: string?, size: integer? }|false|nil

---@class bursar.KindContext
---@field get fun(kind: string, name: string): table? an object of a kind in this file, in the same namespace or in none
---@field pod table? the pod whose gang is being sized
---@field old table? the stored object that this one will replace

---@class bursar.Role
---@field name string?
---@field template table a pod template, with `spec`
---@field count integer? how many pods it runs; 1 if unset
---@field minimum integer? how many of them must start together; `count` if unset
---@field maximum integer? how many an autoscaler may ask for, which `check` counts; `count` if unset
---@field ends_before string? the name of a later role that starts only once this one has finished
---@field shared_claims table[]? the `spec.scheduling.resourceClaims` of a Job

---The second result of `roles`.
---@class bursar.About
---@field suspended boolean? it runs nothing now; `spec.suspend` and the usual conditions for an end need no mention
---@field children string[]? KIND/NAME of each workload that it makes its pods through, and Pod/NAME for the pods' names
---@field beside_old boolean? the pods of `context.old` run on until the new ones are ready
---@field warning string? GPUs that may be missing from the count, for which `check` warns
---@field unknown string? why the count cannot be right, for which `check` says `unknown`
---@field part string? tells apart the gangs of one object, such as its groups or its attempts
---@field gang_of table? another object, whose gang `context.pod` joins
---@field alone boolean? `context.pod` is in no gang
---@field size integer? in place of roles: so many pods, counting those without GPUs
---@field resources table<string, string|number>? with `size`: what they ask for in all
