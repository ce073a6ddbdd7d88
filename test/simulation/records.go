package simulation

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/test/fake/memkube"
)

// record is a cleanup record as the manual describes it. The checks read it with no help from the operator's code.
type record struct {
	name             string
	Object           string   `json:"object"`
	Owner            string   `json:"owner"`
	URL              string   `json:"url"`
	DeploymentID     string   `json:"deploymentID"`
	BelowSerial      *int64   `json:"belowSerial"`
	RetainedKeyNames []string `json:"retainedKeyNames"`
}

func (w *world) records() (all []record) {
	for _, object := range w.api.List(memkube.Records, operatorNamespace) {
		r := record{name: object.GetName()}
		if err := json.Unmarshal([]byte(memkube.As[*corev1.ConfigMap](object).Data["record.json"]), &r); err != nil {
			w.violate("P2", "cleanup record %s cannot be read: %v", r.name, err)
		}
		all = append(all, r)
	}
	return all
}

// isFor allows for a URL that was lost with status.
func (r record) isFor(coder *deployment) bool {
	return r.DeploymentID == coder.DeploymentID() && (r.URL == coder.url() || r.URL == "")
}

func (r record) localName() string {
	space, name, _ := strings.Cut(r.Object, "/")
	return nameIn(space, name)
}

func (r record) covers(key *keyFacts) bool {
	return r.isFor(key.coder) && r.Owner == ownerOf(key.object.latest) &&
		(r.BelowSerial == nil || key.serial < *r.BelowSerial) && !slices.Contains(r.RetainedKeyNames, key.Name)
}

func (w *world) isRecorded(key *keyFacts) bool {
	return key.object != nil && slices.ContainsFunc(w.records(), func(r record) bool { return r.covers(key) })
}
