package simulation

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// call is a request of the operator's, to Kubernetes or, if coder is set, to Coder.
type call struct {
	memkube.Call
	coder *deployment
	// method and route are those of a request to Coder. The route holds no ID.
	method, route string
	// space is the namespace of the object that it is made for.
	space string
}

const (
	keysRoute   = "/ai-gateway/keys"
	tokensRoute = "/users/me/keys"
)

func (c call) String() string {
	if c.coder != nil {
		return c.method + " " + c.coder.host + c.route
	}
	return fmt.Sprint(c.Verb, " ", c.Kind, " ", nameIn(c.Name.Namespace, c.Name.Name))
}

func (c call) mutates() bool {
	if c.coder != nil {
		return c.method != http.MethodGet
	}
	return c.Verb != memkube.Read && c.Verb != memkube.DryRun
}

func (c call) isKeys(method string) bool { return c.method == method && c.route == keysRoute }

func (c call) rolls() bool { return c.coder == nil && c.Kind == memkube.Workloads && c.mutates() }

func (c call) writesSecret() bool {
	return c.coder == nil && c.Kind == memkube.Secrets && c.Verb != memkube.Read
}

// intercept is where a task gives way to others, and where faults strike.
func (w *world) intercept(c call, apply func() error) error {
	t := w.actor
	c.space = t.slot.Name.Namespace
	t.pause()
	// A write may land after its task has ended, and is still that task's.
	applyAsTask := func() error {
		actor := w.actor
		w.actor = t
		defer func() { w.actor = actor }()
		return apply()
	}

	counts := !t.routine || c.mutates() || w.now.Equal(w.episodeStart)
	var fault *fault
	if counts {
		fault = w.strikeFor(c)
		t.slot.struck = t.slot.struck || fault != nil
	}
	if w.tracing && (counts || fault != nil) {
		w.tracef("%s %s #%d: %s", t.process.name, t.slot.Loop, len(w.calls), c)
	}
	if counts {
		w.calls = append(w.calls, c)
	}
	if fault = cmp.Or(fault, w.troubleFor(c)); fault == nil {
		return apply()
	}
	return fault.strike(w, t, c, applyAsTask)
}

func (w *world) strikeFor(c call) *fault {
	for i, strike := range w.episode.Faults {
		if fault := mustFind(w.faults, strike.Fault); strike.Call <= len(w.calls) && fault.fits(c) {
			w.episode.Faults = slices.Delete(w.episode.Faults, i, i+1)
			return fault
		}
	}
	return nil
}

func (w *world) callKubernetes(request memkube.Call, apply func() error) error {
	return w.intercept(call{Call: request}, func() error {
		err := apply()
		if err != nil {
			w.tracef("   %v", err)
		} else if request.Kind == memkube.Secrets && request.Verb != memkube.DryRun {
			w.actor.secretRead = w.step
		}
		return err
	})
}

// network carries the operator's requests to the simulated Coders.
type network struct{ w *world }

func (n network) RoundTrip(request *http.Request) (response *http.Response, err error) {
	w := n.w
	c := call{method: request.Method, route: strings.TrimPrefix(request.URL.Path, "/api/v2")}
	isAsked := func(d *deployment) bool { return d.host == request.URL.Host }
	c.coder = w.coders[slices.IndexFunc(w.coders, isAsked)]
	var id string
	if dir, last := path.Split(c.route); dir == keysRoute+"/" || (dir == tokensRoute+"/" && last != "tokens") {
		c.route, id = path.Clean(dir), last
	}
	w.checkTokenStaysHome(c.coder, request.Header.Get("Coder-Session-Token"))

	err = w.intercept(c, func() error {
		w.checkRequest(c, id)
		response, err = c.coder.RoundTrip(request) //nolint:bodyclose // The operator's client closes it.
		if err == nil && response.StatusCode == http.StatusOK && c.isKeys(http.MethodGet) {
			w.observeList(c.coder)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// misanswer has Coder spoil the next answer.
func misanswer(c call, how codersim.Fault, apply func() error) error {
	c.coder.Inject(codersim.AnyCall, how, 1)
	defer c.coder.ClearFaults() // A Coder that is down has not used it up.
	return apply()
}
