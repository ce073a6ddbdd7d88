# Needs Go and make. Every other program is fetched or built on first use, outside the checkout.
# A file in mk/ can add steps to generate, test and e2e with a double-colon rule, and to lint with a prerequisite.

export CGO_ENABLED := 0
.DEFAULT_GOAL := help

WHICH := go run ./tools/toolchain/which
SERVERS := etcd kube-apiserver kube-controller-manager kubectl

# Our build tags, as in "//go:build e2e", and the packages that have end-to-end tests.
BUILD_TAGS = $(shell grep -rhE --include '*.go' '^//go:build [a-z0-9]+$$' . | cut -d ' ' -f 2 | \
	grep -vxE 'ignore|unix|linux|darwin|windows|race' | sort -u | paste -sd , -)
E2E_PACKAGES = $(sort $(dir $(shell grep -rlx --include '*_test.go' '//go:build e2e' ./test)))

# $(call tool,MODULE) NAME runs a tool that a module under tools/pinned pins. With -n before NAME, it prints its path.
tool = go tool -modfile=tools/pinned/$(1)/go.mod

# $(call run-demo,FLAGS) avoids go run, which reports Ctrl-C as a failure.
run-demo = dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && trap : INT TERM HUP && \
	echo "Building..." && go build -o "$$dir" ./tools/demo && "$$dir/demo" $(1)

.PHONY: help demo sandbox test e2e generate tidy lint verify servers

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: servers ## Show a key's whole life, on a real API server with a simulated Coder
	@$(call run-demo)

sandbox: servers ## Leave the demo's set-up running, to try with kubectl and the CLI
	@$(call run-demo,-sandbox)

test:: servers ## Run the unit and integration tests, on a real API server; RACE=1 adds the race detector
ifdef RACE
	CGO_ENABLED=1 go test -race -count 1 -timeout 40m $$(go list ./... | grep -v /test/simulation)
	@# The simulation runs one goroutine at a time, so the detector would only slow it down.
	go test -count 1 -timeout 20m ./test/simulation/...
else
	go test -count 1 -timeout 20m ./...
endif

e2e:: servers ## Run the slower end-to-end tests
	@$(WHICH) -oldest kube-apiserver kube-controller-manager helm >/dev/null
	go test -tags e2e -count 1 -timeout 45m $(E2E_PACKAGES)

generate:: ## Regenerate code, manifests and reference docs
	$(call tool,generate) controller-gen object crd rbac:roleName=coder-keys paths=./api/... paths=./internal/kube/... \
		output:crd:dir=config/crd/bases output:rbac:dir=config/rbac
	go run ./tools/schema

tidy: ## Tidy every Go module
	for module in . tools/pinned/*/; do go -C "$$module" mod tidy || exit; done

lint: ## Run golangci-lint and go vet on all code, under every build tag
	$(call tool,lint) golangci-lint run --build-tags "$(BUILD_TAGS)" ./...
	go vet -tags "$(BUILD_TAGS)" ./...

verify: ## Regenerate, tidy and lint, and fail if that changes a file
	@.ci/unchanged $(MAKE) generate tidy
	@$(MAKE) lint

# go test hides a package's output until it ends, so fetch first, where the progress shows.
servers:
	@$(WHICH) $(SERVERS) >/dev/null

include $(wildcard mk/*.mk)
