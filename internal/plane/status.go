package plane

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// Findings are what the connection has shown, for status.
type Findings struct {
	// Problem says why the latest key list failed.
	Problem condition.Verdict
	// List is nil until a key list has succeeded.
	List *List
	// UntrackedTokens are as of the latest sweep. Swept is false until there has been one.
	UntrackedTokens []v1alpha1.CoderUntrackedToken
	Swept           bool
}

// List is what a key list says about the deployment.
type List struct {
	Version, DeploymentID string
	UntrackedKeys         []v1alpha1.CoderUntrackedKey
	UntrackedKeyCount     int32
}

// Obstacle says what keeps a control plane from the connection that its spec asks for, given a plan's failure.
func (w World) Obstacle(failure condition.Verdict) condition.Verdict {
	verdict := w.Supplied.Problem.Or(failure)
	switch {
	case w.Object.DeletionTimestamp != nil && failure.Reason == v1alpha1.ReasonSecretWriteRejected:
		return failure
	case w.Object.DeletionTimestamp != nil:
		return condition.New(v1alpha1.ReasonDeletingKeys, "The control plane is being deleted. No action is needed.")
	case w.Secret.State == Foreign:
		return verdict.Or(condition.New(v1alpha1.ReasonSecretNotOwned,
			"Secret %s/%s exists and is not the operator's, which needs that name for its token. Delete it, or give "+
				"the control plane another name.", w.Secret.Namespace, w.Secret.Name))
	case !w.mayCreate():
		return verdict.Or(condition.New(v1alpha1.ReasonConnectionSecretMissing,
			"Secret %s does not exist. Create it with the data keys \"url\" and \"token\", or run "+
				"`coder-keys connect -n %s`.", w.Object.Spec.ConnectionSecretName, w.Object.Namespace))
	}
	return verdict
}

func (w World) mayCreate() bool { return w.Token.exists() && !w.Token.isLetGo() }

// Status returns the status of a control plane with a connection of its own.
func (w World) Status(failure condition.Verdict, found Findings) v1alpha1.CoderControlPlaneStatus {
	status := *w.Object.Status.DeepCopy()
	// While the address stays, what was last known of the token stands, so that its expiry can still raise an alert.
	if url := cmp.Or(w.Token.URL, w.Supplied.URL); url != status.URL || !w.Token.exists() {
		status = v1alpha1.CoderControlPlaneStatus{URL: url, Conditions: status.Conditions}
	}
	status.ObservedGeneration, status.ObservedConnectionVersion = w.Object.Generation, w.Supplied.Version
	status.OperatorNamespace, status.OperatorAccessReady, status.OperatorTokenSecretRef = w.Secret.Namespace, false, nil
	if w.Secret.State == Current || w.Secret.State == Behind {
		status.OperatorTokenSecretRef = &v1alpha1.SecretKeyReference{
			Namespace: w.Secret.Namespace, Name: w.Secret.Name, Key: v1alpha1.TokenData,
		}
	}
	if id := w.Token.Identity; id != nil {
		status.Username, status.Version, status.DeploymentID = id.Username, id.Version, id.DeploymentID
		if status.TokenExpiryTime = nil; !id.ExpiresAt.IsZero() {
			status.TokenExpiryTime = new(metav1.NewTime(id.ExpiresAt.Truncate(time.Second)))
		}
		// Coder checks the token before the licence.
		status.OperatorAccessReady = id.IsOwner && slices.Contains(
			[]v1alpha1.Reason{"", v1alpha1.ReasonLicenseRequired, v1alpha1.ReasonGatewayDisabled}, found.Problem.Reason)
	}
	if list := found.List; list != nil {
		status.Version, status.DeploymentID = list.Version, list.DeploymentID
		status.UntrackedKeys, status.UntrackedKeyCount = list.UntrackedKeys, list.UntrackedKeyCount
	}
	if found.Swept {
		status.UntrackedTokens = found.UntrackedTokens
	}
	ready := w.mayCreate() && !found.Problem.Exists()
	condition.Set(&status.Conditions, ready, w.verdict(failure, found.Problem), w.Object.Generation, w.Now)
	return status
}

// verdict puts what is wrong with the supplied connection before what is wrong with the one in use: it is the newer,
// and the one that a person is waiting to hear about.
func (w World) verdict(failure, problem condition.Verdict) condition.Verdict {
	verdict, name := w.Obstacle(failure), w.Object.Spec.ConnectionSecretName
	switch {
	case w.Object.DeletionTimestamp != nil:
		return verdict
	case w.Token.isLetGo():
		verdict.Message += " The token that the operator had before only revokes."
		return verdict
	case verdict.Exists() && !problem.Exists():
		verdict.Message += " Meanwhile the operator goes on with the token that it has."
		return verdict
	case verdict.Exists() || problem.Exists():
		return verdict.Or(problem)
	case w.Token.Problem.Exists():
		return w.Token.Problem
	}
	verdict = condition.New(v1alpha1.ReasonReady, "Connected to %s as %s.", w.Token.URL, w.Token.Identity.Username)
	if w.Supplied.Version == "" {
		verdict.Message += fmt.Sprintf(" Secret %s is gone, and the operator goes on with its own copy.", name)
	} else if w.Supplied.Expired {
		verdict.Message += fmt.Sprintf(" The operator uses its own token. The one in Secret %s has expired, so a "+
			"cluster that is rebuilt from that Secret will need a fresh one.", name)
	}
	return verdict
}
