package consumers

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"coder-key-operator/internal/keyname"
)

// Restart is one round of restarts for one key.
type Restart struct {
	SecretName string
	KeyName    string
	// Again is true for the second round.
	Again bool
}

const againSuffix = "/again"

// Restart returns the round that an order asks for.
func (o Order) Restart() Restart {
	return Restart{SecretName: o.SecretName, KeyName: o.KeyName, Again: o.Round > 1}
}

// Annotation is the pod-template annotation that rolls a workload. Each Secret has its own,
// so that two objects with one consumer do not undo each other's.
func (r Restart) Annotation() (name, value string) {
	name, value = r.SecretName, r.KeyName
	if len(name) > validation.LabelValueMaxLength {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%.46s-%x", name, sum[:8])
	}
	if r.Again {
		value += againSuffix
	}
	return "restart.coder.com/" + name, value
}

// DoneFor reports whether a workload already carries this restart or a later one.
func (r Restart) DoneFor(workload Workload) bool { return r.isIn(workload.Annotations) }

func (r Restart) isIn(annotations map[string]string) bool {
	name, _ := r.Annotation()
	keyName, again := strings.CutSuffix(annotations[name], againSuffix)
	owner, serial, _ := keyname.Parse(r.KeyName)
	carried, ours := owner.Serial(keyName)
	return ours && (carried > serial || (carried == serial && (again || !r.Again)))
}
