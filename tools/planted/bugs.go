package main

// bug is the removal of one safeguard.
type bug struct {
	safeguard string
	// file is below internal. It holds old exactly once.
	file, old, new string
}

const (
	steps = "controller/gatewaykey/steps.go"

	// These make a write unconditional, by giving it whatever version is stored.
	takeObjectVersion = "\nif live, _ := p.cluster.Key(ctx, p.name); live != nil { next.ResourceVersion = live.ResourceVersion }"
	takeSecretVersion = "\nif live, _ := p.cluster.Secret(ctx, struct{ Namespace, Name string }{next.Namespace, next.Name}); live != nil {" +
		" next.UID, next.ResourceVersion = live.UID, live.ResourceVersion }"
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

var bugs = []bug{
	{"the marker", steps, "if plan.Store {",
		"if plan.Step.Action == lifecycle.Create { p.object = p.object.DeepCopy(); p.object.Status = plan.Status } else if plan.Store {"},
	after("the version check on status", steps, "next.Status = plan.Status", takeObjectVersion),
	after("the version check on the Secret", steps, "sent := &corev1.Secret{Data: next.Data}", takeSecretVersion),
	after("the version check on finalizers", steps, "change(next, v1alpha1.KeyFinalizer)", `; next.ResourceVersion = ""`),
	after("the version check on the token Secret", "controller/controlplane/secret.go", "sent := &corev1.Secret{Data: next.Data}", takeSecretVersion),
	after("the version check on a workload", "controller/gatewaykey/restart.go", "for _, workload := range workloads {", `workload.ResourceVersion = ""`),
	{"the live read before a delete", "lifecycle/retire.go", "d.doLive(Step{Action: Delete", "d.do(Step{Action: Delete"},
	always("the list's freshness rule", "lifecycle/evidence.go", "d.list.Tick > since"),
	never("the list after the need", "lifecycle/evidence.go", "d.list.Tick <= need.since"),
	{"the settle window", "lifecycle/sweep.go", ".Add(SettleWindow)", ".Add(0)"},
	always("the fence", "lifecycle/sweep.go", "d.Secret.Fence >= d.status.NextSerial"),
	{"the grace period", "lifecycle/account.go", "ReplacedAt: stampUp(d.Now)", "ReplacedAt: stampUp(d.Now.Add(-d.spec.Rotation.GracePeriod()))"},
	always("the wait for a key in use", "lifecycle/retire.go", "k.StillFor >= UnusedAfter"),
	never("unbroken lists before a key is unused", "connection/poll.go", "c.view.Problem.Exists() || now.Sub(unbroken.Begun) > lifecycle.MaxListAge"),
	never("the deployment check", "lifecycle/deployment.go", "!accepted && !d.deleting"),
	never("the exact-name rule", "keyname/keyname.go", "strconv.FormatInt(serial, 10) != digits"),
	always("ownership of the Secret", "keysecret/keysecret.go", "owns(object, secret, view.Key)"),
	{"only Coder's own 404 means gone", "coder/keys.go", "Classify(err).Kind == NotFound", "kind := Classify(err).Kind; kind == NotFound || kind == NotCoder"},
	{"an error is no empty list", "coder/keys.go", "return KeyList{}, budgetOf(header), err", "return KeyList{Stamped: true}, budgetOf(header), nil"},
	never("a proxy's [] is no empty list", "connection/poll.go", "list.Stamped && !listed.Stamped"),
	never("the answer check", "coder/keys.go",
		"created.Name != name || !created.valid() || !LooksLikeKey(created.Value) || !created.Matches(created.Value)"),
	{"the kill switch", "lifecycle/account.go", "d.status.KillSwitchGeneration = d.Object.Generation", ""},
	never("allowKeys", "lifecycle/obstacles.go", "!d.ControlPlane.AllowKeys"),
	{"allowKeys as more than a report", "lifecycle/obstacles.go", "block(v1alpha1.ReasonNotAllowed,", "d.report(v1alpha1.ReasonNotAllowed,"},
	never("suspension", "lifecycle/issue.go", "d.spec.Suspend && !d.currentIsStolen()"),
	{"adoption after a crash", "lifecycle/account.go", "if held == nil || !held.Intact ||", "if d.Memory.Attempt == nil || held == nil || !held.Intact ||"},
	never("Retain", "lifecycle/finalize.go", "wanted && d.deleting"),
	{"the cleanup record", "lifecycle/finalize.go", "abandoned || d.createMayStillLand()", "d.createMayStillLand()"},
	never("the cleanup record's day", "controller/cleanup/reconciler.go", "view.List.Begun.Before(job.KeepUntil)"),
	never("the token sweep's bound", "token/credential.go", "serial >= belowSerial"),
	{"redaction", "controller/refusal.go", "values...)", "values[:0]...)"},
	always("the wake-up on a changed list", "connection/poll.go", "list.sameKeys(before.List, owner)"),
	{"the wake-up at a deadline", "lifecycle/decide.go", "timing.Earliest(d.plan.Wake, deadline)", "timing.Earliest(d.plan.Wake)"},
}
