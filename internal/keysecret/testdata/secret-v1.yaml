# As the first release stores it, with made-up values. Never edit this file: add one for a new format.
metadata:
  namespace: coder
  name: gateway
  labels:
    app.kubernetes.io/managed-by: coder-keys
  annotations:
    coder.com/ai-gateway-key-id: cccccccc-0000-4000-8000-000000000003
    coder.com/ai-gateway-key-name: ck8s-0123456789abcdef0123456789abcdef-3
    coder.com/ai-gateway-key-digest: sha256:4ffc722beda9453cb8ab177a942902338a762d7ed0108677cb24de025593d9c8
    coder.com/ai-gateway-key-trigger: march
    coder.com/ai-gateway-key-fence: "5"
    coder.com/deployment-id: dddddddd-0000-4000-8000-000000000001
  ownerReferences:
    - apiVersion: coder.com/v1alpha1
      kind: CoderAIGatewayKey
      name: gateway
      uid: 01234567-89ab-cdef-0123-456789abcdef
      controller: true
type: Opaque
data:
  key: TWFkZVVwS2V5MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1ub3BxcnN0dXZ3eA==
