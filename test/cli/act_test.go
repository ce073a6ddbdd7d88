package cli_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/test/fake/codersim"
)

func TestRotateEndsWithTheNewKeyInTheSecret(t *testing.T) {
	w := newWorldWithKey(t)
	for round := range int64(2) {
		old := w.liveKeyIn("gw")
		r := w.run("rotate coderaigatewaykey.coder.com/gw")
		r.wants(0, "new key "+w.liveKeyIn("gw").Name, "old key "+old.Name+" stays valid",
			"Deployment/coder-ai-gateway is restarting").lacks("warning")
		equal(w, "rollouts", w.rollouts(), round+1)
	}
	equal(w, "keys in Coder", len(w.Coder.Keys()), 3)
}

func TestRotateDoesNotWaitOutABlockedRotation(t *testing.T) {
	w := newWorldWithKey(t)
	for range lifecycle.MaxRetiring {
		w.run("rotate gw").wants(0)
	}
	w.run("rotate gw").wants(4, "RotationBlocked")
}

func TestRotateNamesTheConsumersThatAreLeftToAPerson(t *testing.T) {
	w := newWorldWithKey(t)
	w.patchKey(`{"spec":{"restartConsumers":false,"rotation":{"window":{"schedule":"a bad one stops no trigger"}}}}`)
	w.run("rotate gw").wants(0, "kubectl rollout restart deployment/coder-ai-gateway")
	equal(w, "rollouts", w.rollouts(), 0)
}

func TestSuspendHoldsRotationUntilResume(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("suspend gw").wants(0, "is suspended")
	w.run("suspend gw").wants(0, "is suspended")
	w.run("rotate gw").wants(3, "resume gw")
	equal(w, "trigger", w.Key("gw").Spec.Rotation.Trigger, "")

	w.patchKey(`{"spec":{"rotation":{"trigger":"meanwhile"}}}`)
	w.run("resume gw").wants(0, "is Ready")
	equal(w, "handled trigger", w.Key("gw").Status.LastHandledTrigger, "meanwhile")
}

func TestAWaitShowsProgressAndCanTimeOutOrBeInterrupted(t *testing.T) {
	w := newWorldWithKey(t)
	w.Coder.Inject(codersim.CreateKey, codersim.RateLimited, codersim.Forever)
	w.runAtTerminal("rotate gw").shows("CoderUnavailable").types("\x03").ends().wants(130, "stays in effect")
	w.run("rotate gw --timeout 200ms").wants(4, "timed out", "stays in effect")
	w.run("rotate gw --wait=false").wants(0, "Not waiting")

	waiting := w.runAtTerminal("rotate gw").shows("Waiting")
	w.patchKey(`{"spec":{"rotation":{"trigger":null}}}`)
	waiting.ends().wants(1, "changed spec.rotation.trigger back")
}

func TestAWaitSaysWhenNoOperatorAnswers(t *testing.T) {
	w := newWorldWithKey(t)
	w.StopOperator()
	w.run("suspend gw --timeout 300ms").wants(4, "is not running")
	w.run("connect --timeout 300ms").wants(4, "is not running")
	waiting := w.runAtTerminal("resume gw").shows("Waiting")
	w.patchKey(`{"metadata":{"finalizers":null}}`)
	w.Delete(w.Key("gw"))
	waiting.ends().wants(1, "deleted meanwhile")
}

func TestOnlyAChangeToAFieldThatGitOpsOwnsIsWarnedOf(t *testing.T) {
	w := newWorldWithKey(t)
	w.patchKey(`{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"apps"}},"spec":{"suspend":false}}`,
		client.FieldOwner("kustomize-controller"))
	w.run("rotate gw").wants(0).lacks("warning")
	w.run("suspend gw").wants(0, "warning: Flux owns spec.suspend")
}

func TestRevokeAsksAndThenDeletesEveryKey(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("rotate gw").wants(0)
	w.run("suspend gw").wants(0)
	stolen := w.Coder.Keys()
	w.run("revoke gw").wants(5, "--yes")
	for keys, code := range map[string]int{"\n": 5, "no\n": 5, "\x04": 5, "\x03": 130} {
		w.runAtTerminal("revoke gw").shows(question).types(keys).ends().wants(code, "nothing was changed")
	}
	equal(w, "revokeBelowSerial", w.Key("gw").Spec.Rotation.RevokeBelowSerial, 0)

	r := w.runAtTerminal("revoke gw").shows(stolen[0].Name).shows(stolen[1].Name).shows(question).types(" Yes\n").ends()
	r.wants(0, "Revoked in Coder", "new key "+w.liveKeyIn("gw").Name, "every AI provider",
		"coder users edit-roles admin", "never reactivate")
	equal(w, "keys in Coder", len(w.Coder.Keys()), 1)
	equal(w, "serial", w.Key("gw").Status.CurrentKey.Serial, 2)
}

