apiVersion: v2
name: coder-keys
description: Issues, rotates and revokes Coder AI Gateway keys.
type: application
version: 0.1.0
appVersion: 0.1.0
# The CRDs' validation rules use CEL's format library.
kubeVersion: ">=1.32.0-0"
keywords: [coder, ai-gateway, secrets, rotation]
