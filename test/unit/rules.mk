# make test-unit: the tests of src/sketch alone, under AddressSanitizer and UBSan.
# TOPK_TEST_SEED and TOPK_TEST_SCALE choose other, and more, random cases.

SKETCH_SOURCES := $(wildcard src/sketch/*.c src/sketch/*/*.c) test/unit/harness.c
SKETCH_HEADERS := $(wildcard src/sketch/*.h src/sketch/*/*.h) test/unit/harness.h
SKETCH_FLAGS = -std=gnu23 -g -O1 -Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror) \
	-fsanitize=address,undefined -fno-sanitize-recover=all -DUSE_ASSERT_CHECKING -Isrc -Itest/unit
UNIT_CC ?= $(CC)
UNIT_OBJS := $(SKETCH_SOURCES:%.c=build/unit/%.o)
UNIT_TESTS := $(patsubst test/unit/%.c,build/unit/%,$(wildcard test/unit/*_test.c))

$(UNIT_OBJS): build/unit/%.o: %.c $(SKETCH_HEADERS)
	@mkdir -p $(@D)
	$(UNIT_CC) $(SKETCH_FLAGS) -c -o $@ $<

$(UNIT_TESTS): build/unit/%: test/unit/%.c $(UNIT_OBJS)
	$(UNIT_CC) $(SKETCH_FLAGS) -o $@ $^ -lm

.PHONY: test-unit
test-unit: $(UNIT_TESTS)
	@set -e; for program in $^; do $$program; done
