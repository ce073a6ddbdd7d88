.PHONY: bench

bench: servers ## Measure each path against its floor, on Linux, in about 30 minutes: make bench ARGS='-only first,rotate'
	go build -o bin/coder-keys ./cmd/coder-keys
	go run ./tools/bench -binary bin/coder-keys $(ARGS)
