package controller

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAScrubbedErrorKeepsItsClassAndLosesTheValues(t *testing.T) {
	const before, after = "MadeUpFormerValue123", "AnotherInventedOne456"
	holding := func(value string) *corev1.Secret {
		return &corev1.Secret{Data: map[string][]byte{"key": []byte(value)}}
	}
	quoting, secrets := errors.New("denied: "+before+" became "+after), corev1.Resource("secrets")
	for _, c := range []struct {
		err               error
		refused, outdated bool
	}{
		{fmt.Errorf("writing: %w", apierrors.NewForbidden(secrets, "s", quoting)), true, false},
		{apierrors.NewBadRequest(quoting.Error()), true, false},
		{apierrors.NewConflict(secrets, "s", quoting), false, true},
		{apierrors.NewInternalError(quoting), false, false},
		{quoting, false, false},
	} {
		got := Scrub(c.err, "key", holding(before), nil, holding(after))
		if Refused(got) != c.refused || Outdated(got) != c.outdated {
			t.Errorf("%v: refused is %v and outdated is %v", got, Refused(got), Outdated(got))
		}
		whole := fmt.Sprintf("%v %#v", got, got)
		if strings.Contains(whole, before) || strings.Contains(whole, after) || !strings.Contains(whole, "denied") {
			t.Errorf("want the cause and no value in %s", whole)
		}
	}
}
