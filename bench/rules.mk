# make bench             runs every bench/*/run
# make bench BENCH=name  runs bench/name/run alone

BENCH ?= $(patsubst bench/%/run,%,$(sort $(wildcard bench/*/run)))

.PHONY: bench
bench:
	+@set -e; for name in $(BENCH); do \
		[ -x "bench/$$name/run" ] || { echo "There is no benchmark $$name in bench/." >&2; exit 1; }; \
		"bench/$$name/run"; \
	done
