package cli

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/kube"
	"coder-key-operator/internal/presence"
)

// The checks of control planes, key objects and their consumers.

// checkConnections goes by the operator's word, which counts only while the operator is alive.
func (s *session) checkConnections(_ context.Context, site site) (results []result) {
	const t topic = "connection"
	if site.planesErr != nil {
		return t.only(outcomeUnchecked, "%s", explain(site.planesErr))
	}
	if len(site.planes) == 0 {
		return t.only(outcomeWarning, "There is no control plane %s yet; connect makes one.", s.scope())
	}
	var said verdicts
	for _, plane := range slices.Concat(site.planes, site.sources) {
		name, status := s.nameOf(plane), plane.Status
		findings := s.within(plane.Namespace).planeFindings(plane)
		for _, f := range findings {
			said.add(outcomeProblem, f.Text, name)
		}
		switch {
		case len(findings) > 0:
		case site.operators.For(plane.Namespace).State != presence.Alive || !controlPlaneState(plane).healthy():
			said.add(outcomeUnchecked, "No running operator is known to vouch for it.", name)
		default:
			// Coder lists gateway keys only under a licence, and Ready takes a list.
			said.add(outcomeOK, "Connected to Coder "+status.Version+" at "+status.URL+", which is licensed.", name)
		}
	}
	return said.results(t)
}

func (s *session) checkKeys(_ context.Context, site site) []result {
	const t topic = "keys"
	if site.keysErr != nil {
		return t.only(outcomeUnchecked, "%s", explain(site.keysErr))
	}
	var said verdicts
	for _, u := range site.unreadable {
		said.add(outcomeProblem, u.Error(), s.qualified(u.ObjectKey))
	}
	for _, key := range site.keys {
		operator, name := site.operators.For(key.Namespace), s.nameOf(key)
		if operator.State != presence.Alive {
			said.add(outcomeUnchecked, "No running operator is known to vouch for it.", name)
			continue
		}
		findings := s.within(key.Namespace).keyFindings(key, operator)
		if i := slices.IndexFunc(findings, isUrgent); i >= 0 {
			said.add(outcomeProblem, findings[i].Text, name)
		} else {
			said.add(outcomeOK, "Nothing needs a person.", name)
		}
	}
	return said.results(t)
}

func (s *session) checkConsumers(ctx context.Context, site site) []result {
	const t topic = "consumers"
	if site.keysErr != nil {
		return t.only(outcomeUnchecked, "The key objects could not be listed.")
	}
	if len(site.keys) == 0 {
		return nil
	}
	secrets := make([]client.ObjectKey, len(site.keys))
	for i, key := range site.keys {
		secrets[i] = client.ObjectKey{Namespace: key.Namespace, Name: key.Spec.SecretName}
	}
	survey := consumers.Scan(ctx, &kube.Client{Live: s.client}, s.namespace, secrets...)
	var said verdicts
	for i, key := range site.keys {
		s.judgeReaders(&said, key, survey.Of(secrets[i]))
	}
	results := said.results(t)
	switch {
	case survey.Err != nil || len(survey.Refusals) > 0:
		return append(results, t.says(outcomeUnchecked, "%v", cmp.Or[any](survey.Err, some(survey.Refusals))))
	case len(results) == 0:
		return t.only(outcomeOK, "A roll would move every consumer, and interrupt none.")
	default:
		return results
	}
}

// judgeReaders only warns where the object leaves its restarts to something else.
func (s *session) judgeReaders(said *verdicts, key *keyObject, readers consumers.Readers) {
	o := outcomeProblem
	if !key.Spec.RestartsConsumers() {
		o = outcomeWarning
	}
	named := func(consumer string) string {
		if s.allNamespaces {
			return consumer + " in " + key.Namespace
		}
		return consumer
	}
	for _, workload := range readers.Workloads {
		if workload.Caveat != "" {
			said.add(o, workload.Caveat, named(workload.String()))
		}
	}
	for _, pod := range readers.Others() {
		said.add(o, "It reads the key, and no roll moves it: restart it yourself after each rotation.",
			named(pod.Owner.String()))
	}
}

// verdicts group many objects by what a check says of them, so that the report stays short.
type verdicts map[outcome]*remarks

func (v *verdicts) add(o outcome, text, name string) {
	if *v == nil {
		*v = verdicts{}
	}
	if (*v)[o] == nil {
		(*v)[o] = &remarks{}
	}
	if names := (*v)[o].names[text]; len(names) == 0 || names[len(names)-1] != name {
		(*v)[o].add(text, name)
	}
}

func (v *verdicts) results(t topic) (results []result) {
	for _, o := range []outcome{outcomeOK, outcomeWarning, outcomeProblem, outcomeUnchecked} {
		for _, line := range cmp.Or((*v)[o], &remarks{}).lines(true) {
			results = append(results, t.says(o, "%s", line))
		}
	}
	return results
}
