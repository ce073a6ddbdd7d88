package integration

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func (s *scene) tokenSecret() *corev1.Secret { return s.TokenSecret(s.Namespace) }

func (s *scene) editTokenSecret(change func(*corev1.Secret)) {
	secret := s.tokenSecret()
	s.Edit(secret, func() { change(secret) })
}

// workingToken returns the token in the token Secret, which is zero if the Secret or Coder lacks it.
func (s *scene) workingToken() codersim.Token { return s.tokenIn(s.tokenSecret()) }

func (s *scene) tokenIn(secret *corev1.Secret) codersim.Token {
	for _, token := range s.Coder.Tokens() {
		if token.Value == string(secret.Data["token"]) {
			return token
		}
	}
	return codersim.Token{}
}

// awaitSuccessor waits until the operator works with another token of its own, and has deleted the rest.
func (s *scene) awaitSuccessor(former codersim.Token, limit time.Duration) (token codersim.Token) {
	s.t.Helper()
	s.Until("one new token is left", limit, func() bool {
		token = s.workingToken()
		return token.Minted && token.ID != former.ID &&
			slices.Equal(s.Coder.MintedTokenNames(), []string{token.Name}) &&
			harness.Reason(s.ControlPlane().Status.Conditions) == v1alpha1.ReasonReady
	})
	return token
}

func (s *scene) hasToken(tokenName string) bool {
	return slices.ContainsFunc(s.Coder.Tokens(), func(token codersim.Token) bool { return token.Name == tokenName })
}

func TestTheTokenIsReplacedAfterAThirdOfItsLife(t *testing.T) {
	s := connected(t)
	first := s.workingToken()
	equal(t, "the token's name", first.Name, prefixOf(s.ControlPlane())+"0")

	s.jumpTo(first.CreatedAt.Add(7*day/3 - time.Minute))
	s.restartOperator()
	equal(t, "the token, a minute early", s.workingToken().Name, first.Name)
	second := s.awaitSuccessor(first, time.Minute+atOnce)
	equal(t, "the successor's name", second.Name, prefixOf(s.ControlPlane())+"1")
	equal(t, "tokenExpiryTime", s.ControlPlane().Status.TokenExpiryTime.Unix(), second.ExpiresAt.Unix())
	equal(t, "the supplied token is kept", s.hasToken("supplied"), true)
}

func TestRenewalFollowsAShortLimitOnTokens(t *testing.T) {
	s := newScene(t, harness.Options{Coder: codersim.Options{MaxTokenLifetime: 3 * time.Hour}})
	s.Connect()
	first := s.awaitSuccessor(codersim.Token{}, atOnce)
	s.Jump(time.Hour)
	s.awaitSuccessor(first, atOnce)
}

func TestWithoutRenewalTheSuppliedTokenIsUsedAsItIs(t *testing.T) {
	s := connected(t, func(spec *planeSpec) { spec.RenewToken = new(false) })
	s.Pass(7*day + time.Minute)
	wantReady(t, s.awaitPlane(v1alpha1.ReasonTokenRejected, nextList), false)

	s.supply(s.Coder.URL, s.Coder.AddToken(harness.Owner, "fresh", day).Value)
	s.awaitPlane(v1alpha1.ReasonReady, recheck)
	equal(t, "the working token", s.workingToken().Name, "fresh")
	equal(t, "mints", s.Coder.Count(codersim.MintToken), 0)
}

func TestTurningRenewalOffDeletesTheMintedToken(t *testing.T) {
	s := connected(t)
	s.editPlane(func(spec *planeSpec) { spec.RenewToken = new(false) })
	s.Until("only the supplied token is left", recheck, func() bool {
		return s.workingToken().Name == "supplied" && len(s.Coder.MintedTokenNames()) == 0
	})
}

func TestANewSuppliedTokenMintsTheSuccessorOnceItWorks(t *testing.T) {
	s := connected(t)
	first := s.workingToken()
	s.Coder.AddUser("robot", codersim.Member)
	s.supply(s.Coder.URL, s.Coder.AddToken("robot", "robots", day).Value)
	wantReady(t, s.awaitPlane(v1alpha1.ReasonNotOwner, recheck), true, "robot")
	equal(t, "the working token", s.workingToken().Name, first.Name)

	s.Coder.SetRole("robot", codersim.Owner)
	equal(t, "the successor's user", s.awaitSuccessor(first, recheck).Username, "robot")
	equal(t, "status.username", s.ControlPlane().Status.Username, "robot")
}

func TestALostTokenIsReplaced(t *testing.T) {
	for title, lose := range map[string]func(*scene){
		"deleted in Coder": func(s *scene) { s.Coder.DeleteToken(s.workingToken().ID) },
		"expired":          func(s *scene) { s.Coder.ExpireToken(s.workingToken().ID) },
		"Secret emptied":   func(s *scene) { s.editTokenSecret(func(secret *corev1.Secret) { secret.Data = nil }) },
		"Secret deleted":   func(s *scene) { s.Delete(s.tokenSecret()) },
		"Secret emptied after the supplied token expired": func(s *scene) {
			s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
			s.editTokenSecret(func(secret *corev1.Secret) { secret.Data, secret.Annotations = nil, nil })
		},
		"Secret deleted after the supplied token expired": func(s *scene) {
			s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
			s.Delete(s.tokenSecret())
		},
		"Secret rolled back after the supplied token expired": func(s *scene) {
			s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
			first, backup := s.workingToken(), s.tokenSecret()
			s.jumpTo(first.CreatedAt.Add(7 * day / 3))
			s.awaitSuccessor(first, time.Minute)
			s.editTokenSecret(func(secret *corev1.Secret) {
				secret.Data, secret.Annotations = backup.Data, backup.Annotations
			})
		},
	} {
		t.Run(title, func(t *testing.T) {
			s := issued(t)
			first := s.workingToken()
			lose(s)
			s.awaitSuccessor(first, 2*recheck)
			s.rotate(1)
		})
	}
}

