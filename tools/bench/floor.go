package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

// The floor does only what a key cannot avoid. It has no watch, reads nothing and writes no Event, and it shares no
// client code with the operator, whose faults would otherwise hide in both figures.
type floor struct {
	api   client.Client
	coder *http.Client
}

func newFloor(s *site) *floor {
	options := client.Options{Scheme: s.Client.Scheme(), Mapper: s.Client.RESTMapper()}
	return &floor{
		api:   must(client.New(s.identity.Config, options)),
		coder: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workers}, Timeout: patience},
	}
}

// firstKey always adds the finalizer, so that the floor is the same whatever spares the operator that write.
func (f *floor) firstKey(t *tenant, key *object) {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"finalizers":[%q]}}`,
		key.ResourceVersion, v1alpha1.KeyFinalizer)
	check(f.api.Patch(t.ctx, key, client.RawPatch(types.MergePatchType, patch)))
	f.issue(t, key)
}

// listOnce returns for each namespace the list that a burst of rotations needs: one for each connection.
func (f *floor) listOnce(t *tenant) map[string]func() {
	lists := map[string]func(){}
	var list func()
	for _, namespace := range t.namespaces {
		if list == nil || t.local {
			list = sync.OnceFunc(func() { f.call(t, http.MethodGet, nil, &[]struct{ ID, Name string }{}) })
		}
		lists[namespace] = list
	}
	return lists
}

// issue is the marker, Coder's create, the Secret and status.
func (f *floor) issue(t *tenant, key *object) {
	serial := key.Status.NextSerial
	name := keyname.OwnerOf(key.UID).Name(serial)
	key.Status.NextSerial++
	key.Status.PendingKey = &v1alpha1.CoderAIGatewayKeyPending{
		Serial: serial, Name: name, CreateAttemptTime: metav1.Now(),
	}
	f.storeStatus(t, key)

	var created struct{ ID, Key string }
	f.call(t, http.MethodPost, fmt.Appendf(nil, `{"name":%q}`, name), &created)
	identity := v1alpha1.CoderAIGatewayKeyIdentity{Serial: serial, ID: created.ID, Name: name}

	if secret := secretFor(key, identity, created.Key); key.Status.CurrentKey == nil {
		check(f.api.Create(t.ctx, secret))
	} else {
		check(f.api.Update(t.ctx, secret))
		f.roll(t, key, name)
	}

	adopt(key, identity)
	f.storeStatus(t, key)
}

// roll knows the consumers without a list.
func (f *floor) roll(t *tenant, key *object, keyName string) {
	for i := 0; t.floorRolls && i < t.consumers; i++ {
		consumer := &metav1.PartialObjectMetadata{}
		consumer.APIVersion, consumer.Kind = "apps/v1", "Deployment"
		consumer.Namespace, consumer.Name = key.Namespace, consumerName(key, i)
		patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec/template/metadata/annotations","value":{%q:%q}}]`,
			"restart.coder.com/"+key.Spec.SecretName, keyName)
		check(f.api.Patch(t.ctx, consumer, client.RawPatch(types.JSONPatchType, patch)))
	}
}

func (f *floor) storeStatus(t *tenant, key *object) {
	key.ManagedFields = nil // The API server keeps its own copy.
	check(f.api.Status().Update(t.ctx, key))
}

func (f *floor) call(t *tenant, method string, body []byte, answer any) {
	address := t.server.URL + "/api/v2/ai-gateway/keys"
	request := must(http.NewRequestWithContext(t.ctx, method, address, bytes.NewReader(body)))
	request.Header.Set("Coder-Session-Token", t.token)
	response, err := f.coder.Do(request)
	check(err)
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		check(fmt.Errorf("the floor's %s got %s from Coder", method, response.Status))
	}
	check(json.Unmarshal(must(io.ReadAll(response.Body)), answer))
}

func secretFor(key *object, identity v1alpha1.CoderAIGatewayKeyIdentity, value string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Spec.SecretName,
			Labels: map[string]string{v1alpha1.ManagedByLabel: v1alpha1.Manager},
			Annotations: map[string]string{
				v1alpha1.KeyIDAnnotation: identity.ID, v1alpha1.KeyNameAnnotation: identity.Name,
			},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: "CoderAIGatewayKey",
				Name: key.Name, UID: key.UID, Controller: new(true),
			}},
		},
		Data: map[string][]byte{v1alpha1.KeyData: []byte(value)},
	}
}

// adopt sets the least status that the API promises.
func adopt(key *object, identity v1alpha1.CoderAIGatewayKeyIdentity) {
	status, now := &key.Status, metav1.Now()
	if replaced := status.CurrentKey; replaced != nil {
		status.RetiringKeys = append(status.RetiringKeys, v1alpha1.CoderAIGatewayKeyRetiring{
			CoderAIGatewayKeyIdentity: replaced.CoderAIGatewayKeyIdentity, ReplacedAt: now,
		})
	}
	status.PendingKey = nil
	status.CurrentKey = &v1alpha1.CoderAIGatewayKeyCurrent{CoderAIGatewayKeyIdentity: identity, IssuedAt: now}
	status.ObservedGeneration, status.LastHandledTrigger = key.Generation, key.Spec.Rotation.Trigger
	condition := func(kind string, value metav1.ConditionStatus) metav1.Condition {
		return metav1.Condition{
			Type: kind, Status: value, Reason: string(v1alpha1.ReasonReady),
			ObservedGeneration: key.Generation, LastTransitionTime: now,
		}
	}
	status.Conditions = []metav1.Condition{
		condition(v1alpha1.ConditionReady, metav1.ConditionTrue),
		condition(v1alpha1.ConditionReconciling, metav1.ConditionFalse),
		condition(v1alpha1.ConditionStalled, metav1.ConditionFalse),
	}
}
