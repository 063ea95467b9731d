#include "codec/class.h"

#include "codec/prices.h"

enum { MEBIBYTE = 1024 * 1024 };

bool class_decode(const cJSON *object, struct arena *arena, struct class *class, const char **flaw) {
    const cJSON *spec = json_get(object, "spec"), *weight = json_get(spec, "weight");
    *flaw = NULL;
    *class = (struct class){
        .name = decode_text(object, "metadata.name", "", arena),
        .created_ms = decode_time(object, "metadata.creationTimestamp"),
        .vendor = decode_text(spec, "vendor", NULL, arena),
        .model = decode_text(spec, "model", NULL, arena),
        .profile = decode_text(spec, "profile", NULL, arena),
        .vgpu = str_eq(json_text(spec, "mode"), "vgpu"),
        .stays_on_cordon = str_eq(json_text(spec, "onCordon"), "Stay"),
        .forbids_direct = str_eq(json_text(spec, "directRequests"), "Forbid"),
        .max_count = max64(0, json_integer(spec, "maxCount", 0)),
        .weight = MILLI,
        .node_selector = decode_labels(json_map(spec, "nodeSelector"), arena),
        .tolerations = decode_tolerations(json_list(spec, "tolerations"), arena),
        .resource = decode_text(spec, "source.devicePlugin.resourceName", NULL, arena),
        .device_class = decode_text(spec, "source.dra.deviceClassName", NULL, arena),
    };
    class->prices = prices_decode(class->name, spec, arena);
    struct error err;
    if (decode_quantity(json_get(spec, "memory"), ROUND_UP, &class->memory, &err))
        class->memory = class->memory / MEBIBYTE + (class->memory % MEBIBYTE != 0);
    if (weight && !decode_quantity(weight, ROUND_UP, &class->weight, &err)) {
        class->weight = INT64_MAX;
        *flaw = arena_printf(arena, "spec.weight: %s", err.text);
    }
    return !arena->failed;
}
