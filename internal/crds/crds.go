// Package crds compares the installed CRDs with the API types of this release.
package crds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"coder-key-operator/api/v1alpha1"
)

// ErrUnread is the error of a check that could not be made.
var ErrUnread = errors.New("cannot use the API server")

// schema is the part of an OpenAPI schema that says which fields exist.
type schema struct {
	Properties map[string]schema `json:"properties"`
	Items      *schema           `json:"items"`
}

// Check refuses CRDs that lack a field. The API server would drop it silently, and with it a marker or a deadline.
// It reads the published schemas, which takes no permission.
func Check(ctx context.Context, config *rest.Config) error {
	var document []byte
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil {
		document, err = api.RESTClient().Get().AbsPath("/openapi/v3/apis", v1alpha1.GroupVersion.String()).DoRaw(ctx)
	}
	if apierrors.IsNotFound(err) || apierrors.IsServiceUnavailable(err) {
		document = []byte("{}")
	} else if err != nil {
		return fmt.Errorf("%w at %s; check the kubeconfig: %w", ErrUnread, config.Host, err)
	}
	return compareSchemas(document)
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
	for _, object := range []any{v1alpha1.CoderAIGatewayKey{}, v1alpha1.CoderControlPlane{}} {
		kind := reflect.TypeOf(object)
		published, ok := openAPI.Components.Schemas["com.coder.v1alpha1."+kind.Name()]
		if !ok {
			return fmt.Errorf("the CRD for %s is not installed; install this release's chart or manifest", kind.Name())
		}
		if path := missingField(kind, published); path != "" {
			return fmt.Errorf("the installed CRD for %s lacks the field %s, so it is older than this release or "+
				"comes from coder-k8s; apply this release's CRDs, but not in a cluster that runs coder-k8s",
				kind.Name(), path[1:])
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
		if name == "-" {
			continue
		}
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
