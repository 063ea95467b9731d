/* embedded.h: files, most of them Lua, that are built into the binary. */
#pragma once

#include "model/labels.h"

/* Defines `symbol` as the file's text. The path starts at the repository's root. The compiler does not report it as a
 * dependency, so a makefile must. */
#define EMBED_FILE(symbol, path)                  \
    __asm__(".pushsection .rodata\n"              \
            ".globl " #symbol "\n"                \
            ".hidden " #symbol "\n" #symbol ":\n" \
            ".incbin \"" path "\"\n"              \
            ".byte 0\n"                           \
            ".popsection");                       \
    extern const char(symbol)[] __attribute__((visibility("hidden")))

/* The files of policies/default that return functions, which bursar calls. Static. */
struct labels embedded_shipped_files(void);
const char *embedded_shipped_workloads(void); /* workloads.lua, which is loaded apart from those. */
