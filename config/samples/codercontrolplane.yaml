# A team's control plane. It holds nothing secret: the connection is in source/codercontrolplane.yaml.
# `coder-keys connect -n NAMESPACE` writes both.
apiVersion: coder.com/v1alpha1
kind: CoderControlPlane
metadata:
  name: coder
spec:
  sharedFrom:
    namespace: coder-keys
    name: coder
  aiGateway:
    allowKeys: true
