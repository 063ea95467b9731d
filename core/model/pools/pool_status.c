#include "model/pools/pool_status.h"

const char *pool_flaw_name(enum pool_flaw flaw) {
    static const char *const names[POOL_FLAW_COUNT] = {
        [POOL_INCOMPLETE] = "PoolIncomplete",
        [POOL_QUANTITY_INVALID] = "QuantityInvalid",
        [POOL_UNKNOWN_COUNTER] = "UnknownCounter",
        [POOL_TYPE_MISSING] = "PartitionTypeMissing",
        [POOL_COST_MISMATCH] = "PartitionCostMismatch",
        [POOL_PARTITIONS_OVER_CAP] = "PartitionSummaryOverCap",
        [POOL_SHAREABLE_OVER_CAP] = "ShareableSummaryOverCap",
        [POOL_SLICE_COUNT_MISMATCH] = "SliceCountMismatch",
        [POOL_DUPLICATE_DEVICE] = "DuplicateDevice",
        [POOL_ORPHANED_ALLOCATION] = "OrphanedAllocation",
        [POOL_DOUBLE_ALLOCATION] = "DoubleAllocation",
        [POOL_OVERCOMMITTED] = "Overcommitted",
        [POOL_PARTITION_UNTYPED] = "PartitionUntyped",
        [POOL_RULE_SKIPPED] = "TaintRuleSkipped",
        [POOL_POLICY_FAILED] = "TaintPolicyFailed",
    };
    return names[flaw];
}

void device_counts_add(struct device_counts *sum, const struct device_counts *part) {
    sum->total += part->total;
    sum->allocated += part->allocated;
    sum->unavailable += part->unavailable;
    sum->available += part->available;
    sum->orphaned += part->orphaned;
}
