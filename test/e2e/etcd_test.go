//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

func isReady(address string) bool {
	response, err := http.Get("http://" + address + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func TestBothReplicasHealAfterEtcdIsRestored(t *testing.T) {
	t.Parallel()
	own, err := cluster.Start(t.Context(), cluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Stop)
	env := harness.New(t, harness.Options{Cluster: own, Stopped: true, RealClock: true})
	var replicas []*harness.Process
	var probes []string
	for range 2 {
		address, err := own.ReserveAddress()
		env.Must(err)
		// With so long a lease the leader outlasts the outage, and no restart hides a cache that is dead.
		replicas = append(replicas,
			env.StartProcess("--health-probe-bind-address="+address, "--leader-elect-lease-duration=90s"))
		probes = append(probes, address)
		env.Eventually("the replica is ready", func() bool { return isReady(address) })
	}
	env.Connect()
	env.CreateKey(keyName)
	env.AwaitReason(keyName, v1alpha1.ReasonReady)

	snapshot, err := own.Snapshot()
	env.Must(err)
	// That takes the watches further ahead than the lease's renewals will bring etcd during the test.
	for i := range 300 {
		key := env.Key(keyName)
		env.Edit(key, func() { key.Labels = map[string]string{"write": fmt.Sprint(i)} })
	}
	env.Must(own.Restore(t.Context(), snapshot))
	expect(t, "labels after the restore", env.Key(keyName).Labels, nil)

	revoke := func(when string) {
		start, stolen := time.Now(), env.Key(keyName).Status.CurrentKey
		env.EditKey(keyName, func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = stolen.Serial + 1 })
		env.Eventually("the key is revoked and replaced "+when, func() bool {
			return !slices.Contains(env.Coder.KeyNames(), stolen.Name) &&
				env.Key(keyName).Status.CurrentKey.Serial > stolen.Serial
		})
		t.Logf("a revocation %s took %s", when, time.Since(start).Round(time.Millisecond))
	}
	revoke("after the restore")
	env.Eventually("both replicas are ready", func() bool { return isReady(probes[0]) && isReady(probes[1]) })
	env.Must(replicas[0].Signal(syscall.SIGTERM))
	env.Must(replicas[0].Wait())
	revoke("by the second replica")
}
