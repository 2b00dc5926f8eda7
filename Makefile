# Go and make are all that this needs. It builds as the calling user, and uses sudo
# only to install packages, to fill root's cache and to run wetdock and its tests.

PREFIX    ?= /usr/local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
VERSION   ?= $(shell hack/version)
SEED      ?= 1
# The Kubernetes versions in the image, such as "1.33 1.34". By default, the newest tested one.
IMAGE_KUBERNETES ?=
# The Kubernetes minors that the tests build, since not every source has them. The last is the default of a host with internet.
MINORS ?= $(notdir $(sort $(wildcard test/newest/1.*)))

export CGO_ENABLED := 0
# The bundled programs are built with the same flags, and so share compiled packages with wetdock.
export GOFLAGS := $(strip $(GOFLAGS) -buildvcs=false -trimpath -gcflags=all=-dwarf=false)

ARCH    = $(shell go env GOHOSTARCH)
LDFLAGS = -s -w -X github.com/wetdock/wetdock/internal/base/version.Version=$(VERSION)
TAGS   := e2e,vm,bench,upstream,soak,crash,examples
TEST    = hack/test $(if $(RUN),-run "$$RUN")

MAIN_TESTS := TestUpGives|TestCommandsReport|TestTunnelCarries|TestAdmissionWebhooks|TestPod|TestVolume|TestTop|TestLoadBalancers|TestJoinedMachines|TestNodeAddons
SLOW_TESTS := TestTop|TestFirstRun|TestAddonsComeBack|TestMachineThatIsNot|TestOutage|TestClusterWithoutAPod|TestProgramsComeBack

# These reach commands through the environment and as typed, so a regular expression needs no quoting.
override RUN   := $(value RUN)
override FOCUS := $(value FOCUS)
override SKIP  := $(value SKIP)
export RUN FOCUS SKIP

.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: help up setup build install uninstall images package clean generate lint check-generated check-clients \
	test test-unit test-e2e test-slow test-crash test-ha test-backup test-defaults test-released test-walls test-upgrade test-newest test-soak test-certificates test-examples test-vm test-upstream test-conformance bench need-go FORCE

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1 /p' Makefile | while read -r name text; do printf '%-16s %s\n' "$$name" "$$text"; done

up: ## install what running needs, build, and run "wetdock up $(ARGS)"
	@hack/need nft libseccomp
	@$(MAKE) --no-print-directory bin/wetdock .tools/programs
	.tools/programs early $(ARCH) libexec/wetdock
	@hack/as-root bin/wetdock up $(ARGS)
	@[ -e libexec/wetdock/metrics-server ] || echo 'You can use the cluster now. Let this build end, since kubectl top needs it.' >&2
	@.tools/programs install $(ARCH) libexec/wetdock
	@hack/as-root .tools/programs share

setup: .tools/programs .tools/axe.js .tools/oidc-provider .tools/echo .tools/traefik .tools/rclone .tools/helm ## install what the tests need, and fill the cache with every tested Kubernetes minor
	@hack/need nft iptables iptables-legacy ipset ip curl unshare nsenter busybox gcc chromium
	go mod download
	@hack/as-root .tools/programs fetch

build: bin/wetdock .tools/programs ## build bin/wetdock, and the bundled programs in libexec/wetdock
	@hack/need libseccomp
	.tools/programs install $(ARCH) libexec/wetdock

install: build ## copy both under PREFIX
	@hack/install "$(DESTDIR)$(PREFIX)"

uninstall: bin/wetdock ## run "wetdock down --purge $(ARGS)", which asks, then delete what is under PREFIX, and the cache
	@hack/uninstall "$(DESTDIR)$(PREFIX)" $(ARGS)

images: build .tools/images ## write the two images of an installation to dist/images, with IMAGE_KUBERNETES
	@hack/need nft
	.tools/images -version "$(VERSION)" -kubernetes "$(IMAGE_KUBERNETES)" -out dist/images

package: bin/wetdock .tools/programs .tools/images .tools/nfpm .tools/helm ## write packages, archives, images and checksums for PLATFORMS, and the chart, to dist
	@hack/need libseccomp
	@VERSION="$(VERSION)" IMAGE_KUBERNETES="$(IMAGE_KUBERNETES)" LDFLAGS="$(LDFLAGS)" hack/package $(PLATFORMS)

