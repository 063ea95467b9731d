#include "engine/settings.h"

#include "base/clock.h"

struct settings settings_default(void) {
    static const char *prefixes[] = {
        "nvidia.com/", "amd.com/", "gpu.intel.com/", "habana.ai/", "aws.amazon.com/neuron", "google.com/tpu",
    };
    return (struct settings){
        .namespace = "bursar-system",
        .policy_configmap = POLICY_CONFIGMAP,
        .time_zone = "UTC",
        .resource_prefixes = {prefixes, ARRAY_LEN(prefixes)},
        .enforcement = ENFORCE_DENY,
        .lost_grace_ms = 5 * MINUTE_MS,
    };
}
