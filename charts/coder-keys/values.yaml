image:
  # Required: where you pushed the image, without a tag.
  repository: ""
  # TAG or TAG@sha256:... Empty means the chart's appVersion.
  tag: ""
  # A sha256:... digest, if the tag has none.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads; the others stand by.
replicas: 2

# Empty serves every namespace. With a list, the operator serves those and its own, and the chart grants only Roles.
watchNamespaces: []

# For manifests that a later step, such as kustomize, moves to another namespace. The admission policy then holds every
# service account named coder-keys, and the alerts select the series of every namespace.
anyNamespace: false

# false drops the right to list and patch Deployments, StatefulSets, DaemonSets and Argo Rollouts, and to list pods.
# Something else must then restart the gateways after each rotation.
rollWorkloads: true

crds:
  # false leaves the CRDs to someone with cluster-wide rights.
  install: true

# Lets the operator's account change only restart annotations on workloads, and only its own Secrets.
admissionPolicy:
  enabled: true

# Has the API server put the finalizer on new key objects, which saves a write for each. It is rendered only where the
# cluster has MutatingAdmissionPolicy and the operator serves every namespace.
finalizerPolicy:
  enabled: true

metrics:
  enabled: true
  # true serves HTTPS, to clients that the API server authorizes. false serves HTTP to anyone who can reach the pod.
  secure: true
  # These two need the Prometheus Operator. Their labels must match your Prometheus's selectors.
  serviceMonitor:
    enabled: false
    labels: {}
    # With a longer one, the urgent alerts can take more than two minutes.
    interval: 15s
  prometheusRule:
    enabled: false
    labels: {}
    # CoderKeysKeyTooOld fires for a key that is older.
    maxKeyAgeDays: 90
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

# Closes the pods to everything but scrapes. Rules are written as in a NetworkPolicy.
networkPolicy:
  enabled: false
  # The peers that may reach the metrics port. Empty means all.
  metricsFrom: []
  # Empty leaves outgoing traffic open. Rules must allow the API server, DNS, and each Coder or its proxy.
  egress: []

# On all that the chart makes, and on the Secrets and records that the operator makes in its own namespace.
commonLabels: {}

serviceAccount:
  annotations: {}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Yours are merged into these, and null removes a field.
# The user comes from the image, so that a platform that assigns its own can.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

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
