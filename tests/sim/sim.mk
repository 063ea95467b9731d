# The simulation: a share under the sanitizers for `make test`, the long run, and the mutants.
SCHEDULES ?= 1000000
FIRST_SEED ?= 1

SIM_SOURCES := $(wildcard tests/sim/*.c)
SIM_RELEASE := $(SIM_SOURCES:%.c=$(BUILD)/release/%.o) $(BUILD)/release/libbursar.a
SIM_LIBS = -Wl,--wrap=policy_load,--wrap=policy_free,--wrap=policy_spent_us $(PACKAGE_LIBS)

.PHONY: test-sim soak test-mutants

$(BUILD)/release/sim: $(SIM_RELEASE)
	@echo "LD $@"
	@$(CC) $(RELEASE_LDFLAGS) $^ $(SIM_LIBS) -o $@

$(BUILD)/sanitized/sim: $(SIM_SOURCES:%.c=$(BUILD)/sanitized/%.o) $(BUILD)/sanitized/libbursar.a
	@echo "LD $@"
	@$(CC) $(SANITIZE) $^ $(SIM_LIBS) -o $@

test-programs: $(BUILD)/sanitized/sim

test-sim: $(BUILD)/sanitized/sim
	@$< --count 300
	@tests/sim/mutate --check

soak: $(BUILD)/release/sim
	@$< --first $(FIRST_SEED) --count $(SCHEDULES) --jobs $(shell nproc)

# MUTANTS="no-floors no-turns" runs only those.
test-mutants: $(SIM_RELEASE)
	@BUILD='$(BUILD)' COMPILE='$(CC) $(subst ','\'',$(RELEASE_CFLAGS))' LINK='$(CC) $(RELEASE_LDFLAGS)' \
		OBJECTS='$^ $(SIM_LIBS)' tests/sim/mutate $(MUTANTS)
