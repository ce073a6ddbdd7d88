package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/operator"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

// team names the scene's other namespaces.
func (s *scene) team(i int) string {
	return fmt.Sprint(strings.TrimSuffix(s.OperatorNamespace, "operator"), "team-", i)
}

// withTeams starts an operator that serves some more namespaces.
func withTeams(t *testing.T, teams int, options harness.Options) *scene {
	t.Helper()
	var s *scene
	options.Stopped, options.Operator = true, func(o *operator.Options) {
		for i := range teams {
			o.WatchNamespaces = append(o.WatchNamespaces, s.team(i))
		}
	}
	s = newScene(t, options)
	for i := range teams {
		s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.team(i)}})
	}
	s.StartOperator()
	return s
}

// issuedShared starts with key 0 in the Secret, in the shared form and with one more namespace.
func issuedShared(t *testing.T) *scene {
	t.Helper()
	s := withTeams(t, 1, harness.Options{})
	s.ConnectShared()
	s.create()
	s.awaitKey(0, atOnce)
	return s
}

func (s *scene) shareWith(namespaces ...string) {
	source := s.Source()
	s.Edit(source, func() { source.Spec.ShareWith = namespaces })
}

func localForm(spec *planeSpec) {
	spec.SharedFrom, spec.ConnectionSecretName = nil, harness.ConnectionSecretName
}

func (s *scene) secretNames() (names []string) {
	var secrets corev1.SecretList
	s.Must(s.Client.List(s.t.Context(), &secrets, client.InNamespace(s.Namespace)))
	for _, secret := range secrets.Items {
		names = append(names, secret.Name)
	}
	return names
}

func TestATeamGetsItsKeysAndNothingElse(t *testing.T) {
	s := issuedShared(t)
	s.shareWith(s.Namespace, s.team(0))
	s.in(s.team(0), func() {
		s.CreateControlPlane(s.SharedForm)
		s.CreateKey("theirs")
		s.AwaitReason("theirs", v1alpha1.ReasonReady)
	})
	s.Coder.AddKey("by-hand")
	s.Until("the source shows the untracked key", 2*recheck, func() bool {
		return s.Source().Status.UntrackedKeyCount == 1
	})

	plane := s.ControlPlane()
	equal(t, "the team's status", plane.Status, v1alpha1.CoderControlPlaneStatus{
		ObservedGeneration: 1, OperatorNamespace: s.OperatorNamespace,
		URL: s.Coder.URL, Version: codersim.DefaultVersion,
		Conditions: plane.Status.Conditions,
	})
	equal(t, "the team's finalizers", plane.Finalizers, nil)
	equal(t, "the team's Secrets", s.secretNames(), []string{name})
	equal(t, "the source's token Secret", s.Source().Status.OperatorTokenSecretRef,
		&v1alpha1.SecretKeyReference{Namespace: s.OperatorNamespace, Name: tokenSecret, Key: "token"})
	equal(t, "mints", s.Coder.Count(codersim.MintToken), 1)
	visible := s.Kubectl("get", "codercontrolplanes,coderaigatewaykeys,events", "-o", "yaml")
	for _, news := range []string{s.team(0), "theirs", "by-hand", s.Coder.MintedTokenNames()[0]} {
		equal(t, "the team can read of "+news, strings.Contains(visible, news), false)
	}
}

func TestIdleTeamsCostNoRequest(t *testing.T) {
	const teams = 12
	s := withTeams(t, teams, harness.Options{Cluster: harness.SharedCluster(t, cluster.Options{Audit: true})})
	s.ConnectShared()
	namespaces := []string{s.Namespace}
	for i := range teams {
		namespaces = append(namespaces, s.team(i))
	}
	s.shareWith(namespaces...)
	for _, namespace := range namespaces[1:] {
		s.in(namespace, func() { s.CreateControlPlane(s.SharedForm); s.CreateKey(name) })
	}
	for _, namespace := range namespaces[1:] {
		s.in(namespace, func() { s.AwaitReason(name, v1alpha1.ReasonReady) })
	}
	inTeams := func() int {
		requests, err := s.Cluster.Requests(s.OperatorUser.Name)
		s.Must(err)
		return len(slices.DeleteFunc(requests, func(r cluster.Request) bool {
			return !slices.Contains(namespaces, r.Object.Namespace) ||
				r.Verb == "watch" || r.Object.Resource == "events"
		}))
	}
	s.RunFor(time.Minute)

	kubernetes, coder := inTeams(), s.Coder.Count(codersim.AnyCall)
	s.RunFor(2 * time.Minute)
	equal(t, "requests to Kubernetes about the teams", inTeams()-kubernetes, 0)
	between(t, "requests to Coder in 2 minutes", s.Coder.Count(codersim.AnyCall)-coder, 8, 18)
}

