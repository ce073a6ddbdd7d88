package cli

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/presence"
)

// surroundings are what key objects depend on: the control planes in the command's scope, and their operators.
type surroundings struct {
	planes    listing[controlPlane]
	planesErr error
	byName    map[client.ObjectKey]*controlPlane
	operators presence.Survey
}

// survey makes one list, and reads one lease for each operator. What fails is part of the result.
func (s *session) survey(ctx context.Context) (around surroundings) {
	around.planes, around.planesErr = s.listPlanes(ctx)
	around.byName = map[client.ObjectKey]*controlPlane{}
	for _, plane := range around.planes.items {
		around.byName[client.ObjectKeyFromObject(plane)] = plane
	}
	around.operators = s.findOperators(ctx, around.planes.items)
	return around
}

// lastSurvey is a survey for a command's last words, which also follow a timeout or an interrupt.
func (s *session) lastSurvey(ctx context.Context) surroundings {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	return s.survey(ctx)
}

// findOperators looks where the control planes say that theirs is.
func (s *session) findOperators(ctx context.Context, planes []*controlPlane) presence.Survey {
	hints := make([]string, len(planes))
	for i, plane := range planes {
		hints[i] = plane.Status.OperatorNamespace
	}
	return presence.Find(ctx, s.config, hints...)
}

func planeOf(key *keyObject) client.ObjectKey {
	return client.ObjectKey{Namespace: key.Namespace, Name: key.Spec.ControlPlaneRef.Name}
}

// planeFindingsFor covers the control plane of a name, also if it is missing or cannot be read.
func (s *session) planeFindingsFor(name client.ObjectKey, around surroundings) []finding {
	if plane := around.byName[name]; plane != nil {
		return s.planeFindings(plane)
	}
	if around.planesErr != nil {
		// A running operator reports a failing control plane on the key object too.
		return found("ControlPlaneUnknown", false,
			"The control planes were not checked: %s.", explain(around.planesErr))
	}
	for _, u := range around.planes.unreadable {
		if u.ObjectKey == name {
			return found("ControlPlaneNotReady", true, "Control plane %s: %s.", name.Name, u)
		}
	}
	return found("ControlPlaneNotReady", true, "There is no control plane %s. %s creates it.",
		name.Name, s.within(name.Namespace).suggestConnect(name.Name, "--allow-keys"))
}
