.PHONY: chaos

chaos: servers ## Kill and pause the built operator 100 times, in about 11 minutes: make chaos ARGS='-seed 7'
	go test -tags chaos -count 1 -timeout 30m -v ./test/chaos $(ARGS)
