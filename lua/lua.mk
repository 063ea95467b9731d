# The Lua files that are built into the binary.
$(BUILD)/release/lua/embedded.o $(BUILD)/sanitized/lua/embedded.o: \
	$(filter-out %_spec.lua,$(wildcard policies/default/*.lua policies/starter/*.lua))
