// Package rbac gives programs the operator's generated roles.
package rbac

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

//go:embed role.yaml
var manifest []byte

// Rules returns what the operator needs in the namespaces that it serves, and beyond that in its own.
func Rules() (served, own []rbacv1.PolicyRule, err error) {
	var clusterRole, role rbacv1.Role
	documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	if err := errors.Join(documents.Decode(&clusterRole), documents.Decode(&role)); err != nil {
		return nil, nil, fmt.Errorf("reading a ClusterRole and a Role from role.yaml: %w", err)
	}
	return clusterRole.Rules, role.Rules, nil
}
