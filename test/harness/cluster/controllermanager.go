package cluster

import (
	"context"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (c *Cluster) startControllerManager(ctx context.Context) error {
	program, err := c.program(ctx, "kube-controller-manager")
	if err != nil {
		return err
	}
	output, err := os.Create(c.file("kube-controller-manager.log"))
	if err != nil {
		return err
	}
	defer output.Close()

	cmd := c.Command(context.WithoutCancel(ctx), program,
		"--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers=garbagecollector,namespace,serviceaccount,deployment,replicaset,clusterrole-aggregation",
		"--kube-api-qps=500", "--kube-api-burst=1000")
	cmd.Stderr = output
	if err := cmd.Start(); err != nil {
		return err
	}
	running, exited := context.WithCancel(ctx)
	go func() {
		defer exited()
		_ = cmd.Wait() // It ends by being killed.
	}()

	// The default service account is the first thing that it makes.
	err = poll(running, func(ctx context.Context) (bool, error) {
		err := c.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
		return err == nil, client.IgnoreNotFound(err)
	})
	if err != nil {
		return withLogTail(fmt.Errorf("waiting for kube-controller-manager: %w", err), output.Name())
	}
	return nil
}

func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, startTimeout, true, done)
}
