package kubeapi

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/test/fake/memkube"
)

const memoryNamespace = "contract"

type memory struct {
	api   *memkube.API
	cache *memkube.Cache
	sent  []string
}

func newMemoryScene(t *testing.T) *scene {
	m := &memory{api: &memkube.API{Now: time.Now, Terminating: map[string]bool{}}}
	m.cache = memkube.NewCache(m.api)
	cluster := &memkube.Client{
		API: m.api, Cache: m.cache,
		Around: func(_ memkube.Call, apply func() error) error { return apply() },
		OnEvent: func(object client.Object, warning bool, reason, message string) {
			eventType := map[bool]string{false: corev1.EventTypeNormal, true: corev1.EventTypeWarning}[warning]
			m.sent = append(m.sent, fmt.Sprintf("%s %s %s: %s", eventType, reason, object.GetName(), message))
		},
	}
	return &scene{t, cluster, m, t.Context(), memoryNamespace}
}

func write(object client.Object, apply func(client.Object, bool) (client.Object, error)) error {
	stored, err := apply(memkube.Clone(object), false)
	if err == nil {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(memkube.Clone(stored)).Elem())
	}
	return err
}

func (m *memory) create(object client.Object) error { return write(object, m.api.Create) }
func (m *memory) update(object client.Object) error { return write(object, m.api.Update) }
func (m *memory) delete(object client.Object) error { return m.api.Delete(memkube.Clone(object)) }
func (m *memory) events() ([]string, error)         { return m.sent, nil }

func (m *memory) terminateNamespace() error {
	m.api.Terminating[memoryNamespace] = true
	return nil
}

func (m *memory) deliver() {
	for kind := range memkube.Workloads {
		for m.cache.Behind(kind) > 0 {
			m.cache.Advance(kind)
		}
	}
}
