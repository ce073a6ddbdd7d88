//go:build e2e

package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// endpoint is a ServiceMonitor's endpoint, and what it leads to.
type endpoint struct {
	Port, Path, Scheme string
	TLSConfig          struct{ InsecureSkipVerify bool }
	Authorization      *struct{ Credentials corev1.SecretKeySelector }

	pods  labels.Selector
	port  intstr.IntOrString
	token string
}

// metricsEndpoint follows the installed ServiceMonitor to its Service and its token, as the Prometheus Operator does.
func (s site) metricsEndpoint() endpoint {
	s.t.Helper()
	var monitor struct {
		Selector  metav1.LabelSelector
		Endpoints []endpoint
	}
	spec := s.run("kubectl get servicemonitor coder-keys -n coder-keys -o jsonpath={.spec}")
	check(s.t, json.Unmarshal([]byte(spec), &monitor))
	e := monitor.Endpoints[0]
	var services corev1.ServiceList
	check(s.t, s.Client.List(s.t.Context(), &services, client.InNamespace(ownNamespace),
		client.MatchingLabels(monitor.Selector.MatchLabels)))
	// The Service's name becomes the job label, which the alerts select.
	if len(services.Items) != 1 || services.Items[0].Name != "coder-keys" ||
		e.Scheme == "https" && !e.TLSConfig.InsecureSkipVerify {
		s.t.Fatalf("the ServiceMonitor %+v selects %v", monitor, services.Items)
	}
	service := services.Items[0].Spec
	e.pods = labels.SelectorFromSet(service.Selector)
	named := slices.IndexFunc(service.Ports, func(p corev1.ServicePort) bool { return p.Name == e.Port })
	e.port = service.Ports[named].TargetPort

	// No token controller runs here to fill the Secret, so ask for a token of the account that it names.
	if e.Authorization != nil {
		var secret corev1.Secret
		from := e.Authorization.Credentials
		check(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: ownNamespace, Name: from.Name}, &secret))
		if secret.Type == corev1.SecretTypeServiceAccountToken && from.Key == corev1.ServiceAccountTokenKey {
			e.token = s.token(ownNamespace, secret.Annotations[corev1.ServiceAccountNameKey])
		}
	}
	return e
}

// scrape returns what each pod behind the ServiceMonitor serves.
func (s site) scrape(pods []pod) (scrapes []string, err error) {
	e := s.metricsEndpoint()
	for _, p := range pods {
		if e.pods.Matches(labels.Set(p.Labels)) {
			text, err := p.get(e.Scheme, e.port, e.Path, e.token)
			if err != nil {
				return nil, err
			}
			scrapes = append(scrapes, text)
		}
	}
	return scrapes, nil
}

// awaitSeries waits until the given number of pods serve a series that contains the text.
func (s site) awaitSeries(pods []pod, text string, want int) {
	s.t.Helper()
	eventually(s.t, func() error {
		scrapes, err := s.scrape(pods)
		serving := slices.DeleteFunc(scrapes, func(scrape string) bool { return !strings.Contains(scrape, text) })
		if err == nil && len(serving) != want {
			err = fmt.Errorf("%d pods serve %s, want %d", len(serving), text, want)
		}
		return err
	})
}
