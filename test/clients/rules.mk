.PHONY: test-clients

test-clients:
	@test/clients/run
