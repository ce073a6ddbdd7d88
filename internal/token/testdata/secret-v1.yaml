# As the first release stores it, with made-up values. Never edit this file: add one for a new format.
metadata:
  namespace: coder
  name: coder-operator-token
  labels:
    app.kubernetes.io/managed-by: coder-keys
    coder.com/operator-token: "true"
  annotations:
    coder.com/supplied-token-digest: sha256:b7b514878ae4535f11639204cc8203cf545a0bf46a7809ffee5c3db781bfa902
    coder.com/next-token-serial: "7"
  finalizers: [coder.com/control-plane-cleanup]
  ownerReferences:
    - apiVersion: coder.com/v1alpha1
      kind: CoderControlPlane
      name: coder
      uid: 01234567-89ab-cdef-0123-456789abcdef
      controller: true
type: Opaque
data:
  url: aHR0cHM6Ly9jb2Rlci5leGFtcGxlLmNvbQ==
  token: TWFkZVVwSWQwMi1NaW50ZWRNaW50ZWRNaW50ZWRNaW50
