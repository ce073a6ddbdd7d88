package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/presence"
)

// findOperatorNamespace waits for an operator that has only just been installed, and has no Lease yet.
func (s *session) findOperatorNamespace(ctx context.Context, plane *controlPlane) (string, error) {
	namespace := plane.Status.OperatorNamespace
	if namespace != "" {
		return namespace, nil
	}
	const remedy = "name its namespace with --operator-namespace, or keep the token in this one with --local"
	waiting, cancel := watchtools.ContextWithOptionalTimeout(ctx, max(s.timeout, 0))
	defer cancel()
	announced := false
	err := wait.PollUntilContextCancel(waiting, time.Second, true, func(context.Context) (_ bool, err error) {
		survey := presence.Find(ctx, s.config)
		if survey.Err != nil {
			return false, fmt.Errorf("cannot find the operator: %w; %s", survey.Err, remedy)
		}
		if namespace, err = chooseOperator(survey.Operators, s.namespace); namespace != "" || err != nil || !s.wait {
			return true, err
		}
		if !announced {
			announced = true
			s.notef("Waiting for an operator that serves namespace %s...", s.namespace)
		}
		return false, nil
	})
	if namespace == "" && (err == nil || wait.Interrupted(err)) {
		return "", fmt.Errorf("no operator was found that serves namespace %s, and nothing was changed: check that "+
			"it runs and what its watchNamespaces are, %s", s.namespace, remedy)
	}
	return namespace, err
}

// connectShared points the namespace's control plane at a source, which it makes and shares if need be.
//
// A conversion that stops half-way leaves the team with a connection that works:
//  1. The source is stored. Nothing uses it yet.
//  2. Once the source is Ready on the same Coder, it is shared, and the team's control plane is switched.
//  3. Once that is Ready, the team's Secret is deleted. Running the command again gets this far.
func (s *session) connectShared(
	ctx context.Context, r connectRequest, before *controlPlane, planes []*controlPlane,
) error {
	converting := before.Spec.ConnectionSecretName != ""
	switch {
	case len(before.Spec.ShareWith) > 0:
		return fmt.Errorf("control plane %s is itself the source for %s; connect those namespaces elsewhere first",
			r.name, listOrNone(before.Spec.ShareWith))
	case converting && !s.wait:
		return failf(exitUsage, "--shared has to see each step succeed; leave out --wait=false")
	}
	plane := before.DeepCopy()
	plane.Spec.AIGateway.AllowKeys = ptr.Deref(r.allowKeys, plane.Spec.AIGateway.AllowKeys)
	if before.UID == "" {
		// A misspelt namespace must not stay in shareWith, where whoever creates it would get keys.
		trial := plane.DeepCopy()
		trial.Spec.SharedFrom = &v1alpha1.CoderControlPlaneSource{Namespace: r.operatorNamespace, Name: r.name}
		if err := s.applyControlPlane(ctx, trial, client.DryRunAll); err != nil {
			return err
		}
	}
	source, version, err := s.storeSource(ctx, r, before)
	if err != nil {
		return err
	}
	if source != nil {
		plane.Spec.SharedFrom = &v1alpha1.CoderControlPlaneSource{Namespace: source.Namespace, Name: source.Name}
		plane.Spec.ConnectionSecretName = ""
	}
	if converting {
		if source, err = s.awaitSameCoder(ctx, source, version, before); err == nil {
			err = s.share(ctx, source)
		}
	}
	if err == nil {
		err = s.storeControlPlane(ctx, before, plane)
	}
	if err != nil {
		return err
	}
	if source != nil && s.wait && !converting {
		if source, err = s.awaitSource(ctx, source, version); err != nil {
			return errors.Join(err, s.data(s.printable(plane)))
		}
	}
	goal := sharingGoal(source)
	goal.report = func(_ context.Context, plane *controlPlane) {
		s.reportConnected(before, plane)
		if source != nil && r.data != nil {
			s.reportToken(source)
		}
	}
	if err := goal.await(ctx, s, plane); err != nil || !r.shared || !s.wait {
		return err
	}
	return s.removeConnectionSecret(ctx, before, planes)
}

