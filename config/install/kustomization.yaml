# The image is named coder-keys here: replace it with your own through images. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - coder-keys.yaml
