---@meta
-- What each function of messages.lua is given. Whole numbers are integers.

---@class bursar.Message
---@field kind string The kind of the object under review, such as "Pod".
---@field namespace string
---@field name string

---@class bursar.Holder
---@field kind string
---@field name string
---@field amount number What it adds to the key.

---@class bursar.OverBudget: bursar.Message
---@field key string As its budget spells it.
---@field tenant string The nearest tenant whose limit is exceeded.
---@field enforcement "Deny"|"Warn"|"Audit"
---@field limit number
---@field used number Over the tenant's subtree, holds included.
---@field requested number What the request would add to the key.
---@field terminating number The part of `used` that belongs to terminating pods.
---@field held number The part of `used` that was admitted but has not been seen stored.
---@field planned number The part of `used` that `bursar check` or `bursar why` only tries out. Elsewhere it is 0.
---@field used_here number The part of `used`, without `planned`, that is in the request's namespace.
---@field count number Units of `resource` that were asked for.
---@field resource string
---@field class string? The GPUClass that the key counts, or the only one that the request is charged to.
---@field device_class string? For a ResourceClaim: the DeviceClass that adds most to the key. `resource` is its key.
---@field class_missing boolean The key names a GPUClass that does not exist, so it counts GPUs that may have no class.
---@field fits integer How many units would fit now.
---@field holders bursar.Holder[] The largest users of the key in the request's namespace; at most three.
---@field selectors {class: string, nodeSelector: table<string, string>}[] Selectors with which the request would fit.
---@field alternatives {class: string, left: integer}[] Other classes that have budget left.

---@class bursar.MemoryUnknown: bursar.Message
---@field key string As its budget spells it.
---@field tenant string
---@field resource string The devices that were asked for, such as "nvidia.com/gpu".
---@field memory string The resource name of their memory.

---@class bursar.VisibleDevices: bursar.Message
---@field container string
---@field variable string Such as "NVIDIA_VISIBLE_DEVICES".
---@field resource string The resource to ask for instead.
---@field tenant string The nearest with the firmest budget.

---@class bursar.OverPersonalLimit: bursar.Message
---@field user string The person whose request it is.
---@field key string As its budget spells it.
---@field tenant string The nearest tenant whose limit for each person is exceeded.
---@field enforcement "Deny"|"Warn"|"Audit"
---@field limit number
---@field used number By that person, over the tenant's subtree.
---@field requested number What the request would add to the key.
---@field terminating number As in bursar.OverBudget.
---@field held number Likewise.
---@field planned number Likewise.

---@class bursar.Hours: bursar.Message
---@field user string? The person, if the limit is a personal one.
---@field key string As its budget spells it.
---@field tenant string
---@field enforcement "Deny"|"Warn"|"Audit"
---@field period bursar.Period|"Dates"
---@field limit number
---@field used number Over the tenant's subtree.
---@field renews string? The first day of the next period, such as "2027-04-01"; nil if there is none.
---@field time_zone string
---@field evicts boolean Pods are evicted once these hours are spent.

---@class bursar.GrantLapsing: bursar.Message
---@field key string As its budget spells it.
---@field tenant string
---@field limit number The hours for the period once the grant has lapsed.
---@field used number
---@field lapses string Such as "2027-03-14T23:00:00Z".

---@class bursar.MaxRuntime: bursar.Message
---@field tenant string
---@field limit string Such as "48h".

---Its amounts are money.
---@class bursar.Money: bursar.Hours
---@field currency string? That of the classes.

---@class bursar.NoNodeFits: bursar.Message
---@field cause "no_nodes"|"selector"|"too_large"|"unavailable"|"taint"|"busy" On the node that came nearest.
---@field count number
---@field resource string
---@field class string?
---@field most number With "too_large", the largest node's units; with "busy", the most that one node has free.
---@field taint bursar.Taint? With "taint".

---@class bursar.BudgetLeft: bursar.Message
---@field user string? The person, if the limit is a personal one.
---@field tenant string
---@field budgets {key: string, limit: number, used: number, left: number, for_others: number}[]

---@class bursar.HoursLeft: bursar.BudgetLeft
---@field period bursar.Period|"Dates"
---@field renews string? The first day of the next period, such as "2027-04-01"; nil if there is none.

---@class bursar.MoneyLeft: bursar.HoursLeft
---@field currency string? That of the classes.

---@class bursar.BudgetsUnavailable: bursar.Message
---@field tenant string
---@field cause string For a script's error, it starts with the file and line.

---@class bursar.PolicyFailed: bursar.Message
---@field cause string It starts with the file and line.

