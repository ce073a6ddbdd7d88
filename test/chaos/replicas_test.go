//go:build chaos

package chaos

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// replicas stands in for a Deployment of two, and for all that can happen to its pods.
type replicas struct {
	t      *testing.T
	env    *harness.Env
	random *rand.Rand
	pods   [2]*pod
	// changing hears of each create or delete that reaches Coder while a strike waits for one.
	changing chan struct{}
	counts   map[string]int
}

type pod struct {
	*harness.Process
	metricsURL string
	paused     bool
	// deposed is true if another replica has led since this one did, so that it must exit.
	deposed bool
}

func startReplicas(t *testing.T, env *harness.Env) *replicas {
	r := &replicas{
		t: t, env: env, random: rand.New(rand.NewPCG(*seed, 0)),
		changing: make(chan struct{}), counts: map[string]int{},
	}
	for i := range r.pods {
		r.pods[i] = r.start()
	}
	return r
}

func (r *replicas) start() *pod {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.env.Must(err)
	address := listener.Addr().String()
	r.env.Must(listener.Close())
	process := r.env.StartProcess("--leader-elect-lease-duration="+lease.String(), "--log-level=debug",
		"--metrics-secure=false", "--metrics-bind-address="+address)
	return &pod{Process: process, metricsURL: "http://" + address + "/metrics"}
}

func (r *replicas) replaceExited() {
	for i, pod := range r.pods {
		select {
		case <-pod.Exited():
			if !pod.deposed {
				r.counts["exits with no strike"]++ // On a busy machine, a leader can miss so short a lease.
			}
			r.checkExit(pod)
			r.pods[i] = r.start()
		default:
		}
	}
}

// checkExit allows two ends: our signal, and the loss of the lease.
func (r *replicas) checkExit(pod *pod) {
	exit, _ := errors.AsType[*exec.ExitError](pod.Wait())
	if exit != nil && !exit.Exited() {
		return
	}
	r.counts["exits on a lost lease"]++
	losses := strings.Count(r.env.Logs(), "error: leader election lost")
	if exit == nil || exit.ExitCode() != 1 || losses < r.counts["exits on a lost lease"] {
		r.t.Fatalf("a replica ended, and not for a lost lease: %v", exit)
	}
}

// strike kills or pauses the leader, if possible in the middle of a create or delete.
func (r *replicas) strike() {
	work, offset, pause, kind := r.upTo(time.Second), r.upTo(2*coderLatency), r.upTo(*lease/2), r.random.IntN(10)
	leader := r.awaitLeader()
	time.Sleep(work)
	select {
	case <-r.changing:
		r.counts["strikes during a create or delete"]++
		time.Sleep(offset)
	case <-time.After(time.Second):
	}

	switch {
	case kind < 5:
		r.counts["kills"]++
		leader.deposed = true
		r.signal(leader, syscall.SIGKILL)
		<-leader.Exited()
	case kind < 8:
		r.counts["pauses past the lease"]++
		r.signal(leader, syscall.SIGSTOP)
		r.awaitLeader()
		time.Sleep(pause) // The successor gets ahead.
		leader.deposed = true
		r.signal(leader, syscall.SIGCONT)
	default:
		r.counts["short pauses"]++
		r.signal(leader, syscall.SIGSTOP)
		time.Sleep(pause)
		r.signal(leader, syscall.SIGCONT)
	}
}

func (r *replicas) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit)))
}

func (r *replicas) signal(pod *pod, signal syscall.Signal) {
	pod.paused = signal == syscall.SIGSTOP
	if err := pod.Signal(signal); err != nil {
		r.counts["signals that came too late"]++
	}
}

func (r *replicas) notice(request codersim.Request) {
	if request.Call == codersim.CreateKey || request.Call == codersim.DeleteKey {
		select {
		case r.changing <- struct{}{}:
		default:
		}
	}
}

// awaitLeader waits until exactly one running replica believes that it leads.
func (r *replicas) awaitLeader() *pod {
	var leaders []*pod
	r.env.Eventually("one replica leads", func() bool {
		time.Sleep(100 * time.Millisecond) // Scrapes are not free.
		r.replaceExited()
		leaders = slices.DeleteFunc(slices.Clone(r.pods[:]), func(pod *pod) bool { return pod.paused || !r.leads(pod) })
		return len(leaders) == 1
	})
	return leaders[0]
}

// leads asks the replica, because the lease names no process. One that is starting or exiting does not answer.
func (r *replicas) leads(pod *pod) bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(pod.metricsURL)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	leads := err == nil && strings.Contains(string(metrics), `leader_election_master_status{name="coder-keys"} 1`)
	if leads {
		r.env.CheckNoSecrets("the leader's metrics", string(metrics))
	}
	return leads
}
