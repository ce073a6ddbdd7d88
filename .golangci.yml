version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: the operator's time is injected, and its only timer is RequeueAfter
        - pattern: ^(meta)?v1\.(Now|NowMicro)$
          msg: the operator's time is injected
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush, printing and removing files
    rules:
      # Wiring, the CLI and tests live on the real clock.
      - path: ^(cmd|tools|test|internal/cli|internal/operator)/|_test\.go$
        linters: [forbidigo]
      # So does what runs the loops and sends their Events, and the CLI's look at the lease.
      - path: ^internal/(elastic/|pool/|presence/find\.go|kube/events\.go)
        linters: [forbidigo]
      # A marker cannot be wrapped.
      - source: ^\s*// \+kubebuilder
        linters: [lll]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [coder-key-operator]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
