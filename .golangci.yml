version: "2"

linters:
  default: none
  # govet is absent because scripts/lint runs go vet itself.
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocognit
    - ineffassign
    - intrange
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - staticcheck
    - testifylint
    - unconvert
    - unused
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        gateways:
          # A gateway knows the gate only by its API. Its tests may run it against the real one.
          files: ["**/gateways/**", "!$test"]
          list-mode: lax
          allow: [forgegate/proto/, forgegate/gateways/, forgegate/fair]
          deny:
            - pkg: forgegate/
              desc: a gateway imports only proto/, gateways/ and fair/
        services:
          files: ["**/services/**"]
          list-mode: lax
          deny:
            - pkg: forgegate/gateways
              desc: a service knows nothing of gateways
            - pkg: forgegate/cmd
              desc: imports point from cmd/ to the services
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [forgegate]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
