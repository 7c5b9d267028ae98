# Flags for one run, as in: make bench ARGS='-rows all'
ARGS ?=
GOLANGCI_LINT ?= golangci-lint
FUZZTIME ?= 10m
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

VERSION = $(shell sed -n 's/^const Release = "\(.*\)"/\1/p' actors/node/version/version.go)
# The commit. Set it by hand for sources that are not a clone.
BUILD ?= $(shell test -e .git && git describe --always --dirty --abbrev=12 --exclude '*')
STAMP = -X github.com/troupekv/troupe/actors/node/version.stamp=$(BUILD)

.PHONY: build quick test fuzz run bench chaos pgo dist dist-files lint

build: ## The node, the operator's tool and the benchmark, into bin/.
	CGO_ENABLED=0 go build -ldflags '$(STAMP)' -o bin/troupe-node ./cmd/node
	CGO_ENABLED=0 go build -ldflags '$(STAMP)' -o bin/troupe-cluster ./cmd/cluster
	CGO_ENABLED=0 go build -o bin/troupe-bench ./cmd/bench

# The node's profile is left out, or every package would be compiled a second time.
# The simulator has one goroutine, so the race detector would only make it ten times slower.
SIM = ./actors/node/sim ./actors/node/sim/search
test: ## Every test, under the race detector but for the simulator's.
	GORACE=atexit_sleep_ms=0 go test -race -pgo=off -vet=off -timeout 8m $(ARGS) $$(go list -pgo=off ./... | grep -v /actors/node/sim)
	go test -pgo=off -vet=off -timeout 8m $(ARGS) $(SIM)

QUICK = ./actors/internal/cluster/... ./actors/internal/data/... ./actors/internal/workers ./actors/topology ./actors/gossip \
	./actors/failure ./actors/planner ./actors/election ./actors/migration/protocol ./actors/slot ./actors/session ./actors/pubsub ./actors/node/sim ./keyspace/... ./transport/...

quick: ## A first answer, without the race detector.
	go test -pgo=off -vet=off $(ARGS) $(QUICK)
	go test -pgo=off -vet=off -run 'ImportOrder|Reference|StartGoroutines' ./actors/node

# Shrinking each new input would take most of the time, so a finding is kept as found.
fuzz: ## Each fuzz target in turn, for FUZZTIME.
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			echo "$$target in $$file"; \
			go test -pgo=off -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 0 $(ARGS) $$(dirname $$file); \
		done; \
	done

run: build ## Three shards that form and run themselves, until Ctrl-C.
	@bin/troupe-cluster run -self-running $(ARGS)

bench: build ## Troupe beside Valkey and Redis.
	@bin/troupe-bench $(ARGS)

chaos: build ## Troupe and Valkey under kills, freezes, partitions and reshards, checked for linearizability.
	@bin/troupe-bench -rows chaos $(ARGS)

pgo: build ## Renews cmd/node/default.pgo, the profile that guides the compiler.
	set -e; dir=$$(mktemp -d); trap 'rm -r $$dir' EXIT; \
		go build -trimpath -o $$dir/node ./cmd/bench/internal/profiled; \
		TROUPE_PROFILES=$$dir bin/troupe-bench -troupe $$dir/node -slices 5 \
			-rows strings,ttl,replica,counters,standalone,hashes,fields,lists,sets,streams,lua,actors,wasm; \
		go tool pprof -proto $$dir/*.pprof > cmd/node/default.pgo

dist: ## Static archives and their checksums, into bin/dist/.
	rm -rf bin/dist
	@set -e; for platform in $(PLATFORMS); do \
		name=troupe-$$platform; echo "bin/dist/$$name.tar.gz"; \
		for program in node cluster; do \
			CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} \
				go build -trimpath -ldflags '-s -w $(STAMP)' -o bin/dist/$$name/troupe-$$program ./cmd/$$program; \
		done; \
		$(MAKE) -s dist-files INTO=bin/dist/$$name; \
		tar -C bin/dist -czf bin/dist/$$name.tar.gz $$name; \
		rm -r bin/dist/$$name; \
	done
	cd bin/dist && shasum -a 256 *.tar.gz > SHA256SUMS

# The sources that the manual links to come along, so that no link is dead.
dist-files: ## All of an archive but its programs, into the folder INTO.
	mkdir -p '$(INTO)'
	cp cmd/node/dist/* '$(INTO)'
	tar -cf - README.md docs $$(grep -oh '](\.\./[^)#]*' docs/*.md | cut -c6- | sort -u) | tar -xf - -C '$(INTO)'
	echo 'Troupe $(VERSION) (build $(or $(BUILD),unknown))' > '$(INTO)/VERSION'

# With these flags, the linters share their compiled packages with the tests.
# Each checkout has its own cache of findings, since those name files by their full paths.
lint: ## Formatting, go vet and golangci-lint.
	@unformatted=$$(gofmt -l $$(go list -pgo=off -f '{{.Dir}}' ./...)); \
		test -z "$$unformatted" || { echo "gofmt would change:"; echo "$$unformatted"; exit 1; }
	go vet -race -pgo=off ./...
	GOFLAGS='-race -pgo=off' GOLANGCI_LINT_CACHE=$(CURDIR)/bin/.cache/lint $(GOLANGCI_LINT) run ./...
