GO ?= go
GOLANGCI_LINT ?= golangci-lint

# The race detector needs a C compiler. Without one, the tests run all the same.
RACE ?= $(shell [ "$$($(GO) env CGO_ENABLED)" = 1 ] && command -v $$($(GO) env CC) >/dev/null && echo -race)

.PHONY: build
build:
	$(GO) build -o bin/toolbus ./cmd/toolbus

.PHONY: run
run: build
	bin/toolbus serve --workspace .

.PHONY: test
test:
	$(GO) test $(RACE) ./...

.PHONY: lint
lint:
	$(GOLANGCI_LINT) run ./...

.PHONY: generate
generate:
	$(GO) run ./internal/schemagen
	$(GO) test ./internal/settings -run Reference -update
	$(GO) test ./internal/console -run WireTypes -update

.PHONY: demo
demo: build
	$(GO) run ./examples/demo -toolbus bin/toolbus

.PHONY: bench
bench:
	internal/bench/run.sh 'Peers|Idle|History|WaitingPrompts|ManyTools|Sleepers|LargeResults|Cluster|Approval|ThroughMCP'

.PHONY: bench-ratios
bench-ratios:
	internal/bench/run.sh Ratios -rounds 3 -round 1500ms
