package plane

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/timing"
	"coder-key-operator/test/harness/fixture"
)

const url = "https://coder.example.com"

var (
	now  = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	down = condition.New(v1alpha1.ReasonCoderUnavailable, "Coder is down.")
)

type change = func(*World)

// atRest is a control plane with a fresh token of its own, after some changes.
func atRest(changes ...change) World {
	object := &v1alpha1.CoderControlPlane{}
	object.Namespace, object.Name, object.Finalizers = "coder-keys", "coder", []string{v1alpha1.ControlPlaneFinalizer}
	object.Spec.ConnectionSecretName = "coder-connection"
	w := World{
		Now: now, Object: object, Secret: Secret{State: Current}, Attempts: Attempts{},
		Supplied: Supplied{Version: "1", URL: url, IsOrigin: true},
		Token: Token{
			URL: url, Identity: &Identity{Username: "admin", IsOwner: true}, Ours: true,
			RenewAt: now.Add(time.Hour), SweepAt: now.Add(time.Hour),
		},
	}
	for _, change := range changes {
		change(&w)
	}
	return w
}

func noToken(w *World)       { w.Token, w.Secret.State, w.Supplied.IsOrigin = Token{}, Missing, false }
func noSupplied(w *World)    { w.Supplied = Supplied{} }
func newSupplied(w *World)   { w.Supplied.IsOrigin = false }
func newTransport(w *World)  { w.Supplied.NewTransport = true }
func holdsSupplied(w *World) { w.Token.Ours, w.Supplied.IsHeld = false, true }
func noRenewal(w *World)     { w.Object.Spec.RenewToken = new(false) }
func noFinalizer(w *World)   { w.Object.Finalizers = nil }
func renewalDue(w *World)    { w.Token.RenewAt = now }
func sweepDue(w *World)      { w.Token.SweepAt = now }
func exposed(w *World)       { w.Token.Replace = true }
func coderDown(w *World)     { w.Token.Problem = down }
func rejected(w *World)      { w.Token.Problem = condition.New(v1alpha1.ReasonTokenRejected, "Rejected.") }
func oldSecret(w *World)     { w.OldSecret = true }
func needed(w *World)        { w.Token.Needed = true }
func letGo(w *World)         { w.Token.LetGoAt = now }
func letGoLongAgo(w *World)  { w.Token.LetGoAt = now.Add(-MaxLifetime) }
func deleting(w *World)      { w.Object.DeletionTimestamp = new(metav1.NewTime(now)) }
func gone(w *World)          { w.Object, w.Supplied = nil, Supplied{} }
func former(w *World)        { w.FormerUntil = now.Add(time.Minute) }
func formerIsBack(w *World)  { w.Supplied.IsOrigin, w.Supplied.IsFormerOrigin = false, true }

func nowShared(w *World) {
	w.Object.Spec = v1alpha1.CoderControlPlaneSpec{SharedFrom: &v1alpha1.CoderControlPlaneSource{}}
	w.Supplied = Supplied{}
}

func secret(state SecretState) change { return func(w *World) { w.Secret.State = state } }
func took(step Step) change {
	return func(w *World) { w.Attempts.Note(step, condition.Verdict{}, false, now) }
}
func failed(step Step) change { return func(w *World) { w.Attempts.Note(step, down, false, now) } }

