# Needs the Secret coder-connection, with the data keys url and token. `coder-keys connect` writes both objects.
apiVersion: coder.com/v1alpha1
kind: CoderControlPlane
metadata:
  name: coder
spec:
  connectionSecretName: coder-connection
  aiGateway:
    allowKeys: true
