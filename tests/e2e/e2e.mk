# `make test-e2e` runs every end-to-end spec. SPECS=tests/e2e/rules/pods_spec.lua runs only the files that it names.
.PHONY: test-e2e
test-e2e: $(BUILD)/sanitized/bursar
	@BURSAR='$<' LOGS='$(BUILD)/e2e' tests/e2e/run $(SPECS)
