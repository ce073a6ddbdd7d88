.PHONY: simulate

simulate: ## Run every fault, every pair of faults and 100,000 random histories; ARGS=-help lists the options
	go run ./test/simulation/simulate $(ARGS)