clean: ## remove what was built in the checkout
	rm -rf bin libexec dist .tools

generate: .tools/controller-gen ## write the CRDs, the deep-copy methods and the chart's files
	.tools/controller-gen object crd paths=./api/v1 output:crd:dir=api/v1/crds
	go run ./hack/chart charts/wetdock/files

# The linter's cache holds absolute paths, so one that checkouts share reports on the files of another.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/lint-cache
lint: .tools/golangci-lint .tools/actionlint ## run the linters on code, tests and workflows
	.tools/golangci-lint run ./...
	go vet -tags $(TAGS) ./...
	.tools/actionlint .github/workflows/*.yml
	sed -n '/^```yaml$$/,/^```$$/{/^```/!p;}' docs/releases.md | .tools/actionlint -stdin-filename docs/releases.md -

check-generated: .tools/controller-gen ## fail if "make generate" would change anything
	@rm -rf .tools/generated
	.tools/controller-gen object crd paths=./api/v1 output:object:dir=.tools/generated output:crd:dir=.tools/generated/crds
	go run ./hack/chart .tools/generated/chart
	@diff -ru api/v1/crds .tools/generated/crds && diff -u api/v1/zz_generated.deepcopy.go .tools/generated && \
		diff -ru charts/wetdock/files .tools/generated/chart || \
		{ echo 'Generated files are out of date; run "make generate".' >&2; exit 1; }

check-clients: ## fail unless the client commands compile for macOS and Windows
	GOOS=darwin GOARCH=arm64 go vet ./cmd/wetdock
	GOOS=windows GOARCH=amd64 go vet ./cmd/wetdock

# The tests' default, whatever else the cache holds.
test-e2e test-released test-vm bench: IMAGE_KUBERNETES = 1.34

test: test-unit test-e2e ## run the unit and end-to-end tests; RUN=REGEX picks some, for any one suite

test-unit: setup build ## run the unit tests, with the race detector
	CGO_ENABLED=1 $(TEST) -race -timeout 20m ./...

test-e2e: setup images .tools/wetdock-crash ## run the end-to-end tests, with a sample of the crashes that SEED picks
	$(TEST) -tags e2e -v -parallel 3 -timeout 60m ./test/e2e -seed "$(SEED)"

test-slow: setup build .tools/flannel .tools/flanneld ## run the end-to-end tests that mostly wait: for an autoscaler, a back-off or an outage to be noticed
	hack/test -tags e2e -v -timeout 30m -run "$${RUN:-$(SLOW_TESTS)}" ./test/e2e -whole

test-crash: setup build .tools/wetdock-crash ## kill the service before and after every step, and its stores at random
	hack/test -tags e2e -v -parallel 1 -timeout 3h -run "$${RUN:-TestCrashAtEveryStep|TestNoAcknowledgedWriteIsLost}" ./test/e2e -whole -seed "$(SEED)"

test-ha: IMAGE_KUBERNETES = 1.33 1.34
test-ha: setup images ## run on a host cluster: kill each part in turn, upgrade, move, install with Helm, and give bad input
	hack/test -tags e2e -v -parallel 1 -timeout 2h -run "$${RUN:-TestJourneyOn|TestInstallation}" ./test/e2e -whole
	[ -n "$$RUN" ] || hack/test -tags e2e -v ./internal/plane/pod/member

test-backup: setup build ## restore across an upgrade and a rotation, and with the management data lost
	hack/test -tags e2e -v -timeout 30m -run "$${RUN:-TestBackupAndRestore|TestRestoreAcrossChanges|TestLostHostIsRebuilt}" ./test/e2e -whole

test-defaults: setup build ## run the long end-to-end tests of safe defaults
	hack/test -tags e2e -v -parallel 1 -timeout 1h -run "$${RUN:-^TestDefault}" ./test/e2e -whole

test-released: setup images ## build each released commit, fill a home and an installation with it, and upgrade both to this wetdock
	@hack/need runc # The released wetdock bundles none.
	hack/released
	hack/test -tags e2e -v -parallel 1 -timeout 1h -run "$${RUN:-^TestReleased}" ./test/e2e -whole

test-walls: setup build ## flood one cluster in four ways, and fill the service with its objects, while a neighbour must work; then starve the whole host
	hack/test -tags e2e -v -timeout 30m -run "$${RUN:-TestNeighbourOfAFloodWorks|TestOneClusterCannotFillTheService|TestOverloadedHostRecovers}" ./test/e2e -whole

test-upgrade: setup build ## upgrade from 1.32 to 1.34 under load, and provoke every refusal and halt
	hack/test -tags e2e -v -parallel 1 -timeout 1h -run "$${RUN:-TestUpgrade|TestChannelsAndRefusals}" ./test/e2e -whole -from 1.32

# Each has an empty cache, so that its source decides the default.
test-newest: setup build ## build each of MINORS from its Go modules, and run the main end-to-end tests on it
	set -e; for minor in $(MINORS); do \
		source=$$(hack/as-root test/newest/prepare $$minor); \
		WETDOCK_CACHE=$$source/cache hack/test -tags e2e -v -timeout 1h -run "$${RUN:-$(MAIN_TESTS)}" ./test/e2e -whole -source "$$source" -minor $$minor; \
	done

test-soak: setup build ## create, expose and delete 50 clusters, and fail if the service grows
	hack/test -tags e2e,soak -v -timeout 3h -run TestSoak ./test/e2e

test-certificates: setup build ## renew after a stop that outlasts every certificate, and rotate with all add-ons
	hack/test -tags e2e -v -timeout 30m -run "$${RUN:-TestCertificatesRenew|TestRotation}" ./test/e2e -whole

test-examples: setup build .tools/examples ## run the Terraform and Prometheus examples; it needs micromamba
	hack/test -tags e2e,examples -v -run "$${RUN:-Example$$}" ./test/e2e

test-vm: setup build ## install the .deb in virtual machines with Debian 12 and 13, and test it there
	@$(MAKE) --no-print-directory package PLATFORMS=linux/amd64 IMAGE_KUBERNETES=$(IMAGE_KUBERNETES)
	hack/as-root test/vm/prepare 12
	hack/as-root test/vm/prepare 13
	hack/as-root test/newest/prepare $(lastword $(MINORS))
	$(TEST) -tags vm -v -timeout 4h ./test/vm

test-upstream: setup build ## run Kubernetes' own e2e tests that match FOCUS and not SKIP
	hack/as-root test/upstream/prepare
	$(TEST) -tags upstream -v -timeout 12h ./test/upstream

test-conformance: ## run all of Kubernetes' conformance tests, the serial ones included
	@PROCS=$${PROCS:-12} $(MAKE) --no-print-directory test-upstream 'FOCUS=\[Conformance\]'

bench: setup images ## run every benchmark beside its peer
	hack/as-root bench/prepare
	$(TEST) -tags bench -p 1 -v -timeout 2h ./bench/...

need-go:
	@hack/need-go

# Go knows best whether these are up to date.
FORCE: need-go

bin/wetdock: FORCE
	GOGC=400 go build -ldflags "$(LDFLAGS)" -o $@ ./cmd/wetdock
	@ln -sf wetdock bin/kubectl-wetdock

.tools/wetdock-crash: FORCE
	go build -tags crash -ldflags "$(LDFLAGS)" -o $@ ./cmd/wetdock

.tools/programs: FORCE
	@go build -o $@ ./hack/programs

.tools/images: FORCE
	@go build -o $@ ./hack/images

.tools/examples:
	micromamba create --yes --quiet --no-deps --override-channels --channel conda-forge --prefix "$(CURDIR)/$@" \
		terraform=1.15 terraform-provider-kubernetes=3.1 prometheus=2.34

.tools/echo: FORCE
	@go build -o $@ ./test/rig/echo

.tools/%: hack/tools/%.mod hack/tools/%.sum | need-go
	go build -modfile $< -o $@ tool
	@touch $@

.tools/golangci-lint .tools/actionlint .tools/traefik .tools/rclone .tools/helm: hack/tool
	hack/tool $@

.tools/flanneld: hack/flanneld hack/tools/flanneld.sum | need-go
	hack/flanneld $@

.tools/axe.js: hack/axe
	@hack/need curl
	hack/axe $@
