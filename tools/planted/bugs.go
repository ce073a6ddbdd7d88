package main

import "slices"

// bug is the removal of one safeguard.
type bug struct {
	safeguard string
	// file is below internal. It holds old exactly once.
	file, old, new string
}

const (
	steps   = "controller/gatewaykey/steps.go"
	prepare = "controller/gatewaykey/prepare.go"

	// These make a write unconditional, by giving it whatever version is stored.
	takeObjectVersion = `
		if live, _ := p.cluster.Key(ctx, p.name); live != nil { next.ResourceVersion = live.ResourceVersion }`
	takeSecretVersion = `
		if live, _ := p.cluster.Secret(ctx, client.ObjectKeyFromObject(next)); live != nil {
			next.UID, next.ResourceVersion = live.UID, live.ResourceVersion
		}`
)

// after adds code to the end of a statement.
func after(safeguard, file, statement, code string) bug {
	return bug{safeguard, file, statement, statement + code}
}

// never makes a condition false, and keeps its variables in use.
func never(safeguard, file, condition string) bug {
	return bug{safeguard, file, condition, "(false && (" + condition + "))"}
}

// always makes a condition true.
func always(safeguard, file, condition string) bug {
	return bug{safeguard, file, condition, "(true || (" + condition + "))"}
}

var bugs = slices.Concat(issuing, retiring, revoking, listing, moving, owning, sharing)

var issuing = []bug{
	{"the marker", "controller/gatewaykey/issue.go", "p.store(ctx, *plan.Step.Marked, plan.Events)",
		"func() error { p.object = p.object.DeepCopy(); p.object.Status = *plan.Step.Marked; return nil }()"},
	after("the version check on status", steps, "next.Status = status", takeObjectVersion),
	after("the version check on the Secret", steps, "sent := &corev1.Secret{Data: next.Data}", takeSecretVersion),
	{"the answer check", "coder/keys.go", "err = &Error{Kind: Mismatch,",
		"return CreatedKey{key, entry.Value}, budgetOf(header), nil; err = &Error{Kind: Mismatch,"},
	{"adoption after a crash", "lifecycle/attempt.go", "if !f.holdsNewerKey() {",
		"if f.Attempt == nil || !f.holdsNewerKey() {"},
	never("allowKeys", "route/route.go", "!own.Spec.AIGateway.AllowKeys"),
	always("suspension", "lifecycle/issue.go", "!f.spec().Suspend || f.currentIsRevoked()"),
	{"the settle window", "lifecycle/sweep.go", ".Add(SettleWindow)", ".Add(0)"},
	always("the fence", "lifecycle/sweep.go", "f.Secret.Fence >= f.status.NextSerial"),
	{"the report of a queue", "controller/gatewaykey/pass.go", "p.queued = true", "return endAt(plan.Wake), nil"},
	never("the wake-up on another's change", "controller/gatewaykey/ahead.go", "versionOf(seen) != versionOf(watched)"),
	{"the wake-up at a deadline", "lifecycle/conditions.go", "Wake: sum.wake", "Wake: time.Time{}"},
}

var retiring = []bug{
	{"the grace period", "lifecycle/retire.go", "ReplacedAt: *stampUp(f.Now)",
		"ReplacedAt: *stampUp(f.Now.Add(-f.spec().Rotation.GracePeriod()))"},
	always("the wait for a key in use", "lifecycle/retire.go", "listed.IsUnused()"),
	never("unbroken lists before a key is unused", "connection/poll.go",
		"c.view.Problem.Exists() || now.Sub(unbroken.Begun) > keylist.MaxAge"),
	after("the live read before a delete", prepare, "isCreate := step.Action == lifecycle.Create",
		"; if step.Action == lifecycle.Delete { p.fresh.object, p.fresh.secret = true, true }"),
	{"new reads after a slow step", prepare, "f.object, f.secret = false, false", ""},
	{"a grace period from the roll", "lifecycle/roll.go", "stampUp(report.RolledAt)", "stampUp(order.IssuedAt)"},
	{"the wait for a roll that is not sent", "lifecycle/retire.go", "f.rollPatienceEnd()", "time.Time{}"},
	{"a grace period from a resume", "lifecycle/retire.go", "ResumedAt = stampUp(f.Now)", "ResumedAt = nil"},
	never("the key that is newer than a restore", "lifecycle/retire.go", "f.isAheadOfStatus(key)"),
	{"the diagnosis of a restore", "lifecycle/killswitch.go", "key.Serial > f.status.CurrentKey.Serial && (",
		"false && ("},
}

