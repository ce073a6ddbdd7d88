package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/controller"
)

const (
	// connectedAnnotation changes with each token supplied. On the Secret, it makes a new version for the operator to
	// judge, even of the same token. On the control plane, it has the operator read that version at once.
	connectedAnnotation = "coder.com/connected-at"
	connectionSuffix    = "-connection"
)

// holding is a change to the control plane that holds a connection: a source, or a local one.
type holding struct {
	before, plane *controlPlane
	// neighbours are the control planes in its namespace.
	neighbours []*controlPlane
	// seed stands in for a connection Secret that does not exist yet.
	seed secretData
	// consequences are what a person has to agree to, apart from a new address.
	consequences []string
}

// storeHolding returns the version of the connection Secret that it wrote, or "" if no token was supplied.
func (s *session) storeHolding(ctx context.Context, r connectRequest, h holding) (version string, err error) {
	spec := &h.plane.Spec
	spec.ConnectionSecretName = cmp.Or(spec.ConnectionSecretName, h.plane.Name+connectionSuffix)
	spec.AllowPlainHTTP = ptr.Deref(r.allowPlainHTTP, spec.AllowPlainHTTP)
	if r.data == nil {
		if url := h.before.Status.URL; r.url != "" && url != "" && r.url != url {
			return "", needToken(urlVariable + " is not the address in use, " + url)
		}
		return "", s.storeControlPlane(ctx, h.before, h.plane)
	}
	// The Secret comes first, so that the operator's first look at the control plane finds it.
	stamp := s.now().UTC().Format(time.RFC3339Nano)
	var agreed []string
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(conflictBackoff, raced, func() error {
		secret, consequences, err := s.nextConnectionSecret(ctx, r, h)
		if err == nil && !slices.Equal(consequences, agreed) {
			err, agreed = s.agree(ctx, consequences), consequences
		}
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, connectedAnnotation, stamp)
		version, err = s.writeConnectionSecret(ctx, secret)
		return err
	})
	if err != nil {
		return "", err
	}
	metav1.SetMetaDataAnnotation(&h.plane.ObjectMeta, connectedAnnotation, stamp)
	return version, s.storeControlPlane(ctx, h.before, h.plane)
}

// nextConnectionSecret returns the Secret as it is to be written, and what a person has to agree to first.
func (s *session) nextConnectionSecret(
	ctx context.Context, r connectRequest, h holding,
) (secret *corev1.Secret, consequences []string, err error) {
	if secret, err = s.connectionSecret(ctx, h.plane); err != nil {
		return nil, nil, err
	}
	if err := checkWritable(secret); err != nil {
		return nil, nil, fmt.Errorf("refusing to write Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	s.warnOfGitOps(secret, "data."+v1alpha1.TokenData)
	consequences = h.consequences
	from := cmp.Or(h.before.Status.URL, storedURL(secret.Data))
	if others := repointed(h.neighbours, secret, s.namespace); from != r.url && len(others) > 0 {
		consequences = append(consequences, fmt.Sprintf("Other namespaces use this connection: %s. This moves them "+
			"too, from %s to %s.", strings.Join(others, ", "), cmp.Or(from, "no known address"), r.url))
	}
	if secret.UID == "" {
		secret.Data = h.seed
	}
	secret.Data, err = r.over(secret.Data, h.plane.Spec.AllowPlainHTTP)
	// `kubectl apply` left a copy of the earlier token here.
	delete(secret.Annotations, corev1.LastAppliedConfigAnnotation)
	return secret, consequences, err
}

// connectionSecret reads a control plane's connection Secret. One that does not exist has no UID.
func (s *session) connectionSecret(ctx context.Context, plane *controlPlane) (*corev1.Secret, error) {
	name := cmp.Or(plane.Spec.ConnectionSecretName, plane.Name+connectionSuffix)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: plane.Namespace, Name: name}}
	return secret, client.IgnoreNotFound(s.client.Get(ctx, client.ObjectKeyFromObject(secret), secret))
}

func checkWritable(secret *corev1.Secret) error {
	if owner := metav1.GetControllerOf(secret); owner != nil {
		return fmt.Errorf("%s %s owns it; supply the token through that owner", owner.Kind, owner.Name)
	}
	if secret.Labels[v1alpha1.ManagedByLabel] == v1alpha1.Manager {
		return errors.New("it is one that the operator writes; give the control plane another connectionSecretName")
	}
	return nil
}

func (s *session) writeConnectionSecret(ctx context.Context, secret *corev1.Secret) (version string, err error) {
	sent := secret.DeepCopy()
	if secret.UID == "" {
		err = s.client.Create(ctx, secret)
	} else {
		err = s.client.Update(ctx, secret)
	}
	if err != nil {
		return "", fmt.Errorf("writing Secret %s/%s: %w",
			sent.Namespace, sent.Name, controller.Scrub(err, v1alpha1.TokenData, sent))
	}
	return secret.ResourceVersion, nil
}

// storeControlPlane writes what differs from before, and reads the result into plane.
func (s *session) storeControlPlane(ctx context.Context, before, plane *controlPlane) error {
	if before.UID == "" {
		return s.applyControlPlane(ctx, plane)
	}
	if equality.Semantic.DeepEqual(before, plane) {
		return nil
	}
	if before.Spec.AIGateway != plane.Spec.AIGateway {
		s.warnOfGitOps(before, "spec.aiGateway.allowKeys")
	}
	if before.Spec.AllowPlainHTTP != plane.Spec.AllowPlainHTTP {
		s.warnOfGitOps(before, "spec.allowPlainHTTP")
	}
	if before.Spec.SharedFrom != nil && plane.Spec.SharedFrom == nil {
		s.warnOfGitOps(before, "spec.sharedFrom")
	}
	if before.Spec.SharedFrom == nil && plane.Spec.SharedFrom != nil {
		s.warnOfGitOps(before, "spec.connectionSecretName")
	}
	return s.client.Patch(ctx, plane, client.MergeFrom(before))
}

// applyControlPlane creates the control plane. A plain create would own the defaults too, and so conflict with a
// manifest that sets one later.
func (s *session) applyControlPlane(ctx context.Context, plane *controlPlane, options ...client.PatchOption) error {
	plane.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindControlPlane))
	manifest, err := json.Marshal(plane)
	if err != nil {
		return fmt.Errorf("encoding control plane %s: %w", plane.Name, err)
	}
	return s.client.Patch(ctx, plane, client.RawPatch(types.ApplyPatchType, manifest), options...)
}

// share adds this namespace to a source's shareWith. The write is conditional, so teams that connect at the same
// time do not drop each other.
func (s *session) share(ctx context.Context, source *controlPlane) error {
	if slices.Contains(source.Spec.ShareWith, s.namespace) {
		return nil
	}
	s.warnOfGitOps(source, "spec.shareWith")
	return retry.RetryOnConflict(conflictBackoff, func() error {
		err := s.client.Get(ctx, client.ObjectKeyFromObject(source), source)
		if err != nil || slices.Contains(source.Spec.ShareWith, s.namespace) {
			return err
		}
		patch := client.MergeFromWithOptions(source.DeepCopy(), client.MergeFromWithOptimisticLock{})
		source.Spec.ShareWith = append(source.Spec.ShareWith, s.namespace)
		return s.client.Patch(ctx, source, patch)
	})
}
