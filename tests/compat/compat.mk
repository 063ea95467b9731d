# The pins of the public interface, and the samples of each release. docs/compatibility.md explains both.
.PHONY: test-compat pin pin-files

$(BUILD)/read_ledger: $(BUILD)/release/tests/compat/read_ledger.o $(BUILD)/release/libbursar.a
	@echo "LD $@"
	@$(CC) -pie $(RELEASE_LDFLAGS) $^ $(PACKAGE_LIBS) -o $@

test-compat pin-files: $(BUILD)/bursar $(BUSTED_MODULE) $(BUILD)/read_ledger
	@BURSAR='$(abspath $<)' PATH="$$(tests/cluster/tools):$$PATH" $(BUSTED) --lpath='./tests/cli/?.lua' \
		--cpath='$(abspath $(BUILD))/lua/?.so' $(BUSTED_FLAGS) $(or $(SPECS),$(wildcard tests/compat/*_spec.lua))

# These append what is new, and still fail for what is gone. Only `pin` starts a sandbox, for the running operator.
pin pin-files: export PIN := append
pin: pin-files
	@BURSAR='$(BUILD)/bursar' LOGS='$(BUILD)/e2e' tests/e2e/run tests/e2e/compat/interface_spec.lua
