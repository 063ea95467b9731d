# `make` builds build/bursar and the busted module. The files that are included at the end have the other targets.
VERSION := 0.1.0
BUILD ?= build

PACKAGES := libuv libcurl libcjson libmicrohttpd gnutls openssl yaml-0.1 lua5.4
# Recursively expanded: on a fresh machine the packages are installed after this file is read.
PACKAGE_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --short-errors --cflags $(PACKAGES))) \
	$(if $(filter-out 0,$(.SHELLSTATUS)),$(error a package that the build needs is missing; on Debian, run `make packages`))
PACKAGE_LIBS = -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -lm

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror
COMMON_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DBURSAR_VERSION='"$(VERSION)"' -I. -Icore $(PACKAGE_CFLAGS) $(WARNINGS)
# The first of these flags that the compiler and the C library take. tests/hardening checks what was built.
first_taken = $(shell for flag in $(1); do \
	$(CC) -O2 -Werror -U_FORTIFY_SOURCE $$flag -include features.h -fsyntax-only -xc /dev/null 2>/dev/null && echo $$flag && break; done)
HARDENING := -fstack-protector-strong -fstack-clash-protection -frecord-gcc-switches \
	-U_FORTIFY_SOURCE $(call first_taken,-D_FORTIFY_SOURCE=3 -D_FORTIFY_SOURCE=2) \
	$(call first_taken,-fcf-protection=full -mbranch-protection=standard)
RELEASE_CFLAGS = $(COMMON_CFLAGS) -fPIC -fvisibility=hidden $(HARDENING) $(CFLAGS)
RELEASE_LDFLAGS = -Wl,-z,relro,-z,now,-z,noexecstack,-z,separate-code $(LDFLAGS)
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

MAIN := core/cli/main.c
LIBRARY := $(filter-out $(MAIN),$(wildcard core/*/*.c core/*/*/*.c lua/*.c webhook/*.c))

.PHONY: all clean
all: $(BUILD)/bursar $(BUILD)/kubectl-bursar

# On the PATH, this name makes `kubectl bursar` work.
$(BUILD)/kubectl-bursar: | $(BUILD)/bursar
	@ln -sf bursar $@

$(BUILD)/release/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(RELEASE_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $< (sanitized)"
	@$(CC) $(COMMON_CFLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

# An archive's members have no folder, so it is made anew: two folders may each have a file of one name.
$(BUILD)/release/libbursar.a: $(LIBRARY:%.c=$(BUILD)/release/%.o)
$(BUILD)/sanitized/libbursar.a: $(LIBRARY:%.c=$(BUILD)/sanitized/%.o)
$(BUILD)/%/libbursar.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/bursar: $(MAIN:%.c=$(BUILD)/release/%.o) $(BUILD)/release/libbursar.a
	@echo "LD $@"
	@$(CC) -pie $(RELEASE_LDFLAGS) $^ $(PACKAGE_LIBS) -o $@

$(BUILD)/sanitized/bursar: $(MAIN:%.c=$(BUILD)/sanitized/%.o) $(BUILD)/sanitized/libbursar.a
	@echo "LD $@"
	@$(CC) $(SANITIZE) $^ $(PACKAGE_LIBS) -o $@

TEST_SUPPORT := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(wildcard tests/support/*.c))
$(BUILD)/sanitized/libsupport.a: $(TEST_SUPPORT)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/libsupport.a $(BUILD)/sanitized/libbursar.a
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(CC) $(SANITIZE) $^ $(PACKAGE_LIBS) -lcmocka -o $@

# The compiler does not report a file that is embedded.
$(BUILD)/release/core/cli/shared/page.o $(BUILD)/sanitized/core/cli/shared/page.o: core/cli/shared/page.html
$(BUILD)/release/core/cli/shared/schema.o $(BUILD)/sanitized/core/cli/shared/schema.o: tests/compat/interface/kinds.txt

clean:
	rm -rf $(BUILD)

.SECONDARY:
include lua/lua.mk packaging/image/image.mk packaging/dist/dist.mk
include tests/tests.mk tests/cli/report/report.mk tests/compat/compat.mk tests/e2e/e2e.mk
include tests/sim/sim.mk tests/model/model.mk tests/fuzz/fuzz.mk tests/bench/bench.mk tests/node/node.mk
-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)
