package simulation

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/timing"
	"coder-key-operator/test/fake/codersim"
)

// facts are what really happened. The checks go by them, not by what the operator believes.
// An int named ...At is a step, and 0 means never.
type facts struct {
	objects map[types.UID]*objectFacts
	gone    map[types.UID]bool
	// owners name each key object and control plane that there has been.
	owners map[string]string
	// abandoned owners live on in the cluster that a backup was taken from.
	abandoned map[string]bool
	// bequeathed owners had let go of their tokens before that backup, which passes on the job of deleting them.
	bequeathed map[string]bool
	markers    map[string]markerFacts

	keys          []*keyFacts
	keysByID      map[string]*keyFacts
	keysByValue   map[string]*keyFacts
	tokensByID    map[string]*tokenFacts
	tokensByValue map[string]*tokenFacts
	// confidential holds the start of every key and both parts of every token.
	confidential []string

	// formerSecrets hold the version before each Secret's latest key. tamperedAt is when a person last changed each.
	formerSecrets   map[string]*corev1.Secret
	tamperedAt      map[string]int
	rolled          map[string]bool
	secretRefusedAt int
	rollRefused     time.Time
	recordedAt      map[string]int
	// formerConnections are what each connection Secret held before it was last supplied.
	formerConnections map[string]map[string][]byte
	// tokenSecrets name the token Secret that each control plane's status last gave.
	tokenSecrets map[string]string
	// mismatchedAt is when Coder last answered with another key, and movedAt when another Coder was first supplied.
	mismatchedAt, movedAt int
}

func newFacts() facts {
	return facts{
		objects: map[types.UID]*objectFacts{}, gone: map[types.UID]bool{}, owners: map[string]string{},
		abandoned: map[string]bool{}, bequeathed: map[string]bool{}, markers: map[string]markerFacts{},
		keysByID: map[string]*keyFacts{}, keysByValue: map[string]*keyFacts{},
		tokensByID: map[string]*tokenFacts{}, tokensByValue: map[string]*tokenFacts{},
		formerSecrets: map[string]*corev1.Secret{}, tamperedAt: map[string]int{}, rolled: map[string]bool{},
		recordedAt: map[string]int{}, formerConnections: map[string]map[string][]byte{},
		tokenSecrets: map[string]string{},
	}
}

type objectFacts struct {
	// latest is the last version stored.
	latest       *key
	secretName   string
	formerStatus v1alpha1.CoderAIGatewayKeyStatus
	// issuedBelow is the highest nextSerial that the operator has stored.
	issuedBelow, revokedBelow int64
	// revokedAllAt is when revokeBelowSerial was last given a value too high to count from.
	revokedAllAt int
	everRetained bool
	// retainedTooLate is true if its deletion has been under Revoke, so that a delete may be on its way.
	retainedTooLate bool
	// needsListAfter is the latest spec change or marker. No earlier list rules out the kill switch.
	needsListAfter int
	specChangedAt  int
	// consumerWait is the shortest that its spec has had, since a change may come between a read and a delete.
	consumerWait time.Duration
	// pulled is the spec under which the kill switch was pulled, while it is on.
	pulled   *v1alpha1.CoderAIGatewayKeyRotationSpec
	pulledAt int
	// resumed is the end of the last suspension that the operator saw.
	resumed        time.Time
	suspensionSeen bool
	// amnesiaAt is when a person last destroyed its status, and rolledBackAt when a restore of etcd did.
	amnesiaAt, rolledBackAt int
	// absurd is true while status is as a person spoilt it.
	absurd bool
	// lastPassAt is when the task that let it go began, and lastCoder the Coder that it had to ask, if any.
	lastPassAt int
	lastCoder  *deployment
}

type markerFacts struct {
	// firstAt is before at if the name was used again after a person destroyed status.
	at, firstAt int
	time        time.Time
	object      *objectFacts
	serial      int64
}

type keyFacts struct {
	codersim.Key
	coder *deployment
	// object is nil for a hand-made key.
	object *objectFacts
	serial int64
	alive  bool
	// replaced is when the operator wrote its successor to the Secret. A person can put it back, to be replaced again.
	replaced, firstReplaced        time.Time
	createdAt, storedAt, deletedAt int
	// killed is when a person deleted it in Coder. killedAt moves on for as long as a lagging list hides that.
	killed   time.Time
	killedAt int
	// awaitsRoll is true if its replacement called for a roll, and rolled is when the first one succeeded.
	awaitsRoll bool
	rolled     time.Time
	// lookedGone is true if a lagging list has lacked it when that counts. copied is true if the copy of Coder has it.
	lookedGone, copied bool
	// twinDeleted is true once the copy of Coder has it no more.
	twinDeleted bool
	// heir names the Secret, and so the object, with which a person has handed it over for deletion.
	heir       string
	handedOver time.Time
	// shownAt is the first unspoilt list that showed it since its object's status was last destroyed.
	shownAt int
	// seenInUse is true if a gateway was connected with it while a list was served.
	seenInUse                 bool
	reachedSecret, wasCurrent bool
	// heldInDeletion is true if the Secret held it at some time while its object was being deleted.
	heldInDeletion bool
}

func (k *keyFacts) replace(now time.Time) {
	k.replaced, k.firstReplaced = now, timing.Earliest(k.firstReplaced, now)
}

type tokenFacts struct {
	codersim.Token
	coder     *deployment
	deletedAt int
}

// ownerOf is the part of a key's or a token's name that says whose it is.
func ownerOf(object client.Object) string {
	return strings.ReplaceAll(string(object.GetUID()), "-", "")
}

// mintedBy returns the owner and the serial in the name of a token that an operator minted.
func (t *tokenFacts) mintedBy() (owner string, serial int, minted bool) {
	_, err := fmt.Sscanf(t.Name, "ck8s-%32s-%d", &owner, &serial)
	return owner, serial, err == nil
}