func TestATokenWhoseAnswerWasLostIsSwept(t *testing.T) {
	s := connected(t)
	first := s.workingToken()
	s.Coder.Inject(codersim.MintToken, codersim.AnswerLost, 2)
	s.jumpTo(first.CreatedAt.Add(7 * day / 3))
	s.awaitSuccessor(first, time.Minute)
	equal(t, "mints", s.Coder.Count(codersim.MintToken), 4)
}

func TestARestoredTokenMintsOursAndIsNeverDeleted(t *testing.T) {
	s := newScene(t, harness.Options{})
	const foreign = "ck8s-0123456789abcdef0123456789abcdef-4"
	restored := s.tokenSecret()
	restored.Data = s.ConnectionSecret(s.Coder).Data
	restored.Labels = map[string]string{"coder.com/operator-token": "true", v1alpha1.ManagedByLabel: v1alpha1.Manager}
	restored.Annotations = map[string]string{"coder.com/control-plane": s.Namespace + "/coder"}
	restored.Data["token"] = []byte(s.Coder.AddToken(harness.Owner, foreign, 7*day).Value)
	s.Create(restored)
	s.RunFor(time.Minute) // A restore brings Secrets first.
	s.CreateControlPlane()
	s.awaitSuccessor(codersim.Token{}, atOnce)

	plane := s.ControlPlane()
	s.Delete(plane)
	s.awaitGone(plane, atOnce)
	equal(t, "minted tokens", s.Coder.MintedTokenNames(), nil)
	equal(t, "the restored token is kept", s.hasToken(foreign), true)
}

func TestANewCertificateAuthorityNeedsNoNewToken(t *testing.T) {
	s := connected(t)
	_, ca := s.serveTLS()
	first := s.workingToken()
	s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
	s.editSecret(harness.ConnectionSecretName, func(secret *corev1.Secret) { secret.Data["ca.crt"] = ca })
	s.Until("the token Secret has the authority", recheck, func() bool {
		return len(s.tokenSecret().Data["ca.crt"]) > 0
	})
	s.awaitPlane(v1alpha1.ReasonReady, atOnce)
	equal(t, "the working token", s.workingToken().Name, first.Name)
}

func TestSomeoneElsesSecretOfTheTokensNameIsLeftAlone(t *testing.T) {
	s := newScene(t, harness.Options{})
	theirs := s.tokenSecret()
	s.Create(theirs)
	s.Create(s.ConnectionSecret(s.Coder))
	s.CreateControlPlane()
	wantReady(t, s.awaitPlane(v1alpha1.ReasonSecretNotOwned, atOnce), false, theirs.Name)
	equal(t, "its resourceVersion", s.tokenSecret().ResourceVersion, theirs.ResourceVersion)

	s.Delete(theirs)
	s.awaitPlane(v1alpha1.ReasonReady, recheck)
}

func TestTheTokenOfALoginCanBeSupplied(t *testing.T) {
	s := newScene(t, harness.Options{})
	s.Coder.Token = s.Coder.LogIn(harness.Owner).Value
	s.Connect()
	first := s.awaitSuccessor(codersim.Token{}, atOnce)
	s.Pass(3 * day)
	s.awaitSuccessor(first, atOnce)
}

func TestACreateThatARenewalOvertakesAsksNothingOfAPerson(t *testing.T) {
	s := connected(t)
	defer s.Clock.Pause()()
	first, inFlight := s.workingToken(), s.holdCreate()
	s.create()
	inFlight()
	s.supply(s.Coder.URL, s.Coder.AddToken(harness.Owner, "fresh", day).Value)
	plane := s.ControlPlane()
	s.Edit(plane, func() { plane.Annotations = map[string]string{"reread": "now"} })
	s.Eventually("the token of the create is deleted", func() bool { return !s.hasToken(first.Name) })

	s.release()
	s.Settle()
	says(t, harness.Ready(s.status().Conditions).Message, "renewed", "tries again")
	s.awaitKey(1, atOnce)
}

func TestUndoingAMoveToTheWrongCoderNeedsNoFreshToken(t *testing.T) {
	s := issued(t)
	s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
	right, wrong := s.moveToAnotherCoder()
	s.supply(right.URL, right.Token)
	s.await(v1alpha1.ReasonReady, 2*recheck)
	s.awaitPlane(v1alpha1.ReasonReady, atOnce)
	equal(t, "minted tokens at the wrong Coder", wrong.MintedTokenNames(), nil)
	s.rotate(1)
}

func TestTheTokenAtAFormerCoderIsDeletedAfterAnHour(t *testing.T) {
	s := issued(t)
	former, _ := s.moveToAnotherCoder()
	s.Jump(58 * time.Minute)
	equal(t, "minted tokens within the hour", len(former.MintedTokenNames()), 1)
	s.Until("the token is deleted", 3*time.Minute, func() bool { return len(former.MintedTokenNames()) == 0 })
}
