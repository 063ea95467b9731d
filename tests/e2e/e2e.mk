# `make test-e2e` runs every end-to-end spec. SPECS=tests/e2e/rules/pods_spec.lua runs only the files that it names.
.PHONY: test-e2e e2e-programs
e2e-programs: $(BUILD)/sanitized/bursar $(BUILD)/lua/bursar.so
test-e2e: e2e-programs
	@BURSAR='$(BUILD)/sanitized/bursar' LOGS='$(BUILD)/e2e' tests/e2e/run $(SPECS)
