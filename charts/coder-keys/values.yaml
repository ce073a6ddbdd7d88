image:
  # Required: where you pushed the image, without a tag.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  # A sha256:... digest, which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads; the others stand by.
replicas: 2

# Empty serves every namespace. With a list, the chart grants only Roles, in those namespaces and its own.
watchNamespaces: []

# false drops the right to list and patch Deployments, StatefulSets and DaemonSets.
# Something else must then restart the gateways after each rotation.
rollWorkloads: true

crds:
  # false leaves the CRDs to someone with cluster-wide rights.
  install: true

metrics:
  enabled: true
  # true serves HTTPS, to clients that the API server authorizes. false serves HTTP to anyone who can reach the pod.
  secure: true
  # These two need the Prometheus Operator. Their labels must match your Prometheus's selectors.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# The API server and in-cluster names always bypass the proxy.
proxy:
  httpProxy: ""
  httpsProxy: ""
  noProxy: []

extraArgs: []
extraEnv: []

resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi

podAnnotations: {}
podLabels: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
