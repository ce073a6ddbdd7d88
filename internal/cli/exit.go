package cli

import (
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Exit codes. Scripts depend on them; docs/cli.md lists them.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitAttention   = 3 // an object, or what audit found, needs a person
	exitTimeout     = 4 // the change is stored, but its result was not seen
	exitUnconfirmed = 5 // nothing was changed
	exitInterrupted = 130
)

// failure is an error with an exit code other than exitFailed.
type failure struct {
	error
	code int
}

func (f failure) Unwrap() error { return f.error }

// errReported ends a command that has printed what is wrong already.
var errReported = errors.New("see above")

// errFindings ends a command that did its job, and has printed something that needs a person.
var errFindings error = failure{errReported, exitAttention}

func failf(code int, format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), code}
}

func exitCodeOf(err error) int {
	if f, ok := errors.AsType[failure](err); ok {
		return f.code
	}
	return exitFailed
}

// explain adds the remedy to the errors that any command can meet.
func explain(err error) string {
	_, unreachable := errors.AsType[*url.Error](err)
	switch {
	case kindIsMissing(err):
		return "this cluster lacks the coder.com CRDs: install the coder-keys operator, " +
			"or choose another cluster with --context"
	case unreachable, apierrors.IsUnauthorized(err):
		return err.Error() + "; check that the cluster is up, and that the kubeconfig and context are right"
	default:
		return err.Error()
	}
}

// kindIsMissing tells the 404 for an unknown path, which is plain text, from the one for an absent object.
func kindIsMissing(err error) bool {
	return apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
}

// isAbsent reports whether the API server serves the kind and has no such object.
func isAbsent(err error) bool { return apierrors.IsNotFound(err) && !kindIsMissing(err) }