func TestAMissingSourceAndAnUnsharedOneReadAlike(t *testing.T) {
	s := withTeams(t, 1, harness.Options{})
	s.CreateControlPlane(s.SharedForm)
	s.create()
	s.awaitPlane(v1alpha1.ReasonNotShared, atOnce)
	wantReady(t, s.await(v1alpha1.ReasonControlPlaneNotReady, atOnce), false, "spec.shareWith")
	plane, key := s.ControlPlane(), s.Key(name)

	s.CreateSource(func(spec *planeSpec) { spec.ShareWith = []string{s.team(0), "not-served"} })
	s.Until("the source is Ready", atOnce, func() bool {
		return harness.Reason(s.Source().Status.Conditions) == v1alpha1.ReasonReady
	})
	s.RunFor(recheck)
	equal(t, "the control plane", s.ControlPlane(), plane)
	equal(t, "the key object", s.Key(name), key)

	s.shareWith(s.Namespace)
	s.awaitKey(0, atOnce)
	s.awaitPlane(v1alpha1.ReasonReady, atOnce)

	s.editPlane(func(spec *planeSpec) { spec.SharedFrom.Namespace = "not-served" })
	s.awaitPlane(v1alpha1.ReasonNotShared, atOnce)
}

func TestATeamHearsThatItsSourceIsNotReady(t *testing.T) {
	s := issuedShared(t)
	s.Coder.SetLicensed(false)
	wantReady(t, s.awaitPlane(v1alpha1.ReasonControlPlaneNotReady, nextList), false, "LicenseRequired")
	s.Coder.SetLicensed(true)
	s.awaitPlane(v1alpha1.ReasonReady, recheck)
}

func TestATeamIsNotAskedForAToken(t *testing.T) {
	s := issuedShared(t)
	s.Coder.SetSwitchedOff(harness.Owner, true)
	ready := s.await(v1alpha1.ReasonOperatorAccessNotReady, nextList+time.Minute)
	equal(t, "the message", ready.Message, "CoderControlPlane coder: Source "+s.OperatorNamespace+
		"/coder has no working connection to Coder (TokenRejected). Ask those who run it to mend that.")
	s.Coder.SetSwitchedOff(harness.Owner, false)
	s.await(v1alpha1.ReasonReady, recheck)
}

func TestWithdrawalStopsCreatesButNoRevocation(t *testing.T) {
	s := issuedShared(t)
	s.rotate(1)
	s.shareWith()
	s.awaitPlane(v1alpha1.ReasonNotShared, atOnce)
	equal(t, "the team's URL", s.ControlPlane().Status.URL, "")
	s.restartOperator()
	s.trigger("refused")
	wantReady(t, s.await(v1alpha1.ReasonControlPlaneNotReady, atOnce), true, "not shared")

	s.PassGrace(name)
	s.wantInCoder(1)
	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 2 })
	s.awaitInCoder(atOnce)
	equal(t, "creates", s.creates(), 2)

	s.deleteObject()
	s.Until("the token serves the namespace no more", recheck, func() bool {
		return len(s.TokenSecret(s.OperatorNamespace).Data["shared-with"]) == 0
	})
}

