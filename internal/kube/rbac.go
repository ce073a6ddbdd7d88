package kube

// Every permission of the operator, from which config/rbac/role.yaml and the chart's roles are generated.
// It deletes no Secret, but where owner references are enforced, as on OpenShift, changing one takes that right.

// In the namespaces that it serves:
// +kubebuilder:rbac:groups=coder.com,resources=coderaigatewaykeys;codercontrolplanes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=coder.com,resources=coderaigatewaykeys/status;codercontrolplanes/status,verbs=update
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets;daemonsets,verbs=list;patch
// +kubebuilder:rbac:groups=argoproj.io,resources=rollouts,verbs=list;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list

// In its own namespace, for cleanup records and leader election:
// +kubebuilder:rbac:namespace=coder-keys,groups="",resources=configmaps,verbs=list;watch;create;delete
// +kubebuilder:rbac:namespace=coder-keys,groups=coordination.k8s.io,resources=leases,verbs=get;create;update
