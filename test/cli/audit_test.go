package cli_test

import (
	"encoding/json"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/record"
)

// awaitUses waits until the source lists that many untracked keys, and knows the use of each.
func (w *world) awaitUses(keys int) {
	w.Helper()
	w.Until("every use is known", 10*time.Minute, func() bool {
		known := 0
		for _, key := range w.Source().Status.UntrackedKeys {
			if key.Use != "" {
				known++
			}
		}
		return known == keys
	})
}

func TestAuditTellsAnotherClustersKeysFromFindings(t *testing.T) {
	w := newWorld(t)
	w.run("connect --allow-keys").wants(0)
	w.run("audit").wants(0, "Every key in Coder is tracked", "last seen")
	w.run("audit --operator-namespace misspelt").wants(1, "there is no namespace misspelt").lacks("Every key")

	elsewhere := keyname.OwnerOf("aaaaaaaa-0b0a-4908-8706-050403020100")
	w.Coder.AddKey(elsewhere.Name(0))
	w.Coder.StartGateway(w.Coder.AddKey(elsewhere.Name(1)).Secret)
	w.awaitUses(2)
	w.run("audit").wants(0, "gateways run elsewhere", elsewhere.Name(0), "in use", "No finding").lacks("delete")
	// The CLI goes by the real clock, which the keys were made by too. The operator has skipped ahead since.
	w.run("audit --coder-restored-to", time.Now().Format(time.RFC3339)).wants(3, "revived").lacks("keys delete")
	w.run("audit --coder-restored-to yesterday").wants(2)

	w.Coder.StartGateway(w.Coder.AddKey("by-hand").Secret)
	w.restoreSecret("gw", w.Coder.AddKey(keyname.OwnerOf(deadUID).Name(4)))
	w.CreateKey("gw")
	w.AwaitReason("gw", v1alpha1.ReasonSecretNotOwned)
	w.awaitUses(4)
	w.run("audit").wants(3, "Made by hand", "former self of "+w.Namespace+"/gw", "adopt gw --retire-old").
		lacks("keys delete")

	member := w.userWith("get,list", "coderaigatewaykeys,codercontrolplanes").Kubeconfig
	w.run("audit --kubeconfig", member).wants(1, "the keys in Coder were not checked").lacks("by-hand")
}

func TestAuditGivesNoAllClearWithADeadOperator(t *testing.T) {
	w := newWorld(t)
	w.run("connect").wants(0)
	w.StopOperator()
	w.run("audit").wants(3, "is not running", "knew it at").lacks("Every key")
}

func TestAuditListsCleanupRecordsAndTokens(t *testing.T) {
	w := newWorld(t)
	owner := keyname.OwnerOf(deadUID)
	w.Coder.AddToken("admin", owner.Name(2), time.Hour)
	w.run("connect").wants(0)
	w.run("connect --name twin --local").wants(0)
	configMap, err := record.Record{
		Object: "gone/\x1b[2J", Owner: owner, URL: "https://coder.invalid", DeploymentID: "former",
		KeyNames: []string{owner.Name(3)},
	}.ConfigMap(w.OperatorNamespace)
	w.Must(err)
	w.Create(configMap)
	w.Eventually("the token is published", func() bool {
		return len(w.Source().Status.UntrackedTokens) > 0
	})
	w.run("audit").wants(3, configMap.Name, owner.Name(2), owner.Name(3), `gone/\x1b[2J`, "connect --name old").
		lacks("\x1b")
	w.run("audit -A").wants(3, "connect --name old -n "+w.OperatorNamespace)

	var found struct{ Coders, CleanupRecords, Gaps []any }
	w.Must(json.Unmarshal([]byte(w.run("audit -o json").wants(3).stdout), &found))
	equal(w, "Coders, records and gaps",
		[3]int{len(found.Coders), len(found.CleanupRecords), len(found.Gaps)}, [3]int{1, 1, 0})
}
