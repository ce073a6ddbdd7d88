package integration

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// firstRelease is a scene in which the first release has stopped, and the operator has not yet started.
type firstRelease struct {
	*scene
	// exposed is the token that lies in the namespace.
	exposed codersim.Token
	// recorded is the key that only a cleanup record covers.
	recorded string
}

// upgrading loads cluster-v1.yaml. Only what a cluster and a Coder choose is replaced: UIDs, IDs, values and times.
func upgrading(t *testing.T, options harness.Options) firstRelease {
	t.Helper()
	options.Stopped = true
	s := firstRelease{scene: newScene(t, options), recorded: "ck8s-43edb9016849401f974b79be87802104-0"}
	stored, err := os.ReadFile("testdata/cluster-v1.yaml")
	s.Must(err)
	shift := s.Clock.Now().Sub(time.Date(2027, time.January, 2, 14, 59, 0, 0, time.UTC))
	times := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)
	text := times.ReplaceAllStringFunc(string(stored), func(old string) string {
		at, err := time.Parse(time.RFC3339, old)
		s.Must(err)
		return at.Add(shift).UTC().Format(time.RFC3339)
	})
	replace := func(pairs ...string) { text = strings.NewReplacer(pairs...).Replace(text) }
	items := func() []unstructured.Unstructured {
		var list unstructured.UnstructuredList
		s.Must(yaml.Unmarshal([]byte(text), &list))
		return list.Items
	}
	replace("team-a", s.Namespace, "namespace: coder-keys", "namespace: "+s.OperatorNamespace,
		"http://127.0.0.1:39841", s.Coder.URL, "5a1f6b7c-15d1-465f-a509-f90f3d0f922b", s.Coder.DeploymentID())

	// The control plane and the key object come first, for their UIDs.
	owners := items()[:2]
	for i := range owners {
		uid, prefix := owners[i].GetUID(), prefixOf(&owners[i])
		unstructured.RemoveNestedField(owners[i].Object, "spec", "rotation", "trigger")
		s.Create(&owners[i])
		replace(string(uid), string(owners[i].GetUID()), prefix, prefixOf(&owners[i]))
	}
	s.prefix = prefixOf(&owners[1])
	s.exposed = s.Coder.AddToken(harness.Owner, prefixOf(&owners[0])+"0", 7*day)
	retiring, current := s.Coder.AddKey(s.keyName(0)), s.Coder.AddKey(s.keyName(1))
	s.Coder.AddKey(s.recorded)
	encode := func(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
	digest := func(lines ...string) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
	}
	replace("6e432bd6-258c-4be8-bb3e-bfdfa8499adb", retiring.ID, "36e01280-ee43-4a86-8058-c356311a49ee", current.ID,
		encode("http://127.0.0.1:39841"), encode(s.Coder.URL),
		encode("pkU6uoZ4KL-Z9A8pUJ8ztmujoONZgI5zp"), encode(s.Coder.Token),
		encode("Gm2YxO8ZIg-nLvKQxolM98alI34hmOt7X"), encode(s.exposed.Value),
		encode("SclYyrbhb3pjL4YSOHIPLIXXVnWjkoqWYUcuwsxcMG6"), encode(current.Secret),
		"2d69d6917a942ae56b7261da3675198f2c7f63bcc80de8ff197bdd47cccd67ba", digest(s.Coder.URL, s.Coder.Token),
		"066b5d7bfec31f69cb526b42c5cbb8118ef7c7a2e194bee5eedb19a70ece2799",
		digest(current.ID, current.Name, current.Secret))

	for i, object := range items() {
		if i >= len(owners) {
			s.Create(&object)
			continue
		}
		// The key object got its trigger in its second generation.
		owner := &owners[i]
		if owner.GetGeneration() < object.GetGeneration() {
			owner.Object["spec"] = object.Object["spec"]
			s.Must(s.Client.Update(t.Context(), owner))
		}
		owner.Object["status"] = object.Object["status"]
		s.Must(s.Client.Status().Update(t.Context(), owner))
	}
	return s
}

// awaitMoved waits until the only token of the control plane is a new one, in the operator's namespace.
func (s firstRelease) awaitMoved(limit time.Duration) {
	s.t.Helper()
	s.awaitSuccessor(s.exposed, limit)
	s.Until("the exposed token is deleted", limit, func() bool { return !s.hasToken(s.exposed.Name) })
	equal(s.t, "the namespace's Secrets", s.secretNames(), []string{harness.ConnectionSecretName, name})
}

func (s firstRelease) expireSupplied() { s.Coder.ExpireToken(s.Coder.Tokens()[0].ID) }

