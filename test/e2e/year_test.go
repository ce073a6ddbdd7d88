//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// stride is how far the clock jumps while no key retires. A year has two million polls, too many to run through.
const stride = 3 * time.Hour

// coderIsDown for 6 hours in every 11 days, and for 2 days when the third rotation is due.
func coderIsDown(elapsed time.Duration) bool {
	return elapsed%(11*day) >= 11*day-6*time.Hour || (elapsed >= 89*day && elapsed < 91*day)
}

// operatorIsDown for 3 hours in every 13 days, and for 2 days when the seventh rotation is due.
func operatorIsDown(elapsed time.Duration) bool {
	return elapsed%(13*day) >= 13*day-stride || (elapsed >= 210*day && elapsed < 212*day)
}

func TestAYearUnattended(t *testing.T) {
	env := start(t, harness.Options{})
	node, gateway := deployGateway(env, 2)
	// Otherwise a rotation could fall due just before a jump, which would cut its rollout in two.
	defer env.Clock.Pause()()
	begin, realBegin := env.Clock.Now(), time.Now()
	var coderDown, operatorDown bool
	var outages, restarts, overtaken int
	leastTokenLife := codersim.DefaultTokenLifetime
	keys := []string{env.KeyInSecret(keyName)}

	for elapsed := stride; elapsed <= 365*day; elapsed += stride {
		token, rejected := workingToken(t, env), rejectedLists(env)
		env.Jump(begin.Add(elapsed).Sub(env.Clock.Now()))
		leastTokenLife = min(leastTokenLife, token.ExpiresAt.Sub(env.Clock.Now()))

		if down := coderIsDown(elapsed); down != coderDown {
			env.Coder.SetDown(down)
			if coderDown = down; down {
				outages++
			}
			env.RunFor(time.Minute)
		}
		if down := operatorIsDown(elapsed); down != operatorDown {
			if operatorDown = down; down {
				env.StopOperator()
			} else {
				env.StartOperator()
				env.Settle()
				restarts++
			}
		}
		if len(env.Key(keyName).Status.RetiringKeys) > 0 {
			env.RunFor(5 * time.Minute)
		}
		// A renewal may delete the token of the one list that is on its way.
		if rejectedLists(env) > rejected && workingToken(t, env).ID != token.ID {
			overtaken++
		}
		key := env.KeyInSecret(keyName)
		if key == "" || leastTokenLife <= 0 {
			t.Fatalf("after %s: the Secret's live key is %q, and the token had %s to live", elapsed, key,
				leastTokenLife)
		}
		keys = slices.Compact(append(keys, key))
	}

	env.AwaitReason(keyName, v1alpha1.ReasonReady)
	expect(t, "rotations", len(keys)-1, 12)
	expect(t, "keys in Coder", env.Coder.KeyNames(), []string{env.KeyInSecret(keyName)})
	expect(t, "minted tokens in Coder", env.Coder.MintedTokenNames(), []string{workingToken(t, env).Name})
	expect(t, "exits on a deleted key", node.TakeStats().DeletedKeyExits, 0)
	expect(t, "rollouts", countRollouts(env, gateway), 12)
	expect(t, "lists with a rejected token", rejectedLists(env), overtaken)
	minted := env.Coder.Counts()[codersim.Outcome{Call: codersim.MintToken, Status: http.StatusCreated}]
	t.Logf("%d rotations, %d outages of Coder, %d operator restarts, %d tokens minted, none closer than %s to "+
		"expiry; %s of real time",
		len(keys)-1, outages, restarts, minted,
		leastTokenLife.Round(time.Hour), time.Since(realBegin).Round(time.Second))
}

func rejectedLists(env *harness.Env) int {
	return env.Coder.Counts()[codersim.Outcome{Call: codersim.ListKeys, Status: http.StatusUnauthorized}]
}

// workingToken returns Coder's record of the token in the operator's Secret.
func workingToken(t *testing.T, env *harness.Env) codersim.Token {
	t.Helper()
	value := string(tokenSecret(env).Data[v1alpha1.TokenData])
	tokens := env.Coder.Tokens()
	i := slices.IndexFunc(tokens, func(token codersim.Token) bool { return token.Value == value })
	if i < 0 {
		t.Fatal("Coder does not have the token in the operator's Secret")
	}
	return tokens[i]
}
