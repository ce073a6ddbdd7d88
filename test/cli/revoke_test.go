package cli_test

import (
	"fmt"
	"slices"
	"testing"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
)

const newKeyFollows = "will put a new key in Secret gw"

func TestRevokeAfterARestoreSaysThatTheSecretsKeyStaysValid(t *testing.T) {
	w := newWorld(t)
	w.Connect()
	w.Create(w.secretWith("gw", w.Coder.AddKey("restored").Secret))
	w.CreateKey("gw", func(spec *v1alpha1.CoderAIGatewayKeySpec) { spec.Rotation.RevokeBelowSerial = 1 })
	w.AwaitReason("gw", v1alpha1.ReasonSecretNotOwned)
	for _, flags := range []string{"", "--wait=false", "--keep-current --yes"} {
		w.run("revoke gw "+flags).
			wants(1, "nothing was revoked", "audit", "Secret gw is not gw's", "until you delete it in Coder").
			lacks("Stored")
	}
	w.liveKeyIn("gw")
}

func TestRevokeCanBeRunAgainToWait(t *testing.T) {
	w := newWorldWithKey(t)
	stolen := w.liveKeyIn("gw")
	w.run("connect --allow-keys=false").wants(0)
	w.AwaitReason("gw", v1alpha1.ReasonNotAllowed)
	w.StopOperator()
	w.run("revoke gw --yes --wait=false").wants(0, "Stored")
	w.run("status gw").wants(3, "Still to be deleted in Coder: "+stolen.Name, "by hand").lacks("scheduled rotation")
	w.run("revoke gw --timeout 100ms").wants(4, "not known to be revoked yet: "+stolen.Name)

	again := w.runAtTerminal("revoke gw").shows("Waiting")
	w.StartOperator()
	again.ends().wants(3, "Revoked in Coder: "+stolen.Name, "the gateways have no key")
	w.run("revoke gw").wants(3, "the gateways have no key").lacks("Revoked in Coder")
	equal(w, "revokeBelowSerial", w.Key("gw").Spec.Rotation.RevokeBelowSerial, 1)
}

func TestRevokeWorksAfterTheHighestSerial(t *testing.T) {
	w := newWorldWithKey(t)
	first := w.liveKeyIn("gw")
	w.patchKey(`{"spec":{"rotation":{"revokeBelowSerial":9007199254740991}}}`)
	w.Eventually("the key is replaced", func() bool {
		return len(w.Coder.Keys()) == 1 && !slices.Contains([]string{"", first.Name}, w.KeyInSecret("gw"))
	})
	w.AwaitReason("gw", v1alpha1.ReasonReady)
	for range 2 {
		stolen := w.liveKeyIn("gw")
		w.run("revoke gw --yes").wants(0, "Revoked in Coder: "+stolen.Name)
		equal(w, "keys in Coder", fmt.Sprint(w.Coder.KeyNames()), "["+w.liveKeyIn("gw").Name+"]")
	}
}

func TestRevokeNeverClaimsAKeyInAFormerCoder(t *testing.T) {
	for name, isCopy := range map[string]bool{"another deployment": false, "a copy": true} {
		for _, accepting := range []string{"rotate", "revoke"} {
			t.Run(name+" accepted by "+accepting, func(t *testing.T) {
				w := newWorldWithKey(t)
				old, formerID := w.liveKeyIn("gw"), w.Coder.DeploymentID()
				if w.switchCoder(); isCopy {
					w.Coder.SetDeploymentID(formerID)
				}
				w.run("connect").wants(0)
				w.AwaitReason("gw", v1alpha1.ReasonCoderDeploymentChanged)
				revoke := "revoke gw --yes"
				if accepting == "rotate" {
					w.run("rotate gw --yes").wants(0)
					revoke += " --keep-current"
				}
				w.run(revoke).
					wants(3, "leaves it to a cleanup record", "still valid in the former Coder deployment: "+old.Name).
					lacks("Revoked in Coder")
				w.run("revoke gw --keep-current --yes").wants(1, "nothing was revoked", "cleanup records")
			})
		}
	}
}

func TestADeletionThatWaitsForCoderNamesTheKeys(t *testing.T) {
	w := newWorldWithKey(t)
	old := w.liveKeyIn("gw")
	w.run("rotate gw").wants(0)
	w.Coder.Inject(codersim.DeleteKey, codersim.InternalError, codersim.Forever)
	w.Delete(w.Key("gw"))
	w.Eventually("a delete has failed", func() bool { return w.Coder.Count(codersim.DeleteKey) > 0 })
	w.run("status gw").
		wants(3, "Still to be deleted in Coder: "+old.Name+", "+w.liveKeyIn("gw").Name, "by hand").lacks("grace period")
}
