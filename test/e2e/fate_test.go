//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func TestCodersThatHangDelayNoRevocationAtAnother(t *testing.T) {
	calls := []codersim.Call{codersim.CreateKey, codersim.ListKeys, codersim.BuildInfo}
	for _, call := range calls {
		t.Run(fmt.Sprint("4 on ", call), func(t *testing.T) { revokeBesideHangs(t, 4, call) })
	}
	t.Run("40", func(t *testing.T) { revokeBesideHangs(t, 40, calls...) })
}

func revokeBesideHangs(t *testing.T, coders int, calls ...codersim.Call) {
	env := harness.New(t, harness.Options{RealClock: true})
	env.Connect()
	env.CreateKey(keyName)
	stolen := env.AwaitReason(keyName, v1alpha1.ReasonReady).Status.CurrentKey.Name

	var sick []*harness.Coder
	var hanging atomic.Int64
	for i := range coders {
		name, server := fmt.Sprint("sick-", i), env.NewCoder(codersim.Options{})
		count := sync.OnceFunc(func() { hanging.Add(1) })
		server.InjectFunc(func(request codersim.Request) codersim.Fault {
			if request.Call != calls[i%len(calls)] {
				return codersim.NoFault
			}
			count()
			return codersim.Hang
		})
		sick = append(sick, server)
		secret := env.ConnectionSecret(server)
		secret.ObjectMeta = env.Meta(name)
		env.Create(secret)
		env.Create(&v1alpha1.CoderControlPlane{ObjectMeta: env.Meta(name), Spec: v1alpha1.CoderControlPlaneSpec{
			ConnectionSecretName: name, AIGateway: v1alpha1.CoderControlPlaneAIGateway{AllowKeys: true},
		}})
		for j := range 50 {
			env.CreateKey(fmt.Sprint(name, "-", j), func(spec *keySpec) { spec.ControlPlaneRef.Name = name })
		}
	}
	env.Eventually("a call hangs in each", func() bool { return hanging.Load() == int64(coders) })

	start := time.Now()
	env.EditKey(keyName, func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 1 })
	env.Eventually("the key is revoked", func() bool { return !slices.Contains(env.Coder.KeyNames(), stolen) })
	took := time.Since(start)
	t.Logf("the revocation took %s", took.Round(time.Millisecond))
	expect(t, "it took less than one create that hangs", took < coder.CreateTimeout, true)
	for _, server := range sick {
		expect(t, "keys in a Coder that hangs", server.KeyNames(), nil)
	}
}
