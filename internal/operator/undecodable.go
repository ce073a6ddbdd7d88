package operator

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// A key object that is undecodable lacks fields, so no pass may act on it, nor take it for deleted: getting it is an
// error. Lists do have it, so that its keys count as tracked. A control plane can be undecodable only in its status,
// which its pass writes anew, and its keys must not suffer for that.

func refuseUndecodable(object client.Object, err error) error {
	if key, ok := object.(*v1alpha1.CoderAIGatewayKey); ok && err == nil && key.Undecodable != "" {
		return fmt.Errorf("cannot read %s", key.Undecodable)
	}
	return err
}

type strictReader struct{ client.Reader }

func (s strictReader) Get(ctx context.Context, name client.ObjectKey, into client.Object, o ...client.GetOption) error {
	return refuseUndecodable(into, s.Reader.Get(ctx, name, into, o...))
}

type strictClient struct{ client.Client }

func (s strictClient) Get(ctx context.Context, name client.ObjectKey, into client.Object, o ...client.GetOption) error {
	return strictReader{s.Client}.Get(ctx, name, into, o...)
}

func (c *controllers) nameUndecodable(before, after client.Object) {
	fields := v1alpha1.UndecodableFields(after)
	if fields == "" || fields == v1alpha1.UndecodableFields(before) {
		return
	}
	message := fmt.Sprintf("The operator cannot read %s. Correct it with kubectl edit --subresource=status.", fields)
	if _, isKey := after.(*v1alpha1.CoderAIGatewayKey); isKey {
		message += " Until then it neither rotates nor revokes this object's keys."
	}
	c.logger.Info(message, "event", "Undecodable", "namespace", after.GetNamespace(), "name", after.GetName())
	c.events.Event(after, true, "Undecodable", message)
}
