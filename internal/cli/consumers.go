package cli

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/kube"
)

// consumerNames returns what reads an object's key now, as Kind/name, with one list for each kind.
// If a list fails, it is nil unless the others have found something.
func (s *session) consumerNames(ctx context.Context, key *keyObject) ([]string, error) {
	secret := client.ObjectKey{Namespace: key.Namespace, Name: key.Spec.SecretName}
	survey := consumers.Scan(ctx, &kube.Client{Live: s.client}, key.Namespace, secret)
	readers := survey.Of(secret)
	names := namesOf(readers.Workloads)
	for _, pod := range readers.Others() {
		names = append(names, pod.Owner.String())
	}
	err := survey.Err
	if err == nil && len(survey.Refusals) > 0 {
		err = errors.New(survey.Refusals[0])
	}
	if err != nil && len(names) == 0 {
		return nil, err
	}
	return names, err
}
