/* device_selector.h: the few CEL expressions that are understood without evaluating CEL. They are terms of the forms
 * `device.driver == 'X'` and `device.attributes['DOMAIN'].NAME == 'X'`, joined by `&&`. */
#pragma once

#include "base/arena.h"
#include "model/slice.h"

/* {0} matches every device. */
struct device_selector {
    struct device_term {
        const char *attribute; /* DOMAIN/NAME; NULL for the driver. */
        const char *value;
    } * terms;
    size_t count;
};

/* Narrows the selector by an expression, copied into the arena. False if the expression is NULL or not understood, or
 * if the arena has failed. The selector then matches every device that the expression does, and perhaps more. */
bool device_selector_add(struct device_selector *selector, const char *expression, struct arena *arena);

bool device_selector_implies(const struct device_selector *narrow, const struct device_selector *wide);

bool device_selector_matches(const struct device_selector *selector, const char *driver, const struct device *device);
