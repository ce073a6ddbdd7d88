// Package controller holds what the controllers share: how they read a failed write to the API server.
package controller

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"coder-key-operator/internal/redact"
)

// Refused reports whether the API server turned a write down for a reason that trying again does not mend:
// RBAC, a quota, an admission policy, validation, or a namespace in deletion.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err)
}

// Outdated reports whether a write failed because the object was not as we had last seen it.
func Outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// Scrub returns the error of a Secret write without the values of the given versions of that Secret,
// which an admission webhook may have quoted. It keeps what Refused and Outdated look at.
func Scrub(err error, dataKey string, versions ...*corev1.Secret) error {
	if err == nil {
		return nil
	}
	var values []redact.Secret
	for _, secret := range versions {
		if secret != nil {
			values = append(values, redact.Secret(secret.Data[dataKey]))
		}
	}
	text := redact.Text(err.Error(), values...)
	if original, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := original.ErrStatus
		status.Message, status.Details = text, nil
		return &apierrors.StatusError{ErrStatus: status}
	}
	return errors.New(text)
}
