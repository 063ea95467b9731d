# `make bench` and its parts. Like `make demo`, they first install what the machine lacks. See docs/benchmarks.md.

BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,load floor order pools review scene stand_in)
BENCH_RUN = BURSAR='$(BUILD)/bursar' BENCH_BUILD='$(BUILD)/bench' $(TIED)
BENCH_SANDBOX = $(if $(SANDBOX),--sandbox '$(SANDBOX)')
BENCH_LATENCY = $(BENCH_RUN) tests/bench/latency $(BENCH_SANDBOX) $(if $(ROUNDS),--rounds '$(ROUNDS)')
BENCH_MEMORY = $(BENCH_RUN) tests/bench/memory $(BENCH_SANDBOX) $(if $(NODES),--nodes '$(NODES)')
BENCH_CLAIMS = $(BENCH_RUN) tests/bench/claims $(if $(NODES),--nodes '$(NODES)')

.PHONY: bench bench-latency bench-memory bench-claims bench-pools bench-cli bench-reviews bench-people bench-scale bench-growth \
	bench-queue bench-backlog bench-gate bench-replay bench-programs

# One recipe, so that the parts never run at once.
bench: bench-programs
	@$(BENCH_LATENCY)
	@$(BENCH_RUN) tests/bench/queue
	@$(BENCH_RUN) tests/bench/backlog
	@$(BENCH_RUN) tests/bench/gate
	@$(BENCH_RUN) tests/bench/reviews
	@$(BENCH_RUN) tests/bench/people
	@$(BENCH_MEMORY)
	@$(BENCH_RUN) tests/bench/scale
	@$(BENCH_RUN) tests/bench/growth
	@$(BENCH_CLAIMS)
	@$(BUILD)/bench/pools
	@$(BENCH_RUN) tests/bench/cli
	@$(BENCH_RUN) tests/bench/replay

bench-latency: bench-programs
	@$(BENCH_LATENCY)

bench-memory: bench-programs
	@$(BENCH_MEMORY)

bench-claims: bench-programs
	@$(BENCH_CLAIMS)

bench-pools: bench-programs
	@$(BUILD)/bench/pools

bench-cli bench-reviews bench-people bench-scale bench-growth bench-queue bench-backlog bench-gate bench-replay: bench-%: bench-programs
	@$(BENCH_RUN) tests/bench/$*

bench-programs:
	@.ci/packages build test
	@$(MAKE) --no-print-directory --silent $(PARALLEL) $(BUILD)/bursar $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): $(BUILD)/bench/%: $(BUILD)/release/tests/bench/%.o $(BUILD)/release/libbursar.a
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(CC) $(RELEASE_LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(PACKAGE_LIBS) $(BENCH_LIBS) -o $@

$(BUILD)/bench/pools: BENCH_LIBS := -lcmocka
$(BUILD)/bench/pools: $(patsubst %,$(BUILD)/release/tests/support/%.o,claims cluster devices fake_api fake_server)
$(addprefix $(BUILD)/bench/,order review scene stand_in): $(BUILD)/release/tests/bench/wire.o
$(BUILD)/bench/order $(BUILD)/bench/scene: $(BUILD)/release/tests/bench/session.o