func TestANamespaceThatWasNeverSharedLearnsAndDeletesNothing(t *testing.T) {
	s := issuedShared(t)
	s.Coder.SetLicensed(false) // News that any connection would bring.
	s.await(v1alpha1.ReasonLicenseRequired, nextList)
	victim, lookalike := s.status(), s.TokenSecret(s.OperatorNamespace)
	s.in(s.team(0), func() {
		lookalike.ObjectMeta = metav1.ObjectMeta{
			Namespace: s.Namespace, Name: tokenSecret, Labels: lookalike.Labels, Annotations: lookalike.Annotations,
		}
		lookalike.Data["token"], lookalike.Data["shared-with"] = []byte("made-up"), []byte("\n"+s.Namespace+"\n")
		s.Create(lookalike)
		s.CreateControlPlane(s.SharedForm)
		s.awaitPlane(v1alpha1.ReasonNotShared, atOnce)
		s.CreateKey(name, func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 5 })
		key := s.AwaitReason(name, v1alpha1.ReasonControlPlaneNotReady)
		key.Status.URL, key.Status.DeploymentID = victim.URL, victim.DeploymentID
		s.Must(s.Client.Status().Update(t.Context(), key))
		s.RunFor(recheck)
		visible := s.Kubectl("get", "codercontrolplanes,coderaigatewaykeys,events", "-o", "yaml")
		equal(t, "it has heard from Coder", strings.Contains(strings.ToLower(visible), "licen"), false)

		s.Coder.SetLicensed(true)
		s.RunFor(recheck)
		s.deleteObject()
	})
	s.RunFor(time.Minute)
	s.wantInCoder(0)
	equal(t, "creates and deletes",
		s.creates()+s.Coder.Count(codersim.DeleteKey)+s.Coder.Count(codersim.DeleteToken), 1)
}

func TestSwitchingFormsCostsNoKeyAndNoRollout(t *testing.T) {
	s := issued(t)
	gateway, local := s.createDeployment("gateway", usesVolume), s.workingToken()
	onlyTokenIs := func(namespace string) func() bool {
		return func() bool {
			return slices.Equal(s.Coder.MintedTokenNames(), []string{s.tokenIn(s.TokenSecret(namespace)).Name})
		}
	}

	// Git may apply the team's control plane before the source.
	s.editPlane(s.SharedForm)
	s.awaitPlane(v1alpha1.ReasonNotShared, atOnce)
	s.RunFor(recheck)
	equal(t, "the token that can still revoke", s.workingToken().Name, local.Name)
	s.CreateSource()
	s.Until("only the source has a token", recheck, onlyTokenIs(s.OperatorNamespace))
	s.awaitPlane(v1alpha1.ReasonReady, atOnce)
	s.await(v1alpha1.ReasonReady, atOnce)
	equal(t, "the old token Secret is gone", s.Gone(s.tokenSecret()), true)
	equal(t, "the team's user", s.ControlPlane().Status.Username, "")

	s.editPlane(localForm)
	s.Delete(s.Source())
	s.Until("only the team has a token", recheck, onlyTokenIs(s.Namespace))
	s.RunFor(time.Minute)
	s.await(v1alpha1.ReasonReady, atOnce)
	equal(t, "creates", s.creates(), 1)
	s.wantInCoder(0)
	s.wantRollouts(0, gateway)
}

func TestUndoingASwitchToNoSourceLeavesOneToken(t *testing.T) {
	s := issued(t)
	first := s.workingToken()
	s.editPlane(s.SharedForm)
	s.awaitPlane(v1alpha1.ReasonNotShared, atOnce)
	s.editPlane(localForm)
	s.awaitSuccessor(first, atOnce)
	s.rotate(1)
}

func TestTheOperatorsLabelsGoOnWhatItMakesInItsNamespace(t *testing.T) {
	labels := map[string]string{"cost-center": "platform"}
	s := newScene(t, harness.Options{Operator: func(o *operator.Options) { o.Labels = labels }})
	s.ConnectShared()
	s.Coder.Inject(codersim.CreateKey, codersim.Late, 1)
	s.create()
	s.awaitKey(1, atOnce)
	equal(t, "the label of the team's Secret", s.Secret(name).Labels["cost-center"], "")
	s.deleteObject()

	var records corev1.ConfigMapList
	s.Must(s.Client.List(t.Context(), &records, client.InNamespace(s.OperatorNamespace), client.MatchingLabels(labels)))
	equal(t, "labelled records", len(records.Items), 1)
	equal(t, "the token Secret's label", s.TokenSecret(s.OperatorNamespace).Labels["cost-center"], "platform")
}
