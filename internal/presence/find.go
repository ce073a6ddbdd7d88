package presence

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

// DefaultNamespace is where the manual installs the operator.
const DefaultNamespace = "coder-keys"

// Find looks for operators in the hinted namespaces, such as the control planes' status.operatorNamespace. Empty and
// repeated hints do not count. With no hint it looks everywhere, or in DefaultNamespace if it may not.
//
// Anyone who can write a Lease can pose as an operator in their own namespace, so a hint is never second-guessed.
func Find(ctx context.Context, config *rest.Config, hints ...string) Survey {
	f := &finder{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { f.next = next; return f })
	var err error
	if f.api, err = coordination.NewForConfig(config); err != nil {
		return Survey{Err: err}
	}
	hints = slices.Compact(slices.Sorted(slices.Values(hints)))
	hints = slices.DeleteFunc(hints, func(hint string) bool { return hint == "" })
	if len(hints) > 0 {
		return f.in(ctx, hints...)
	}
	everywhere := f.everywhere(ctx)
	if apierrors.IsForbidden(everywhere.Err) {
		if usual := f.in(ctx, DefaultNamespace); len(usual.Operators) > 0 {
			return usual
		}
	}
	return everywhere
}

// A finder takes the time from the API server's answers, so the reader's clock may be wrong.
type finder struct {
	api  coordination.LeasesGetter
	next http.RoundTripper
	now  time.Time
}

func (f *finder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	if err == nil {
		date, _ := http.ParseTime(response.Header.Get("Date"))
		f.now = cmp.Or(date, time.Now())
	}
	return response, err
}

func (f *finder) in(ctx context.Context, namespaces ...string) (survey Survey) {
	for _, namespace := range namespaces {
		switch lease, err := f.api.Leases(namespace).Get(ctx, LeaseName, metav1.GetOptions{}); {
		case err == nil:
			survey.Operators = append(survey.Operators, Read(lease, f.now))
		case !apierrors.IsNotFound(err):
			survey.Err = fmt.Errorf("reading its Lease in namespace %s: %w", namespace, err)
		}
	}
	return survey
}

func (f *finder) everywhere(ctx context.Context) (survey Survey) {
	leases, err := f.api.Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + LeaseName})
	if err != nil {
		return Survey{Err: fmt.Errorf("looking for its Lease: %w", err)}
	}
	for i := range leases.Items {
		survey.Operators = append(survey.Operators, Read(&leases.Items[i], f.now))
	}
	return survey
}