func TestDecide(t *testing.T) {
	for title, c := range map[string]struct {
		world World
		want  Step
	}{
		"at rest":                              {atRest(), Wait},
		"the finalizer comes before a token":   {atRest(noFinalizer, noToken), AddFinalizer},
		"the first token is the supplied":      {atRest(noToken), TakeSupplied},
		"which at once mints ours":             {atRest(holdsSupplied), Renew},
		"unless renewal is off":                {atRest(holdsSupplied, noRenewal), Wait},
		"turning renewal off":                  {atRest(noRenewal), TakeSupplied},
		"a third of its life":                  {atRest(renewalDue), Renew},
		"no renewal while Coder is down":       {atRest(renewalDue, coderDown), Wait},
		"renewal needs no connection Secret":   {atRest(renewalDue, noSupplied), Renew},
		"a new supplied token must mint first": {atRest(newSupplied), MintFromSupply},
		"and if it cannot, ours is renewed":    {atRest(newSupplied, renewalDue, failed(MintFromSupply)), Renew},
		"a rejected token is given up":         {atRest(rejected), TakeSupplied},
		"new headers need no new token":        {atRest(newTransport, coderDown), Reconnect},
		"somebody else's Secret":               {atRest(noToken, secret(Foreign)), Wait},
		"a Secret that was edited":             {atRest(secret(Behind)), Store},
		"a sweep":                              {atRest(sweepDue), Sweep},
		"no sweep beside an unstored token":    {atRest(sweepDue, secret(Behind), failed(Store)), Wait},
		"no step twice in a pass":              {atRest(renewalDue, took(Renew)), Wait},

		"the former token waits":       {atRest(former), Wait},
		"for a move to be undone":      {atRest(former, formerIsBack), GoBack},
		"or else for the supplied one": {atRest(former, formerIsBack, failed(GoBack)), MintFromSupply},
		"but not for a deleted plane":  {atRest(former, deleting, letGo, needed), DropFormer},

		"an old token is stored first":       {atRest(oldSecret, exposed, secret(Missing)), Store},
		"its Secret goes also without Coder": {atRest(oldSecret, exposed, coderDown), RemoveOldSecret},
		"but never before that":              {atRest(oldSecret, coderDown, secret(Missing), failed(Store)), Wait},
		"and then it is replaced":            {atRest(exposed), Renew},
		"also if it was let go of":           {atRest(exposed, gone, letGo, needed), Renew},

		"deletion first marks the token":   {atRest(deleting, letGo, needed, secret(Behind)), Store},
		"and waits for that":               {atRest(deleting, letGo, needed, secret(Behind), failed(Store)), Wait},
		"but not for the keys":             {atRest(deleting, letGo, needed), RemoveFinalizer},
		"a needless token goes first":      {atRest(deleting, letGo), Retire},
		"unless Coder is down":             {atRest(deleting, letGo, failed(Retire)), RemoveFinalizer},
		"the supplied token stands in":     {atRest(deleting, letGo, needed, rejected), TakeSupplied},
		"but not for one that was retired": {atRest(deleting, noToken, took(Retire)), RemoveFinalizer},
		"turning shared is as deletion":    {atRest(nowShared, letGo, needed), RemoveFinalizer},

		"an outliving token is not renewed": {atRest(gone, letGo, needed, renewalDue), Wait},
		"it goes with its last need":        {atRest(gone, letGo), Retire},
		"not at the first rejection":        {atRest(gone, letGo, needed, rejected), Wait},
		"but once it has expired":           {atRest(gone, letGoLongAgo, needed, rejected), Retire},
		"or a person deletes its Secret":    {atRest(gone, letGo, needed, secret(Missing)), Retire},
		"a namesake does not renew it":      {atRest(letGo, needed, renewalDue, noSupplied), Wait},
		"it needs a supplied token":         {atRest(letGo, needed), MintFromSupply},

		"a restored token awaits its control plane": {atRest(gone, renewalDue, sweepDue, exposed), Wait},
		"for as long as it works":                   {atRest(gone, rejected), Retire},
	} {
		if got := Decide(c.world).Step; got != c.want {
			t.Errorf("%s: got %q, want %q", title, got, c.want)
		}
	}
}

func TestWaking(t *testing.T) {
	failedTwice := atRest(renewalDue, failed(Renew), failed(Renew))
	soon := func(w *World) { w.Token.RenewAt = now.Add(3 * time.Second) }
	for title, c := range map[string]struct {
		world World
		want  Plan
	}{
		"to read the connection Secret":     {atRest(), Plan{Wake: now.Add(timing.Recheck)}},
		"for a renewal":                     {atRest(soon), Plan{Wake: now.Add(3 * time.Second)}},
		"never with nothing left":           {atRest(gone, noToken), Plan{}},
		"to retry":                          {failedTwice, Plan{Wait, now.Add(2 * time.Second), down}},
		"with no word of a failed sweep":    {atRest(sweepDue, failed(Sweep)), Plan{Wake: now.Add(time.Second)}},
		"nor of a step that is due no more": {atRest(failed(Renew)), Plan{Wake: now.Add(timing.Recheck)}},
	} {
		t.Run(title, func(t *testing.T) { fixture.Same(t, Decide(c.world), c.want) })
	}
}

func TestATeamLearnsNothingOfItsSourceButTheOffer(t *testing.T) {
	team, source := &v1alpha1.CoderControlPlane{}, atRest().Object
	team.Namespace = "team-a"
	team.Spec.SharedFrom = &v1alpha1.CoderControlPlaneSource{Namespace: "coder-keys", Name: "coder"}
	source.Status = atRest().Status(condition.Verdict{},
		Findings{List: &List{Version: "v2.37.0", UntrackedKeyCount: 3}})
	source.Spec.ShareWith = []string{"team-b"}
	missing := TeamStatus(team, nil, "coder-keys", now)
	fixture.Same(t, TeamStatus(team, source, "coder-keys", now), missing)
	fixture.Same(t, condition.Of(missing.Conditions).Reason.Condition(), v1alpha1.ConditionReconciling)

	source.Spec.ShareWith = append(source.Spec.ShareWith, team.Namespace)
	condition.Set(&source.Status.Conditions, false, condition.New(v1alpha1.ReasonNotOwner, "News of team-b."), 1, now)
	want := v1alpha1.CoderControlPlaneStatus{OperatorNamespace: "coder-keys", URL: url, Version: "v2.37.0"}
	condition.Set(&want.Conditions, false, condition.New(v1alpha1.ReasonControlPlaneNotReady,
		"Source coder-keys/coder is not ready: NotOwner. Its conditions tell those who run it what to do."), 0, now)
	fixture.Same(t, TeamStatus(team, source, "coder-keys", now), want)
}
