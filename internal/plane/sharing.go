package plane

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// SourceOf names the source of a team's control plane.
func SourceOf(team *v1alpha1.CoderControlPlane) types.NamespacedName {
	return types.NamespacedName(*team.Spec.SharedFrom)
}

// SharedWith returns the namespaces that may create keys through a source, which may be nil.
func SharedWith(source *v1alpha1.CoderControlPlane) []string {
	if !Connects(source) {
		return nil
	}
	return source.Spec.ShareWith
}

// NotShared is the one verdict for a source that is missing and for one that does not list the team (P7).
func NotShared(team *v1alpha1.CoderControlPlane) condition.Verdict {
	return condition.New(v1alpha1.ReasonNotShared,
		"Source %s does not exist, or is not shared with this namespace. Ask those who run it to add %s to its "+
			"spec.shareWith, or to run `coder-keys connect -n %[2]s`.", SourceOf(team), team.Namespace)
}

// Offer is all that a source tells its teams. Invariant (P7): it has no message, since one might be about another.
type Offer struct {
	URL, Version string
	Ready        bool
	Reason       v1alpha1.Reason
}

// OfferOf returns the offer of a source, which may be nil.
func OfferOf(source *v1alpha1.CoderControlPlane) Offer {
	if source == nil {
		return Offer{}
	}
	status := &source.Status
	offer := Offer{URL: status.URL, Version: status.Version}
	if offer.Ready = meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady); !offer.Ready {
		offer.Reason = condition.Of(status.Conditions).Reason
	}
	return offer
}

// TeamStatus returns the status of a control plane that is shared from a source, which may be nil.
func TeamStatus(
	team, source *v1alpha1.CoderControlPlane, operatorNamespace string, now time.Time,
) v1alpha1.CoderControlPlaneStatus {
	var verdict condition.Verdict
	offer := OfferOf(source)
	switch {
	case !slices.Contains(SharedWith(source), team.Namespace):
		offer, verdict = Offer{}, NotShared(team)
	case offer.Ready:
		verdict = condition.New(v1alpha1.ReasonReady, "Connected to %s through %s.", offer.URL, SourceOf(team))
	case offer.Reason == "":
		verdict = condition.New(v1alpha1.ReasonControlPlaneNotReady,
			"Source %s is connecting to Coder. No action is needed.", SourceOf(team))
	default:
		verdict = condition.New(v1alpha1.ReasonControlPlaneNotReady,
			"Source %s is not ready: %s. Its conditions tell those who run it what to do.",
			SourceOf(team), offer.Reason)
	}
	status := v1alpha1.CoderControlPlaneStatus{
		ObservedGeneration: team.Generation, OperatorNamespace: operatorNamespace,
		URL: offer.URL, Version: offer.Version, Conditions: slices.Clone(team.Status.Conditions),
	}
	condition.Set(&status.Conditions, offer.Ready, verdict, team.Generation, now)
	return status
}
