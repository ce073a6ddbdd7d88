package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

type (
	keyObject    = v1alpha1.CoderAIGatewayKey
	controlPlane = v1alpha1.CoderControlPlane
)

const keyResource = "coderaigatewaykeys"

// dial reads the kubeconfig and builds the clients. It sends no request.
func (s *session) dial() error {
	config, err := s.readKubeconfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1
	config.WarningHandlerWithContext = rest.NoWarnings{} // An admission warning may quote the Secret.
	config.UserAgent = fieldManager + "/" + buildVersion().Version
	s.config = config

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme,
		coordinationv1.AddToScheme, authorizationv1.AddToScheme, admissionv1.AddToScheme, apiextensionsv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return fmt.Errorf("registering kinds: %w", err)
	}
	s.client, err = client.NewWithWatch(config,
		client.Options{Scheme: scheme, Mapper: knownKinds(), FieldOwner: fieldManager})
	if err == nil {
		raw := rest.CopyConfig(config)
		raw.APIPath, raw.GroupVersion = "/apis", &v1alpha1.GroupVersion
		raw.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		s.raw, err = rest.RESTClientFor(raw)
	}
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return nil
}

func (s *session) readKubeconfig() (*rest.Config, error) {
	loader := s.kubectl.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, err
	}
	// With no cluster named, kubectl tries localhost:8080. Whatever listens there must not be sent a token.
	file, err := loader.RawConfig()
	isNamed := func(cluster *api.Cluster) bool { return cluster.Server == config.Host }
	if config.Host == clientcmd.ClusterDefaults.Server &&
		!slices.ContainsFunc(slices.Collect(maps.Values(file.Clusters)), isNamed) {
		return nil, clientcmd.ErrEmptyConfig
	}
	if err == nil && !s.allNamespaces {
		s.namespace, _, err = loader.Namespace()
	}
	return config, err
}

// knownKinds spares every command the round trips of discovery.
func knownKinds() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for version, kinds := range map[schema.GroupVersion][]string{
		corev1.SchemeGroupVersion:                   {"Secret", "ConfigMap", "Pod"},
		appsv1.SchemeGroupVersion:                   {"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"},
		{Group: "argoproj.io", Version: "v1alpha1"}: {"Rollout"},
		coordinationv1.SchemeGroupVersion:           {"Lease"},
		v1alpha1.GroupVersion:                       {v1alpha1.KindControlPlane},
	} {
		for _, kind := range kinds {
			mapper.Add(version.WithKind(kind), meta.RESTScopeNamespace)
		}
	}
	for version, kinds := range map[schema.GroupVersion][]string{
		corev1.SchemeGroupVersion:          {"Namespace"},
		authorizationv1.SchemeGroupVersion: {"SelfSubjectAccessReview", "SubjectAccessReview"},
		admissionv1.SchemeGroupVersion:     {"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"},
		apiextensionsv1.SchemeGroupVersion: {"CustomResourceDefinition"},
	} {
		for _, kind := range kinds {
			mapper.Add(version.WithKind(kind), meta.RESTScopeRoot)
		}
	}
	// Add would guess "...keies".
	ours := v1alpha1.GroupVersion
	mapper.AddSpecific(ours.WithKind(v1alpha1.KindKey), ours.WithResource(keyResource),
		ours.WithResource("coderaigatewaykey"), meta.RESTScopeNamespace)
	return mapper
}

func (s *session) get(ctx context.Context, name string, object client.Object) error {
	return s.client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, object)
}

func (s *session) list(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return s.client.List(ctx, list, append(options, client.InNamespace(s.namespace))...)
}

func (s *session) getKey(ctx context.Context, name string) (*keyObject, error) {
	key := &keyObject{}
	err := s.get(ctx, name, key)
	if isAbsent(err) {
		return nil, fmt.Errorf("there is no %s %s %s; `%s status -A` lists them all",
			v1alpha1.KindKey, name, s.scope(), s.program)
	}
	if fault := faultIn(key); fault != nil {
		return nil, failure{fault, exitAttention}
	}
	return key, err
}

// listing is the answer to one list request. An object that cannot be decoded costs only itself.
type listing[T any] struct {
	items           []*T
	unreadable      []unreadable
	resourceVersion string
}

// unreadable is a stored object with a value that its Go type cannot hold.
type unreadable struct {
	client.ObjectKey
	fields string
}

func (u unreadable) Error() string {
	return "it has a value that cannot be read, in " + u.fields + "; mend that with kubectl edit --subresource=status"
}

// listKeys lists the key objects in the session's namespace, or in all, that match a label selector.
func (s *session) listKeys(ctx context.Context, selector string) (listing[keyObject], error) {
	request := s.raw.Get().NamespaceIfScoped(s.namespace, s.namespace != "").Resource(keyResource)
	if selector != "" {
		request.Param("labelSelector", selector)
	}
	result := request.Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return listing[keyObject]{}, result.Error()
	}
	// The client's decoder and the tolerant one read the text six times between them, and this reads it twice.
	type strict keyObject
	var quick struct {
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []strict        `json:"items"`
	}
	if kubejson.Unmarshal(body, &quick) == nil {
		keys := listing[keyObject]{resourceVersion: quick.Metadata.ResourceVersion}
		for i := range quick.Items {
			keys.items = append(keys.items, (*keyObject)(&quick.Items[i]))
		}
		return keys, nil
	}
	var list v1alpha1.CoderAIGatewayKeyList
	err = result.Into(&list)
	return listingOf(list.Items, list.ResourceVersion), err
}

// listPlanes lists the control planes in the session's namespace, or in all.
func (s *session) listPlanes(ctx context.Context) (listing[controlPlane], error) {
	var list v1alpha1.CoderControlPlaneList
	err := s.list(ctx, &list)
	return listingOf(list.Items, list.ResourceVersion), err
}

func listingOf[T any, P interface {
	*T
	client.Object
}](items []T, resourceVersion string) listing[T] {
	sorted := listing[T]{resourceVersion: resourceVersion}
	for i := range items {
		if fault := faultIn(P(&items[i])); fault != nil {
			sorted.unreadable = append(sorted.unreadable, *fault)
		} else {
			sorted.items = append(sorted.items, &items[i])
		}
	}
	return sorted
}

// faultIn returns nil if the object was decoded whole. No other is judged or changed.
func faultIn(object client.Object) *unreadable {
	if fields := v1alpha1.UndecodableFields(object); fields != "" {
		return &unreadable{client.ObjectKeyFromObject(object), fields}
	}
	return nil
}

// printable makes an object look as `kubectl get -o` prints it. Decoding has dropped its kind.
func (s *session) printable(object client.Object) client.Object {
	if kind, err := s.client.GroupVersionKindFor(object); err == nil {
		object.GetObjectKind().SetGroupVersionKind(kind)
	}
	object.SetManagedFields(nil)
	return object
}

// printableList makes key objects look as `kubectl get -o` prints several.
func (s *session) printableList(keys []*keyObject) any {
	items := make([]client.Object, len(keys))
	for i, key := range keys {
		items[i] = s.printable(key)
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "metadata": metav1.ListMeta{}, "items": items}
}
