# make fuzz       runs each libFuzzer target for FUZZ_SECONDS, and keeps its corpus in build/fuzz/
# make test-fuzz  runs each briefly, from a fixed seed and no corpus
#
# The sources and flags are those of test/unit/rules.mk.

FUZZ_CC ?= clang-22
FUZZ_SECONDS ?= 60
FUZZ_OBJS := $(SKETCH_SOURCES:%.c=build/fuzz/%.o)
FUZZERS := $(patsubst test/fuzz/%.c,build/fuzz/%,$(wildcard test/fuzz/*_fuzz.c))
FUZZ_OPTIONS = -max_len=2048 -timeout=20 -artifact_prefix=build/fuzz/

.PHONY: setup-fuzz
setup-fuzz:
	@$(if $(filter clang-22,$(FUZZ_CC)),scripts/setup fuzz)

$(FUZZ_OBJS): build/fuzz/%.o: %.c $(SKETCH_HEADERS) | setup-fuzz
	@mkdir -p $(@D)
	$(FUZZ_CC) $(SKETCH_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(FUZZERS): build/fuzz/%: test/fuzz/%.c $(FUZZ_OBJS)
	$(FUZZ_CC) $(SKETCH_FLAGS) -fsanitize=fuzzer -o $@ $^

.PHONY: fuzz test-fuzz
fuzz: $(FUZZERS)
	@set -e; for program in $^; do \
		mkdir -p $$program.corpus; \
		$$program $(FUZZ_OPTIONS) -max_total_time=$(FUZZ_SECONDS) $$program.corpus; \
	done

test-fuzz: $(FUZZERS)
	@for program in $^; do \
		$$program $(FUZZ_OPTIONS) -seed=1 -runs=200000 2>$$program.log || \
			{ tail -n 60 $$program.log; exit 1; }; \
		echo "ok $${program##*/}"; \
	done
