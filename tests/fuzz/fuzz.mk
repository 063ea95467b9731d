# The fuzz targets, the replay of their corpus, and the sweep of allocations. Only `make fuzz` needs clang.
.PHONY: fuzz fuzz-corpus sweep

comma := ,
wrapped = $(addprefix -Wl$(comma)--wrap=,$(1))
WORLD_WRAPS := clock_now server_answer server_answer_text server_hand_back
TARGET_WRAPS := $(WORLD_WRAPS) file_read
SWEEP_WRAPS := $(WORLD_WRAPS) malloc calloc realloc strdup strndup mmap heap_resize sandbox_new \
	arena_alloc arena_array arena_grow arena_strdup arena_strndup arena_printf
TARGET_SOURCES := $(addprefix tests/fuzz/,world.c cluster_targets.c text_targets.c)

REPLAY := $(BUILD)/unit/corpus_test
SWEEP := $(BUILD)/unit/allocation_test
UNIT_TESTS += $(REPLAY) $(SWEEP)
test-programs: $(REPLAY) $(SWEEP)

$(REPLAY): WRAPS := $(TARGET_WRAPS)
$(REPLAY): $(TARGET_SOURCES:%.c=$(BUILD)/sanitized/%.o)
$(SWEEP): WRAPS := $(SWEEP_WRAPS)
$(SWEEP): $(BUILD)/sanitized/tests/fuzz/world.o
$(REPLAY) $(SWEEP): $(BUILD)/unit/%: $(BUILD)/sanitized/tests/fuzz/%.o $(BUILD)/sanitized/tests/support/fake_api.o \
		$(BUILD)/sanitized/libbursar.a
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(CC) $(SANITIZE) $(call wrapped,$(WRAPS)) $(filter %.o,$^) $(filter %.a,$^) $(PACKAGE_LIBS) -lcmocka -o $@

# SCENARIO=pod runs only that one, and EXTENT=chains only the first allocation from each chain of callers.
sweep:
	@.ci/packages build test
	@$(MAKE) --no-print-directory $(PARALLEL) $(SWEEP)
	@$(SWEEP) $(or $(EXTENT),all) $(SCENARIO)

# The harness is compiled without coverage, so that only the product guides the search.
# Unlike gcc, clang counts NULL + 0 as an overflow, and every loop over an empty list has that.
FUZZER := $(BUILD)/fuzz/fuzzer
$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $< (fuzz)"
	@clang $(COMMON_CFLAGS) -w $(SANITIZE) $(if $(filter tests/%,$<),,-fsanitize=fuzzer-no-link) \
		-fno-sanitize=pointer-overflow -DARENA_GUARDS -MMD -MP -c $< -o $@

$(BUILD)/fuzz/lua/embedded.o: $(filter-out %_spec.lua,$(wildcard policies/default/*.lua policies/starter/*.lua))
$(BUILD)/fuzz/libbursar.a: $(patsubst %.c,$(BUILD)/fuzz/%.o, \
	$(filter-out core/cli/% core/daemon/% webhook/server%,$(LIBRARY)) $(wildcard core/cli/shared/manifest*.c))
$(FUZZER): $(patsubst %.c,$(BUILD)/fuzz/%.o,$(TARGET_SOURCES) tests/fuzz/fuzzer.c tests/support/fake_api.c) \
		$(BUILD)/fuzz/libbursar.a
	@echo "LD $@"
	@clang $(SANITIZE) -fsanitize=fuzzer $(call wrapped,$(TARGET_WRAPS)) $^ $(PACKAGE_LIBS) -lcmocka -o $@

fuzz fuzz-corpus:
	@.ci/packages build test fuzz
	@$(MAKE) --no-print-directory $(PARALLEL) $(FUZZER)
	@BUILD='$(BUILD)' tests/fuzz/run $(if $(filter fuzz,$@),$(or $(SECONDS),600),--pack) $(TARGET)
