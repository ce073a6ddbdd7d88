package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

type demo struct {
	*stage
	// outsider is a gateway that the operator cannot restart.
	outsider *codersim.Gateway
}

func runDemo(s *session) {
	start := time.Now()
	d := &demo{stage: newStage(s, harness.Options{})}
	d.issue()
	d.connect()
	d.rotate()
	d.retire()
	d.loseAnswer()
	d.stickRollout()
	d.killSwitch()
	d.delete()
	fmt.Printf("\nThat was %.0f days in %.0f seconds. To try it yourself: make sandbox\n",
		d.Clock.Now().Sub(start).Hours()/24, time.Since(start).Seconds())
}

func (d *demo) issue() {
	d.step("Share a connection to Coder with a team, and ask for a key there. It arrives in a Secret.")
	d.applySamples()
	d.say("The team's namespace has its key, and no token:")
	d.kubectl("get", "secrets", "-o", "name")
	d.confirm("live key in the Secret: #0; keys in Coder: #0")
}

func (d *demo) connect() {
	d.step("Gateways connect with it: three pods, and one on a machine outside the cluster.")
	d.applyGateway()
	d.AwaitRollout(d.kubelet, gatewayName)
	d.startOutsider()
	d.kubectl("get", "deployments")
}

func (d *demo) rotate() {
	d.step("30 days pass. The key rotates, and the operator rolls the pods that use it.")
	due := d.Key(keyName).Status.NextRotationTime
	// A token renewal falls on the last day. If it overtook the create, that would cost a serial.
	d.Pass(due.Sub(d.Clock.Now()) - time.Hour)
	d.Pass(due.Sub(d.Clock.Now()) - time.Second)
	d.kubelet.TakeStats()
	d.awaitKey(1)
	d.kubectl("rollout", "status", "deployment/"+gatewayName)
	d.confirm("live key in the Secret: #1; keys in Coder: #0 #1")
	d.confirmTraffic("the rolling restart")
}

func (d *demo) retire() {
	d.step("The grace hour ends. The outside gateway still uses the old key, so it stays.")
	d.PassGrace(keyName)
	d.awaitReason(v1alpha1.ReasonWaitingForConsumers)
	d.Must(d.outsider.Request())
	d.confirm("live key in the Secret: #1; keys in Coder: #0 #1")

	d.step("Someone restarts that gateway. Coder sees the old key go quiet, and it is retired.")
	d.outsider.Stop(0)
	d.startOutsider()
	d.awaitReason(v1alpha1.ReasonReady)
	d.confirm("live key in the Secret: #1; keys in Coder: #1")
	d.outsider.Stop(0)
}

func (d *demo) loseAnswer() {
	d.step("Rotate by hand. Coder creates key #2 but its answer is lost, so the operator makes #3.")
	d.Coder.Inject(codersim.CreateKey, codersim.AnswerLost, 1)
	d.trigger("one")
	d.awaitKey(3)
	d.confirm("live key in the Secret: #3; keys in Coder: #1 #2 #3")
	d.say("An hour later, the stray key and the replaced one are gone.")
	d.PassGrace(keyName)
	d.confirm("live key in the Secret: #3; keys in Coder: #3")
	d.confirmTraffic("steps 4 to 6")
}

func (d *demo) stickRollout() {
	d.step("Rotate again, but a quota keeps the new pods from starting. The operator says so, long before the " +
		"deadline.")
	mend := d.ExhaustQuota()
	d.trigger("two")
	d.awaitReason(v1alpha1.ReasonRolloutStuck)
	d.say("%s", harness.Ready(d.Key(keyName).Status.Conditions).Message)
	d.confirm("live key in the Secret: #4; keys in Coder: #3 #4")
	d.say("Someone raises the quota. The rollout finishes, and the stall ends by itself.")
	mend()
	d.awaitKey(4)
	d.awaitReason(v1alpha1.ReasonWaitingForGracePeriod)
	d.PassGrace(keyName)
	d.confirm("live key in the Secret: #4; keys in Coder: #4")
	d.confirmTraffic("the stuck rollout")
}

func (d *demo) killSwitch() {
	d.step("The kill switch: an administrator deletes the key in Coder. A day later it is still revoked.")
	d.Coder.DeleteKey(d.Key(keyName).Status.CurrentKey.ID)
	d.RunFor(20 * time.Second)
	d.Pass(24 * time.Hour)
	d.awaitReason(v1alpha1.ReasonKeyDeletedExternally)
	d.confirm("live key in the Secret: none; keys in Coder: none")
	if running := len(d.kubelet.Keys()); running > 0 {
		d.session.Fatalf("%d gateways still run on the deleted key", running)
	}
	d.say("ok: every gateway has exited")
	d.say("Only a person's new trigger brings a new key.")
	d.trigger("three")
	d.awaitKey(5)
	d.confirm("live key in the Secret: #5; keys in Coder: #5")
}

func (d *demo) delete() {
	d.step("Delete the objects. The operator leaves nothing in Coder.")
	d.kubectl("delete", "-f", "config/samples/", "--timeout=1m")
	d.kubectl("delete", "-n", d.OperatorNamespace, "-f", "config/samples/source/", "--timeout=1m")
	d.Eventually("the Secret is gone", func() bool { return d.Gone(&corev1.Secret{ObjectMeta: d.Meta(keyName)}) })
	d.confirm("live key in the Secret: none; keys in Coder: none")
	d.Until("the operator's tokens are gone", time.Minute, func() bool { return len(d.Coder.MintedTokenNames()) == 0 })
	d.say("ok: the operator made %d tokens for itself, and none is left", d.Coder.Count(codersim.MintToken))
}

func (d *demo) startOutsider() {
	d.outsider = d.Coder.StartGateway(string(d.Secret(keyName).Data[v1alpha1.KeyData]))
	d.Must(d.outsider.Request())
}

func (d *demo) trigger(value string) {
	d.kubectl("patch", "coderaigatewaykey", keyName, "--type=merge", "-p",
		fmt.Sprintf(`{"spec":{"rotation":{"trigger":%q}}}`, value))
}

// awaitKey runs the clock until the key with this serial is in the Secret and in every pod.
func (d *demo) awaitKey(serial int64) {
	d.Until(fmt.Sprintf("key #%d is current", serial), time.Minute, func() bool {
		current := d.Key(keyName).Status.CurrentKey
		return current != nil && current.Serial == serial
	})
	d.AwaitRollout(d.kubelet, gatewayName)
}

func (d *demo) awaitReason(reason v1alpha1.Reason) {
	d.Until("the reason is "+string(reason), 10*time.Minute, func() bool {
		return harness.Reason(d.Key(keyName).Status.Conditions) == reason
	})
	d.showStatus()
}

func (d *demo) confirmTraffic(period string) {
	stats := d.kubelet.TakeStats()
	result := fmt.Sprintf("%d of %d gateway requests failed during %s", stats.FailedRequests, stats.Requests, period)
	if stats.FailedRequests > 0 || stats.Requests == 0 {
		d.session.Fatalf("%s", result)
	}
	d.say("ok: %s", result)
}
