# Every field that the first release stores, with made-up values. Never edit this file: add one for new fields.
apiVersion: coder.com/v1alpha1
kind: CoderControlPlane
metadata: {namespace: coder, name: coder}
spec:
  connectionSecretName: coder-connection
  aiGateway: {allowKeys: true}
  renewToken: false
  allowPlainHTTP: true
status:
  observedGeneration: 5
  observedConnectionVersion: "123"
  url: https://coder.example.com
  version: v2.36.0
  deploymentID: dddddddd-0000-4000-8000-000000000001
  username: admin
  operatorAccessReady: true
  operatorTokenSecretRef: {name: coder-operator-token, key: token}
  tokenExpiryTime: "2030-01-09T00:00:00Z"
  untrackedKeys:
    - {id: eeeeeeee-0000-4000-8000-000000000000, name: by-hand, createdAt: "2029-01-01T00:00:00Z", everUsed: true}
  untrackedKeyCount: 1
  deletionStartTime: "2030-01-02T04:00:00Z"
  conditions:
    - {type: Ready, status: "True", reason: Ready, message: Connected., observedGeneration: 5, lastTransitionTime: "2030-01-02T03:00:00Z"}
    - {type: Reconciling, status: "False", reason: Ready, message: Connected., observedGeneration: 5, lastTransitionTime: "2030-01-02T03:00:00Z"}
    - {type: Stalled, status: "False", reason: Ready, message: Connected., observedGeneration: 5, lastTransitionTime: "2030-01-02T03:00:00Z"}
