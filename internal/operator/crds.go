package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"coder-key-operator/api/v1alpha1"
)

// crdPatience covers the moment between applying the CRDs and the API server publishing their schemas.
const crdPatience = 10 * time.Second

// schema is the part of an OpenAPI schema that says which fields exist.
type schema struct {
	Properties map[string]schema `json:"properties"`
	Items      *schema           `json:"items"`
}

// checkCRDs refuses CRDs that lack a field. The API server would drop it silently, and with it a marker or a deadline.
// It reads the published schemas, which takes no permission.
func checkCRDs(ctx context.Context, config *rest.Config) error {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	var problem error
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, crdPatience, true, func(context.Context) (bool, error) {
		document, err := api.RESTClient().Get().AbsPath("/openapi/v3/apis", v1alpha1.GroupVersion.String()).DoRaw(ctx)
		if apierrors.IsNotFound(err) || apierrors.IsServiceUnavailable(err) {
			document = []byte("{}")
		} else if err != nil {
			problem = fmt.Errorf("cannot use the API server at %s; check the kubeconfig: %w", config.Host, err)
			return false, problem
		}
		problem = compareSchemas(document)
		return problem == nil, nil
	})
	if err != nil && problem != nil {
		return problem
	}
	return err
}

func compareSchemas(document []byte) error {
	var openAPI struct {
		Components struct {
			Schemas map[string]schema `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(document, &openAPI); err != nil {
		return fmt.Errorf("reading the API server's schemas: %w", err)
	}
	for _, kind := range []reflect.Type{reflect.TypeFor[v1alpha1.CoderAIGatewayKey](), reflect.TypeFor[v1alpha1.CoderControlPlane]()} {
		published, ok := openAPI.Components.Schemas["com.coder.v1alpha1."+kind.Name()]
		if !ok {
			return fmt.Errorf("the CRD for %s is not installed; install this release's chart or manifest", kind.Name())
		}
		if path := missingField(kind, published); path != "" {
			return fmt.Errorf("the installed CRD for %s lacks the field %s, so it is older than this release or comes from coder-k8s; "+
				"apply this release's CRDs, but not in a cluster that runs coder-k8s", kind.Name(), path[1:])
		}
	}
	return nil
}

// missingField returns the path of the first field of one of our types that a schema lacks, or "".
func missingField(t reflect.Type, published schema) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return missingField(t.Elem(), published)
	case t.Kind() == reflect.Slice && published.Items != nil:
		return missingField(t.Elem(), *published.Items)
	case t.Kind() != reflect.Struct || t.PkgPath() != reflect.TypeFor[v1alpha1.Reason]().PkgPath():
		return ""
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		child, ok := published.Properties[name]
		if name == "" {
			child = published
		} else if name = "." + name; !ok {
			return name
		}
		if path := missingField(field.Type, child); path != "" {
			return name + path
		}
	}
	return ""
}
