package cli

import (
	"context"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
)

type planeGoal = goal[*controlPlane]

// connectionGoal waits for the operator's verdict on a version of the connection Secret, or on any if that is empty.
func connectionGoal(version string) planeGoal {
	verdict := func(plane *controlPlane) state {
		state := controlPlaneState(plane)
		// A later version counts too: some other controller may have annotated the Secret.
		order, err := resourceversion.CompareResourceVersion(plane.Status.ObservedConnectionVersion, version)
		state.observed = state.observed && (version == "" || err == nil && order >= 0)
		return state
	}
	return planeGoal{
		what:  "the operator to log in to Coder",
		list:  &v1alpha1.CoderControlPlaneList{},
		state: verdict,
		// A caller that shows this goal as the result says more.
		report: func(context.Context, *controlPlane) {},
		reached: func(plane *controlPlane) (bool, error) {
			switch state := verdict(plane); {
			case state.healthy(), !state.observed:
				return state.observed, nil
			case !state.ready:
				return false, failf(exitAttention, "%s", state)
			case version == "":
				return true, nil // The operator's own token works, and this run supplied none.
			default:
				return false, failf(exitAttention,
					"the new connection was not accepted, and the old one is kept (%s)", state)
			}
		},
	}
}

// sharingGoal waits for a team's control plane to catch up with its source, which is Ready, or nil if it is not known.
func sharingGoal(source *controlPlane) planeGoal {
	goal := connectionGoal("")
	goal.what = "the operator to share the connection"
	if source != nil {
		goal.reached = func(plane *controlPlane) (bool, error) {
			state := controlPlaneState(plane)
			return state.observed && state.ready && plane.Status.URL == source.Status.URL, nil
		}
	}
	return goal
}

func (s *session) reportConnected(before, plane *controlPlane) {
	s.printf("Control plane %s is Ready: Coder %s at %s.", plane.Name, plane.Status.Version, plane.Status.URL)
	if from := plane.Spec.SharedFrom; from != nil {
		s.paragraph(plain, "", "It is shared from %s/%s, so namespace %s needs no token.",
			from.Namespace, from.Name, plane.Namespace)
	}
	// A shared control plane does not say which deployment it reaches.
	was, is := before.Status, plane.Status
	known := was.DeploymentID != "" && is.DeploymentID != ""
	if known && was.DeploymentID != is.DeploymentID || !known && was.URL != "" && was.URL != is.URL {
		accept := s.suggest("rotate", "NAME")
		if len(plane.Spec.ShareWith) > 0 {
			accept = s.within("TEAM").suggest("rotate", "NAME") + ", for " + some(plane.Spec.ShareWith)
		}
		s.warnf("with another Coder deployment than before, each key object keeps its old key until you accept "+
			"the move: %s.", accept)
	}
	isSource := plane.Namespace == plane.Status.OperatorNamespace
	if !plane.Spec.AIGateway.AllowKeys && !isSource {
		s.printf("No key can be created until you run %s.", s.suggestConnect(plane.Name, "--allow-keys"))
	}
}

// reportToken says what becomes of a token that has just been supplied to a control plane.
func (s *session) reportToken(plane *controlPlane) {
	status := plane.Status
	switch {
	case plane.Spec.RenewsToken():
		s.paragraph(plain, "", "The operator now renews a token of its own for the Coder user %s. "+
			"The one you supplied may expire, so a short life is enough: `%s`.",
			status.Username, coder.TokenCommand(status.Username))
	case status.TokenExpiryTime != nil:
		s.paragraph(plain, "", "renewToken is off: the operator uses the token of %s as it is. "+
			"Connect again before %s.", status.Username, s.when(status.TokenExpiryTime.Time))
	default:
		s.paragraph(plain, "", "renewToken is off: the operator uses the token of %s as it is.", status.Username)
	}
	if plane.Namespace != status.OperatorNamespace {
		s.warnf("until the supplied token expires, all who can read Secrets in namespace %s are Owners of Coder. "+
			"%s moves it to the operator's namespace.", plane.Namespace, s.suggestConnect(plane.Name, "--shared"))
	}
	s.printf("If a token is ever stolen, another Owner ends all of this user's at once:")
	for _, command := range coder.OffSwitch(status.Username) {
		s.printf("  %s", command)
	}
	s.paragraph(plain, "", "%s", coder.OffSwitchWarning)
}
