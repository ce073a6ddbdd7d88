# A component for the kustomization that installs Argo CD. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.coder.com_CoderAIGatewayKey=health.lua
      - resource.customizations.health.coder.com_CoderControlPlane=health.lua