---@class bursar.AboutRequest: bursar.Message
---@field request string The name of one of a ResourceClaim's requests.
---@field count integer In `counts_as_most`.

---@class bursar.GangUnknown: bursar.Message
---@field owner_kind string? Of the object that has the gang's size; nil if workloads.lua failed to name one.
---@field owner string
---@field forbidden boolean Whether bursar may not read it.
---@field cause string

---@class bursar.SchedulersClaim: bursar.Message
---@field claim string

---@class bursar.WorkloadOverBudget: bursar.Message
---@field user string? The person, if the limit is a personal one.
---@field workload_kind string Such as "Deployment". `name` is the workload's, and `kind` is "Pod".
---@field count integer The pods that it runs at once, or that its rolling update starts beside the old.
---@field fits integer How many of them fit.
---@field stalls boolean The rolling update can neither add a pod nor take one away.
---@field tenant string
---@field key string
---@field enforcement "Deny"|"Warn"|"Audit"
---@field limit number
---@field used number Without the pods that will be replaced, unless this is about a surge.
---@field planned number The part of `used` that `bursar check` or `bursar why` only tries out. Elsewhere it is 0.
---@field each number What one pod, with its claims, adds.
---@field waits boolean What does not fit will wait in the queue.
---@field too_large boolean It waits, and would not fit even an empty budget.
---@field gang_size integer How many of its pods start together.
---@field reason "OverBudget"|"GuaranteedToOthers"|"RoomKept" Why no more fit.
---@field evicts boolean Some of those that fit will evict preemptible pods.

---@class bursar.WorkloadFitsNoNode: bursar.Message
---@field workload_kind string
---@field stalls boolean The pod is the first of a rolling update.
---@field busy boolean A node would take it once other pods end.
---@field cause string What the pod would be told.

---@class bursar.WorkloadHoursSpent: bursar.Message
---@field user string? The person, if the limit is a personal one.
---@field waits boolean Its pods will wait in the queue.
---@field tenant string Whose hours are spent.
---@field renews string? The first day of the next period; nil if there is none.
---@field workload_kind string
---@field enforcement "Deny"|"Warn"|"Audit"
---@field cause string What a pod would be told.

---@class bursar.TemplateOverBudget: bursar.Message
---@field template string
---@field enforcement "Deny"|"Warn"
---@field cause string The first sentence of what the claim would be told.

---@class bursar.Order: bursar.Message
---@field class string
---@field resource string
---@field count integer
---@field most integer The number that `count` is above, where the reason has one.

---@class bursar.AboutClass: bursar.Message
---@field class string
---@field earlier string In `class_in_conflict`.

---@class bursar.AboutClaim: bursar.Message
---@field claim string
---@field claim_kind "GPUClaim"|"GPUDevice"
---@field vmi string In `claim_in_use` and `owner_gone`.
---@field entry integer Of the annotation, from 0.

---@class bursar.UnderBudget: bursar.Message
---@field tenant string The nearest with the firmest budget.

---@class bursar.ForcedDeletion: bursar.UnderBudget
---@field terminating boolean The pod has been deleted before.

---@class bursar.AboutKey: bursar.Message
---@field key string

---@class bursar.AboutNode: bursar.Message
---@field node string
---@field pod string In `no_controller`, and in `displaced` when it is for the Node.
---@field reason string In `waiting`: the condition's.
---@field cause "lost"|"unserved"|"short"|"cordoned"|"rejected" In `restarted`.

---@class bursar.WithCause: bursar.Message
---@field cause string

---@class bursar.WithItems: bursar.Message
---@field items string[]

---@class bursar.RoomKept: bursar.Message
---@field tenant string
---@field key string
---@field limit number
---@field used number
---@field requested number

---@class bursar.Evicted: bursar.Message
---@field reason "Guarantee"|"Priority"|"RoomKept"|"HoursSpent"|"MaxRuntime"
---@field job string? The pod that it makes way for, if that is in the same namespace.

---@class bursar.JobWaits: bursar.Message
---@field user string? The person, if the limit is a personal one.
---@field reason string One of the reasons that `bursar queue` shows.
---@field new boolean The job is only being created, or tried out.
---@field planned number The part of `used` that `bursar check` or `bursar why` only tries out.
---@field gang string? Its name, if the job is a whole gang.
---@field pods integer
---@field tenant string? Whose budget is in the way.
---@field key string?
---@field limit number
---@field used number
---@field requested number
---@field renews string? For hours: the first day of the next period.
---@field currency string? For money: that of the classes.
---@field cause string? Why the limits cannot be read.
