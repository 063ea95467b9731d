/* class.h: decodes a GPUClass into the arena. */
#pragma once

#include "codec/fields.h"
#include "model/class.h"

/* False only when out of memory. *flaw is NULL, or why the weight cannot be read; it is then as high as can be. */
bool class_decode(const cJSON *object, struct arena *arena, struct class *class, const char **flaw);
