package connection

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/loop"
)

// View is a connection at one moment. Its parts belong together: the list is of the deployment that the client reaches.
type View struct {
	Client *coder.Client
	// List is the latest list that succeeded, or nil.
	List *KeyList
	// Problem says why there is no client, or why the latest list failed.
	Problem      condition.Verdict
	ProblemSince time.Time
	// Exhausted is true while the rate limit leaves no room even for urgent calls.
	Exhausted bool
	// Rationed is true while paced creates wait for Coder's rate limit, which can take minutes.
	Rationed bool
	// OnlyRevokes is true if the client's token has been let go of.
	OnlyRevokes bool
}

// Settled is false until this process has found out whether the connection works.
func (v View) Settled() bool { return v.List != nil || v.Problem.Exists() }

// Connection is the live state of one token at one Coder, however many namespaces share it.
type Connection struct {
	registry *Registry
	name     types.NamespacedName

	mu   sync.Mutex
	view View
	// followers are woken when their keys change, or the connection's health.
	followers map[loop.Target]Interest
	// awaiting are woken once, when the next list ends.
	awaiting map[loop.Target]struct{}
	schedule schedule
	ration   ration
	turns    turns
	server   *server
	// lastCreated is the ID of the latest key created through this connection.
	lastCreated string
	onlyRevokes bool
}

// View returns the present state.
func (c *Connection) View() View {
	c.mu.Lock()
	defer c.mu.Unlock()
	view := c.view
	now := c.registry.now()
	view.OnlyRevokes = c.onlyRevokes
	view.Exhausted = c.ration.isExhausted(now)
	view.Rationed = c.ration.isShort(c.turns.paced, now)
	return view
}

// Use switches to a client. The list carries over only if the client is known to reach the same deployment.
func (c *Connection) Use(client *coder.Client, deploymentID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := c.view.List
	switch {
	case c.view.Client == client:
		return
	case list != nil && !c.view.Problem.Exists() && list.URL == client.Endpoint().URL &&
		list.DeploymentID == deploymentID:
		c.view.Client = client
	default:
		c.reset(client, condition.Verdict{})
	}
	c.wakeLister()
}

// Confine follows Use, and says whether the token only revokes. The cache tells that too, but may show a successor
// that the connection does not use yet.
func (c *Connection) Confine(onlyRevokes bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.onlyRevokes != onlyRevokes {
		c.onlyRevokes = onlyRevokes
		c.wakeFollowers()
	}
}

// Fail leaves the connection with no client, for the given reason.
func (c *Connection) Fail(problem condition.Verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view.Client != nil || c.view.Problem != problem {
		c.reset(nil, problem)
	}
}

// AwaitList wakes a target when a list newer than the one it has seen ends, or fails. If fresh is set, a list begins
// as soon as the ration allows, unless one is under way. So all who ask meanwhile share one.
func (c *Connection) AwaitList(target loop.Target, seen *KeyList, fresh bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view.List != seen {
		c.registry.wake(target)
		return
	}
	c.awaiting[target] = struct{}{}
	if fresh && c.schedule.underWay == 0 {
		if c.schedule.requests++; c.schedule.requests == 1 {
			c.wakeLister()
		}
	}
}

// Hurry follows AwaitList for a revocation. Its list then does not wait for the pause or the rationing that other
// namespaces' requests have caused.
func (c *Connection) Hurry(target loop.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.registry.now()
	if c.schedule.requests > 0 && now.Before(c.nextList()) && c.ration.takeFavour(target.Name.Namespace, now) {
		c.schedule.hurried = true
		c.wakeLister()
	}
}

func (c *Connection) reset(client *coder.Client, problem condition.Verdict) {
	c.view = View{Client: client, Problem: problem}
	c.schedule, c.ration, c.lastCreated = schedule{}, ration{}, ""
	if client != nil {
		c.server = c.registry.serverAt(client.Endpoint().URL)
	}
	c.wakeFollowers()
	c.wakeAwaiting()
}

func (c *Connection) wakeLister() {
	c.registry.wake(loop.Target{Loop: loop.KeyLists, Name: c.name})
}

func (c *Connection) wakeFollowers() {
	for target := range c.followers {
		c.registry.wake(target)
	}
}

func (c *Connection) wakeAwaiting() {
	for target := range c.awaiting {
		c.registry.wake(target)
	}
	clear(c.awaiting)
}
