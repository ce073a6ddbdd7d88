package harness

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// Watch events travel in real time, where the clock cannot see them. These are the real times for which it holds back.
const (
	// afterTestWrite covers the way from a write by the test to the operator's watch.
	afterTestWrite = 150 * time.Millisecond
	// afterOperatorTraffic covers the echo of the operator's own write, and the way from its watch to its queue.
	afterOperatorTraffic = 30 * time.Millisecond
	// forNewGeneration is the limit for a spec change, whose arrival shows in status.
	forNewGeneration = 5 * time.Second
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (e *Env) tapTest(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodGet {
			defer e.ExpectEvents()
		}
		return next.RoundTrip(r)
	})
}

// ExpectEvents tells the clock of a write that did not go through Client or Kubectl.
func (e *Env) ExpectEvents() {
	e.lastWrite.Store(time.Now().UnixNano())
	e.Clock.Expect(afterTestWrite)
}

// operatorBehind is a skipclock.Actor, busy until the operator has seen the test's latest spec changes.
func (e *Env) operatorBehind(ctx context.Context) (bool, error) {
	lastWrite := e.lastWrite.Load()
	if e.stopOperator.Load() == nil || time.Since(time.Unix(0, lastWrite)) > forNewGeneration {
		return false, nil
	}
	var keys v1alpha1.CoderAIGatewayKeyList
	if err := e.Client.List(ctx, &keys, client.InNamespace(e.Namespace)); err != nil {
		return false, err
	}
	for _, key := range keys.Items {
		if key.Status.ObservedGeneration < key.Generation {
			return true, nil
		}
	}
	var planes v1alpha1.CoderControlPlaneList
	if err := e.Client.List(ctx, &planes, client.InNamespace(e.Namespace)); err != nil {
		return false, err
	}
	for _, plane := range planes.Items {
		if plane.Status.ObservedGeneration < plane.Generation {
			return true, nil
		}
	}
	e.lastWrite.CompareAndSwap(lastWrite, 0)
	return false, nil
}

// recordOnItsWay is a skipclock.Actor, busy until the operator's watch has brought back its cleanup records.
// Their timers start only then.
func (e *Env) recordOnItsWay(ctx context.Context) (bool, error) {
	if e.stopOperator.Load() == nil || !e.wroteRecord.Load() {
		return false, nil
	}
	var records corev1.ConfigMapList
	err := e.Client.List(ctx, &records, client.InNamespace(e.OperatorNamespace),
		client.HasLabels{v1alpha1.CleanupRecordLabel})
	return slices.ContainsFunc(records.Items, func(r corev1.ConfigMap) bool {
		return !strings.Contains(e.heard.String(), string(r.UID))
	}), err
}

// tapOperator tells the clock of the operator's traffic, and inspects all that it writes.
func (e *Env) tapOperator(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		// The lease runs on real time, and wakes no loop.
		if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") {
			defer e.Clock.Expect(afterOperatorTraffic)
			if err := e.inspectWrite(r); err != nil {
				return nil, err
			}
		}
		response, err := next.RoundTrip(r)
		if err == nil && strings.HasSuffix(r.URL.Path, "/configmaps") {
			if r.Method == http.MethodGet {
				response.Body = struct {
					io.Reader
					io.Closer
				}{io.TeeReader(response.Body, &e.heard), response.Body}
			} else {
				e.wroteRecord.Store(true)
			}
		}
		if err == nil && r.URL.Query().Has("watch") {
			response.Body = watchBody{response.Body, e}
		}
		return response, err
	})
}

type watchBody struct {
	io.ReadCloser
	env *Env
}

func (b watchBody) Read(p []byte) (int, error) {
	defer b.env.Clock.Expect(afterOperatorTraffic)
	return b.ReadCloser.Read(p)
}

func (e *Env) inspectWrite(r *http.Request) error {
	if r.GetBody == nil || strings.Contains(r.URL.Path, "/secrets") {
		return nil
	}
	reader, err := r.GetBody()
	if err != nil {
		return err
	}
	body, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	_, _ = e.written.Write(body)
	if !strings.HasSuffix(r.URL.Path, "/status") {
		return nil
	}
	var object struct {
		Status struct{ Conditions []metav1.Condition }
	}
	if err := json.Unmarshal(body, &object); err != nil {
		return err
	}
	if err := CheckConditions(object.Status.Conditions); err != nil {
		e.t.Errorf("the operator wrote to %s: %v", r.URL.Path, err)
	}
	return nil
}