func TestAnUpgradeMovesTheTokenAndChangesNothingElse(t *testing.T) {
	s := upgrading(t, harness.Options{})
	s.expireSupplied()
	before, secret := s.status(), s.Secret(name)
	s.StartOperator()
	s.awaitMoved(atOnce)
	s.RunFor(time.Minute)

	after := s.status()
	equal(t, "the current key", after.CurrentKey.CoderAIGatewayKeyIdentity, before.CurrentKey.CoderAIGatewayKeyIdentity)
	equal(t, "nextRotationTime", after.NextRotationTime, before.NextRotationTime)
	rotation := s.Key(name).Spec.Rotation
	equal(t, "the deadline", rotation.Deadline(after.RetiringKeys[0]).Unix(),
		rotation.Deadline(before.RetiringKeys[0]).Unix())
	equal(t, "the key's Secret", s.Secret(name), secret)
	equal(t, "the keys in Coder", s.Coder.KeyNames(), []string{s.keyName(0), s.keyName(1)})
	s.wantRollouts(0, &appsv1.Deployment{ObjectMeta: s.Meta(name)})

	s.PassGrace(name)
	s.wantInCoder(1)
	s.Pass(day)
	s.Until("the record is finished", recheck, func() bool { return len(s.Records()) == 0 })
	s.rotate(2)
}

func TestAnUpgradeSurvivesARestartAfterAnyFailedCall(t *testing.T) {
	for _, call := range []codersim.Call{
		codersim.BuildInfo, codersim.ListTokens, codersim.TokenConfig, codersim.MintToken, codersim.DeleteToken,
	} {
		t.Run(string(call), func(t *testing.T) {
			s := upgrading(t, harness.Options{})
			s.expireSupplied()
			s.Coder.Inject(call, codersim.AnswerLost, 1000)
			s.StartOperator()
			s.Until("the old Secret is gone", atOnce, func() bool {
				return !slices.Contains(s.secretNames(), tokenSecret)
			})
			s.RunFor(5 * time.Second)
			s.StopOperator()
			s.Coder.ClearFaults()
			s.StartOperator()
			s.awaitMoved(atOnce)
		})
	}
}

func TestAnUpgradeWithoutRenewalKeepsTheSuppliedToken(t *testing.T) {
	s := upgrading(t, harness.Options{})
	s.Coder.DeleteToken(s.exposed.ID)
	s.editPlane(func(spec *planeSpec) { spec.RenewToken = new(false) })
	s.editSecret(tokenSecret, func(secret *corev1.Secret) {
		secret.Data["token"], secret.Annotations["coder.com/next-token-serial"] = []byte(s.Coder.Token), "0"
	})
	s.StartOperator()
	s.rotate(2)
	s.awaitPlane(v1alpha1.ReasonReady, atOnce)
	equal(t, "the working token", s.workingToken().Name, "supplied")
	equal(t, "the namespace's Secrets", s.secretNames(), []string{harness.ConnectionSecretName, name})
	equal(t, "mints and token deletes", s.Coder.Count(codersim.MintToken)+s.Coder.Count(codersim.DeleteToken), 0)
}

func TestAnUpgradeInTheOperatorsNamespaceKeepsTheSecret(t *testing.T) {
	namespace := "one-for-all-" + rand.String(5)
	s := upgrading(t, harness.Options{Namespace: namespace, OperatorNamespace: namespace})
	s.expireSupplied()
	before := s.Secret(tokenSecret)
	s.StartOperator()
	s.rotate(2)
	after := s.Secret(tokenSecret)
	equal(t, "its UID and token", []string{string(after.UID), s.workingToken().Name},
		[]string{string(before.UID), s.exposed.Name})
	equal(t, "its owners and finalizers", len(after.OwnerReferences)+len(after.Finalizers), 0)
}

func TestAnUpgradeFinishesADeletionThatHadBegun(t *testing.T) {
	s := upgrading(t, harness.Options{})
	s.expireSupplied()
	s.Delete(s.Secret(harness.ConnectionSecretName))
	s.Delete(s.Secret(tokenSecret))
	s.Delete(s.ControlPlane())
	s.Delete(s.Key(name))
	s.StartOperator()
	s.Until("the keys and the exposed token are gone", recheck, func() bool {
		return len(s.Coder.Keys()) == 0 && !s.hasToken(s.exposed.Name) && !slices.Contains(s.secretNames(), tokenSecret)
	})
	s.Pass(day)
	s.awaitNothingLeft(recheck)
}

func TestAnUpgradeAndASwitchToTheSharedFormAtOnce(t *testing.T) {
	s := upgrading(t, harness.Options{})
	s.CreateSource()
	s.editPlane(s.SharedForm)
	s.StartOperator()
	s.Until("the exposed token is deleted", recheck, func() bool { return !s.hasToken(s.exposed.Name) })
	s.Pass(day)
	s.Until("only the source has a token", 2*recheck, func() bool {
		return slices.Equal(s.Coder.MintedTokenNames(), []string{s.tokenIn(s.TokenSecret(s.OperatorNamespace)).Name})
	})
	equal(t, "creates", s.creates(), 0)
	s.rotate(2)
}

func TestAnOldSecretThatATeamMakesGainsItNothing(t *testing.T) {
	s := issued(t)
	ours, theirs := s.tokenSecret(), s.NewCoder(codersim.Options{})
	forged := s.ConnectionSecret(theirs)
	forged.ObjectMeta = metav1.ObjectMeta{
		Namespace: s.Namespace, Name: tokenSecret, Labels: ours.Labels, Annotations: ours.Annotations,
		Finalizers: []string{"example.com/stays"},
	}
	s.Create(forged)
	s.RunFor(time.Minute)
	equal(t, "the token Secret", s.tokenSecret(), ours)
	equal(t, "requests to the team's server", theirs.Count(codersim.AnyCall), 0)
}
