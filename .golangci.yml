version: "2"

run:
  timeout: 15m
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errorlint
    - funlen
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # The layers of docs/architecture.md.
    depguard:
      rules:
        policy:
          files: ["${base-path}/policy/**", "!$test"]
          deny:
            - { pkg: github.com/hedgerow-dns/hedgerow/audit, desc: policy is the bottom layer }
            - { pkg: github.com/hedgerow-dns/hedgerow/resolver, desc: policy is the bottom layer }
        audit:
          files: ["${base-path}/audit/**", "!$test"]
          deny:
            - { pkg: github.com/hedgerow-dns/hedgerow/resolver, desc: audit is below the resolver }
        product:
          files: ["!$test", "!**/bench/**", "!**/*test/**"]
          deny:
            - { pkg: github.com/hedgerow-dns/hedgerow/test/lab, desc: the lab is for tests }
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    funlen:
      lines: 70
      statements: 50
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush and os.Remove
    rules:
      - path: _test\.go
        linters: [funlen, gocognit, unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hedgerow-dns/hedgerow]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
