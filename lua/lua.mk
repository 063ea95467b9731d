# The busted module, and the specs under policies/.
BUSTED_MODULE := $(BUILD)/lua/bursar.so
# Debian's busted starts with whichever Lua is the default, so it is run by name.
LUA ?= lua5.4
BUSTED = $(LUA) $(shell command -v busted)

.PHONY: test-policies
all: $(BUSTED_MODULE)

# Lua files that are built in.
$(BUILD)/release/lua/embedded.o $(BUILD)/sanitized/lua/embedded.o: \
	$(filter-out %_spec.lua,$(wildcard policies/default/*.lua policies/starter/*.lua))
$(BUILD)/release/core/cli/policy/new.o $(BUILD)/sanitized/core/cli/policy/new.o: $(wildcard policies/scaffold/* lua/types/*)
$(BUILD)/release/lua/busted/module.o: $(wildcard lua/busted/bursar/*.lua)

# Lua's own symbols come from the interpreter. nodelete: the watchdog's signal handler must outlive dlclose.
$(BUSTED_MODULE): $(patsubst %.c,$(BUILD)/release/%.o,$(wildcard lua/busted/*.c)) $(BUILD)/release/libbursar.a
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(CC) -shared $(RELEASE_LDFLAGS) -Wl,-z,nodelete $^ -Wl,--as-needed $(shell pkg-config --libs libcjson yaml-0.1 libcrypto) \
		-lm -o $@

test-policies: $(BUSTED_MODULE)
	$(BUSTED) --cpath='$(abspath $(BUILD))/lua/?.so' $(BUSTED_FLAGS)
