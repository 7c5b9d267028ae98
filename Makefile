# Flags for one run, as in: make bench ARGS='-rows all'
ARGS ?=
GOLANGCI_LINT ?= golangci-lint

.PHONY: build test run bench lint

build: ## The node, the operator's tool and the benchmark, into bin/.
	go build -o bin/troupe-node ./cmd/node
	go build -o bin/troupe-cluster ./cmd/cluster
	go build -o bin/troupe-bench ./cmd/bench

test: ## Every test, under the race detector.
	go test -race -timeout 10m $(ARGS) ./...

run: build ## Three masters and three replicas, until Ctrl-C.
	@bin/troupe-cluster run $(ARGS)

bench: build ## Troupe beside Valkey.
	@bin/troupe-bench $(ARGS)

lint: ## Formatting, go vet and golangci-lint.
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); \
		test -z "$$unformatted" || { echo "gofmt would change:"; echo "$$unformatted"; exit 1; }
	go vet ./...
	$(GOLANGCI_LINT) run ./...
