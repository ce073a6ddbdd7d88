FUZZ_TIME ?= 15s
FUZZ_PACKAGES := ./internal/coder ./internal/keyname

.PHONY: test-coder fuzz

# With LICENSED_CODER_URL and LICENSED_CODER_TOKEN set, the contract also covers that Coder's key routes.
test-coder: servers ## Test the simulator and the operator against a real, unlicensed Coder
	@$(call tool,coder) -n coder >/dev/null
	go test -tags coder -count 1 -p 1 -v ./test/contract/coderapi ./test/realcoder

fuzz: ## Fuzz the handling of Coder's answers and of key names, for FUZZ_TIME each
	@for package in $(FUZZ_PACKAGES); do \
		targets=$$(go test -list '^Fuzz' $$package) || exit; \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 2s $$package || exit; \
		done; \
	done
