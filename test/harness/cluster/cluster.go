// Package cluster runs a real Kubernetes control plane on loopback, with our CRDs installed.
package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/tools/toolchain"
)

// Options says what to run beside etcd and the API server.
type Options struct {
	// ControllerManager adds garbage collection, namespace deletion, and the rollouts of Deployments.
	ControllerManager bool
	// WithoutCRDs leaves our CRDs out, for tests of installation.
	WithoutCRDs bool
	// Audit logs requests, for Requests to read.
	Audit bool
	// Oldest runs the oldest Kubernetes that we support.
	Oldest bool
	// APIServerFlags are further flags, by name.
	APIServerFlags map[string]string
}

// A Cluster is a running control plane. Its servers and files go when Stop is called or when this process ends,
// however it ends.
type Cluster struct {
	// User is the administrator.
	User
	// Client acts as the administrator and has no cache.
	Client client.WithWatch
	// Root is the top folder of the checkout.
	Root string
	// Dir is a folder that goes with the cluster.
	Dir string
	// KubectlPath is a kubectl that suits the API server.
	KubectlPath string

	env      envtest.Environment
	lifeline *os.File
	program  func(ctx context.Context, name string) (string, error)

	mu       sync.Mutex
	reserved []net.Conn
}

// Start returns a cluster that is ready for requests.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	// Without a logger, controller-runtime prints a stack trace after 30 s.
	log.SetLogger(logr.Discard())

	c := &Cluster{program: toolchain.Path}
	if options.Oldest {
		c.program = toolchain.OldestPath
	}
	if err := c.start(ctx, options); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting a local cluster: %w", err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) (err error) {
	if c.Root, err = toolchain.Root(); err != nil {
		return err
	}
	if c.KubectlPath, err = toolchain.Path(ctx, "kubectl"); err != nil {
		return err
	}
	if c.Dir, err = os.MkdirTemp("", "coder-keys-cluster-"); err != nil {
		return err
	}
	if err := c.holdLifeline(); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, options); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	if err := c.awaitSchemas(ctx); err != nil {
		return fmt.Errorf("waiting for the CRDs' schemas: %w", err)
	}
	// It starts after the CRDs are in, because it looks for new kinds only every 30 s.
	if options.ControllerManager {
		return c.startControllerManager(ctx)
	}
	return nil
}

func (c *Cluster) startAPIServer(ctx context.Context, options Options) error {
	etcd := &envtest.Etcd{DataDir: c.file("etcd-data")}
	etcd.Configure().Set("unsafe-no-fsync", "true")
	server := &envtest.APIServer{CertDir: c.Dir}
	// The default is the address of the default route, which a machine need not have.
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	// As on OpenShift, so that the operator's roles are tested where they have to allow the most.
	server.Configure().Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	for name, value := range options.APIServerFlags {
		server.Configure().Set(name, value)
	}
	if options.Audit {
		if err := c.enableAudit(server); err != nil {
			return err
		}
	}

	output, err := os.Create(c.file("servers.log"))
	if err != nil {
		return err
	}
	defer output.Close()
	etcd.Err, server.Err = output, output
	if err := c.assignAddresses(etcd, server); err != nil {
		return err
	}
	if etcd.Path, err = c.tetheredScript(ctx, "etcd"); err != nil {
		return err
	}
	if server.Path, err = c.tetheredScript(ctx, "kube-apiserver"); err != nil {
		return err
	}

	c.env = envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: server, KubectlPath: c.KubectlPath},
		UseExistingCluster:       new(false), // Whatever USE_EXISTING_CLUSTER says: tests delete namespaces.
		ControlPlaneStartTimeout: startTimeout,
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: startTimeout},
	}
	if !options.WithoutCRDs {
		c.env.CRDDirectoryPaths = []string{filepath.Join(c.Root, "config", "crd", "bases")}
	}
	if _, err := c.env.Start(); err != nil {
		return withLogTail(err, output.Name())
	}
	return ctx.Err()
}

// assignAddresses replaces envtest's choice of ports, which it leaves open to others while the servers start.
func (c *Cluster) assignAddresses(etcd *envtest.Etcd, server *envtest.APIServer) error {
	address, err := c.ReserveAddress()
	if err != nil {
		return err
	}
	etcd.URL = &url.URL{Scheme: "http", Host: address}
	if address, err = c.ReserveAddress(); err != nil {
		return err
	}
	server.Address, server.Port, err = net.SplitHostPort(address)
	return err
}

// awaitSchemas waits for the last step of installing the CRDs, which kubectl explain and the operator's start need.
func (c *Cluster) awaitSchemas(ctx context.Context) error {
	api, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	return poll(ctx, func(ctx context.Context) (bool, error) {
		// It is an error until the first is published.
		schemas, _ := api.RESTClient().Get().AbsPath("/openapi/v3/apis", v1alpha1.GroupVersion.String()).DoRaw(ctx)
		return !slices.ContainsFunc(c.env.CRDs, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
			return !bytes.Contains(schemas, []byte("."+crd.Spec.Names.Kind+`":`))
		}), nil
	})
}

// startTimeout is generous because the tests of several packages start their clusters at once.
const startTimeout = 2 * time.Minute

func (c *Cluster) connect() (err error) {
	if c.User, err = c.AddUser("admin", "system:masters"); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	c.Client, err = client.NewWithWatch(rest.CopyConfig(c.Config), client.Options{Scheme: scheme})
	return err
}

// Stop ends every process of the cluster and removes its files.
func (c *Cluster) Stop() {
	_ = c.lifeline.Close()
	if c.env.Config != nil {
		_ = c.env.Stop() // Waits for the servers. It fails only on one that has gone already.
	}
	c.releaseAddresses()
	_ = os.RemoveAll(c.Dir)
}

// Kubectl runs kubectl as the administrator in the checkout's top folder, and returns its standard output.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.KubectlWithInput(ctx, "", args...)
}

// KubectlWithInput is Kubectl with standard input, as for apply -f -.
func (c *Cluster) KubectlWithInput(ctx context.Context, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.KubectlPath, args...)
	cmd.Dir = c.Root
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.file("kubectl-cache"), "KUBERC=off")
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("kubectl: %w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}

func (c *Cluster) file(name string) string { return filepath.Join(c.Dir, name) }

// withLogTail adds a server's last words to err, since its log goes with the cluster.
func withLogTail(err error, file string) error {
	text, readErr := os.ReadFile(file)
	if readErr != nil {
		return errors.Join(err, readErr)
	}
	return fmt.Errorf("%w; the log ends:\n%s", err, text[max(0, len(text)-2000):])
}
