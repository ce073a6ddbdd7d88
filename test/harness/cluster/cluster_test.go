package cluster_test

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness/cluster"
)

func TestOperatorUserHasOnlyTheGeneratedPermissions(t *testing.T) {
	t.Parallel()
	c, err := cluster.Start(t.Context(), cluster.Options{Audit: true})
	must(t, err)
	defer c.Stop()
	user, err := c.OperatorUser(t.Context(), "own")
	must(t, err)
	operator, err := client.New(user.Config, client.Options{Scheme: c.Client.Scheme()})
	must(t, err)

	must(t, operator.List(t.Context(), &v1alpha1.CoderAIGatewayKeyList{}))
	must(t, operator.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace("own")))
	if err := operator.List(t.Context(), &corev1.ConfigMapList{},
		client.InNamespace("default")); !apierrors.IsForbidden(err) {
		t.Errorf("listing another namespace's ConfigMaps: got %v, want Forbidden", err)
	}
	eventually(t, "the audit log has the refusal", func() bool {
		requests, err := c.Requests(user.Name)
		must(t, err)
		return slices.ContainsFunc(requests, func(r cluster.Request) bool {
			return r.Object.Resource == "configmaps" && r.Response.Code == 403 && !r.Writes()
		})
	})
}

func TestClusterGoesWithAKilledProcess(t *testing.T) {
	if os.Getenv("CLUSTER_TEST_VICTIM") != "" {
		c, err := cluster.Start(t.Context(), cluster.Options{WithoutCRDs: true})
		must(t, err)
		fmt.Println(c.Config.Host, c.Dir)
		_, _ = os.Stdin.Read(make([]byte, 1)) // Until the test kills us.
		return
	}
	t.Parallel()
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "CLUSTER_TEST_VICTIM=1")
	_, err := victim.StdinPipe()
	must(t, err)
	output, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	var host, dir string
	_, err = fmt.Fscanln(bufio.NewReader(output), &host, &dir)
	must(t, err)
	server, err := url.Parse(host)
	must(t, err)
	listening := func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Host)
		return err == nil && conn.Close() == nil
	}
	if !listening() {
		t.Fatalf("no API server at %s", host)
	}

	must(t, victim.Process.Kill())
	_ = victim.Wait()
	eventually(t, "the API server is gone", func() bool { return !listening() })
	eventually(t, "the cluster's folder is gone", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestAReservedAddressIsNotGivenOutAgain(t *testing.T) {
	t.Parallel()
	var c cluster.Cluster
	defer c.Stop()
	// Among this many ports that are merely free, some would repeat.
	var address string
	for seen := map[string]bool{}; len(seen) < 400; seen[address] = true {
		var err error
		address, err = c.ReserveAddress()
		must(t, err)
		if seen[address] {
			t.Fatalf("%s was given out twice", address)
		}
	}
}
