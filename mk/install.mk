# The chart, the plain manifests, the API reference and the release files.

CHART = charts/coder-keys
VERSION = $(shell sed -n 's/^version: //p' $(CHART)/Chart.yaml)
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST = dist
IMAGE_ARCHIVE = $(DIST)/coder-keys-image-$(VERSION).tar

# These modules keep Prometheus and the image library out of the main go.mod.
INSTALL_MODULES = tools/dist test/ecosystem

# $(call render,FILE,HELM FLAGS) writes a plain manifest from the chart.
render = { echo '\# Generated from $(CHART) by make generate. Do not edit.' && \
	$(call tool,helm) helm template coder-keys $(CHART) --namespace coder-keys \
	--set image.repository=coder-keys,anyNamespace=true $(2); } >$(1)

.PHONY: dist push tidy-install lint-install

dist: ## Build the binaries, their SBOMs, the image archive, the chart and their checksums into dist/
	@helm=$$($(call tool,helm) -n helm) && go -C tools/dist run . -source "$(CURDIR)" -out "$(abspath $(DIST))" \
		-helm "$$helm" -version "$(VERSION)" $(PLATFORMS)

push: ## Push the image that make dist built: make push REPOSITORY=HOST/PATH
	@case "$(REPOSITORY)" in *://* | *@*) false ;; *[.:]*/?* | localhost/?*) ;; *) false ;; esac || \
		{ echo "Name your registry, with no scheme or tag: make push REPOSITORY=HOST/PATH" >&2; exit 1; }
	@test -f "$(IMAGE_ARCHIVE)" || { echo "$(IMAGE_ARCHIVE) is missing: run make dist first, with the same VERSION" >&2; exit 1; }
	@layout=$$(mktemp -d) && trap 'rm -rf "$$layout"' EXIT && tar -xf "$(IMAGE_ARCHIVE)" -C "$$layout" && \
		$(call tool,crane) crane push "$$layout" "$(REPOSITORY):$(VERSION)"

generate::
	cp config/crd/bases/*.yaml config/rbac/role.yaml $(CHART)/generated/
	$(call render,config/install/coder-keys.yaml)
	$(call render,config/monitoring/monitoring.yaml,--show-only templates/monitoring.yaml \
		--set metrics.serviceMonitor.enabled=true --set metrics.prometheusRule.enabled=true --set metrics.dashboard.enabled=true)
	$(call tool,generate) crd-ref-docs --source-path api --config tools/api-docs/config.yaml --templates-dir tools/api-docs/templates \
		--renderer markdown --output-path docs/api.md --log-level error

e2e::
	for module in $(INSTALL_MODULES); do go -C "$$module" test -count 1 ./... || exit; done

tidy: tidy-install
tidy-install:
	for module in $(INSTALL_MODULES); do go -C "$$module" mod tidy || exit; done

lint: lint-install
lint-install:
	lint=$$($(call tool,lint) -n golangci-lint) && for module in $(INSTALL_MODULES); do \
		(cd "$$module" && "$$lint" run ./... && go vet ./...) || exit; done
