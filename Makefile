GOLANGCI_LINT ?= golangci-lint
SUITES ?= quality
DURATION ?= 10m
FUZZTIME ?= 2m
FUZZ ?= Fuzz
BIN ?= bin
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
DIST_TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: build cli install uninstall dist docs release-records test test-short test-race test-interop test-ui soak fuzz lint lint-python lint-web bench-embed bench-mem0 bench-earlier demo bench wording guard clean

# Both programs, in bin/. hexisd needs a C compiler.
build: cli
	CGO_ENABLED=1 go build -o "$(BIN)/" ./cmd/hexisd

# The CLI alone, for any system: enough to use a compose stack or a remote server.
cli:
	CGO_ENABLED=0 go build -o "$(BIN)/" ./cmd/hexis

# Both programs, the shell completions, the systemd unit and the manual, under PREFIX.
install: build
	@ops/install.sh install "$(BIN)" "$(DESTDIR)" "$(PREFIX)"

uninstall:
	@ops/install.sh uninstall "$(BIN)" "$(DESTDIR)" "$(PREFIX)"

# The release's archives and their checksums, in dist/.
dist:
	@ops/dist.sh $(DIST_TARGETS)

# docs/reference, from the SQL comments, the commands' help, the OpenAPI document and the settings.
docs:
	go test ./tests -count 1 -run TestReferenceIsCurrent -write-reference

# The compiled copies of ops/guard/guard.c, which the programs embed. It fetches Debian's compilers into HEXIS_CACHE.
guard:
	go run ./ops/guard/build

# This version's sample brain and list of its API, in tests/testdata/releases. Every later version is held to them.
release-records:
	go test ./tests -count 1 -run 'TestTheSampleHasEveryKindOfRow|TestNothingThatWasReleasedHasGone' -write-release

# The first run downloads Postgres, RabbitMQ and the embedding model into HEXIS_CACHE. The longest package starts first.
# -count 1, because Go's cache of results does not see a change in the programs that tests build and run.
# -parallel 4, because tests spend much of their time waiting for a server.
TEST := go test -count 1 -timeout 20m -parallel 4 ./tests ./...

test:
	$(TEST)

# Without the tests that run the built programs, start a server of their own, or use much data.
test-short:
	$(TEST) -short

# Every test, with the race detector in the tests and in hexisd.
test-race:
	$(TEST) -race

# The dashboard, in the chromium on PATH.
test-ui:
	go test -tags ui -count 1 -timeout 20m ./tests/ui

# Ten minutes of load on loopback, while Postgres, RabbitMQ, the embedder and workers are killed in turn.
soak:
	go test -tags soak -count 1 -timeout 0 -v ./tests/soak -duration $(DURATION)

# Each fuzz target whose name begins with FUZZ, in turn, for FUZZTIME on one worker. It stops at the first that fails.
fuzz:
	@grep -ro --include '*_test.go' '^func $(FUZZ)[[:alnum:]]*' . | sort | while IFS=': ' read -r file _ target; do \
		echo "$$target"; \
		go test "$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s -parallel 1 || exit; \
	done

lint:
	$(GOLANGCI_LINT) run ./...
	go vet -tags soak,ui ./...

# Node's libraries, for the checks that use them. Building and running Hexis need no Node.
%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci

# The types, lint and format of the dashboard, the TypeScript client and the tests in JavaScript.
lint-web: internal/api/dashboard/node_modules/.package-lock.json clients/typescript/node_modules/.package-lock.json
	cd internal/api/dashboard && npm run --silent check
	cd clients/typescript && npm run --silent check
	clients/typescript/node_modules/.bin/biome ci --error-on-warnings --indent-style space --line-width 130 $(MEM0_NODE)/journey.js

# Python's libraries, for the checks that use them. Hexis itself needs no Python.
VENV := .venv
REQUIREMENTS := internal/embed/testdata/requirements.txt $(wildcard tests/interop/requirements*.txt)
# The folders whose pyproject.toml configures mypy.
TYPED_PYTHON := clients/python internal/embed/testdata tests/interop bench/mem0

$(VENV)/installed: $(REQUIREMENTS) clients/python/pyproject.toml
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q $(addprefix -r ,$(REQUIREMENTS)) -e clients/python
	touch $@

# Hermes Agent pins an older openai than the other libraries need.
$(VENV)/hermes/installed: clients/python/tests/hermes/requirements.txt clients/python/pyproject.toml
	python3 -m venv $(VENV)/hermes
	$(VENV)/hermes/bin/pip install -q --no-compile -r $< -e clients/python
	touch $@

lint-python: $(VENV)/installed
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	for folder in $(TYPED_PYTHON); do (cd $$folder && "$(CURDIR)/$(VENV)/bin/mypy") || exit; done

MEM0_NODE := tests/interop/mem0-node

# Real client libraries against the built programs: the tests named TestInterop..., or those that INTEROP matches.
INTEROP ?= ^TestInterop
test-interop: export HEXIS_TEST_NODE_MODULES = $(CURDIR)/clients/typescript/test/node_modules
test-interop: clients/typescript/test/node_modules/.package-lock.json
test-interop: export HEXIS_TEST_PYTHON = $(CURDIR)/$(VENV)/bin/python
test-interop: export HEXIS_TEST_NODE = node
test-interop: $(MEM0_NODE)/node_modules/.package-lock.json tests/interop/plugins/node_modules/.package-lock.json
test-interop: export HEXIS_TEST_HERMES_PYTHON = $(CURDIR)/$(VENV)/hermes/bin/python
test-interop: $(VENV)/installed $(VENV)/hermes/installed
	go test -count 1 -timeout 20m -parallel 4 -v -run '$(INTEROP)' ./tests

bench-embed: $(VENV)/installed
	HEXIS_TEST_PYTHON="$(CURDIR)/$(VENV)/bin/python" go test -run '^$$' -bench Local -benchtime 8x ./internal/embed

demo: build
	bin/hexis demo

bench: build
	$(if $(DATA),,$(error Name the data set: make bench DATA=path))
	bin/hexis up
	go run ./bench -data "$(DATA)" -suites "$(SUITES)"

# The weights that tell a change from a wish, fitted again on bench/wording and the lives that are for tuning.
wording:
	$(MAKE) bench DATA=bench/lives/tuning SUITES=wording

# EARLIER is the commit to compare with: release 0.1.0.
EARLIER ?= ac87d4e
bench-earlier: build
	$(if $(DATA),,$(error Name the data set: make bench-earlier DATA=path))
	rm -rf bin/earlier && mkdir bin/earlier && git archive $(EARLIER) | tar -x -C bin/earlier && $(MAKE) -C bin/earlier build
	EARLIER_HEXIS=bin/earlier/bin/hexis go run ./bench -data "$(DATA)" -suites storing,asking,ingesting

bench-mem0: $(VENV)/installed
	$(VENV)/bin/pip install -q -r bench/mem0/requirements.txt
	MEM0_PYTHON=$(VENV)/bin/python $(MAKE) bench SUITES=mem0

clean:
	rm -rf bin dist
