version: "2"

run:
  timeout: 10m
  build-tags: [soak, ui]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - gosec
    - intrange
    - makezero
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - predeclared
    - revive
    - sloglint
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      # Imports point one way, as docs/architecture.md shows: a layer may import only itself and the layers before it.
      rules:
        base:
          list-mode: lax
          files: ["${base-path}/internal/version/**", "${base-path}/internal/retry/**", "${base-path}/internal/text/**", "${base-path}/internal/home/**", "${base-path}/internal/transport/**", "!$test", "!**/*test/*.go"]
          allow: [hexis/internal/version, hexis/internal/retry, hexis/internal/text, hexis/internal/home, hexis/internal/transport]
          deny: &upwards [{pkg: hexis/, desc: it is in a later layer}]
        db:
          list-mode: lax
          files: ["${base-path}/db/**", "!$test", "!**/*test/*.go"]
          allow: [hexis/internal/version, hexis/internal/retry, hexis/internal/text, hexis/internal/home, hexis/internal/transport, hexis/db]
          deny: *upwards
        clients:
          list-mode: lax
          files: ["${base-path}/memory/**", "${base-path}/worker/**", "!$test", "!**/*test/*.go"]
          allow: [hexis/internal/version, hexis/internal/retry, hexis/internal/text, hexis/internal/home, hexis/internal/transport, hexis/db, hexis/memory, hexis/worker]
          deny: *upwards
        services:
          list-mode: lax
          files: ["${base-path}/internal/llm/**", "${base-path}/consent/**", "${base-path}/internal/embed/**", "${base-path}/internal/ingest/**", "${base-path}/document/**", "${base-path}/internal/backup/**", "${base-path}/internal/stack/**", "${base-path}/ops/**", "!$test", "!**/*test/*.go"]
          allow: [hexis/internal/version, hexis/internal/retry, hexis/internal/text, hexis/internal/home, hexis/internal/transport, hexis/db, hexis/memory, hexis/worker, hexis/internal/llm, hexis/consent, hexis/internal/embed, hexis/internal/ingest, hexis/document, hexis/internal/backup, hexis/internal/stack, hexis/ops]
          deny: *upwards
        tools:
          list-mode: lax
          files: ["${base-path}/internal/tools/**", "!$test", "!**/*test/*.go"]
          allow: [hexis/internal/version, hexis/internal/retry, hexis/internal/text, hexis/internal/home, hexis/internal/transport, hexis/db, hexis/memory, hexis/worker, hexis/internal/llm, hexis/consent, hexis/internal/embed, hexis/internal/ingest, hexis/document, hexis/internal/backup, hexis/internal/stack, hexis/ops, hexis/internal/tools]
          deny: *upwards
        agent:
          list-mode: lax
          files: ["${base-path}/internal/agent/**", "!$test", "!**/*test/*.go"]
          allow: [hexis/internal/version, hexis/internal/retry, hexis/internal/text, hexis/internal/home, hexis/internal/transport, hexis/db, hexis/memory, hexis/worker, hexis/internal/llm, hexis/consent, hexis/internal/embed, hexis/internal/ingest, hexis/document, hexis/internal/backup, hexis/internal/stack, hexis/ops, hexis/internal/tools, hexis/internal/agent]
          deny: *upwards
        autonomy:
          list-mode: lax
          files: ["${base-path}/heartbeat/**", "${base-path}/internal/channels/**", "!$test", "!**/*test/*.go"]
          allow: [hexis/internal/version, hexis/internal/retry, hexis/internal/text, hexis/internal/home, hexis/internal/transport, hexis/db, hexis/memory, hexis/worker, hexis/internal/llm, hexis/consent, hexis/internal/embed, hexis/internal/ingest, hexis/document, hexis/internal/backup, hexis/internal/stack, hexis/ops, hexis/internal/tools, hexis/internal/agent, hexis/heartbeat, hexis/internal/channels]
          deny: *upwards
        api:
          list-mode: lax
          files: ["${base-path}/internal/api/**", "!$test", "!**/*test/*.go"]
          allow: [hexis/internal/version, hexis/internal/retry, hexis/internal/text, hexis/internal/home, hexis/internal/transport, hexis/db, hexis/memory, hexis/worker, hexis/internal/llm, hexis/consent, hexis/internal/embed, hexis/internal/ingest, hexis/document, hexis/internal/backup, hexis/internal/stack, hexis/ops, hexis/internal/tools, hexis/internal/agent, hexis/heartbeat, hexis/internal/channels, hexis/internal/api]
          deny: *upwards
        cli:
          files: ["${base-path}/cmd/hexis/*.go", "!${base-path}/cmd/hexis/sql.go"]
          deny: [{pkg: github.com/jackc/pgx/v5$, desc: the CLI sends no SQL of its own}]
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    gosec:
      excludes:
        - G104 # errcheck covers it
        # Hexis runs as its user, on the programs, files and endpoints that this user names.
        - G204
        - G304
        - G702
        - G703
        - G704
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test:
        begin: false
      tb:
        name: false
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [gosec, noctx]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [hexis]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
