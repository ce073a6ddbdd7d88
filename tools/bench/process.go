package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"coder-key-operator/internal/timing"
)

// clockTick is the unit of CPU time in /proc, on every Linux.
const clockTick = 10 * time.Millisecond

// A process is the built operator, with default flags apart from ports.
type process struct {
	*os.Process
	profiles, probeAddress, pprofAddress string
	ending                               atomic.Bool
	exited                               chan struct{}

	reading sync.Mutex
	// issued has the time of each object's latest key in the log.
	issued map[string]time.Time
	// log is the operator's output, and unread the end of it that is not a whole line yet.
	log    *os.File
	unread []byte
}

// startOperator returns when the operator is ready, which a standby is too.
func (s *site) startOperator() *process {
	p := &process{
		profiles: s.bench.profiles, probeAddress: must(s.ReserveAddress()), pprofAddress: "0",
		exited: make(chan struct{}), issued: map[string]time.Time{},
	}
	if p.profiles != "" {
		check(os.MkdirAll(p.profiles, 0o750))
		p.pprofAddress = must(s.ReserveAddress())
	}
	output := must(os.CreateTemp(cmp.Or(p.profiles, s.Dir), "operator-*.log"))
	defer output.Close()
	p.log = must(os.Open(output.Name()))
	cmd := s.Command(s.ctx, s.bench.binary, "operator",
		"--health-probe-bind-address="+p.probeAddress, "--pprof-bind-address="+p.pprofAddress)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.identity.Kubeconfig, "POD_NAMESPACE="+operatorNamespace)
	cmd.Stderr = output
	check(cmd.Start())
	p.Process = cmd.Process
	go func() {
		defer close(p.exited)
		if err := cmd.Wait(); !p.ending.Load() {
			text := must(os.ReadFile(output.Name()))
			log.Fatalf("FAILED: the operator exited (%v); its log ends:\n%s", err, text[max(0, len(text)-3000):])
		}
	}()
	await("the operator is ready", 20*time.Millisecond, func() bool {
		_, err := get(p.probeAddress + "/readyz")
		return err == nil
	})
	return p
}

func (p *process) kill()     { p.end(syscall.SIGKILL) }
func (p *process) shutDown() { p.end(syscall.SIGTERM) }

func (p *process) end(signal syscall.Signal) {
	p.ending.Store(true)
	check(p.Signal(signal))
	<-p.exited
	check(p.log.Close())
}

// awaitStatus returns when the operator had stored the last of some objects' new keys in status. It logs each key
// right after that write. A watch would tell the same, but would add to the work that is being timed.
func (p *process) awaitStatus(names []string, since time.Time) (last time.Time) {
	left := sets.New(names...)
	await("status names each new key", 20*time.Millisecond, func() bool {
		p.reading.Lock()
		defer p.reading.Unlock()
		p.unread = append(p.unread, must(io.ReadAll(p.log))...)
		whole := p.unread[:bytes.LastIndexByte(p.unread, '\n')+1]
		p.unread = p.unread[len(whole):]
		for line := range bytes.Lines(whole) {
			var entry struct {
				Time                   time.Time
				Event, Namespace, Name string
			}
			if json.Unmarshal(line, &entry) == nil && entry.Event == "KeyIssued" {
				p.issued[entry.Namespace+"/"+entry.Name] = entry.Time
			}
		}
		for name := range left {
			if at := p.issued[name]; at.After(since) {
				left.Delete(name)
				last = timing.Latest(last, at)
			}
		}
		return left.Len() == 0
	})
	return last
}

func (p *process) cpu() time.Duration { return cpuOf(p.Pid) }

// cpuOf is the user and system time since a process started.
func cpuOf(pid int) time.Duration {
	fields := fieldsAfter(pid, "stat", ") ")
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * clockTick
}

// memory is anonymous memory. The rest is the binary's own pages, which the kernel can drop.
func (p *process) memory() mebibytes {
	return mebibytes(must(strconv.Atoi(fieldsAfter(p.Pid, "status", "RssAnon:")[0]))) / 1024
}

func fieldsAfter(pid int, file, mark string) []string {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)))), mark)
	return strings.Fields(rest)
}

// awaitQuiet waits until the operator uses next to no CPU, so that one burst's leftovers do not slow the next.
func (p *process) awaitQuiet() {
	// For so long the operator may idle before it sends a burst's Events, or looks for a first key's older pods.
	const putOff = 2 * time.Second
	begun, last := time.Now(), -time.Hour
	await("the operator is quiet", 500*time.Millisecond, func() bool {
		before := last
		last = p.cpu()
		return last-before <= clockTick && time.Since(begun) > putOff
	})
}

// A footprint is what the operator has used from its start until it fell quiet.
type footprint struct {
	cpu         time.Duration
	peak, after mebibytes
}

// measure follows the operator through some work, and saves profiles under a name if they were asked for.
func (p *process) measure(name string, work func()) (used footprint) {
	if p.profiles != "" {
		// The profiler must know its duration beforehand. go tool pprof merges the pieces.
		piece := 0
		defer repeat(0, func() {
			piece++
			p.saveProfile(fmt.Sprintf("%s-cpu-%d", name, piece), "profile?seconds=3")
		})()
		defer p.saveProfile(name+"-heap", "heap?gc=1")
	}
	used.peak = p.peakDuring(func() { work(); p.awaitQuiet() })
	used.cpu, used.after = p.cpu(), p.memory()
	return used
}

func (p *process) peakDuring(work func()) (peak mebibytes) {
	stop := repeat(50*time.Millisecond, func() { peak = max(peak, p.memory()) })
	work()
	stop()
	return max(peak, p.memory())
}

func (p *process) saveProfile(name, query string) {
	profile := must(get(p.pprofAddress + "/debug/pprof/" + query))
	check(os.WriteFile(filepath.Join(p.profiles, name+".pprof"), profile, 0o600))
}

// repeat calls do in the background until it is stopped.
func repeat(pause time.Duration, do func()) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for ; !stopped.Load(); time.Sleep(pause) {
			do()
		}
	})
	return func() { stopped.Store(true); running.Wait() }
}

func get(address string) ([]byte, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get("http://" + address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", address, response.Status)
	}
	return io.ReadAll(response.Body)
}
