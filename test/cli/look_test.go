package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/record"
)

func TestStatusListsAndDescribes(t *testing.T) {
	w := newWorldWithKey(t)
	old := w.liveKeyIn("gw")
	w.run("rotate gw").wants(0)
	w.run("status").wants(0, "gw", "WaitingForGracePeriod", "in 29d").lacks("NAMESPACE")
	w.run("status gw").wants(0, "Deployment/coder-ai-gateway", old.Name, "deadline", w.liveKeyIn("gw").Name, "as admin", "Next step: None.")
	if all := w.run("status -A").stdout; !strings.Contains(all, "\n"+w.Namespace+" ") {
		t.Error("-A does not list the namespace")
	}

	var list v1alpha1.CoderAIGatewayKeyList
	w.Must(yaml.UnmarshalStrict([]byte(w.run("status -o yaml").wants(0).stdout), &list))
	equal(w, "listed", list.Items[0].Kind+"/"+list.Items[0].Name, "CoderAIGatewayKey/gw")
	var one struct {
		v1alpha1.CoderAIGatewayKey
		Consumers []string
		Timeline  []struct{ Key string }
	}
	w.Must(json.Unmarshal([]byte(w.run("status gw -o json").wants(0).stdout), &one))
	equal(w, "serial", one.Status.CurrentKey.Serial, 1)
	equal(w, "consumers", fmt.Sprint(one.Consumers), "[Deployment/coder-ai-gateway]")
	equal(w, "the first deadline", one.Timeline[2].Key, old.Name)
}

func TestAViewerGetsNoDiscoveryAndNoRequestPerObject(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("create second").wants(0)
	user := w.userWith("get,list", "coderaigatewaykeys,codercontrolplanes")
	w.run("status --kubeconfig", user.Kubeconfig).wants(0, "gw", "second")
	w.Eventually("the audit log has the two lists and nothing else", func() bool {
		requests, err := w.Cluster.Requests(user.Name)
		w.Must(err)
		return len(requests) == 2 && requests[0].Verb == "list" && requests[1].Verb == "list"
	})

	w.run("status gw --kubeconfig", user.Kubeconfig).wants(0, "the consumers are not known", "unknown")
	w.run("audit --kubeconfig", user.Kubeconfig).wants(1, "cleanup records were not checked").lacks("Every key")
	w.run("rotate gw --as", user.Name).wants(1, "forbidden")
}

func TestAuditListsUntrackedKeysAndCleanupRecords(t *testing.T) {
	w := newWorld(t)
	w.run("connect").wants(0)
	w.run("audit --operator-namespace", w.Namespace).wants(0, "Every key in Coder is tracked")
	w.run("audit --operator-namespace misspelt").wants(1, "there is no namespace misspelt").lacks("Every key")

	w.switchCoder()
	w.Coder.AddKey("by-hand")
	w.run("connect").wants(0)
	w.run("connect --name twin").wants(0)
	w.Eventually("the key is published", func() bool { return w.ControlPlane().Status.UntrackedKeyCount == 1 })
	owner := keyname.OwnerOf(deadUID)
	configMap, err := record.Record{
		Object: "gone/\x1b[2J", Owner: owner, URL: "https://coder.invalid", DeploymentID: "former", KeyNames: []string{owner.Name(3)},
	}.ConfigMap(w.Namespace)
	w.Must(err)
	w.Create(configMap)
	w.run("audit").wants(3, "by-hand", configMap.Name, owner.Name(3), `gone/\x1b[2J`, "connect --name old").lacks("\x1b")

	var found struct{ UntrackedKeys, CleanupRecords, Gaps []any }
	w.Must(json.Unmarshal([]byte(w.run("audit -o json --operator-namespace", w.Namespace).wants(3).stdout), &found))
	equal(w, "keys, records and gaps", [3]int{len(found.UntrackedKeys), len(found.CleanupRecords), len(found.Gaps)}, [3]int{1, 1, 0})
}