func TestRevokeCanKeepTheCurrentKey(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("revoke gw --keep-current --yes").wants(1, "nothing was revoked")
	w.run("rotate gw").wants(0)
	current := w.liveKeyIn("gw")
	w.run("revoke gw --keep-current --yes").wants(0).lacks("new key")
	equal(w, "keys in Coder", len(w.Coder.Keys()), 1)
	equal(w, "key", w.liveKeyIn("gw").Name, current.Name)
}

func TestRevokeSaysWhenTheGatewaysHaveNoKey(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("connect --allow-keys=false").wants(0)
	w.run("revoke gw -y").wants(3, "the gateways have no key", "NotAllowed", "every AI provider")
	equal(w, "keys in Coder", len(w.Coder.Keys()), 0)
}

func TestRevokeNeverClaimsWhatCoderHasNotDone(t *testing.T) {
	w := newWorldWithKey(t)
	stolen := w.liveKeyIn("gw")
	w.Coder.Inject(codersim.DeleteKey, codersim.InternalError, codersim.Forever)
	w.run("revoke gw -y --timeout 1s").
		wants(4, "not known to be revoked yet: "+stolen.Name, "every AI provider").lacks("Revoked in Coder")
	w.AwaitReason("gw", v1alpha1.ReasonRevocationPending)
	w.run("status gw").wants(3, "Still to be deleted in Coder: "+stolen.Name).lacks("No action is needed")
	w.run("status").wants(3, "RevocationPending")
}

func TestOnlyRotateLiftsAKillSwitchAndNeedsConsent(t *testing.T) {
	w := newWorldWithKey(t)
	w.throwKillSwitch()
	w.run("status gw").wants(3, "KeyDeletedExternally", "deleted in Coder").lacks("scheduled rotation")
	w.run("rotate gw").wants(5, "lifts the kill switch")
	w.run("revoke gw --yes").wants(1, "nothing was revoked")
	w.run("suspend gw").wants(0).lacks("kill switch")
	w.run("resume gw").wants(3, "KeyDeletedExternally")
	equal(w, "keys in Coder", len(w.Coder.Keys()), 0)

	w.runAtTerminal("rotate gw").shows(question).types("y\n").ends().wants(0)
	w.liveKeyIn("gw")
}

func TestAnAnswerDoesNotCoverAKillSwitchThrownMeanwhile(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("rotate gw").wants(0) // The replaced key is left to revoke.
	asked := w.runAtTerminal("revoke gw").shows(newKeyFollows).shows(question)
	w.throwKillSwitch()
	asked.types("y\n").shows("no new key is issued").shows(question).types("n\n").ends().wants(5)
	equal(w, "revokeBelowSerial", w.Key("gw").Spec.Rotation.RevokeBelowSerial, 0)

	w.run("revoke gw --yes").wants(3, "Revoked in Coder", "the kill switch stays on").lacks(newKeyFollows)
	equal(w, "keys in Coder", len(w.Coder.Keys()), 0)
}

func TestAnUnrelatedChangeDoesNotRepeatTheQuestion(t *testing.T) {
	w := newWorldWithKey(t)
	asked := w.runAtTerminal("revoke gw").shows(question)
	w.patchKey(`{"metadata":{"labels":{"team":"a"}}}`)
	equal(w, "questions", strings.Count(asked.types("y\n").ends().wants(0).stdout, question), 1)
}

func TestEndingAnAnswerMismatchNeedsConsent(t *testing.T) {
	w := newWorldWithKey(t)
	w.Coder.Inject(codersim.CreateKey, codersim.Mismatch, 1)
	w.run("rotate gw").wants(3, "CoderAnswerMismatch")
	w.run("rotate gw").wants(5, "ends CoderAnswerMismatch")
	w.run("rotate gw --yes").wants(0)
}

func TestMovingToAnotherCoderNeedsConsent(t *testing.T) {
	w := newWorldWithKey(t)
	old := w.liveKeyIn("gw")
	w.switchCoder()
	w.run("connect").wants(0, "another Coder deployment")
	w.Eventually("the object notices", func() bool { return w.Key("gw").Status.DeploymentChangedGeneration != 0 })
	w.run("rotate gw").wants(5, "accepts another Coder")
	w.run("rotate gw --yes").wants(0)
	current := w.liveKeyIn("gw")
	w.run("revoke gw --yes").
		wants(3, "Revoked in Coder: "+current.Name+".", "still valid in the former Coder deployment: "+old.Name)
}
