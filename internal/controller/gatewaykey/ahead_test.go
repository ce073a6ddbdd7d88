package gatewaykey

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/test/harness/fixture"
)

var name = types.NamespacedName{Namespace: "team", Name: "key"}

// at returns nil for an empty version.
func at(version string) *corev1.Secret {
	if version == "" {
		return nil
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}
}

func TestOnlyWhatNoPassHasSeenIsNews(t *testing.T) {
	for _, c := range []struct {
		seen, watched string
		isNews        bool
		kept          string
	}{
		{seen: "10", watched: "9", kept: "10"},
		{seen: "10", watched: "10"},
		{seen: "10", watched: "11", isNews: true},
		{seen: "10", watched: "", isNews: true},
		{seen: "", watched: "10", isNews: true},
		{seen: "", watched: "", isNews: true},
	} {
		var a secretsAhead
		a.put(name, at(c.seen))
		isNews := a.hear(name, at(c.watched))
		if kept := versionOf(a.get(name)); isNews != c.isNews || kept != c.kept {
			t.Errorf("%+v: got isNews %t, kept %q", c, isNews, kept)
		}
	}
}

func TestAPassGetsTheLaterOfTheCacheAndOurCopy(t *testing.T) {
	for cached, want := range map[string]string{"9": "10", "10": "10", "11": "11", "": ""} {
		var a secretsAhead
		a.put(name, at("10"))
		got, _ := a.newest(name, func() (*corev1.Secret, error) { return at(cached), nil })
		fixture.Same(t, versionOf(got), want)
		fixture.Same(t, len(a.copies) == 1, cached == "9")
	}
}

func TestAnEchoDuringAReadOfTheCacheLosesNothing(t *testing.T) {
	var a secretsAhead
	a.put(name, at("10"))
	got, _ := a.newest(name, func() (*corev1.Secret, error) {
		defer a.hear(name, at("10"))
		return at("9"), nil
	})
	fixture.Same(t, versionOf(got), "10")
}

func TestACopyOfOneSecretSaysNothingOfAnother(t *testing.T) {
	var a secretsAhead
	other := at("9")
	other.Name = "other"
	a.put(name, at("10"))
	got, _ := a.newest(name, func() (*corev1.Secret, error) { return other, nil })
	fixture.Same(t, got.Name, "other")
	a.put(name, at("10"))
	fixture.Same(t, a.hear(name, other), true)
}
