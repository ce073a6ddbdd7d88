# Rotates every 30 days. Give the gateway's chart aigateway.keySecret.name=ai-gateway-key.
apiVersion: coder.com/v1alpha1
kind: CoderAIGatewayKey
metadata:
  name: ai-gateway-key
spec:
  controlPlaneRef:
    name: coder
  secretName: ai-gateway-key
