//go:build e2e

package install

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A pod is one of the Deployment's pods, run as a kubelet would but for the container: the image's entry point with the
// pod's arguments, environment and service account. Its ports move to free ones on loopback.
type pod struct {
	*corev1.Pod
	// addresses says where each named port is.
	addresses map[string]string
	// stop sends SIGTERM, and fails the test unless the process ends well within the pod's grace period.
	stop func()
}

// startPods runs both pods of the release in a namespace, and waits for their probes.
func (s site) startPods(namespace string) []pod {
	s.t.Helper()
	s.await(strings.Replace(twoPods, "-n coder-keys", "-n "+namespace, 1))
	var list corev1.PodList
	check(s.t, s.Client.List(s.t.Context(), &list, client.InNamespace(namespace)))
	entrypoint := unpackImage(s.t)
	var pods []pod
	for i := range list.Items {
		pods = append(pods, s.startPod(&list.Items[i], entrypoint))
	}
	for _, p := range pods {
		container := p.Spec.Containers[0]
		for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
			eventually(s.t, func() error {
				_, err := p.get("http", probe.HTTPGet.Port, probe.HTTPGet.Path, "")
				return err
			})
		}
	}
	return pods
}

func (s site) startPod(spec *corev1.Pod, entrypoint string) pod {
	p, container := pod{Pod: spec, addresses: map[string]string{}}, spec.Spec.Containers[0]
	args := strings.Join(container.Args, "\n") + "\n"
	for _, port := range container.Ports {
		address, err := s.ReserveAddress()
		check(s.t, err)
		p.addresses[port.Name] = address
		args = strings.Replace(args, fmt.Sprintf("=:%d\n", port.ContainerPort), "="+address+"\n", 1)
	}
	if strings.Contains(args, "=:") {
		s.t.Fatalf("the arguments open a port that the pod does not declare: %q", args)
	}

	ctx, terminate := context.WithCancel(context.Background())
	cmd := s.Command(ctx, entrypoint, strings.Fields(args)...)
	cmd.Env = []string{"KUBECONFIG=" + s.kubeconfigOf(spec)}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			variable.Value = spec.Namespace
		case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
			variable.Value = fmt.Sprint(container.Resources.Limits.Memory().Value())
		}
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	log, err := os.Create(filepath.Join(s.home, spec.Name+".log"))
	check(s.t, err)
	defer log.Close()
	cmd.Dir, cmd.Stderr = filepath.Dir(entrypoint), log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Duration(*spec.Spec.TerminationGracePeriodSeconds) * time.Second
	check(s.t, cmd.Start())

	p.stop = sync.OnceFunc(func() {
		terminate()
		_ = cmd.Wait() // It reports the cancellation; the exit status says more.
		if !cmd.ProcessState.Success() || s.t.Failed() {
			s.t.Errorf("%s ended with %s:\n%s", spec.Name, cmd.ProcessState, read(s.t, log.Name()))
		}
	})
	s.t.Cleanup(p.stop)
	return p
}

func (s site) kubeconfigOf(spec *corev1.Pod) string {
	config, err := clientcmd.LoadFromFile(s.Kubeconfig)
	check(s.t, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: s.token(spec.Namespace, spec.Spec.ServiceAccountName)}
	}
	file := filepath.Join(s.home, spec.Name+".kubeconfig")
	check(s.t, clientcmd.WriteToFile(*config, file))
	return file
}

func (s site) token(namespace, serviceAccount string) string {
	return s.run(fmt.Sprintf("kubectl create token -n %s %s", namespace, serviceAccount))
}

// get returns the body of a 200. Like the kubelet and the ServiceMonitor, it does not verify the pod's certificate.
func (p pod) get(scheme string, port intstr.IntOrString, path, token string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, scheme+"://"+p.addresses[port.StrVal]+path, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", request.URL, response.Status, body)
	}
	return string(body), err
}

// unpackImage follows the archive's OCI layout down to its one image, and returns the file of its entry point.
func unpackImage(t *testing.T) string {
	layout, files := t.TempDir(), t.TempDir()
	check(t, exec.Command("tar", "-xf", released(t, "coder-keys-image-*.tar"), "-C", layout).Run())
	type descriptor struct{ Digest string }
	blob := func(d descriptor) string {
		return filepath.Join(layout, "blobs", strings.Replace(d.Digest, ":", "/", 1))
	}
	var index struct{ Manifests []descriptor }
	var manifest struct {
		Config descriptor
		Layers []descriptor
	}
	var image struct{ Config struct{ Entrypoint []string } }
	decode := func(file string, into any) { check(t, json.Unmarshal([]byte(read(t, file)), into)) }
	decode(filepath.Join(layout, "index.json"), &index)
	decode(blob(index.Manifests[0]), &index)
	decode(blob(index.Manifests[0]), &manifest)
	decode(blob(manifest.Config), &image)
	for _, layer := range manifest.Layers {
		check(t, exec.Command("tar", "-xzf", blob(layer), "-C", files).Run())
	}
	return filepath.Join(files, image.Config.Entrypoint[0])
}
