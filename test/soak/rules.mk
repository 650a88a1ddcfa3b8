.PHONY: soak

soak:
	@scripts/cluster test/soak/run
