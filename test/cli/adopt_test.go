package cli_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/test/fake/codersim"
)

const deadUID = "0f0e0d0c-0b0a-4908-8706-050403020100"

var externalSecret = metav1.OwnerReference{
	APIVersion: "external-secrets.io/v1", Kind: "ExternalSecret", Name: "vault", UID: deadUID, Controller: new(true),
}

func (w *world) secretWith(name, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: w.Meta(name), StringData: map[string]string{v1alpha1.KeyData: value}}
}

// restoreSecret creates a Secret as a backup has it that drops owner references.
func (w *world) restoreSecret(name string, key codersim.Key, changes ...func(*corev1.Secret)) {
	secret := w.secretWith(name, key.Secret)
	secret.Labels = map[string]string{v1alpha1.ManagedByLabel: v1alpha1.Manager}
	secret.Annotations = map[string]string{v1alpha1.KeyNameAnnotation: key.Name, v1alpha1.KeyIDAnnotation: key.ID}
	for _, change := range changes {
		change(secret)
	}
	w.Create(secret)
}

func (w *world) awaitDeletionOf(names ...string) {
	w.Helper()
	w.Jump(55 * time.Minute)
	w.Until("the old keys are gone", 15*time.Minute, func() bool {
		return !slices.ContainsFunc(w.Coder.KeyNames(), func(name string) bool { return slices.Contains(names, name) })
	})
}

func TestAdoptReplacesAHandMadeKeyWithNoOutage(t *testing.T) {
	w := newWorld(t)
	old := w.Coder.AddKey("by-hand")
	w.Coder.StartGateway(old.Secret)
	w.Create(w.secretWith("mine", old.Secret+"\n"))
	w.Create(w.Gateway("mine", 1))
	w.run("connect").wants(0)
	w.run("adopt gw --secret-name mine").wants(3, "does not allow keys")
	w.run("connect --allow-keys").wants(0)
	w.run("adopt gw --secret-name mine --interval 1h").wants(2)
	equal(w, "annotations after a refusal", len(w.Secret("mine").Annotations), 0)

	w.run("adopt gw --secret-name mine").wants(0, "Deployment/coder-ai-gateway", "by-hand", "--retire-old").
		lacks("keys delete")
	equal(w, "key", w.liveKeyIn("mine").Name, w.Key("gw").Status.CurrentKey.Name)
	equal(w, "rollouts", w.rollouts(), 1)
	equal(w, "blockOwnerDeletion", metav1.GetControllerOf(w.Secret("mine")).BlockOwnerDeletion, nil)

	w.run("adopt gw --secret-name mine --interval 7d").wants(0, "belongs to gw already", "--interval is ignored")
	equal(w, "keys in Coder", len(w.Coder.Keys()), 2)
}

func TestAdoptRetiresTheOldKey(t *testing.T) {
	for name, adopt := range map[string]func(*world){
		"at once": func(w *world) { w.run("adopt gw --retire-old --wait-for-consumers").wants(0) },
		"later": func(w *world) {
			w.run("adopt gw").wants(0)
			w.run("adopt gw --retire-old").wants(0)
		},
		"when offered": func(w *world) {
			w.runAtTerminal("adopt gw").shows("once nothing uses it? [y/N] ").types("y\n").ends().wants(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Create(w.secretWith("gw", w.Coder.AddKey("by-hand").Secret))
			w.run("connect --allow-keys").wants(0)
			adopt(w)
			equal(w, "keys in the grace period", len(w.Coder.Keys()), 2)
			w.awaitDeletionOf("by-hand")
			w.liveKeyIn("gw")
		})
	}
}

func TestBackingOutOfAnAdoptionLosesNothing(t *testing.T) {
	w := newWorld(t)
	old := w.Coder.AddKey("by-hand")
	w.Create(w.secretWith("gw", old.Secret))
	w.proxied(func(response http.ResponseWriter, request *http.Request) bool {
		isCreate := request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/ai-gateway/keys")
		if isCreate {
			http.Error(response, "not now", http.StatusBadGateway)
		}
		return isCreate
	})
	w.run("connect --allow-keys").wants(0)
	w.run("adopt gw --retire-old --timeout 1s").wants(4, "To back out", "leave it in Coder").lacks("keys delete")
	equal(w, "owners", len(w.Secret("gw").OwnerReferences), 0)

	key := w.Key("gw")
	w.Delete(key)
	w.Until("the object is gone", time.Hour, func() bool { return w.Gone(key) })
	equal(w, "the key", w.liveKeyIn("gw").Name, old.Name)
	equal(w, "owners", len(w.Secret("gw").OwnerReferences), 0)
}

func TestAdoptChangesNothingWithADeadOperator(t *testing.T) {
	w := newWorld(t)
	w.Create(w.secretWith("gw", w.Coder.AddKey("by-hand").Secret))
	w.run("connect --allow-keys").wants(0)
	w.StopOperator()
	w.run("adopt gw").wants(3, "nothing was changed", "is not running")
	equal(w, "annotations and objects", len(w.Secret("gw").Annotations)+w.keyObjects(), 0)
}

func TestAdoptWakesAnObjectThatWaitsForAHandMadeSecret(t *testing.T) {
	w := newWorld(t)
	w.Create(w.secretWith("gw", w.Coder.AddKey("by-hand").Secret))
	w.run("connect --allow-keys").wants(0)
	w.run("create gw").wants(3, "SecretNotOwned")
	w.run("adopt other --secret-name gw").wants(1, "gw is waiting for it")
	w.run("adopt gw").wants(0).lacks("SecretNotOwned")
}