var revoking = []bug{
	{"the kill switch", "lifecycle/issue.go", "f.killSwitchVerdict().Or(mismatch)", "mismatch"},
	always("what lifts the kill switch", "lifecycle/killswitch.go", "isNewTrigger || now != then"),
	never("the bound on a revocation's serial", "lifecycle/rules.go", "asked-maxSerialJump > s.NextSerial"),
	{"the end of an impossible status", "lifecycle/serials.go", "result{status: &status{}}", "result{}"},
	{"a revocation beside a slow roll", "controller/gatewaykey/pass.go", `if plan.Step.Action == "" {`,
		`if plan.Step.Action == "" || (plan.Order != nil && plan.Order.Scope == consumers.RollAll) {`},
	never("Retain", "lifecycle/delete.go", "f.isDeleting() && isRetained(f.spec(), f.status, key, heldID)"),
	{"the cleanup record", "lifecycle/delete.go", "(givesUp || f.createMayStillLand()",
		"!givesUp && (f.createMayStillLand()"},
	never("the cleanup record's day", "controller/cleanup/reconciler.go", "view.List.Begun.Before(p.job.KeepUntil)"),
	{"only Coder's own 404 means gone", "coder/keys.go", "Classify(err).Kind == NotFound",
		"kind := Classify(err).Kind; kind == NotFound || kind == NotCoder"},
}

var listing = []bug{
	always("the list after the need", prepare, "list.Tick > p.memory.need.since"),
	always("the list's freshness rule", "controller/gatewaykey/memory.go", "list.Tick > known.since"),
	{"an error is no empty list", "coder/keys.go", "return stamped, budgetOf(header), err",
		"return true, budgetOf(header), nil"},
	never("a proxy's [] is no empty list", "connection/poll.go", "list.Stamped && !stamped"),
	always("the wake-up on a changed list", "connection/poll.go", "list.sameKeys(before.List, interest)"),
	{"patience with a lagging list", "lifecycle/keys.go", ".Add(ListLag)", ".Add(0)"},
	never("a record for a key that no list showed", "lifecycle/keys.go",
		"!f.hasDeleted(key) && !f.hasReached(issued.Add(LateCreateWindow))"),
	never("the end of a kill switch that a lag pulled", "lifecycle/killswitch.go", "f.isListed(current.ID)"),
}

var moving = []bug{
	never("the deployment check", "lifecycle/deployment.go", "hasMoved && !isAccepted"),
	never("the check for a copy of Coder", "lifecycle/deployment.go", "f.mayBeCopy(was.URL, f.isHere)"),
	never("the deadline of a key in a former Coder", "controller/cleanup/reconciler.go", "p.spares(key, object)"),
	never("a revocation after a record's deadline is set", "controller/cleanup/reconciler.go",
		"lifecycle.IsSurelyCondemned(object, key)"),
	{"a revoked key's own record", "lifecycle/deployment.go", "min(below, f.status.RevokedBelowSerial)", "0"},
}

var owning = []bug{
	never("the exact-name rule", "keyname/keyname.go", "strconv.FormatInt(serial, 10) != digits"),
	always("ownership of the Secret", "keysecret/keysecret.go", "owns(object, secret, view.Key)"),
	after("the version check on finalizers", steps, "change(next, v1alpha1.KeyFinalizer)",
		`; next.ResourceVersion = ""`),
	always("consent to retire a handed-over key", "lifecycle/inherit.go", "f.Secret.RetireOldKey"),
	always("the wait for an inherited key in use", "lifecycle/inherit.go", "key.IsUnused()"),
	{"an inherited key outlasts a lagging list", "lifecycle/inherit.go",
		"UseGone && f.hasReached(graceEnd)", "UseGone"},
	after("the version check on the token Secret", "controller/controlplane/steps.go",
		"sent := &corev1.Secret{Data: secret.Data}", "; next := secret"+takeSecretVersion),
	never("the token sweep's bound", "token/credential.go", "serial >= belowSerial"),
	{"redaction", "controller/refusal.go", "values...)", "values[:0]...)"},
}

var sharing = []bug{
	{"tokens in the operator's namespace", "token/secret.go", "Namespace: operatorNamespace, Name: name",
		"Namespace: controlPlane.Namespace, Name: name"},
	always("the end of sharing", "route/route.go", "slices.Contains(plane.SharedWith(source), key.Namespace)"),
	after("untracked keys stay on the source", "plane/sharing.go",
		"offer := OfferOf(source)", `
		if source != nil && len(source.Status.UntrackedKeys) > 0 {
			offer.Version = source.Status.UntrackedKeys[0].Name
		}`),
	never("the live read before a token is given up", "controller/controlplane/needs.go",
		"s.seen[key.UID] != key.ResourceVersion"),
	{"turns for each namespace", "connection/turns.go", "party{lane, target.Loop, target.Name.Namespace}",
		"party{Paced, loop.GatewayKeys, \"\"}"},
}
