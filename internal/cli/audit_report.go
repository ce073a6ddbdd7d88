package cli

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/presence"
	"coder-key-operator/internal/record"
)

// From what audit has read to what it reports. Nothing here makes a request.

type auditFacts struct {
	planes    []*controlPlane
	keys      []*keyObject
	operators presence.Survey
	records   []corev1.ConfigMap
	// secrets are those with the operator's label. heirsUnknown is true if they were needed and could not be listed.
	secrets         []metav1.PartialObjectMetadata
	heirsUnknown    bool
	gaps            gaps
	restoredTo, now time.Time
}

// gaps say what could not be checked.
type gaps []string

func (g *gaps) add(format string, args ...any) {
	if gap := hideCredentials(fmt.Sprintf(format, args...)); !slices.Contains(*g, gap) {
		*g = append(*g, gap)
	}
}

// auditReport is what audit found, and where it could not look.
type auditReport struct {
	Coders          []coderReport    `json:"coders"`
	UntrackedKeys   []untrackedKey   `json:"untrackedKeys"`
	UntrackedTokens []untrackedToken `json:"untrackedTokens"`
	CleanupRecords  []cleanupRecord  `json:"cleanupRecords"`
	Problems        []string         `json:"problems"`
	// Gaps is empty only if the lists are complete and up to date.
	Gaps gaps `json:"gaps"`
}

// coderReport says how old the knowledge of one Coder is.
type coderReport struct {
	URL          string `json:"url"`
	ControlPlane string `json:"controlPlane"`
	// Fresh is true while the operator keeps the lists up to date. Otherwise they are no newer than AsOf, if known.
	Fresh bool      `json:"fresh"`
	AsOf  time.Time `json:"asOf,omitzero"`

	groups [][]untrackedKey
}

type untrackedToken struct {
	URL  string `json:"url"`
	User string `json:"user"`
	v1alpha1.CoderUntrackedToken
	// Finding is false where another cluster uses the same Coder, and may hold the token.
	Finding bool `json:"finding"`
}

type cleanupRecord struct {
	ConfigMap string `json:"configMap"`
	record.Record
}

func (f auditFacts) report() auditReport {
	r := auditReport{
		Coders: []coderReport{}, UntrackedKeys: []untrackedKey{}, UntrackedTokens: []untrackedToken{},
		CleanupRecords: []cleanupRecord{}, Gaps: append(gaps{}, f.gaps...),
	}
	for i := range f.records {
		name := client.ObjectKeyFromObject(&f.records[i]).String()
		if parsed, err := record.Parse(&f.records[i]); err != nil {
			r.Gaps.add("cleanup record %s cannot be read: %v", name, err)
		} else {
			r.CleanupRecords = append(r.CleanupRecords, cleanupRecord{name, parsed})
		}
	}
	// Each Coder is taken once, from a control plane that is up to date if there is one.
	var fresh, stale []*controlPlane
	for _, plane := range f.planes {
		operator, state := f.operators.For(plane.Namespace), controlPlaneState(plane)
		if !state.ready {
			r.Gaps.add("control plane %s is not Ready, so its list of keys is old or missing (%s)",
				client.ObjectKeyFromObject(plane), state)
		}
		if operator.State == presence.Unknown {
			r.Gaps.add("the lists may be old. %s", operator.Why)
		}
		switch {
		case plane.Spec.SharedFrom != nil:
		case state.ready && operator.State == presence.Alive:
			fresh = append(fresh, plane)
		default:
			stale = append(stale, plane)
		}
	}
	heirs := f.heirs()
	for i, plane := range slices.Concat(fresh, stale) {
		url := plane.Status.URL
		if url != "" && !slices.ContainsFunc(r.Coders, func(c coderReport) bool { return c.URL == url }) {
			r.addCoder(f, plane, i < len(fresh), heirs)
		}
		r.addTokens(plane)
	}
	return r
}

func (r *auditReport) addCoder(f auditFacts, plane *controlPlane, fresh bool, heirs []heir) {
	status, name := plane.Status, client.ObjectKeyFromObject(plane)
	more := int(status.UntrackedKeyCount) - len(status.UntrackedKeys)
	if more > 0 {
		r.Gaps.add("the list of control plane %s is cut short after the oldest %d keys, and lacks %d more; "+
			"see `coder ai-gateway keys list`", name, len(status.UntrackedKeys), more)
	}
	facts := keyFacts{
		url: status.URL, keys: status.UntrackedKeys, fresh: fresh, whole: more <= 0 && !f.heirsUnknown,
		heirs: heirs, restoredTo: f.restoredTo, now: f.now,
	}
	for _, cleanup := range r.CleanupRecords {
		if cleanup.IsFor(status.URL, status.DeploymentID) {
			facts.records = append(facts.records, cleanup.Record)
		}
	}
	coder := coderReport{URL: status.URL, ControlPlane: name.String(), Fresh: fresh, groups: facts.groups()}
	if controlPlaneState(plane).ready {
		coder.AsOf = f.operators.For(plane.Namespace).LastSeen
	}
	keys := slices.Concat(coder.groups...)
	if slices.ContainsFunc(keys, func(key untrackedKey) bool { return key.Action == actionWait }) {
		r.Gaps.add("the operator cannot tell yet whether some keys at %s are in use; try again in 3 minutes",
			status.URL)
	}
	r.Coders, r.UntrackedKeys = append(r.Coders, coder), append(r.UntrackedKeys, keys...)
}

// addTokens takes them from every control plane, because each knows only those of its own Coder user.
func (r *auditReport) addTokens(plane *controlPlane) {
	status := plane.Status
	besideAnother := slices.ContainsFunc(r.UntrackedKeys,
		func(key untrackedKey) bool { return key.URL == status.URL && key.Origin == originElsewhere })
	for _, token := range status.UntrackedTokens {
		known := func(t untrackedToken) bool { return t.URL == status.URL && t.Name == token.Name }
		if !slices.ContainsFunc(r.UntrackedTokens, known) {
			r.UntrackedTokens = append(r.UntrackedTokens,
				untrackedToken{status.URL, status.Username, token, !besideAnother})
		}
	}
}

// awaitingAdoption returns the objects whose Secret may hold a former self's key.
func (f auditFacts) awaitingAdoption() []*keyObject {
	return slices.DeleteFunc(slices.Clone(f.keys), hasOwnKey)
}

func (f auditFacts) heirs() (heirs []heir) {
	held := map[client.ObjectKey]string{}
	for i := range f.secrets {
		held[client.ObjectKeyFromObject(&f.secrets[i])] = f.secrets[i].Annotations[v1alpha1.KeyNameAnnotation]
	}
	for _, key := range f.keys {
		name := held[client.ObjectKey{Namespace: key.Namespace, Name: key.Spec.SecretName}]
		if old := key.Status.HandedOverKey; hasOwnKey(key) && old != nil {
			name = old.Name
		}
		if name != "" {
			heirs = append(heirs, heir{key, name})
		}
	}
	return heirs
}

func (r auditReport) hasFindings() bool {
	return len(r.Problems)+len(r.CleanupRecords) > 0 ||
		slices.ContainsFunc(r.UntrackedKeys, func(key untrackedKey) bool { return key.Action.isFinding() }) ||
		slices.ContainsFunc(r.UntrackedTokens, func(token untrackedToken) bool { return token.Finding })
}

func (r auditReport) verdict() error {
	switch {
	case r.hasFindings():
		return errFindings
	case len(r.Gaps) > 0:
		return failf(exitFailed, "the audit is incomplete")
	default:
		return nil
	}
}
