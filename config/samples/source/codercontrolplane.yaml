# The source, in the operator's namespace. It needs the Secret coder-connection there, with the data keys url and token.
apiVersion: coder.com/v1alpha1
kind: CoderControlPlane
metadata:
  name: coder
  namespace: coder-keys
spec:
  connectionSecretName: coder-connection
  # The namespaces that may create keys.
  shareWith: [default]
