apiVersion: v2
name: coder-keys
description: Issues, rotates and revokes Coder AI Gateway keys.
type: application
version: 0.2.0
appVersion: 0.2.0
# The first release in which ValidatingAdmissionPolicy is stable.
kubeVersion: ">=1.30.0-0"
keywords: [coder, ai-gateway, secrets, rotation]
