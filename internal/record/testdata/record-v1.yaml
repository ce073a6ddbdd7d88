# As the first release stores it, with made-up values. Never edit this file: add one for a new format.
metadata:
  namespace: coder-keys
  name: cleanup-0123456789abcdef0123456789abcdef-be2a5181e5
  labels:
    app.kubernetes.io/managed-by: coder-keys
    coder.com/cleanup-record: "true"
immutable: true
data:
  record.json: |-
    {
      "version": 1,
      "object": "coder/gateway",
      "owner": "0123456789abcdef0123456789abcdef",
      "url": "https://coder.example.com",
      "deploymentID": "dddddddd-0000-4000-8000-000000000001",
      "keyNames": [
        "ck8s-0123456789abcdef0123456789abcdef-1"
      ],
      "belowSerial": 4,
      "retainedKeyNames": [
        "ck8s-0123456789abcdef0123456789abcdef-2"
      ],
      "keepUntil": "2030-01-02T03:04:05Z"
    }
