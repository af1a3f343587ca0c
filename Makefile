VERSION ?= $(shell git describe --tags --always --dirty)
TEST_BINARY := $(CURDIR)/.tools/bin/forgegate
# The centre's tests and the store's run under the race detector, all but the slow property.
RACE := forgegate/services/gate forgegate/services/gate/internal/store
# The detector's check of unsafe pointers would take minutes in SQLite's own code.
RACE_FLAGS := -race -gcflags='modernc.org/...=-d=checkptr=0'

.PHONY: test test-long stress lint generate dist bench

# The binary is built with the compiler flags of the tests, so that they share every compiled package.
# go vet is left to lint. The race detector's build takes the processor time that the other tests leave.
test:
	@scripts/setup gitea postgres node caddy actionlint grpcurl docker-compose curl ssh-keygen chromium
	go build -ldflags='-s -w' -o '$(TEST_BINARY)' ./cmd/forgegate
	nice -n 19 go test -vet=off $(RACE_FLAGS) -run '^$$' $(RACE) >/dev/null & trap wait EXIT; \
		FORGEGATE_TEST_BINARY='$(TEST_BINARY)' go test -vet=off -count=1 $$(go list ./... | grep -vx $(addprefix -e ,$(RACE))) && \
		go test -vet=off -count=1 -run Property $(RACE)
	go test -vet=off -count=1 -parallel 4 $(RACE_FLAGS) -skip Property $(RACE)

# The long run of the fault harness, as in docs/reliability.md.
SEED ?= 41
test-long:
	@scripts/setup gitea postgres
	go test ./tests/faults -run Nothing -v -timeout 40m -seed $(SEED) -clients 80 -pause 2s \
		-writes 5000 -kills 100 -kill-every 8s -calm 8s -settle 1m -limit 22m

# Every load of tests/stress at its full size, as in docs/limits.md.
stress:
	@scripts/setup postgres
	go test ./tests/stress -v -count=1 -timeout 40m -full -store sqlite
	go test ./tests/stress -v -count=1 -timeout 40m -full -store postgres

lint:
	@scripts/setup buf golangci-lint opa regal
	scripts/lint

generate:
	@scripts/setup buf
	scripts/generate

dist:
	scripts/dist '$(VERSION)'

# BENCH takes the flags that `go run ./tests/bench -help` lists.
bench:
	@scripts/setup gitea postgres
	go run ./tests/bench $(BENCH)
