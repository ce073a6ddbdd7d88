.PHONY: simulate planted

simulate: ## Run every fault, every pair of faults and 100,000 random histories; ARGS=-help lists the options
	go run ./tools/simulate $(ARGS)

planted: ## Remove the safeguards one at a time, and check that the simulation catches each; ARGS=-only=fence picks some
	go run ./tools/planted $(ARGS)
