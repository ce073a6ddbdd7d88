package cli

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

const (
	presentUID types.UID = "11111111-1111-4111-8111-111111111111"
	formerUID  types.UID = "22222222-2222-4222-8222-222222222222"
	otherUID   types.UID = "33333333-3333-4333-8333-333333333333"
)

func objectFor(namespace, name string, uid types.UID) *keyObject {
	key := &keyObject{}
	key.Namespace, key.Name, key.UID, key.Spec.SecretName = namespace, name, uid, name
	return key
}

// secretGW returns the Secret team/gw with this metadata, in which some words stand for longer ones.
func secretGW(t *testing.T, metadata string) *corev1.Secret {
	t.Helper()
	return fromYAML[corev1.Secret](t, "{type: Opaque, metadata: {namespace: team, name: gw, "+strings.NewReplacer(
		"CONTROLLER", "apiVersion: coder.com/v1alpha1, kind: CoderAIGatewayKey, controller: true",
		"LABELLED", "labels: {app.kubernetes.io/managed-by: coder-keys}",
		"FORMERS_KEY", v1alpha1.KeyNameAnnotation+": "+keyname.OwnerOf(formerUID).Name(3),
		"OTHERS_KEY", v1alpha1.KeyNameAnnotation+": "+keyname.OwnerOf(otherUID).Name(3),
		"FORMER", string(formerUID), "OTHER", string(otherUID), "PRESENT", string(presentUID),
	).Replace(metadata)+"}}")
}

func TestABulkAdoptionTakesOnlyTheSecretOfAFormerSelf(t *testing.T) {
	key := objectFor("team", "gw", presentUID)
	a := adoption{neighbours: neighbours{keys: []*keyObject{key, objectFor("elsewhere", "gw", otherUID)}}}
	for metadata, refusal := range map[string]string{
		"ownerReferences: [{CONTROLLER, name: gw, uid: FORMER}]":              "",
		"LABELLED, annotations: {FORMERS_KEY}":                                "",
		"LABELLED, annotations: {FORMERS_KEY, coder.com/retained-by: FORMER}": "",
		"annotations: {coder.com/adopt-by: gw}":                               "",
		"":                                                                    "did not belong to a former self",
		"LABELLED":                                                            "did not belong to a former self",
		"annotations: {FORMERS_KEY}":                                          "did not belong to a former self",
		"LABELLED, annotations: {OTHERS_KEY}":                                 "a copy of another object's",
		"LABELLED, annotations: {FORMERS_KEY, coder.com/adopt-by: x}": "handed to x",
		"ownerReferences: [{CONTROLLER, name: x, uid: FORMER}]":       "belonged to CoderAIGatewayKey x",
		"ownerReferences: [{CONTROLLER, name: gw, uid: PRESENT}]":     "the object's already",

		"ownerReferences: [{kind: SealedSecret, name: gw, controller: true}]": "SealedSecret gw controls it",

		"LABELLED, annotations: {OTHERS_KEY, coder.com/adopt-by: gw, coder.com/adopt-by-spent: gw/OTHER}": "a copy of",
	} {
		secret := secretGW(t, metadata)
		err := a.checkSelected(secret, key)
		if err == nil {
			err = a.checkSecret(secret, key)
		}
		wantError(t, metadata, err, refusal)
	}
}

func TestASecretThatIsAnothersIsRefused(t *testing.T) {
	rival := objectFor("team", "rival", otherUID)
	rival.Spec.SecretName = "gw"
	n := neighbours{keys: []*keyObject{rival}}
	for metadata, refusal := range map[string]string{
		"": "",
		"annotations: {coder.com/adopt-by: gone}":       "",
		"annotations: {coder.com/adopt-by: rival}":      "handed to CoderAIGatewayKey rival",
		"annotations: {coder.com/retained-by: OTHER}":   "rival controls it",
		"labels: {coder.com/operator-token: 'true'}":    "a control plane's token",
		"ownerReferences: [{CONTROLLER, uid: OTHER}]":   "rival controls it",
		"ownerReferences: [{CONTROLLER, uid: FORMER}] ": "",
	} {
		wantError(t, metadata, n.checkUnclaimed(secretGW(t, metadata), objectFor("team", "gw", presentUID)), refusal)
	}
}

func TestAHandoverOnlyAnnotates(t *testing.T) {
	const consent = "coder.com/adopt-by: gw, coder.com/retire-old-key: 'true'"
	const spent = ", coder.com/adopt-by-spent: gw/FORMER, coder.com/retire-old-key-spent: id"
	key := objectFor("team", "gw", presentUID)
	for _, c := range []struct {
		before, after string
		retireOld     *bool
	}{
		{
			before: "annotations: {coder.com/retire-old-key: 'true'}", retireOld: new(false),
			after: "annotations: {coder.com/adopt-by: gw}",
		},
		{before: "annotations: {coder.com/retire-old-key: 'true'}", after: "annotations: {coder.com/adopt-by: gw}"},
		{before: "annotations: {" + consent + "}", after: "annotations: {" + consent + "}"},
		{
			before: "annotations: {" + consent + spent + "}",
			after:  "annotations: {coder.com/adopt-by: gw, coder.com/retire-old-key-spent: id}",
		},
		{
			before: "annotations: {" + consent + spent + "}", retireOld: new(true),
			after: "annotations: {" + consent + "}",
		},
		{before: "", after: "annotations: {coder.com/adopt-by: gw}"},
		{before: "annotations: {coder.com/retained-by: FORMER}", after: "annotations: {coder.com/adopt-by: gw}"},
		{
			before: "ownerReferences: [{CONTROLLER, uid: FORMER}, {kind: App}]", retireOld: new(true),
			after: "ownerReferences: [{kind: App}], " +
				"annotations: {coder.com/adopt-by: gw, coder.com/retire-old-key: 'true'}",
		},
		{
			before: "ownerReferences: [{CONTROLLER, uid: PRESENT}]", retireOld: new(true),
			after: "ownerReferences: [{CONTROLLER, uid: PRESENT}], annotations: {coder.com/retire-old-key: 'true'}",
		},
	} {
		got, want := handedOver(secretGW(t, c.before), key, c.retireOld), secretGW(t, c.after)
		if !equality.Semantic.DeepEqual(got, want) {
			t.Errorf("%s: got %s", c.before, got)
		}
	}
}
