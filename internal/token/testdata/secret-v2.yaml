# As the second release stores it, with made-up values. Never edit this file: add one for a new format.
metadata:
  namespace: coder-keys
  name: coder.coder.operator-token
  labels:
    app.kubernetes.io/managed-by: coder-keys
    coder.com/operator-token: "true"
  annotations:
    coder.com/control-plane: coder/coder
    coder.com/deployment-id: dddddddd-0000-4000-8000-000000000001
    coder.com/supplied-token-digest: sha256:b7b514878ae4535f11639204cc8203cf545a0bf46a7809ffee5c3db781bfa902
    coder.com/next-token-serial: "7"
    coder.com/replace-token: "true"
    coder.com/outlives-control-plane: 0123456789abcdef0123456789abcdef
    coder.com/outlives-since: "2030-01-02T03:04:05Z"
type: Opaque
data:
  url: aHR0cHM6Ly9jb2Rlci5leGFtcGxlLmNvbQ==
  token: TWFkZVVwSWQwMi1NaW50ZWRNaW50ZWRNaW50ZWRNaW50
  headers: WC1Qcm94eT1tYWRlLXVw
  shared-with: CnRlYW0tYQp0ZWFtLWIK