func TestARestoredKeyThatIsDeadIsReportedAsDead(t *testing.T) {
	w := newWorld(t)
	dead := w.Coder.AddKey(keyname.OwnerOf(deadUID).Name(7))
	w.Coder.DeleteKey(dead.ID)
	w.restoreSecret("gw", dead)
	w.run("connect --allow-keys").wants(0)
	w.run("adopt gw --retire-old").wants(0, "is dead").lacks("stays valid")
}

func TestAdoptAllGivesEachObjectItsFormerSecretAndNoOther(t *testing.T) {
	w := newWorld(t)
	w.run("connect --allow-keys").wants(0)
	w.run("create healthy").wants(0)
	var former []string
	for name, claim := range map[string]func(*corev1.Secret){
		"stripped":  func(*corev1.Secret) {},
		"retaining": func(s *corev1.Secret) { s.Annotations[v1alpha1.RetainedByAnnotation] = deadUID },
		"dangling": func(s *corev1.Secret) {
			s.OwnerReferences = []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindKey, Name: s.Name, UID: deadUID,
				Controller: new(true),
			}}
		},
	} {
		owner := keyname.OwnerOf(uuid.NewUUID())
		former = append(former, w.Coder.AddKey(owner.Name(6)).Name, owner.Name(7))
		w.restoreSecret(name, w.Coder.AddKey(owner.Name(7)), claim)
		w.CreateKey(name)
		w.AwaitReason(name, v1alpha1.ReasonSecretNotOwned)
	}
	w.Create(w.secretWith("strangers", w.Coder.AddKey("by-hand").Secret))
	w.CreateKey("strangers")
	version := w.Secret("strangers").ResourceVersion

	w.run("adopt --all --interval 7d").wants(2, "needs a NAME")
	w.run("adopt -l team=none --yes").wants(1, "nothing was changed")
	w.run("adopt --all").wants(5, "3 key objects")
	user := w.userWith("get,list,watch,patch,delete", "secrets,coderaigatewaykeys,codercontrolplanes")
	w.run("adopt --all --yes --kubeconfig", user.Kubeconfig).
		wants(3, "3 adopted, 1 skipped, 1 failed", "strangers: its Secret was left alone", "--all --retire-old")
	w.awaitRequests(user, map[string]int{
		"list coderaigatewaykeys": 1, "list codercontrolplanes": 1, "list secrets": 1, "get leases": 1,
		"patch secrets": 3, "watch coderaigatewaykeys": 1,
	})
	equal(w, "the stranger's Secret", w.Secret("strangers").ResourceVersion, version)

	strangers := w.Key("strangers")
	w.Delete(strangers)
	w.Eventually("the object is gone", func() bool { return w.Gone(strangers) })
	w.run("adopt --all --retire-old --yes -l", "!none").wants(0, "3 adopted", "deletes the old keys")
	w.awaitDeletionOf(former...)
	equal(w, "keys: four objects' and the stranger's", len(w.Coder.Keys()), 5)
}

func TestAdoptSaysWhenNoOldKeyIsLeft(t *testing.T) {
	w := newWorld(t)
	_, err := w.Cluster.KubectlWithInput(t.Context(),
		"# From a chart.\n{apiVersion: v1, kind: Secret, metadata: {name: gw}, stringData: {key: placeholder}}",
		"apply", "-n", w.Namespace, "--server-side", "--field-manager", "helm", "-f", "-")
	w.Must(err)
	w.run("connect --allow-keys").wants(0)
	w.run("adopt gw").wants(5, "is not a gateway key")
	equal(w, "the value", string(w.Secret("gw").Data["key"]), "placeholder")
	w.run("adopt gw --yes").wants(0, "is dead", "warning: Helm owns data.key")
}

func TestAdoptRefusesAndChangesNothing(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("create retaining --deletion-policy Retain").wants(0)
	for name, spoil := range map[string]func(*corev1.Secret){
		"external":  func(s *corev1.Secret) { s.OwnerReferences = []metav1.OwnerReference{externalSecret} },
		"immutable": func(s *corev1.Secret) { s.Immutable = new(true) },
		"typed":     func(s *corev1.Secret) { s.Type = "example.com/other" },
		"elsewhere": func(s *corev1.Secret) { s.StringData = map[string]string{"gateway-key": "x"} },
	} {
		secret := w.secretWith(name, "x")
		spoil(secret)
		w.Create(secret)
	}
	for name, why := range map[string]string{
		"external":         "ExternalSecret vault controls it",
		"immutable":        "it is immutable",
		"typed":            "not Opaque",
		"elsewhere":        "only gateway-key",
		"gw":               "CoderAIGatewayKey gw controls it",
		"retaining":        "CoderAIGatewayKey retaining controls it",
		"coder-connection": "token of control plane coder",
	} {
		version := w.Secret(name).ResourceVersion
		w.run("adopt new --secret-name", name).wants(1, why)
		equal(w, "the version of "+name, w.Secret(name).ResourceVersion, version)
	}
	w.run("adopt new").wants(1, "there is no Secret new")
	w.run("adopt gw --secret-name external").wants(1, "exists already, for Secret gw")
	w.run("status new").wants(1, "there is no CoderAIGatewayKey new")
}
