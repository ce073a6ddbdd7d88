//go:build e2e

package install

import (
	"encoding/base64"
	"strings"
	"testing"

	"coder-key-operator/test/fake/codersim"
)

func TestAKeysWholeLifeUnderThePolicy(t *testing.T) { onEachRelease(t, wholeLife) }

func wholeLife(s site) {
	s.install("--set commonLabels.team=platform")
	s.awaitPolicy(asOperator)
	s.startPods(ownNamespace)
	coder := s.issueKey()
	s.run(documented(s.t, "coder-keys check"))
	s.want("kubectl get secrets -n coder-keys -l coder.com/operator-token,team=platform -o name | wc -l", "1")

	// Another team hands over a Secret with a key of its own.
	s.run(`kubectl create namespace team-b; coder-keys connect -n team-b --allow-keys
		kubectl create secret generic hand-made -n team-b
		kubectl annotate secret hand-made -n team-b coder.com/adopt-by=theirs
		coder-keys create theirs --secret-name hand-made -n team-b`)
	s.wantTeamsApart(coder)

	s.run("kubectl label secret ai-gateway-key -n gateways app.kubernetes.io/managed-by-")
	s.run(rotate)
	s.await(rolled)
	s.await("kubectl get secrets -n gateways -l app.kubernetes.io/managed-by=coder-keys | grep ai-gateway-key")
	s.run("coder-keys revoke ai-gateway-key -n gateways --yes")
	eventually(s.t, func() error { return wantKeys(coder, 2) })
	s.wantLiveKey(coder, 2)

	s.run(patchKey + `'{"spec":{"rotation":{"trigger":"again"}}}'`)
	s.await(strings.Replace(rotated, "=now", "=again", 1))
	s.removeEverything(coder)
}

// wantTeamsApart reads all that the edit role lets a person read in gateways, and tries the other namespaces.
func (s site) wantTeamsApart(coder *codersim.Server) {
	s.run("kubectl create rolebinding editor -n gateways --clusterrole edit --user editor")
	editor := s.as("editor")
	editor.awaitRights("yes yes no no no no yes")
	seen := editor.run(`for kind in $(kubectl api-resources --namespaced --verbs list -o name); do
			kubectl get -n gateways $kind -o json || true
		done
		kubectl get lease coder-keys -n coder-keys -o json
		coder-keys status ai-gateway-key -n gateways 2>&1
		coder-keys audit -n gateways 2>&1 || true`)

	own := s.run("kubectl get" + key + "-o jsonpath={.status.currentKey.name}")
	hidden := []string{"team-b"}
	for _, token := range coder.Tokens() {
		hidden = append(hidden, token.Value, base64.StdEncoding.EncodeToString([]byte(token.Value)))
	}
	for _, key := range coder.Keys() {
		if key.Name != own {
			hidden = append(hidden, key.Name, key.ID)
		}
	}
	if len(hidden) < 7 || !strings.Contains(seen, own) || !strings.Contains(seen, `"kind": "Secret"`) {
		s.t.Fatalf("want two tokens, another team's key and a view of the namespace; got:\n%s", seen)
	}
	for _, text := range hidden {
		if strings.Contains(seen, text) {
			s.t.Errorf("the editor can read %s", text)
		}
	}
	for _, command := range []string{
		"secrets -n coder-keys", "configmaps -n coder-keys", "coder -n coder-keys", "coder -A",
	} {
		editor.wantRefusal("kubectl get "+command, "forbidden")
	}
}

// removeEverything follows the steps of that name, for a retained object that has a replaced key.
func (s site) removeEverything(coder *codersim.Server) {
	s.run(documented(s.t, "deletionPolicy"))
	waitForReplacedKeys := documented(s.t, "retiringKeys")
	s.wantRefusal(strings.Replace(waitForReplacedKeys, "sleep 5", "echo waits >&2; exit 1", 1), "waits")
	s.run("coder-keys revoke ai-gateway-key -n gateways --yes")
	for _, step := range []string{
		"retiringKeys", "delete coderaigatewaykeys", "wait configmaps",
		">connections.txt", "delete codercontrolplanes", "wait secrets", "<connections.txt",
		"helm uninstall", "delete crd", "delete validating", "delete namespace",
	} {
		if step == "helm uninstall" {
			s.await(`test "$(kubectl get secrets -A --field-selector type=Opaque -o name)" = secret/ai-gateway-key`)
		}
		s.run(documented(s.t, step))
	}
	s.wantLiveKey(coder, 1)
	if tokens := len(coder.Tokens()); tokens != 1 {
		s.t.Errorf("Coder has %d tokens, want only the supplied one", tokens)
	}
}

// parent is a chart with the operator, and a key object for it.
const parent = `mkdir -p parent/charts parent/templates; cp "$CHART" parent/charts
	echo '{apiVersion: v2, name: parent, version: 1.0.0}' >parent/Chart.yaml
	cp coder-keys/config/samples/coderaigatewaykey.yaml parent/templates
	helm template $CHART --set image.repository=unused -s templates/crds.yaml | kubectl apply --server-side -f -`

func TestRemovingAnOperatorThatIsInOneReleaseWithItsObjects(t *testing.T) {
	s := newSite(t)
	s.run(parent)
	s.run("sed -i.bak 's/^  name: .*/&\\n  namespace: gateways/' parent/templates/*.yaml; rm parent/templates/*.bak")
	s.await(awaitCRDs)
	s.run("helm install coder-keys ./parent -n coder-keys --create-namespace" +
		" --set coder-keys.image.repository=$REPOSITORY,coder-keys.crds.install=false")
	s.startPods(ownNamespace)
	coder, login := s.startCoder()
	s.await(login + documented(t, "coder-keys connect"))
	s.await(keyReady)
	s.run(rotate)
	s.await(rotated)
	s.removeEverything(coder)
}