// storeSource returns the source, and the version of its connection Secret if a token was supplied. The source is nil
// for a team member who changes only the team's own control plane. A team that converts is not shared with yet.
func (s *session) storeSource(
	ctx context.Context, r connectRequest, team *controlPlane,
) (source *controlPlane, version string, err error) {
	from, changesSource := team.Spec.SharedFrom, r.data != nil || r.allowPlainHTTP != nil
	// A team can edit its own sharedFrom, and so must not decide by it where a token goes.
	if from != nil && from.Namespace != r.operatorNamespace {
		if changesSource {
			return nil, "", fmt.Errorf("control plane %s is shared from %s/%s, outside the operator's namespace; "+
				"connect in that namespace, or unset %s", team.Name, from.Namespace, from.Name, tokenVariable)
		}
		return nil, "", nil
	}
	h, err := s.planSource(ctx, r, team)
	if err == nil {
		err = s.agree(ctx, r.unnamedGrant(h.before, s.namespace))
	}
	if err == nil && r.data != nil {
		s.notef("The token goes to the source %s, in the operator's namespace.", client.ObjectKeyFromObject(h.plane))
	}
	if err == nil {
		version, err = s.storeHolding(ctx, r, h)
	}
	if err == nil && team.Spec.ConnectionSecretName == "" {
		err = s.share(ctx, h.plane)
	}
	switch {
	case !apierrors.IsForbidden(err):
		return h.plane, version, err
	case from != nil && !changesSource:
		return nil, "", nil
	default:
		return nil, "", fmt.Errorf("the connection belongs in the operator's namespace: %w; have someone with rights "+
			"in namespace %s run this command, or pass --local to keep a Coder Owner's token in namespace %s",
			err, r.operatorNamespace, s.namespace)
	}
}

func (s *session) planSource(ctx context.Context, r connectRequest, team *controlPlane) (holding, error) {
	planes, err := s.planesIn(ctx, r.operatorNamespace, r.name)
	if err != nil {
		return holding{}, err
	}
	urls, err := s.addresses(ctx, planes)
	if err != nil {
		return holding{}, err
	}
	before := planeNamed(planes, r.operatorNamespace, chooseSource(team, r.url, urls))
	h := holding{before: before, plane: before.DeepCopy(), neighbours: planes}
	switch name := client.ObjectKeyFromObject(before); {
	case before.DeletionTimestamp != nil:
		return h, fmt.Errorf("the source %s is being deleted; connect again once it is gone", name)
	case before.Spec.SharedFrom != nil:
		return h, fmt.Errorf("control plane %s holds no connection to share; choose another --name", name)
	case before.UID == "" && r.data == nil:
		return h, needToken("namespace " + r.operatorNamespace + " has no source for this Coder yet")
	case before.UID == "" && team.Spec.ConnectionSecretName != "":
		// The new source takes over the settings of the control plane that is converted.
		h.plane.Spec.AllowPlainHTTP, h.plane.Spec.RenewToken = team.Spec.AllowPlainHTTP, team.Spec.RenewToken
		secret, err := s.connectionSecret(ctx, team)
		h.seed = secret.Data
		return h, err
	default:
		return h, nil
	}
}

// addresses returns each control plane's URL. Its Secret speaks for one that the operator has not seen yet.
func (s *session) addresses(ctx context.Context, planes []*controlPlane) (map[string]string, error) {
	urls := map[string]string{}
	for _, plane := range planes {
		if urls[plane.Name] = plane.Status.URL; plane.Status.URL == "" {
			secret, err := s.connectionSecret(ctx, plane)
			if err != nil {
				return nil, err
			}
			urls[plane.Name] = storedURL(secret.Data)
		}
	}
	return urls, nil
}

func (s *session) awaitSource(
	ctx context.Context, source *controlPlane, version string,
) (*controlPlane, error) {
	source, err := connectionGoal(version).follow(ctx, s, source)
	if err != nil {
		err = fmt.Errorf("source %s/%s: %w", source.Namespace, source.Name, err)
	}
	return source, err
}

// awaitSameCoder refuses a conversion that would also move the team, and so cost it its keys.
func (s *session) awaitSameCoder(
	ctx context.Context, source *controlPlane, version string, team *controlPlane,
) (*controlPlane, error) {
	source, err := s.awaitSource(ctx, source, version)
	if id := team.Status.DeploymentID; err == nil && id != "" && id != source.Status.DeploymentID {
		err = fmt.Errorf("%s is another Coder than %s", source.Status.URL, team.Status.URL)
	}
	if err != nil {
		return nil, fmt.Errorf("control plane %s was not converted, and does not use %s: %w",
			team.Name, client.ObjectKeyFromObject(source), err)
	}
	return source, nil
}

// removeConnectionSecret deletes the Secret that a control plane used before it was converted, if connect wrote it.
func (s *session) removeConnectionSecret(
	ctx context.Context, before *controlPlane, planes []*controlPlane,
) error {
	secret, err := s.connectionSecret(ctx, before)
	if err != nil || secret.UID == "" {
		return err
	}
	if why := whyKept(secret, planes, before.Name); why != "" {
		s.warnf("Secret %s was kept, because %s. It holds a Coder Owner's token: remove it from namespace %s.",
			secret.Name, why, s.namespace)
		return nil
	}
	unchanged := client.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion}
	if err := s.client.Delete(ctx, &corev1.Secret{ObjectMeta: secret.ObjectMeta}, unchanged); err != nil {
		return fmt.Errorf("deleting Secret %s: %w", secret.Name, err)
	}
	s.paragraph(plain, "", "Deleted Secret %s. If the token that it held has not expired, remove that in Coder; "+
		"`coder tokens list --all` shows it.", secret.Name)
	return nil
}
