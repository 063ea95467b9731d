# `make bench` and its three parts. Like `make demo`, they first install what the machine lacks. See docs/benchmarks.md.

BENCH_PROGRAMS := $(BUILD)/bench/load $(BUILD)/bench/floor $(BUILD)/bench/order
BENCH_RUN = BURSAR='$(BUILD)/bursar' BENCH_BUILD='$(BUILD)/bench'
BENCH_SANDBOX = $(if $(SANDBOX),--sandbox '$(SANDBOX)')
BENCH_LATENCY = $(BENCH_RUN) tests/bench/latency $(BENCH_SANDBOX) $(if $(ROUNDS),--rounds '$(ROUNDS)')
BENCH_MEMORY = $(BENCH_RUN) tests/bench/memory $(BENCH_SANDBOX) $(if $(NODES),--nodes '$(NODES)')
BENCH_CLAIMS = $(BENCH_RUN) tests/bench/claims $(if $(NODES),--nodes '$(NODES)')

.PHONY: bench bench-latency bench-memory bench-claims bench-programs

# One recipe, so that the parts never run at once.
bench: bench-programs
	@$(BENCH_LATENCY)
	@$(BENCH_MEMORY)
	@$(BENCH_CLAIMS)

bench-latency: bench-programs
	@$(BENCH_LATENCY)

bench-memory: bench-programs
	@$(BENCH_MEMORY)

bench-claims: bench-programs
	@$(BENCH_CLAIMS)

bench-programs:
	@.ci/packages build
	@$(MAKE) --no-print-directory --silent $(JOBS) $(BUILD)/bursar $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): $(BUILD)/bench/%: $(BUILD)/release/tests/bench/%.o $(BUILD)/release/libbursar.a
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(CC) $(RELEASE_LDFLAGS) $^ $(PACKAGE_LIBS) -o $@
